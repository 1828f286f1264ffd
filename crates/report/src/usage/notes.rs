//! What a report's figures leave out, and what was skipped.

use itertools::Itertools;

use super::figures::date;
use crate::figures::percent;
use base::text::{Named, plural, short_count, with_commas};
use usage::accounting::Uncounted;
use usage::summary::{Skipped, Summary};

/// Some agents write a file for each message.
const MOST_NAMED: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// What the user can mend, or must know before they trust a figure.
    Essential,
    All,
}

pub fn notes(summary: &Summary, detail: Detail) -> Vec<String> {
    let mut notes = Vec::new();
    let unpriced = summary.models.iter().filter(|model| model.amount.unpriced > 0);
    notes.extend(unpriced.map(|model| {
        let name = if model.name.is_empty() { "an unnamed model" } else { &model.name };
        let tokens = with_commas(model.amount.unpriced);
        let part = percent(Some(model.amount.unpriced as f64 / summary.amount.billed as f64));
        let left_out = if summary.amount.usd > 0.0 { "costs and shares" } else { "costs" };
        format!(
            "No price is known for {tokens} tokens of {name} ({part} of all), so {left_out} leave \
             them out. Add it to ~/.agent-bench/prices.toml."
        )
    }));
    match detail {
        Detail::All => notes.extend(uncounted(summary.uncounted)),
        Detail::Essential => notes.extend(summary.amount.lower_bound.then(|| {
            "≥ marks a cost that the session files do not record in full; --all says why.".into()
        })),
    }
    if let Some(previous) = &summary.previous
        && let Some((cutoff, client)) = previous.deleted_before.zip(previous.deleted_by)
    {
        let is_this_one_too = previous.period.before.is_some_and(|since| since < cutoff);
        let which = if is_this_one_too {
            "This period and the one before are"
        } else {
            "The previous period is"
        };
        notes.push(format!(
            "{which} incomplete, so no change is given: {} keeps no sessions from before {}. To keep \
             more, {}",
            client.name,
            date(cutoff),
            client.advice.actions.keep_sessions
        ));
    }
    let skipped = &summary.skipped;
    let counted = |number: u64, noun, what| {
        (number > 0).then(|| format!("{} {what}.", plural(number as usize, noun)))
    };
    if detail == Detail::All {
        let tokenizers = summary.tools.iter().flat_map(|tool| &tool.tokenizers).map(|t| t.name());
        let tokenizers = tokenizers.sorted().dedup().join(" and ");
        notes.extend((!tokenizers.is_empty()).then(|| {
            format!(
                "Returned covers only the calls that `serve` or `wrap` recorded in a ledger, counted \
                 with {tokenizers}."
            )
        }));
        let scripted = summary.tools.iter().map(|tool| tool.scripted).sum();
        notes.extend(counted(
            scripted,
            "call",
            "ran inside a script, so each call's share of the script's output is an estimate",
        ));
        notes.extend(counted(
            skipped.repeated_requests,
            "request",
            "also appeared in another session, and counted only once",
        ));
        notes.extend(counted(skipped.trials, "benchmark trial", "left out; --trials counts them"));
        notes.extend(counted(skipped.unknown_rows, "row", "of an unknown type skipped"));
        notes.extend(counted(skipped.other_files, "file", "with no session skipped"));
    }
    notes.extend(counted(skipped.unreadable_lines, "unreadable line", "skipped"));
    notes.extend(unread_files(skipped));
    if skipped.history.is_some() {
        notes.push("The history could not be used in full, so old sessions may be missing.".into());
    }
    notes
}

/// Names the files whose cost is missing.
pub fn unread_files(skipped: &Skipped) -> Vec<String> {
    let mut notes =
        Vec::from_iter(skipped.failures.iter().map(|it| format!("Not read in full: {it}")));
    let (named, others) = skipped.unread.split_at(skipped.unread.len().min(MOST_NAMED));
    notes.extend(
        named.iter().map(|it| format!("Looks like a session, but its format is not known: {it}")),
    );
    if !others.is_empty() {
        notes.push(format!(
            "{} more; --json lists them all in skipped.unread.",
            plural(others.len(), "such file")
        ));
    }
    notes
}

/// Why costs are marked as lower bounds.
fn uncounted(uncounted: Uncounted) -> Vec<String> {
    let Uncounted { responses, output, compactions, tool_requests, surcharges, fees } = uncounted;
    let some = |number: u64, noun| (number > 0).then(|| plural(number as usize, noun));
    let (mut notes, output) = (Vec::new(), short_count(output));
    if let Some(responses) = some(responses, "response") {
        notes.push(format!(
            "About {output} tokens of model output are left out: Claude Code saved {responses} \
             before their final count arrived."
        ));
    }
    if let Some(compactions) = some(compactions, "compaction") {
        notes.push(format!(
            "The cost of {compactions} is left out: the session files do not record it."
        ));
    }
    if let Some(calls) = some(tool_requests, "call") {
        notes.push(format!(
            "Some tools that fetch or search the web make model requests of their own. That cost is \
             left out for {calls}: the session files do not record it."
        ));
    }
    if let Some(requests) = some(surcharges, "request") {
        notes.push(format!(
            "{requests} used fast, priority or US-only service whose surcharge is not known, so \
             standard rates were used."
        ));
    }
    if let Some(requests) = some(fees, "request") {
        notes.push(format!(
            "The web search fee is left out for {requests}: it is not known for that model."
        ));
    }
    notes
}
