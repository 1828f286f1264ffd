//! The provider's prompt cache: how long it lasts, when it was missed, and what that costs.
//!
//! Say that a request read 90,000 tokens from the cache and wrote 10,000 more. The next one, two
//! hours later, has a prompt of 101,000 and reads 15,000. It should have read 100,000, so 85,000
//! were paid for again: at $6.25 a million instead of $0.50, that is $0.49 extra.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Prices;
use super::timeline::{Reset, Timeline, Turn};
use crate::sessions::MissCause;
use base::tokens::{Charge, Lifetime, Usage};

/// A cache holds whole blocks, and OpenAI's lags a little. A smaller loss than this is no miss.
const SMALLEST_MISS: u64 = 1024;

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Miss {
    pub cause: MissCause,
    pub tokens: u64,
}

/// What it costs to send a conversation once more, before any new text or output.
#[derive(Debug, Clone, Copy)]
pub struct NextTurn {
    pub context: u64,
    pub warm_usd: Option<f64>,
    /// After the cache has expired.
    pub cold_usd: Option<f64>,
}

impl Miss {
    /// `changed` is the cause that the file gives. `caches` is whether the session read from a
    /// cache at all: a local model may have none to miss.
    pub(super) fn between(
        last: &Turn,
        turn: &Turn,
        changed: Option<MissCause>,
        caches: bool,
    ) -> Option<Self> {
        let has_cache = caches || last.cache.is_certain;
        // What has left the prompt since, as after a rewind, is not paid for again.
        let due = last.cached().min(turn.charge.prompt() - turn.new_tokens());
        let tokens = due.saturating_sub(turn.charge.usage.cache_read);
        let cause = match changed {
            Some(cause) => cause,
            None if last.model != turn.model => MissCause::Model,
            None if !turn.lifetime.outlasts(turn.pause) => MissCause::Idle,
            None if turn.reset == Some(Reset::Shrink) => MissCause::History,
            None => MissCause::Unknown,
        };
        (has_cache && tokens >= SMALLEST_MISS.max(last.cache.lag)).then_some(Self { cause, tokens })
    }
}

impl Turn {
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

    /// Its charge, had it not missed the cache.
    pub(super) fn without_miss(&self) -> Charge {
        let missed = self.cache_miss.map_or(0, |miss| miss.tokens);
        self.with_prompt(self.charge.prompt(), self.charge.usage.cache_read + missed)
    }

    /// Its charge for a prompt of another length, of which `read` comes from the cache. The rest is
    /// written, or is plain input, as its own was.
    pub(super) fn with_prompt(&self, prompt: u64, read: u64) -> Charge {
        let Charge { usage, cache_write_1h, .. } = self.charge;
        let rest = prompt.saturating_sub(read);
        let writes = usage.cache_write > 0 || (self.cache.is_explicit && usage.cache_read > 0);
        let cache_write = if writes { rest.saturating_sub(usage.input) } else { 0 };
        let (input, cache_read) = (rest - cache_write, prompt - rest);
        let charge =
            Charge { usage: Usage { input, cache_read, cache_write, ..usage }, ..self.charge };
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
            let mut charge = last.with_prompt(context, read);
            (charge.usage.output, charge.searches) = (0, 0);
            prices.cost(&last.model, &charge)
        };
        Some(NextTurn { context, warm_usd: cost(last.cached()), cold_usd: cost(0) })
    }
}
