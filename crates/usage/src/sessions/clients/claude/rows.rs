//! The fields that we read of Claude Code's rows, of all types together so that a row takes one
//! pass. Long strings stay raw: they are measured, never copied.

use std::collections::BTreeMap;
use std::fmt;

use compact_str::CompactString;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::labels::is_typed;
use crate::sessions::messages_api::ApiUsage;
use crate::sessions::{MissCause, Reported, Size};
use base::tokens::{Charge, Usage};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TranscriptRow<'a> {
    #[serde(rename = "type")]
    pub kind: &'a str,
    pub subtype: Option<&'a str>,
    /// Only a transcript spells the key so.
    pub session_id: Option<&'a str>,
    #[serde(rename = "session_id")]
    pub stream_id: Option<&'a str>,
    pub timestamp: Option<&'a str>,
    pub cwd: Option<&'a RawValue>,
    pub git_branch: Option<&'a RawValue>,
    pub attribution_skill: Option<&'a RawValue>,
    pub attribution_agent: Option<&'a RawValue>,
    pub version: Option<&'a RawValue>,
    pub effort: Option<&'a RawValue>,
    pub permission_mode: Option<&'a RawValue>,
    pub thinking_metadata: Option<&'a RawValue>,
    pub tool_denial_kind: Option<IgnoredAny>,
    pub pr_repository: Option<&'a RawValue>,
    pub pr_number: Option<&'a RawValue>,
    /// Of a `progress` row: the call that started its subagent.
    #[serde(rename = "parentToolUseID")]
    pub parent_call: Option<&'a str>,
    pub uuid: Option<&'a str>,
    pub parent_uuid: Option<&'a str>,
    pub request_id: Option<&'a str>,
    #[serde(default)]
    pub is_sidechain: bool,
    #[serde(alias = "parent_tool_use_id")]
    pub agent_id: Option<&'a str>,
    #[serde(borrow)]
    pub message: Option<Message<'a>>,
    pub event: Option<Box<Event<'a>>>,
    #[serde(rename = "api_message_id")]
    pub api_message_id: Option<&'a str>,
    #[serde(default, alias = "isSynthetic")]
    pub is_meta: bool,
    #[serde(default)]
    pub is_compact_summary: bool,
    /// The call that brought this text, such as the body of a skill.
    #[serde(rename = "sourceToolUseID")]
    pub source_call: Option<String>,
    /// A tool's own account of the call that this row answers.
    #[serde(alias = "tool_use_result")]
    pub tool_use_result: Option<&'a RawValue>,
    pub attachment: Option<&'a RawValue>,
    pub rendered: Option<&'a RawValue>,
    /// Of a `progress` row.
    pub data: Option<Progress<'a>>,
    pub shape: Option<Shape<'a>>,
    #[serde(alias = "compact_metadata")]
    pub compact_metadata: Option<Compaction>,
    pub microcompact_metadata: Option<Microcompaction>,
    #[serde(default)]
    pub model_usage: BTreeMap<String, ModelUsage>,
    #[serde(default)]
    pub has_unknown_model_cost: bool,
    pub start_time: Option<u64>,
    #[serde(rename = "aiTitle", alias = "customTitle", alias = "summary")]
    pub title: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(super) struct Compaction {
    #[serde(alias = "preservedSegment")]
    pub preserved_segment: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(super) struct Microcompaction {
    #[serde(rename = "compactedToolIds", default)]
    pub calls: Vec<String>,
}

/// A copy of a subagent's row, if it names an agent.
#[derive(Deserialize)]
pub(super) struct Progress<'a> {
    #[serde(rename = "agentId")]
    pub agent: Option<&'a str>,
    pub message: Option<&'a RawValue>,
}

/// The system prompt and the tools, as sent.
#[derive(Deserialize)]
pub(super) struct Shape<'a> {
    #[serde(borrow)]
    pub system: Option<&'a RawValue>,
    #[serde(default)]
    pub tools: Vec<Tool<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Tool<'a> {
    #[serde(default)]
    pub name: &'a str,
    pub description: Option<&'a RawValue>,
    pub input_schema: Option<&'a RawValue>,
    #[serde(default)]
    pub defer_loading: bool,
}

#[derive(Deserialize)]
pub(super) struct Message<'a> {
    pub id: Option<&'a str>,
    pub model: Option<String>,
    /// `Some(None)` where it is there and null.
    #[serde(default, deserialize_with = "present")]
    pub stop_reason: Option<Option<IgnoredAny>>,
    pub usage: Option<ApiUsage<'a>>,
    pub content: Option<Content<'a>>,
    pub diagnostics: Option<&'a RawValue>,
}

impl Message<'_> {
    /// The provider's reason for a cache miss. `previous_message_not_found` and `unavailable` only
    /// say that it has nothing to compare the request with.
    pub(super) fn stated_cause(&self) -> Option<MissCause> {
        let diagnostics: serde_json::Value = serde_json::from_str(self.diagnostics?.get()).ok()?;
        match diagnostics["cache_miss_reason"]["type"].as_str()? {
            "model_changed" => Some(MissCause::Model),
            "tools_changed" => Some(MissCause::Tools),
            "system_changed" => Some(MissCause::System),
            "messages_changed" => Some(MissCause::History),
            _ => None,
        }
    }
}

fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

/// A message's blocks, or the size of its plain text.
#[derive(Default)]
pub(super) struct Content<'a> {
    pub blocks: Vec<MessageBlock<'a>>,
    pub text: Size,
    /// Whether the user wrote that text.
    pub is_typed: bool,
}

impl Content<'_> {
    pub(super) fn has_results(&self) -> bool {
        self.blocks.iter().any(|block| block.tool_use_id.is_some())
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextOrBlocks;
        impl<'de> Visitor<'de> for TextOrBlocks {
            type Value = Content<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("text or a list of blocks")
            }

            fn visit_bytes<E>(self, text: &[u8]) -> Result<Self::Value, E> {
                Ok(Content {
                    blocks: Vec::new(),
                    text: Size::of_text(text),
                    is_typed: is_typed(text),
                })
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                let blocks = Vec::deserialize(SeqAccessDeserializer::new(list))?;
                Ok(Content { blocks, ..Content::default() })
            }
        }
        // As bytes, since JavaScript can cut a string in the middle of a surrogate pair.
        deserializer.deserialize_bytes(TextOrBlocks)
    }
}

#[derive(Deserialize)]
pub(super) struct MessageBlock<'a> {
    #[serde(rename = "type", default)]
    pub kind: &'a str,
    pub id: Option<String>,
    pub name: Option<CompactString>,
    pub input: Option<&'a RawValue>,
    pub tool_use_id: Option<String>,
    pub is_error: Option<bool>,
    pub content: Option<&'a RawValue>,
    #[serde(alias = "thinking")]
    pub text: Option<&'a RawValue>,
    /// Reasoning in encrypted form.
    #[serde(alias = "data")]
    pub signature: Option<&'a RawValue>,
    pub source: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(super) struct Event<'a> {
    #[serde(rename = "type")]
    pub kind: &'a str,
    #[serde(borrow)]
    pub message: Option<Message<'a>>,
    pub delta: Option<Delta>,
    pub usage: Option<ApiUsage<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Delta {
    pub stop_reason: Option<IgnoredAny>,
}

/// What Claude Code has summed for a model.
#[serde_with::apply(u64 => #[serde(deserialize_with = "crate::sessions::rows::token_count")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ModelUsage {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_input_tokens: u64,
    cache_creation_input_tokens: u64,
    #[serde(rename = "cacheCreationEphemeral1hInputTokens")]
    cache_write_1h: u64,
    web_search_requests: u64,
    #[serde(rename = "costUSD")]
    cost_usd: Option<f64>,
    cost_basis: Option<String>,
}

impl ModelUsage {
    pub(super) fn reported(self, guessed: bool) -> Reported {
        let usage = Usage {
            input: self.input_tokens,
            cache_read: self.cache_read_input_tokens,
            cache_write: self.cache_creation_input_tokens,
            output: self.output_tokens,
        };
        let guessed = guessed || self.cost_basis.as_deref() == Some("unknown");
        let (cache_write_1h, searches) = (self.cache_write_1h, self.web_search_requests);
        Reported {
            charge: Charge { cache_write_1h, searches, ..usage.into() },
            cost_usd: if guessed { None } else { self.cost_usd },
        }
    }
}
