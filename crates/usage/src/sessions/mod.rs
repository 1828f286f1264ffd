//! What an agent's program recorded of a session, in one neutral model. A reader per program takes
//! a line at a time, so it can follow a running session and keeps no page in memory.
//!
//! To read a further program's files, write a module with a [`store::SessionFormat`] and list it in
//! [`FORMATS`].

mod argument;
mod call;
mod call_key;
pub mod claude;
pub mod codex;
mod cut;
mod follower;
mod json_string;
mod lines;
mod size;
mod store;
#[cfg(test)]
pub(crate) mod tests;
mod totals;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use base::text::Named;
use base::tokens::Charge;
pub use call::StoredCall;

pub use argument::Subject;
pub(crate) use argument::harmless_url;
pub use argument::{Arguments, MORE};
pub use call::OwnRequest;
pub use call::ToolCall;
pub(crate) use call::server_of;
pub use call_key::CallKey;
pub(crate) use call_key::CallKeys;
pub(crate) use follower::{FileChange, Follower};
pub(crate) use lines::each_line;
pub use size::Size;
pub(crate) use size::TOKENIZERS;
pub use size::{Basis, TextSize};
pub use store::{FORMATS, default_folders, usual_folders};
pub use store::{SessionFiles, Store};
pub use totals::Reported;
pub(crate) use totals::Totals;
pub use totals::{Checkpoint, Unlisted};

#[derive(Debug, Default)]
pub struct Session {
    /// The program's id of the session, which its subagents share.
    pub id: Option<String>,
    /// The folder that the agent worked in.
    pub project: Option<String>,
    pub title: Option<String>,
    pub requests: Vec<Request>,
    /// What was added after the last request began; the next one will carry it.
    pub pending: Vec<Addition>,
    /// The program's own totals, which cover requests that it does not list.
    pub checkpoints: Vec<Checkpoint>,
    /// What each thread was told of its tools, as far as the file shows it.
    pub definitions: HashMap<Option<String>, Definitions>,
    /// How much of its plan's limits the account has used, as the provider last said.
    pub quotas: Vec<Quota>,
    /// The whole of it is a subagent of another session.
    pub is_subagent: bool,
    /// What a session and its forks have in common.
    pub lineage: Option<u64>,
    /// Where each file is one thread of a family: this thread, then those that it descends from.
    pub threads: Vec<String>,
    /// A compaction puts the user's messages back, in place of the last response and its results.
    pub restores_user_text: bool,
    /// Read from a program's output, which repeats its transcript with less in it.
    pub is_stream: bool,
    /// The session goes on from a history that could not be found.
    pub lacks_history: bool,
    /// Its program writes down every message that it sends.
    pub writes_all: bool,
    /// Its subagents begin with a copy of its results.
    pub shares_results: bool,
    /// A gateway gave several of its responses the same id.
    pub reuses_ids: bool,
    /// Lines that could not be read.
    pub unreadable: u64,
    /// Rows of a type that we do not know.
    pub unknown: u64,
}

/// The sizes of what a fixed prompt is made of. They only weigh its parts against each other.
#[derive(Debug, Default)]
pub struct Definitions {
    /// Of the system prompt's own text.
    pub system: u64,
    pub tools: BTreeMap<String, u64>,
}

#[derive(Debug, Clone, Copy)]
pub struct Quota {
    /// `None` for a limit on spending.
    pub window_minutes: Option<u64>,
    pub used_percent: f64,
    pub resets_at: Option<Timestamp>,
}

/// Why a request could not read from the cache what the one before it had left there.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum MissCause {
    /// The cache expired during a pause.
    Idle,
    /// Each model has a cache of its own.
    Model,
    /// The tools' definitions changed.
    Tools,
    /// The system prompt changed.
    System,
    /// An earlier message was changed or dropped.
    History,
    Unknown,
}

impl Named for MissCause {}

impl MissCause {
    /// To follow "a miss".
    pub fn explained(self) -> &'static str {
        match self {
            Self::Idle => "after a pause",
            Self::Model => "after a change of model",
            Self::Tools => "after the tools changed",
            Self::System => "after the system prompt changed",
            Self::History => "after earlier messages changed",
            Self::Unknown => "for no known cause",
        }
    }
}

/// One model request and its response.
#[derive(Debug, Default, Serialize)]
pub struct Request {
    /// The provider's id of the response.
    pub id: Option<String>,
    /// The provider's id of the request.
    #[serde(skip)]
    pub request_id: Option<String>,
    pub at: Option<Timestamp>,
    pub model: String,
    /// The subagent that made it, where one file holds several conversations.
    pub thread: Option<String>,
    #[serde(flatten)]
    pub charge: Charge,
    /// Where a model ran several times for it. `charge` then sums only the main ones.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub iterations: Vec<Iteration>,
    /// The part of the output that was reasoning.
    pub reasoning: u64,
    /// The stored size of that reasoning, in the form that is sent back.
    pub reasoning_bytes: u64,
    /// The text and the calls of the response, where the reader needs their size.
    #[serde(skip)]
    pub written: Size,
    /// About how many tokens of the response were prose.
    #[serde(skip)]
    pub prose: u64,
    /// The reasoning that is stored as text, in an unfinished response.
    #[serde(skip)]
    pub thinking: Size,
    /// Its rows were written before the response had ended. See [`Self::has_placeholder`].
    #[serde(skip)]
    pub unfinished: bool,
    /// The model requests that its calls made, which only the program's totals hold.
    #[serde(skip)]
    pub unlisted_requests: u64,
    /// What the provider says, or the file shows, has changed since the request before.
    #[serde(skip)]
    pub changed: Option<MissCause>,
    /// Its response is the summary for a compaction.
    #[serde(skip)]
    pub summarizes: bool,
    /// It was made at a low reasoning effort, or a lower one.
    #[serde(skip)]
    pub low_effort: bool,
    /// A request with the same id and counts is another one, unless it is in [`Session::threads`].
    #[serde(skip)]
    pub has_lookalikes: bool,
    /// Whether the provider's final usage was seen. Until then `charge` is partial.
    pub complete: bool,
    /// Made and paid for in the session that this one was forked from.
    pub inherited: bool,
    /// What joined the prompt since the request before, apart from the model's own output.
    pub added: Vec<Addition>,
    pub calls: Vec<ToolCall>,
}

/// One run of a model within a request.
#[derive(Debug, Clone, Serialize)]
pub struct Iteration {
    pub model: String,
    #[serde(flatten)]
    pub charge: Charge,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// It writes the response.
    Main,
    /// It writes a summary of the conversation, which the next iteration goes on from.
    Compaction,
    /// An advisor, or a model that declined and was replaced by another.
    Side,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Addition {
    #[serde(flatten)]
    pub source: Source,
    pub size: Size,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Source {
    /// The system prompt and the program's own tools.
    System,
    Definitions {
        server: String,
    },
    User,
    /// Notes and reminders from the agent's program.
    Client,
    Result {
        call: CallKey,
        cut: bool,
    },
    /// The history was replaced by a summary.
    Compaction {
        /// The request that wrote the summary is among those listed.
        listed: bool,
        /// The last response and its results were set aside, and follow the summary.
        keeps_last: bool,
    },
    Summary,
    /// The results of these calls were taken out of the history.
    Cleared {
        calls: Vec<CallKey>,
    },
    /// The user went back to the response of the request with this index, or to the very start.
    Rewind {
        to: Option<usize>,
    },
    /// This thread begins with its parent's whole prompt, for one task such as a summary.
    Branch {
        compacts: bool,
    },
}

impl Request {
    /// Each run of a model for it, with the model's name.
    pub(crate) fn runs(&self) -> impl Iterator<Item = (&str, Charge, Role)> {
        let only = self.iterations.is_empty().then_some((&*self.model, self.charge, Role::Main));
        self.iterations.iter().map(|it| (&*it.model, it.charge, it.role)).chain(only)
    }

    /// Whether its output count is the few tokens that had arrived when the row was written. Some
    /// unfinished rows do have the true count, which is near the size of what they hold.
    pub fn has_placeholder(&self) -> bool {
        // Reasoning may be stored only in encrypted form, with far fewer bytes to a token than this.
        let reasoning = self.thinking.weight().max(self.reasoning_bytes / 16);
        let stored = self.written.weight() + reasoning;
        self.unfinished && self.charge.usage.output < stored * 4 / 5
    }
}

impl Source {
    fn sized(self, size: Size) -> Addition {
        Addition { source: self, size }
    }
}

/// The types of row in a program's files.
struct Rows {
    read: &'static [&'static str],
    /// Only some of these are read, and the others may have any shape.
    sifted: &'static [&'static str],
    /// The types and subtypes that are known to hold nothing that we need.
    passed: &'static [&'static str],
}

impl Session {
    /// The session's own requests that were billed.
    pub fn completed(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|request| request.complete && !request.inherited)
    }

    /// All that was charged, with its model.
    pub fn charges(&self) -> Vec<(&str, Charge)> {
        let unlisted = self.unlisted().into_iter().map(|sum| (sum.model, sum.charge));
        let runs = self.completed().flat_map(Request::runs);
        runs.map(|(model, charge, _)| (model, charge)).chain(unlisted).collect()
    }

    /// Whether the last response is complete and one of its calls has no result yet.
    pub fn awaits_tools(&self) -> bool {
        let answered = |call: &ToolCall| self.pending.iter().any(|a| a.call() == Some(&call.key));
        self.requests.last().is_some_and(|last| last.complete && !last.calls.iter().all(answered))
    }

    /// Parses a line in one pass. A row of a type that is not read may have any shape.
    fn parse<'a, Row: Deserialize<'a>>(&mut self, line: &'a str, rows: &Rows) -> Option<Row> {
        #[derive(Deserialize)]
        struct Tag<'a> {
            #[serde(rename = "type", borrow, default)]
            kind: Cow<'a, str>,
            subtype: Option<&'a serde_json::value::RawValue>,
        }
        let leading = line.strip_prefix(r#"{"type":""#).and_then(|rest| rest.split_once('"'));
        if leading.is_some_and(|(kind, _)| rows.passed.contains(&kind)) && line.ends_with('}') {
            return None;
        }
        let row = serde_json::from_str(line).ok();
        if row.is_none() && !line.trim().is_empty() {
            match serde_json::from_str::<Tag>(line) {
                Ok(tag) if string(tag.subtype).is_some_and(|it| rows.passed.contains(&&*it)) => {}
                Ok(tag) if !rows.read.contains(&&*tag.kind) => self.pass(&tag.kind, rows),
                _ => self.unreadable += 1,
            }
        }
        row
    }

    fn pass(&mut self, kind: &str, rows: &Rows) {
        let is_known = [rows.read, rows.sifted, rows.passed].iter().any(|it| it.contains(&kind));
        self.unknown += u64::from(!is_known);
    }
}

impl Addition {
    /// The call whose result this is.
    pub fn call(&self) -> Option<&CallKey> {
        if let Source::Result { call, .. } = &self.source { Some(call) } else { None }
    }
}

/// The value of a field that is wanted from one row in thousands, and so is not parsed in each.
fn string(json: Option<&serde_json::value::RawValue>) -> Option<String> {
    serde_json::from_str(json?.get()).ok()
}

/// Whether a reasoning effort leaves nothing to save by asking for `low`.
fn is_low(effort: &str) -> bool {
    ["none", "minimal", "low"].contains(&effort)
}

/// A count that no session could reach makes its row unreadable, and cannot overflow a sum.
fn token_count<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let count = u64::deserialize(deserializer)?;
    if count < 1 << 40 { Ok(count) } else { Err(serde::de::Error::custom("too many tokens")) }
}

/// The name of the folder that a trial's agent works in, by which a trial can be told from other sessions.
pub const TRIAL_FOLDER: &str = "agent-bench-trial";
