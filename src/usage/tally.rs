//! Adds sessions up to a summary.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::Result;

use super::ledgers::{self, Metered};
use super::summary::{CallRow, PartRow, ServerRow, SessionRow, Skipped, Summary, ToolRow};
use crate::accounting::{Amount, Segment, SegmentKind, Statement, Turn, Uncounted};
use crate::files::Version;
use crate::sessions::{Arguments, server_of};
use crate::text::Named;
use crate::tokens::Charge;

/// How many calls are remembered beyond those to be shown. A fork may yet add to any of them.
const CONTENDERS: usize = 2000;

/// The names of the parts of a bill that are no tool's result, in the order of the report.
const OTHER: [&str; 9] = [
    "system prompt and tool definitions",
    "user text",
    "client notes and reminders",
    "model output",
    "compaction summaries",
    "side requests",
    "unlisted requests",
    "search fees",
    "remainder",
];

/// A summary while sessions are being added to it.
#[derive(Default)]
pub(super) struct Tally {
    ledgers: Vec<PathBuf>,
    /// The ids of each tool's calls, if there is a ledger to look them up in.
    call_ids: HashMap<String, Vec<String>>,
    charge: Charge,
    requests: u64,
    tools: BTreeMap<String, ToolRow>,
    other: [Amount; OTHER.len()],
    definitions: BTreeMap<String, Amount>,
    models: BTreeMap<String, Amount>,
    calls: Vec<CallRow>,
    uncounted: Uncounted,
    pub sessions: Vec<SessionRow>,
    pub skipped: Skipped,
}

impl Tally {
    pub(super) fn new(ledgers: Vec<PathBuf>) -> Self {
        Self { ledgers, ..Self::default() }
    }

    pub(super) fn add<'a>(
        &mut self,
        session: SessionRow,
        turns: impl Iterator<Item = (&'a Turn, bool)>,
        statement: &Statement,
    ) {
        let (mut made, mut scripts) = (HashMap::new(), HashMap::<_, u64>::new());
        for (turn, counted) in turns {
            for call in &turn.calls {
                made.insert(call.id.as_str(), call);
                call.script.iter().for_each(|script| *scripts.entry(script).or_default() += 1);
            }
            if counted {
                self.charge = self.charge.plus(turn.charge);
                self.requests += u64::from(!turn.unlisted && !turn.continues);
                turn.calls.iter().for_each(|call| self.count(&call.name, &call.id));
            }
        }
        self.add_other(statement);
        for item in &statement.items {
            if let Segment { kind: SegmentKind::Result, tool: Some(tool), call: None, .. } =
                item.segment
            {
                // The results of several calls, merged.
                self.tool(tool).amount += item.amount();
            }
        }
        for (id, delivery) in statement.deliveries() {
            let call = made.get(id);
            let shares_script =
                call.and_then(|call| call.script.as_ref()).is_some_and(|s| scripts[s] > 1);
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
                session: session.id.clone(),
                delivered: delivery.delivered,
                amount: delivery.amount,
                estimated: delivery.estimated,
                cut: delivery.cut,
                returned: None,
                tokenizer: None,
                outcome: None,
            });
        }
        self.sessions.push(session);
    }

    fn count(&mut self, tool: &str, call: &str) {
        self.tool(tool).calls += 1;
        if !self.ledgers.is_empty() {
            self.call_ids.entry(tool.to_owned()).or_default().push(call.to_owned());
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
                *self.definitions.entry(server.clone()).or_default() += amount;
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
    pub(super) fn prune(&mut self, top: usize) {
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

    fn join_ledgers(&mut self, show: Arguments) -> Result<()> {
        let ids = self.call_ids.values().flatten().chain(self.calls.iter().map(|call| &call.id));
        let (metered, unreadable) =
            ledgers::read(&self.ledgers, &ids.map(String::as_str).collect())?;
        self.skipped.unreadable_lines += unreadable;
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
            let says_more = |text: &String| show == Arguments::Whole || text.contains("://");
            if url.is_some() && !call.argument.as_ref().is_some_and(says_more) {
                call.argument.clone_from(url);
            }
        }
        Ok(())
    }

    pub(super) fn finish(mut self, top: usize, show: Arguments) -> Result<Summary> {
        self.rank_calls();
        self.join_ledgers(show)?;
        let amount: Amount = self.models.values().copied().sum();
        let mut tools: Vec<ToolRow> = self.tools.into_values().collect();
        tools.sort_by_key(|tool| rank(tool.amount));
        let mut servers = servers(&tools, &self.definitions);
        servers.sort_by_key(|server| rank(server.amount));
        self.sessions.sort_by_key(|session| rank(session.amount));
        let part = |(name, amount)| PartRow { name, amount };
        let other = OTHER.map(String::from).into_iter().zip(self.other).map(part);
        Ok(Summary {
            v: Version,
            total: self.charge.usage,
            amount,
            requests: self.requests,
            tools,
            other: other.collect(),
            servers,
            models: self.models.into_iter().map(part).collect(),
            cut: self.calls.iter().filter(|call| call.cut).take(top).cloned().collect(),
            calls: self.calls.into_iter().filter(|call| call.amount.billed > 0).take(top).collect(),
            sessions: self.sessions,
            uncounted: self.uncounted,
            skipped: self.skipped,
        })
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

/// Costliest first, by the dollars that are known and then by tokens.
fn rank(amount: Amount) -> Reverse<(u64, u64)> {
    Reverse(((amount.usd * 1e9) as u64, amount.billed))
}
