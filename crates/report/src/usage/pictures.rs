//! The pictures of the HTML report: cost by day, the bill as a tree, and the costliest contexts.

use std::cmp::Reverse;

use super::Report;
use super::figures::{about, at_least, short_id, title};
use crate::charts::{Branch, Days, Growth};
use crate::document::{Document, DocumentPart};
use base::text::{inert, short_count, shortened};
use usage::accounting::Amount;
use usage::summary::{ARGUMENTS, FIXED, NOTES, OUTPUT, RESULTS, SessionRow, ToolRow};
use usage::{By, SubjectCost};

/// A branch lists so many parts, and sums the others.
const MOST_PARTS: usize = 25;
/// Of each session, so many conversations are drawn: its own, and its longest subagents'.
const MOST_THREADS: usize = 3;
const LONGEST_NAME: usize = 200;

impl Report<'_> {
    pub(super) fn pictures(self, out: &mut Document) {
        let days = self.summary.grouped(By::Day).iter();
        let days =
            Vec::from_iter(days.filter_map(|it| Some((it.name.parse().ok()?, it.amount.usd))));
        if self.figures().has_prices() {
            out.blocks.push(DocumentPart::Days(Days(days)));
        }
        out.blocks.push(DocumentPart::Breakdown(self.bill()));
        let pictures = self.summary.sessions.iter().take(self.query.top).flat_map(contexts);
        let heading = "The context in the costliest sessions".into();
        out.blocks.push(DocumentPart::Growth { heading, pictures: pictures.collect() });
    }

    fn bill(self) -> Branch {
        let summary = self.summary;
        let leaf = |name: &str, amount| self.branch(name, amount, Vec::new());
        let tools = || summary.tools.iter();
        let results = tools().map(|tool| tool.amount).sum();
        let mut parts =
            vec![self.branch(RESULTS, results, tools().map(|it| self.tool(it)).collect())];
        for output in &summary.output {
            let halves = match output.name {
                ARGUMENTS => tools().map(|tool| leaf(&tool.name, tool.arguments)).collect(),
                _ => vec![leaf("written", output.written), leaf("sent back", output.sent_back)],
            };
            parts.push(self.branch(output.name, output.amount, halves));
        }
        for part in summary.other.iter().filter(|part| part.name != OUTPUT) {
            let servers = summary.servers.iter().filter(|_| part.name == FIXED);
            let servers = servers.filter_map(|it| Some(leaf(&it.name, it.definitions?)));
            let added = summary.added.iter().filter_map(|it| match &*part.name {
                FIXED => Some(leaf(&it.name, it.fixed)),
                NOTES => Some(leaf(&it.name, it.amount.without(it.fixed))),
                _ => None,
            });
            parts.push(self.branch(&part.name, part.amount, servers.chain(added).collect()));
        }
        self.branch("the bill", summary.amount, parts)
    }

    fn tool(self, tool: &ToolRow) -> Branch {
        let calls = |source: &SubjectCost| {
            let calls = source.calls.iter().map(|call| {
                let mut leaf = self.branch(
                    call.argument.as_deref().unwrap_or("a call"),
                    call.amount,
                    Vec::new(),
                );
                let size =
                    call.delivered.map(|it| format!("{} tokens in ", about(call.estimated, it)));
                leaf.caption = format!(
                    "{}{} · {}",
                    size.unwrap_or_default(),
                    short_id(&call.session),
                    leaf.caption
                );
                leaf
            });
            calls.collect()
        };
        let sources = Vec::from_iter(self.summary.breakdown.get(&tool.name).into_iter().flatten());
        let parts = match sources[..] {
            [(name, only)] if name.is_empty() => calls(only),
            _ => Vec::from_iter(sources.into_iter().map(|(name, source)| {
                let name = if name.is_empty() { "other calls" } else { name };
                self.branch(name, source.amount, calls(source))
            })),
        };
        self.branch(&tool.name, tool.amount, parts)
    }

    /// With its largest `parts`, and one more for what those leave.
    fn branch(self, name: &str, amount: Amount, mut parts: Vec<Branch>) -> Branch {
        let (figures, size) = (self.figures(), self.figures().size(amount));
        let caption = |size: f64| {
            if figures.has_prices() {
                format!("{} · {}", figures.dollars(size), figures.percent_of(size))
            } else {
                format!("{} tokens", short_count(size as u64))
            }
        };
        parts.retain(|part| part.size > 0.0);
        parts.sort_by(|a, b| b.size.total_cmp(&a.size));
        parts.truncate(MOST_PARTS);
        let rest = size - parts.iter().map(|part| part.size).sum::<f64>();
        if !parts.is_empty() && rest > size * 1e-6 {
            parts.push(Branch {
                name: "the rest".into(),
                size: rest,
                caption: caption(rest),
                parts: Vec::new(),
            });
        }
        let bound = if figures.has_prices() { at_least(amount) } else { "" };
        let caption = format!("{bound}{}", caption(size));
        Branch { name: shortened(&inert(name), LONGEST_NAME), size, caption, parts }
    }
}

fn contexts(session: &SessionRow) -> Vec<Growth> {
    let Some(timeline) = &session.timeline else { return Vec::new() };
    let name = format!("{} ({})", title(session), short_id(&session.id));
    let mut pictures = Growth::of_timeline(&name, timeline);
    if let [_, subagents @ ..] = &mut pictures[..] {
        subagents.sort_by_key(|picture| Reverse(picture.requests));
    }
    pictures.truncate(MOST_THREADS);
    pictures
}
