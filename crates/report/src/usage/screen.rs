//! The first screen: the period, the dollars, where they went, and what to change.

use itertools::Itertools;

use super::figures::{date, known_usd};
use super::{HEIGHT, Report};
use crate::charts::Bar;
use crate::document::{Card, Document, DocumentPart};
use base::text::{Named, money, plural, short_count};
use usage::accounting::Amount;
use usage::summary::PartRow;
use usage::{Finding, Test};

impl Report<'_> {
    pub(super) fn title(self) -> String {
        let sessions = &self.summary.sessions;
        let first = sessions.iter().filter_map(|session| session.first).min();
        let last = sessions.iter().filter_map(|session| session.last).max();
        match [first, last].into_iter().flatten().map(date).dedup().join(" to ") {
            days if days.is_empty() => "agent-bench usage".into(),
            days => format!("agent-bench usage, {days}"),
        }
    }

    pub(super) fn lead(self) -> String {
        let (summary, figures) = (self.summary, self.figures());
        let sessions = plural(summary.sessions.iter().unique_by(|it| &it.id).count(), "session");
        let (requests, tokens) =
            (plural(summary.requests as usize, "request"), short_count(summary.amount.billed));
        let mut lead = match known_usd(summary.amount) {
            Some(_) => format!("{} at list prices: ", figures.cost(summary.amount)),
            None => "No price is known for ".into(),
        };
        lead += &format!("{tokens} tokens in {requests} and {sessions}.");
        if self.query.is_narrowed() {
            let texts = self.query.filters.iter().filter(|(by, _)| by.is_of_added_text());
            let what = match texts.flat_map(|(_, names)| names).join(", ") {
                names if names.is_empty() => {
                    format!("the results of {}", self.query.tools.join(", "))
                }
                names => self.query.tools.iter().chain([&names]).join(", "),
            };
            let share = figures.percent(summary.amount);
            lead += &format!(
                " That is for {what} alone, {share} of the bill. Only requests with such a call or text are counted."
            );
        }
        let each = |amount: Amount, prompts: u64| {
            (prompts > 0 && amount.usd > 0.0).then(|| money(amount.usd / prompts as f64))
        };
        if let Some(usd) =
            each(summary.amount, summary.prompts).filter(|_| !self.query.is_narrowed())
        {
            lead += &format!(
                " That is {usd} a prompt, over {}.",
                plural(summary.prompts as usize, "prompt")
            );
        }
        let other =
            if self.is_compared_with_previous() { "The period before" } else { "The other period" };
        match &summary.previous {
            Some(it) if it.incomplete => lead += &format!(" {other} is incomplete; see the notes."),
            Some(it) if it.requests == 0 => lead += &format!(" {other} has no requests."),
            Some(it) => {
                let usd = each(it.amount, it.prompts).filter(|_| !self.query.is_narrowed());
                let usd = usd.map_or(String::new(), |usd| format!(", or {usd} a prompt"));
                lead += &format!(" {other} cost {}{usd}.", figures.cost(it.amount));
            }
            None => {}
        }
        lead
    }

    /// With as many findings as fit.
    pub(super) fn first_screen(self, out: &mut Document) {
        let (summary, figures) = (self.summary, self.figures());
        self.hits(out);
        if !self.query.is_narrowed() {
            let bar = |part: PartRow| Bar {
                label: part.name,
                segments: vec![figures.size(part.amount)],
                captions: vec![figures.cost(part.amount), figures.percent(part.amount)],
            };
            out.bars(&[], summary.named_parts().into_iter().map(bar).collect());
        }
        if summary.findings.is_empty() && figures.has_prices() && !self.query.is_narrowed() {
            out.paragraph("No change was found that would save 1% of the bill.");
        }
        let start = out.blocks.len();
        for count in (1..=summary.findings.len()).rev() {
            out.blocks.truncate(start);
            self.findings(&summary.findings[..count], out);
            if self.all || crate::terminal::render(out).lines().count() <= HEIGHT {
                break;
            }
        }
    }

    fn findings(self, findings: &[Finding], out: &mut Document) {
        let figures = self.figures();
        let card = |finding: &Finding| Card {
            title: finding.title.clone(),
            figures: [
                figures.range(finding.least_usd, finding.cost_usd),
                figures.percent_of(finding.cost_usd),
                finding.basis.name().into(),
            ],
            evidence: finding.evidence.clone(),
            action: finding.action.clone(),
        };
        out.heading("What could be saved (the amounts overlap, and a ceiling is a best case)");
        out.blocks.push(DocumentPart::Cards(findings.iter().map(card).collect()));
        if findings.iter().any(|finding| finding.test != Test::None) {
            out.paragraph("To test these on your own work: agent-bench usage --experiment DIR");
        }
    }
}
