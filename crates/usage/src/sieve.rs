//! Decides which sessions a query counts, and which of their requests are copies. A report, an
//! export and `--forget` all choose through it, so they agree.

use anyhow::Result;
use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;

use crate::Query;
use crate::deduplicator::Deduplicator;
use crate::records::Records;
use crate::retention::Survivors;
use crate::sessions::{Outline, Session};
use crate::summary::Skipped;

/// Takes records, oldest first.
pub(crate) struct Sieve<'a> {
    query: &'a Query,
    deduplicator: Deduplicator,
    /// A stream waits until the end, and counts only if its transcript has not turned up.
    streams: Vec<Session>,
    /// Of every record, loaded or not.
    outlines: Vec<Outline>,
    repeated_requests: u64,
}

/// What is known beside the sessions that were counted.
#[derive(Default)]
pub(crate) struct Leavings {
    pub skipped: Skipped,
    pub survivors: Survivors,
}

impl<'a> Sieve<'a> {
    pub(crate) fn new(query: &'a Query) -> Self {
        let (deduplicator, streams, outlines, repeated_requests) = Default::default();
        Self { query, deduplicator, streams, outlines, repeated_requests }
    }

    /// Gives `take` the sessions that the query counts, in batches.
    pub(crate) fn run(
        query: &'a Query,
        records: &Records,
        mut take: impl FnMut(Vec<&mut Session>) -> Result<()> + Send,
    ) -> Result<Leavings> {
        let mut sieve = Self::new(query);
        let unloaded = records.each_batch(query, |mut sessions| {
            sieve.outlines.extend(sessions.iter().map(Session::outline));
            sieve.streams.extend(sessions.extract_if(.., |session| session.is_stream));
            take(sieve.sift(sessions.iter_mut().collect()))?;
            sessions.into_par_iter().for_each(drop);
            Ok(())
        })?;
        let mut outlines = std::mem::take(&mut sieve.outlines);
        outlines.extend(unloaded.into_iter().cloned());
        let transcribed =
            HashSet::from_iter(outlines.iter().filter(|it| !it.is_stream).map(|it| &*it.name));
        let mut streams = std::mem::take(&mut sieve.streams);
        take(
            sieve.sift(streams.iter_mut().filter(|it| !transcribed.contains(it.name())).collect()),
        )?;

        let skipped = Skipped { repeated_requests: sieve.repeated_requests, ..records.skipped() };
        let mut leavings = Leavings { skipped, ..Leavings::default() };
        leavings.survivors.looks = records.looks().into();
        for outline in
            outlines.iter().filter(|it| !it.is_stream || !transcribed.contains(&*it.name))
        {
            leavings.note(outline, query);
        }
        leavings.skipped.failures.sort();
        leavings.skipped.unread.sort();
        Ok(leavings)
    }

    /// Marks the requests that are copies, and gives the sessions that are to be counted.
    pub(crate) fn sift<'s>(&mut self, mut sessions: Vec<&'s mut Session>) -> Vec<&'s mut Session> {
        sessions.chunk_by_mut(|a, b| a.began == b.began).for_each(parents_first);
        sessions.iter_mut().for_each(|session| self.deduplicator.admit(session));
        sessions.retain(|session| self.query.selects(&session.outline()));
        sessions.iter_mut().for_each(|session| self.query.label(session));
        let copies =
            sessions.iter().flat_map(|session| &session.requests).filter(|it| it.inherited);
        self.repeated_requests +=
            copies.filter(|it| self.query.period.covers(it.at)).count() as u64;
        sessions
    }
}

impl Leavings {
    fn note(&mut self, outline: &Outline, query: &Query) {
        let (skipped, file) = (&mut self.skipped, &outline.file);
        skipped.failures.extend(outline.failure.iter().map(|cause| format!("{file}: {cause}")));
        skipped.unread.extend(outline.is_unread.then(|| file.clone()));
        if outline.is_empty {
            skipped.other_files += u64::from(!outline.is_unread && outline.failure.is_none());
        } else if query.selects(outline) {
            skipped.unreadable_lines += outline.unreadable;
            skipped.unknown_rows += outline.unknown;
        } else if query.matches(outline) {
            skipped.trials += 1;
        }
        if let Some(keeps) = query.retention.get(outline.client.id) {
            self.survivors.add(outline, *keeps);
        }
    }
}

/// Orders the sessions that begin at one time with the same request. A fork's first totals go on from
/// its parent's. The others keep their places, so it does not matter which of them were loaded.
fn parents_first(alike: &mut [&mut Session]) {
    let first = |place: &usize| alike[*place].key_of(alike[*place].requests.first()?);
    for places in (0..alike.len()).into_group_map_by(first).into_values() {
        if places.len() > 1 && places.iter().all(|place| !alike[*place].checkpoints.is_empty()) {
            let mut family =
                Vec::from_iter(places.iter().map(|place| std::mem::take(alike[*place])));
            family.sort_by_key(|session| session.checkpoints[0].tokens());
            places.into_iter().zip(family).for_each(|(place, session)| *alike[place] = session);
        }
    }
}
