//! Prices a timeline's requests again, under a plan of changes.
//!
//! A request passes through the plan's changes in the order in which they would act on it
//! (`replay.rs`): text is left out, the cache lasts longer or less long, the conversation is
//! compacted (`compaction.rs`), and another model bills it. So changes that overlap save once.
//!
//! At best, the agent makes the same requests and writes the same responses. But it may fetch again
//! what was cut or compacted away, so such a plan is also replayed with an agent that does.

mod change;
mod compaction;
mod replay;
#[cfg(test)]
mod tests;

use derive_more::AddAssign;

use super::Prices;
use super::timeline::{Timeline, Turn};
use base::tokens::Charge;
use replay::{Reaction, Replay, Replayed};

pub use change::{Change, Plan, parse_tokens};

#[derive(Debug, Clone, Copy, Default, AddAssign)]
pub struct Effect {
    /// Negative if the change costs more.
    pub saving_usd: f64,
    /// What is left of that if the agent fetches again what it was denied.
    pub least_usd: f64,
    /// How many requests would be charged otherwise.
    pub requests: u64,
    /// How many compactions would be added.
    pub compactions: u64,
    /// Requests that stay as they were: the new model could not hold their prompts.
    pub too_long: u64,
    /// Requests that are left out, since their price before or after is not known.
    pub unpriced: u64,
}

impl Change {
    /// Whether an agent can get back what it takes away.
    pub fn may_be_undone(&self) -> bool {
        matches!(
            self,
            Self::Cap(_) | Self::CapOf(..) | Self::Compact(_) | Self::CompactBeforePauses(_)
        )
    }
}

impl Timeline {
    /// The effect on the requests that `counts` accepts. The others are still replayed, since a
    /// change to one request shows in the later ones.
    pub fn what_if(
        &self,
        plan: &[Change],
        prices: &Prices,
        counts: impl Fn(&Turn) -> bool,
    ) -> Effect {
        self.costed(prices).what_if(plan, counts)
    }

    pub(crate) fn costed<'a>(&'a self, prices: &'a Prices) -> Costed<'a> {
        Costed {
            timeline: self,
            prices,
            costs: self.turns.iter().map(|turn| turn.cost(prices)).collect(),
        }
    }
}

/// A timeline with what each turn cost, for pricing many plans.
pub(crate) struct Costed<'a> {
    timeline: &'a Timeline,
    prices: &'a Prices,
    costs: Vec<Option<f64>>,
}

impl Costed<'_> {
    pub(crate) fn what_if(&self, plan: &[Change], counts: impl Fn(&Turn) -> bool) -> Effect {
        let best = self.effect(plan, Reaction::None, &counts);
        let worst = match best.requests > 0 && plan.iter().any(Change::may_be_undone) {
            true => self.effect(plan, Reaction::FetchesAgain, &counts),
            false => best,
        };
        Effect { least_usd: worst.saving_usd.min(best.saving_usd), ..best }
    }

    fn effect(
        &self,
        plan: &[Change],
        reaction: Reaction,
        counts: impl Fn(&Turn) -> bool,
    ) -> Effect {
        let (mut replay, mut effect) =
            (Replay::of(self.timeline, plan, reaction), Effect::default());
        let prices = self.prices;
        for (turn, before) in self.timeline.turns.iter().zip(&self.costs) {
            let obstacle =
                |(other, moved): &(&str, Replayed)| obstacle(turn, other, moved.charge, prices);
            let alone = Replayed { charge: turn.charge, summary: None, fetches: None };
            let would_move = |replay: &Replay| {
                replay.moved(turn, &alone).is_some_and(|it| obstacle(&it).is_none())
            };
            let mut replayed = replay.next(turn, turn.cache_miss.is_some() && would_move(&replay));
            if !counts(turn) {
                continue;
            }
            let mut model = turn.model.as_str();
            if let Some(moved) = replay.moved(turn, &replayed) {
                match obstacle(&moved) {
                    Some(Obstacle::TooLong) => effect.too_long += 1,
                    Some(Obstacle::Unpriced) => effect.unpriced += 1,
                    None => (model, replayed) = moved,
                }
            }
            let Replayed { charge, summary, fetches } = replayed;
            if charge == turn.charge
                && model == turn.model
                && summary.is_none()
                && fetches.is_none()
            {
                continue;
            }
            let cost = |charge: Charge| prices.cost_at(model, &charge, turn.terms(charge));
            let after = || {
                let fetching =
                    fetches.map_or(Some(0.0), |(count, it)| Some(count as f64 * cost(it)?))?;
                Some(cost(charge)? + summary.map_or(Some(0.0), cost)? + fetching)
            };
            match before.zip(after()) {
                Some((before, after)) => {
                    effect.saving_usd += before - after;
                    effect.requests += 1;
                    effect.compactions += u64::from(summary.is_some());
                }
                None => effect.unpriced += 1,
            }
        }
        effect
    }
}

/// Why a request stays with its own model.
enum Obstacle {
    TooLong,
    /// A surcharge that is known for one model alone would pass for a difference in price.
    Unpriced,
}

fn obstacle(turn: &Turn, model: &str, charge: Charge, prices: &Prices) -> Option<Obstacle> {
    let terms = turn.terms(charge);
    let is_partial =
        || turn.quote(prices).is_partial() || prices.quote(model, &charge, terms).is_partial();
    match model {
        _ if model == turn.model => None,
        _ if prices.is_too_long(model, terms.prompt) => Some(Obstacle::TooLong),
        _ => is_partial().then_some(Obstacle::Unpriced),
    }
}
