//! Turns a session into the bill of an attempt.

use std::collections::BTreeMap;

use super::{Bill, ModelCall, SERVER_NAME};
use base::tokens::Charge;
use results::trials::ModelBill;
use usage::accounting::{Prices, Statement, Timeline, Uncounted};
use usage::sessions::Session;

impl Bill {
    pub(super) fn of(session: &Session, prices: &Prices) -> Self {
        let mut totals: BTreeMap<&str, (Charge, Option<f64>)> = BTreeMap::new();
        let timeline = Timeline::of(session);
        // Priced one by one, since a long prompt changes the rates of its own request alone.
        for turn in timeline.turns.iter().filter(|turn| !turn.inherited) {
            let (total, cost) = totals.entry(&turn.model).or_insert((Charge::default(), Some(0.0)));
            *total = total.plus(turn.charge);
            *cost = cost.zip(turn.cost(prices)).map(|(sum, cost)| sum + cost);
        }
        let models = totals.into_iter().map(|(model, (total, cost_usd))| {
            (model.to_owned(), ModelBill { usage: total.usage, cost_usd })
        });
        let calls = session.requests.iter().flat_map(|request| &request.calls).map(|call| {
            let tool = our_tool(&call.name).unwrap_or(&call.name);
            ModelCall { key: call.key.clone(), tool: tool.to_owned(), unmetered: None }
        });
        // No real request is free: a provider that sends no usage leaves zeros.
        let unbilled = session.requests.iter().any(|r| !r.complete || r.charge.prompt() == 0);
        let uncounted = Statement::of(&timeline, prices, |turn| !turn.inherited).uncounted;
        Self {
            model: session.requests.first().map(|request| request.model.clone()),
            models: models.collect(),
            requests: session.completed().count() as u32,
            reported_cost_usd: session.reported_cost(),
            incomplete: unbilled || session.unreadable > 0 || uncounted != Uncounted::default(),
            calls: calls.collect(),
            timeline,
            ..Self::default()
        }
    }
}

/// The name that our server has for a tool, if the tool is one of its own.
pub(super) fn our_tool(name: &str) -> Option<&str> {
    name.strip_prefix("mcp__")?.strip_prefix(SERVER_NAME)?.strip_prefix("__")
}
