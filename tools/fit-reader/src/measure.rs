//! The reader's replies against gold text.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use crate::wcxb::{self, Task, mean, median};
use reader::features::Features;
use reader::layout::Layout;
use reader::view::{SIZES, Sizes};
use reader::{Links, ParsedPage, Reading, Style, scorer};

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
    Ok(())
}

pub(crate) fn reading(page: &ParsedPage, style: Style, sizes: Sizes) -> Reading {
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
