//! All that is worked out of one session by itself, and so for many sessions side by side.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;
use jiff::Timestamp;

use super::findings::{self, Probe};
use super::summary::{MissRow, SessionRow};
use super::waste::{self, WastedRequest};
use super::{Query, Timelines};
use crate::accounting::{
    Amount, Delivery, Effect, OutputCost, Prices, SegmentKind, Statement, Timeline, Turn, Turns,
    Written,
};
use crate::sessions::{AdditionKind, CallKey, PullRequest, Session, ToolCall, server_of};
use base::tokens::Charge;

pub(super) struct Account<'a> {
    pub row: SessionRow,
    /// Only if the query has had the repositories surveyed.
    pub repo: Option<String>,
    /// Those that follow a counted request.
    pub pull_requests: Vec<String>,
    pub timeline: &'a Timeline,
    pub statement: Statement<'a>,
    /// What the counted requests cost in all, where the statement is only of some tools.
    pub whole: Amount,
    pub results: Vec<CallResult<'a>>,
    pub output: BTreeMap<Written<'a>, OutputCost>,
    /// By tool.
    pub turns: HashMap<&'a str, Turns>,
    pub waste: Vec<WastedRequest<'a>>,
    /// What each tool's definition cost.
    pub definitions: BTreeMap<&'a str, Amount>,
    pub misses: Vec<MissRow>,
    /// Of each plan that the query asks about.
    pub effects: Vec<Effect>,
    pub probes: Vec<(Probe, Effect)>,
}

/// A result that counted requests carried.
pub(super) struct CallResult<'a> {
    pub key: &'a CallKey,
    /// `None` if the call is not in the session.
    pub call: Option<&'a ToolCall>,
    pub delivery: Delivery<'a>,
    /// Its script made other calls too.
    pub shares_script: bool,
}

impl<'a> Account<'a> {
    /// `narrowed` is the part of the `whole` timeline that belongs to the tools or the texts that are
    /// asked for. Of the query's requests, only those `until` then count.
    pub(super) fn of(
        session: &'a Session,
        whole: &'a Timeline,
        narrowed: Option<&'a Timeline>,
        (query, until): (&Query, Timestamp),
        prices: &Prices,
    ) -> Self {
        let counts = |turn: &Turn| query.counts(turn) && turn.at <= Some(until);
        let mut statement = Statement::of(whole, prices, counts);
        let whole_amount = statement.models.values().copied().sum();
        let mut output = statement.divide_output(whole);
        let definitions = definitions(session, &statement);
        let waste = waste::find(&statement, &session.client, query, prices);
        let mut turns = whole.caused_turns(prices, counts);
        if let Some(narrowed) = narrowed {
            turns.retain(|tool, _| query.has_tool(tool));
            statement = Statement::of(narrowed, prices, |turn| counts(turn) && turn.has_any());
            output
                .retain(|part, _| matches!(part, Written::Arguments(tool) if query.has_tool(tool)));
        }
        let timeline = narrowed.unwrap_or(whole);
        let row = row(session, timeline, &statement, query, prices);
        let effects = query.plans.iter().map(|plan| timeline.what_if(&plan.0, prices, counts));
        let is_counted = |index: usize| {
            session.requests.get(index).is_some_and(|it| it.counts() && query.wants(it))
        };
        let pull_requests = session.pull_requests.iter().filter(|it| is_counted(it.request));
        let mut probes = Vec::new();
        if query.findings > 0 && !statement.requests.is_empty() {
            probes = findings::probe(&session.client, timeline, narrowed.is_none(), prices, counts);
        }
        Self {
            whole: whole_amount,
            results: results(timeline, &statement),
            misses: misses(&row.id, &statement, prices),
            effects: effects.collect(),
            repo: query
                .survey
                .repositories
                .name_of(session.project.as_deref(), session.repo.as_deref()),
            pull_requests: pull_requests.map(PullRequest::name).collect(),
            turns,
            waste,
            row,
            timeline,
            statement,
            output,
            definitions,
            probes,
        }
    }

    /// The calls that the counted requests made.
    pub(super) fn calls(&self) -> impl Iterator<Item = &'a ToolCall> {
        self.statement.requests.iter().flat_map(|request| &request.turn.calls)
    }
}

impl Turn {
    /// Whether a request of a narrowed timeline has anything of what was asked for.
    pub(super) fn has_any(&self) -> bool {
        self.charge.prompt() > 0 || !self.calls.is_empty()
    }
}

fn row(
    session: &Session,
    timeline: &Timeline,
    statement: &Statement,
    query: &Query,
    prices: &Prices,
) -> SessionRow {
    let turns = || statement.requests.iter().map(|request| request.turn);
    // Until the next request, nothing tells how large a compacted conversation is.
    let is_compacted =
        session.pending.iter().any(|it| matches!(it.kind, AdditionKind::Compaction { .. }));
    SessionRow {
        id: session.name().into(),
        agent: session.client,
        person: session.person.clone(),
        title: session.title.clone(),
        project: session.project.clone(),
        branch: turns().rev().find_map(|turn| turn.labels.branch.as_deref()).map(Into::into),
        file: session.file.clone(),
        first: turns().filter_map(|turn| turn.at).min(),
        last: turns().filter_map(|turn| turn.at).max(),
        usage: turns().map(|turn| turn.charge).sum::<Charge>().usage,
        amount: statement.models.values().copied().sum(),
        parts: statement.parts(),
        timeline: (query.timelines != Timelines::None).then(|| timeline.clone()),
        next_turn: timeline.next_turn(prices).filter(|_| !session.is_subagent && !is_compacted),
        quotas: session.latest_quotas(),
    }
}

pub(super) fn results<'a>(
    timeline: &'a Timeline,
    statement: &Statement<'a>,
) -> Vec<CallResult<'a>> {
    let (mut made, mut scripts) = (HashMap::default(), HashMap::<_, u64>::default());
    for call in timeline.turns.iter().flat_map(|turn| &turn.calls) {
        made.insert(&call.key, call);
        call.script.iter().for_each(|script| *scripts.entry(script).or_default() += 1);
    }
    let result = |(key, delivery)| {
        let call = made.get(key).copied();
        let shares_script =
            call.and_then(|it| it.script.as_ref()).is_some_and(|it| scripts[it] > 1);
        CallResult { key, call, delivery, shares_script }
    };
    statement.deliveries().into_iter().map(result).collect()
}

fn misses(session: &str, statement: &Statement, prices: &Prices) -> Vec<MissRow> {
    let miss = |turn: &Turn| {
        let miss = turn.cache_miss?;
        let new = turn
            .joined
            .iter()
            .filter(|it| it.kind == SegmentKind::Result && !it.kept && !it.folded);
        Some(MissRow {
            after: new.filter_map(|it| it.tool.as_deref()).unique().map(Into::into).collect(),
            request: turn.id.clone(),
            cause: miss.cause,
            tokens: miss.tokens,
            extra_usd: turn.extra_cost(prices),
            session: session.to_owned(),
            at: turn.at,
            pause: turn.pause,
            is_avoidable: miss.is_avoidable,
        })
    };
    statement.requests.iter().filter_map(|request| miss(request.turn)).collect()
}

/// Divides what was paid for a server's definitions among its tools, by their sizes, and what was
/// paid for the system prompt among its own text and the client's tools.
fn definitions<'a>(session: &'a Session, statement: &Statement) -> BTreeMap<&'a str, Amount> {
    let mut paid = BTreeMap::<_, Amount>::new();
    for item in statement.items.iter().filter(|item| item.segment.origin.is_none()) {
        if matches!(item.segment.kind, SegmentKind::System | SegmentKind::Definitions) {
            *paid.entry((item.thread, item.segment.tool.as_deref())).or_default() += item.amount();
        }
    }
    let mut costs = BTreeMap::<_, Amount>::new();
    for ((thread, server), amount) in paid {
        let Some(known) = session.definitions.get(thread) else { continue };
        let tools = known.tools.iter().filter(|(tool, _)| server_of(tool) == server);
        let (tools, mut sizes): (Vec<&str>, Vec<_>) =
            tools.map(|(it, size)| (&**it, *size)).unzip();
        sizes.push(if server.is_none() { known.system } else { 0 });
        for (tool, share) in tools.into_iter().zip(amount.split(&sizes)) {
            *costs.entry(tool).or_default() += share;
        }
    }
    costs
}
