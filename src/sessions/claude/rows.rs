//! The fields that we read of Claude Code's rows, of all types together so that a row takes one
//! pass. Long strings stay raw: they are measured, never copied.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::accounting::{Charge, Service, Usage};
use crate::sessions::{Reported, Request, Size};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Row<'a> {
    #[serde(rename = "type")]
    pub kind: &'a str,
    pub subtype: Option<&'a str>,
    /// Only a transcript spells the key so.
    pub session_id: Option<&'a str>,
    #[serde(rename = "session_id")]
    pub stream_id: Option<&'a str>,
    pub timestamp: Option<&'a str>,
    pub cwd: Option<&'a RawValue>,
    #[serde(default)]
    pub is_sidechain: bool,
    #[serde(alias = "parent_tool_use_id")]
    pub agent_id: Option<&'a str>,
    #[serde(borrow)]
    pub message: Option<Message<'a>>,
    pub event: Option<Event<'a>>,
    #[serde(rename = "api_message_id")]
    pub api_message_id: Option<&'a str>,
    #[serde(default, alias = "isSynthetic")]
    pub is_meta: bool,
    #[serde(default)]
    pub is_compact_summary: bool,
    /// The call that brought this text, such as the body of a skill.
    #[serde(rename = "sourceToolUseID")]
    pub source_call: Option<String>,
    pub rendered: Option<&'a RawValue>,
    pub shape: Option<Shape<'a>>,
    #[serde(alias = "compact_metadata")]
    pub compact_metadata: Option<Compaction>,
    #[serde(default)]
    pub model_usage: BTreeMap<String, ModelUsage>,
    #[serde(default)]
    pub has_unknown_model_cost: bool,
    pub start_time: Option<u64>,
}

#[derive(Deserialize)]
pub(super) struct Compaction {
    #[serde(alias = "preservedSegment")]
    pub preserved_segment: Option<IgnoredAny>,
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
    pub stop_reason: Option<&'a str>,
    pub usage: Option<ApiUsage<'a>>,
    pub content: Option<Content<'a>>,
}

/// A message's blocks, or the size of its plain text.
#[derive(Default)]
pub(super) struct Content<'a> {
    pub blocks: Vec<Block<'a>>,
    pub text: Size,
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
                Ok(Content { blocks: Vec::new(), text: Size::of_text(text) })
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                let blocks = Vec::deserialize(SeqAccessDeserializer::new(list))?;
                Ok(Content { blocks, text: Size::default() })
            }
        }
        // As bytes, since JavaScript can cut a string in the middle of a surrogate pair.
        deserializer.deserialize_bytes(TextOrBlocks)
    }
}

#[derive(Deserialize)]
pub(super) struct Block<'a> {
    #[serde(rename = "type", default)]
    pub kind: &'a str,
    pub id: Option<String>,
    pub name: Option<String>,
    pub input: Option<&'a RawValue>,
    pub tool_use_id: Option<String>,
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

#[derive(Deserialize)]
pub(super) struct ApiUsage<'a> {
    input_tokens: Option<u32>,
    cache_read_input_tokens: Option<u32>,
    cache_creation_input_tokens: Option<u32>,
    output_tokens: Option<u32>,
    cache_creation: Option<CacheCreation>,
    output_tokens_details: Option<OutputDetails>,
    server_tool_use: Option<ServerToolUse>,
    speed: Option<&'a str>,
    service_tier: Option<&'a str>,
    inference_geo: Option<&'a str>,
}

#[derive(Deserialize)]
struct ServerToolUse {
    web_search_requests: Option<u32>,
}

#[derive(Deserialize)]
struct OutputDetails {
    thinking_tokens: Option<u32>,
}

#[derive(Deserialize)]
struct CacheCreation {
    ephemeral_1h_input_tokens: Option<u32>,
}

impl ApiUsage<'_> {
    /// Counts are cumulative within a response, and a later event may omit or zero those it does
    /// not change.
    pub(super) fn update(&self, request: &mut Request) {
        let Request { charge, reasoning, .. } = request;
        let thinking = self.output_tokens_details.as_ref().and_then(|d| d.thinking_tokens);
        let for_an_hour = self.cache_creation.as_ref().and_then(|c| c.ephemeral_1h_input_tokens);
        let searches = self.server_tool_use.as_ref().and_then(|used| used.web_search_requests);
        for (count, update) in [
            (&mut charge.usage.input, self.input_tokens),
            (&mut charge.usage.cache_read, self.cache_read_input_tokens),
            (&mut charge.usage.cache_write, self.cache_creation_input_tokens),
            (&mut charge.usage.output, self.output_tokens),
            (&mut charge.cache_write_1h, for_an_hour),
            (&mut charge.searches, searches),
            (reasoning, thinking),
        ] {
            *count = update.filter(|tokens| *tokens > 0).map_or(*count, u64::from);
        }
        let named = [self.speed, self.service_tier].into_iter().flatten().find_map(Service::named);
        charge.service = named.or(charge.service);
        charge.us_only |= self.inference_geo == Some("us");
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ModelUsage {
    #[serde(deserialize_with = "crate::sessions::token_count")]
    input_tokens: u64,
    #[serde(deserialize_with = "crate::sessions::token_count")]
    output_tokens: u64,
    #[serde(deserialize_with = "crate::sessions::token_count")]
    cache_read_input_tokens: u64,
    #[serde(deserialize_with = "crate::sessions::token_count")]
    cache_creation_input_tokens: u64,
    #[serde(rename = "cacheCreationEphemeral1hInputTokens")]
    #[serde(deserialize_with = "crate::sessions::token_count")]
    cache_write_1h: u64,
    #[serde(deserialize_with = "crate::sessions::token_count")]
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
            cost_usd: self.cost_usd.filter(|_| !guessed),
        }
    }
}
