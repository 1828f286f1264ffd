//! The fields that we read of a rollout's rows, of all types together so that a row takes one pass.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::sessions::Quota;
use base::tokens::{Charge, Usage};

#[derive(Deserialize)]
pub(super) struct RolloutRow<'a> {
    #[serde(rename = "type")]
    pub kind: &'a str,
    pub timestamp: Option<&'a str>,
    pub ordinal: Option<u64>,
    #[serde(borrow)]
    pub payload: Payload<'a>,
    pub metadata: Option<Metadata>,
}

#[derive(Deserialize)]
pub(super) struct Metadata {
    /// An output is stored whole, and sent cut to four bytes for each of these.
    pub fallback_token_limit_override: Option<u64>,
}

#[derive(Deserialize)]
pub(super) struct Payload<'a> {
    #[serde(rename = "type", default)]
    pub kind: &'a str,
    pub id: Option<String>,
    pub cli_version: Option<&'a str>,
    pub session_id: Option<&'a str>,
    pub thread_id: Option<&'a str>,
    pub forked_from_id: Option<&'a str>,
    pub parent_thread_id: Option<&'a str>,
    pub subagent_history_start_ordinal: Option<u64>,
    pub history_base: Option<HistoryBase>,
    pub cwd: Option<&'a RawValue>,
    /// What started the thread: a word, or for a subagent an object.
    pub source: Option<&'a RawValue>,
    pub git: Option<&'a RawValue>,
    #[serde(rename = "internal_chat_message_metadata_passthrough")]
    pub about: Option<&'a RawValue>,
    pub thread_name: Option<&'a RawValue>,
    pub rate_limits: Option<&'a RawValue>,
    #[serde(alias = "compaction_response_id")]
    pub response_id: Option<String>,
    pub model: Option<String>,
    pub effort: Option<&'a RawValue>,
    pub service_tier: Option<&'a str>,
    pub thread_settings: Option<ThreadSettings<'a>>,
    pub usage: Option<ApiUsage>,
    pub info: Option<Counts>,
    pub item: Option<RolloutItem<'a>>,
    pub role: Option<&'a str>,
    pub call_id: Option<String>,
    pub namespace: Option<&'a str>,
    pub name: Option<String>,
    #[serde(alias = "input")]
    pub arguments: Option<&'a RawValue>,
    pub action: Option<&'a RawValue>,
    pub content: Option<&'a RawValue>,
    pub encrypted_content: Option<&'a RawValue>,
    pub output: Option<&'a RawValue>,
    pub tools: Option<&'a RawValue>,
    pub message: Option<&'a RawValue>,
    pub invocation: Option<Invocation<'a>>,
    /// What a call from a script gave it.
    #[serde(alias = "stdout", alias = "results")]
    pub result: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(super) struct ThreadSettings<'a> {
    pub service_tier: Option<&'a str>,
}

/// A fork's history: the start of another thread's rollout.
#[derive(Debug, Deserialize)]
pub(crate) struct HistoryBase {
    pub thread_id: String,
    pub end_byte_offset: u64,
}

#[derive(Deserialize)]
pub(super) struct Counts {
    pub total_token_usage: Option<ApiUsage>,
    pub last_token_usage: Option<ApiUsage>,
}

/// Something that Codex did, such as a call from a script.
#[derive(Deserialize)]
pub(super) struct RolloutItem<'a> {
    #[serde(rename = "type")]
    pub kind: &'a str,
    #[serde(default)]
    pub id: &'a str,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub arguments: Option<&'a RawValue>,
    pub command: Option<&'a RawValue>,
    /// Of an `Extension`.
    #[serde(rename = "kind")]
    pub extension: Option<&'a RawValue>,
    pub action: Option<&'a RawValue>,
    #[serde(alias = "results")]
    pub result: Option<&'a RawValue>,
    pub status: Option<&'a RawValue>,
    pub exit_code: Option<i64>,
    pub aggregated_output: Option<&'a RawValue>,
}

/// A call of an MCP tool.
#[derive(Deserialize)]
pub(super) struct Invocation<'a> {
    pub server: String,
    pub tool: String,
    #[serde(borrow)]
    pub arguments: Option<&'a RawValue>,
}

/// An entry in a list of tools: a tool, or a namespace with its own list.
#[derive(Deserialize)]
pub(super) struct Named<'a> {
    pub name: &'a str,
    #[serde(default, borrow)]
    pub tools: Vec<&'a RawValue>,
}

/// The limits of a plan that an event at this time gives figures for.
pub(super) fn quotas(limits: &RawValue, at: Option<Timestamp>) -> Vec<Quota> {
    #[derive(Deserialize)]
    struct Limits<'a> {
        limit_id: Option<&'a str>,
        primary: Option<Window>,
        secondary: Option<Window>,
    }
    #[derive(Deserialize)]
    struct Window {
        used_percent: f64,
        window_minutes: u64,
        resets_at: Option<i64>,
        /// Early versions have this in its place.
        resets_in_seconds: Option<i32>,
    }
    let Ok(Limits { limit_id, primary, secondary }) = serde_json::from_str(limits.get()) else {
        return Vec::new();
    };
    let quota = |window: Window| {
        let later = || Some(at?.as_second() + i64::from(window.resets_in_seconds?));
        Quota {
            window_minutes: Some(window.window_minutes),
            pool: limit_id.filter(|id| *id != "codex").map(Into::into),
            used_percent: Some(window.used_percent),
            refused: false,
            resets_at: window
                .resets_at
                .or_else(later)
                .and_then(|it| Timestamp::from_second(it).ok()),
            said: at.zip(at),
        }
    };
    [primary, secondary].into_iter().flatten().map(quota).collect()
}

/// Usage as Codex gives it, with cached tokens inside the input.
#[serde_with::apply(u64 => #[serde(deserialize_with = "crate::sessions::rows::token_count")])]
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct ApiUsage {
    input_tokens: u64,
    cached_input_tokens: u64,
    cache_write_input_tokens: u64,
    output_tokens: u64,
    pub(super) reasoning_output_tokens: u64,
}

impl From<ApiUsage> for Charge {
    fn from(api: ApiUsage) -> Self {
        let (cache_read, cache_write) = (api.cached_input_tokens, api.cache_write_input_tokens);
        let input = api.input_tokens.saturating_sub(cache_read).saturating_sub(cache_write);
        Usage { input, cache_read, cache_write, output: api.output_tokens }.into()
    }
}
