//! The windows of a plan's limits, from what providers said of them. A window is known only by its
//! reset, so one of which nothing was said is not listed, and no limit is ever guessed.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::records::Records;
use crate::sessions::clients::claude;
use crate::sessions::{ClientRef, Quota, Session};
use crate::{Period, Query};

/// One reset is given with some seconds' jitter, and a refusal rounds it to the minute.
const SAME_RESET: SignedDuration = SignedDuration::from_mins(5);
/// No plan has a shorter window, so this much before a refusal counted towards it.
const SHORTEST: SignedDuration = SignedDuration::from_hours(5);
/// One request may explain a rise of fewer points.
const BEYOND_ONE_REQUEST: f64 = 5.0;

/// An agent's id, and the person if it is from an export.
type Holder = (&'static str, Option<String>);

/// What was said, and the session whose own request brought its percentage, if one did.
type Reading = (Quota, Option<String>);
/// When a request was made, and in which session.
type Made = (Timestamp, Arc<str>);

#[derive(Default)]
pub(crate) struct Readings {
    said: BTreeMap<Holder, (ClientRef, Vec<Reading>)>,
    requests: BTreeMap<Holder, Vec<Made>>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Window {
    #[serde(serialize_with = "crate::summary::as_agent")]
    pub agent: ClientRef,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    pub window_minutes: Option<u64>,
    pub resets_at: Option<Timestamp>,
    /// The highest that was seen.
    pub used_percent: Option<f64>,
    pub hit: bool,
    pub hit_at: Option<Timestamp>,
    /// The points by which it rose while we saw no request that could explain it.
    pub unexplained_percent: f64,
    /// The time whose requests count towards it.
    #[serde(flatten)]
    pub period: Period,
    /// The sessions that reported it, each with the time at which it went on to a later window. If
    /// there are none, as for Claude Code, all the holder's sessions count.
    #[serde(skip)]
    reporters: HashMap<String, Option<Timestamp>>,
}

impl Readings {
    /// Those that the status line was given.
    pub(crate) fn kept_in(records: &Records) -> Self {
        let said = Vec::from_iter(records.quotas().iter().map(|quota| (quota.clone(), None)));
        let said =
            BTreeMap::from([((claude::CLIENT.id, None), (ClientRef(&claude::CLIENT), said))]);
        Self { said, requests: BTreeMap::new() }
    }

    pub(crate) fn add(&mut self, session: &Session) {
        let reading = |it: &Quota| (it.clone(), it.used_percent.map(|_| session.name().into()));
        if !session.quotas.is_empty() {
            let said = self.said.entry((session.client.id, session.person.clone()));
            said.or_insert((session.client, Vec::new()))
                .1
                .extend(session.quotas.iter().map(reading));
        }
    }

    pub(crate) fn add_requests(&mut self, session: &Session) {
        let times = self.requests.entry((session.client.id, session.person.clone())).or_default();
        let name = Arc::<str>::from(session.name());
        times.extend(session.completed().filter_map(|request| Some((request.at?, name.clone()))));
    }

    /// Those that were hit in the query's period, with the first time in it.
    pub(crate) fn hits(mut self, query: &Query) -> Vec<Window> {
        for (_, said) in self.said.values_mut() {
            said.retain(|(quota, _)| quota.is_hit() && query.period.meets(quota.said));
        }
        self.windows(query)
    }

    /// Those of which something was said in the query's period, in order of time.
    pub(crate) fn windows(mut self, query: &Query) -> Vec<Window> {
        let mut windows = Vec::new();
        for (holder, (agent, mut said)) in self.said {
            if !query.has_holder(agent, holder.1.as_deref()) {
                continue;
            }
            let requests = self.requests.remove(&holder).unwrap_or_default();
            let requests = Vec::from_iter(requests.into_iter().sorted().dedup());
            said.retain(|(it, _)| it.said.is_some() && (it.resets_at.is_some() || it.is_hit()));
            name_windows(&mut said);
            let limit = |it: &Quota| (it.pool.clone(), it.window_minutes);
            said.sort_by_key(|(it, _)| (limit(it), it.resets_at, it.said));
            for of_limit in said.chunk_by(|a, b| limit(&a.0) == limit(&b.0)) {
                let last_said = last_said(of_limit);
                let all = of_limit.chunk_by(|a, b| is_same_window(&a.0, &b.0));
                for readings in
                    all.filter(|it| it.iter().any(|(it, _)| query.period.meets(it.said)))
                {
                    windows.push(Window::of(
                        agent,
                        holder.1.clone(),
                        readings,
                        &requests,
                        &last_said,
                    ));
                }
            }
        }
        windows.sort_by_key(|window| (window.period.before, window.window_minutes));
        windows
    }
}

/// "You've hit your limit" does not say which. A reading with the same reset does.
fn name_windows(said: &mut [Reading]) {
    let named =
        said.iter().map(|it| &it.0).filter(|it| it.window_minutes.is_some() && it.pool.is_none());
    let named = Vec::from_iter(named.cloned());
    for (quota, _) in
        said.iter_mut().filter(|(it, _)| it.window_minutes.is_none() && it.pool.is_none())
    {
        let alike = named.iter().filter(|other| is_same_window(quota, other));
        let fullest = alike.max_by(|a, b| {
            a.used_percent.unwrap_or(100.0).total_cmp(&b.used_percent.unwrap_or(100.0))
        });
        quota.window_minutes = fullest.and_then(|it| it.window_minutes);
    }
}

fn is_same_window(a: &Quota, b: &Quota) -> bool {
    match (a.resets_at, b.resets_at, a.said.zip(b.said)) {
        (Some(a), Some(b), _) => a.duration_since(b).abs() <= SAME_RESET,
        (None, None, Some(((_, a), (b, _)))) => a.duration_since(b).abs() <= SHORTEST,
        _ => false,
    }
}

/// When each session last reported any of these.
fn last_said(readings: &[Reading]) -> std::collections::HashMap<&str, Timestamp> {
    let times = readings.iter().filter_map(|(it, session)| Some((session.as_deref()?, it.said?.1)));
    times.into_grouping_map().max()
}

impl Window {
    /// `ever` is when each session last reported any window of this limit.
    fn of(
        agent: ClientRef,
        person: Option<String>,
        readings: &[Reading],
        requests: &[Made],
        ever: &std::collections::HashMap<&str, Timestamp>,
    ) -> Self {
        let quotas = || readings.iter().map(|(quota, _)| quota);
        let Quota { pool, window_minutes, .. } = readings[0].0.clone();
        let resets_at = quotas().filter_map(|it| it.resets_at).max();
        let hit_at = quotas().filter(|it| it.is_hit()).filter_map(|it| Some(it.said?.0)).min();
        let length = window_minutes.map(|it| SignedDuration::from_mins(it.min(1 << 30) as i64));
        let earliest = quotas().filter_map(|it| it.resets_at).min();
        let (since, before) = match earliest.zip(length) {
            Some((reset, length)) => (reset.checked_sub(length).ok(), resets_at),
            None => {
                let end = hit_at.or_else(|| quotas().filter_map(|it| Some(it.said?.1)).max());
                let latest_start = resets_at.zip(end).map_or(end, |(reset, end)| {
                    Some(if reset.duration_since(end) <= SHORTEST { reset } else { end })
                });
                (latest_start.and_then(|it| it.checked_sub(SHORTEST).ok()), end)
            }
        };
        let reporters = last_said(readings);
        let place = |at| requests.partition_point(|(made, _)| Some(*made) < at);
        let own = requests[place(since)..].iter().take_while(|(made, _)| Some(*made) < before);
        let own =
            own.filter(|(_, session)| reporters.is_empty() || reporters.contains_key(&**session));
        let requests = &Vec::from_iter(own.map(|(made, _)| *made).dedup());
        let reporters = reporters.into_iter();
        Self {
            agent,
            person,
            pool,
            window_minutes,
            resets_at,
            used_percent: quotas().filter_map(|it| it.used_percent).reduce(f64::max),
            hit: hit_at.is_some(),
            hit_at,
            unexplained_percent: since
                .filter(|_| length.is_some())
                .map_or(0.0, |it| unexplained(quotas(), it, requests)),
            period: Period { since, before },
            reporters: reporters
                .map(|(name, last)| (name.into(), (last < ever[name]).then_some(last)))
                .collect(),
        }
    }

    /// Claude Code names a limit on one family of models after that family.
    pub(crate) fn model(&self) -> Option<&str> {
        self.pool.as_deref().filter(|pool| ["fable", "haiku", "opus", "sonnet"].contains(pool))
    }

    /// The whole of it, and then if it was hit the part up to and including that moment.
    pub(crate) fn periods(&self) -> impl Iterator<Item = Period> {
        let after = |at: Timestamp| at.checked_add(SignedDuration::from_nanos(1)).ok();
        let until_hit = self
            .hit_at
            .map(|at| Period { before: after(at).min(self.period.before), ..self.period });
        [self.period].into_iter().chain(until_hit)
    }

    /// Whether a session's requests within its period count towards it, and if so up to when.
    pub(crate) fn takes(&self, session: &Session) -> Option<Timestamp> {
        (session.client == self.agent && session.person == self.person).then_some(())?;
        let until =
            if self.reporters.is_empty() { None } else { *self.reporters.get(session.name())? };
        Some(until.unwrap_or(Timestamp::MAX))
    }
}

/// A percentage comes with a request, so a rise counts if there was no other since the last one.
fn unexplained<'a>(
    quotas: impl Iterator<Item = &'a Quota>,
    start: Timestamp,
    requests: &[Timestamp],
) -> f64 {
    let up_to = |at: Timestamp| requests.partition_point(|request| *request <= at);
    let readings =
        quotas.filter_map(|it| Some((it.said?, it.used_percent?))).sorted_by_key(|it| it.0);
    let (mut highest, mut confirmed, mut sum) = (0.0, start, 0.0);
    for ((first, last), percent) in readings {
        let rise = percent - highest;
        sum += match up_to(first).checked_sub(up_to(confirmed)) {
            Some(0) if rise > 1.0 && confirmed < first => rise,
            Some(1) if rise >= BEYOND_ONE_REQUEST => rise,
            _ => 0.0,
        };
        if rise >= 0.0 {
            (highest, confirmed) = (percent, confirmed.max(last));
        }
    }
    sum
}
