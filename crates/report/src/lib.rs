//! Reports, drawn from stored rows and from the summary of `usage`, with nothing that runs.
//!
//! Each report builds a [`Document`] of paragraphs, tables and charts, in which all text is inert.
//! [`terminal`], `markdown` and [`html`] render one. [`publish`] does both for a results folder.

mod calls;
pub mod charts;
pub mod compare;
pub mod csv;
pub mod document;
mod excerpt;
pub mod export;
pub mod figures;
pub mod html;
mod markdown;
mod modelling;
mod pages;
mod recordings;
mod stats;
mod steps;
pub mod terminal;
mod trials;
pub mod usage;

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use itertools::Itertools;

use base::text::{Named, plural};
use document::Document;
use results::{BenchmarkKind, Folder, MethodRecord, Results, Row, Settings};

pub use modelling::Modelling;

pub struct Report {
    pub document: Document,
    /// See [`Results::ensure_measured`].
    pub measured: Result<()>,
    /// A set-up is dearer or worse than its baseline.
    pub regressed: bool,
}

/// Draws a folder's report and saves it in `out`.
pub fn publish(folder: &Folder, out: &Folder, modelling: &Modelling) -> Result<Report> {
    let files = excerpt::SavedFiles::new(folder, out);
    let report = match folder.required_kind()? {
        BenchmarkKind::Run => trials::report(folder, files, modelling)?,
        BenchmarkKind::Pages => {
            Report::of(&Results::read(folder)?, |it| pages::document(it, files))
        }
        BenchmarkKind::Calls => Report::of(&Results::read(folder)?, calls::document),
        BenchmarkKind::Steps => {
            let prices = (modelling.prices)()?;
            let session = modelling.session(None, None, &prices)?;
            Report::of(&Results::read(folder)?, |results| steps::document(results, session))
        }
    };
    out.save("report.md", markdown::render(&report.document))?;
    out.save("report.html", html::render(&report.document)?)?;
    Ok(report)
}

impl Report {
    fn of<S: Settings>(results: &Results<S>, draw: impl FnOnce(&Results<S>) -> Document) -> Self {
        Self { document: draw(results), measured: results.ensure_measured(), regressed: false }
    }
}

/// For a run that ended early: what it lacks, to be said before any conclusion.
fn unfinished<S: Settings>(results: &Results<S>) -> Option<String> {
    let gaps = results.gaps();
    let attempted: HashSet<&str> = results.rows.iter().map(|row| row.slot().method).collect();
    let absent = gaps.iter().map(|gap| gap.method).filter(|method| !attempted.contains(method));
    let absent = match absent.sorted().dedup().join(", ") {
        none if none.is_empty() => none,
        methods => format!(", including every trial of {methods}"),
    };
    let lacking = plural(gaps.len(), "trial");
    (!gaps.is_empty()).then(|| format!("This run is not complete: it lacks {lacking}{absent}."))
}

/// A conclusion, marked as one for now if the run ended early.
fn so_far<S: Settings>(results: &Results<S>, conclusion: String) -> String {
    match unfinished(results) {
        Some(lack) => format!("{lack} So far: {conclusion}"),
        None => conclusion,
    }
}

/// Names the trials that have no row, and those that more than one merged folder had.
fn completeness<S: Settings>(out: &mut Document, results: &Results<S>) {
    const MOST_NAMED: usize = 20;
    let listed = |trials: &[String]| {
        let end = if trials.len() > MOST_NAMED { "; …" } else { "." };
        let named = trials[..trials.len().min(MOST_NAMED)].join("; ");
        format!("({}): {named}{end}", plural(trials.len(), "trial"))
    };
    let gaps: Vec<String> = results.gaps().iter().map(ToString::to_string).collect();
    if let Some(shard) = results.manifest.shard {
        out.paragraph(format!("This is shard {shard}; `report` merges it with the others."));
    }
    if !gaps.is_empty() {
        let planned = results.manifest.plan().len();
        let remedy = match S::KIND {
            BenchmarkKind::Calls => String::new(),
            kind => format!(", which `{} --resume` would fill", kind.name()),
        };
        out.paragraph(format!(
            "The run ended after {} of its {}. Gaps{remedy} {}",
            planned - gaps.len(),
            plural(planned, "trial"),
            listed(&gaps)
        ));
    }
    let duplicates = &results.manifest.duplicates;
    if !duplicates.is_empty() {
        out.paragraph(format!(
            "Duplicates in the merged folders; only the last copy counts {}",
            listed(duplicates)
        ));
    }
}

/// The methods that have a row among `ran`.
fn used<'a, R: Row>(methods: &'a [MethodRecord], ran: &[&R]) -> Vec<&'a MethodRecord> {
    let used: HashSet<&str> = ran.iter().map(|row| row.slot().method).collect();
    methods.iter().filter(|method| used.contains(method.name.as_str())).collect()
}

/// What the figures of these methods do not show.
fn cautions<R: Row>(out: &mut Document, methods: &[MethodRecord], ran: &[&R]) {
    let mut lines = Vec::new();
    for MethodRecord { name, third_party, own_model, .. } in used(methods, ran) {
        let sends = |party| format!("{name} sends every URL to a third party, {party}.");
        lines.extend(third_party.as_ref().map(sends));
        let spends = || format!("{name} runs a model of its own, whose spend is not included.");
        lines.extend(own_model.then(spends));
    }
    out.list(Some("What these figures do not show"), lines);
}

fn methods_used<R: Row>(out: &mut Document, methods: &[MethodRecord], ran: &[&R]) {
    let describe = |method: &MethodRecord| {
        let MethodRecord { name, invocation, departures, versions, .. } = method;
        let programs =
            if versions.is_empty() { String::new() } else { format!(" ({})", method.programs()) };
        format!("{name}{programs}: {invocation}. Changes from its defaults: {departures}.")
    };
    out.list(
        Some("How each method was run"),
        used(methods, ran).into_iter().map(describe).collect(),
    );
}

/// A line for each method and reason among these rows, each of which is one `noun`.
fn by_reason<R: Row>(rows: &[&R], noun: &str) -> Vec<String> {
    let mut groups: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for row in rows {
        *groups.entry((row.slot().method, row.reason().unwrap_or_default())).or_default() += 1;
    }
    let line = |((method, reason), count)| format!("{method}, {}: {reason}", plural(count, noun));
    groups.into_iter().map(line).collect()
}
