//! The reader's replies against gold text, and what its view sizes cost for a set of questions.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use crate::questions::{self, Question};
use crate::wcxb::{self, Task, mean, median};
use reader::features::Features;
use reader::layout::Layout;
use reader::view::{SIZES, Sizes};
use reader::{Links, ParsedPage, Ranker, Reading, Style, has_more, scorer};

/// What a call costs, in tokens of result, in contexts of 30,000 and 115,000 tokens. See
/// crates/usage/src/accounting/modelled.rs.
const CALL_TOKENS: [f64; 2] = [2400.0, 9200.0];
/// For Claude, on these replies.
const BYTES_PER_TOKEN: f64 = 2.8;

#[derive(Clone, Copy)]
enum Asking<'a> {
    Not,
    ByWords,
    ByMeaning(&'a Ranker),
}

type Scores = HashMap<String, Vec<f32>>;

/// With scores, the pages that those are for. Without, the held-out pages under the fitted scorer.
pub fn print(tasks: &[Task], scores: Option<Scores>) -> Result<()> {
    let mut pages = Vec::new();
    for task in tasks.iter().filter(|task| task.is_held_out() == scores.is_none()) {
        let layout = Layout::of(&reader::html::dom::parse(&task.html)?);
        let features = Features::of(&layout);
        let scores = match &scores {
            Some(scores) => scores.get(&task.id).cloned().unwrap_or_default(),
            None => scorer::FITTED.score(&features),
        };
        pages.push((task, ParsedPage::scored(layout, &features, &scores)));
    }
    print_extraction(&pages);
    print_costs(&pages, &questions::load()?, ranker()?.as_ref());
    Ok(())
}

/// The ranker in the folder that `RANKER` names, if it names one.
fn ranker() -> Result<Option<Ranker>> {
    let Some(folder) = std::env::var_os("RANKER").map(std::path::PathBuf::from) else {
        return Ok(None);
    };
    let vocabulary = std::fs::read_to_string(folder.join("vocab.txt"))?;
    Ranker::new(&std::fs::read(folder.join("model.safetensors"))?, &vocabulary).map(Some)
}

fn reading(page: &ParsedPage, style: Style, sizes: Sizes) -> Reading {
    let url = "http://localhost/".parse().expect("it is an address");
    let mut reading = Reading::new(page.clone(), url, style);
    reading.sizes = sizes;
    reading
}

pub fn first_view(page: &ParsedPage, style: Style, sizes: Sizes) -> String {
    reading(page, style, sizes).first(&mut Links::default())
}

fn print_extraction(pages: &[(&Task, ParsedPage)]) {
    let mut kinds: BTreeMap<&str, Vec<[f64; 3]>> = BTreeMap::new();
    for (task, page) in pages {
        let [whole, first] = [Style::Whole, Style::Paged].map(|it| first_view(page, it, SIZES));
        let (f1, density) = (wcxb::f1(&whole, &task.content), wcxb::density(&first, &task.content));
        for kind in ["all", task.id.split('-').next().unwrap_or_default()] {
            kinds.entry(kind).or_default().push([f1, density, first.chars().count() as f64]);
        }
    }
    println!("kind           pages     F1  first view  characters");
    for (kind, pages) in kinds {
        let column = |at: usize| pages.iter().map(move |page| page[at]);
        let (f1, density, length) = (mean(column(0)), mean(column(1)), median(column(2)));
        println!("{kind:14} {:5} {f1:6.4} {density:11.4} {length:11}", pages.len());
    }
}

/// The sizes to compare, each with its name.
fn settings(ranker: Option<&Ranker>) -> Vec<(String, Sizes, Asking<'_>)> {
    let mut all = Vec::new();
    for answer in [2500, 4000, 6000, 8000] {
        all.push((format!("question, {answer}"), Sizes { answer, ..SIZES }, Asking::ByWords));
    }
    for (ranker, size) in itertools::iproduct!(ranker, [2500, 4000]) {
        let sizes = Sizes { answer: size, ..SIZES };
        all.push((format!("with the ranker, {size}"), sizes, Asking::ByMeaning(ranker)));
    }
    for short_page in [2600, 4000, 6000, 8000, 10_000] {
        all.push((format!("whole up to {short_page}"), Sizes { short_page, ..SIZES }, Asking::Not));
    }
    for second in [5000, 10_000, 20_000] {
        all.push((format!("second view, {second}"), Sizes { second, ..SIZES }, Asking::Not));
    }
    all
}

/// An agent opens the page, with its question or without, and reads on until it has the answer.
fn print_costs(pages: &[(&Task, ParsedPage)], questions: &[Question], ranker: Option<&Ranker>) {
    let settings = settings(ranker);
    // A question at a time, so that the ranker still remembers its page.
    let run = |question: &Question| {
        let (_, page) = pages.iter().find(|(task, _)| task.id == question.page)?;
        Some(Vec::from_iter(
            settings.iter().map(|(_, sizes, asks)| replies(page, question, *sizes, *asks)),
        ))
    };
    let runs = Vec::from_iter(questions.iter().filter_map(run));
    println!("\n{} questions; costs are in tokens of result", runs.len());
    println!("sizes                  one call  calls  tokens  cost at 30k  at 115k  first view");
    for (at, (name, sizes, _)) in settings.iter().enumerate() {
        let runs = || runs.iter().map(|run| &run[at]);
        let at_once = mean(runs().map(|(bytes, found)| f64::from(*found && bytes.len() == 1)));
        let calls = mean(runs().map(|(bytes, _)| bytes.len() as f64));
        let tokens = mean(runs().map(|(bytes, _)| bytes.iter().sum::<f64>())) / BYTES_PER_TOKEN;
        let [small, large] = CALL_TOKENS.map(|call| tokens + calls * call);
        let first =
            |(_, page): &(_, _)| first_view(page, Style::Paged, *sizes).chars().count() as f64;
        let first = median(pages.iter().map(first));
        println!(
            "{name:22} {at_once:8.3} {calls:6.2} {tokens:7.0} {small:12.0} {large:8.0} {first:11}"
        );
    }
}

/// The bytes of each reply that it takes, and whether the last one has the answer.
fn replies(page: &ParsedPage, question: &Question, sizes: Sizes, asks: Asking) -> (Vec<f64>, bool) {
    let (mut page, links) = (reading(page, Style::Paged, sizes), &mut Links::default());
    let mut reply = match asks {
        Asking::Not => page.first(links),
        Asking::ByWords => page.answer(&question.question, None, links),
        Asking::ByMeaning(ranker) => page.answer(&question.question, Some(ranker), links),
    };
    let mut bytes = vec![reply.len() as f64];
    while !question.is_answered_by(&reply) && has_more(&reply) {
        reply = page.next(links);
        bytes.push(reply.len() as f64);
    }
    (bytes, question.is_answered_by(&reply))
}
