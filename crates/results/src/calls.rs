//! What `calls` stores: its settings with the server's definitions, and a row of `calls.jsonl` for
//! each call.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BenchmarkKind, Row, Settings, Slot};
use base::files::Version;
use base::ledger::{Misses, Outcome};
use base::text::Named;
use base::tokens::Tokenizer;

/// The method of every row. It is the same for any command, so that two builds can be compared.
pub const SERVER: &str = "server";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CallsSettings {
    pub file: Option<PathBuf>,
    pub tokenizer: Tokenizer,
    /// The most tokens that one call may return.
    pub budget: Option<u64>,
    /// As the server gave it.
    pub server_version: Option<String>,
    /// The tokens of each tool's definition.
    pub definitions: BTreeMap<String, u64>,
}

impl Settings for CallsSettings {
    const KIND: BenchmarkKind = BenchmarkKind::Calls;
    type Row = MeasuredCall;

    fn trials(&self) -> u32 {
        1
    }

    fn conditions(&self) -> Vec<(&'static str, String)> {
        vec![("--tokenizer", self.tokenizer.name().into())]
    }

    fn carry_over(&mut self, _: &Self) {}
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct MeasuredCall {
    pub v: Version,
    pub task: String,
    pub tool: String,
    /// A reply that lacks an expected fact is an `error`.
    pub outcome: Outcome,
    pub reason: Option<String>,
    /// Text and images together. `None`, like `bytes`, if no reply came.
    pub tokens: Option<u64>,
    pub tokenizer: Tokenizer,
    pub bytes: Option<u64>,
    pub ms: f64,
    /// The saved text, relative to the results folder.
    pub output: Option<String>,
}

impl Row for MeasuredCall {
    fn slot(&self) -> Slot<'_> {
        Slot { task: &self.task, method: SERVER, trial: 1 }
    }

    fn has_result(&self) -> bool {
        true
    }

    fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    fn misses(&self) -> Misses {
        Misses::default()
    }

    fn files(&mut self) -> Vec<&mut String> {
        Vec::from_iter(&mut self.output)
    }
}

impl MeasuredCall {
    pub fn is_ok(&self) -> bool {
        self.outcome == Outcome::Ok
    }

    /// An empty reply is a reply: many a tool has nothing to say when it has done its work.
    pub fn has_failed(&self) -> bool {
        !matches!(self.outcome, Outcome::Ok | Outcome::Empty)
    }

    pub fn is_over(&self, budget: Option<u64>) -> bool {
        self.tokens.zip(budget).is_some_and(|(tokens, budget)| tokens > budget)
    }
}
