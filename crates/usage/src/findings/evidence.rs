//! The sums over one client's sessions that findings are drawn from.

use std::collections::{BTreeMap, BTreeSet};

use super::probes::{LARGE, LIMITS, Probe, RequestScope};
use crate::By;
use crate::account::Account;
use crate::accounting::{Change, Effect, Written};
use crate::sessions::{ClientRef, MissCause, ToolCall, server_of};

#[derive(Default)]
pub(crate) struct Evidence {
    pub(super) client: ClientRef,
    pub(super) effects: BTreeMap<Probe, Effect>,
    pub(super) misses: BTreeMap<MissCause, Spent>,
    /// The requests whose prompt is longer than each of [`LIMITS`].
    pub(super) long: [Spent; LIMITS.len()],
    /// Large results that a client's limit reaches, by their tool and their command, the name of their file or their host.
    pub(super) large: BTreeMap<(String, String), Spent>,
    /// The requests of main conversations, by model.
    pub(super) models: BTreeMap<String, Spent>,
    pub(super) subagents: Spent,
    /// Of the thinking that was done at more than a low effort.
    pub(super) thinking_written: f64,
    pub(super) thinking_sent_back: f64,
    pub(super) called_servers: BTreeSet<String>,
}

/// So many things, and what they cost.
#[derive(Default, Clone, Copy, derive_more::AddAssign)]
pub(super) struct Spent {
    pub count: usize,
    pub usd: f64,
}

impl Evidence {
    pub(crate) fn add(&mut self, account: &Account) {
        self.client = account.row.agent;
        let one = |usd| Spent { count: 1, usd };
        for (probe, effect) in &account.probes {
            *self.effects.entry(probe.clone()).or_default() += *effect;
        }
        for miss in &account.misses {
            *self.misses.entry(miss.cause).or_default() += one(miss.extra_usd.unwrap_or(0.0));
        }
        for request in account.statement.requests.iter().filter(|it| it.turn.is_in_conversation()) {
            let (turn, spent) = (request.turn, one(request.amount.usd));
            let passed =
                LIMITS.iter().zip(&mut self.long).filter(|(it, _)| turn.charge.prompt() > **it);
            passed.for_each(|(_, long)| *long += spent);
            if turn.by_subagent {
                self.subagents += spent;
            } else {
                *self.models.entry(turn.model.clone()).or_default() += spent;
            }
        }
        let large = account.results.iter().filter(|it| it.delivery.delivered > Some(LARGE));
        for result in large.filter(|it| !it.call.is_some_and(ToolCall::is_printed_by_script)) {
            let (tool, spent) = (result.delivery.tool, one(result.delivery.amount.usd));
            let source = match result.source(None) {
                Some((By::File, path)) => path.rsplit(['/', '\\']).next().unwrap_or(tool).into(),
                Some((_, name)) => name,
                None => tool.into(),
            };
            *self.large.entry((tool.into(), source)).or_default() += spent;
        }
        if let Some(thinking) = account.output.get(&Written::Thinking) {
            self.thinking_written += thinking.written.usd * account.effortful_share;
            self.thinking_sent_back += thinking.sent_back.usd * account.effortful_share;
        }
        let results = account.results.iter().map(|result| result.delivery.tool);
        let tools = account.calls().map(|call| call.name.as_str()).chain(results);
        self.called_servers.extend(tools.filter_map(server_of).map(str::to_owned));
    }

    pub(super) fn effect(&self, change: Change, scope: RequestScope) -> Effect {
        self.effects.get(&Probe(change, scope)).copied().unwrap_or_default()
    }
}
