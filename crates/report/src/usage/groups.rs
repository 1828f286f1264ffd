//! The answer to `--by`, and the table of sessions.

use itertools::Itertools;

use super::Report;
use super::figures::{date, short_id, title};
use super::panels::panel_of;
use crate::document::{Cut, Document, Table, TableBuilder};
use crate::figures::NONE;
use base::text::{Named, money, short_count, with_commas};
use usage::summary::SessionRow;
use usage::{By, Group, rank};

/// More groups than this are folded, unless they are days or weeks.
const MOST_GROUPS: usize = 20;

impl Report<'_> {
    pub(super) fn groups(self, groups: &[Group], fields: &[By], out: &mut Document) {
        let (mut groups, figures) = (groups.to_vec(), self.figures());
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
            return out.section(heading, self.session_table(&groups).with_total());
        }
        let (mut table, sessions) =
            (Table::of(&groups).whole().with_total(), self.summary.sessions_by_id());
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
            table = table
                .text(column, name)
                .cut(self.cut(Cut::Middle))
                .linked(|group| Some(panel_of(*by, group.names.get(index).unwrap_or(&group.name))));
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
            .linked(|group| Some(panel_of(By::Session, &group.name)))
            .text("Session", |group| of(group, &id).unwrap_or_default())
            .text("Ended", |it| of(it, &|it| it.last.map_or(NONE.into(), date)).unwrap_or_default())
            .number("Cost", |group| self.figures().cost(group.amount))
            .number("Share", |group| self.figures().percent(group.amount))
    }
}
