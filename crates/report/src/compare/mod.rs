//! What changed between two results folders, and whether any of it is a regression.

mod definitions;
mod sample;
mod sides;

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

use super::document::{Document, Table};
use super::figures::{NONE, percent, tokens};
use super::stats::mean;
use base::text::{Named, plural};
use definitions::Definitions;
use results::Folder;
use sides::{Change, Side, pair};

pub struct Thresholds {
    /// How much worse B may be, as shares.
    pub tokens: f64,
    pub coverage: f64,
    /// Compare the runs of two different agents too.
    pub across_agents: bool,
}

fn growth([before, after]: [Option<f64>; 2]) -> Option<f64> {
    Some(after? / before.filter(|before| *before > 0.0)? - 1.0)
}

fn signed(share: Option<f64>) -> String {
    share.map_or(NONE.into(), |share| format!("{:+.1}%", share * 100.0))
}

/// One method's means in A and in B.
struct MethodChange<'a> {
    method: &'a str,
    /// The tasks that the means are over.
    tasks: Vec<&'a Change<'a>>,
    tokens: [Option<f64>; 2],
    definitions: [Option<f64>; 2],
}

/// The report, and whether it found a regression.
pub fn document(folders: [&Folder; 2], thresholds: &Thresholds) -> Result<(Document, bool)> {
    ensure!(
        folders[0].required_kind()? == folders[1].required_kind()?,
        "the folders were made by different commands"
    );
    let [a, b] = [Side::read(folders[0])?, Side::read(folders[1])?];
    ensure_comparable(&a, &b, thresholds.across_agents)?;
    let (changes, left_out) = pair(&a, &b);
    let definitions = Definitions::of(&a, &b)?;
    // With no call in the baseline, the definitions are all that there is to compare.
    let has_no_calls = a.rows().next().is_none();
    if changes.is_empty() {
        ensure_started([&a, &b])?;
    }
    ensure!(
        !changes.is_empty() || definitions.is_some() && has_no_calls,
        "the folders have nothing in common: no method ran the same version of a task in both"
    );
    let methods: Vec<MethodChange> =
        changes.chunk_by(|one, other| one.method == other.method).map(MethodChange::of).collect();
    let rises = methods.iter().flat_map(|method| method.rises(thresholds, a.has_model()));
    let rises = rises.chain(definitions.iter().filter_map(|it| it.regression(thresholds.tokens)));
    let regressions: Vec<String> =
        rises.chain(changes.iter().filter_map(|change| loss(change, thresholds))).collect();

    let regressed = !regressions.is_empty();
    if !regressed {
        ensure_measured([&a, &b], &methods, definitions.is_some())?;
    }
    let [path_a, path_b] = folders.map(|folder| folder.path().display());
    let mut out = Document::new(format!("agent-bench compare: {path_a} (A) and {path_b} (B)"));
    if regressed {
        out.paragraph(format!("B has {}.", plural(regressions.len(), "regression")));
        out.list(None, regressions);
    } else {
        out.paragraph(format!(
            "No regression: B still solves what A solved, and tokens did not rise by more than \
             the threshold of {}.",
            percent(Some(thresholds.tokens))
        ));
    }
    if !left_out.is_empty() {
        out.paragraph(
            "That is only of what both folders ran. “Not compared” below lists the rest.",
        );
    }
    let [model_a, model_b] = [&a, &b].map(|side| side.names(|row| row.model.as_deref()));
    if model_a != model_b {
        out.paragraph(format!(
            "A ran on {model_a} and B on {model_b}, so a difference may come from the model \
             rather than the method."
        ));
    }
    let table = Table::of(&methods)
        .text("Method", |change| change.method)
        .number("Tasks", |change| change.tasks.len())
        .number("Tokens in A", |change| tokens(change.tokens[0]))
        .number("in B", |change| tokens(change.tokens[1]))
        .number("Change", |change| signed(growth(change.tokens)))
        .number("Definitions in A", |change| tokens(change.definitions[0]))
        .only_if(definitions.is_none())
        .number("in B", |change| tokens(change.definitions[1]))
        .only_if(definitions.is_none());
    out.section("Mean tokens per task", table);
    definitions.iter().for_each(|definitions| definitions.write(&mut out));
    details(&mut out, &changes, [&a.versions, &b.versions], left_out);
    Ok((out, regressed))
}

/// Fails for a method that was tried in B, and has worked on neither side.
fn ensure_started([a, b]: [&Side; 2]) -> Result<()> {
    match b.failing_methods().find(|(method, _)| !a.has_worked(method)) {
        None => Ok(()),
        Some((method, outcomes)) => {
            bail!(
                "{method} solved nothing in A or in B ({outcomes}), so there is nothing to compare"
            )
        }
    }
}

/// "No regression" must rest on all that the two runs were to measure, or a gate would pass a server
/// that never started, or a run that was cut short. A call that failed in A and works in B is a mend.
fn ensure_measured(
    sides @ [a, b]: [&Side; 2],
    methods: &[MethodChange],
    has_definitions: bool,
) -> Result<()> {
    ensure_started(sides)?;
    let mut tasks = methods.iter().flat_map(|method| &method.tasks);
    ensure!(
        tasks.any(|task| task.has_worked()) || has_definitions && !b.has_only_failures(),
        "no task was solved in both A and B, so there is nothing to compare"
    );
    let in_b = b.lacking.iter().cloned().chain(b.unmeasured());
    let in_a = a.lacking.iter().map(|what| format!("in A, {what}"));
    let lacking = Vec::from_iter(in_b.map(|what| format!("in B, {what}")).chain(in_a));
    let Some((first, others)) = lacking.split_first() else { return Ok(()) };
    let others =
        if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
    bail!("no regression was found, but not everything was measured: {first}{others}")
}

fn ensure_comparable(a: &Side, b: &Side, across_agents: bool) -> Result<()> {
    if a.rows().next().is_some() && b.rows().next().is_some() {
        ensure!(
            a.has_model() == b.has_model(),
            "only one of the runs had a model, so their tokens cannot be compared"
        );
        let [ours, theirs] = [a, b].map(|side| side.names(|row| row.agent.as_deref()));
        ensure!(
            ours == theirs || across_agents,
            "A was run with the agent {ours} and B with {theirs}, and each adds its own prompt to \
             the tokens; to compare them all the same, pass --across-agents"
        );
        let [ours, theirs] = [a, b].map(|side| side.names(|row| Some(row.tokenizer?.name())));
        ensure!(
            a.has_model() || ours == theirs,
            "the tokens were counted with {ours} and with {theirs}, so they cannot be compared"
        );
    }
    Ok(())
}

impl<'a> MethodChange<'a> {
    fn of(changes: &'a [Change]) -> Self {
        // A failure is cheap, so mending one must not count as a rise.
        let is_like_for_like =
            |change: &&Change| change.tokens().iter().all(Option::is_some) && !change.is_fixed();
        let tasks: Vec<&Change> = changes.iter().filter(is_like_for_like).collect();
        let over = |figure: fn(&Change) -> [Option<f64>; 2]| {
            [0, 1].map(|side| mean(tasks.iter().filter_map(|change| figure(change)[side])))
        };
        let (tokens, definitions) =
            (over(|change| change.tokens()), over(|change| change.mean(|row| row.definitions)));
        Self { method: changes[0].method, tasks, tokens, definitions }
    }

    /// A line for each figure that rose past the threshold.
    fn rises(&self, thresholds: &Thresholds, has_model: bool) -> Vec<String> {
        let mut lines = Vec::new();
        // An agent's single task varies twofold by chance; without a model there is no chance.
        if !has_model {
            let task_rise =
                |task: &&Change| rise(&task.name(), "tokens", task.tokens(), thresholds.tokens);
            lines.extend(self.tasks.iter().filter_map(task_rise));
        }
        // The mean of tasks that are already listed is no further regression.
        if lines.is_empty() {
            lines.extend(rise(self.method, "tokens", self.tokens, thresholds.tokens));
        }
        lines.extend(rise(self.method, "tool definitions", self.definitions, thresholds.tokens));
        lines
    }
}

/// A line for a figure that rose past the threshold.
fn rise(name: &str, what: &str, both: [Option<f64>; 2], threshold: f64) -> Option<String> {
    let ([before, now], by) = (both.map(tokens), signed(growth(both)));
    (growth(both)? > threshold + 1e-9)
        .then(|| format!("{name}: {what} rose from {before} to {now} ({by})"))
}

/// A line for a task that is no longer solved, or whose coverage fell past the threshold.
fn loss(change: &Change, thresholds: &Thresholds) -> Option<String> {
    if change.is_lost() {
        return Some(format!("{}: no longer solved ({})", change.name(), change.outcomes(1)));
    }
    let [before, now] = change.mean(|row| row.coverage);
    (before? - now? > thresholds.coverage).then(|| {
        format!("{}: coverage fell from {} to {}", change.name(), percent(before), percent(now))
    })
}

fn details(
    out: &mut Document,
    changes: &[Change],
    [before, after]: [&BTreeMap<String, String>; 2],
    left_out: Vec<String>,
) {
    let moved = |change: &&Change| {
        change.outcomes(0) != change.outcomes(1)
            || growth(change.tokens()).is_some_and(|growth| growth.abs() >= 0.01)
    };
    let moved: Vec<&Change> = changes.iter().filter(moved).collect();
    let table = Table::of(&moved)
        .text("What", |change| change.name())
        .text("Outcome in A", |change| change.outcomes(0))
        .text("in B", |change| change.outcomes(1))
        .number("Tokens in A", |change| tokens(change.tokens()[0]))
        .number("in B", |change| tokens(change.tokens()[1]))
        .number("Change", |change| signed(growth(change.tokens())));
    out.section("Tasks whose outcome changed, or whose tokens moved by 1% or more", table);
    let differing = before.iter().filter_map(|(what, old)| {
        Some(format!("{what}: {old} → {}", after.get(what).filter(|new| *new != old)?))
    });
    out.list(Some("Versions that changed"), differing.collect());
    out.list(Some("Not compared"), left_out);
}
