//! The pages on which the methods differ most, and what each page opens onto: their outputs.

use std::collections::HashMap;

use itertools::Itertools;

use super::{COVERAGE, Cell, Figure, TOKENS};
use crate::document::{Document, DocumentPart, PanelId, Table};
use crate::excerpt::{Excerpt, Focus, SavedFiles};
use crate::figures::{percent, tokens};
use base::text::shortened;
use results::pages::{CoverageBasis, PagesSettings, View};
use results::{Manifest, TaskRecord};

/// So many pages get a panel. For the first few, outputs that are no failures are quoted too.
const MOST_PANELS: usize = 1000;
const MOST_QUOTED: usize = 50;

/// A first view is short by design, so what counts is how much could be had by reading on.
const REACH: Figure = |view| view.to_end.as_ref().map_or(view.coverage, |it| it.coverage);

struct Page<'a> {
    id: &'a str,
    /// From the method that got least of it to the one that got most.
    cells: Vec<&'a Cell<'a>>,
}

impl Page<'_> {
    fn range(&self, figure: Figure) -> [f64; 2] {
        let values = || self.cells.iter().filter_map(|cell| cell.median(figure));
        [f64::min, f64::max].map(|pick| values().reduce(pick).unwrap_or(0.0))
    }

    /// By points of coverage, and then by the ratio of the tokens.
    fn difference(&self) -> (f64, f64) {
        let ([least, most], [fewest, longest]) = (self.range(REACH), self.range(TOKENS));
        (((most - least) * 100.0).round(), longest / fewest.max(1.0))
    }
}

fn is_of_visible_text(view: &View) -> bool {
    view.coverage_of == Some(CoverageBasis::VisibleText)
}

pub(super) fn panel_of(page: &str) -> PanelId {
    PanelId::of("page", page)
}

pub(super) fn write(
    out: &mut Document,
    cells: &[Cell],
    manifest: &Manifest<PagesSettings>,
    mut files: SavedFiles,
) {
    let reach = |cell: &&Cell| cell.median(REACH).unwrap_or(0.0);
    let cells = cells.iter().sorted_by(|a, b| reach(a).total_cmp(&reach(b)));
    let pages = cells.into_group_map_by(|cell| cell.first().task.as_str());
    let pages =
        pages.into_iter().sorted_by_key(|(id, _)| *id).map(|(id, cells)| Page { id, cells });
    let pages = pages.map(|page| (page.difference(), page));
    let pages = pages.sorted_by(|(a, _), (b, _)| b.0.total_cmp(&a.0).then(b.1.total_cmp(&a.1)));
    let pages = Vec::from_iter(pages.map(|(_, page)| page).take(MOST_PANELS));

    if pages.iter().any(|page| page.cells.len() > 1) {
        let span = |ends: [f64; 2], show: fn(_) -> String| {
            ends.map(|it| show(Some(it))).iter().dedup().join(" to ")
        };
        let table = Table::of(&pages)
            .text("Page", |page| shortened(page.id, 60))
            .linked(|page| Some(panel_of(page.id)))
            .number("Coverage, read to the end", |page| span(page.range(REACH), percent))
            .number("Tokens", |page| span(page.range(TOKENS), tokens))
            .text("Got least", |page| match (page.difference(), page.cells[0].first()) {
                ((0.0, _), _) => "",
                (_, view) if view.is_ok() && is_of_visible_text(view) => "",
                (_, view) => &view.method,
            });
        out.section("Where the methods differ most", table);
        if pages.iter().any(|page| page.cells.iter().any(|cell| is_of_visible_text(cell.first()))) {
            out.paragraph(
                "Without gold text, coverage is of the text that a page has before its scripts run. \
                 Less may be better: a tool may have dropped the menus, or run the scripts.",
            );
        }
    }

    let tasks: HashMap<&str, &TaskRecord> = manifest.tasks.iter().map(|it| (&*it.id, it)).collect();
    // The failures are quoted first, since the report has only so much room.
    let mut quoted = HashMap::new();
    let views = pages.iter().enumerate().flat_map(|(place, page)| {
        page.cells.iter().flat_map(|cell| &cell.0).map(move |view| (place, view))
    });
    for (place, view) in views.sorted_by_key(|(_, view)| view.is_ok()) {
        // What lies behind a login is not for everyone who is sent the report.
        let is_wanted = !view.is_ok() || place < MOST_QUOTED && !manifest.logged_in;
        let key = (&view.task, &view.method);
        if is_wanted
            && !quoted.contains_key(&key)
            && let Some(name) = &view.output
            && let Some(text) = files.read(name)
        {
            let expect = tasks.get(&*view.task).and_then(|it| it.task.get("expect"));
            let focus = expect.and_then(|it| it[0].as_str()).map_or(Focus::Start, Focus::Words);
            quoted.insert(key, files.excerpt(&text, focus));
        }
    }
    for page in &pages {
        let excerpts = Vec::from_iter(page.cells.iter().map(|cell| {
            let view = cell.0.iter().find(|view| !view.is_ok()).unwrap_or(&cell.0[0]);
            let reason = view.reason.as_ref().map(|it| format!(" ({})", shortened(it, 200)));
            let (size, coverage) = (cell.spread(TOKENS, tokens), cell.spread(COVERAGE, percent));
            Excerpt {
                title: cell.label(),
                note: format!(
                    "{}{}: {size} tokens, {coverage} coverage.",
                    cell.outcome(),
                    reason.unwrap_or_default()
                ),
                text: quoted.remove(&(&view.task, &view.method)).unwrap_or_default(),
                file: view.output.as_ref().and_then(|name| files.link(name)),
            }
        }));
        out.panel(panel_of(page.id), shortened(page.id, 200), |out| {
            out.list(None, tasks.get(page.id).map(|task| described(task)).unwrap_or_default());
            out.blocks.push(DocumentPart::Excerpts { excerpts, side_by_side: true });
        });
    }
}

/// Where the page is from, and what should have arrived.
fn described(task: &TaskRecord) -> Vec<String> {
    let line = |(key, name): (&str, &str)| {
        let value =
            task.task.get(key).filter(|it| it.as_array().is_none_or(|all| !all.is_empty()))?;
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        (!value.is_null()).then(|| format!("{name}: {}", shortened(&text, 300)))
    };
    let known = [("url", "Address"), ("source", "Saved from"), ("expect", "Expected")];
    known.into_iter().filter_map(line).collect()
}
