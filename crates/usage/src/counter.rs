//! Loading the sessions in batches, and adding up those that a query asks for.

use anyhow::Result;
use foldhash::HashSet;
use rayon::prelude::*;

use crate::account::Account;
use crate::accounting::{Prices, Timeline};
use crate::deduplicator::Deduplicator;
use crate::retention::Survivors;
use crate::sessions::{Catalog, Listing, Session};
use crate::summary::{Previous, Summary};
use crate::tally::Tally;
use crate::{Period, Query};

/// Sessions are loaded side by side, this many bytes at a time, which bounds the memory.
const BATCH: u64 = 32 << 20;

/// Takes records, oldest first. It needs nothing else of a session, so they may come from anywhere.
pub(crate) struct Counter<'a> {
    query: &'a Query,
    prices: &'a Prices,
    deduplicator: Deduplicator,
    survivors: Survivors,
    tally: Tally<'a>,
    previous: Option<(Period, Tally<'a>)>,
    /// A stream waits until the end, and counts only if its transcript has not turned up.
    streams: Vec<Session>,
    transcribed: HashSet<String>,
}

impl Query {
    pub fn summary(mut self, prices: &Prices) -> Result<Summary> {
        let catalog = Catalog::find(&self.paths)?;
        if self.latest {
            self.session = self.newest(&catalog).map(|(_, it)| it.name().into()).or(self.session);
        }
        let mut counter = Counter::new(&self, prices);
        counter.tally.skipped.failures.clone_from(&catalog.failures);
        let mut bytes = 0;
        let batches = catalog.listings.chunk_by(|_, next| {
            bytes = if bytes < BATCH { bytes + next.stamp.bytes } else { 0 };
            bytes > 0
        });
        let mut sessions = Vec::new();
        for batch in batches {
            // Every session is loaded whatever the filters, since a wanted one may be its fork.
            let loads = batch.par_iter().with_max_len(1).map(|it| catalog.load(it, self.arguments));
            // Adding up is partly serial, so the last batch is added while this one is loaded.
            let last = std::mem::take(&mut sessions);
            (sessions, ()) = rayon::join(|| loads.collect(), || counter.take(last));
        }
        counter.take(sessions);
        counter.finish()
    }

    /// The last session to be written that passes the filters.
    pub(crate) fn newest<'a>(&self, catalog: &'a Catalog) -> Option<(&'a Listing, Session)> {
        let mut sessions = catalog.newest_first().map(|it| (it, catalog.load(it, self.arguments)));
        sessions.find(|(_, session)| self.shows(session))
    }
}

impl<'a> Counter<'a> {
    pub(crate) fn new(query: &'a Query, prices: &'a Prices) -> Self {
        Self {
            query,
            prices,
            deduplicator: Deduplicator::default(),
            survivors: Survivors::default(),
            tally: Tally::new(query),
            previous: query.previous.map(|period| (period, Tally::new(query))),
            streams: Vec::new(),
            transcribed: HashSet::default(),
        }
    }

    pub(crate) fn take(&mut self, mut sessions: Vec<Session>) {
        let failure = |it: &Session| Some(format!("{}: {}", it.file, it.failure.as_ref()?));
        self.tally.skipped.failures.extend(sessions.iter().filter_map(failure));
        self.streams.extend(sessions.extract_if(.., |session| session.is_stream));
        self.transcribed.extend(sessions.iter().map(|session| session.name().to_owned()));
        self.add(sessions.iter_mut().collect());
    }

    /// Counts records that stay the caller's.
    pub(crate) fn add(&mut self, mut sessions: Vec<&mut Session>) {
        sessions.chunk_by_mut(|a, b| a.began == b.began).for_each(parents_first);
        for session in &mut sessions {
            self.deduplicator.admit(session);
            if let Some(keeps) = self.query.retention.get(session.client.id) {
                self.survivors.add(session, *keeps);
            }
        }
        sessions.retain(|session| self.keeps(session));

        let mut timelines: Vec<_> = sessions.par_iter().map(|it| Timeline::of(it)).collect();
        for (session, timeline) in sessions.iter().zip(&mut timelines) {
            if session.client.shares_results {
                self.deduplicator.share_sizes(session.name(), timeline);
            }
        }
        let Self { query, prices, .. } = *self;
        let narrow = |whole: &Timeline| whole.only(|tool| query.has_tool(tool));
        let narrowed: Vec<_> =
            timelines.par_iter().map(|it| (!query.tools.is_empty()).then(|| narrow(it))).collect();
        let earlier = self.previous.iter_mut().map(|(period, tally)| (*period, tally));
        for (period, tally) in [(query.period, &mut self.tally)].into_iter().chain(earlier) {
            let accounts =
                (&sessions, &timelines, &narrowed).into_par_iter().map(|(session, whole, part)| {
                    Account::of(session, whole, part.as_ref(), query, period, prices)
                });
            accounts.collect::<Vec<_>>().iter().for_each(|account| tally.add(account));
        }
    }

    /// Whether to count a session. Notes what is passed over in it.
    fn keeps(&mut self, session: &Session) -> bool {
        let skipped = &mut self.tally.skipped;
        let matches = self.query.matches(session);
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

    pub(crate) fn finish(mut self) -> Result<Summary> {
        let mut streams = std::mem::take(&mut self.streams);
        self.add(streams.iter_mut().filter(|it| !self.transcribed.contains(it.name())).collect());
        let mut summary = self.tally.finish()?;
        if let Some((period, tally)) = self.previous {
            let previous = Previous::of(period, &tally.without_ledgers());
            let (deleted_before, deleted_by) = self.survivors.deleted_before(period).unzip();
            let incomplete = deleted_before.is_some();
            summary.previous =
                Some(Box::new(Previous { incomplete, deleted_before, deleted_by, ..previous }));
        }
        Ok(summary)
    }
}

/// Orders sessions that begin alike. A fork's first totals go on from its parent's.
fn parents_first(alike: &mut [&mut Session]) {
    if alike.iter().all(|session| !session.checkpoints.is_empty()) {
        alike.sort_by_key(|session| session.checkpoints[0].tokens());
    }
}
