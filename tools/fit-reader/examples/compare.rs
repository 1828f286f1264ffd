//! The reader's three measures on pages with gold text, with rs-trafilatura beside it. The two take
//! turns in one process, so that both see the same machine.

use std::time::Instant;

use anyhow::Context;
use itertools::Itertools;

use fit_reader::measure::first_view;
use fit_reader::wcxb::{self, density, f1, mean, median};
use reader::view::SIZES;
use reader::{BodyKind, ParsedPage, Style};

struct Measured {
    f1: f64,
    density: f64,
    characters: f64,
    ms: f64,
    rival_f1: f64,
    rival_ms: f64,
}

fn measure(task: &wcxb::Task) -> Measured {
    let started = Instant::now();
    let page = ParsedPage::read(&task.html, BodyKind::Html).unwrap_or_default();
    let whole = first_view(&page, Style::Whole, SIZES);
    let ms = started.elapsed().as_secs_f64() * 1000.0;
    let first = first_view(&page, Style::Paged, SIZES);

    let started = Instant::now();
    let rival = rs_trafilatura::extract(&task.html).map(|found| found.content_text);
    Measured {
        rival_ms: started.elapsed().as_secs_f64() * 1000.0,
        rival_f1: f1(&rival.unwrap_or_default(), &task.content),
        f1: f1(&whole, &task.content),
        density: density(&first, &task.content),
        characters: first.chars().count() as f64,
        ms,
    }
}

fn main() -> anyhow::Result<()> {
    let file = std::env::args().nth(1).context("name a page-task file")?;
    let tasks = wcxb::load(file.as_ref())?;
    let all: Vec<Measured> = tasks.iter().map(measure).collect();
    let each = |value: fn(&Measured) -> f64| all.iter().map(value);

    let held_out = tasks.iter().filter(|task| task.is_held_out()).count();
    println!("{} pages, of which the scorer was not fitted to {held_out}", all.len());
    let kind = |task: &wcxb::Task| task.id.split('-').next().unwrap_or_default().to_owned();
    let kinds = tasks.iter().map(kind).zip(&all).into_group_map();
    for (kind, pages) in kinds.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
        let ours = mean(pages.iter().map(|page| page.f1));
        let rival = mean(pages.iter().map(|page| page.rival_f1));
        let first = mean(pages.iter().map(|page| page.density));
        println!(
            "  {kind}: {} pages, F1 {ours:.3}, rs-trafilatura {rival:.3}, first view {first:.3}",
            pages.len()
        );
    }
    let (ours, rival) = (mean(each(|page| page.f1)), mean(each(|page| page.rival_f1)));
    println!("reader-full: F1 {ours:.3}, rs-trafilatura {rival:.3}");
    let (share, length) = (mean(each(|page| page.density)), median(each(|page| page.characters)));
    println!("first view: {share:.3} in the gold text, at a median of {length} characters");
    let (ours, rival) = (median(each(|page| page.ms)), median(each(|page| page.rival_ms)));
    println!(
        "time: median {ours:.1} ms, rs-trafilatura {rival:.1} ms: {:.2}x (limit 0.5x)",
        ours / rival
    );
    Ok(())
}
