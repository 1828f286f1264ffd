//! The pictures of the HTML report: cost by day, the bill as a tree, and the costliest context.

use super::Report;
use super::figures::{about, at_least, short_id};
use super::panels::{contexts, panel_of};
use crate::charts::{Branch, Days};
use crate::document::{Document, DocumentPart};
use base::text::{inert, short_count, shortened, with_commas};
use usage::accounting::Amount;
use usage::summary::{ARGUMENTS, FIXED, NOTES, OUTPUT, RESULTS, ToolRow};
use usage::{By, Group, SubjectCall, SubjectCost};

/// A branch lists so many parts. The others are in one more, which lists four times as many.
const FIRST_LISTED: usize = 25;
const LONGEST_NAME: usize = 200;
/// The name for what the known parts of a branch leave, unless it has a better one.
const NOT_DIVIDED: &str = "not divided further";

impl Report<'_> {
    pub(super) fn pictures(self, out: &mut Document) {
        let day =
            |it: &Group| Some((it.name.parse().ok()?, it.amount.usd, panel_of(By::Day, &it.name)));
        if self.figures().has_prices() {
            let days = self.summary.grouped(By::Day).iter().filter_map(day);
            out.blocks.push(DocumentPart::Days(Days(days.collect())));
        }
        out.blocks.push(DocumentPart::Breakdown(self.bill()));
        let pictures = self.summary.sessions.iter().take(1).flat_map(contexts).collect();
        let heading = "The context in the costliest session".into();
        out.blocks.push(DocumentPart::Growth { heading, pictures });
    }

    fn bill(self) -> Branch {
        let summary = self.summary;
        let tools = || summary.tools.iter();
        let results = self.leaf(RESULTS, tools().map(|tool| tool.amount).sum());
        let mut parts = vec![self.divide(results, tools().map(|it| self.tool(it)), NOT_DIVIDED)];
        for output in &summary.output {
            let halves = match output.name {
                ARGUMENTS => tools().map(|tool| self.leaf(&tool.name, tool.arguments)).collect(),
                _ => vec![
                    self.leaf("written", output.written),
                    self.leaf("sent back", output.sent_back),
                ],
            };
            parts.push(self.divide(self.leaf(output.name, output.amount), halves, NOT_DIVIDED));
        }
        for part in summary.other.iter().filter(|part| part.name != OUTPUT) {
            let servers = summary.servers.iter().filter(|_| part.name == FIXED);
            let servers = servers.filter_map(|it| Some(self.leaf(&it.name, it.definitions?)));
            let added = summary.added.iter().filter_map(|it| match &*part.name {
                FIXED => Some(self.leaf(&it.name, it.fixed)),
                NOTES => Some(self.leaf(&it.name, it.amount.without(it.fixed))),
                _ => None,
            });
            let rest = match &*part.name {
                FIXED => "the client's own prompt and tools, and what the sessions do not name",
                _ => "the client's own notes",
            };
            parts.push(self.divide(self.leaf(&part.name, part.amount), servers.chain(added), rest));
        }
        self.divide(self.leaf("the bill", summary.amount), parts, NOT_DIVIDED)
    }

    fn tool(self, tool: &ToolRow) -> Branch {
        const DROPPED: &str = "calls that are too small to list";
        let calls =
            |source: &SubjectCost| Vec::from_iter(source.calls.iter().map(|it| self.call(it)));
        let sources = self.summary.breakdown.tools.get(&tool.name).into_iter().flatten();
        let sources = Vec::from_iter(sources.filter(|(_, source)| !source.calls.is_empty()));
        let parts = match sources[..] {
            [(name, only)] if name.is_empty() => calls(only),
            _ => Vec::from_iter(sources.into_iter().map(|(name, source)| {
                let name = if name.is_empty() { "other calls" } else { name };
                self.divide(self.leaf(name, source.amount), calls(source), DROPPED)
            })),
        };
        self.divide(self.leaf(&tool.name, tool.amount), parts, DROPPED)
    }

    fn call(self, call: &SubjectCall) -> Branch {
        let leaf = self.leaf(call.argument.as_deref().unwrap_or("a call"), call.amount);
        let size = call.delivered.map(|it| format!("{} tokens in ", about(call.estimated, it)));
        let caption =
            format!("{}{} · {}", size.unwrap_or_default(), short_id(&call.session), leaf.caption);
        Branch { caption, panel: Some(panel_of(By::Session, &call.session)), ..leaf }
    }

    fn leaf(self, name: &str, amount: Amount) -> Branch {
        let mut leaf = self.sized(name, self.figures().size(amount));
        leaf.caption.insert_str(0, if self.figures().has_prices() { at_least(amount) } else { "" });
        leaf
    }

    fn sized(self, name: &str, size: f64) -> Branch {
        let figures = self.figures();
        let caption = if figures.has_prices() {
            format!("{} · {}", figures.dollars(size), figures.percent_of(size))
        } else {
            format!("{} tokens", short_count(size as u64))
        };
        let name = shortened(&inert(name), LONGEST_NAME);
        Branch { name, size, caption, parts: Vec::new(), panel: None }
    }

    /// Gives a branch its parts, largest first, and one named `rest` for what those leave.
    fn divide(self, whole: Branch, parts: impl IntoIterator<Item = Branch>, rest: &str) -> Branch {
        let mut parts = Vec::from_iter(parts.into_iter().filter(|part| part.size > 0.0));
        parts.sort_by(|a, b| b.size.total_cmp(&a.size));
        let left = whole.size - parts.iter().map(|part| part.size).sum::<f64>();
        let mut parts = self.folded(parts, FIRST_LISTED);
        if !parts.is_empty() && left > whole.size * 1e-6 {
            parts.push(self.sized(rest, left));
        }
        Branch { parts, ..whole }
    }

    fn folded(self, mut parts: Vec<Branch>, listed: usize) -> Vec<Branch> {
        if parts.len() > listed + 1 {
            let others = parts.split_off(listed);
            let name = format!("the other {}", with_commas(others.len() as u64));
            let more = self.sized(&name, others.iter().map(|part| part.size).sum());
            parts.push(Branch { parts: self.folded(others, 4 * listed), ..more });
        }
        parts
    }
}
