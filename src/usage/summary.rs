//! The figures that `usage` prints, and how a session adds to them. This is the shape of its JSON.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Serialize;

use super::Program;
use crate::accounting::{Amount, Charge, Kind, Parts, Statement, Step, Timeline, Uncounted, Usage};
use crate::files::Version;
use crate::meter::ledger::Line;
use crate::meter::{Outcome, Tokenizer};
use crate::sessions::{harmless_url, server_of};

/// How many calls are remembered beyond those to be shown. A fork may yet add to any of them.
const CONTENDERS: usize = 2000;

#[derive(Debug, Default, Serialize)]
pub(crate) struct Summary {
    pub v: Version,
    pub total: Usage,
    #[serde(flatten)]
    pub amount: Amount,
    pub requests: u64,
    pub tools: Vec<Tool>,
    /// With `tools`, this adds up to `total`.
    pub other: Vec<Part>,
    pub servers: Vec<Server>,
    pub models: Vec<Part>,
    /// The costliest.
    pub calls: Vec<Call>,
    /// The costliest of those that the client cut.
    pub cut: Vec<Call>,
    pub sessions: Vec<SessionRow>,
    pub uncounted: Uncounted,
    pub skipped: Skipped,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Tool {
    pub name: String,
    pub server: Option<String>,
    pub calls: u64,
    pub delivered: u64,
    #[serde(flatten)]
    pub amount: Amount,
    /// The calls whose tokens are an estimated share of a group's.
    pub estimated: u64,
    /// Those among them that a script made together with others.
    pub scripted: u64,
    pub cut: u64,
    /// Over the calls that a ledger has, which `outcomes` counts.
    pub returned: Option<u64>,
    pub outcomes: BTreeMap<&'static str, u64>,
    pub tokenizers: Vec<Tokenizer>,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Part {
    pub name: String,
    #[serde(flatten)]
    pub amount: Amount,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Server {
    pub name: String,
    pub calls: u64,
    pub delivered: u64,
    /// Of its tools' results.
    #[serde(flatten)]
    pub amount: Amount,
    /// An estimated part of the system prompt's; `None` where no session shows them.
    pub definitions: Option<Amount>,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Call {
    pub id: String,
    pub tool: String,
    pub argument: Option<String>,
    pub session: String,
    /// `None` if the result arrived before the requests that are counted.
    pub delivered: Option<u64>,
    #[serde(flatten)]
    pub amount: Amount,
    pub estimated: bool,
    pub cut: bool,
    pub returned: Option<u64>,
    pub tokenizer: Option<Tokenizer>,
    pub outcome: Option<Outcome>,
}

/// A session's file. Each subagent of Codex has one, under its parent's id.
#[derive(Debug, Serialize)]
pub(crate) struct SessionRow {
    pub id: String,
    pub agent: Program,
    pub project: Option<String>,
    pub file: String,
    pub last: Option<Timestamp>,
    pub usage: Usage,
    #[serde(flatten)]
    pub amount: Amount,
    pub parts: Parts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeline: Option<Timeline>,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Skipped {
    pub unreadable_lines: u64,
    pub unknown_rows: u64,
    /// Copies, in forks and resumed sessions.
    pub repeated_requests: u64,
    pub trials: u64,
    /// Files that hold no session.
    pub other_files: u64,
    /// Files and folders that could not be read to their end, each with its cause.
    pub failures: Vec<String>,
}

/// The calls of the ledgers, by id.
pub(super) type Ledger = HashMap<String, Line>;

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
    charge: Charge,
    requests: u64,
    tools: BTreeMap<String, Tool>,
    other: [Amount; OTHER.len()],
    definitions: BTreeMap<String, Amount>,
    models: BTreeMap<String, Amount>,
    calls: Vec<Call>,
    uncounted: Uncounted,
    pub sessions: Vec<SessionRow>,
    pub skipped: Skipped,
}

impl Tally {
    pub(super) fn add<'a>(
        &mut self,
        session: SessionRow,
        steps: impl Iterator<Item = (&'a Step, bool)>,
        statement: &Statement,
        ledger: &Ledger,
    ) {
        let (mut made, mut scripts) = (HashMap::new(), HashMap::<_, u64>::new());
        for (step, counted) in steps {
            for call in &step.calls {
                made.insert(call.id.as_str(), call);
                call.script.iter().for_each(|script| *scripts.entry(script).or_default() += 1);
            }
            if counted {
                self.charge = self.charge.plus(step.charge);
                self.requests += u64::from(!step.unlisted && !step.continues);
                step.calls
                    .iter()
                    .for_each(|call| self.tool(&call.name).count(ledger.get(&call.id)));
            }
        }
        self.add_other(statement);
        for (id, delivery) in statement.deliveries() {
            let (call, line) = (made.get(id), ledger.get(id));
            let shares_script =
                call.and_then(|call| call.script.as_ref()).is_some_and(|s| scripts[s] > 1);
            let tool = self.tool(delivery.tool);
            tool.delivered += delivery.delivered.unwrap_or(0);
            tool.amount += delivery.amount;
            tool.estimated += u64::from(delivery.estimated);
            tool.scripted += u64::from(delivery.estimated && shares_script);
            tool.cut += u64::from(delivery.cut);
            let metered = line.and_then(Line::call);
            // The ledger has no query, but it knows where a link's number led.
            let argument = call.and_then(|call| call.argument.clone());
            let reached = metered.and_then(|call| harmless_url(call.url.as_ref()?));
            let is_url = argument.as_ref().is_some_and(|text| text.contains("://"));
            self.calls.push(Call {
                id: id.to_owned(),
                tool: delivery.tool.to_owned(),
                argument: reached.filter(|_| !is_url).or(argument),
                session: session.id.clone(),
                delivered: delivery.delivered,
                amount: delivery.amount,
                estimated: delivery.estimated,
                cut: delivery.cut,
                returned: line.map(|line| line.tokens),
                tokenizer: line.map(|line| line.tokenizer),
                outcome: metered.map(|call| call.outcome),
            });
        }
        self.sessions.push(session);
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
                Kind::System | Kind::Definitions => *system += amount,
                Kind::User => *user += amount,
                Kind::Client => *client += amount,
                Kind::Output | Kind::Reasoning => *output += amount,
                Kind::Summary => *summary += amount,
                Kind::Side => *side += amount,
                Kind::Unlisted => *unlisted += amount,
                Kind::Remainder => *remainder += amount,
                Kind::Result => {}
            }
            if let (Kind::Definitions, Some(server), 1..) =
                (item.segment.kind, &item.segment.tool, amount.billed)
            {
                *self.definitions.entry(server.clone()).or_default() += amount;
            }
        }
        for (model, amount) in &statement.models {
            *self.models.entry((*model).to_owned()).or_default() += *amount;
        }
    }

    fn tool(&mut self, name: &str) -> &mut Tool {
        if !self.tools.contains_key(name) {
            let tool = Tool {
                name: name.into(),
                server: server_of(name).map(Into::into),
                ..Tool::default()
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

    pub(super) fn finish(mut self, top: usize) -> Summary {
        self.rank_calls();
        let amount: Amount = self.models.values().copied().sum();
        let mut tools: Vec<Tool> = self.tools.into_values().collect();
        tools.sort_by_key(|tool| rank(tool.amount));
        let mut servers = servers(&tools, &self.definitions);
        servers.sort_by_key(|server| rank(server.amount));
        self.sessions.sort_by_key(|session| rank(session.amount));
        let part = |(name, amount)| Part { name, amount };
        let other = OTHER.map(String::from).into_iter().zip(self.other).map(part);
        Summary {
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
        }
    }
}

impl Tool {
    fn count(&mut self, line: Option<&Line>) {
        self.calls += 1;
        let Some((line, call)) = line.and_then(|line| Some((line, line.call()?))) else { return };
        *self.returned.get_or_insert(0) += line.tokens;
        *self.outcomes.entry(call.outcome.name()).or_default() += 1;
        if !self.tokenizers.contains(&line.tokenizer) {
            self.tokenizers.push(line.tokenizer);
        }
    }
}

fn servers(tools: &[Tool], definitions: &BTreeMap<String, Amount>) -> Vec<Server> {
    let mut servers: BTreeMap<&String, Server> = BTreeMap::new();
    for (name, tool) in tools.iter().filter_map(|tool| Some((tool.server.as_ref()?, tool))) {
        let server = servers.entry(name).or_default();
        server.calls += tool.calls;
        server.delivered += tool.delivered;
        server.amount += tool.amount;
    }
    for (name, amount) in definitions {
        servers.entry(name).or_default().definitions = Some(*amount);
    }
    servers.into_iter().map(|(name, server)| Server { name: name.clone(), ..server }).collect()
}

/// Costliest first, by the dollars that are known and then by tokens.
fn rank(amount: Amount) -> Reverse<(u64, u64)> {
    Reverse(((amount.usd * 1e9) as u64, amount.billed))
}
