//! The figures that `usage` prints. This is the shape of its JSON.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::accounting::{Amount, Parts, Timeline, Uncounted};
use crate::files::Version;
use crate::meter::Outcome;
use crate::tokens::{Tokenizer, Usage};

#[derive(Debug, Default, Serialize)]
pub(crate) struct Summary {
    pub v: Version,
    pub total: Usage,
    #[serde(flatten)]
    pub amount: Amount,
    pub requests: u64,
    pub tools: Vec<ToolRow>,
    /// With `tools`, this adds up to `total`.
    pub other: Vec<PartRow>,
    pub servers: Vec<ServerRow>,
    pub models: Vec<PartRow>,
    /// The costliest.
    pub calls: Vec<CallRow>,
    /// The costliest of those that the client cut.
    pub cut: Vec<CallRow>,
    pub sessions: Vec<SessionRow>,
    pub uncounted: Uncounted,
    pub skipped: Skipped,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct ToolRow {
    pub name: String,
    pub server: Option<String>,
    pub calls: u64,
    pub delivered: u64,
    #[serde(flatten)]
    pub amount: Amount,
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
pub(crate) struct PartRow {
    pub name: String,
    #[serde(flatten)]
    pub amount: Amount,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct ServerRow {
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
pub(crate) struct CallRow {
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
    pub agent: &'static str,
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
