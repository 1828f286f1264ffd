//! Where the difference between two set-ups' costs came from, in amounts that add up to it.
//!
//! Each part of a prompt costs its tokens, times how often they were sent, times their price. A
//! change in a part's tokens is put down to that part, one in how often to `turns`, and one in the
//! price to the cache or the model. Where two factors change at once, each gets half of what they
//! make together: from a·b to A·B, the first gets (A − a) times the mean of b and B.

use std::collections::{BTreeMap, BTreeSet};

use crate::stats::mean;
use results::trials::Trial;
use usage::accounting::{Amount, CostKind};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    Definitions,
    Instructions,
    Notes,
    Results(String),
    Turns,
    Output,
    Subagents,
    Cache,
    /// With the cache, which cannot be told apart from it.
    Model,
    Other,
}

impl Cause {
    pub(super) fn name(&self) -> String {
        match self {
            Self::Results(tool) => return format!("results of {tool}"),
            Self::Definitions => "tool definitions",
            Self::Instructions => "instructions",
            Self::Notes => "hooks and reminders",
            Self::Turns => "turns",
            Self::Output => "output",
            Self::Subagents => "subagents' prompts",
            Self::Cache => "cache",
            Self::Model => "the model's prices and cache",
            Self::Other => "compactions and other requests",
        }
        .into()
    }
}

/// One part of a task's cost under one set-up: the tokens and the cost of its first sending, and of
/// all later ones. Each is a mean over the trials.
#[derive(Debug, Clone, Copy, Default)]
struct Part {
    tokens: [f64; 2],
    cost: [f64; 2],
}

/// For one task, from the baseline's trials to the set-up's. `cost` gives an amount's dollars, or
/// its tokens where there is no price.
pub(super) fn of_task(sides: [&[&Trial]; 2], cost: fn(Amount) -> f64) -> BTreeMap<Cause, f64> {
    let parts = sides.map(|rows| parts(rows, cost));
    let models =
        sides.map(|rows| BTreeSet::from_iter(rows.iter().flat_map(|row| row.models.keys())));
    let prices = if models[0] == models[1] { Cause::Cache } else { Cause::Model };
    let mut causes = BTreeMap::new();
    let mut add = |cause, amount| *causes.entry(cause).or_default() += amount;
    for kind in BTreeSet::from_iter(parts.iter().flat_map(BTreeMap::keys)) {
        let both = parts.each_ref().map(|parts| parts.get(kind).copied().unwrap_or_default());
        let [size, turns, price] = factors(both);
        add(Cause::Turns, turns);
        add(prices.clone(), price);
        let cause = match kind {
            CostKind::Opening => {
                let share = share_of_definitions(sides, both.map(|part| part.tokens[0]));
                add(Cause::Definitions, size * share);
                add(Cause::Instructions, size * (1.0 - share));
                continue;
            }
            CostKind::Definitions => Cause::Definitions,
            CostKind::Notes => Cause::Notes,
            CostKind::Results { tool } => Cause::Results(tool.clone()),
            CostKind::Output | CostKind::OutputSentBack => Cause::Output,
            CostKind::Subagents => Cause::Subagents,
            CostKind::Other => Cause::Other,
        };
        add(cause, size);
    }
    causes
}

fn parts<'a>(rows: &[&'a Trial], cost: fn(Amount) -> f64) -> BTreeMap<&'a CostKind, Part> {
    let mut parts = BTreeMap::<_, Part>::new();
    for stored in rows.iter().flat_map(|row| &row.setup).flat_map(|figures| &figures.costs) {
        let part = parts.entry(&stored.kind).or_default();
        for (when, amount) in [stored.first, stored.again].into_iter().enumerate() {
            // A fee has no tokens, so this part is not divided into factors.
            let tokens = if stored.kind == CostKind::Other { 0 } else { amount.billed };
            part.tokens[when] += tokens as f64 / rows.len() as f64;
            part.cost[when] += cost(amount) / rows.len() as f64;
        }
    }
    parts
}

/// What a part's size, the number of its sendings and its prices each added to its cost.
fn factors(both: [Part; 2]) -> [f64; 3] {
    let whole = both[1].cost.iter().sum::<f64>() - both[0].cost.iter().sum::<f64>();
    // A side that has none of something is given the other's rate, so the rate explains nothing.
    let rate = |of: fn(&Part) -> (f64, f64)| {
        let [one, other] =
            both.each_ref().map(of).map(|(top, below)| (below > 0.0).then(|| top / below));
        [one.or(other).unwrap_or(0.0), other.or(one).unwrap_or(0.0)]
    };
    let (first_price, again_price) =
        (rate(|it| (it.cost[0], it.tokens[0])), rate(|it| (it.cost[1], it.tokens[1])));
    let resendings = rate(|it| (it.tokens[1], it.tokens[0]));
    let [first, again] = [0, 1].map(|when| both.map(|part| part.tokens[when]));
    let (change, middle) =
        (|[from, to]: [f64; 2]| to - from, |[from, to]: [f64; 2]| from.midpoint(to));

    let price = middle(first) * change(first_price) + middle(again) * change(again_price);
    let turns = middle(first) * change(resendings) * middle(again_price);
    [whole - price - turns, turns, price]
}

/// How much of the change in the first prompt is in its definitions. The provider counts only the
/// whole, as `tokens`. Our estimates of the two parts are scaled to that, and what they miss goes to
/// each as far as it changed, so that a part which is the same on both sides gets nothing.
fn share_of_definitions(sides: [&[&Trial]; 2], tokens: [f64; 2]) -> f64 {
    let openings = |rows: &[&Trial], part: fn(results::trials::Opening) -> u64| {
        mean(rows.iter().flat_map(|row| &row.setup).map(|it| part(it.opening) as f64))
            .unwrap_or(0.0)
    };
    let definitions = sides.map(|rows| openings(rows, |it| it.definitions));
    let instructions = sides.map(|rows| openings(rows, |it| it.instructions));
    let scale = tokens.iter().sum::<f64>() / definitions.iter().chain(&instructions).sum::<f64>();
    let [ours, others] = [definitions, instructions].map(|[from, to]| (to - from) * scale);
    let whole = tokens[1] - tokens[0];
    let missed = (whole - ours - others) * ours.abs() / (ours.abs() + others.abs());
    Some((ours + missed) / whole).filter(|share| share.is_finite()).unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sent once at $10 a token, and then at $1.
    fn part(tokens: f64, resendings: f64) -> Part {
        Part { tokens: [tokens, tokens * resendings], cost: [tokens * 10.0, tokens * resendings] }
    }

    #[test]
    fn each_factor_gets_what_it_alone_changed() {
        assert_eq!(factors([part(100.0, 2.0), part(150.0, 2.0)]), [600.0, 0.0, 0.0]);
        assert_eq!(factors([part(100.0, 2.0), part(100.0, 5.0)]), [0.0, 300.0, 0.0]);
        assert_eq!(factors([Part::default(), part(100.0, 2.0)]), [1200.0, 0.0, 0.0]);
        let missed = Part { cost: [1000.0, 1100.0], ..part(100.0, 2.0) };
        assert_eq!(factors([part(100.0, 2.0), missed]), [0.0, 0.0, 900.0]);
    }

    #[test]
    fn what_two_factors_make_together_is_halved_and_the_order_of_the_sides_is_only_a_sign() {
        let both = [part(100.0, 2.0), part(200.0, 4.0)];
        assert_eq!(factors(both), [1300.0, 300.0, 0.0]);
        assert_eq!(factors([both[1], both[0]]), [-1300.0, -300.0, 0.0]);
    }
}
