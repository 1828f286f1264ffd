//! Adds sessions up to a summary.

mod limits;
mod metered;
mod sums;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use foldhash::HashMap;
use rayon::prelude::*;

use super::account::Account;
use super::breakdown::Breakdown;
use super::findings::{self, Evidence};
use super::groups::Groups;
use super::ledgers::MadeCall;
use super::summary::{
    ARGUMENTS, AddedRow, CallRow, MissRow, OTHER, OutputRow, PartRow, ServerRow, SessionRow,
    Skipped, Summary, ToolRow, WhatIfRow,
};
use super::waste::Waste;
use super::{Query, SavingBasis, Timelines};
use crate::accounting::{Amount, Change, Effect, OutputCost, Plan, Prices, Uncounted};
use crate::sessions::{CallKey, Origin};
use base::tokens::Charge;

/// A summary while sessions are being added to it.
pub(super) struct Tally<'a> {
    pub query: &'a Query,
    groups: Groups<'a>,
    sums: Sums,
}

#[derive(Default)]
struct Sums {
    /// Every call, if there is a ledger to look them up in.
    made_calls: Vec<MadeCall>,
    /// What the servers' calls that name no URL cost, by session and key. A ledger may know where
    /// they led.
    without_url: HashMap<(String, CallKey), Amount>,
    charge: Charge,
    whole: Amount,
    requests: u64,
    prompts: u64,
    pull_requests: BTreeSet<String>,
    waste: Waste,
    added: BTreeMap<Origin, AddedRow>,
    tools: HashMap<String, ToolRow>,
    other: [Amount; OTHER.len()],
    /// Arguments, thinking and prose.
    output: [OutputCost; 3],
    server_definitions: BTreeMap<String, Amount>,
    tool_definitions: HashMap<String, Amount>,
    models: BTreeMap<String, Amount>,
    calls: Vec<CallRow>,
    /// The rank of the cheapest call that outlasted pruning: of the whole ones, and of those cut.
    last_kept: [Option<Rank>; 2],
    misses: Vec<MissRow>,
    effects: Vec<Effect>,
    /// By agent.
    evidence: BTreeMap<&'static str, Evidence>,
    breakdown: Breakdown,
    uncounted: Uncounted,
    sessions: Vec<SessionRow>,
    /// The places there of those that still have their timeline, the costliest first.
    with_timelines: Vec<usize>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(query: &'a Query) -> Self {
        let effects = vec![Effect::default(); query.plans.len()];
        let (groups, sums) = (Groups::new(query), Sums { effects, ..Sums::default() });
        Self { query, groups, sums }
    }

    /// In their order, so that the dollars come out the same to the last digit.
    pub(super) fn add(&mut self, mut accounts: Vec<Account>, prices: &Prices) {
        let Self { query, groups, sums } = self;
        accounts.iter().for_each(|account| sums.whole += account.whole);
        accounts.retain(|account| !account.statement.requests.is_empty());
        rayon::join(
            || accounts.iter().for_each(|account| sums.add(account, query)),
            || accounts.iter().for_each(|account| groups.add(account, prices)),
        );
        super::contents::drop_cheap_sessions(&mut groups.contents);
        for row in accounts.into_par_iter().map(|account| account.row).collect::<Vec<_>>() {
            sums.sessions.push(row);
            if query.timelines == Timelines::Costliest {
                sums.keep_costliest_timelines(query.top);
            }
        }
    }

    pub(super) fn finish(self, mut skipped: Skipped) -> Result<Summary> {
        let Self { query, mut groups, mut sums } = self;
        sums.rank_calls();
        sums.breakdown.prune();
        skipped.unreadable_lines += sums.join_ledgers(query, &mut groups)?;
        let mut tools = Vec::from_iter(sums.tools.into_values());
        for tool in &mut tools {
            tool.definition = sums.tool_definitions.get(&tool.name).copied();
            tool.full = [tool.own_cost(), tool.turns.amount].into_iter().sum();
        }
        let mut added = Vec::from_iter(sums.added.into_values());
        added.sort_by_key(|row| rank(row.amount));
        tools.sort_by(|a, b| (rank(a.amount), &a.name).cmp(&(rank(b.amount), &b.name)));
        let mut servers = servers(&tools, &sums.server_definitions);
        servers.sort_by_key(|server| rank(server.amount));
        sums.sessions.sort_by_key(|session| rank(session.amount));
        sums.misses.sort_by_key(|miss| Reverse((miss.extra_usd.map(nanodollars), miss.tokens)));

        let amount: Amount = sums.models.values().copied().sum();
        let what_if = query.plans.iter().zip(sums.effects);
        let what_if = what_if.map(|(plan, effect)| what_if_row(plan, effect, amount, &servers));
        let part = |(name, amount)| PartRow { name, amount };
        let output = [ARGUMENTS, "thinking", "prose"].into_iter().zip(sums.output);
        let output = output.map(|(name, cost @ OutputCost { written, sent_back })| OutputRow {
            name,
            amount: cost.amount(),
            written,
            sent_back,
        });
        let (top, contents) = (query.top, std::mem::take(&mut groups.contents));
        let (groups, groupings) = groups.finish();
        Ok(Summary {
            total: sums.charge.usage,
            amount,
            whole: sums.whole,
            requests: sums.requests,
            prompts: sums.prompts,
            pull_requests: sums.pull_requests.len() as u64,
            waste: sums.waste.rows(),
            added,
            findings: findings::of(&sums.evidence, sums.whole.usd, query),
            what_if: what_if.collect(),
            tools,
            other: OTHER.map(String::from).into_iter().zip(sums.other).map(part).collect(),
            // Where only some tools count, their arguments are no part of the total.
            output: if query.is_narrowed() { Vec::new() } else { output.collect() },
            cache_misses: sums.misses,
            servers,
            models: sums.models.into_iter().map(part).collect(),
            cut: sums.calls.iter().filter(|call| call.cut).take(top).cloned().collect(),
            calls: sums.calls.into_iter().filter(|call| call.amount.billed > 0).take(top).collect(),
            sessions: sums.sessions,
            uncounted: sums.uncounted,
            skipped,
            groups,
            groupings,
            contents,
            breakdown: sums.breakdown,
            ..Summary::default()
        })
    }
}

fn servers(tools: &[ToolRow], definitions: &BTreeMap<String, Amount>) -> Vec<ServerRow> {
    let mut servers: BTreeMap<&String, ServerRow> = BTreeMap::new();
    for (name, tool) in tools.iter().filter_map(|tool| Some((tool.server.as_ref()?, tool))) {
        let server = servers.entry(name).or_default();
        server.calls += tool.calls;
        server.delivered += tool.delivered;
        server.amount += tool.amount;
        server.estimated += tool.estimated;
    }
    for (name, amount) in definitions {
        servers.entry(name).or_default().definitions = Some(*amount);
    }
    servers.into_iter().map(|(name, server)| ServerRow { name: name.clone(), ..server }).collect()
}

fn what_if_row(plan: &Plan, effect: Effect, bill: Amount, servers: &[ServerRow]) -> WhatIfRow {
    let is_called = |name: &str| {
        servers.iter().any(|it| it.calls > 0 && Change::is_same_server(&it.name, name))
    };
    // These two leave the agent with all that it used, so it has no cause to act otherwise.
    let is_measured = |change: &Change| match change {
        Change::Cache(_) => true,
        Change::Without(server) => !is_called(server),
        _ => false,
    };
    let basis =
        if plan.0.iter().all(is_measured) { SavingBasis::Measured } else { SavingBasis::Ceiling };
    let Effect { requests, compactions, too_long, unpriced, .. } = effect;
    let is_known = (bill.usd > 0.0 || bill.unpriced == 0) && (requests > 0 || unpriced == 0);
    let cost = Amount { usd: bill.usd - effect.saving_usd, ..bill };
    WhatIfRow {
        change: plan.to_string(),
        cost,
        saving_usd: is_known.then_some(effect.saving_usd),
        least_saving_usd: (is_known && plan.0.iter().any(Change::may_be_undone))
            .then_some(effect.least_usd),
        basis,
        requests,
        compactions,
        requests_too_long: too_long,
        requests_unpriced: unpriced,
    }
}

/// Costliest first, by the dollars that are known and then by tokens.
type Rank = Reverse<(u64, u64)>;

pub fn rank(amount: Amount) -> Rank {
    Reverse((nanodollars(amount.usd), amount.billed))
}

fn nanodollars(usd: f64) -> u64 {
    (usd * 1e9) as u64
}
