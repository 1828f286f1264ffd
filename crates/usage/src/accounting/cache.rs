//! The provider's prompt cache: how long it lasts, when it was missed, and what that costs.
//!
//! Say that a request read 90,000 tokens from the cache and wrote 10,000 more. The next one, two
//! hours later, has a prompt of 101,000 and reads 15,000. It should have read 100,000, so 85,000
//! were paid for again: at $6.25 a million instead of $0.50, that is $0.49 extra.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::losses::CACHE_BLOCK;
use super::timeline::{Reset, SegmentKind, Timeline, Turn};
use super::{Amount, Prices};
use crate::sessions::clients::ToolKind;
use crate::sessions::{Client, MissCause, Request};
use base::tokens::{Charge, Lifetime, Usage};

/// A cache holds whole blocks, and OpenAI's lags a little. A smaller loss than this is no miss.
const SMALLEST_MISS: u64 = 1024;
/// Anthropic looks for a cached prompt over the last 20 blocks. A call and its result are two.
const LOOKBACK_CALLS: usize = 10;
/// Among more requests than this, some prompt would have the size of a read by chance.
const MOST_LAG: usize = 10;

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Miss {
    pub cause: MissCause,
    pub tokens: u64,
    /// The cache had not expired anyway, and it was not the model that broke it by loading a tool.
    #[serde(skip)]
    pub(crate) is_avoidable: bool,
}

/// What it costs to send a conversation once more, before any new text or output.
#[derive(Debug, Clone, Copy)]
pub struct NextTurn {
    pub context: u64,
    pub warm_usd: Option<f64>,
    /// After the cache has expired.
    pub cold_usd: Option<f64>,
}

/// What bears on a miss, beside the two turns.
#[derive(Clone, Copy)]
pub(super) struct Clues<'a> {
    pub request: &'a Request,
    pub client: &'a Client,
    /// The sizes of the conversation's prompts so far.
    pub prompts: &'a [u64],
    /// The session read from a cache at all. A local model may have none to miss.
    pub caches: bool,
}

impl Miss {
    pub(super) fn between(last: &Turn, turn: &Turn, clues: Clues) -> Option<Self> {
        let has_cache = clues.caches || last.cache.is_certain;
        // What has left the prompt since, as after a rewind, is not paid for again.
        let due = last.cached().min(turn.charge.prompt() - turn.new_tokens());
        let tokens = due.saturating_sub(turn.charge.usage.cache_read);
        let is_miss = has_cache && tokens >= SMALLEST_MISS.max(last.cache.lag);
        is_miss.then(|| Self {
            cause: cause(last, turn, clues),
            tokens,
            is_avoidable: turn.lifetime.outlasts(turn.pause)
                && !last.calls_a(ToolKind::ToolSearch, clues.client),
        })
    }
}

/// What is certain to break a cache comes first, and then what fits the place where it broke. Tools
/// and settings stand before the conversation, so a change of those loses all of it.
fn cause(last: &Turn, turn: &Turn, Clues { request, client, prompts, .. }: Clues) -> MissCause {
    let called = |kind| last.calls_a(kind, client);
    let read = turn.charge.usage.cache_read;
    let lost_all = prompts.first().is_none_or(|first| read <= *first);
    // It found just what the request before had found, or what an earlier one had left.
    let mut earlier = prompts.iter().rev().skip(1).take(MOST_LAG);
    let is_stale = read == last.charge.usage.cache_read
        || earlier.any(|prompt| prompt.abs_diff(read) <= CACHE_BLOCK);
    let user_spoke = turn.joined.iter().any(|it| it.kind == SegmentKind::User && !it.kept);
    match (request.changed, request.suspected) {
        (Some(cause), _) => cause,
        _ if last.model != turn.model => MissCause::Model,
        _ if !turn.lifetime.outlasts(turn.pause) => MissCause::Idle,
        _ if turn.reset == Some(Reset::Shrink) => MissCause::History,
        (_, Some(cause)) if lost_all => cause,
        _ if lost_all && last.charge.service != turn.charge.service => MissCause::Settings,
        _ if lost_all && called(ToolKind::ToolSearch) => MissCause::Tools,
        _ if lost_all && called(ToolKind::Skill) => MissCause::Skill,
        _ if turn.cache.is_explicit && last.calls.len() >= LOOKBACK_CALLS => MissCause::Lookback,
        _ if !lost_all && !user_spoke && is_stale => MissCause::Lag,
        _ => MissCause::Unknown,
    }
}

impl Turn {
    fn calls_a(&self, kind: ToolKind, client: &Client) -> bool {
        self.calls.iter().any(|call| client.kind_of(&call.name) == Some(kind))
    }

    /// How long what it cached will last: its model says so, or else most of its writes.
    pub(super) fn written_lifetime(&self) -> Option<Lifetime> {
        let written = self.charge.usage.cache_write;
        let is_long = self.charge.cache_write_1h * 2 > written;
        let by_writes = if is_long { Lifetime::Hour } else { Lifetime::FiveMinutes };
        self.cache.fixed_lifetime.or((written > 0).then_some(by_writes))
    }

    /// What its miss cost beyond reading the same tokens from the cache.
    pub(crate) fn extra_cost(&self, prices: &Prices) -> Option<f64> {
        let (quote, read) = (self.quote(prices), self.charge.usage.cache_read);
        let ([(_, read_rate), ..], tokens) = (quote.prompt, self.cache_miss?.tokens);
        let paid = quote.amount_within(read..read + tokens).cost_usd()?;
        Some(paid - quote.amount((tokens, read_rate)).cost_usd()?)
    }

    /// What it cost to send once more what the request before had sent. That is the price of a
    /// turn as such: its new text, and a miss, would have been paid for without it too.
    pub(crate) fn resending(&self, prices: &Prices) -> Amount {
        let (prompt, missed) = (self.charge.prompt(), self.cache_miss.map_or(0, |it| it.tokens));
        let warm = self.with_prompt(self.charge, prompt, self.charge.usage.cache_read + missed);
        let quote = prices.quote(&self.model, &warm, self.terms(warm));
        quote.amount_within(0..prompt.saturating_sub(self.new_tokens()))
    }

    /// A `charge` of this turn for a prompt of another length, of which `read` comes from the cache.
    /// The rest is written, or is plain input, as it was.
    pub(super) fn with_prompt(&self, charge: Charge, prompt: u64, read: u64) -> Charge {
        let Charge { usage, cache_write_1h, .. } = charge;
        let rest = prompt.saturating_sub(read);
        let writes = usage.cache_write > 0 || (self.cache.is_explicit && usage.cache_read > 0);
        let cache_write = if writes { rest.saturating_sub(usage.input) } else { 0 };
        let (input, cache_read) = (rest - cache_write, prompt - rest);
        let charge = Charge { usage: Usage { input, cache_read, cache_write, ..usage }, ..charge };
        if usage.cache_write == 0 {
            return self.lifetime.applied_to(charge);
        }
        let for_an_hour = cache_write_1h as f64 / usage.cache_write as f64;
        Charge { cache_write_1h: (cache_write as f64 * for_an_hour) as u64, ..charge }
    }

    /// How much of its prompt it left in the cache.
    fn cached(&self) -> u64 {
        let Usage { input, cache_write, .. } = self.charge.usage;
        let is_reported = cache_write > 0 || self.cache.is_explicit;
        self.charge.prompt() - if is_reported { input } else { 0 }
    }
}

impl Timeline {
    /// For the main conversation, as its last request and response left it.
    pub fn next_turn(&self, prices: &Prices) -> Option<NextTurn> {
        let last =
            self.turns.iter().rfind(|turn| turn.thread.is_none() && turn.response.is_some())?;
        let context = last.charge.usage.total();
        let cost = |read| {
            let mut charge = last.with_prompt(last.charge, context, read);
            (charge.usage.output, charge.searches) = (0, 0);
            prices.cost(&last.model, &charge)
        };
        Some(NextTurn { context, warm_usd: cost(last.cached()), cold_usd: cost(0) })
    }
}
