//! Whether a difference between methods is real.

use itertools::Itertools;

use super::method_trials::{Measure, MethodTrials};
use crate::document::{Table, TableBuilder};
use crate::figures::{NONE, percent, times};
use crate::stats::{Estimate, holm};

/// With fewer tasks than this, no winner is named.
const FEWEST_TASKS: usize = 6;
/// A smaller difference may be real, and is no reason to choose a tool.
const SAME: f64 = 0.01;

pub(super) struct Comparison<'a> {
    by_method: &'a [MethodTrials<'a>],
    measure: Measure,
    pairs: Vec<Pair<'a>>,
}

/// Two methods on the same tasks. The first stands higher, so it is right at least as often.
struct Pair<'a> {
    first: &'a MethodTrials<'a>,
    second: &'a MethodTrials<'a>,
    /// The first's cost over the second's, as a geometric mean over tasks, and its interval.
    ratio: Option<(f64, [f64; 2])>,
    /// The first is right more often, beyond chance.
    more_correct: bool,
}

#[derive(PartialEq)]
enum Finding {
    TooFew,
    TooClose,
    /// Their costs are within [`SAME`] of each other, beyond chance.
    Same,
    /// A cost is not known in full.
    Unmeasured,
    /// The first is cheaper, and not right less often.
    Cheaper,
    MoreCorrect,
    /// The second is cheaper.
    Dearer,
}

impl<'a> Comparison<'a> {
    /// `by_method` are in order of rank. The methods `with_model` spend more than we can see.
    pub(super) fn of(
        by_method: &'a [MethodTrials<'a>],
        measure: Measure,
        with_model: &[&str],
    ) -> Self {
        let places: Vec<(usize, usize)> = (0..by_method.len())
            .flat_map(|a| (a + 1..by_method.len()).map(move |b| (a, b)))
            .collect();
        // For each pair, the mean of the differences between its tasks' figures, with its interval.
        let compare =
            |figure: &dyn Fn(&MethodTrials) -> Option<Vec<f64>>| -> Vec<Option<(f64, [f64; 2])>> {
                let figures: Vec<_> = by_method.iter().map(figure).collect();
                let estimate = |(a, b): &(usize, usize)| {
                    let differences =
                        figures[*a].as_ref()?.iter().zip(figures[*b].as_ref()?).map(|(a, b)| a - b);
                    Estimate::of(&Vec::from_iter(differences))
                        .filter(|estimate| estimate.mean.is_finite())
                };
                let estimates: Vec<_> = places.iter().map(estimate).collect();
                let mut intervals =
                    holm(&Vec::from_iter(estimates.iter().flatten().copied())).into_iter();
                estimates
                    .iter()
                    .map(|estimate| Some((estimate.as_ref()?.mean, intervals.next()?)))
                    .collect()
            };
        let costs = compare(&|method_trials| {
            if with_model.contains(&method_trials.method) {
                return None;
            }
            Some(method_trials.per_task(|row| measure.of(row))?.into_iter().map(f64::ln).collect())
        });
        let rates = compare(&|method_trials| {
            Some(method_trials.scores().iter().map(|(won, of)| *won as f64 / *of as f64).collect())
        });
        let pairs = places.iter().zip(costs).zip(rates).map(|(((a, b), cost), rate)| Pair {
            first: &by_method[*a],
            second: &by_method[*b],
            ratio: cost.map(|(mean, interval)| (mean.exp(), interval.map(f64::exp))),
            more_correct: rate.is_some_and(|(_, [low, _])| low > 0.0),
        });
        Self { by_method, measure, pairs: pairs.collect() }
    }

    /// The method that got every task right and beats each of the others beyond chance.
    pub(super) fn best(&self) -> Option<&'a str> {
        let leader = self
            .by_method
            .first()
            .filter(|leader| leader.all_correct() && !self.measure.is_scripted())?;
        (!self.pairs.is_empty() && self.leaders_pairs().all(Pair::is_won)).then_some(leader.method)
    }

    /// What may be made of the leader's place. There must be a leader.
    pub(super) fn judgement(&self) -> String {
        let leader = &self.by_method[0];
        let rivals = |finding: Finding| {
            self.leaders_pairs()
                .filter(|pair| pair.finding() == finding)
                .map(|pair| pair.second.method)
                .join(", ")
        };
        let (close, cheaper) = (rivals(Finding::TooClose), rivals(Finding::Dearer));
        let (same, unmeasured) = (rivals(Finding::Same), rivals(Finding::Unmeasured));
        if self.measure.is_scripted() {
            "No model took part, so no method is named best.".into()
        } else if !self.has_enough_tasks() {
            format!("There are too few trials to name a winner: that takes {FEWEST_TASKS} tasks.")
        } else if self.best().is_some() {
            format!(
                "{} is the best: its lead over every other method is statistically significant.",
                leader.method
            )
        } else if !close.is_empty() {
            format!("Against {close} it is too close to call.")
        } else if !same.is_empty() {
            format!("No winner is named, since it costs the same as {same}, within 1%.")
        } else if !cheaper.is_empty() {
            format!(
                "No winner is named, since it costs more than {cheaper} and is not right \
                 significantly more often."
            )
        } else if !unmeasured.is_empty() {
            "No winner is named, since not every method's cost is known in full.".into()
        } else {
            "No method is known to have got every task right, so none is named best.".into()
        }
    }

    /// With fewer, an interval spans orders of magnitude and tells nothing.
    pub(super) fn has_enough_tasks(&self) -> bool {
        self.by_method.first().is_some_and(|leader| leader.tasks.len() >= FEWEST_TASKS)
    }

    /// The leader's pairs come first.
    pub(super) fn table(&self) -> TableBuilder<'_, impl Sized> {
        let mut pairs = Table::of(&self.pairs)
            .text("A", |pair| pair.first.method)
            .text("B", |pair| pair.second.method)
            .number("A / B", |pair| times(pair.ratio.map(|(ratio, _)| ratio)))
            .number("Interval", |pair| {
                pair.ratio
                    .map_or(NONE.into(), |(_, ends)| ends.map(|end| times(Some(end))).join(" to "))
            })
            .number("Success, A and B", |pair| {
                format!("{} and {}", percent(pair.first.success()), percent(pair.second.success()))
            })
            .text("Finding", |pair| {
                let cheaper =
                    if self.measure == Measure::Returned { "returns less" } else { "costs less" };
                match pair.finding() {
                    Finding::TooFew => "too few trials".into(),
                    Finding::TooClose => "too close to call".into(),
                    Finding::Same => "the same".into(),
                    Finding::Unmeasured => "a cost is not known in full".into(),
                    Finding::Cheaper => format!("A {cheaper}"),
                    Finding::MoreCorrect => "A is right more often".into(),
                    Finding::Dearer => format!("B {cheaper}"),
                }
            });
        pairs.table.terminal_rows = 10.max(self.by_method.len().saturating_sub(1));
        pairs
    }

    fn leaders_pairs(&self) -> impl Iterator<Item = &Pair<'a>> {
        self.pairs.iter().take(self.by_method.len().saturating_sub(1))
    }
}

impl Pair<'_> {
    fn finding(&self) -> Finding {
        match self.ratio {
            _ if self.first.tasks.len() < FEWEST_TASKS => Finding::TooFew,
            _ if self.more_correct => Finding::MoreCorrect,
            Some((_, ends)) if ends.iter().all(|end| (end - 1.0).abs() < SAME) => Finding::Same,
            Some((_, [_, high])) if high < 1.0 => Finding::Cheaper,
            Some((_, [low, _])) if low > 1.0 => Finding::Dearer,
            Some(_) => Finding::TooClose,
            None => Finding::Unmeasured,
        }
    }

    fn is_won(&self) -> bool {
        matches!(self.finding(), Finding::Cheaper | Finding::MoreCorrect)
    }
}
