//! Which trials are compared, and how the methods stand over them.

use std::cmp::Ordering;

use itertools::Itertools;

use crate::figures::{NONE, Show, dollars, tokens};
use crate::stats::mean;
use base::method_names::WEB_SEARCH;
use results::trials::{CAPABILITY, Grade, Trial};
use results::{Cells, Grid, Row};

pub(super) fn is_capability(row: &Trial) -> bool {
    row.tier.as_deref() == Some(CAPABILITY)
}

/// What methods are ranked on. None depends on which trial happened to warm the provider's cache,
/// as billed dollars do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Measure {
    /// No model took part.
    Modelled,
    /// The same, in tokens.
    Returned,
    /// The model has no price.
    Tokens,
    ColdCost,
}

impl Measure {
    pub(super) fn for_rows(rows: &[&Trial]) -> Self {
        if rows.iter().all(|row| row.requests.is_none()) {
            let is_priced = rows.iter().all(|row| row.modelled_usd.is_some());
            if is_priced { Measure::Modelled } else { Measure::Returned }
        } else if rows.iter().all(|row| row.cold_cost_usd.is_some() || !row.is_graded()) {
            Measure::ColdCost
        } else {
            Measure::Tokens
        }
    }

    pub(super) fn of(self, row: &Trial) -> Option<f64> {
        match self {
            Measure::Modelled => row.modelled_usd,
            Measure::Returned if row.has_unseen_results() => None,
            Measure::Returned => row.metered(row.returned()),
            Measure::Tokens => Some(row.usage?.total() as f64),
            Measure::ColdCost => row.cold_cost_usd,
        }
    }

    pub(super) fn is_scripted(self) -> bool {
        matches!(self, Measure::Modelled | Measure::Returned)
    }

    /// The nearest measure in tokens.
    pub(super) fn in_tokens(self) -> Self {
        if self.is_scripted() { Measure::Returned } else { Measure::Tokens }
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Measure::Modelled => "Modelled cost",
            Measure::Returned => "Tokens returned",
            Measure::Tokens => "Tokens",
            Measure::ColdCost => "Cold cost",
        }
    }

    pub(super) fn show(self) -> Show {
        if matches!(self, Measure::ColdCost | Measure::Modelled) { dollars } else { tokens }
    }
}

/// One method's trials on a set of tasks.
pub(super) struct MethodTrials<'a> {
    pub method: &'a str,
    pub tasks: Cells<'a, Trial>,
}

impl<'a> MethodTrials<'a> {
    pub(super) fn trials(&self) -> impl Iterator<Item = &'a Trial> {
        self.tasks.values().flatten().copied()
    }

    /// The correct and the graded trials of each task that has any.
    pub(super) fn scores(&self) -> Vec<(usize, usize)> {
        let count =
            |rows: &[&Trial], keep: fn(&Trial) -> bool| rows.iter().filter(|row| keep(row)).count();
        let scores = self.tasks.values().map(|rows| {
            (count(rows, |row| row.outcome == Grade::Correct), count(rows, Trial::is_graded))
        });
        scores.filter(|(_, graded)| *graded > 0).collect()
    }

    /// "9/10".
    pub(super) fn score(&self) -> String {
        match self.scores().iter().fold((0, 0), |sum, score| (sum.0 + score.0, sum.1 + score.1)) {
            (_, 0) => NONE.into(),
            (correct, graded) => format!("{correct}/{graded}"),
        }
    }

    /// "9 of 10".
    pub(super) fn right(&self) -> String {
        self.score().replace('/', " of ")
    }

    pub(super) fn success(&self) -> Option<f64> {
        mean(self.scores().iter().map(|(correct, graded)| *correct as f64 / *graded as f64))
    }

    pub(super) fn all_correct(&self) -> bool {
        self.trials().all(|row| row.outcome == Grade::Correct)
    }

    /// Each task's mean over its trials. `None` if any trial lacks the figure.
    pub(super) fn per_task(&self, figure: impl Fn(&Trial) -> Option<f64>) -> Option<Vec<f64>> {
        let of_task = |rows: &Vec<&Trial>| {
            Some(rows.iter().map(|row| figure(row)).sum::<Option<f64>>()? / rows.len() as f64)
        };
        self.tasks.values().map(of_task).collect()
    }

    /// The mean over tasks, so that each task weighs the same.
    pub(super) fn mean(&self, figure: impl Fn(&Trial) -> Option<f64>) -> Option<f64> {
        mean(self.per_task(figure)?)
    }
}

/// The methods over the tasks that all of them have a graded trial of: most correct first, then
/// cheapest. With nothing graded, over the ungraded tasks.
pub(super) fn ranked<'a>(
    rows: impl Iterator<Item = &'a Trial> + Clone,
    measure: Measure,
) -> Vec<MethodTrials<'a>> {
    let mut by_method = on_common_tasks(rows.clone().filter(|row| row.is_graded()));
    // A failure is a grade even where no answer can be judged, and must not be all that is ranked.
    let attempted = rows.filter(|row| row.has_result());
    if by_method.len() < attempted.clone().map(|row| &row.method).unique().count() {
        by_method = on_common_tasks(attempted.clone());
    }
    // Tasks with no address are for a search alone, which must not keep the others from a ranking.
    if by_method.is_empty() {
        by_method = on_common_tasks(attempted.filter(|row| row.method != WEB_SEARCH));
    }
    let rank = |method_trials: &MethodTrials| {
        let failed =
            |row: &Trial| Some(f64::from(row.is_graded() && row.outcome != Grade::Correct));
        (method_trials.mean(failed), method_trials.mean(|row| measure.of(row)))
    };
    let order = |a: &MethodTrials, b: &MethodTrials| {
        rank(a).partial_cmp(&rank(b)).unwrap_or(Ordering::Equal)
    };
    by_method.into_iter().sorted_by(order).collect()
}

fn on_common_tasks<'a>(rows: impl Iterator<Item = &'a Trial>) -> Vec<MethodTrials<'a>> {
    let methods = Grid::of(rows).on_common_tasks().methods;
    methods.into_iter().map(|(method, tasks)| MethodTrials { method, tasks }).collect()
}
