//! What a figure of the HTML report opens onto: the sessions and the tools behind it.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;

use super::Report;
use super::figures::{Figures, short_id, time, title};
use crate::charts::Growth;
use crate::document::{Document, DocumentPart, PanelId, Table};
use crate::figures::NONE;
use base::text::{Named, plural, short_count, with_commas};
use usage::accounting::Amount;
use usage::sessions::MissCause;
use usage::summary::{MissRow, SessionRow};
use usage::{By, Contents, Group, ToolShare, rank};

/// So many of the costliest sessions get a panel.
const MOST_SESSIONS: usize = 300;
/// A panel names so many sessions, tools or misses.
const MOST_ROWS: usize = 200;
/// Of each session, so many conversations are drawn: its own, and its longest subagents'.
const MOST_THREADS: usize = 3;

pub(super) fn panel_of(by: By, name: &str) -> PanelId {
    PanelId::of(by.name(), name)
}

pub(super) fn panel_of_misses(cause: MissCause) -> PanelId {
    PanelId::of("miss", cause.explained())
}

struct Panels<'a> {
    report: Report<'a>,
    sessions: HashMap<&'a str, &'a SessionRow>,
}

impl Report<'_> {
    pub(super) fn panels(self, out: &mut Document) {
        let summary = self.summary;
        let panels = Panels { report: self, sessions: summary.sessions_by_id() };
        for ((by, name), contents) in summary.contents.iter().filter(|it| it.0.0 != By::Session) {
            out.panel(panel_of(*by, name), format!("The {} {name}", by.name()), |out| {
                panels.group(contents, out);
            });
        }
        self.limit_panels(out);
        for cause in summary.cache_misses.iter().map(|miss| miss.cause).sorted().dedup() {
            let misses = Vec::from_iter(summary.cache_misses.iter().filter(|it| it.cause == cause));
            let title = format!("Cache misses {}", cause.explained());
            out.panel(panel_of_misses(cause), title, |out| panels.misses(&misses, false, out));
        }
        let misses = summary.cache_misses.iter().into_group_map_by(|miss| &miss.session);
        let drawn = summary.sessions.iter().filter(|file| file.timeline.is_some());
        let drawn = drawn.take(self.query.top).into_group_map_by(|file| &file.id);
        for Group { name: id, amount, .. } in
            summary.grouped(By::Session).iter().take(MOST_SESSIONS)
        {
            let contents = summary.contents.get(&(By::Session, id.clone()));
            let Some(contents) = contents.filter(|it| it.amount().billed == amount.billed) else {
                continue;
            };
            out.panel(panel_of(By::Session, id), panels.title(id), |out| {
                panels.session(id, contents, out);
                panels.misses(misses.get(id).map_or(&[], Vec::as_slice), true, out);
                let pictures = drawn.get(id).into_iter().flatten().flat_map(|it| contexts(it));
                let heading = "Its context".into();
                out.blocks.push(DocumentPart::Growth { heading, pictures: pictures.collect() });
            });
        }
    }
}

impl Panels<'_> {
    fn title(&self, id: &str) -> String {
        self.sessions.get(id).map_or(short_id(id), |session| title(session))
    }

    /// Gives the group's cost.
    fn lead(&self, contents: &Contents, out: &mut Document) -> Amount {
        let (figures, amount) = (self.report.figures(), contents.amount());
        let requests =
            plural(contents.sessions.values().map(|(count, _)| *count as usize).sum(), "request");
        let (cost, share) = (figures.cost(amount), figures.percent(amount));
        out.paragraph(format!("{cost} in {requests}, which is {share} of the bill."));
        amount
    }

    fn group(&self, contents: &Contents, out: &mut Document) {
        let (whole, figures) = (self.lead(contents, out), self.report.figures());
        let sessions =
            contents.sessions.iter().sorted_by_key(|(id, (_, amount))| (rank(*amount), *id));
        let sessions = Vec::from_iter(sessions.take(MOST_ROWS));
        let table = Table::of(&sessions)
            .text("Title", |(id, _)| self.title(id))
            .linked(|(id, _)| Some(panel_of(By::Session, id)))
            .text("Session", |(id, _)| short_id(id))
            .number("Requests", |(_, (requests, _))| with_commas(*requests))
            .number("Cost", |(_, (_, amount))| figures.cost(*amount))
            .number("Share", |(_, (_, amount))| Figures::within(whole).percent(*amount));
        out.section(listed(contents.sessions.len(), "session"), table);
        self.tools(contents, whole, out);
    }

    fn session(&self, id: &str, contents: &Contents, out: &mut Document) {
        let whole = self.lead(contents, out);
        if let Some(SessionRow { agent, project, branch, first, .. }) = self.sessions.get(id) {
            let place = [project, branch].into_iter().flatten().map(|it| format!(", {it}"));
            let since = first.map(|at| format!(", from {}", time(at))).unwrap_or_default();
            out.paragraph(format!(
                "{}{}{since}. For its own report: agent-bench usage --session {id}",
                agent.name,
                String::from_iter(place)
            ));
        }
        self.tools(contents, whole, out);
    }

    /// With rows for all that is no tool's, so that they add up to the `whole`.
    fn tools(&self, contents: &Contents, whole: Amount, out: &mut Document) {
        let both = |it: &ToolShare| [it.results, it.arguments].into_iter().sum();
        let tools = contents.tools.iter().map(|(name, it)| (name.as_str(), Some(it), both(it)));
        let Contents { fixed, thinking, prose, .. } = *contents;
        let parts = [("(system prompt)", fixed), ("(thinking)", thinking), ("(prose)", prose)];
        let parts = parts.into_iter().filter(|(_, amount)| amount.billed > 0);
        let all = tools.chain(parts.map(|(name, amount)| (name, None, amount)));
        let mut rows = Vec::from_iter(all.sorted_by_key(|it| (rank(it.2), it.0)).take(MOST_ROWS));
        let rest = whole.without(rows.iter().map(|it| it.2).sum());
        rows.extend((rest.billed > 0).then_some(("(everything else)", None, rest)));
        rows.push(("total", None, whole));
        let figures = self.report.figures();
        let table = Table::of(&rows)
            .with_total()
            .text("Tool", |row| row.0)
            .number("Calls", |row| row.1.map(|it| with_commas(it.calls)).unwrap_or_default())
            .number("Results", |row| row.1.map(|it| figures.cost(it.results)).unwrap_or_default())
            .number("Arguments", |row| {
                row.1.map(|it| figures.cost(it.arguments)).unwrap_or_default()
            })
            .only_if(!self.report.query.is_narrowed())
            .number("Cost", |row| figures.cost(row.2))
            .number("Share", |row| Figures::within(whole).percent(row.2));
        out.section(
            listed(contents.tools.len(), "tool") + ", and the other parts of the bill",
            table,
        );
    }

    /// They are the costliest first, and those of one session or else of one cause.
    fn misses(&self, misses: &[&MissRow], is_of_one: bool, out: &mut Document) {
        let figures = self.report.figures();
        let table = Table::of(&misses[..misses.len().min(MOST_ROWS)])
            .text("Session", |miss| self.title(&miss.session))
            .linked(|miss| Some(panel_of(By::Session, &miss.session)))
            .only_if(!is_of_one)
            .text("When", |miss| miss.at.map_or(NONE.into(), time))
            .text("Missed", |miss| miss.cause.explained())
            .only_if(is_of_one)
            .number("Minutes idle", |miss| with_commas(miss.pause.as_mins().unsigned_abs()))
            .text("After", |miss| match &miss.after[..] {
                [] => "no tool's result".into(),
                tools => tools.join(", "),
            })
            .number("Tokens", |miss| short_count(miss.tokens))
            .number("Extra", |miss| miss.extra_usd.map_or(NONE.into(), |usd| figures.dollars(usd)));
        out.section(format!("{} that missed the cache", listed(misses.len(), "request")), table);
    }
}

/// "3 sessions", or "The costliest 200 of 950 sessions".
fn listed(count: usize, noun: &str) -> String {
    let some =
        if count > MOST_ROWS { format!("The costliest {MOST_ROWS} of ") } else { String::new() };
    some + &plural(count, noun)
}

pub(super) fn contexts(session: &SessionRow) -> Vec<Growth> {
    let Some(timeline) = &session.timeline else { return Vec::new() };
    let mut pictures = Growth::of_timeline(&title(session), timeline);
    if let [_, subagents @ ..] = &mut pictures[..] {
        subagents.sort_by_key(|picture| Reverse(picture.requests));
    }
    pictures.truncate(MOST_THREADS);
    pictures
}
