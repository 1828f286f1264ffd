//! The reader's three measures on pages with gold text, through the real binary, with
//! rs-trafilatura beside it. The two take turns, so that both see the same machine.
//!
//!     cargo bench --features rs-trafilatura --bench reader -- TASKS.json

#[path = "../tests/support/mod.rs"]
mod support;
#[allow(dead_code, reason = "fitting uses the rest")]
#[path = "../scripts/fit_reader/wcxb.rs"]
mod wcxb;

use std::time::Instant;

use anyhow::Context;
use axum::response::Html;
use itertools::Itertools;
use support::{Home, Web};
use wcxb::{density, f1, mean, median};

struct Measured {
    f1: f64,
    density: f64,
    characters: f64,
    ms: f64,
    rival_f1: f64,
    rival_ms: f64,
}

fn main() -> anyhow::Result<()> {
    let file = std::env::args().skip(1).find(|argument| !argument.starts_with("--"));
    let file = file.or(std::env::var("READER_TASKS").ok());
    let tasks = wcxb::load(file.context("name a page-task file, or set READER_TASKS")?.as_ref())?;
    let pages = tasks.iter().enumerate().fold(axum::Router::new(), |router, (at, task)| {
        router.route(&format!("/{at}"), axum::routing::get(Html(task.html.clone())))
    });
    let (web, home) = (Web::of(pages), Home::bare());
    let mut mcp =
        home.serve(&format!("--method reader,reader-full --part-bytes 9000000 {}", web.allowed()));

    let measure = |(at, task): (usize, &wcxb::Task)| {
        let url = web.url(&format!("/{at}"));
        let (first, whole) = (mcp.open("reader_open", &url), mcp.open("reader_full_open", &url));
        let started = Instant::now();
        let rival = rs_trafilatura::extract(&task.html).map(|found| found.content_text);
        Measured {
            rival_ms: started.elapsed().as_secs_f64() * 1000.0,
            rival_f1: f1(&rival.unwrap_or_default(), &task.content),
            f1: f1(&whole.text, &task.content),
            density: density(&first.text, &task.content),
            characters: first.text.chars().count() as f64,
            // A page that we fail on counts as the slowest.
            ms: whole.line["metrics"]["process_ms"].as_f64().unwrap_or(f64::INFINITY),
        }
    };
    let all: Vec<Measured> = tasks.iter().enumerate().map(measure).collect();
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
