//! The tables after the first screen.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Report;
use super::figures::{about, is_lower_bound, short_id};
use crate::document::{Cut, Document, Table};
use crate::figures::NONE;
use base::text::{Named, plural, short_count, shortened, with_commas};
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
        self.results(out);
        self.servers(out);
        self.sources(out);
        self.calls("The costliest calls", &self.summary.calls, out);
        let cut: u64 = self.summary.tools.iter().map(|tool| tool.cut).sum();
        let heading = format!("Results that the client truncated ({} in all)", with_commas(cut));
        let shown = self.summary.cut.len().min(if self.all { usize::MAX } else { SOURCES_OF_EACH });
        self.calls(&heading, &self.summary.cut[..shown], out);
        if self.query.tools.is_empty() {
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
        tools.sort_by_key(|tool| rank(tool.full_cost()));
        let is_small = |tool: &ToolRow| self.figures().share(tool.full_cost()) < Some(SMALL_TOOL);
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
            .number("In all", |tool| figures.cost(tool.full_cost()))
            .number("Share", |tool| figures.percent(tool.full_cost()));
        out.section("What each tool cost", table);
        if !tools.is_empty() && tools.iter().all(|tool| tool.definition.is_none()) {
            out.paragraph(
                "These sessions do not record the tools' definitions, so those are left out.",
            );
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

    fn misses(self, out: &mut Document) {
        let mut causes = BTreeMap::<_, (u64, u64, Option<f64>)>::new();
        for miss in &self.summary.cache_misses {
            let (count, tokens, usd) = causes.entry(miss.cause).or_default();
            (*count, *tokens) = (*count + 1, *tokens + miss.tokens);
            *usd = miss.extra_usd.map(|extra| extra + usd.unwrap_or(0.0)).or(*usd);
        }
        let (causes, figures) = (Vec::from_iter(causes), self.figures());
        let table = Table::of(&causes)
            .text("Missed", |(cause, _)| cause.explained())
            .number("Requests", |(_, (count, ..))| with_commas(*count))
            .number("Tokens", |(_, (_, tokens, _))| short_count(*tokens))
            .number("Extra", |(_, (.., usd))| usd.map_or(NONE.into(), |it| figures.dollars(it)))
            .number("Share", |(_, (.., usd))| usd.map_or(NONE.into(), |it| figures.percent_of(it)));
        let requests = plural(self.summary.cache_misses.len(), "request");
        out.section(format!("{requests} missed the cache"), table);
    }

    /// A person who asks for everything wants nothing cut.
    pub(super) fn cut(self, cut: Cut) -> Option<Cut> {
        (!self.all && self.query.arguments == Arguments::Harmless).then_some(cut)
    }
}
