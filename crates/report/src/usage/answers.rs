//! What is printed only when it is asked for: groups, what-ifs, two periods, pages and CSV.

use std::collections::HashMap;

use itertools::Itertools;

use super::Report;
use super::figures::{Figures, date, is_lower_bound, short_id, title};
use crate::document::{Cut, Document, Table, TableBuilder};
use crate::figures::NONE;
use base::address::{self, is_private_host};
use base::text::{Named, dollars_to, inert, plural, short_count, with_commas};
use usage::accounting::Amount;
use usage::sessions::MORE;
use usage::summary::{Previous, SessionRow, Summary, ToolRow, WhatIfRow};
use usage::{By, Group, SavingBasis};

/// More groups than this are folded, unless they are days or weeks.
const MOST_GROUPS: usize = 20;

impl Report<'_> {
    pub(super) fn answers(self, out: &mut Document) {
        self.what_if(out);
        self.by.into_iter().for_each(|by| self.groups(by, out));
    }

    fn what_if(self, out: &mut Document) {
        let (rows, figures) = (&self.summary.what_if, self.figures());
        let effect = |row: &WhatIfRow| {
            let Some(usd) = row.saving_usd else { return "is not known without prices".into() };
            let (dollars, share) = (figures.dollars(usd.abs()), figures.percent_of(usd.abs()));
            match usd {
                _ if row.requests == 0 || usd.abs() < 1e-9 => "changes nothing".into(),
                0.0.. => format!("saves {dollars} ({share})"),
                _ => format!("costs {dollars} more ({share})"),
            }
        };
        let table = Table::of(rows)
            .text("Change", |row| &row.change)
            .number("New cost", |row| figures.cost(row.cost))
            .text("Effect", effect)
            .text("Basis", |row| row.basis.name());
        out.section("What if", table);
        let has_ceiling = rows.iter().any(|row| row.basis == SavingBasis::Ceiling);
        let ceiling = "A ceiling assumes that the agent would do the same work after the change.";
        let apart = "Each change is priced alone. They overlap, so do not add them up.";
        let remarks = [has_ceiling.then_some(ceiling), (rows.len() > 1).then_some(apart)];
        out.list(
            None,
            rows.iter()
                .flat_map(what_if_remarks)
                .chain(remarks.into_iter().flatten().map(Into::into))
                .collect(),
        );
    }

    fn groups(self, by: By, out: &mut Document) {
        let (mut groups, figures) = (self.summary.grouped(by).to_vec(), self.figures());
        let sum = |name: String, groups: &[Group]| Group {
            name,
            count: groups.iter().map(|group| group.count).sum(),
            amount: groups.iter().map(|group| group.amount).sum(),
        };
        if groups.is_empty() {
            return out.paragraph(format!("No call in these sessions has a {}.", by.name()));
        }
        let total = sum("total".into(), &groups);
        if !self.all && !by.is_of_time() && groups.len() > MOST_GROUPS + 1 {
            let rest = groups.split_off(MOST_GROUPS);
            groups.push(sum(format!("{} more (--all)", with_commas(rest.len() as u64)), &rest));
        }
        groups.push(total);
        let table = match by {
            By::Session => self.session_table(&groups),
            _ => Table::of(&groups)
                .whole()
                .text(if by == By::Week { "Monday" } else { "Name" }, |group| &group.name)
                .cut(self.cut(Cut::Middle))
                .number(if by.is_of_results() { "Calls" } else { "Requests" }, |it| {
                    with_commas(it.count)
                })
                .number("Billed", |group| short_count(group.amount.billed))
                .number("Cost", |group| figures.cost(group.amount))
                .number("Share", |group| figures.percent(group.amount)),
        };
        let what = if by.is_of_results() { "Results" } else { "Requests" };
        out.section(format!("{what} by {}", by.name()), table);
    }

    pub(super) fn session_table(self, groups: &[Group]) -> TableBuilder<'_, Group> {
        // Of a session's files, its own has the title.
        let files = self.summary.sessions.iter().sorted_by_key(|it| (it.title.is_some(), it.last));
        let sessions: HashMap<_, _> = files.map(|session| (&session.id, session)).collect();
        let of = |group: &Group, cell: fn(&SessionRow) -> String| {
            sessions.get(&group.name).map(|it| cell(it))
        };
        Table::of(groups)
            .whole()
            .text("Title", |group| of(group, title).unwrap_or(group.name.clone()))
            .cut(self.cut(Cut::End))
            .text("Session", |group| of(group, |it| short_id(&it.id)).unwrap_or_default())
            .text("Ended", |it| of(it, |it| it.last.map_or(NONE.into(), date)).unwrap_or_default())
            .number("Cost", |group| self.figures().cost(group.amount))
            .number("Share", |group| self.figures().percent(group.amount))
    }

    /// This period beside the one before. A person may have worked more in either, so the figures
    /// for one request show better than the sums whether a change helped.
    pub(super) fn periods(self, out: &mut Document) {
        let Some(before) = self.summary.previous.as_deref().filter(|it| it.requests > 0) else {
            return;
        };
        let (now, figures) = (Previous::of(self.query.period, self.summary), self.figures());
        let row = |name: &str, of: &dyn Fn(&Previous) -> f64, show: &dyn Fn(f64) -> String| {
            let (old, new) = (of(before), of(&now));
            let show = |value: f64| if value.is_finite() { show(value) } else { NONE.into() };
            let change = 100.0 * (new / old - 1.0);
            let change = if change.is_finite() { format!("{change:+.0}%") } else { NONE.into() };
            [name.to_owned(), show(old), show(new), change]
        };
        let (cents, fine) = (|usd| figures.dollars(usd), |usd| dollars_to(usd, 4));
        let prompts = |it: &Previous| (it.total.total() - it.total.output) as f64;
        let mut rows = vec![
            row("cost", &|it| it.amount.usd, &cents),
            row("requests", &|it| it.requests as f64, &|n| with_commas(n as u64)),
            row("prompt tokens per request", &|it| prompts(it) / it.requests as f64, &|n| {
                short_count(n as u64)
            }),
            row("cost per request", &|it| it.amount.usd / it.requests as f64, &fine),
        ];
        if self.query.tools.is_empty() {
            for (index, part) in before.parts.iter().enumerate() {
                let each = |it: &Previous| it.parts[index].amount.usd / it.requests as f64;
                rows.push(row(&format!("· for {}", part.name), &each, &fine));
            }
            rows.push(row(
                "cost of misses per request",
                &|it| it.cache_miss_usd / it.requests as f64,
                &fine,
            ));
        }
        let since = |it: &Previous| {
            let mark = if it.incomplete { " (incomplete)" } else { "" };
            format!("From {}{mark}", it.period.since.map_or(NONE.into(), date))
        };
        let table = Table::of(&rows)
            .text("", |row| &row[0])
            .number(&since(before), |row| &row[1])
            .number(&since(&now), |row| &row[2])
            .number("Change", |row| &row[3])
            .only_if(!before.incomplete);
        out.section("Compared with the previous period", table);
    }
}

fn what_if_remarks(row: &WhatIfRow) -> Vec<String> {
    let compactions = "each of which writes a summary and restarts with a cold cache";
    let too_long = "whose prompts would not fit that model's context window";
    let unpriced = "whose price before or after the change is not known in full";
    let remarks = [
        ("includes the cost of", row.compactions, "compaction", compactions),
        ("does not move", row.requests_too_long, "request", too_long),
        ("leaves out", row.requests_unpriced, "request", unpriced),
    ];
    let sentence = |(verb, count, noun, rest): (_, u64, _, _)| {
        (count > 0)
            .then(|| format!("{} {verb} {}, {rest}.", row.change, plural(count as usize, noun)))
    };
    remarks.into_iter().filter_map(sentence).collect()
}

/// The pages that were fetched, the costliest first, and how many of them are comments. An address
/// of which a part is hidden would open another page. One on a private host is often no page at
/// all but a command, such as `/admin/reset-db`, which `pages` would give again.
pub fn page_list(summary: &Summary) -> (String, usize) {
    let pages = summary.grouped(By::Page).iter().map(|page| inert(&page.name));
    // These names lead to a developer's own machine or network, though they are spelt as public ones.
    let own =
        regex::regex!(r"(^|\.)(test|svc|ts\.net|fritz\.box|(lvh|localtest)\.me|(nip|sslip)\.io)$");
    let is_public = |page: &str| {
        address::parse(page).is_ok_and(|url| {
            !is_private_host(&url)
                && url.port().is_none()
                && !own.is_match(url.host_str().unwrap_or_default())
        })
    };
    let (offered, others): (Vec<_>, Vec<_>) =
        pages.partition(|page| !page.contains(MORE) && is_public(page));
    let comments = others.iter().map(|page| format!("# {page}"));
    (offered.into_iter().chain(comments).map(|line| line + "\n").collect(), others.len())
}

/// For CSV: the groups, or else the tools and the other parts. What is not known is empty.
pub fn table(summary: &Summary) -> Table {
    /// A row, with what it counts.
    struct Line<'a> {
        kind: &'static str,
        name: &'a str,
        count: Option<u64>,
        tool: Option<&'a ToolRow>,
        amount: Amount,
    }
    let line = |kind, name, count, amount| Line { kind, name, count, tool: None, amount };
    let lines: Vec<_> = match &summary.groups {
        Some(groups) => {
            groups.iter().map(|it| line("group", &it.name, Some(it.count), it.amount)).collect()
        }
        None => {
            let tools = summary.tools.iter();
            let tools = tools.map(|it| Line {
                tool: Some(it),
                ..line("tool", &it.name, Some(it.calls), it.amount)
            });
            tools
                .chain(summary.other.iter().map(|it| line("other", &it.name, None, it.amount)))
                .collect()
        }
    };
    let number = |number: Option<u64>| number.map(|it| it.to_string()).unwrap_or_default();
    let decimal =
        |it: Option<f64>, digits| it.map(|it| format!("{it:.digits$}")).unwrap_or_default();
    let of_tool =
        |cell: fn(&ToolRow) -> Option<u64>| move |it: &Line| number(it.tool.and_then(cell));
    Table::of(&lines)
        .text("kind", |line| line.kind)
        .text("name", |line| line.name)
        .text("server", |line| line.tool.and_then(|tool| tool.server.clone()).unwrap_or_default())
        .number(if summary.groups.is_some() { "count" } else { "calls" }, |line| number(line.count))
        .number("returned", of_tool(|tool| tool.returned))
        .number("delivered", of_tool(|tool| Some(tool.delivered)))
        .number("billed", |line| line.amount.billed)
        .number("cost_usd", |line| decimal(line.amount.cost_usd(), 6))
        .number("share", |line| decimal(Figures::of(summary).share(line.amount), 4))
        .number("estimated_calls", of_tool(|tool| Some(tool.estimated)))
        .number("cut_calls", of_tool(|tool| Some(tool.cut)))
        .number("priced_usd", |line| decimal(Some(line.amount.usd), 6))
        .text("lower_bound", |line| is_lower_bound(line.amount))
        .number("arguments_usd", |line| {
            decimal(line.tool.and_then(|it| it.arguments.cost_usd()), 6)
        })
        .number("definition_usd", |line| {
            decimal(line.tool.and_then(|it| it.definition?.cost_usd()), 6)
        })
        .table
}
