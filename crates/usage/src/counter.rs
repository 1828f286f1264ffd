//! Adding up the sessions that a query asks for.

use std::hash::BuildHasher;

use anyhow::Result;
use foldhash::HashMap;
use rayon::prelude::*;

use crate::Query;
use crate::account::Account;
use crate::accounting::{Prices, Timeline};
use crate::records::Records;
use crate::sessions::{CallKey, Session};
use crate::sieve::{Leavings, Sieve};
use crate::summary::{Previous, Summary};
use crate::tally::Tally;

/// Takes records, oldest first. It needs nothing else of a session, so they may come from anywhere.
pub(crate) struct Counter<'a> {
    prices: &'a Prices,
    tally: Tally<'a>,
    previous: Option<Tally<'a>>,
    /// The delivered tokens of calls, by a hash of their session and key.
    results: HashMap<u64, u64>,
}

impl Query {
    pub fn summary(&self, prices: &Prices) -> Result<Summary> {
        let (mut summary, news) = self.answer(|query, records| query.count(records, prices))?;
        summary.skipped.history.clone_from(&news.failure);
        Ok(Summary { history: news, ..summary })
    }

    pub(crate) fn count(&self, records: &Records, prices: &Prices) -> Result<Summary> {
        let earlier = self.of_previous_period();
        let mut counter = Counter::new(self, earlier.as_ref(), prices);
        let leavings = Sieve::run(self, records, |sessions| {
            counter.add(&sessions);
            Ok(())
        })?;
        counter.finish(leavings)
    }

    /// That of records which stay the caller's.
    pub(crate) fn summary_of(
        &self,
        sessions: Vec<&mut Session>,
        prices: &Prices,
    ) -> Result<Summary> {
        let mut counter = Counter::new(self, None, prices);
        counter.add(&Sieve::new(self).sift(sessions));
        counter.finish(Leavings::default())
    }

    /// It asks for no more than a comparison shows.
    fn of_previous_period(&self) -> Option<Self> {
        let (models, tools) = (self.models.clone(), self.tools.clone());
        Some(Self { period: self.previous?, models, tools, ..Self::default() })
    }
}

impl<'a> Counter<'a> {
    fn new(query: &'a Query, earlier: Option<&'a Query>, prices: &'a Prices) -> Self {
        let (tally, previous) = (Tally::new(query), earlier.map(Tally::new));
        Self { prices, tally, previous, results: HashMap::default() }
    }

    fn add(&mut self, sessions: &[&mut Session]) {
        let mut timelines: Vec<_> =
            sessions.par_iter().with_max_len(1).map(|it| Timeline::of(it)).collect();
        for (session, timeline) in sessions.iter().zip(&mut timelines) {
            if session.client.shares_results {
                self.share_sizes(session.name(), timeline);
            }
        }
        let (query, prices) = (self.tally.query, self.prices);
        let narrow = |whole: &Timeline| whole.only(|tool| query.has_tool(tool));
        let narrowed: Vec<_> =
            timelines.par_iter().map(|it| (!query.tools.is_empty()).then(|| narrow(it))).collect();
        for tally in [&mut self.tally].into_iter().chain(&mut self.previous) {
            let query = tally.query;
            let accounts = (sessions, &timelines, &narrowed)
                .into_par_iter()
                .with_max_len(1)
                .filter(|(_, whole, _)| whole.turns.iter().any(|turn| query.counts(turn)))
                .map(|(session, whole, part)| {
                    Account::of(session, whole, part.as_ref(), query, prices)
                });
            tally.add(accounts.collect());
        }
        timelines.into_par_iter().for_each(drop);
    }

    /// A Codex subagent begins with a copy of its parent's results, which were measured there.
    fn share_sizes(&mut self, session: &str, timeline: &mut Timeline) {
        let hasher = self.results.hasher().clone();
        let key = |call: &CallKey| hasher.hash_one((session, call));
        timeline.adopt_sizes(|call| self.results.get(&key(call)).copied());
        let segments = timeline.turns.iter().flat_map(|turn| &turn.joined).filter(|s| !s.kept);
        self.results.extend(segments.filter_map(|s| Some((key(s.call.as_ref()?), s.tokens))));
    }

    fn finish(self, Leavings { skipped, survivors }: Leavings) -> Result<Summary> {
        let mut summary = self.tally.finish(skipped)?;
        if let Some(tally) = self.previous {
            let period = tally.query.period;
            let previous = Previous::of(period, &tally.finish(Default::default())?);
            let (deleted_before, deleted_by) = survivors.deleted_before(period).unzip();
            let incomplete = deleted_before.is_some();
            summary.previous =
                Some(Box::new(Previous { incomplete, deleted_before, deleted_by, ..previous }));
        }
        Ok(summary)
    }
}
