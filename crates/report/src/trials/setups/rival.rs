//! One set-up beside the baseline, and what its trials show.

use std::collections::BTreeMap;

use super::causes::{self, Cause};
use super::difference::{Comparison, DEALS, Difference, Sample};
use crate::stats::mean;
use crate::trials::method_trials::{Measure, MethodTrials};
use results::trials::{Grade, Trial};
use results::{Grid, Row};
use usage::accounting::Amount;

/// Within this share of the baseline's cost, a set-up costs about the same.
const SAME: f64 = 0.01;
/// Two shares that differ by less are the same.
const ROUNDING: f64 = 1e-9;

pub(super) struct Rival<'a> {
    /// The baseline's trials and its own, on the tasks that both have a result for.
    pub sides: [MethodTrials<'a>; 2],
    pub comparison: Comparison,
    /// `None` if there is no such task.
    pub difference: Option<Difference>,
    /// Each is a mean over tasks.
    pub causes: BTreeMap<Cause, f64>,
    /// If no task is, a trial counts as solved when the agent finished.
    pub is_graded: bool,
    /// For each side, the attempts after which the check hung or crashed. Such a one is `invalid`.
    pub broken: [usize; 2],
    /// Counted as failures, those would make it worse beyond chance: it is its work that breaks them.
    pub breaks_checks: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cost {
    Less,
    More,
    Same,
    Unknown,
}

impl<'a> Rival<'a> {
    /// `rivals` is how many set-ups are compared with this baseline.
    pub(super) fn of(
        baseline: &MethodTrials<'a>,
        own: &MethodTrials<'a>,
        attempts: &'a [Trial],
        rivals: usize,
        measure: Measure,
    ) -> Self {
        let names = [baseline.method, own.method];
        let paired = |rows: Vec<&'a Trial>| {
            let mut grid = Grid::of(rows).on_common_tasks().methods;
            let is_pair = grid.len() == 2;
            let mut tasks = |method| grid.remove(method).filter(|_| is_pair).unwrap_or_default();
            names.map(|method| MethodTrials { method, tasks: tasks(method) })
        };
        let compare = |sides: &[MethodTrials; 2]| {
            let sample = |row: &&Trial| Sample {
                cost: measure.of(row).unwrap_or(f64::MIN_POSITIVE),
                is_solved: matches!(row.outcome, Grade::Correct | Grade::Ungraded),
            };
            let tasks = pairs(sides).map(|task| task.map(|rows| rows.iter().map(sample).collect()));
            let comparison = Comparison { tasks: tasks.collect(), rivals };
            let difference = (!comparison.tasks.is_empty()).then(|| comparison.difference(DEALS));
            (comparison, difference)
        };
        let results = || baseline.trials().chain(own.trials());
        let sides = paired(results().collect());
        let (comparison, difference) = compare(&sides);

        // An attempt that was made again counts here too, or a retry would hide what it did.
        let is_broken = |row: &&Trial| {
            row.is_invalid() && row.answer.is_some() && names.contains(&&*row.method)
        };
        let broken = names
            .map(|name| attempts.iter().filter(is_broken).filter(|it| it.method == name).count());
        let with_broken =
            || compare(&paired(results().chain(attempts.iter().filter(is_broken)).collect())).1;
        let breaks_checks = broken[1] > broken[0] && with_broken().is_some_and(|it| it.is_worse);

        let cost: fn(Amount) -> f64 =
            if measure == Measure::ColdCost { |it| it.usd } else { |it| it.billed as f64 };
        let mut causes = BTreeMap::new();
        for (cause, amount) in pairs(&sides).flat_map(|task| causes::of_task(task, cost)) {
            *causes.entry(cause).or_default() += amount / comparison.tasks.len() as f64;
        }
        let is_graded = results().any(|row| matches!(row.outcome, Grade::Correct | Grade::Wrong))
            || results().all(Trial::is_graded);
        Self { sides, comparison, difference, causes, is_graded, broken, breaks_checks }
    }

    pub(super) fn cost(&self) -> Cost {
        match self.difference.as_ref().and_then(|it| it.interval) {
            Some([low, high]) if low > 1.0 - SAME && high < 1.0 + SAME => Cost::Same,
            Some([_, high]) if high < 1.0 => Cost::Less,
            Some([low, _]) if low > 1.0 => Cost::More,
            _ => Cost::Unknown,
        }
    }

    /// How its share of solved trials stands to the baseline's.
    pub(super) fn solved(&self) -> std::cmp::Ordering {
        let [before, after] = self.comparison.success();
        if (after - before).abs() < ROUNDING {
            std::cmp::Ordering::Equal
        } else {
            after.total_cmp(&before)
        }
    }

    pub(super) fn is_worse(&self) -> bool {
        self.difference.as_ref().is_some_and(|it| it.is_worse)
    }

    /// It solves so many more that a solved task costs less.
    pub(super) fn earns_its_cost(&self) -> bool {
        let ([before, after], costs) =
            (self.comparison.success(), self.comparison.means(|it| it.cost));
        self.solved().is_gt() && costs[1] * before < costs[0] * after
    }

    pub(super) fn has_regressed(&self) -> bool {
        self.is_worse() || self.breaks_checks || self.cost() == Cost::More && !self.earns_its_cost()
    }

    /// It solves no more, and where both solve a task it saves less than half of its overall share.
    pub(super) fn saves_by_failing_sooner(&self) -> bool {
        let solved =
            |trials: &Vec<Sample>| mean(trials.iter().filter(|it| it.is_solved).map(|it| it.cost));
        let both =
            self.comparison.tasks.iter().filter_map(|[one, other]| solved(one).zip(solved(other)));
        let (theirs, ours) =
            both.fold((0.0, 0.0), |sums, costs| (sums.0 + costs.0, sums.1 + costs.1));
        let [before, after] = self.comparison.means(|it| it.cost);
        self.solved().is_le() && ours > theirs * (after / before).midpoint(1.0)
    }
}

fn pairs<'a>([one, other]: &'a [MethodTrials; 2]) -> impl Iterator<Item = [&'a [&'a Trial]; 2]> {
    one.tasks.values().zip(other.tasks.values()).map(|(one, other)| [&one[..], other])
}
