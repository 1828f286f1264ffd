//! Reports, drawn from saved rows alone.

pub(crate) mod charts;
pub(crate) mod compare;
pub(crate) mod csv;
pub(crate) mod document;
pub(crate) mod export;
pub(crate) mod figures;
pub(crate) mod html;
mod markdown;
mod pages;
mod recordings;
mod stats;
mod steps;
pub(crate) mod terminal;
mod trials;
pub(crate) mod usage;

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use crate::results::{BenchmarkKind, Folder, MethodRecord, Results, Row, Settings};

use crate::text::{Named, plural};
use document::Document;

/// Draws a folder's report and saves it in `out`.
pub(crate) fn publish(folder: &Folder, out: &Folder) -> Result<Document> {
    let document = match folder.required_kind()? {
        BenchmarkKind::Run => trials::document(folder)?,
        BenchmarkKind::Pages => pages::document(&Results::read(folder)?),
        BenchmarkKind::Steps => steps::document(&Results::read(folder)?),
    };
    out.save("report.md", markdown::render(&document))?;
    out.save("report.html", html::render(&document)?)?;
    Ok(document)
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
        out.paragraph(format!(
            "The run ended after {} of its {}. Gaps, which `{} --resume` would fill {}",
            planned - gaps.len(),
            plural(planned, "trial"),
            S::KIND.name(),
            listed(&gaps)
        ));
    }
    let duplicates = &results.manifest.duplicates;
    if !duplicates.is_empty() {
        out.paragraph(format!("Duplicates, of which the last counts {}", listed(duplicates)));
    }
}

/// How each method that has a row among `ran` was run.
fn methods_used<R: Row>(out: &mut Document, methods: &[MethodRecord], ran: &[&R]) {
    let used: HashSet<&str> = ran.iter().map(|row| row.slot().method).collect();
    let methods = methods.iter().filter(|method| used.contains(method.name.as_str()));
    let describe = |method: &MethodRecord| {
        let mut line = method.name.clone();
        if !method.versions.is_empty() {
            line += &format!(" ({})", method.programs());
        }
        line += &format!(": {}. Departures: {}.", method.invocation, method.departures);
        if let Some(party) = &method.third_party {
            line += &format!(" Sends every URL to a third party, {party}.");
        }
        if method.own_model {
            line += " Runs a model of its own, whose spend is not included.";
        }
        line
    };
    out.list(Some("How each method was run"), methods.map(describe).collect());
}

/// A line for each method and reason among skipped rows, each of which is one `noun`.
fn skipped<R: Row>(out: &mut Document, rows: &[&R], reason: fn(&R) -> Option<&str>, noun: &str) {
    let mut groups: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for row in rows {
        *groups.entry((row.slot().method, reason(row).unwrap_or_default())).or_default() += 1;
    }
    let line = |((method, reason), count)| format!("{method}, {}: {reason}", plural(count, noun));
    out.list(Some("Skipped"), groups.into_iter().map(line).collect());
}
