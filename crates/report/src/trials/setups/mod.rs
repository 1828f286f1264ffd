//! The report on set-ups: each against the baseline, on the same tasks.

mod causes;
mod difference;
mod verdict;

use std::collections::BTreeMap;

use itertools::Itertools;

use super::method_trials::{Measure, MethodTrials, is_capability};
use crate::document::{Document, Table};
use crate::figures::{NONE, tenths};
use crate::stats;
use base::text::{plural, with_commas};
use causes::Cause;
use difference::{Comparison, DEALS, Difference};
use results::trials::{Grade, Trial};
use results::{Grid, Row};
use usage::accounting::Amount;
use verdict::Cost;

/// A cause of less than this share of the baseline's cost gets no row of its own.
const LEAST_SHOWN: f64 = 0.001;

const EXPLANATION: &str = "Costs are per task, as if no earlier trial had warmed the prompt cache. An \
     interval holds the true change on these tasks at least 95 times in 100. Turns is the cost of \
     sending the same context more or fewer times.";

pub(super) struct Findings {
    /// A paragraph for each set-up, and any advice.
    pub conclusions: Vec<String>,
    pub sections: Document,
    /// Some set-up is dearer or worse than the baseline.
    pub regressed: bool,
}

/// A set-up beside the baseline.
struct Rival<'a> {
    trials: &'a MethodTrials<'a>,
    comparison: Comparison,
    difference: Difference,
    /// Each is a mean over tasks.
    causes: BTreeMap<Cause, f64>,
    /// If no task is, a trial counts as solved when the agent finished.
    is_graded: bool,
    /// The invalid trials in which the agent did work: the baseline's, and its own.
    paid_invalid: [usize; 2],
}

/// `names` are the run's set-ups, the baseline first, and `trials` is its `--trials`.
pub(super) fn findings(rows: &[&Trial], names: &[&str], trials: u32) -> Findings {
    let counted = rows.iter().copied().filter(|row| row.has_result() && !is_capability(row));
    let counted = Vec::from_iter(counted.filter(|row| row.usage.is_some_and(|it| it.total() > 0)));
    let is_priced = counted.iter().all(|row| row.cold_cost_usd > Some(0.0));
    let measure = if is_priced { Measure::ColdCost } else { Measure::Tokens };
    let mut grid = Grid::of(counted).on_common_tasks().methods;
    let all = names
        .iter()
        .filter_map(|method| Some(MethodTrials { method, tasks: grid.remove(method)? }));
    let all = Vec::from_iter(all);
    let absent = names.iter().filter(|name| all.iter().all(|it| it.method != **name));
    let absent =
        absent.map(|name| format!("Nothing can be said of {name}, which has no trial to compare."));

    let mut sections = Document::default();
    let Some((baseline, others)) = all.split_first().filter(|(first, _)| first.method == names[0])
    else {
        let conclusions = vec![format!(
            "Nothing can be concluded: no task has a result with {} and each other set-up.",
            names[0]
        )];
        return Findings { conclusions, sections, regressed: false };
    };
    let rivals = Vec::from_iter(
        others.iter().map(|it| Rival::of(baseline, it, others.len(), measure, rows)),
    );
    summary(&mut sections, baseline, &rivals, measure);
    rivals.iter().for_each(|rival| rival.write_causes(&mut sections, measure));
    if !rivals.is_empty() {
        sections.paragraph(EXPLANATION);
    }
    sections.details(|out| by_task(out, &all, measure));

    let alone = (names.len() == 1)
        .then(|| format!("There is no other set-up to compare {} with.", names[0]));
    let conclusions = (rivals.iter().map(|rival| rival.sentence(baseline, measure)))
        .chain(absent)
        .chain(alone)
        .chain(verdict::advice(&rivals, &all, trials))
        .chain(all.iter().flat_map(verdict::unused));
    let regressed = rivals.iter().any(|it| it.cost() == Cost::More || it.difference.is_worse);
    Findings { conclusions: conclusions.collect(), sections, regressed }
}

impl<'a> Rival<'a> {
    fn of(
        baseline: &MethodTrials,
        trials: &'a MethodTrials<'a>,
        rivals: usize,
        measure: Measure,
        rows: &[&Trial],
    ) -> Self {
        let pairs = || {
            baseline.tasks.values().zip(trials.tasks.values()).map(|(one, other)| [&one[..], other])
        };
        let sample = |row: &&Trial| difference::Trial {
            cost: measure.of(row).unwrap_or_default(),
            is_solved: matches!(row.outcome, Grade::Correct | Grade::Ungraded),
        };
        let tasks = pairs().map(|sides| sides.map(|rows| rows.iter().map(sample).collect()));
        let comparison = Comparison { tasks: tasks.collect(), rivals };
        let cost: fn(Amount) -> f64 =
            if measure == Measure::ColdCost { |it| it.usd } else { |it| it.billed as f64 };
        let mut causes = BTreeMap::new();
        for (cause, amount) in pairs().flat_map(|sides| causes::of_task(sides, cost)) {
            *causes.entry(cause).or_default() += amount / trials.tasks.len() as f64;
        }
        let paid_invalid = [baseline.method, trials.method].map(|name| {
            rows.iter()
                .filter(|row| row.method == name && row.is_invalid() && row.requests > Some(0))
                .count()
        });
        let is_graded = baseline
            .trials()
            .chain(trials.trials())
            .any(|row| matches!(row.outcome, Grade::Correct | Grade::Wrong))
            || baseline.trials().chain(trials.trials()).all(Trial::is_graded);
        Self {
            trials,
            difference: comparison.difference(DEALS),
            comparison,
            causes,
            is_graded,
            paid_invalid,
        }
    }

    fn write_causes(&self, out: &mut Document, measure: Measure) {
        let [before, after] = self.comparison.means(|trial| trial.cost);
        let unit = if measure == Measure::ColdCost { 1e-4 } else { 1.0 };
        let shown = self
            .causes
            .iter()
            .filter(|(_, amount)| amount.abs() >= (before * LEAST_SHOWN).max(unit));
        let shown = shown.sorted_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let mut rows = Vec::from_iter(shown.map(|(cause, it)| (cause.name(), (it / unit).round())));
        // In units of the last digit, so that the column adds up as it is printed.
        let total = ((after - before) / unit).round();
        let rest = total - rows.iter().map(|(_, units)| units).sum::<f64>();
        if rows.is_empty() {
            return;
        }
        rows.extend((rest != 0.0).then(|| ("the rest".into(), rest)));
        rows.push(("total".into(), total));
        let sign = |units: f64| if units < 0.0 { "-" } else { "+" };
        let amount = |units: f64| match measure {
            Measure::ColdCost => format!("${:.4}", units.abs() * unit),
            _ => with_commas(units.abs() as u64),
        };
        let table = Table::of(&rows)
            .text("Cause", |(name, _)| name)
            .number(
                if measure == Measure::ColdCost { "Per task" } else { "Tokens per task" },
                |(_, it)| format!("{}{}", sign(*it), amount(*it)),
            )
            .number("Of the baseline", |(_, units)| {
                format!("{:+.1}%", units * unit / before * 100.0)
            });
        let doubt = if self.cost() == Cost::Unknown { ", which may be chance" } else { "" };
        out.section(format!("Causes of the difference with {}{doubt}", self.trials.method), table);
    }
}

fn summary(out: &mut Document, baseline: &MethodTrials, rivals: &[Rival], measure: Measure) {
    let rows = Vec::from_iter(
        [(baseline, None)]
            .into_iter()
            .chain(rivals.iter().map(|it| (it.trials, Some(&it.difference)))),
    );
    let per_task = |trials: &MethodTrials| trials.mean(|row| measure.of(row));
    let per_solved =
        |trials: &MethodTrials| Some(per_task(trials)? / trials.success().filter(|it| *it > 0.0)?);
    let sign = |ratio: f64| if ratio < 1.0 { "-" } else { "+" };
    let change = |ratio: Option<f64>, interval: Option<[f64; 2]>| {
        let Some(ratio) = ratio else { return NONE.to_owned() };
        let (size, ends) = verdict::percents(ratio, interval);
        let ends = interval.map(|it| it.map(sign)).zip(ends);
        let ends = ends.map(|([from, to], [low, high])| format!(" ({from}{low} to {to}{high})"));
        format!("{}{size}%{}", sign(ratio), ends.unwrap_or_default())
    };
    // As for the costs, the interval is for these tasks, so every trial narrows it.
    let solved = |trials: &MethodTrials| {
        let graded = trials.trials().filter(|row| row.is_graded());
        match stats::success(&Vec::from_iter(
            graded.map(|row| (usize::from(row.outcome == Grade::Correct), 1)),
        )) {
            Some((_, [low, high])) => {
                format!("{} ({:.0} to {:.0}%)", trials.score(), low * 100.0, high * 100.0)
            }
            None => NONE.into(),
        }
    };
    let table = Table::of(&rows)
        .text("Set-up", |(trials, _)| trials.method)
        .number("Solved", |(trials, _)| solved(trials))
        .number(if measure == Measure::ColdCost { "Cost" } else { "Tokens" }, |(trials, _)| {
            measure.show()(per_task(trials))
        })
        .number("Change", |(_, it)| change(it.map(|it| it.per_task), it.and_then(|it| it.interval)))
        .number("Per solved", |(trials, _)| measure.show()(per_solved(trials)))
        .number("Change", |(trials, it)| {
            let ratio = it
                .and(per_solved(trials))
                .zip(per_solved(baseline))
                .map(|(ours, theirs)| ours / theirs);
            change(ratio, it.and_then(|it| it.per_solved_interval))
        })
        .number("Turns", |(trials, _)| tenths(trials.mean(|row| row.requests.map(f64::from))));
    out.section(
        format!(
            "Mean per task, over the {} that every set-up has a result for",
            plural(baseline.tasks.len(), "task")
        ),
        table,
    );
}

fn by_task(out: &mut Document, all: &[MethodTrials], measure: Measure) {
    let tasks = Vec::from_iter(all[0].tasks.keys());
    let table = all.iter().fold(Table::of(&tasks).text("Task", |(id, _)| id), |table, trials| {
        table.number(trials.method, |task| {
            let rows = &trials.tasks[*task];
            let one =
                MethodTrials { method: trials.method, tasks: [(**task, rows.clone())].into() };
            format!("{} ({})", measure.show()(one.mean(|row| measure.of(row))), one.score())
        })
    });
    out.section("By task: the mean cost, and the trials solved", table);
}
