//! Adding up the sessions that a query asks for.

use std::hash::BuildHasher;

use anyhow::Result;
use foldhash::HashMap;
use itertools::Itertools;
use jiff::Timestamp;
use rayon::prelude::*;

use crate::account::Account;
use crate::accounting::{Prices, Timeline};
use crate::records::Records;
use crate::sessions::{CallKey, Session};
use crate::sieve::{Leavings, Sieve};
use crate::summary::{Filling, LimitRow, Summary};
use crate::survey::windows::Readings;
use crate::tally::Tally;
use crate::{By, Causes, Period, Previous, Query, Window};

/// Takes records, oldest first. It needs nothing else of a session, so they may come from anywhere.
pub(crate) struct Counter<'a> {
    prices: &'a Prices,
    tally: Tally<'a>,
    previous: Option<Tally<'a>>,
    /// Each window, and after one that was hit the same up to the hit.
    windows: Vec<(&'a Window, Tally<'a>)>,
    readings: Readings,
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
        let earlier = self.previous.map(|period| self.for_period(period, &[]));
        let windows = self.survey.windows.iter().flat_map(|window| {
            window.periods().map(move |period| (window, self.for_window(window, period)))
        });
        let windows = Vec::from_iter(windows);
        let mut counter = Counter {
            previous: earlier.as_ref().map(Tally::new),
            windows: windows.iter().map(|(window, query)| (*window, Tally::new(query))).collect(),
            readings: if self.takes_all_sessions() {
                Readings::kept_in(records)
            } else {
                Readings::default()
            },
            ..Counter::new(self, prices)
        };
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
        let mut counter = Counter::new(self, prices);
        counter.add(&Sieve::new(self).sift(sessions));
        counter.finish(Leavings::default())
    }

    fn for_window(&self, window: &Window, period: Period) -> Self {
        let mut query = self.for_period(period, &[By::Session]);
        if query.models.is_empty() {
            query.models.extend(window.model().map(Into::into));
        }
        query
    }

    /// The same requests in another period. It asks for no more than their sums.
    fn for_period(&self, period: Period, groupings: &[By]) -> Self {
        let (models, tools, filters) =
            (self.models.clone(), self.tools.clone(), self.filters.clone());
        Self { period, models, tools, filters, groupings: groupings.into(), ..Self::default() }
    }
}

impl<'a> Counter<'a> {
    fn new(query: &'a Query, prices: &'a Prices) -> Self {
        let (previous, windows, readings, results) = Default::default();
        Self { prices, tally: Tally::new(query), previous, windows, readings, results }
    }

    fn add(&mut self, sessions: &[&mut Session]) {
        let mut timelines: Vec<_> =
            sessions.par_iter().with_max_len(1).map(|it| Timeline::of(it)).collect();
        for (session, timeline) in sessions.iter().zip(&mut timelines) {
            // Where requests are chosen, as by their branch, other sessions' limits are beside the point.
            let query = self.tally.query;
            if query.takes_any_request() || timeline.turns.iter().any(|turn| query.counts(turn)) {
                self.readings.add(session);
            }
            if session.client.shares_results {
                self.share_sizes(session.name(), timeline);
            }
        }
        let (query, prices) = (self.tally.query, self.prices);
        let narrow =
            |whole: &Timeline| whole.only(|it| query.has_tool(it), |it| query.has_origin(it));
        let narrowed: Vec<_> =
            timelines.par_iter().map(|it| query.is_narrowed().then(|| narrow(it))).collect();
        let spans = Vec::from_iter(
            timelines
                .iter()
                .map(|it| it.turns.iter().filter_map(|turn| turn.at).minmax().into_option()),
        );
        let periods =
            [&mut self.tally].into_iter().chain(&mut self.previous).map(|tally| (None, tally));
        for (window, tally) in
            periods.chain(self.windows.iter_mut().map(|(it, tally)| (Some(*it), tally)))
        {
            let query = tally.query;
            if !spans.iter().any(|span| query.period.meets(*span)) {
                continue;
            }
            let accounts = (sessions, &timelines, &narrowed).into_par_iter().with_max_len(1);
            let accounts = accounts.filter_map(|(session, whole, part)| {
                let until = window.map_or(Some(Timestamp::MAX), |it| it.takes(session))?;
                let has_any = whole.turns.iter().any(|turn| query.counts(turn));
                has_any.then(|| Account::of(session, whole, part.as_ref(), (query, until), prices))
            });
            tally.add(accounts.collect(), prices);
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
        let query = self.tally.query;
        let mut summary = self.tally.finish(skipped)?;
        if let Some(tally) = self.previous {
            let (period, earlier) = (tally.query.period, tally.finish(Default::default())?);
            let (deleted_before, deleted_by) = survivors.deleted_before(period).unzip();
            let incomplete = deleted_before.is_some();
            let change = Causes::between(&earlier, &summary, self.prices)
                .filter(|_| !incomplete && !query.is_narrowed());
            let previous = Previous::of(period, &earlier);
            summary.previous = Some(Box::new(Previous {
                change,
                incomplete,
                deleted_before,
                deleted_by,
                ..previous
            }));
        }
        summary.hits = self.readings.hits(query);
        let (mut limits, mut tallies) = (Vec::new(), self.windows.into_iter());
        let filling =
            |tally: Tally| anyhow::Ok(Filling::of(&tally.finish(Default::default())?, query.top));
        while let Some((window, tally)) = tallies.next() {
            let whole = filling(tally)?;
            let until_hit = window
                .hit
                .then(|| tallies.next())
                .flatten()
                .map(|(_, it)| filling(it))
                .transpose()?;
            let until_hit = until_hit.filter(|it| it.requests < whole.requests);
            limits.push(LimitRow { window: window.clone(), whole, until_hit });
        }
        // The windows of other sessions are no answer to a question about some.
        limits.retain(|row| row.whole.requests > 0 || query.takes_all_sessions());
        summary.limits = query.limits.then_some(limits);
        Ok(summary)
    }
}
