//! The tables of a report on set-ups.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::rival::{Cost, Rival};
use super::verdict::percents;
use crate::document::{Document, Table};
use crate::figures::{NONE, tenths};
use crate::stats;
use crate::trials::method_trials::{Measure, MethodTrials};
use base::text::{plural, with_commas};
use results::trials::Grade;

/// A cause of less than this share of the baseline's cost gets no row of its own.
const LEAST_SHOWN: f64 = 0.001;

pub(super) fn summary(
    out: &mut Document,
    baseline: &MethodTrials,
    rivals: &[&Rival],
    measure: Measure,
) {
    let others = rivals.iter().map(|rival| (&rival.sides[1], Some(*rival)));
    let rows = Vec::from_iter([(baseline, None)].into_iter().chain(others));
    let per_task = |trials: &MethodTrials| trials.mean(|row| measure.of(row));
    let per_solved =
        |trials: &MethodTrials| Some(per_task(trials)? / trials.success().filter(|it| *it > 0.0)?);
    let table = Table::of(&rows)
        .text("Set-up", |(trials, _)| trials.method)
        .number("Tasks", |(trials, _)| trials.tasks.len())
        .only_if(rows.iter().any(|(trials, _)| trials.tasks.len() < baseline.tasks.len()))
        .number("Solved", |(trials, _)| solved(trials))
        .number(if measure == Measure::ColdCost { "Cost" } else { "Tokens" }, |(trials, _)| {
            measure.show()(per_task(trials))
        })
        .number("Change", |(_, rival)| {
            let difference = rival.and_then(|rival| rival.difference.as_ref());
            difference.map_or(NONE.into(), |it| change(it.per_task, it.interval))
        })
        .number("Per solved", |(trials, _)| measure.show()(per_solved(trials)))
        .number("Change", |(_, rival)| {
            let shown = |Rival { sides: [before, after], difference, .. }: &Rival| {
                Some(change(
                    per_solved(after)? / per_solved(before)?,
                    difference.as_ref()?.per_solved_interval,
                ))
            };
            rival.and_then(shown).unwrap_or(NONE.into())
        })
        .number("Turns", |(trials, _)| tenths(trials.mean(|row| row.requests.map(f64::from))));
    out.section(format!("Mean per task, over {}", plural(baseline.tasks.len(), "task")), table);
}

/// "-12% (-18 to -5)".
pub(super) fn change(ratio: f64, interval: Option<[f64; 2]>) -> String {
    let sign = |ratio: f64| if ratio < 1.0 { "-" } else { "+" };
    let (size, ends) = percents(ratio, interval);
    let ends = interval.map(|it| it.map(sign)).zip(ends);
    let ends = ends.map(|([from, to], [low, high])| format!(" ({from}{low} to {to}{high})"));
    format!("{}{size}%{}", sign(ratio), ends.unwrap_or_default())
}

/// As for the costs, the interval is for these tasks, so every trial narrows it.
fn solved(trials: &MethodTrials) -> String {
    let graded = trials.trials().filter(|row| row.is_graded());
    let each = Vec::from_iter(graded.map(|row| (usize::from(row.outcome == Grade::Correct), 1)));
    stats::success(&each).map_or(NONE.into(), |(_, [low, high])| {
        format!("{} ({:.0} to {:.0}%)", trials.score(), low * 100.0, high * 100.0)
    })
}

pub(super) fn causes(out: &mut Document, rival: &Rival, measure: Measure) {
    let [before, after] = rival.comparison.means(|trial| trial.cost);
    let (title, unit) =
        if measure == Measure::ColdCost { ("Per task", 1e-4) } else { ("Tokens per task", 1.0) };
    let is_shown = |amount: f64| amount.abs() >= (before * LEAST_SHOWN).max(unit);
    let shown = rival.causes.iter().filter(|(_, amount)| is_shown(**amount));
    let shown = shown.sorted_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    // Each also in units of its last digit, so that the column adds up as it is printed.
    let row = |name: String, amount: f64| (name, amount, (amount / unit).round());
    let mut rows = Vec::from_iter(shown.map(|(cause, amount)| row(cause.name(), *amount)));
    if rows.is_empty() {
        return;
    }
    let total = row("total".into(), after - before);
    let rest = total.2 - rows.iter().map(|(.., units)| units).sum::<f64>();
    rows.extend((rest != 0.0).then(|| row("the rest".into(), rest * unit)));
    rows.push(total);
    let amount = |units: f64| {
        let size = if unit < 1.0 {
            format!("${:.4}", units.abs() * unit)
        } else {
            with_commas(units.abs() as u64)
        };
        format!("{}{size}", if units < 0.0 { "-" } else { "+" })
    };
    let table = Table::of(&rows)
        .with_total()
        .text("Cause", |(name, ..)| name)
        .number(title, |(.., units)| amount(*units))
        .number("Of the baseline", |(_, amount, _)| format!("{:+.1}%", amount / before * 100.0));
    let doubt = if rival.cost() == Cost::Unknown { ", which may be chance" } else { "" };
    out.section(format!("Causes of the difference with {}{doubt}", rival.sides[1].method), table);
}

pub(super) fn by_task(out: &mut Document, all: &[MethodTrials], measure: Measure) {
    let tasks =
        Vec::from_iter(BTreeSet::from_iter(all.iter().flat_map(|it| it.tasks.keys().copied())));
    let table = all.iter().fold(Table::of(&tasks).text("Task", |(id, _)| id), |table, trials| {
        table.number(trials.method, |task| {
            let Some(rows) = trials.tasks.get(task) else { return NONE.into() };
            let one = MethodTrials { method: trials.method, tasks: [(*task, rows.clone())].into() };
            format!("{} ({})", measure.show()(one.mean(|row| measure.of(row))), one.score())
        })
    });
    out.section("By task: the mean cost, and the trials solved", table);
}
