//! Prices a timeline's requests again, under one change.
//!
//! The agent is taken to make the same requests and to write the same responses. Each change says
//! what a request would have been charged instead, and the saving is the difference in price.

mod change;
mod compaction;
#[cfg(test)]
mod tests;

use derive_more::AddAssign;
use foldhash::{HashMap, HashSet};

use super::Prices;
use super::selection::Selection;
use super::timeline::{Segment, SegmentKind, Timeline, Turn};
use crate::sessions::{CallKey, MissCause, server_of};
use base::tokens::{Charge, Lifetime, Provider, Usage};
use compaction::Compactions;

pub use change::{Change, parse_tokens};

/// A first request that finds more than this in the cache goes on with an earlier conversation.
/// What sessions have in common, the system prompt and the tools, is smaller.
const MOST_SHARED: u64 = 32_000;

#[derive(Debug, Clone, Copy, Default, AddAssign)]
pub struct Effect {
    /// Negative if the change costs more.
    pub saving_usd: f64,
    /// How many requests would be charged otherwise.
    pub requests: u64,
    /// How many compactions would be added.
    pub compactions: u64,
    /// Requests that stay as they were: the new model could not hold their prompts.
    pub too_long: u64,
    /// Requests that are left out, since their price before or after is not known.
    pub unpriced: u64,
}

impl Timeline {
    /// The effect on the requests that `counts` accepts. The others are still replayed, since a
    /// change to one request shows in the later ones.
    pub fn what_if(
        &self,
        change: &Change,
        prices: &Prices,
        counts: impl Fn(&Turn) -> bool,
    ) -> Effect {
        let (mut replay, mut effect) = (self.replay(change), Effect::default());
        for turn in &self.turns {
            let (charge, compaction) = replay(turn);
            let model = if let Change::Model(model) = change { model } else { &turn.model };
            let is_same = charge == turn.charge && *model == turn.model && compaction.is_none();
            if is_same || !counts(turn) {
                continue;
            }
            if *model != turn.model {
                if prices.is_too_long(model, turn.terms(charge).prompt) {
                    effect.too_long += 1;
                    continue;
                }
                // A surcharge that is known for one model alone would pass for a difference in price.
                if turn.quote(prices).is_partial()
                    || prices.quote(model, &charge, turn.terms(charge)).is_partial()
                {
                    effect.unpriced += 1;
                    continue;
                }
            }
            let cost = |charge: Charge| prices.cost_at(model, &charge, turn.terms(charge));
            match (turn.cost(prices), cost(charge), compaction.map_or(Some(0.0), cost)) {
                (Some(before), Some(after), Some(added)) => {
                    effect.saving_usd += before - after - added;
                    effect.requests += 1;
                    effect.compactions += u64::from(compaction.is_some());
                }
                _ => effect.unpriced += 1,
            }
        }
        effect
    }

    fn replay<'a>(&'a self, change: &'a Change) -> Replay<'a> {
        match change {
            Change::Compact(limit) => {
                let mut compactions = Compactions::at(*limit, self.compaction);
                Box::new(move |turn| compactions.next(turn))
            }
            Change::Cap(most) => capping("*", *most, HashSet::default()),
            Change::CapOf(tools, most) => {
                // Codex's limit does not reach what a script prints.
                let calls = self.turns.iter().flat_map(|turn| &turn.calls);
                let printed = calls.filter(|call| call.is_printed_by_script());
                capping(tools, *most, printed.map(|call| &call.key).collect())
            }
            Change::Opening(most) => removing(|segment, start| {
                if segment.is_opening() {
                    (start + segment.tokens).saturating_sub(*most)
                } else {
                    0
                }
            }),
            Change::Without(server) => {
                removing(|segment, _| if is_from(segment, server) { segment.tokens } else { 0 })
            }
            Change::Model(model) => {
                let provider = Provider::of_model(model);
                Box::new(move |turn| (self.billed_by(provider, turn), None))
            }
            Change::Cache(lifetime) => {
                let mut shared = HashMap::default();
                Box::new(move |turn| {
                    let found = turn.charge.usage.cache_read;
                    let is_shared = found <= MOST_SHARED;
                    let shared =
                        shared.entry(&turn.thread).or_insert(if is_shared { found } else { 0 });
                    (with_lifetime(turn, *lifetime, *shared), None)
                })
            }
        }
    }

    /// A turn's charge with another provider's model. The same text can be half as many tokens again
    /// in its tokenizer, so counts are scaled by what the session's own text comes to in both.
    fn billed_by(&self, provider: &Provider, turn: &Turn) -> Charge {
        // With one model throughout, no change of model breaks the cache. A pause still does.
        let switched = turn.cache_miss.is_some_and(|miss| miss.cause == MissCause::Model);
        let mut charge = if switched && turn.lifetime.outlasts(turn.pause) {
            turn.without_miss()
        } else {
            turn.charge
        };
        if !provider.cache.offers_an_hour {
            charge.cache_write_1h = 0;
        }
        if provider.cache.is_explicit && !turn.cache.is_explicit && charge.usage.cache_write == 0 {
            // What was cached unasked would have to be paid for as a write.
            charge.usage = Usage { input: 0, cache_write: charge.usage.input, ..charge.usage };
        }
        match turn.tokenizer.map(|own| self.text.tokens(own)) {
            Some(own @ 1..) => {
                charge.scaled(self.text.tokens(provider.tokenizer) as f64 / own as f64)
            }
            _ => charge,
        }
    }
}

/// Takes a timeline's turns in order. Gives what each would have been charged, and the request for
/// a summary if one would have come before it.
type Replay<'a> = Box<dyn FnMut(&'a Turn) -> (Charge, Option<Charge>) + 'a>;

/// Takes so many tokens of each segment out of every prompt that carried it.
fn removing<'a>(tokens: impl Fn(&Segment, u64) -> u64 + 'a) -> Replay<'a> {
    let mut removed = Selection::new(tokens);
    Box::new(move |turn| (turn.charge.beyond(removed.next(turn)), None))
}

fn capping<'a>(tools: &'a str, most: u64, spared_calls: HashSet<&'a CallKey>) -> Replay<'a> {
    removing(move |segment, _| {
        // A result without a call is the sum of several small ones.
        let is_capped = segment.call.as_ref().is_some_and(|call| !spared_calls.contains(call))
            && Change::is_among(segment.tool.as_deref().unwrap_or_default(), tools);
        if is_capped { segment.tokens.saturating_sub(most) } else { 0 }
    })
}

/// Whether a segment is a server's definitions, or a result of one of its tools.
fn is_from(segment: &Segment, server: &str) -> bool {
    let name = segment.tool.as_deref();
    let name =
        if segment.kind == SegmentKind::Definitions { name } else { name.and_then(server_of) };
    name.is_some_and(|name| Change::is_same_server(name, server))
}

/// `shared` is what the thread's first request found in the cache:
/// other sessions keep that much warm, however long this one pauses.
fn with_lifetime(turn: &Turn, lifetime: Lifetime, shared: u64) -> Charge {
    if !turn.cache.offers_an_hour {
        return turn.charge;
    }
    let (would_last, lasted) = (lifetime.outlasts(turn.pause), turn.lifetime.outlasts(turn.pause));
    let expired = turn.cache_miss.is_some_and(|miss| miss.cause == MissCause::Idle);
    lifetime.applied_to(if would_last && expired {
        turn.without_miss()
    } else if lasted && !would_last {
        turn.with_prompt(turn.charge.prompt(), turn.charge.usage.cache_read.min(shared))
    } else {
        turn.charge
    })
}
