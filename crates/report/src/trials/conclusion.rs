//! The opening of a run's report, in words that a reader can repeat aloud.

use itertools::Itertools;

use super::method_trials::{Measure, MethodTrials, is_capability};
use super::verdict::Comparison;
use crate::document::Document;
use base::method_names::WEB_FETCH;
use base::text::{Named, plural, shortened};
use results::trials::{Grade, Trial};
use results::{Grid, Row};

/// "reader cost 18% less than w3m; both got 10 of 10.", and what may be made of that.
pub(super) fn of(
    by_method: &[MethodTrials],
    measure: Measure,
    comparison: &Comparison,
    caveats: impl Iterator<Item = String>,
    with_model: &[&str],
) -> String {
    let [leader, others @ ..] = by_method else {
        return "No method is ranked: there is no task that all of them attempted.".into();
    };
    let Some(next) = others.first() else {
        let cost = measure.show()(leader.mean(|row| measure.of(row)));
        let cost = match measure {
            Measure::Modelled => format!("a modelled cost of {cost}"),
            Measure::ColdCost => format!("a cost of {cost}"),
            Measure::Returned | Measure::Tokens => format!("{cost} tokens"),
        };
        return format!(
            "{} {}, at {cost} a task. There is no other method to compare it with.",
            leader.method,
            score(leader)
        );
    };
    if leader.success() == Some(0.0) {
        return format!(
            "No method got any of {} right, so none is ranked.",
            plural(leader.tasks.len(), "task")
        );
    }
    // Whoever has Claude Code has WebFetch, so that is the method to beat. And where both of the
    // first two are our own reader, the best of the other tools is.
    let is_reader =
        |method_trials: &MethodTrials| ["reader", "reader-full"].contains(&method_trials.method);
    let rival = others.iter().find(|it| !is_reader(it)).filter(|_| is_reader(leader));
    let usual = others.iter().find(|method_trials| method_trials.method == WEB_FETCH);
    let compared = rival.into_iter().chain([next]).chain(usual).unique_by(|it| it.method);
    let compared = compared.map(|other| against(leader, other, measure));
    let unseen = [leader, next].into_iter().filter(|it| with_model.contains(&it.method));
    let unseen = unseen.map(|it| format!("That leaves out what {} paid its own model.", it.method));
    let label = if measure == Measure::Modelled { "By modelled cost, " } else { "" };
    label.to_owned()
        + &compared.chain(unseen).chain(caveats).chain([comparison.judgement()]).join(" ")
}

fn against(leader: &MethodTrials, other: &MethodTrials, measure: Measure) -> String {
    let [ours, theirs] =
        [leader, other].map(|method_trials| method_trials.mean(|row| measure.of(row)));
    let [verb, less, more, same] = match measure {
        Measure::Modelled | Measure::ColdCost => ["cost", "less than", "more than", "the same as"],
        _ => ["used", "fewer tokens than", "more tokens than", "as many tokens as"],
    };
    let percent = ours.zip(theirs).map(|(ours, theirs)| ((ours / theirs - 1.0) * 100.0).round());
    let difference = match percent.filter(|percent| percent.is_finite()) {
        Some(0.0) => format!("{verb} {same}"),
        Some(percent @ ..0.0) => format!("{verb} {}% {less}", percent.abs().min(99.0)),
        Some(percent) => format!("{verb} {percent}% {more}"),
        None => "has no cost to compare with".into(),
    };
    let scores = match [leader, other].map(score) {
        [ours, theirs] if ours != theirs => format!("it {ours}, and {} {theirs}", other.method),
        [both, _] if leader.success().is_some() => format!("both {both}"),
        _ => "neither was graded".into(),
    };
    format!("{} {difference} {}; {scores}.", leader.method, other.method)
}

fn score(method_trials: &MethodTrials) -> String {
    method_trials
        .success()
        .map_or("was not graded".into(), |_| format!("got {}", method_trials.right()))
}

/// Such a task may be out of date, or its site down. `noun` is what a condition is called.
pub(super) fn failed_everywhere(out: &mut Document, rows: &[&Trial], noun: &str) {
    let tasks = rows.iter().filter(|row| row.has_result()).into_group_map_by(|row| &row.task);
    let failed = tasks.into_iter().sorted_by_key(|(task, _)| *task).filter_map(|(task, rows)| {
        if rows.iter().any(|row| matches!(row.outcome, Grade::Correct | Grade::Ungraded)) {
            return None;
        }
        let reasons = rows.iter().map(|row| row.reason.as_deref().unwrap_or(row.outcome.name()));
        let (commonest, _) = reasons.counts().into_iter().max_by_key(|(why, n)| (*n, *why))?;
        let tier = if is_capability(rows[0]) { " (not ranked)" } else { "" };
        Some(format!("{task}{tier}: {}", shortened(commonest, 200)))
    });
    let is_alone = rows.iter().map(|row| &row.method).all_equal();
    let heading =
        if is_alone { "Failed tasks" } else { &format!("Tasks that every {noun} failed") };
    out.short_list(heading, failed.collect());
}

/// Who can do each of the tasks that are not ranked.
pub(super) fn capabilities(out: &mut Document, rows: &[&Trial]) {
    let solved = rows.iter().filter(|row| is_capability(row) && row.outcome == Grade::Correct);
    let methods = Grid::of(solved.copied()).methods;
    let pairs =
        methods.iter().flat_map(|(method, tasks)| tasks.keys().map(|(task, _)| (*task, *method)));
    let tasks = pairs.into_group_map().into_iter().sorted();
    let lines = tasks.map(|(task, methods)| format!("{task}: {}", methods.join(", ")));
    out.short_list("Capability tasks (not ranked), and who solved them", lines.collect());
}
