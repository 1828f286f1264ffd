//! What is printed for other programs: the list of pages, and the rows of CSV.

use super::figures::{Figures, is_lower_bound};
use crate::document::Table;
use base::address::{self, is_private_host};
use base::text::{Named, inert};
use usage::accounting::Amount;
use usage::sessions::MORE;
use usage::summary::{Summary, ToolRow};
use usage::{By, Group};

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
pub fn table<'a>(summary: &'a Summary, fields: &[By]) -> Table {
    /// A row, with what it counts.
    struct Line<'a> {
        kind: &'static str,
        name: &'a str,
        count: Option<u64>,
        tool: Option<&'a ToolRow>,
        group: Option<&'a Group>,
        amount: Amount,
    }
    let line =
        |kind, name, count, amount| Line { kind, name, count, tool: None, group: None, amount };
    let lines: Vec<_> = match &summary.groups {
        Some(groups) => {
            let line = |it: &'a Group| Line {
                group: Some(it),
                ..line("group", &it.name, Some(it.count), it.amount)
            };
            groups.iter().map(line).collect()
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
    let mut table = Table::of(&lines)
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
        .number("turns_usd", |line| decimal(line.tool.and_then(|it| it.turns.amount.cost_usd()), 6))
        .number("prompts", |line| number(line.group.and_then(|it| it.prompts)));
    for (index, by) in fields.iter().enumerate().filter(|_| fields.len() > 1) {
        table = table.text(by.name(), |line| line.group.map_or("", |it| &it.names[index]));
    }
    table.table
}
