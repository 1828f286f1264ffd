//! Fits the reader's block scorer to pages with gold text, or cross-validates that fitting.
//!
//!     cargo run --release --example fit_reader -- TASKS.json                  # held-out figures
//!     cargo run --release --example fit_reader -- TASKS.json src/reader/scorer.json

mod boost;
#[allow(dead_code, unused_imports, reason = "fitting uses a part of it")]
#[path = "../../src/html/mod.rs"]
mod html;
mod network;
#[allow(dead_code, unused_imports, reason = "fitting uses a part of it")]
#[path = "../../src/reader/mod.rs"]
mod reader;
#[allow(dead_code, unused_imports, reason = "fitting uses a part of it")]
#[path = "../../src/text/mod.rs"]
mod text;
mod wcxb;

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result};
use reader::features::Features;
use reader::layout::Layout;
use reader::scorer::Scorer;
use reader::{Links, ParsedPage, Reading, Style};
use wcxb::{Task, mean, median};

const FOLDS: usize = 5;

/// A block to learn from.
struct Example<'a> {
    row: &'a [f32],
    label: f32,
    weight: f32,
}

struct Sample {
    task: Task,
    /// Pages of one site share a number, and so a fold.
    site: usize,
    features: Features,
    labels: Vec<f32>,
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let tasks = wcxb::load(arguments.next().context("name a page-task file")?.as_ref())?;
    let mut sites = HashMap::new();
    let mut samples = Vec::new();
    for task in tasks {
        let host = task.source.as_ref().and_then(|url| url.host_str()).unwrap_or(&task.id);
        let next = sites.len();
        let site = *sites.entry(host.to_owned()).or_insert(next);
        let layout = layout(&task)?;
        let (features, labels) = (Features::of(&layout), labels(&layout, &task.content));
        samples.push(Sample { task, site, features, labels });
    }
    match arguments.next() {
        Some(out) => Ok(std::fs::write(out, serde_json::to_vec(&fit(&Vec::from_iter(&samples)))?)?),
        None => cross_validate(&samples),
    }
}

fn layout(task: &Task) -> Result<Layout> {
    Ok(Layout::of(&html::dom::parse(&task.html).with_context(|| task.id.clone())?))
}

/// For each block, the share of its words that the gold text has in the same order.
fn labels(layout: &Layout, gold: &str) -> Vec<f32> {
    const GRAM: usize = 4;
    let blocks: Vec<_> = layout.blocks.iter().map(|block| wcxb::words(&block.text)).collect();
    let (page, lines, gold) = (blocks.concat(), gold.lines(), wcxb::words(gold));
    let lines: HashSet<_> = lines.map(wcxb::words).collect();
    let mut counts: HashMap<&[String], (f32, f32)> = HashMap::new();
    gold.windows(GRAM).for_each(|gram| counts.entry(gram).or_default().0 += 1.0);
    page.windows(GRAM).for_each(|gram| counts.entry(gram).or_default().1 += 1.0);
    // Copies of a text share the credit for it.
    let mut covered = vec![0.0_f32; page.len()];
    for (at, gram) in page.windows(GRAM).enumerate() {
        let (in_gold, in_page) = counts[gram];
        let credit = (in_gold / in_page).min(1.0);
        covered[at..at + GRAM].iter_mut().for_each(|word| *word = word.max(credit));
    }
    let mut covered = covered.into_iter();
    let label = |block: &Vec<String>| {
        let share = covered.by_ref().take(block.len()).sum::<f32>() / block.len().max(1) as f32;
        let copies = || blocks.iter().filter(|other| *other == block).count() as f32;
        if !block.is_empty() && lines.contains(block) { share.max(1.0 / copies()) } else { share }
    };
    blocks.iter().map(label).collect()
}

/// A block weighs what it can do to its page's F1.
fn examples(sample: &Sample) -> impl Iterator<Item = Example<'_>> {
    let words = sample.features.words.iter().map(|words| words + 1.0);
    let content: f32 = words.clone().zip(&sample.labels).map(|(words, label)| words * label).sum();
    let blocks = sample.features.rows.iter().zip(&sample.labels).zip(words);
    blocks.map(move |((row, &label), words)| Example {
        row,
        label,
        weight: words / (content + 200.0),
    })
}

fn fit(samples: &[&Sample]) -> Scorer {
    let examples = Vec::from_iter(samples.iter().flat_map(|sample| examples(sample)));
    Scorer { trees: boost::fit(&examples), network: network::fit(&examples) }
}

/// Rounded to three digits, which keeps the fitted file small.
fn short(value: f32) -> f32 {
    format!("{value:.2e}").parse().expect("it is a number")
}

/// Prints the measures of each page's replies, made with a scorer that never saw the page's site.
fn cross_validate(samples: &[Sample]) -> Result<()> {
    let mut kinds: BTreeMap<&str, Vec<[f64; 3]>> = BTreeMap::new();
    for fold in 0..FOLDS {
        let (held_out, seen): (Vec<_>, Vec<_>) =
            samples.iter().partition(|sample| sample.site % FOLDS == fold);
        let scorer = fit(&seen);
        for Sample { task, features, .. } in held_out {
            let reply = |style| -> Result<String> {
                let page = ParsedPage::scored(layout(task)?, features, &scorer);
                let url = "http://localhost/".parse()?;
                Ok(Reading::new(page, url, style).first(&mut Links::default()))
            };
            let (whole, first) = (reply(Style::Whole)?, reply(Style::Paged)?);
            let (f1, density) =
                (wcxb::f1(&whole, &task.content), wcxb::density(&first, &task.content));
            for kind in ["all", task.id.split('-').next().unwrap_or_default()] {
                kinds.entry(kind).or_default().push([f1, density, first.chars().count() as f64]);
            }
        }
    }
    println!("kind           pages     F1  first view  characters");
    for (kind, pages) in kinds {
        let column = |at: usize| pages.iter().map(move |page| page[at]);
        let (f1, density, length) = (mean(column(0)), mean(column(1)), median(column(2)));
        println!("{kind:14} {:5} {f1:6.3} {density:11.3} {length:11}", pages.len());
    }
    Ok(())
}
