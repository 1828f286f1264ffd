//! A plan's limits: the line that says that one was hit, and the answer to `--limits`.

use itertools::Itertools;

use super::figures::{Figures, length, time};
use super::{Report, panels};
use crate::document::{Cut, Document, PanelId, Table};
use crate::figures::{NONE, percent};
use base::text::{plural, with_commas};
use usage::summary::LimitRow;
use usage::{By, Window};

/// Beside those that were hit, the latest so many windows are listed.
const MOST_WINDOWS: usize = 20;
/// So many are explained, each by so many sessions and as many tools.
const MOST_EXPLAINED: usize = 3;
const MOST_NAMED: usize = 3;

impl Report<'_> {
    pub(super) fn hits(self, out: &mut Document) {
        let hits = &self.summary.hits;
        let Some((last, at)) =
            hits.iter().filter_map(|it| Some((it, it.hit_at?))).max_by_key(|it| it.1)
        else {
            return;
        };
        let others = match hits.len() - 1 {
            0 => String::new(),
            more => format!(", after {}", plural(more, "earlier hit")),
        };
        let hint = if self.summary.limits.is_none() {
            " To see what filled it, add --limits."
        } else {
            ""
        };
        out.paragraph(format!("{} was hit on {}{others}.{hint}", name(last), time(at)));
    }

    pub(super) fn limits(self, out: &mut Document) {
        let Some(all) = &self.summary.limits else { return };
        if all.is_empty() {
            return out.paragraph(
                "No window of a plan's limit is known for these sessions. Codex records them if you log in \
                 with a plan. Claude Code records only a limit that was hit; to keep its percentages, make \
                 `agent-bench usage --status-line` its status line.",
            );
        }
        let is_shown = |(index, row): &(usize, &LimitRow)| {
            self.all || row.window.hit || index + MOST_WINDOWS >= all.len()
        };
        let rows = Vec::from_iter(all.iter().enumerate().filter(is_shown).map(|(_, row)| row));
        let unseen =
            |row: &LimitRow| Some(row.window.unexplained_percent).filter(|points| *points > 0.0);
        let has_unseen = rows.iter().any(|row| unseen(row).is_some());
        let points = |it: Option<f64>| it.map_or(NONE.into(), |it| format!("{}%", it.floor()));
        let table = Table::of(&rows)
            .whole()
            .text("Limit", |LimitRow { window, .. }| {
                let (agent, length) =
                    (window.agent.agent().to_owned(), window.window_minutes.map(length));
                [window.person.clone(), Some(agent), window.pool.clone(), length]
                    .into_iter()
                    .flatten()
                    .join(" ")
            })
            .cut(self.cut(Cut::Middle))
            .linked(|row| Some(panel_of(row)))
            .text("Resets", |row| row.window.resets_at.map_or(NONE.into(), time))
            .number("Full", |row| points(row.window.used_percent))
            .number("Unseen", |row| points(unseen(row)))
            .only_if(has_unseen)
            .text("Hit", |row| row.window.hit_at.map_or(NONE.into(), |at| time(at).split_off(5)))
            .number("Requests", |row| with_commas(row.whole.requests))
            .number("Cost", |row| self.figures().cost(row.whole.amount));
        out.section("Windows of your plans' limits", table);
        let mut remarks = Vec::from_iter(
            (rows.len() < all.len())
                .then(|| format!("--all lists {} more.", all.len() - rows.len())),
        );
        remarks.extend(has_unseen.then(|| {
            "Unseen is how far a window rose with no request in these sessions to explain it. Other \
             devices and apps use the same limit.".into()
        }));
        out.list(None, remarks);
    }

    pub(super) fn limit_panels(self, out: &mut Document) {
        let rows = self.summary.limits.iter().flatten().filter(|row| row.whole.requests > 0);
        rows.for_each(|row| {
            out.panel(panel_of(row), heading(&row.window), |out| self.explain(row, out))
        });
    }

    /// The latest that were hit, or else the fullest.
    pub(super) fn explain_fullest(self, out: &mut Document) {
        let Some(all) = &self.summary.limits else { return };
        let fullness =
            |row: &&LimitRow| (row.window.hit_at, row.window.used_percent.unwrap_or(0.0) as u64);
        let ranked = all.iter().filter(|row| row.whole.requests > 0).sorted_by_key(fullness).rev();
        let hit = all.iter().filter(|row| row.window.hit).count();
        let most = if self.all { usize::MAX } else { hit.clamp(1, MOST_EXPLAINED) };
        for row in ranked.take(most) {
            out.heading(heading(&row.window));
            self.explain(row, out);
        }
    }

    fn explain(self, row: &LimitRow, out: &mut Document) {
        let (window, most) = (&row.window, if self.all { usize::MAX } else { MOST_NAMED });
        let filled = row.until_hit.as_ref().unwrap_or(&row.whole);
        let (named, others) = filled.sessions.split_at(most.min(filled.sessions.len()));
        let more = format!("{} more (--all)", others.len());
        let more = (!others.is_empty())
            .then(|| ("session", &more, others.iter().map(|it| it.amount).sum(), None));
        let sessions =
            named.iter().map(|it| ("session", &it.title, it.amount, Some(&it.id))).chain(more);
        let tools = filled.tools.iter().take(most).map(|it| ("tool", &it.name, it.amount, None));
        let causes = filled.causes.iter().map(|it| ("cause", &it.name, it.amount, None));
        let parts = Vec::from_iter(sessions.chain(tools).chain(causes));
        let table = Table::of(&parts)
            .whole()
            .text("Kind", |part| part.0)
            .text("Name", |part| part.1)
            .cut(self.cut(Cut::End))
            .linked(|part| Some(panels::panel_of(By::Session, part.3?)))
            .number("Cost", |part| self.figures().cost(part.2))
            .number("Share of what we saw", |part| {
                percent(Figures::within(filled.amount).share(part.2))
            });
        out.table(table);
        if window.unexplained_percent > 0.0 {
            let points = window.unexplained_percent.floor();
            out.paragraph(format!(
                "{points}% of this limit went to something that is not in these sessions."
            ));
        }
        if row.until_hit.is_some() {
            let later = plural((row.whole.requests - filled.requests) as usize, "more request");
            let cost = self.figures().cost(row.whole.amount.without(filled.amount));
            out.paragraph(format!("After the hit, the window had {later}, for {cost}."));
        }
        if window.window_minutes.is_none() {
            out.paragraph("The refusal did not name its window, so these are the hours that any window would cover.");
        }
    }
}

fn heading(window: &Window) -> String {
    let [since, before] = [window.period.since, window.hit_at.or(window.period.before)]
        .map(|at| at.map_or(NONE.into(), time));
    format!("{}, {since} to {before}", name(window))
}

fn panel_of(row: &LimitRow) -> PanelId {
    PanelId::of("limit", &heading(&row.window))
}

/// "Codex's five-hour limit".
fn name(window: &Window) -> String {
    let length = window.window_minutes.map(|minutes| match &*length(minutes) {
        "5h" => "five-hour".into(),
        "7d" => "weekly".into(),
        other => other.to_owned(),
    });
    let whose = window
        .person
        .as_ref()
        .map_or(format!("{}'s", window.agent.name), |it| format!("{it}'s {}", window.agent.name));
    [Some(whose), length, window.pool.clone(), Some("limit".into())].into_iter().flatten().join(" ")
}
