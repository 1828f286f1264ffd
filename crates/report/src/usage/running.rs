//! What is shown of a session while it runs: a status line, a screen, and a few lines for its model.

use itertools::Itertools;
use jiff::Timestamp;

use super::figures::{Figures, at_least, known_usd, length, title};
use super::{Report, WIDTH};
use crate::document::Document;
use base::text::{Named, inert, money, plural, short_count, shortened};
use usage::accounting::{Amount, NextTurn};
use usage::sessions::Quota;
use usage::summary::{SessionRow, Summary};

/// For the model of the session itself, which pays for every word.
pub fn brief(summary: &Summary) -> String {
    let figures = Figures::of(summary);
    let amount = |it: Amount| format!("{} billed, {}", short_count(it.billed), figures.cost(it));
    let requests = plural(summary.requests as usize, "request");
    let mut lines = vec![format!("This session so far: {requests}, {}.", amount(summary.amount))];
    lines.extend(summary.tools.iter().filter(|tool| tool.amount.billed > 0).take(4).map(|tool| {
        let (name, calls) = (shortened(&tool.name, 48), plural(tool.calls as usize, "call"));
        format!(
            "{name}: {calls}, {} delivered, {}",
            short_count(tool.delivered),
            amount(tool.amount)
        )
    }));
    let other = summary.other.iter().map(|part| part.amount).sum();
    lines.push(format!("All but tool results: {}", amount(other)));
    lines.extend(summary.calls.iter().map(|call| {
        let what = shortened(call.argument.as_deref().unwrap_or(&call.tool), 50);
        format!("Costly call, {} billed: {what}", short_count(call.amount.billed))
    }));
    lines.extend(summary.findings.iter().map(|finding| {
        let range = finding.least_usd.map(|least| figures.range(Some(least), finding.cost_usd));
        let (usd, basis) = (range.unwrap_or_else(|| money(finding.cost_usd)), finding.basis.name());
        format!("Top finding: {}, {usd} ({basis}). For the user: {}", finding.title, finding.action)
    }));
    lines.iter().map(|line| inert(line)).join("\n")
}

/// `quotas` are those that the client gave beside the session.
pub fn status_line(summary: &Summary, quotas: &[Quota], now: Timestamp) -> String {
    let tokens = format!("{} tokens", short_count(summary.amount.billed));
    let cost =
        known_usd(summary.amount).map(|usd| format!("{}${usd:.2}", at_least(summary.amount)));
    let tool = summary.tools.first().filter(|tool| tool.amount.billed > 0).and_then(|tool| {
        let name = shortened(tool.name.trim_start_matches("mcp__"), 32);
        Some(format!("{name} {:.0}%", 100.0 * Figures::of(summary).share(tool.amount)?))
    });
    let so_far = [Some(tokens), cost, tool].into_iter().flatten();
    inert(&so_far.chain(outlook(summary, quotas, now)).join(" · "))
}

/// The screen of `--watch`.
pub fn watched(report: Report, now: Timestamp) -> Document {
    let name = main_session(report.summary).map(title).unwrap_or_default();
    let mut out = Document { width: Some(WIDTH), ..Document::new(format!("Watching {name}")) };
    out.paragraph(report.lead());
    let outlook = outlook(report.summary, &[], now).join(" · ");
    if !outlook.is_empty() {
        out.paragraph(outlook);
    }
    report.first_screen(&mut out);
    report.tools(&mut out);
    out
}

fn main_session(summary: &Summary) -> Option<&SessionRow> {
    summary.sessions.iter().max_by_key(|session| (session.next_turn.is_some(), session.last))
}

/// The context, what the next turn costs, and the quotas that have not been reset since.
fn outlook(summary: &Summary, given: &[Quota], now: Timestamp) -> Vec<String> {
    let (mut facts, session) = (Vec::new(), main_session(summary));
    if let Some(NextTurn { context, warm_usd, cold_usd }) = session.and_then(|it| it.next_turn) {
        facts.push(format!("context {}", short_count(context)));
        let next = |(warm, cold)| format!("next turn {} warm, {} cold", money(warm), money(cold));
        facts.extend(warm_usd.zip(cold_usd).map(next));
    }
    let quotas = if given.is_empty() { session.map_or(given, |it| &it.quotas) } else { given };
    let current = quotas.iter().filter(|quota| quota.resets_at.is_none_or(|at| at > now));
    let used = |it: &Quota| {
        let window = it.window_minutes.map_or("the spend limit".into(), length);
        Some(format!("{:.0}% of {window}", it.used_percent?))
    };
    let used = current.filter_map(used).join(", ");
    facts.extend((!used.is_empty()).then(|| format!("quota {used}")));
    facts
}
