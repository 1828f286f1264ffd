//! The ledger: a JSON line for every call, and one for every list of tool definitions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::files::{self, Appender, Version};
use crate::text::Named;
use crate::tokens::{ImageFormula, Tokenizer};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LedgerLine {
    pub v: Version,
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// The MCP client's name for itself.
    pub client: Option<String>,
    pub method: String,
    #[serde(flatten)]
    pub entry: LedgerEntry,
    pub bytes: u64,
    /// Text and images together: all that the model was offered.
    pub tokens: u64,
    pub tokenizer: Tokenizer,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum LedgerEntry {
    Call(Box<LedgerCall>),
    /// The tokens of each tool's definition.
    Definitions {
        tools: BTreeMap<String, u64>,
    },
    /// From `wrap`: a resource that was read. Its `tool` is `resources/read`.
    Resource(Box<LedgerCall>),
    /// From `wrap`: a prompt that was fetched. Its `tool` is the prompt's name.
    Prompt(Box<LedgerCall>),
    /// From `wrap`: what the server says about itself, which a client puts in the model's prompt.
    Instructions,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LedgerCall {
    /// The client's id for the call, which is also the model's.
    pub id: String,
    pub tool: String,
    /// Without login or secret parameters.
    pub url: Option<String>,
    pub outcome: Outcome,
    pub reason: Option<String>,
    /// The target's HTTP status, where the tool can learn it.
    pub status: Option<u16>,
    pub ms: f64,
    pub purpose: Purpose,
    /// Set when the output came in more than one part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub images: Option<Images>,
    #[serde(default)]
    pub metrics: Metrics,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Ok,
    /// The site kept its content back.
    Blocked,
    /// An answer came, with nothing to read in it.
    Empty,
    /// We or the tool would not open the address.
    Refused,
    Error,
}

impl Named for Outcome {}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    /// Shows a page, or tries to.
    Page,
    /// Fetches a further part of a long output: a call that our paging caused.
    Paging,
    Other,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Part {
    pub number: usize,
    pub of: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Images {
    pub count: usize,
    /// `None` if an image's size could not be read; the line's `tokens` then lack the images.
    pub tokens: Option<u64>,
    pub formula: ImageFormula,
}

/// What a method could measure beyond its output. It never reaches the model.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Metrics {
    /// Received through our proxy.
    pub wire_bytes: Option<u64>,
    /// Under `--replay`: what was asked for, and is not in the recording.
    #[serde(skip_serializing_if = "Misses::is_none")]
    pub misses: Misses,
    /// Sent to an API, and answered.
    pub http_requests: Option<u32>,
    pub fetch_ms: Option<f64>,
    pub process_ms: Option<f64>,
    /// Set on a call that had to start the tool's browser first.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cold: bool,
    /// Set where the reader did not take the content from the text of the page as it was sent.
    pub read_from: Option<ReadFrom>,
    /// The reader's ranker chose the passages.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ranked_by_meaning: bool,
    /// A service turned the user away, which says nothing of how well it reads.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub account_fault: bool,
    /// Spent waiting out a service's rate limit.
    pub waited_ms: Option<f64>,
    /// The size of the decoded page, by the tool's own account.
    pub page_kb: Option<f64>,
    pub memory_mb: Option<f64>,
    /// The HTTP client that the tool says it used.
    pub via: Option<String>,
    /// What a hosted service says it charged.
    pub service_tokens: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReadFrom {
    /// The data that the page carries for its own scripts.
    Data,
    /// The page as Chromium rendered it.
    Chromium,
    Pdf,
}

/// The requests that a replayed archive had no answer to.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    JsonSchema,
    derive_more::AddAssign,
)]
pub struct Misses {
    pub pages: u32,
    /// The scripts, styles, images, frames and data that pages asked for.
    pub resources: u32,
    /// Of the resources, the site's own scripts and data, without which a page may lack content.
    #[serde(default)]
    pub content: u32,
}

impl Misses {
    pub fn is_none(&self) -> bool {
        *self == Self::default()
    }

    /// Why a trial that failed after these might have done well live.
    pub fn excuse(&self) -> Option<&'static str> {
        match self {
            Self { pages: 1.., .. } => Some("a page is not in the recording"),
            Self { content: 1.., .. } => Some("a page's script or data is not in the recording"),
            _ => None,
        }
    }
}

impl LedgerLine {
    pub fn call(&self) -> Option<&LedgerCall> {
        match &self.entry {
            LedgerEntry::Call(call) => Some(call),
            _ => None,
        }
    }
}

/// Milliseconds, to a tenth.
pub fn millis(time: std::time::Duration) -> f64 {
    (time.as_secs_f64() * 10_000.0).round() / 10.0
}

/// Adds a time to a figure in milliseconds.
pub fn add_millis(figure: &mut Option<f64>, time: std::time::Duration) {
    *figure =
        Some(millis(std::time::Duration::from_secs_f64(figure.unwrap_or(0.0) / 1000.0) + time));
}

pub fn default_path() -> Result<PathBuf> {
    Ok(files::home()?.join("ledger.jsonl"))
}

/// Opens the given ledger, or the default one, for appending.
pub fn open(path: Option<&Path>) -> Result<Appender> {
    match path {
        Some(path) => {
            files::Output::Ledger.ensure_may_write(path).and_then(|()| Appender::open(path))
        }
        None => Appender::open(&default_path()?),
    }
}
