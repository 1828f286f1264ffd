//! What the sessions on this machine cost, tool by tool.

mod deduplicator;
mod ledgers;

pub(crate) mod running;

pub(crate) mod summary;
mod tally;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use rayon::prelude::*;

use crate::accounting::{Prices, Statement, Timeline, Turn};
use crate::sessions::{Arguments, Session, SessionFiles, Store, TRIAL_FOLDER};
use crate::tokens::Charge;
use deduplicator::Deduplicator;
use summary::{SessionRow, Summary};
use tally::Tally;

/// Files are read side by side, this many bytes at a time, which bounds the memory.
const BATCH: u64 = 64 << 20;

/// Which sessions and requests to count, and how much to keep of them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Query {
    /// Session files, and folders to search.
    pub paths: Vec<PathBuf>,
    pub ledgers: Vec<PathBuf>,
    /// The start of a session's id.
    pub session: Option<String>,
    pub latest: bool,
    /// A folder, or a part of a folder's name.
    pub project: Option<String>,
    pub agent: Option<String>,
    pub since: Option<Timestamp>,
    /// The first moment that is not counted.
    pub before: Option<Timestamp>,
    pub trials: bool,
    /// How many single calls to list.
    pub top: usize,
    pub timelines: bool,
    pub arguments: Arguments,
}

/// A session that has been read.
struct Found<'a> {
    source: &'a SessionFiles,
    id: String,
    agent: &'static str,
    session: Session,
    failure: Option<String>,
}

impl Query {
    pub(crate) fn summary(mut self, prices: &Prices) -> Result<Summary> {
        let (mut tally, mut deduplicator) =
            (Tally::new(self.ledgers.clone()), Deduplicator::default());

        let mut store = Store::find(&self.paths)?;
        if self.latest {
            self.session = self.newest(&store).or(self.session);
        }
        tally.skipped.failures = std::mem::take(&mut store.failures);
        let mut bytes = 0;
        let batches = store.sessions.chunk_by(|_, next| {
            bytes = if bytes < BATCH { bytes + next.bytes } else { 0 };
            bytes > 0
        });
        let (mut streams, mut transcribed) = (Vec::new(), HashSet::new());
        for batch in batches.map(Some).chain([None]) {
            // Every session is read whatever the filters, since a wanted one may be its fork.
            let read = batch.unwrap_or_default().par_iter().with_max_len(1);
            let mut found: Vec<_> =
                read.map(|source| Found::read(&store, source, self.arguments)).collect();
            // A stream waits until the end, and counts only if its transcript has not turned up.
            streams.extend(found.extract_if(.., |found| found.session.is_stream));
            transcribed.extend(found.iter().map(|found| found.id.clone()));
            if batch.is_none() {
                found.extend(streams.drain(..).filter(|stream| !transcribed.contains(&stream.id)));
            }
            found.chunk_by_mut(|a, b| a.source.began == b.source.began).for_each(parents_first);
            found.iter_mut().for_each(|found| deduplicator.admit(&mut found.session));
            found.retain_mut(|found| self.keeps(found, &mut tally));
            let traced = found.into_par_iter().map(|mut found| {
                let timeline = Timeline::of(&found.session);
                found.session.requests = Vec::new();
                (found, timeline)
            });
            for (found, mut timeline) in traced.collect::<Vec<_>>() {
                if found.session.shares_results {
                    deduplicator.share_sizes(&found.id, &mut timeline);
                }
                self.add(found, timeline, &mut tally, prices);
                tally.prune(self.top);
            }
        }
        tally.finish(self.top, self.arguments)
    }

    fn add(&self, found: Found, timeline: Timeline, tally: &mut Tally, prices: &Prices) {
        let counts = |turn: &Turn| !turn.inherited && self.covers(turn.at);
        let counted = || timeline.turns.iter().filter(|turn| counts(turn));
        if counted().next().is_none() {
            return;
        }
        let statement = Statement::of(&timeline, prices, counts);
        let row = SessionRow {
            id: found.id,
            agent: found.agent,
            project: found.session.project,
            file: found.source.files[0].display().to_string(),
            last: counted().filter_map(|turn| turn.at).max(),
            usage: counted().map(|turn| turn.charge).sum::<Charge>().usage,
            amount: statement.models.values().copied().sum(),
            parts: statement.parts(),
            timeline: self.timelines.then(|| timeline.clone()),
        };
        tally.add(row, timeline.turns.iter().map(|turn| (turn, counts(turn))), &statement);
    }

    /// Whether to count a session. Notes what is passed over in it.
    fn keeps(&self, found: &mut Found, tally: &mut Tally) -> bool {
        let (session, skipped) = (&found.session, &mut tally.skipped);
        skipped.failures.extend(found.failure.take());
        if session.id.is_none() && session.requests.is_empty() && session.checkpoints.is_empty() {
            skipped.other_files += 1;
        } else if self.matches(found) && self.hides(session) {
            skipped.trials += 1;
        } else if self.matches(found) {
            skipped.unreadable_lines += session.unreadable;
            skipped.unknown_rows += session.unknown;
            skipped.repeated_requests +=
                session.requests.iter().filter(|r| r.inherited).count() as u64;
            return true;
        }
        false
    }

    fn matches(&self, found: &Found) -> bool {
        let in_project = |wanted: &String| {
            found.session.project.as_ref().is_some_and(|project| match Path::new(wanted) {
                folder if folder.is_absolute() => Path::new(project).starts_with(folder),
                _ => project.contains(wanted),
            })
        };
        self.session.as_ref().is_none_or(|start| found.id.starts_with(start))
            && self.agent.as_ref().is_none_or(|agent| agent == found.agent)
            && self.project.as_ref().is_none_or(in_project)
    }

    fn hides(&self, session: &Session) -> bool {
        let project = session.project.as_ref().map(Path::new);
        !self.trials && project.is_some_and(|project| project.ends_with(TRIAL_FOLDER))
    }

    fn covers(&self, at: Option<Timestamp>) -> bool {
        self.since.is_none_or(|since| at.is_some_and(|at| at >= since))
            && self.before.is_none_or(|before| at.is_some_and(|at| at < before))
    }

    /// The id of the last session to be written that passes the filters.
    fn newest(&self, store: &Store) -> Option<String> {
        let mut list: Vec<_> = store.sessions.iter().collect();
        list.sort_by_key(|source| Reverse(source.modified));
        let has_requests =
            |session: &Session| session.completed().any(|request| self.covers(request.at));
        let mut found = list.into_iter().map(|source| Found::read(store, source, self.arguments));
        found
            .find(|f| self.matches(f) && !self.hides(&f.session) && has_requests(&f.session))
            .map(|f| f.id)
    }
}

/// Orders sessions that begin alike. A fork's first totals go on from its parent's.
fn parents_first(alike: &mut [Found]) {
    if alike.iter().all(|found| !found.session.checkpoints.is_empty()) {
        alike.sort_by_key(|found| found.session.checkpoints[0].tokens());
    }
}

impl<'a> Found<'a> {
    fn read(store: &Store, source: &'a SessionFiles, arguments: Arguments) -> Self {
        let (session, read) = source.format.read(source, store, arguments);
        let file = &source.files[0];
        let id = session
            .id
            .clone()
            .unwrap_or_else(|| file.file_stem().unwrap_or_default().display().to_string());
        let failure = read.err().map(|error| format!("{}: {error}", file.display()));
        Self { source, id, agent: source.format.agent(), session, failure }
    }
}
