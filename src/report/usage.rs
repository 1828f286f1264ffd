//! What `usage` prints: a report, a flat table, a few lines for a model, and a status line.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::charts::{Bar, Growth, PARTS};
use super::document::{Block, Document, Table};
use super::figures::{NONE, dollars, percent, shortened};
use crate::accounting::{Amount, Uncounted};
use crate::text::{Named, inert, plural, with_commas};
use crate::tokens::Usage;
use crate::usage::summary::{CallRow, Summary, ToolRow};

/// Only `--full-arguments` gives longer ones, and JSON has them uncut.
const LONGEST_ARGUMENT: usize = 200;

/// A tool, or another part of the bill.
struct Line<'a> {
    name: &'a str,
    tool: Option<&'a ToolRow>,
    amount: Amount,
}

fn lines(summary: &Summary) -> Vec<Line<'_>> {
    let tools =
        summary.tools.iter().map(|t| Line { name: &t.name, tool: Some(t), amount: t.amount });
    let other = summary.other.iter().map(|p| Line { name: &p.name, tool: None, amount: p.amount });
    tools.chain(other).collect()
}

pub(crate) fn document(summary: &Summary, top: usize) -> Document {
    let mut out = Document::new("agent-bench usage");
    if summary.sessions.is_empty() {
        out.paragraph("No session of Claude Code or Codex was found, or none passes the filters.");
    } else {
        out.paragraph(opening(summary));
        bill(summary, &mut out);
        servers(summary, &mut out);
        calls("The costliest calls", &summary.calls, &mut out);
        let cut: u64 = summary.tools.iter().map(|tool| tool.cut).sum();
        let heading = format!("Results that the client cut ({} in all)", with_commas(cut));
        calls(&heading, &summary.cut, &mut out);
        sessions(summary, top, &mut out);
    }
    out.list(Some("Notes"), notes(summary));
    out
}

/// Adds charts of the costliest sessions, whose timelines must have been kept.
pub(crate) fn illustrate(summary: &Summary, top: usize, out: &mut Document) {
    let mut sessions: Vec<_> = summary.sessions.iter().collect();
    sessions.sort_by_key(|session| std::cmp::Reverse(session.amount.billed));
    sessions.truncate(top);
    let bars = sessions.iter().map(|session| Bar {
        label: short_id(&session.id),
        segments: session.parts.summary().map(|tokens| tokens as f64).into(),
        caption: format!("{} tokens, {}", with_commas(session.amount.billed), cost(session.amount)),
    });
    out.heading("What the tokens of the largest sessions were for");
    out.bars(&PARTS, bars.collect());
    let timelines =
        sessions.iter().filter_map(|session| Some((&session.id, session.timeline.as_ref()?)));
    let pictures = timelines.flat_map(|(id, timeline)| Growth::of_timeline(id, timeline)).collect();
    out.blocks.push(Block::Growth { heading: "The context in those sessions".into(), pictures });
}

fn opening(summary: &Summary) -> String {
    let ids: BTreeSet<_> = summary.sessions.iter().map(|session| &session.id).collect();
    let Usage { input, cache_read, cache_write, output } = summary.total;
    let [input, read, write, output] = [input, cache_read, cache_write, output].map(with_commas);
    let (sessions, requests) =
        (plural(ids.len(), "session"), plural(summary.requests as usize, "request"));
    let costliest =
        summary.tools.first().filter(|t| share(t.amount, summary).is_some()).map(|tool| {
            format!(
                "The costliest tool is {}, with {} of the bill. ",
                tool.name,
                percent(share(tool.amount, summary))
            )
        });
    let costliest = costliest.unwrap_or_default();
    format!(
        "{costliest}{sessions}, {requests}. Tokens: {input} input, {read} cache read, {write} cache write, {output} output."
    )
}

fn bill(summary: &Summary, out: &mut Document) {
    let mut lines = lines(summary);
    lines.retain(|line| line.tool.is_some() || line.amount.billed > 0 || line.amount.usd > 0.0);
    lines.push(Line { name: "total", tool: None, amount: summary.amount });
    let metered = summary.tools.iter().any(|tool| tool.returned.is_some());
    let of_tool =
        |cell: fn(&ToolRow) -> String| move |line: &Line| line.tool.map(cell).unwrap_or_default();
    let table = Table::of(&lines)
        .text("Tool or part", |line| line.name)
        .number("Calls", of_tool(|tool| with_commas(tool.calls)))
        .number("Returned", of_tool(|tool| optional(tool.returned)))
        .only_if(metered)
        .number("Delivered", of_tool(|tool| about(tool.estimated > 0, tool.delivered)))
        .number("Billed", |line| {
            about(line.tool.is_some_and(|tool| tool.estimated > 0), line.amount.billed)
        })
        .number("Cost", |line| cost(line.amount))
        .number("Share", |line| percent(share(line.amount, summary)))
        .text("Outcomes", of_tool(outcomes))
        .only_if(metered);
    out.table(table);
    let basis = if summary.amount.usd > 0.0 { "cost" } else { "billed tokens" };
    let bounds = if is_lower_bound(summary.amount) {
        " ≥ marks a cost that leaves something out; the notes say what."
    } else {
        ""
    };
    out.paragraph(format!(
        "Delivered is what a result took up in the prompt; billed is that over every request that \
         carried it. Shares are of the {basis}. ~ marks a figure that is at least in part an estimate, \
         as when several things arrived together. The division among the parts that are not tools is an estimate too.{bounds}"
    ));
}

fn servers(summary: &Summary, out: &mut Document) {
    let table = Table::of(&summary.servers)
        .text("Server", |server| &server.name)
        .number("Calls", |server| with_commas(server.calls))
        .number("Delivered", |server| about(server.estimated > 0, server.delivered))
        .number("Billed", |server| about(server.estimated > 0, server.amount.billed))
        .number("Cost", |server| cost(server.amount))
        .number("Share", |server| percent(share(server.amount, summary)))
        .number("Definitions billed", |server| {
            server.definitions.map_or(NONE.into(), |d| about(true, d.billed))
        })
        .number("Their cost", |server| server.definitions.map_or(NONE.into(), cost));
    out.section("MCP servers", table);
    let unused = summary.servers.iter().filter(|s| s.calls == 0 && s.definitions.is_some());
    let unused: Vec<_> = unused.map(|server| server.name.as_str()).collect();
    if !unused.is_empty() {
        out.paragraph(format!("Paid for and never called: {}.", unused.join(", ")));
    }
}

fn calls(heading: &str, calls: &[CallRow], out: &mut Document) {
    let table = Table::of(calls)
        .text("Tool", |call| &call.tool)
        .text("Outcome", |call| call.outcome.map_or(NONE, |outcome| outcome.name()))
        .only_if(calls.iter().any(|call| call.outcome.is_some()))
        .number("Returned", |call| optional(call.returned))
        .only_if(calls.iter().any(|call| call.outcome.is_some()))
        .number("Delivered", |call| {
            call.delivered.map_or(NONE.into(), |n| about(call.estimated, n))
        })
        .number("Billed", |call| about(call.estimated, call.amount.billed))
        .number("Cost", |call| cost(call.amount))
        .text("Session", |call| short_id(&call.session))
        .text("Argument", |call| {
            shortened(call.argument.as_deref().unwrap_or(NONE), LONGEST_ARGUMENT)
        });
    out.section(heading, table);
}

fn sessions(summary: &Summary, top: usize, out: &mut Document) {
    let shown = &summary.sessions[..summary.sessions.len().min(top)];
    if shown.len() < 2 {
        return;
    }
    let day =
        |at: jiff::Timestamp| at.to_zoned_datetime(jiff::tz::TimeZone::system()).date().to_string();
    let table = Table::of(shown)
        .text("Session", |session| short_id(&session.id))
        .text("Last request", |session| session.last.map_or(NONE.into(), day))
        .number("Billed", |session| with_commas(session.amount.billed))
        .number("Cost", |session| cost(session.amount))
        .text("Project", |session| session.project.as_deref().unwrap_or(NONE));
    out.section("The costliest sessions", table);
}

pub(crate) fn notes(summary: &Summary) -> Vec<String> {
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
    notes.extend(uncounted(summary.uncounted));
    let tokenizers = summary.tools.iter().flat_map(|tool| &tool.tokenizers).map(|t| t.name());
    let tokenizers = tokenizers.sorted().dedup().join(" and ");
    if !tokenizers.is_empty() {
        notes.push(format!(
            "Returned covers the calls that a ledger has, counted with {tokenizers}."
        ));
    }
    let skipped = &summary.skipped;
    for (number, noun, what) in [
        (
            summary.tools.iter().map(|tool| tool.scripted).sum(),
            "call",
            "ran inside a script, so each one's part of its output is an estimate",
        ),
        (
            skipped.repeated_requests,
            "request",
            "also appeared in another session, and counted only once",
        ),
        (skipped.trials, "benchmark trial", "left out; --trials counts them"),
        (skipped.unreadable_lines, "unreadable line", "skipped"),
        (skipped.unknown_rows, "row", "of an unknown type skipped"),
        (skipped.other_files, "file", "with no session skipped"),
    ] {
        notes.extend((number > 0).then(|| format!("{} {what}.", plural(number as usize, noun))));
    }
    notes.extend(skipped.failures.iter().map(|failure| format!("Not read in full: {failure}")));
    notes
}

/// Why costs are marked as lower bounds.
fn uncounted(uncounted: Uncounted) -> Vec<String> {
    let Uncounted { responses, output, compactions, tool_requests, surcharges, fees } = uncounted;
    let some = |number: u64, noun| (number > 0).then(|| plural(number as usize, noun));
    let (mut notes, output) = (Vec::new(), rounded(output));
    if let Some(responses) = some(responses, "response") {
        notes.push(format!("Model output is too low by about {output} tokens: Claude Code saved {responses} before the final count arrived."));
    }
    if let Some(compactions) = some(compactions, "compaction") {
        notes.push(format!(
            "The cost of {compactions} is left out: the session files do not record it."
        ));
    }
    if let Some(calls) = some(tool_requests, "call") {
        notes.push(format!("WebFetch and WebSearch ask a model themselves. That cost is left out for {calls}: the session files do not record it."));
    }
    if let Some(requests) = some(surcharges, "request") {
        notes.push(format!("Fast, priority or US-only service has no known surcharge for {requests}, so standard rates were used."));
    }
    if let Some(requests) = some(fees, "request") {
        notes.push(format!(
            "The web search fee is left out for {requests}: it is not known for that model."
        ));
    }
    notes
}

/// The tools and the other parts, with plain numbers. What is not known is empty.
pub(crate) fn table(summary: &Summary) -> Table {
    let of_tool = |cell: fn(&ToolRow) -> Option<u64>| {
        move |line: &Line| line.tool.and_then(cell).map(|n| n.to_string()).unwrap_or_default()
    };
    Table::of(&lines(summary))
        .text("kind", |line| line.tool.map_or("other", |_| "tool"))
        .text("name", |line| line.name)
        .text("server", |line| line.tool.and_then(|tool| tool.server.clone()).unwrap_or_default())
        .number("calls", of_tool(|tool| Some(tool.calls)))
        .number("returned", of_tool(|tool| tool.returned))
        .number("delivered", of_tool(|tool| Some(tool.delivered)))
        .number("billed", |line| line.amount.billed)
        .number("cost_usd", |line| {
            line.amount.cost_usd().map(|usd| format!("{usd:.6}")).unwrap_or_default()
        })
        .number("share", |line| {
            share(line.amount, summary).map(|share| format!("{share:.4}")).unwrap_or_default()
        })
        .number("estimated_calls", of_tool(|tool| Some(tool.estimated)))
        .number("cut_calls", of_tool(|tool| Some(tool.cut)))
        .number("priced_usd", |line| format!("{:.6}", line.amount.usd))
        .text("lower_bound", |line| is_lower_bound(line.amount))
        .table
}

/// For the model of the session itself, which pays for every word.
pub(crate) fn brief(summary: &Summary) -> String {
    let amount = |amount: Amount| format!("{} billed, {}", rounded(amount.billed), cost(amount));
    let requests = plural(summary.requests as usize, "request");
    let mut lines = vec![format!("This session so far: {requests}, {}.", amount(summary.amount))];
    lines.extend(summary.tools.iter().filter(|tool| tool.amount.billed > 0).take(4).map(|tool| {
        let (name, calls) = (shortened(&tool.name, 48), plural(tool.calls as usize, "call"));
        format!("{name}: {calls}, {} delivered, {}", rounded(tool.delivered), amount(tool.amount))
    }));
    lines.push(format!(
        "All but tool results: {}",
        amount(summary.other.iter().map(|p| p.amount).sum())
    ));
    lines.extend(summary.calls.iter().map(|call| {
        let what = shortened(call.argument.as_deref().unwrap_or(&call.tool), 50);
        format!("Costly call, {} billed: {what}", rounded(call.amount.billed))
    }));
    lines.iter().map(|line| inert(line)).join("\n")
}

pub(crate) fn status_line(summary: &Summary) -> String {
    let tokens = format!("{} tokens", rounded(summary.amount.billed));
    let cost =
        known_usd(summary.amount).map(|usd| format!("{}${usd:.2}", at_least(summary.amount)));
    let tool = summary.tools.first().filter(|tool| tool.amount.billed > 0).and_then(|tool| {
        let name = shortened(tool.name.trim_start_matches("mcp__"), 32);
        Some(format!("{name} {:.0}%", 100.0 * share(tool.amount, summary)?))
    });
    inert(&[Some(tokens), cost, tool].into_iter().flatten().join(" · "))
}

/// Of the dollars that are known. Only where nothing at all has a price is it of the tokens.
fn share(amount: Amount, summary: &Summary) -> Option<f64> {
    if summary.amount.usd > 0.0 {
        Some(known_usd(amount)? / summary.amount.usd)
    } else {
        Some(amount.billed as f64 / summary.amount.billed.max(1) as f64)
    }
}

fn cost(amount: Amount) -> String {
    known_usd(amount)
        .map_or(NONE.into(), |usd| format!("{}{}", at_least(amount), dollars(Some(usd))))
}

/// `None` if none of the tokens has a price.
fn known_usd(amount: Amount) -> Option<f64> {
    (amount.unpriced == 0 || amount.is_partly_priced()).then_some(amount.usd)
}

fn is_lower_bound(amount: Amount) -> bool {
    amount.lower_bound || amount.unpriced > 0
}

fn at_least(amount: Amount) -> &'static str {
    if is_lower_bound(amount) { "≥" } else { "" }
}

fn outcomes(tool: &ToolRow) -> String {
    let mut each = tool.outcomes.iter().map(|(outcome, calls)| format!("{calls} {outcome}"));
    each.join(", ")
}

fn about(estimated: bool, tokens: u64) -> String {
    format!("{}{}", if estimated { "~" } else { "" }, with_commas(tokens))
}

fn optional(tokens: Option<u64>) -> String {
    tokens.map_or(NONE.into(), with_commas)
}

fn rounded(tokens: u64) -> String {
    match tokens {
        ..1000 => tokens.to_string(),
        1000..999_950 => format!("{:.1}k", tokens as f64 / 1e3),
        _ => format!("{:.1}M", tokens as f64 / 1e6),
    }
}

/// Enough for `--session`. Codex's ids begin with the time, so eight characters are too few.
fn short_id(id: &str) -> String {
    format!("{id:.13}")
}
