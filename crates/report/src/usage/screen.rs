//! The first screen: the period, the dollars, where they went, and what to change.

use itertools::Itertools;

use super::Report;
use super::figures::{date, known_usd};
use crate::charts::Bar;
use crate::document::{Card, Document, DocumentPart};
use base::text::{Named, plural, short_count};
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
        if !self.query.tools.is_empty() {
            let (tools, share) = (self.query.tools.join(", "), figures.percent(summary.amount));
            lead += &format!(
                " That is for the results of {tools} alone, {share} of the bill. Only requests \
                 with such a call or result are counted."
            );
        }
        match &summary.previous {
            Some(it) if it.incomplete => lead += " The period before is incomplete; see the notes.",
            Some(it) if it.requests == 0 => lead += " The period before has no requests.",
            Some(it) => lead += &format!(" The period before cost {}.", figures.cost(it.amount)),
            None => {}
        }
        lead
    }

    pub(super) fn bars_and_findings(self, out: &mut Document) {
        let (summary, figures) = (self.summary, self.figures());
        let mut parts = summary.parts();
        parts.retain(|part| part.amount.billed > 0 || part.amount.usd > 0.0);
        let bars = parts.iter().map(|part| Bar {
            label: part.name.clone(),
            segments: vec![figures.size(part.amount)],
            captions: vec![figures.cost(part.amount), figures.percent(part.amount)],
        });
        if self.query.tools.is_empty() {
            out.bars(&[], bars.collect());
        }
        let card = |finding: &Finding| Card {
            title: finding.title.clone(),
            figures: [
                figures.dollars(finding.cost_usd),
                figures.percent_of(finding.cost_usd),
                finding.basis.name().into(),
            ],
            evidence: finding.evidence.clone(),
            action: finding.action.clone(),
        };
        if !summary.findings.is_empty() {
            out.heading("What could be saved (the amounts overlap, and a ceiling is a best case)");
            out.blocks.push(DocumentPart::Cards(summary.findings.iter().map(card).collect()));
            if summary.findings.iter().any(|finding| finding.test != Test::None) {
                out.paragraph("To test these on your own work: agent-bench usage --experiment DIR");
            }
        } else if figures.has_prices() && self.query.tools.is_empty() {
            out.paragraph("No change was found that would save 1% of the bill.");
        }
    }
}
