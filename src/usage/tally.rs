//! Adds sessions up to a summary.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::account::{Account, CallResult};
use super::breakdown::{self, Breakdown};
use super::findings::{self, Evidence};
use super::groups::Groups;
use super::ledgers::{self, Metered};
use super::summary::{
    ARGUMENTS, CallRow, MissRow, OTHER, OutputRow, PartRow, ServerRow, SessionRow, Skipped,
    Summary, ToolRow, WhatIfRow,
};
use super::{Footing, Query};
use crate::accounting::{
    Amount, Change, Effect, OutputCost, Segment, SegmentKind, Statement, Uncounted, Written,
};
use crate::meter::Outcome;
use crate::sessions::{Arguments, Subject, server_of};
use crate::text::Named;
use crate::tokens::Charge;

/// How many calls are remembered beyond those to be shown. A fork may yet add to any of them.
const CONTENDERS: usize = 2000;

/// A summary while sessions are being added to it.
pub(super) struct Tally<'a> {
    query: &'a Query,
    groups: Groups,
    sums: Sums,
    pub skipped: Skipped,
}

#[derive(Default)]
struct Sums {
    /// The ids of each tool's calls, if there is a ledger to look them up in.
    call_ids: HashMap<String, Vec<String>>,
    /// What the servers' calls that name no URL cost. A ledger may know where they led.
    without_url: HashMap<String, Amount>,
    charge: Charge,
    whole: Amount,
    requests: u64,
    tools: BTreeMap<String, ToolRow>,
    other: [Amount; OTHER.len()],
    /// Arguments, thinking and prose.
    output: [OutputCost; 3],
    server_definitions: BTreeMap<String, Amount>,
    tool_definitions: HashMap<String, Amount>,
    models: BTreeMap<String, Amount>,
    calls: Vec<CallRow>,
    misses: Vec<MissRow>,
    effects: Vec<Effect>,
    /// By agent.
    evidence: BTreeMap<&'static str, Evidence>,
    breakdown: Breakdown,
    uncounted: Uncounted,
    sessions: Vec<SessionRow>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(query: &'a Query) -> Self {
        let effects = vec![Effect::default(); query.changes.len()];
        let (groups, sums) = (Groups::new(&query.groupings), Sums { effects, ..Sums::default() });
        Self { query, groups, sums, skipped: Skipped::default() }
    }

    pub(super) fn add(&mut self, account: &Account) {
        let (query, sums) = (self.query, &mut self.sums);
        sums.whole += account.whole;
        if account.statement.requests.is_empty() {
            return;
        }
        for turn in account.statement.requests.iter().map(|request| request.turn) {
            sums.charge = sums.charge.plus(turn.charge);
            sums.requests += u64::from(!turn.unlisted && !turn.continues);
        }
        account.calls().for_each(|call| sums.tool(&call.name).calls += 1);
        account.results.iter().for_each(|result| sums.add_result(result, &account.row.id));
        sums.add_other(&account.statement);
        sums.add_output(account);
        if !query.ledgers.is_empty() {
            sums.note_for_ledgers(account);
        }
        if query.breakdown {
            breakdown::add(&mut sums.breakdown, account);
        }
        if query.findings > 0 {
            sums.evidence.entry(account.row.agent).or_default().add(account);
        }
        sums.effects.iter_mut().zip(&account.effects).for_each(|(sum, effect)| *sum += *effect);
        sums.misses.extend_from_slice(&account.misses);
        sums.sessions.push(account.row.clone());
        sums.prune(query.top);
        self.groups.add(account);
    }

    pub(super) fn finish(mut self) -> Result<Summary> {
        self.sums.rank_calls();
        self.skipped.unreadable_lines += self.sums.join_ledgers(self.query, &mut self.groups)?;
        Ok(self.without_ledgers())
    }

    pub(super) fn without_ledgers(self) -> Summary {
        let Self { query, groups, mut sums, skipped } = self;
        let mut tools = Vec::from_iter(sums.tools.into_values());
        tools
            .iter_mut()
            .for_each(|it| it.definition = sums.tool_definitions.get(&it.name).copied());
        tools.sort_by_key(|tool| rank(tool.amount));
        let mut servers = servers(&tools, &sums.server_definitions);
        servers.sort_by_key(|server| rank(server.amount));
        sums.sessions.sort_by_key(|session| rank(session.amount));
        sums.misses.sort_by_key(|miss| Reverse((miss.extra_usd.map(nanodollars), miss.tokens)));

        let amount: Amount = sums.models.values().copied().sum();
        let what_if = query.changes.iter().zip(sums.effects);
        let what_if = what_if.map(|(change, effect)| what_if_row(change, effect, amount, &servers));
        let part = |(name, amount)| PartRow { name, amount };
        let output = [ARGUMENTS, "thinking", "prose"].into_iter().zip(sums.output);
        let output = output.map(|(name, cost @ OutputCost { written, sent_back })| OutputRow {
            name,
            amount: cost.amount(),
            written,
            sent_back,
        });
        let top = query.top;
        Summary {
            total: sums.charge.usage,
            amount,
            whole: sums.whole,
            requests: sums.requests,
            findings: findings::of(&sums.evidence, sums.whole.usd, query.findings),
            what_if: what_if.collect(),
            tools,
            other: OTHER.map(String::from).into_iter().zip(sums.other).map(part).collect(),
            // Where only some tools count, their arguments are no part of the total.
            output: if query.tools.is_empty() { output.collect() } else { Vec::new() },
            cache_misses: sums.misses,
            servers,
            models: sums.models.into_iter().map(part).collect(),
            cut: sums.calls.iter().filter(|call| call.cut).take(top).cloned().collect(),
            calls: sums.calls.into_iter().filter(|call| call.amount.billed > 0).take(top).collect(),
            sessions: sums.sessions,
            uncounted: sums.uncounted,
            skipped,
            groupings: groups.finish(),
            breakdown: sums.breakdown,
            ..Summary::default()
        }
    }
}

impl Sums {
    fn add_result(&mut self, result: &CallResult, session: &str) {
        let CallResult { id, call, delivery, shares_script } = *result;
        let tool = self.tool(delivery.tool);
        tool.delivered += delivery.delivered.unwrap_or(0);
        tool.amount += delivery.amount;
        tool.estimated += u64::from(delivery.estimated);
        tool.scripted += u64::from(delivery.estimated && shares_script);
        tool.cut += u64::from(delivery.cut);
        self.calls.push(CallRow {
            id: id.to_owned(),
            tool: delivery.tool.to_owned(),
            argument: call.and_then(|call| call.argument.clone()),
            session: session.to_owned(),
            delivered: delivery.delivered,
            amount: delivery.amount,
            estimated: delivery.estimated,
            cut: delivery.cut,
            returned: None,
            tokenizer: None,
            outcome: None,
        });
    }

    fn add_output(&mut self, account: &Account) {
        for (part, cost) in &account.output {
            let [arguments, thinking, prose] = &mut self.output;
            match part {
                Written::Thinking => *thinking += *cost,
                Written::Prose => *prose += *cost,
                Written::Arguments(tool) => {
                    *arguments += *cost;
                    self.tool(tool).arguments += cost.amount();
                }
            }
        }
        for (tool, amount) in &account.definitions {
            *self.tool_definitions.entry((*tool).to_owned()).or_default() += *amount;
        }
    }

    fn note_for_ledgers(&mut self, account: &Account) {
        for call in account.calls() {
            self.call_ids.entry(call.name.clone()).or_default().push(call.id.clone());
        }
        for CallResult { id, call, delivery, .. } in &account.results {
            if server_of(delivery.tool).is_some()
                && call.is_none_or(|it| it.subject.urls.is_empty())
            {
                *self.without_url.entry((*id).to_owned()).or_default() += delivery.amount;
            }
        }
    }

    fn add_other(&mut self, statement: &Statement) {
        let [system, user, client, output, summary, side, unlisted, fees, remainder] =
            &mut self.other;
        self.uncounted += statement.uncounted;
        *fees += statement.fees;
        *output += statement.output;
        *side += statement.side_output;
        *unlisted += statement.unlisted_output;
        for item in &statement.items {
            let amount = item.amount();
            match item.segment.kind {
                SegmentKind::System | SegmentKind::Definitions => *system += amount,
                SegmentKind::User => *user += amount,
                SegmentKind::Client => *client += amount,
                SegmentKind::Output | SegmentKind::Reasoning => *output += amount,
                SegmentKind::Summary => *summary += amount,
                SegmentKind::Side => *side += amount,
                SegmentKind::Unlisted => *unlisted += amount,
                SegmentKind::Remainder => *remainder += amount,
                SegmentKind::Result => {}
            }
            if let (SegmentKind::Definitions, Some(server), 1..) =
                (item.segment.kind, &item.segment.tool, amount.billed)
            {
                *self.server_definitions.entry(server.clone()).or_default() += amount;
            }
        }
        for item in &statement.items {
            if let Segment { kind: SegmentKind::Result, tool: Some(tool), call: None, .. } =
                item.segment
            {
                // The results of several calls, merged.
                self.tool(tool).amount += item.amount();
            }
        }
        for (model, amount) in &statement.models {
            *self.models.entry((*model).to_owned()).or_default() += *amount;
        }
    }

    fn tool(&mut self, name: &str) -> &mut ToolRow {
        if !self.tools.contains_key(name) {
            let tool = ToolRow {
                name: name.into(),
                server: server_of(name).map(Into::into),
                ..ToolRow::default()
            };
            self.tools.insert(name.into(), tool);
        }
        self.tools.get_mut(name).expect("it was just added")
    }

    /// Forgets the calls that are far from being among the `top`.
    fn prune(&mut self, top: usize) {
        let most = top.saturating_add(CONTENDERS);
        if self.calls.len() / 4 > most {
            self.rank_calls();
            let mut ranks = [0, 0];
            self.calls.retain(|call| {
                ranks[usize::from(call.cut)] += 1;
                ranks[usize::from(call.cut)] <= most
            });
        }
    }

    /// Joins what a result cost in forks to the call that made it, and puts the costliest first.
    fn rank_calls(&mut self) {
        self.calls.sort_unstable_by(|a, b| {
            (&a.id, a.delivered.is_none()).cmp(&(&b.id, b.delivered.is_none()))
        });
        self.calls.dedup_by(|copy, call| {
            let same = copy.id == call.id && copy.delivered.is_none();
            call.amount += if same { copy.amount } else { Amount::default() };
            same
        });
        self.calls.sort_by_key(|call| rank(call.amount));
    }

    /// Gives the number of lines that could not be read.
    fn join_ledgers(&mut self, query: &Query, groups: &mut Groups) -> Result<u64> {
        let ids = self.call_ids.values().flatten().chain(self.calls.iter().map(|call| &call.id));
        let (metered, unreadable) =
            ledgers::read(&query.ledgers, &ids.map(String::as_str).collect())?;
        for (id, amount) in &self.without_url {
            if let Some(Metered { url: Some(url), outcome, .. }) = metered.get(id) {
                let subject = Subject { urls: vec![url.clone()], ..Subject::default() };
                let failed = [Outcome::Refused, Outcome::Error].contains(outcome);
                groups.add_call(&subject, None, failed, 1, *amount);
            }
        }
        for (name, tool) in &mut self.tools {
            let ids = self.call_ids.get(name).into_iter().flatten();
            ids.filter_map(|id| metered.get(id)).for_each(|call| tool.add(call));
        }
        for call in &mut self.calls {
            let Some(Metered { tokens, tokenizer, outcome, url }) = metered.get(&call.id) else {
                continue;
            };
            (call.returned, call.tokenizer) = (Some(*tokens), Some(*tokenizer));
            call.outcome = Some(*outcome);
            // The ledger has no query, but it knows where a link's number led.
            let says_more =
                |text: &String| query.arguments == Arguments::Whole || text.contains("://");
            if url.is_some() && !call.argument.as_ref().is_some_and(says_more) {
                call.argument.clone_from(url);
            }
        }
        Ok(unreadable)
    }
}

impl ToolRow {
    fn add(&mut self, call: &Metered) {
        *self.returned.get_or_insert(0) += call.tokens;
        *self.outcomes.entry(call.outcome.name()).or_default() += 1;
        if !self.tokenizers.contains(&call.tokenizer) {
            self.tokenizers.push(call.tokenizer);
        }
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

fn what_if_row(change: &Change, effect: Effect, bill: Amount, servers: &[ServerRow]) -> WhatIfRow {
    let is_called = |name: &str| {
        servers.iter().any(|it| it.calls > 0 && Change::is_same_server(&it.name, name))
    };
    // These two leave the agent with all that it used, so it has no cause to act otherwise.
    let basis = match change {
        Change::Cache(_) => Footing::Measured,
        Change::Without(server) if !is_called(server) => Footing::Measured,
        _ => Footing::Ceiling,
    };
    let saving_usd = (bill.usd > 0.0 || bill.unpriced == 0).then_some(effect.saving_usd);
    let Effect { requests, compactions, .. } = effect;
    let cost = Amount { usd: bill.usd - effect.saving_usd, ..bill };
    WhatIfRow { change: change.to_string(), cost, saving_usd, basis, requests, compactions }
}

/// Costliest first, by the dollars that are known and then by tokens.
pub(crate) fn rank(amount: Amount) -> Reverse<(u64, u64)> {
    Reverse((nanodollars(amount.usd), amount.billed))
}

fn nanodollars(usd: f64) -> u64 {
    (usd * 1e9) as u64
}
