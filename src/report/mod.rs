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
mod stats;
mod steps;
pub(crate) mod terminal;
mod trials;
pub(crate) mod usage;

use std::collections::BTreeMap;

use anyhow::Result;

use crate::bench::folder::{BenchmarkKind, Folder, STEPS, VIEWS};
use crate::bench::manifest::MethodRecord;
use crate::text::plural;
use document::Document;

/// Draws a folder's report and saves it in `out`.
pub(crate) fn publish(folder: &Folder, out: &Folder) -> Result<Document> {
    let document = match folder.required_kind()? {
        BenchmarkKind::Run => trials::document(folder)?,
        BenchmarkKind::Pages => pages::document(&folder.required_manifest()?, &folder.rows(VIEWS)?),
        BenchmarkKind::Steps => steps::document(&folder.required_manifest()?, &folder.rows(STEPS)?),
    };
    out.save("report.md", markdown::render(&document))?;
    out.save("report.html", html::render(&document)?)?;
    Ok(document)
}

fn methods_used<'a>(out: &mut Document, methods: impl Iterator<Item = &'a MethodRecord>) {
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
    let lines: Vec<String> = methods.map(describe).collect();
    if !lines.is_empty() {
        out.heading("How each method was run");
        out.list(lines);
    }
}

/// A line for each method and reason among skipped rows, each of which is one `noun`.
fn skipped<'a>(
    out: &mut Document,
    rows: impl Iterator<Item = (&'a str, Option<&'a str>)>,
    noun: &str,
) {
    let mut groups: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for (method, reason) in rows {
        *groups.entry((method, reason.unwrap_or_default())).or_default() += 1;
    }
    if !groups.is_empty() {
        out.heading("Skipped");
        let line =
            |((method, reason), count)| format!("{method}, {}: {reason}", plural(count, noun));
        out.list(groups.into_iter().map(line).collect());
    }
}
