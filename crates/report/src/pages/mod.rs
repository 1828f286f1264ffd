//! The report of `pages`.

mod side_by_side;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::charts::Point;
use super::document::{Document, Table};
use super::excerpt::SavedFiles;
use super::figures::{NONE, counted_with, percent, size, tenths, times, tokens};
use super::stats::{mean, median};
use base::text::{plural, shortened};
use results::pages::{CoverageBasis, PagesSettings, View};
use results::{Grid, Manifest, Results, Row};

/// The repeats of one method on one page.
struct Cell<'a>(Vec<&'a View>);

/// One method over the pages that every method attempted.
struct MethodViews<'a> {
    method: &'a str,
    cells: Vec<Cell<'a>>,
}

type Figure = fn(&View) -> Option<f64>;
const TOKENS: Figure = |view| Some(view.tokens? as f64);
const COVERAGE: Figure = |view| view.coverage;
const MULTIPLE: Figure =
    |view| view.is_ok().then_some(view.tokens? as f64 / view.raw_tokens? as f64);
const WARM_MS: Figure = |view| if view.restarted { None } else { view.ms };

impl Cell<'_> {
    fn first(&self) -> &View {
        self.0[0]
    }

    fn median(&self, figure: Figure) -> Option<f64> {
        median(self.0.iter().filter_map(|view| figure(view)))
    }

    /// The median, with the least and the most where repeats differ.
    fn spread(&self, figure: Figure, show: fn(Option<f64>) -> String) -> String {
        let values = || self.0.iter().filter_map(|view| figure(view));
        let (least, most) = (show(values().reduce(f64::min)), show(values().reduce(f64::max)));
        if least == most {
            most
        } else {
            format!("{} ({least} to {most})", show(self.median(figure)))
        }
    }

    fn label(&self) -> String {
        label(&self.first().method, self.0.iter().copied())
    }

    fn outcome(&self) -> String {
        self.0.iter().map(|view| view.outcome.name()).sorted().dedup().join(", ")
    }
}

impl MethodViews<'_> {
    fn per_page(&self, figure: Figure) -> impl Iterator<Item = f64> {
        self.cells.iter().filter_map(move |cell| cell.median(figure))
    }

    fn median(&self, figure: Figure) -> Option<f64> {
        median(self.per_page(figure))
    }

    fn mean(&self, figure: Figure) -> Option<f64> {
        mean(self.per_page(figure))
    }

    fn views(&self) -> impl Iterator<Item = &View> {
        self.cells.iter().flat_map(|cell| cell.0.iter().copied())
    }

    fn point(&self) -> Option<Point> {
        Some(Point::new(self.label(), self.mean(TOKENS)?, self.mean(COVERAGE)?))
    }

    fn label(&self) -> String {
        label(self.method, self.views())
    }
}

/// A method's name, marked if its figures are for less than the whole page.
fn label<'a>(method: &str, mut views: impl Iterator<Item = &'a View>) -> String {
    match views.find(|view| view.image_formula.is_some() || view.to_end.is_some()) {
        Some(View { image_formula: Some(_), .. }) => format!("{method} (floor)"),
        Some(_) => format!("{method} (first view)"),
        None => method.to_owned(),
    }
}

pub(super) fn document(results: &Results<PagesSettings>, files: SavedFiles) -> Document {
    let manifest = &results.manifest;
    let (viewed, skipped): (Vec<&View>, Vec<&View>) =
        results.counted().into_iter().partition(|view| view.has_result());
    let (summaries, has_gold) = comparable(&viewed);
    let pages = summaries.first().map_or(0, |summary| summary.cells.len());
    // One method views all the pages before the next starts, so the best may be yet to come.
    let unfinished = super::unfinished(results);
    let winners = if has_gold && unfinished.is_none() { unbeaten(&summaries) } else { Vec::new() };

    let mut out = Document::new("agent-bench pages");
    out.paragraph(match unfinished {
        Some(lack) => format!("{lack} No winner is named."),
        None => conclusion(&winners, pages, has_gold),
    });
    out.paragraph(scope(manifest));
    super::completeness(&mut out, results);
    super::recordings::write(&mut out, results);
    if pages > 0 {
        content(&mut out, &summaries, &winners, has_gold);
        reading_to_the_end(&mut out, &summaries);
        resources(&mut out, &summaries, &results.rows);
    }
    let failed = Vec::from_iter(viewed.iter().copied().filter(|view| !view.is_ok()));
    let by_reason = |views: &[&View]| super::by_reason(views, "view");
    super::cautions(&mut out, &manifest.methods, &viewed);
    out.short_list("Failed", by_reason(&failed));
    let (unstarted, skipped): (Vec<_>, Vec<_>) =
        skipped.iter().partition(|view| view.never_started);
    out.short_list("Could not start, and not counted", by_reason(&unstarted));
    out.list(Some("Skipped"), by_reason(&skipped));
    out.details(|out| {
        let cells = Grid::of(viewed.iter().copied()).methods.into_values();
        let cells = Vec::from_iter(cells.flat_map(BTreeMap::into_values).map(Cell));
        side_by_side::write(out, &cells, manifest, files);
        per_page(out, manifest, cells);
        super::methods_used(out, &manifest.methods, &viewed);
    });
    out
}

/// The methods, cheapest first, over the pages that all of them attempted, and whether those have
/// gold text. Coverage of gold text and of all visible text are different measures and are not
/// averaged, so if some of the pages have it, the others are left out.
fn comparable<'a>(viewed: &[&'a View]) -> (Vec<MethodViews<'a>>, bool) {
    let is_gold = |view: &&&View| {
        matches!(view.coverage_of, Some(CoverageBasis::Content | CoverageBasis::Expect))
    };
    let gold: BTreeSet<&str> =
        viewed.iter().filter(is_gold).map(|view| view.task.as_str()).collect();
    let methods = Grid::of(viewed.iter().copied()).on_common_tasks().methods;
    let has_gold = methods.values().flat_map(BTreeMap::keys).any(|(task, _)| gold.contains(task));
    let mut summaries = Vec::new();
    for (method, mut cells) in methods {
        cells.retain(|(task, _), _| gold.contains(task) == has_gold);
        summaries.push(MethodViews { method, cells: cells.into_values().map(Cell).collect() });
    }
    summaries.sort_by(|a, b| {
        a.mean(TOKENS).partial_cmp(&b.mean(TOKENS)).unwrap_or(std::cmp::Ordering::Equal)
    });
    (summaries, has_gold)
}

fn scope(Manifest { settings, methods, tasks, .. }: &Manifest<PagesSettings>) -> String {
    let with_model = methods.iter().filter(|method| method.own_model);
    let models = match with_model.map(|method| method.name.as_str()).join(", ") {
        none if none.is_empty() => "No model took part.".to_owned(),
        names => format!("What {names} spent on a model of its own is not included."),
    };
    format!(
        "{}, {} of each. {models} Tokens are {}.",
        plural(tasks.len(), "page"),
        plural(settings.repeats as usize, "view"),
        counted_with(settings.tokenizer)
    )
}

/// The methods that no other beats on both mean tokens and mean coverage.
fn unbeaten<'a>(summaries: &[MethodViews<'a>]) -> Vec<&'a str> {
    let points = Vec::from_iter(summaries.iter().filter_map(MethodViews::point));
    // Within 1% of the tokens, two methods cost the same.
    let beats = |a: &Point, b: &Point| {
        a.cost <= b.cost && a.share >= b.share && (a.cost < 0.99 * b.cost || a.share > b.share)
    };
    // Returning nothing is cheap, but is no way to read a page.
    let wins = |own: Point| own.share > 0.0 && !points.iter().any(|other| beats(other, &own));
    summaries.iter().filter(|it| it.point().is_some_and(wins)).map(|it| it.method).collect()
}

fn conclusion(winners: &[&str], pages: usize, has_gold: bool) -> String {
    match (pages, has_gold, winners) {
        (0, ..) => {
            "The methods cannot be compared: there is no page that all of them attempted.".into()
        }
        (_, false, _) => {
            "No winner is named: without gold text, coverage is measured against all of a page's \
             visible text, including the menus and footers that a good extractor leaves out. To \
             supply gold text, add `expect` or `content` to a task."
                .into()
        }
        (_, _, []) => "No method got any of the content.".into(),
        _ => format!(
            "Over {}, no other method has both fewer tokens and more coverage than: {}.",
            plural(pages, "page"),
            winners.join(", ")
        ),
    }
}

fn content(out: &mut Document, summaries: &[MethodViews], winners: &[&str], has_gold: bool) {
    let pages = plural(summaries[0].cells.len(), "page");
    let gold = if has_gold { " with gold text" } else { "" };
    out.heading(format!("Tokens and coverage over the {pages}{gold} that every method attempted"));
    let coverage = if has_gold { "Coverage" } else { "Coverage of visible text" };
    let table = Table::of(summaries)
        .text("Method", MethodViews::label)
        .number("Ok", |summary| {
            let ok = summary.views().filter(|view| view.is_ok()).count();
            format!("{ok}/{}", summary.views().count())
        })
        .number("Mean tokens", |summary| tokens(summary.mean(TOKENS)))
        .number("Median", |summary| tokens(summary.median(TOKENS)))
        .number("× raw HTML", |summary| times(summary.median(MULTIPLE)))
        .number(coverage, |summary| percent(summary.mean(COVERAGE)))
        .number("Definitions", |summary| {
            tokens(summary.median(|view| Some(view.definitions? as f64)))
        })
        .text("Unbeaten", |summary| if winners.contains(&summary.method) { "yes" } else { "" })
        .only_if(!winners.is_empty());
    out.table(table);
    let mut notes =
        "Failed views are included, with the few tokens that they returned and a coverage of 0. \
         The exception is × raw HTML, which is the median over successful views. Definitions is \
         the tokens of the tool definitions, which are sent with every request."
            .to_owned();
    if summaries.iter().flat_map(MethodViews::views).any(|view| view.image_formula.is_some()) {
        notes += " (floor) marks a lower bound: one screenshot, scored on the text in its viewport. \
             An agent would scroll and take more.";
    }
    out.paragraph(notes);

    out.scatter(
        "Tokens per page",
        coverage,
        tokens,
        summaries.iter().filter_map(MethodViews::point),
    );
}

fn reading_to_the_end(out: &mut Document, summaries: &[MethodViews]) {
    let has_views = |it: &&MethodViews| it.views().any(|view| view.to_end.is_some());
    let partial = Vec::from_iter(summaries.iter().filter(has_views));

    let table = Table::of(&partial)
        .text("Method", |summary| summary.method)
        .number("Calls", |summary| {
            tenths(summary.mean(|view| Some(view.to_end.as_ref()?.calls as f64)))
        })
        .number("Tokens", |summary| {
            tokens(summary.mean(|view| Some(view.to_end.as_ref()?.tokens as f64)))
        })
        .number("Coverage", |summary| percent(summary.mean(|view| view.to_end.as_ref()?.coverage)));
    out.section("Reading to the end, mean per page that opened", table);
}

fn resources(out: &mut Document, summaries: &[MethodViews], rows: &[View]) {
    let cold = |method: &str| {
        median(rows.iter().filter(|view| view.method == method).filter_map(|view| view.cold_ms))
    };
    out.heading("Time and resources, median per page");
    let table = Table::of(summaries)
        .text("Method", |summary| summary.method)
        .number("Total ms", |summary| tokens(summary.median(WARM_MS)))
        .number("Fetch ms", |summary| tokens(summary.median(|view| view.fetch_ms)))
        .number("Process ms", |summary| tokens(summary.median(|view| view.process_ms)))
        .number("Cold start ms", |summary| tokens(cold(summary.method)))
        .number("On the wire", |summary| size(summary.median(|view| Some(view.wire_bytes? as f64))))
        .number("Peak memory", |summary| {
            size(summary.median(|view| Some(view.memory_mb? * 1_048_576.0)))
        });
    out.table(table);
}

fn per_page(out: &mut Document, manifest: &Manifest<PagesSettings>, mut cells: Vec<Cell>) {
    let places: BTreeMap<&str, usize> =
        manifest.tasks.iter().map(|task| task.id.as_str()).zip(0..).collect();
    cells.sort_by_key(|cell| {
        (places.get(cell.first().task.as_str()), !cell.first().is_ok(), cell.first().tokens)
    });
    let table = Table::of(&cells)
        .text("Page", |cell| shortened(&cell.first().task, 60))
        .linked(|cell| Some(side_by_side::panel_of(&cell.first().task)))
        .text("Method", Cell::label)
        .text("Outcome", |cell| cell.outcome())
        .number("Status", |cell| {
            cell.first().status.map_or(NONE.into(), |status| status.to_string())
        })
        .number("Tokens", |cell| cell.spread(TOKENS, tokens))
        .number("× raw HTML", |cell| times(cell.median(MULTIPLE)))
        .number("Coverage", |cell| cell.spread(COVERAGE, percent))
        .number("ms", |cell| cell.spread(WARM_MS, tokens))
        .text("Note", |cell| {
            match (cell.0.iter().find_map(|view| view.reason.as_deref()), cell.first().coverage_of)
            {
                (Some(reason), _) => shortened(reason, 100),
                (None, Some(CoverageBasis::VisibleText)) => "of visible text".into(),
                _ => String::new(),
            }
        });
    let is_repeated = manifest.settings.repeats > 1;
    out.section(if is_repeated { "Pages, median (least to most)" } else { "Pages" }, table);
}
