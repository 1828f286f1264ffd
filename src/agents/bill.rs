//! Turns a session into the bill of an attempt.

use std::collections::BTreeMap;

use super::{Bill, ModelCall, SERVER_NAME};
use base::tokens::Charge;
use results::trials::ModelBill;
use usage::accounting::{Prices, Statement, Timeline, Uncounted};
use usage::sessions::Session;

impl Bill {
    /// The first session is the main one. Any others are its subagents'.
    pub(super) fn of(sessions: &[&Session], prices: &Prices) -> Self {
        let (session, subagents) = (sessions[0], &sessions[1..]);
        // A subagent begins with a copy of its parent's responses, which has no usage.
        let requests =
            || session.requests.iter().chain(subagents.iter().flat_map(|it| it.completed()));
        let is_cut_off = |it: &&Session| it.requests.last().is_some_and(|last| !last.complete);
        let mut totals: BTreeMap<&str, (Charge, Option<f64>)> = BTreeMap::new();
        let mut timeline = Timeline::of(session);
        for (subagent, number) in subagents.iter().zip(1..) {
            timeline.add_subagent(&format!("subagent {number}"), Timeline::of(subagent));
        }
        // Priced one by one, since a long prompt changes the rates of its own request alone.
        for turn in timeline.turns.iter().filter(|turn| !turn.inherited) {
            let (total, cost) = totals.entry(&turn.model).or_insert((Charge::default(), Some(0.0)));
            *total = total.plus(turn.charge);
            *cost = cost.zip(turn.cost(prices)).map(|(sum, cost)| sum + cost);
        }
        let models = totals.into_iter().map(|(model, (total, cost_usd))| {
            (model.to_owned(), ModelBill { usage: total.usage, cost_usd })
        });
        let calls = requests().flat_map(|it| &it.calls).map(|call| {
            let tool = our_tool(&call.name).unwrap_or(&call.name);
            ModelCall { key: call.key.clone(), tool: tool.to_owned(), unmetered: None }
        });
        // No real request is free: a provider that sends no usage leaves zeros.
        let unbilled = requests().any(|r| !r.complete || r.charge.prompt() == 0)
            || subagents.iter().any(is_cut_off);
        let uncounted = Statement::of(&timeline, prices, |turn| !turn.inherited).uncounted;
        Self {
            model: session.requests.first().map(|request| request.model.clone()),
            models: models.collect(),
            requests: completed(sessions) as u32,
            reported_cost_usd: session.reported_cost(),
            incomplete: unbilled || session.unreadable > 0 || uncounted != Uncounted::default(),
            calls: calls.collect(),
            timeline,
            ..Self::default()
        }
    }
}

/// How many requests were billed.
pub(super) fn completed(sessions: &[&Session]) -> usize {
    sessions.iter().map(|session| session.completed().count()).sum()
}

/// The name that our server has for a tool, if the tool is one of its own.
pub(super) fn our_tool(name: &str) -> Option<&str> {
    name.strip_prefix("mcp__")?.strip_prefix(SERVER_NAME)?.strip_prefix("__")
}
