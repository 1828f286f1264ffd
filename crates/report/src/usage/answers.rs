//! What is printed only when it is asked for: groups, what-ifs, pages and CSV.

use itertools::Itertools;

use super::Report;
use super::figures::{Figures, date, is_lower_bound, short_id, title};
use crate::document::{Cut, Document, Table, TableBuilder};
use crate::figures::NONE;
use base::address::{self, is_private_host};
use base::text::{Named, inert, money, plural, short_count, with_commas};
use usage::accounting::Amount;
use usage::sessions::MORE;
use usage::summary::{SessionRow, Summary, ToolRow, WhatIfRow};
use usage::{By, Group, SavingBasis, rank};

/// More groups than this are folded, unless they are days or weeks.
const MOST_GROUPS: usize = 20;

impl Report<'_> {
    pub(super) fn answers(self, out: &mut Document) {
        self.what_if(out);
        self.summary.groups.iter().for_each(|groups| self.groups(groups, out));
        self.limits(out);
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
        let at_worst = |row: &WhatIfRow| row.least_saving_usd.map(|usd| figures.signed(usd));
        // A plan has a line for each change, and its figures on the first.
        let lines = rows.iter().flat_map(|row| {
            let mut changes = row.change.split(',');
            let first = (changes.next().unwrap_or_default().to_owned(), Some(row));
            [first].into_iter().chain(changes.map(|change| (format!("+ {change}"), None)))
        });
        let (lines, has_range) =
            (Vec::from_iter(lines), rows.iter().any(|row| at_worst(row).is_some()));
        let table = Table::of(&lines)
            .text("Change", |line| &line.0)
            .number("New cost", |line| line.1.map(|row| figures.cost(row.cost)).unwrap_or_default())
            .text("Effect", |line| line.1.map(effect).unwrap_or_default())
            .number("At worst", |line| {
                line.1.map(|row| at_worst(row).unwrap_or(NONE.into())).unwrap_or_default()
            })
            .only_if(has_range)
            .text("Basis", |line| line.1.map_or("", |row| row.basis.name()));
        out.section("What if", table);
        let mut remarks = Vec::from_iter(rows.iter().flat_map(what_if_remarks));
        if rows.iter().any(|row| row.basis == SavingBasis::Ceiling) {
            let worst =
                " At worst it fetches again what it lost, which leaves that saving, or that loss.";
            let worst = if has_range { worst } else { "" };
            remarks.push(format!(
                "A ceiling assumes that the agent would do the same work after the change.{worst}"
            ));
        }
        if rows.len() > 1 {
            remarks.push(
                "The rows overlap, so do not add them up. A comma joins changes into one plan."
                    .into(),
            );
        }
        out.list(None, remarks);
    }

    fn groups(self, groups: &[Group], out: &mut Document) {
        let (mut groups, fields, figures) = (groups.to_vec(), &self.query.by[..], self.figures());
        let sum = |name: String, groups: &[Group]| Group {
            name,
            names: Vec::new(),
            count: groups.iter().map(|group| group.count).sum(),
            prompts: groups.iter().map(|group| group.prompts).sum(),
            amount: groups.iter().map(|group| group.amount).sum(),
        };
        let of_text = fields.iter().find(|by| !by.is_of_requests());
        if let (Some(by), []) = (of_text, &groups[..]) {
            return out.paragraph(match by {
                By::Hook => "No hook added text to these sessions.".into(),
                By::Memory => {
                    "These sessions record no memory file. Older clients do not save them.".into()
                }
                _ => format!(
                    "No call in these sessions has a {}.",
                    fields
                        .iter()
                        .filter(|it| it.is_of_results())
                        .map(|it| it.name())
                        .join(" and a ")
                ),
            });
        }
        let total = sum("total".into(), &groups);
        if !self.all
            && !fields.iter().all(|by| by.is_of_time())
            && groups.len() > MOST_GROUPS * fields.len() + 1
        {
            // The costliest stay, in their order.
            let least = groups
                .iter()
                .map(|it| rank(it.amount))
                .sorted()
                .nth(MOST_GROUPS * fields.len() - 1);
            let mut room = MOST_GROUPS * fields.len();
            let mut stays = |it: &Group| {
                Some(rank(it.amount)) <= least
                    && room.checked_sub(1).inspect(|left| room = *left).is_some()
            };
            let rest = Vec::from_iter(groups.extract_if(.., |it| !stays(it)));
            groups.push(sum(format!("{} more (--all)", with_commas(rest.len() as u64)), &rest));
        }
        groups.push(total);
        let (what, counted) = match of_text {
            None => ("Requests", "Requests"),
            Some(by) if by.is_of_results() => ("Results", "Calls"),
            Some(_) => ("Added text", "Times"),
        };
        let heading = format!("{what} by {}", fields.iter().map(|by| by.name()).join(" and "));
        if fields == [By::Session] {
            return out.section(heading, self.session_table(&groups));
        }
        let (mut table, sessions) = (Table::of(&groups).whole(), self.summary.sessions_by_id());
        for (index, by) in fields.iter().enumerate() {
            let name = |group: &Group| {
                let name = group.names.get(index).or((index == 0).then_some(&group.name));
                let session =
                    name.filter(|_| *by == By::Session).and_then(|id| sessions.get(&**id));
                session.map(|it| title(it)).or(name.cloned()).unwrap_or_default()
            };
            let column = match by {
                By::Week => "Monday",
                _ if fields.len() == 1 => "Name",
                _ => by.name(),
            };
            table = table.text(column, name).cut(self.cut(Cut::Middle));
        }
        let each = |group: &Group| {
            group.prompts.filter(|it| *it > 0).map(|it| money(group.amount.usd / it as f64))
        };
        // A subagent, or a model that one uses, gets no prompts of the user's.
        let has_prompts = figures.has_prices()
            && !self.query.is_narrowed()
            && fields
                .iter()
                .all(|by| by.is_of_requests() && ![By::Subagent, By::Model].contains(by));
        let table = table
            .number(counted, |it| with_commas(it.count))
            .number("Billed", |group| short_count(group.amount.billed))
            .only_if(fields.len() == 1)
            .number("Cost", |group| figures.cost(group.amount))
            .number("Share", |group| figures.percent(group.amount))
            .number("A prompt", |group| each(group).unwrap_or(NONE.into()))
            .only_if(has_prompts && self.summary.prompts > 0);
        out.section(heading, table);
    }

    pub(super) fn session_table(self, groups: &[Group]) -> TableBuilder<'_, Group> {
        let sessions = self.summary.sessions_by_id();
        let of = |group: &Group, cell: &dyn Fn(&SessionRow) -> String| {
            sessions.get(&*group.name).map(|it| cell(it))
        };
        // A fork has its parent's title, and a fixed task always gets the same one.
        let titles = groups.iter().filter_map(|group| of(group, &title)).counts();
        let distinct = |it: &SessionRow| match title(it) {
            title if titles[&title] > 1 && it.title.is_some() => format!("{} {title}", it.start()),
            title => title,
        };
        let starts = groups.iter().map(|group| short_id(&group.name)).counts();
        let id = |it: &SessionRow| {
            if starts[&short_id(&it.id)] > 1 { it.id.clone() } else { short_id(&it.id) }
        };
        Table::of(groups)
            .whole()
            .text("Title", |group| of(group, &distinct).unwrap_or(group.name.clone()))
            .cut(self.cut(Cut::End))
            .text("Session", |group| of(group, &id).unwrap_or_default())
            .text("Ended", |it| of(it, &|it| it.last.map_or(NONE.into(), date)).unwrap_or_default())
            .number("Cost", |group| self.figures().cost(group.amount))
            .number("Share", |group| self.figures().percent(group.amount))
    }
}

fn what_if_remarks(row: &WhatIfRow) -> Vec<String> {
    let too_long = ", whose prompts would not fit that model's context window";
    let unpriced = ", whose price before or after the change is not known in full";
    let remarks = [
        ("includes the cost of", row.compactions, "compaction", ""),
        ("does not move", row.requests_too_long, "request", too_long),
        ("leaves out", row.requests_unpriced, "request", unpriced),
    ];
    let sentence = |(verb, count, noun, rest): (_, u64, _, _)| {
        (count > 0)
            .then(|| format!("{} {verb} {}{rest}.", row.change, plural(count as usize, noun)))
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
