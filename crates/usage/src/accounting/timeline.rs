//! A session as its prompt grew: each request, and the segments that joined the prompt with it.

use std::convert::Infallible;
use std::ops::Not;

use compact_str::CompactString;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{apply, skip_serializing_none};

use super::cache::Miss;
use super::output::Response;
use super::prices::{Quote, Terms};
use super::{Prices, Uncounted};
use crate::sessions::clients::Compaction;
use crate::sessions::{Basis, CallKey, Labels, Origin, StoredCall, TextSize, ToolCall};
use base::tokens::{CacheRules, Charge, Lifetime, Provider, Tokenizer, is_default};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Timeline {
    pub turns: Vec<Turn>,
    /// The size of the conversation's text in each tokenizer.
    #[serde(skip)]
    pub(super) text: TextSize,
    /// How its client compacts.
    #[serde(skip)]
    pub(super) compaction: Compaction,
}

/// A request. Its prompt is what has joined its thread since the last reset, in order, and those
/// segments add up to the provider's count exactly.
#[skip_serializing_none]
#[apply(bool => #[serde(default, skip_serializing_if = "Not::not")])]
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    pub id: Option<String>,
    #[schemars(with = "Option<String>")]
    pub at: Option<Timestamp>,
    pub model: String,
    /// The subagent that made it.
    pub thread: Option<String>,
    #[serde(flatten)]
    pub charge: Charge,
    /// Paid for in the session that this one was forked from.
    pub inherited: bool,
    /// Known only from the program's totals: a compaction, or all such requests of a model.
    pub unlisted: bool,
    /// A further run of a model within the request of the turn before.
    pub continues: bool,
    /// What it cost beyond its usage.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uncounted: Uncounted,
    /// The prompt starts afresh, so `joined` is the whole of it.
    pub reset: Option<Reset>,
    /// What the request before had cached, and this one paid for again.
    pub cache_miss: Option<Miss>,
    pub joined: Vec<Segment>,
    /// The calls in the response.
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "StoredCalls")]
    #[schemars(with = "Vec<StoredCall>")]
    pub calls: Vec<ToolCall>,
    #[serde(skip)]
    pub by_subagent: bool,
    #[serde(skip)]
    pub(crate) labels: Labels,
    /// How many prompts of the user's it was the first to carry.
    #[serde(skip)]
    pub(crate) prompts: u64,
    /// See [`crate::sessions::Request::excluded`].
    #[serde(skip)]
    pub(crate) excluded: bool,
    /// Those of its model.
    #[serde(skip)]
    pub(super) cache: CacheRules,
    /// The time since the thread's request before.
    #[serde(skip)]
    pub(crate) pause: SignedDuration,
    /// Of what the thread had cached by then.
    #[serde(skip)]
    pub(super) lifetime: Lifetime,
    #[serde(skip)]
    pub(super) response: Option<Response>,
    /// That of its model, if the provider's counts bear it out.
    #[serde(skip)]
    pub(super) tokenizer: Option<Tokenizer>,
    /// The tokens of its prompt that [`Timeline::only`] has left out. They still decide the rates.
    #[serde(skip)]
    pub(super) left_out: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reset {
    Compaction,
    /// The prompt lost something, or was counted anew in another tokenizer.
    Shrink,
    /// Requests of which only the sum is known.
    Unlisted,
    /// A request beside the conversation, such as an advisor's.
    Side,
}

#[skip_serializing_none]
#[apply(bool => #[serde(default, skip_serializing_if = "Not::not")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Segment {
    pub kind: SegmentKind,
    /// The tool of a result, or the server of definitions.
    #[schemars(with = "Option<String>")]
    pub tool: Option<CompactString>,
    #[schemars(with = "Option<String>")]
    pub call: Option<CallKey>,
    /// The hook, the memory file or the list that the client has it from.
    pub origin: Option<Box<Origin>>,
    pub tokens: u64,
    /// Not the provider's own count of this alone.
    pub estimated: bool,
    /// A result that the client cut.
    pub cut: bool,
    /// It had been in a prompt before.
    pub kept: bool,
    /// It sums all segments of its kind, tool and origin in a long, unchanged start of the prompt.
    pub folded: bool,
    /// What its expected size rests on.
    #[serde(skip)]
    pub(super) basis: Basis,
    /// The index of the request after which it joined the prompt.
    #[serde(skip)]
    pub(super) follows: Option<usize>,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum SegmentKind {
    /// The system prompt and the agent's own tools.
    System,
    /// An MCP server's tool definitions.
    Definitions,
    User,
    /// Notes and reminders from the agent's program.
    Client,
    /// An earlier response, sent back.
    Output,
    Reasoning,
    Result,
    /// What a compaction left of the history.
    Summary,
    /// The conversation as a request beside it carried it, or what such a request answered.
    Side,
    /// The prompt of a request that a tool made for one call.
    ToolRequest,
    Unlisted,
    Remainder,
}

serde_with::serde_conv!(
    StoredCalls,
    Vec<ToolCall>,
    |calls: &[ToolCall]| Vec::from_iter(calls.iter().map(StoredCall::from)),
    |stored: Vec<StoredCall>| Ok::<_, Infallible>(stored.into_iter().map(ToolCall::from).collect())
);

impl SegmentKind {
    /// Whether every prompt of the conversation begins with it.
    pub(super) fn is_fixed(self) -> bool {
        matches!(self, Self::System | Self::Definitions)
    }
}

impl Turn {
    pub(super) fn new(model: &str, charge: Charge) -> Self {
        Self::of_provider(Provider::of_model(model), model, charge)
    }

    /// For a caller that has already looked the model up.
    pub(super) fn of_provider(provider: &Provider, model: &str, charge: Charge) -> Self {
        Self { model: model.to_owned(), charge, cache: provider.cache, ..Self::default() }
    }

    pub fn cost(&self, prices: &Prices) -> Option<f64> {
        prices.cost_at(&self.model, &self.charge, self.terms(self.charge))
    }

    /// After a reset: how many tokens at the start of the last prompt stay as they were.
    pub fn folded_tokens(&self) -> u64 {
        self.joined.iter().filter(|segment| segment.folded).map(|segment| segment.tokens).sum()
    }

    /// Whether its prompt is the conversation of its thread.
    pub fn is_in_conversation(&self) -> bool {
        !self.unlisted && self.reset != Some(Reset::Side)
    }

    /// The same request, with a prompt that is no part of any conversation.
    pub(super) fn beside_the_conversation(self) -> Self {
        let joined = vec![Segment::new(SegmentKind::Side, self.charge.prompt())];
        Self { thread: Some("side".into()), reset: Some(Reset::Side), joined, ..self }
    }

    pub(super) fn quote(&self, prices: &Prices) -> Quote {
        prices.quote(&self.model, &self.charge, self.terms(self.charge))
    }

    /// The tool that made it, if one did.
    pub(super) fn made_by_tool(&self) -> Option<&str> {
        self.joined.first().filter(|it| it.kind == SegmentKind::ToolRequest)?.tool.as_deref()
    }

    pub(super) fn is_sum(&self) -> bool {
        self.reset == Some(Reset::Unlisted)
    }

    /// What decides its rates, with this charge. A sum of many small requests is no long prompt.
    pub(super) fn terms(&self, charge: Charge) -> Terms {
        Terms {
            prompt: if self.is_sum() { 0 } else { charge.prompt() + self.left_out },
            at: self.at,
        }
    }

    /// The tokens of its prompt that were in none before.
    pub(super) fn new_tokens(&self) -> u64 {
        self.joined.iter().filter(|segment| !segment.kept).map(|segment| segment.tokens).sum()
    }
}

impl Segment {
    pub(super) fn new(kind: SegmentKind, tokens: u64) -> Self {
        let (tool, call, origin, estimated, cut, kept, folded, basis, follows) = Default::default();
        Self { kind, tool, call, origin, tokens, estimated, cut, kept, folded, basis, follows }
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.kind.is_fixed()
    }

    /// Whether the client sends it before any work is done: what is fixed, and its first notes.
    pub(super) fn is_opening(&self) -> bool {
        self.is_fixed() || (self.kind == SegmentKind::Client && self.follows.is_none())
    }
}

impl Timeline {
    /// Sets a server's definitions apart from the system prompt, where the session did not.
    pub fn name_definitions(&mut self, server: &str, tokens: u64) {
        for turn in self.turns.iter_mut().filter(|turn| turn.thread.is_none()) {
            let named = turn.joined.iter().any(|segment| segment.kind == SegmentKind::Definitions);
            if let Some(system) =
                turn.joined.first_mut().filter(|s| s.kind == SegmentKind::System && !named)
            {
                let tokens = tokens.min(system.tokens);
                system.tokens -= tokens;
                let (kind, tool) = (SegmentKind::Definitions, Some(server.into()));
                let definitions = Segment { kind, tool, tokens, estimated: true, ..system.clone() };
                turn.joined.insert(1, definitions);
            }
        }
    }

    /// Gives the results that a subagent began with the sizes that were measured in its parent.
    pub(crate) fn adopt_sizes(&mut self, measured: impl Fn(&CallKey) -> Option<u64>) {
        let first = self.turns.first_mut().and_then(|turn| turn.joined.split_first_mut());
        let Some((system, rest)) = first else { return };
        for segment in rest {
            let room = system.tokens + segment.tokens;
            if let Some(tokens) = segment.call.as_ref().and_then(&measured).filter(|t| *t <= room) {
                (system.tokens, segment.tokens) = (room - tokens, tokens);
            }
        }
    }

    /// The cost had nothing been cached beforehand.
    pub fn cold_cost(&self, prices: &Prices) -> Option<f64> {
        let own = self.cold(prices).turns.into_iter().filter(|turn| !turn.inherited);
        own.map(|turn| turn.cost(prices)).try_fold(0.0, |sum, cost| Some(sum + cost?))
    }

    /// The same requests, had nothing been cached beforehand: each reads no more than an earlier
    /// one here had sent, and writes the rest.
    pub(super) fn cold(&self, prices: &Prices) -> Self {
        let all: Charge = self.turns.iter().map(|turn| turn.charge).sum();
        let (mut timeline, mut sent) = (self.clone(), 0);
        for turn in &mut timeline.turns {
            // Nor may the hour of a trial decide its rank.
            turn.at = None;
            let borrowed = turn.charge.usage.cache_read.saturating_sub(sent);
            if borrowed > 0 && !turn.is_sum() {
                turn.charge.usage.cache_read -= borrowed;
                turn.charge.usage.cache_write += borrowed;
                // With the lifetimes that the session's own writes had.
                turn.charge.cache_write_1h +=
                    (borrowed * all.cache_write_1h) / all.usage.cache_write.max(1);
            }
            // Where the provider reports writes, plain input is what it did not cache.
            let uncached = if all.usage.cache_write > 0 { turn.charge.usage.input } else { 0 };
            sent = sent.max(turn.charge.prompt() - uncached);
            // A provider that has no rate for writes, and billed none, takes them as plain input.
            if all.usage.cache_write == 0 && turn.cost(prices).is_none() {
                turn.charge.usage.input += std::mem::take(&mut turn.charge.usage.cache_write);
            }
        }
        timeline
    }

    /// Adds the requests of a subagent that had a session of its own.
    pub fn add_subagent(&mut self, name: &str, own: Self) {
        self.turns
            .extend(own.turns.into_iter().map(|turn| Turn { thread: Some(name.into()), ..turn }));
    }
}
