//! The rows of pi's files, as far as we read them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::sessions::rows::{RowTypes, token_count};
use base::tokens::{Charge, Usage};

pub(super) const ROWS: RowTypes = RowTypes {
    read: &[
        "branch_summary",
        "compaction",
        "context_edit",
        "custom_message",
        "message",
        "model_usage",
        "session",
        "session_info",
        "session_init",
        "thinking_level_change",
        "title",
        "title_change",
        "usage",
    ],
    // They are links in the tree.
    sifted: &[
        "credential_pin",
        "custom",
        "label",
        "mode_change",
        "model_change",
        "reset_boundary",
        "service_tier_change",
        "ttsr_injection",
    ],
    passed: &[],
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Row {
    #[serde(rename = "type")]
    pub kind: String,
    /// Version 1 has no ids, but for the session's.
    pub id: Option<String>,
    pub parent_id: Option<String>,
    pub timestamp: Option<Timestamp>,
    pub cwd: Option<String>,
    #[serde(alias = "name")]
    pub title: Option<String>,
    pub message: Option<Message>,
    pub content: Value,
    pub summary: Value,
    pub model: Option<String>,
    pub usage: Option<Tokens>,
    /// The row that a `context_edit` takes out or replaces.
    pub target_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Message {
    pub role: String,
    pub content: Value,
    /// When its request began, in milliseconds.
    pub timestamp: Value,
    pub model: Option<String>,
    pub response_id: Option<String>,
    pub usage: Option<Tokens>,
    pub tool_call_id: Option<String>,
    pub is_error: bool,
    /// Of a command that the user ran.
    pub command: Value,
    pub output: Value,
    pub exclude_from_context: bool,
    /// Of the system prompt.
    pub sections: BTreeMap<String, Value>,
    pub tools_added: Vec<Tool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Tool {
    pub name: String,
    pub description: Value,
    pub parameters: Value,
}

/// `output` includes `reasoning`, and `cache_write` includes what was written for an hour.
#[serde_with::apply(u64 => #[serde(deserialize_with = "token_count")])]
#[derive(Default, Clone, Copy, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Tokens {
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
    cache_write_1h: u64,
    #[serde(alias = "reasoningTokens")]
    pub reasoning: u64,
    /// oh-my-pi's spelling of the writes by their lifetime.
    cttl: Lifetimes,
}

#[derive(Default, Clone, Copy, Deserialize)]
#[serde(default)]
struct Lifetimes {
    #[serde(deserialize_with = "token_count")]
    ephemeral1h: u64,
}

impl Tokens {
    pub(super) fn charge(self) -> Charge {
        let Self { input, output, cache_read, cache_write, .. } = self;
        let cache_write_1h = self.cache_write_1h.max(self.cttl.ephemeral1h);
        Charge { cache_write_1h, ..Usage { input, cache_read, cache_write, output }.into() }
    }
}
