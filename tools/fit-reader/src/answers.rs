//! How soon the reader shows the answer to a question, at what cost, and when it says that a page
//! may have none.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;

use crate::measure::{first_view, reading};
use crate::questions::{self, Question};
use crate::wcxb::{Task, mean, median};
use reader::view::{SIZES, Sizes};
use reader::{BodyKind, Links, ParsedPage, Ranker, Style, has_more};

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

type Pages = HashMap<String, ParsedPage>;

/// For the held-out pages, or else for the training pages.
pub fn print(tasks: &[Task], is_held_out: bool) -> Result<()> {
    let (mut pages, mut questions) = (Pages::new(), questions::load()?);
    for task in tasks.iter().filter(|task| task.is_held_out() == is_held_out) {
        if questions.iter().any(|question| question.page == task.id) {
            pages.insert(task.id.clone(), ParsedPage::read(&task.html, BodyKind::Html)?);
        }
    }
    questions.retain(|question| pages.contains_key(&question.page));
    let answerable = Vec::from_iter(questions.iter().filter(|it| it.is_answerable()));
    print_costs(&pages, &answerable, ranker()?.as_ref());
    print_pairs(&pages, &answerable);
    print_notes(&pages, &questions);
    Ok(())
}

fn first_reply(page: &ParsedPage, question: &str) -> String {
    reading(page, Style::Paged, SIZES).answer(question, None, &mut Links::default())
}

/// The first two questions about each page, asked as one.
fn print_pairs(pages: &Pages, questions: &[&Question]) {
    let by_page = questions.iter().into_group_map_by(|question| &question.page);
    let has_both = by_page.values().filter_map(|all| all.first_chunk()).map(|[one, other]| {
        let reply = first_reply(&pages[&one.page], &format!("{} {}", one.question, other.question));
        f64::from(one.is_answered_by(&reply) && other.is_answered_by(&reply))
    });
    let has_both = Vec::from_iter(has_both);
    println!(
        "\n{} pairs of questions; both answers in one call: {:.3}",
        has_both.len(),
        mean(has_both)
    );
}

fn print_notes(pages: &Pages, questions: &[Question]) {
    let noted = questions.iter().map(|question| {
        let reply = first_reply(&pages[&question.page], &question.question);
        let kind = match (question.is_answerable(), question.is_answered_by(&reply)) {
            (true, true) => "in the reply",
            (true, false) => "later on the page",
            (false, _) => "not on the page",
        };
        (kind, reply.contains("[note: these words are not on the page"))
    });
    println!("\nthe answer is      questions  with the note");
    for (kind, noted) in noted.into_group_map().into_iter().sorted() {
        println!("{kind:18} {:9} {:14}", noted.len(), noted.iter().filter(|it| **it).count());
    }
}

/// The ranker in the folder that `RANKER` names, if it names one.
fn ranker() -> Result<Option<Ranker>> {
    let Some(folder) = std::env::var_os("RANKER").map(std::path::PathBuf::from) else {
        return Ok(None);
    };
    let vocabulary = std::fs::read_to_string(folder.join("vocab.txt"))?;
    Ranker::new(&std::fs::read(folder.join("model.safetensors"))?, &vocabulary).map(Some)
}

/// The sizes to compare, each with its name.
fn settings(ranker: Option<&Ranker>) -> Vec<(String, Sizes, Asking<'_>)> {
    let mut all = Vec::new();
    for answer in [4000, 6000, 8000] {
        all.push((format!("question, {answer}"), Sizes { answer, ..SIZES }, Asking::ByWords));
    }
    all.extend(ranker.map(|it| ("with the ranker".into(), SIZES, Asking::ByMeaning(it))));
    for short_page in [2600, 6000, 10_000] {
        all.push((format!("whole up to {short_page}"), Sizes { short_page, ..SIZES }, Asking::Not));
    }
    for second in [5000, 10_000, 20_000] {
        all.push((format!("second view, {second}"), Sizes { second, ..SIZES }, Asking::Not));
    }
    all
}

/// An agent opens the page, with its question or without, and reads on until it has the answer.
fn print_costs(pages: &Pages, questions: &[&Question], ranker: Option<&Ranker>) {
    let settings = settings(ranker);
    // A question at a time, so that the ranker still remembers its page.
    let run = |question: &&Question| {
        let page = &pages[&question.page];
        Vec::from_iter(
            settings.iter().map(|(_, sizes, asks)| replies(page, question, *sizes, *asks)),
        )
    };
    let runs = Vec::from_iter(questions.iter().map(run));
    println!("\n{} questions; costs are in tokens of result", runs.len());
    println!("sizes                  one call  calls  tokens  cost at 30k  at 115k  first view");
    for (at, (name, sizes, _)) in settings.iter().enumerate() {
        let runs = || runs.iter().map(|run| &run[at]);
        let at_once = mean(runs().map(|(bytes, found)| f64::from(*found && bytes.len() == 1)));
        let calls = mean(runs().map(|(bytes, _)| bytes.len() as f64));
        let tokens = mean(runs().map(|(bytes, _)| bytes.iter().sum::<f64>())) / BYTES_PER_TOKEN;
        let [small, large] = CALL_TOKENS.map(|call| tokens + calls * call);
        let first = |page| first_view(page, Style::Paged, *sizes).chars().count() as f64;
        let first = median(pages.values().map(first));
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
