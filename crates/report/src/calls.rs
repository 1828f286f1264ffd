//! The report of `calls`.

use std::cmp::Reverse;

use itertools::Itertools;

use super::charts::Bar;
use super::document::{Cut, Document, Table};
use super::figures::{counted_with, percent, tokens};
use base::text::{Named, plural, with_commas};
use results::Results;
use results::calls::{CallsSettings, MeasuredCall};

/// So many of the largest replies are drawn.
const MOST_BARS: usize = 10;

pub(super) fn document(results: &Results<CallsSettings>) -> Document {
    let (settings, calls) = (&results.manifest.settings, results.counted());
    let calls = Vec::from_iter(calls.into_iter().sorted_by_key(|call| Reverse(call.tokens)));
    let mut out = Document::new("agent-bench calls");
    out.paragraph(super::so_far(results, conclusion(settings, &calls)));
    let commands = results.manifest.methods.iter().map(|method| &method.invocation).join("; ");
    out.paragraph(format!(
        "Tokens are {}. Server command: {commands}",
        counted_with(settings.tokenizer)
    ));
    super::completeness(&mut out, results);
    out.list(Some("Calls that need attention"), problems(settings, &calls));

    let bar = |call: &&MeasuredCall| {
        let captions = vec![plural(call.tokens? as usize, "token")];
        Some(Bar { label: call.task.clone(), segments: vec![call.tokens? as f64], captions })
    };
    let bars = Vec::from_iter(calls.iter().filter_map(bar).take(MOST_BARS));
    if !bars.is_empty() {
        out.heading(if calls.len() > MOST_BARS { "The largest replies" } else { "Replies" });
        out.bars(&[], bars);
    }
    definitions(&mut out, settings);
    let table = Table::of(&calls)
        .text("Call", |call| &call.task)
        .text("Tool", |call| &call.tool)
        .text("Outcome", |call| call.outcome.name())
        .number("Tokens", |call| tokens(call.tokens.map(|tokens| tokens as f64)))
        .number("Time", |call| format!("{:.0} ms", call.ms));
    out.details(|out| out.section("Each call", table));
    out
}

fn conclusion(settings: &CallsSettings, calls: &[&MeasuredCall]) -> String {
    let definitions = format!(
        "The definitions of {} take {} tokens in every request that offers them.",
        plural(settings.definitions.len(), "tool"),
        with_commas(settings.definitions.values().sum())
    );
    if calls.is_empty() {
        return definitions;
    }
    let failed = calls.iter().filter(|call| call.has_failed()).count();
    let over = calls.iter().filter(|call| call.is_over(settings.budget)).count();
    let mut remarks = vec![format!(
        "{} returned {}",
        plural(calls.len(), "call"),
        plural(calls.iter().filter_map(|call| call.tokens).sum::<u64>() as usize, "token")
    )];
    if failed > 0 {
        remarks.push(format!("{failed} failed"));
    }
    if let Some(budget) = settings.budget {
        let budget = format!("the budget of {}", with_commas(budget));
        remarks.push(match (over, failed) {
            (0, 0) => format!("none went over {budget}"),
            (0, _) => format!("{budget} is not checked for a call that failed"),
            _ => format!("{over} went over {budget}"),
        });
    }
    format!("{}. {definitions}", remarks.join("; "))
}

fn problems(settings: &CallsSettings, calls: &[&MeasuredCall]) -> Vec<String> {
    let mut lines = Vec::new();
    for call @ MeasuredCall { task, outcome, reason, .. } in calls {
        if call.is_over(settings.budget) {
            let returned = with_commas(call.tokens.unwrap_or_default());
            lines.push(format!("{task}: {returned} tokens, which is over the budget"));
        }
        if !call.is_ok() {
            let reason = reason.as_deref().unwrap_or_default();
            lines.push(format!("{task}: {} ({reason})", outcome.name()));
        }
    }
    lines
}

fn definitions(out: &mut Document, settings: &CallsSettings) {
    let all: u64 = settings.definitions.values().sum();
    let tools = settings.definitions.iter().sorted_by_key(|(_, tokens)| Reverse(**tokens));
    let tools = Vec::from_iter(tools);
    let table = Table::of(&tools)
        .text("Tool", |(name, _)| name)
        .cut(Cut::End)
        .number("Tokens", |(_, tokens)| with_commas(**tokens))
        .number("Share", |(_, tokens)| percent(Some(**tokens as f64 / all as f64)));
    out.section("Definitions", table);
}
