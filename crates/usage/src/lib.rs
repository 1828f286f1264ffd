//! What the sessions on this machine cost, and what could be saved.
//!
//! Sessions are read in batches (here). Each is attributed and priced by itself (`account.rs`), and
//! then added to a running sum (`tally/`), which ends as the [`Summary`] that reports are drawn from.

mod account;
pub mod accounting;
mod breakdown;
mod deduplicator;
mod findings;
mod groups;
mod ledgers;
mod query;
mod retention;
pub mod running;
pub mod sessions;
pub mod summary;
mod tally;
mod watch;

use std::cmp::Reverse;

use anyhow::Result;
use foldhash::HashSet;
use rayon::prelude::*;

use crate::accounting::{Prices, Timeline};
use crate::sessions::{Session, SessionFiles, Store};
use account::Account;
use deduplicator::Deduplicator;
use retention::Survivors;
use summary::{Previous, Summary};
use tally::Tally;

pub use breakdown::Source;
pub use findings::{Finding, Footing};
pub use groups::{By, Group};
pub use query::{Period, Query};
pub use tally::rank;
pub use watch::Watcher;

/// Files are read side by side, this many bytes at a time, which bounds the memory.
const BATCH: u64 = 32 << 20;

/// A session that has been read.
struct Found<'a> {
    source: &'a SessionFiles,
    id: String,
    session: &'a mut Session,
}

/// Takes sessions, oldest first, and adds up those that a query asks for.
struct Counter<'a> {
    query: &'a Query,
    prices: &'a Prices,
    deduplicator: Deduplicator,
    survivors: Survivors,
    tally: Tally<'a>,
    previous: Option<(Period, Tally<'a>)>,
}

impl Query {
    pub fn summary(mut self, prices: &Prices) -> Result<Summary> {
        let mut store = Store::find(&self.paths)?;
        if self.latest {
            self.session = self.newest(&store).or(self.session);
        }
        let mut counter = Counter::new(&self, prices);
        let mut failures = std::mem::take(&mut store.failures);
        let mut bytes = 0;
        let batches = store.sessions.chunk_by(|_, next| {
            bytes = if bytes < BATCH { bytes + next.bytes } else { 0 };
            bytes > 0
        });
        let (mut streams, mut transcribed) = (Vec::new(), HashSet::default());
        let mut sessions = Vec::new();
        for batch in batches {
            // Every session is read whatever the filters, since a wanted one may be its fork.
            let read = batch.par_iter().with_max_len(1).map(|it| it.read(&store, self.arguments));
            // Adding up is partly serial, so the last batch is added while this one is read.
            let last = std::mem::take(&mut sessions);
            let (read, ()) =
                rayon::join(|| read.collect::<Vec<_>>(), || counter.add_and_drop(last));
            for (source, (session, read)) in batch.iter().zip(read) {
                failures
                    .extend(read.err().map(|it| format!("{}: {it}", source.files[0].display())));
                // A stream waits until the end, and counts only if its transcript has not turned up.
                if session.is_stream {
                    streams.push((source, session));
                } else {
                    transcribed.insert(id_of(source, &session));
                    sessions.push((source, session));
                }
            }
        }
        counter.add_and_drop(sessions);
        streams.retain(|(source, stream)| !transcribed.contains(&id_of(source, stream)));
        counter.add_and_drop(streams);
        counter.tally.skipped.failures = failures;
        counter.finish()
    }

    /// The id of the last session to be written that passes the filters.
    fn newest(&self, store: &Store) -> Option<String> {
        newest_first(store).find_map(|source| {
            let (session, _) = source.read(store, self.arguments);
            let id = id_of(source, &session);
            self.shows(&id, source.format.agent(), &session).then_some(id)
        })
    }
}

impl<'a> Counter<'a> {
    fn new(query: &'a Query, prices: &'a Prices) -> Self {
        let previous = query.previous.map(|period| (period, Tally::new(query)));
        Self {
            query,
            prices,
            deduplicator: Deduplicator::default(),
            survivors: Survivors::default(),
            tally: Tally::new(query),
            previous,
        }
    }

    fn add_and_drop(&mut self, mut sessions: Vec<(&SessionFiles, Session)>) {
        self.add(sessions.iter_mut().map(|(source, session)| (*source, session)));
    }

    fn add<'s>(&mut self, sessions: impl Iterator<Item = (&'s SessionFiles, &'s mut Session)>) {
        let found = |(source, session): (_, &'s mut Session)| Found {
            source,
            id: id_of(source, session),
            session,
        };
        let mut found = Vec::from_iter(sessions.map(found));
        found.chunk_by_mut(|a, b| a.source.began == b.source.began).for_each(parents_first);
        found.iter_mut().for_each(|found| self.deduplicator.admit(found.session));
        for found in &found {
            if let Some(keeps) = self.query.retention.get(found.source.format.agent()) {
                self.survivors.add(found, *keeps);
            }
        }
        found.retain(|found| self.keeps(found));

        let mut timelines: Vec<_> = found.par_iter().map(|it| Timeline::of(it.session)).collect();
        for (found, timeline) in found.iter().zip(&mut timelines) {
            if found.session.shares_results {
                self.deduplicator.share_sizes(&found.id, timeline);
            }
        }
        let Self { query, prices, .. } = *self;
        let narrow = |whole: &Timeline| whole.only(|tool| query.has_tool(tool));
        let narrowed: Vec<_> =
            timelines.par_iter().map(|it| (!query.tools.is_empty()).then(|| narrow(it))).collect();
        let earlier = self.previous.iter_mut().map(|(period, tally)| (*period, tally));
        for (period, tally) in [(query.period, &mut self.tally)].into_iter().chain(earlier) {
            let accounts =
                (&found, &timelines, &narrowed).into_par_iter().map(|(found, whole, part)| {
                    Account::of(found, whole, part.as_ref(), query, period, prices)
                });
            accounts.collect::<Vec<_>>().iter().for_each(|account| tally.add(account));
        }
    }

    /// Whether to count a session. Notes what is passed over in it.
    fn keeps(&mut self, Found { source, id, session }: &Found) -> bool {
        let skipped = &mut self.tally.skipped;
        let matches = self.query.matches(id, source.format.agent(), session);
        if session.id.is_none() && session.requests.is_empty() && session.checkpoints.is_empty() {
            skipped.other_files += 1;
        } else if matches && self.query.hides(session) {
            skipped.trials += 1;
        } else if matches {
            skipped.unreadable_lines += session.unreadable;
            skipped.unknown_rows += session.unknown;
            let copies = session.requests.iter().filter(|request| request.inherited);
            let copies = copies.filter(|request| self.query.period.covers(request.at));
            skipped.repeated_requests += copies.count() as u64;
            return true;
        }
        false
    }

    fn finish(self) -> Result<Summary> {
        let mut summary = self.tally.finish()?;
        if let Some((period, tally)) = self.previous {
            let previous = Previous::of(period, &tally.without_ledgers());
            let deleted_before = self.survivors.deleted_before(period);
            let incomplete = deleted_before.is_some();
            summary.previous = Some(Box::new(Previous { incomplete, deleted_before, ..previous }));
        }
        Ok(summary)
    }
}

/// Orders sessions that begin alike. A fork's first totals go on from its parent's.
fn parents_first(alike: &mut [Found]) {
    if alike.iter().all(|found| !found.session.checkpoints.is_empty()) {
        alike.sort_by_key(|found| found.session.checkpoints[0].tokens());
    }
}

fn newest_first(store: &Store) -> impl Iterator<Item = &SessionFiles> {
    let mut sources = Vec::from_iter(&store.sessions);
    sources.sort_by_key(|source| Reverse(source.modified));
    sources.into_iter()
}

/// A session that states no id has its file's name.
fn id_of(source: &SessionFiles, session: &Session) -> String {
    let name = || source.files[0].file_stem().unwrap_or_default().display().to_string();
    session.id.clone().unwrap_or_else(name)
}
