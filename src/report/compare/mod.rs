//! What changed between two results folders, and whether any of it is a regression.

mod sides;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::document::{Document, Table};
use super::figures::{NONE, percent, tokens};
use super::stats::mean;
use crate::bench::folder::Folder;
use crate::text::plural;
use sides::{Change, Side, pair};

/// How much worse B may be, as shares.
pub(crate) struct Thresholds {
    pub tokens: f64,
    pub coverage: f64,
}

fn growth([before, after]: [Option<f64>; 2]) -> Option<f64> {
    Some(after? / before.filter(|before| *before > 0.0)? - 1.0)
}

fn signed(share: Option<f64>) -> String {
    share.map_or(NONE.into(), |share| format!("{:+.1}%", share * 100.0))
}

/// The report, and whether it found a regression.
pub(crate) fn document(folders: [&Folder; 2], thresholds: &Thresholds) -> Result<(Document, bool)> {
    let [a, b] = [Side::read(folders[0])?, Side::read(folders[1])?];
    ensure!(
        folders[0].required_kind()? == folders[1].required_kind()?,
        "the folders were made by different commands"
    );
    if a.rows().next().is_some() && b.rows().next().is_some() {
        ensure!(
            a.has_model() == b.has_model(),
            "only one of the runs had a model, so their tokens cannot be compared"
        );
        let [ours, theirs] = [&a, &b].map(|side| side.names(|row| row.tokenizer.as_deref()));
        ensure!(
            a.has_model() || ours == theirs,
            "the tokens were counted with {ours} and with {theirs}, so they cannot be compared"
        );
    }
    let (changes, left_out) = pair(&a, &b);
    ensure!(
        !changes.is_empty(),
        "the folders have no method on the same version of a task in common"
    );

    let mut regressions = Vec::new();
    let mut rise = |name: String, what: &str, figures: [Option<f64>; 2]| {
        if growth(figures).is_some_and(|growth| growth > thresholds.tokens + 1e-9) {
            regressions.push(format!(
                "{name}: {what} rose from {} to {} ({})",
                tokens(figures[0]),
                tokens(figures[1]),
                signed(growth(figures))
            ));
        }
    };
    let mut methods = Vec::new();
    for group in changes.chunk_by(|one, other| one.method == other.method) {
        // A failure is cheap, so mending one must not count as a rise.
        let both: Vec<&Change> = group
            .iter()
            .filter(|change| change.tokens().iter().all(Option::is_some) && !change.is_mended())
            .collect();
        let over = |figure: &dyn Fn(&Change) -> [Option<f64>; 2]| {
            [0, 1].map(|side| mean(both.iter().filter_map(|change| figure(change)[side])))
        };
        let (total, definitions) =
            (over(&|change| change.tokens()), over(&|change| change.mean(|row| row.definitions)));
        rise(group[0].method.into(), "tokens", total);
        rise(group[0].method.into(), "tool definitions", definitions);
        // An agent's single task varies twofold by chance; without a model there is no chance.
        for change in both.iter().filter(|_| !a.has_model() && both.len() > 1) {
            rise(change.name(), "tokens", change.tokens());
        }
        methods.push((group[0].method, both.len(), total, definitions));
    }
    for change in &changes {
        if change.is_lost() {
            regressions.push(format!(
                "{}: no longer solved ({})",
                change.name(),
                change.outcomes(1)
            ));
        } else if let [Some(before), Some(now)] = change.mean(|row| row.coverage)
            && before - now > thresholds.coverage
        {
            regressions.push(format!(
                "{}: coverage fell from {} to {}",
                change.name(),
                percent(Some(before)),
                percent(Some(now))
            ));
        }
    }

    let regressed = !regressions.is_empty();
    let mut out = Document::new(format!(
        "agent-bench compare: {} (A) and {} (B)",
        folders[0].path().display(),
        folders[1].path().display()
    ));
    if regressed {
        out.paragraph(format!("B has {}.", plural(regressions.len(), "regression")));
        out.list(regressions);
    } else {
        out.paragraph(format!(
            "No regression: nothing that was solved is lost, and no rise in tokens is past the threshold of {}.",
            percent(Some(thresholds.tokens))
        ));
    }
    let table = Table::of(&methods)
        .text("Method", |method| method.0.into())
        .number("Tasks", |method| method.1.to_string())
        .number("Tokens in A", |method| tokens(method.2[0]))
        .number("in B", |method| tokens(method.2[1]))
        .number("Change", |method| signed(growth(method.2)))
        .number("Definitions in A", |method| tokens(method.3[0]))
        .number("in B", |method| tokens(method.3[1]));
    out.heading("Methods, mean per task");
    out.table(table.build());
    details(&mut out, &changes, [a.versions(), b.versions()], left_out);
    Ok((out, regressed))
}

fn details(
    out: &mut Document,
    changes: &[Change],
    [before, after]: [BTreeMap<String, String>; 2],
    left_out: Vec<String>,
) {
    let moved = |change: &&Change| {
        change.outcomes(0) != change.outcomes(1)
            || growth(change.tokens()).is_some_and(|growth| growth.abs() >= 0.01)
    };
    let moved: Vec<&Change> = changes.iter().filter(moved).collect();
    if !moved.is_empty() {
        let table = Table::of(&moved)
            .text("What", |change| change.name())
            .text("Outcome in A", |change| change.outcomes(0))
            .text("in B", |change| change.outcomes(1))
            .number("Tokens in A", |change| tokens(change.tokens()[0]))
            .number("in B", |change| tokens(change.tokens()[1]))
            .number("Change", |change| signed(growth(change.tokens())));
        out.heading("Tasks whose outcome changed, or whose tokens moved by 1% or more");
        out.table(table.build());
    }
    let differing = before.iter().filter_map(|(what, old)| {
        Some(format!("{what}: {old} → {}", after.get(what).filter(|new| *new != old)?))
    });
    for (heading, lines) in
        [("Versions that changed", differing.collect()), ("Not compared", left_out)]
    {
        if !lines.is_empty() {
            out.heading(heading);
            out.list(lines);
        }
    }
}
