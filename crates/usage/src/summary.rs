//! The figures that `usage` prints. This is the shape of its JSON.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::breakdown::Breakdown;
use super::{By, Contents, Finding, Group, HistoryNews, Previous, SavingBasis, WasteRow, Window};
use crate::accounting::{Amount, NextTurn, Parts, Timeline, Turns, Uncounted};
use crate::sessions::{CallKey, ClientRef, MissCause, Quota};
use base::files::Version;
use base::ledger::Outcome;
use base::tokens::{Tokenizer, Usage};

/// The names of the parts of a bill that are no tool's result, in the order of the report.
pub(super) const OTHER: [&str; 9] = [
    FIXED,
    "user text",
    NOTES,
    OUTPUT,
    "compaction summaries",
    "side requests",
    "unlisted requests",
    "search fees",
    "remainder",
];
pub const FIXED: &str = "system prompt and tool definitions";
pub const NOTES: &str = "client notes and reminders";
pub const OUTPUT: &str = "model output";
pub const RESULTS: &str = "tool results";
pub const ARGUMENTS: &str = "tool arguments";

#[derive(Debug, Default, Serialize)]
pub struct Summary {
    pub v: Version,
    pub total: Usage,
    #[serde(flatten)]
    pub amount: Amount,
    pub requests: u64,
    /// How many the user wrote.
    pub prompts: u64,
    /// How many the sessions link to.
    pub pull_requests: u64,
    /// Largest first. They overlap.
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub what_if: Vec<WhatIfRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<Group>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<Box<Previous>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Vec<LimitRow>>,
    /// The windows that were hit in the period.
    #[serde(skip)]
    pub hits: Vec<Window>,
    pub waste: Vec<WasteRow>,
    /// The costliest first. They are among the client's notes or the fixed prompt in `other`.
    pub added: Vec<AddedRow>,
    pub tools: Vec<ToolRow>,
    /// With `tools`, this adds up to `total`.
    pub other: Vec<PartRow>,
    /// Thinking, prose and tool arguments, which add up to the model output in `other`.
    pub output: Vec<OutputRow>,
    /// The costliest first.
    pub cache_misses: Vec<MissRow>,
    pub servers: Vec<ServerRow>,
    pub models: Vec<PartRow>,
    /// The costliest.
    pub calls: Vec<CallRow>,
    /// The costliest of those that the client cut.
    pub cut: Vec<CallRow>,
    pub sessions: Vec<SessionRow>,
    pub uncounted: Uncounted,
    pub skipped: Skipped,
    /// The bill that shares are of. It is more than `amount` if only some tools were asked for.
    #[serde(skip)]
    pub whole: Amount,
    #[serde(skip)]
    pub groupings: BTreeMap<By, Vec<Group>>,
    #[serde(skip)]
    pub breakdown: Breakdown,
    /// With the breakdown: for each group of requests by one field.
    #[serde(skip)]
    pub contents: BTreeMap<(By, String), Contents>,
    #[serde(skip)]
    pub history: HistoryNews,
}

/// What a change would make of the bill.
#[derive(Debug, Serialize)]
pub struct WhatIfRow {
    pub change: String,
    /// The new bill, with the gaps that the real one has.
    #[serde(flatten, serialize_with = "Amount::serialize_cost")]
    pub cost: Amount,
    /// It leaves out the requests that have no price, and is `None` if none has one.
    pub saving_usd: Option<f64>,
    /// What is left of it if the agent fetches again what was cut or compacted, where it can.
    pub least_saving_usd: Option<f64>,
    pub basis: SavingBasis,
    /// How many requests it would change, and how many compactions it would add.
    pub requests: u64,
    pub compactions: u64,
    /// Requests that stay as they were, since the new model could not hold their prompts.
    pub requests_too_long: u64,
    /// Requests that stay as they were, since their price before or after is not known.
    pub requests_unpriced: u64,
}

/// What was added to prompts from one hook, one memory file or the list of skills.
#[derive(Debug, Default, Serialize)]
pub struct AddedRow {
    /// `hook`, `memory` or `skills`.
    pub kind: &'static str,
    pub name: String,
    /// How often, and how many tokens in all.
    pub count: u64,
    pub delivered: u64,
    #[serde(flatten)]
    pub amount: Amount,
    /// The part of that which is in the fixed prompt. The rest is among the client's notes.
    #[serde(skip)]
    pub fixed: Amount,
}

/// A window of a plan's limit, and what our requests in it were for.
#[derive(Debug, Serialize)]
pub struct LimitRow {
    #[serde(flatten)]
    pub window: Window,
    #[serde(flatten)]
    pub whole: Filling,
    /// If requests were still answered after it was hit, as on credits: those that filled it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until_hit: Option<Filling>,
}

#[derive(Debug, Serialize)]
pub struct Filling {
    pub requests: u64,
    #[serde(flatten)]
    pub amount: Amount,
    /// These three are the costliest first. A tool's cost is that of its results and arguments.
    pub sessions: Vec<SessionShare>,
    pub tools: Vec<PartRow>,
    /// The parts of a bill, and then cache misses and wasted requests, which overlap those.
    pub causes: Vec<PartRow>,
}

#[derive(Debug, Serialize)]
pub struct SessionShare {
    pub id: String,
    pub title: String,
    pub requests: u64,
    #[serde(flatten)]
    pub amount: Amount,
}

#[derive(Debug, Serialize)]
pub struct OutputRow {
    pub name: &'static str,
    #[serde(flatten)]
    pub amount: Amount,
    pub written: Amount,
    pub sent_back: Amount,
}

#[derive(Debug, Clone, Serialize)]
pub struct MissRow {
    /// The id of its response.
    pub request: Option<String>,
    pub cause: MissCause,
    pub tokens: u64,
    pub extra_usd: Option<f64>,
    pub session: String,
    pub at: Option<Timestamp>,
    /// The tools whose results it was the first to carry. A slow one lets the cache expire.
    #[serde(skip)]
    pub after: Vec<String>,
    /// Since the request before.
    #[serde(skip)]
    pub pause: SignedDuration,
    #[serde(skip)]
    pub(crate) is_avoidable: bool,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct ToolRow {
    pub name: String,
    pub server: Option<String>,
    pub calls: u64,
    pub delivered: u64,
    /// Of its results.
    #[serde(flatten)]
    pub amount: Amount,
    /// Written and sent back: an estimated part of the model output.
    pub arguments: Amount,
    /// An estimated part of the system prompt; `None` where no session shows it.
    pub definition: Option<Amount>,
    /// The requests that its calls caused. This overlaps the other parts of the bill.
    pub turns: Turns,
    /// Its results, arguments, definition and turns together.
    pub full: Amount,
    /// The calls whose tokens are an estimate.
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
pub struct PartRow {
    pub name: String,
    #[serde(flatten)]
    pub amount: Amount,
}

#[derive(Debug, Default, Serialize)]
pub struct ServerRow {
    pub name: String,
    pub calls: u64,
    pub delivered: u64,
    /// Of its tools' results.
    #[serde(flatten)]
    pub amount: Amount,
    /// The calls whose tokens are an estimate.
    pub estimated: u64,
    /// An estimated part of the system prompt's; `None` where no session shows them.
    pub definitions: Option<Amount>,
}

#[derive(Debug, Clone, Serialize)]
pub struct CallRow {
    #[serde(rename = "id")]
    pub key: CallKey,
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
#[derive(Debug, Clone, Serialize)]
pub struct SessionRow {
    pub id: String,
    #[serde(serialize_with = "as_agent")]
    pub agent: ClientRef,
    /// Whose export it is from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    pub title: Option<String>,
    pub project: Option<String>,
    /// That of its last request.
    pub branch: Option<String>,
    pub file: String,
    pub first: Option<Timestamp>,
    pub last: Option<Timestamp>,
    pub usage: Usage,
    #[serde(flatten)]
    pub amount: Amount,
    pub parts: Parts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeline: Option<Timeline>,
    #[serde(skip)]
    pub next_turn: Option<NextTurn>,
    #[serde(skip)]
    pub quotas: Vec<Quota>,
}

#[derive(Debug, Default, Serialize)]
pub struct Skipped {
    pub unreadable_lines: u64,
    pub unknown_rows: u64,
    /// Copies, in forks and resumed sessions.
    pub repeated_requests: u64,
    pub trials: u64,
    /// Files that hold no session.
    pub other_files: u64,
    /// Files and folders that could not be read to their end, each with its cause.
    pub failures: Vec<String>,
    /// Files that look like sessions, in a format that we do not read.
    pub unread: Vec<String>,
    /// Why the history could not be read, or could not be brought up to date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<String>,
}

pub(crate) fn as_agent<S: serde::Serializer>(client: &ClientRef, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(client.agent())
}

impl Summary {
    /// Here and not in the caller, so that serde's code is optimised with this crate.
    pub fn to_json(&self) -> serde_json::Result<String> {
        serde_json::to_string(self)
    }

    /// Each session once, by its id. Of a session's files, its own has the title.
    pub fn sessions_by_id(&self) -> HashMap<&str, &SessionRow> {
        let files = self
            .sessions
            .iter()
            .sorted_by_key(|it| (it.title.is_some(), it.next_turn.is_some(), it.last));
        files.map(|session| (session.id.as_str(), session)).collect()
    }

    pub fn grouped(&self, by: By) -> &[Group] {
        self.groupings.get(&by).map_or(&[], Vec::as_slice)
    }
}

impl ToolRow {
    /// Its results, its arguments and its definition together.
    pub fn own_cost(&self) -> Amount {
        [self.amount, self.arguments].into_iter().chain(self.definition).sum()
    }

    /// Adds another tool's calls and costs.
    pub fn absorb(&mut self, other: Self) {
        self.calls += other.calls;
        self.amount += other.amount;
        self.arguments += other.arguments;
        self.turns += other.turns;
        self.full += other.full;
        if let Some(definition) = other.definition {
            *self.definition.get_or_insert_default() += definition;
        }
    }
}

impl SessionRow {
    /// Its title, or else when it began, its folder and its branch.
    pub fn label(&self) -> String {
        self.title.clone().unwrap_or_else(|| {
            let folder = self.project.as_deref().and_then(|path| path.rsplit(['/', '\\']).next());
            let place = folder.into_iter().chain(self.branch.as_deref()).join("@");
            format!("{} {place}", self.start()).trim().into()
        })
    }

    /// In local time.
    pub fn start(&self) -> String {
        let local = |at| TimeZone::system().to_datetime(at).strftime("%b %-d %H:%M").to_string();
        self.first.map(local).unwrap_or_default()
    }
}
