//! The tables after the first screen.

use itertools::Itertools;

use super::Report;
use super::figures::{about, is_lower_bound, short_id};
use super::panels::panel_of;
use crate::document::{Cut, Document, Table};
use crate::figures::NONE;
use base::text::{Named, short_count, shortened, with_commas};
use usage::accounting::Amount;
use usage::sessions::Arguments;
use usage::summary::{CallRow, OUTPUT, RESULTS, ToolRow};
use usage::{By, rank};

/// Only `--full-arguments` gives longer ones, and JSON has them uncut.
const LONGEST_ARGUMENT: usize = 200;
/// Tools below this share of the bill are folded into one row, but for the first few.
const SMALL_TOOL: f64 = 0.005;
const NEVER_FOLDED: usize = 5;
/// So many commands are listed, and as many files and hosts.
const SOURCES_OF_EACH: usize = 3;

impl Report<'_> {
    pub(super) fn tables(self, out: &mut Document) {
        self.tools(out);
        self.waste(out);
        self.added(out);
        self.results(out);
        self.servers(out);
        self.sources(out);
        self.calls("The costliest calls", &self.summary.calls, out);
        let cut: u64 = self.summary.tools.iter().map(|tool| tool.cut).sum();
        let heading = format!("Results that the client truncated ({} in all)", with_commas(cut));
        let shown = self.summary.cut.len().min(if self.all { usize::MAX } else { SOURCES_OF_EACH });
        self.calls(&heading, &self.summary.cut[..shown], out);
        if !self.query.is_narrowed() {
            self.parts(out);
        }
        self.misses(out);
        let sessions = self.summary.grouped(By::Session);
        if sessions.len() > 1 {
            let top = &sessions[..sessions.len().min(self.query.top)];
            out.section("The costliest sessions", self.session_table(top));
        }
    }

    /// The tools that get a row each and those that are folded, the costliest first.
    fn divided_tools(self) -> [Vec<ToolRow>; 2] {
        let mut tools = self.summary.tools.clone();
        tools.sort_by_key(|tool| rank(tool.full));
        let is_small = |tool: &ToolRow| self.figures().share(tool.full) < Some(SMALL_TOOL);
        let shown = tools.partition_point(|tool| self.all || !is_small(tool)).max(NEVER_FOLDED);
        let small = if tools.len() > shown + 1 { tools.split_off(shown) } else { Vec::new() };
        [tools, small]
    }

    pub(super) fn tools(self, out: &mut Document) {
        let ([mut tools, small], figures) = (self.divided_tools(), self.figures());
        if !small.is_empty() {
            let mut rest =
                ToolRow { name: format!("{} more (--all)", small.len()), ..ToolRow::default() };
            small.into_iter().for_each(|tool| rest.absorb(tool));
            tools.push(rest);
        }
        let table = Table::of(&tools)
            .whole()
            .text("Tool", |tool| &tool.name)
            .cut(self.cut(Cut::Middle))
            .number("Calls", |tool| with_commas(tool.calls))
            .number("Results", |tool| figures.cost(tool.amount))
            .number("Arguments", |tool| figures.cost(tool.arguments))
            .number("Definition", |tool| tool.definition.map_or(NONE.into(), |it| figures.cost(it)))
            .only_if(tools.iter().any(|tool| tool.definition.is_some()))
            .number("Turns", |tool| figures.cost(tool.turns.amount))
            .number("In all", |tool| figures.cost(tool.full))
            .number("Share", |tool| figures.percent(tool.full));
        out.section("What each tool cost", table);
        if !tools.is_empty() {
            let unrecorded =
                " These sessions do not record the tools' definitions, so those are left out.";
            out.paragraph(format!(
                "Turns is the cost of sending the rest of the conversation again after a tool's calls, \
                 so the rows overlap.{}",
                if tools.iter().all(|tool| tool.definition.is_none()) { unrecorded } else { "" }
            ));
        }
    }

    fn results(self, out: &mut Document) {
        let [mut tools, small] = self.divided_tools();
        // A tool that the user chose to meter is shown however small it is.
        tools.extend(small.into_iter().filter(|tool| tool.returned.is_some()));
        let has_ledger = tools.iter().any(|tool| tool.returned.is_some());
        let outcomes = |tool: &ToolRow| {
            tool.outcomes.iter().map(|(outcome, calls)| format!("{calls} {outcome}")).join(", ")
        };
        let table = Table::of(&tools)
            .whole()
            .text("Tool", |tool| &tool.name)
            .cut(self.cut(Cut::Middle))
            .number("Returned", |tool| tool.returned.map_or(NONE.into(), short_count))
            .only_if(has_ledger)
            .number("Delivered", |tool| about(tool.estimated > 0, tool.delivered))
            .number("Billed", |tool| about(tool.estimated > 0, tool.amount.billed))
            .text("Outcomes", outcomes)
            .only_if(has_ledger);
        out.section("The tokens of their results", table);
        let basis = if self.figures().has_prices() { "cost" } else { "billed tokens" };
        let bounds = if is_lower_bound(self.summary.amount) {
            " ≥ marks a cost that leaves something out; the notes say what."
        } else {
            ""
        };
        out.paragraph(format!(
            "Delivered is the tokens that a result added to the prompt. Billed counts them again \
             for every request that included them. Shares are of the {basis}. ~ marks an \
             estimate, for example when several results entered the prompt at once. Arguments, \
             definitions and the other parts of the bill are always estimates.{bounds}"
        ));
    }

    fn servers(self, out: &mut Document) {
        let (servers, figures) = (&self.summary.servers, self.figures());
        let table = Table::of(servers)
            .whole()
            .text("Server", |server| &server.name)
            .cut(self.cut(Cut::Middle))
            .number("Calls", |server| with_commas(server.calls))
            .number("Delivered", |server| about(server.estimated > 0, server.delivered))
            .number("Billed", |server| about(server.estimated > 0, server.amount.billed))
            .number("Results", |server| figures.cost(server.amount))
            .number("Definitions", |it| it.definitions.map_or(NONE.into(), |it| figures.cost(it)));
        out.section("MCP servers", table);
        let unused =
            servers.iter().filter(|server| server.calls == 0 && server.definitions.is_some());
        let unused = unused.map(|server| &server.name).join(", ");
        if !unused.is_empty() {
            out.paragraph(format!("Paid for and never called: {unused}."));
        }
    }

    fn sources(self, out: &mut Document) {
        let top =
            |by| self.summary.grouped(by).iter().take(SOURCES_OF_EACH).map(move |it| (by, it));
        let rows = Vec::from_iter([By::Command, By::File, By::Host].into_iter().flat_map(top));
        let table = Table::of(&rows)
            .text("Kind", |(by, _)| by.name())
            .text("Name", |(_, group)| &group.name)
            .cut(self.cut(Cut::Middle))
            .number("Calls", |(_, group)| with_commas(group.count))
            .number("Results", |(_, group)| self.figures().cost(group.amount))
            .number("Share", |(_, group)| self.figures().percent(group.amount));
        out.section("The costliest commands, files and hosts", table);
        if !rows.is_empty() {
            out.paragraph("To see more of one kind, add --by command, --by file or --by host.");
        }
    }

    fn calls(self, heading: &str, calls: &[CallRow], out: &mut Document) {
        let has_ledger = calls.iter().any(|call| call.outcome.is_some());
        let returned = |call: &CallRow| match (call.returned, call.outcome) {
            (Some(tokens), Some(outcome)) => format!("{} {}", short_count(tokens), outcome.name()),
            _ => NONE.into(),
        };
        let table = Table::of(calls)
            .whole()
            .text("Tool", |call| call.tool.trim_start_matches("mcp__"))
            .cut(self.cut(Cut::Middle))
            .number("Returned", returned)
            .only_if(has_ledger)
            .number("Delivered", |it| it.delivered.map_or(NONE.into(), |n| about(it.estimated, n)))
            .number("Billed", |call| about(call.estimated, call.amount.billed))
            .only_if(self.all)
            .number("Cost", |call| self.figures().cost(call.amount))
            .text("Session", |call| short_id(&call.session))
            .linked(|call| Some(panel_of(By::Session, &call.session)))
            .only_if(self.all)
            .text("Argument", |it| {
                shortened(it.argument.as_deref().unwrap_or(NONE), LONGEST_ARGUMENT)
            })
            .cut(self.cut(Cut::Middle));
        out.section(heading, table);
    }

    fn parts(self, out: &mut Document) {
        let (summary, figures) = (self.summary, self.figures());
        let results: Amount = summary.tools.iter().map(|tool| tool.amount).sum();
        let mut rows = vec![(RESULTS.to_owned(), results)];
        for part in &summary.other {
            if part.name != OUTPUT {
                rows.push((part.name.clone(), part.amount));
                continue;
            }
            for output in &summary.output {
                rows.push((format!("{}, written", output.name), output.written));
                rows.push((format!("{}, sent back", output.name), output.sent_back));
            }
        }
        rows.retain(|(_, amount)| amount.billed > 0 || amount.usd > 0.0);
        rows.push(("total".into(), summary.amount));
        let table = Table::of(&rows)
            .with_total()
            .text("Part", |(name, _)| name)
            .number("Billed", |(_, amount)| short_count(amount.billed))
            .number("Cost", |(_, amount)| figures.cost(*amount))
            .number("Share", |(_, amount)| figures.percent(*amount));
        out.section("The whole bill", table);
        let total = summary.total;
        let [input, read, write, output] =
            [total.input, total.cache_read, total.cache_write, total.output].map(short_count);
        out.paragraph(format!(
            "Tokens: {input} input, {read} cache read, {write} cache write, {output} output."
        ));
    }

    fn added(self, out: &mut Document) {
        let (added, figures) = (&self.summary.added, self.figures());
        let table = Table::of(
            &added[..added.len().min(if self.all { usize::MAX } else { self.query.top })],
        )
        .whole()
        .text("Kind", |row| row.kind)
        .text("Name", |row| &row.name)
        .cut(self.cut(Cut::Middle))
        .number("Times", |row| with_commas(row.count))
        .number("Each", |row| {
            row.delivered.checked_div(row.count).map_or(NONE.into(), |it| about(true, it))
        })
        .number("Cost", |row| figures.cost(row.amount))
        .number("Share", |row| figures.percent(row.amount));
        out.section("What hooks, memory files and the list of skills added", table);
    }

    /// A person who asks for everything wants nothing cut.
    pub(super) fn cut(self, cut: Cut) -> Option<Cut> {
        (!self.all && self.query.arguments == Arguments::Harmless).then_some(cut)
    }
}
