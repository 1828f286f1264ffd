//! The line that goes with a title: who wrote it, when, and how many votes or replies it has.
//!
//! The scorer was fitted to texts that leave these out, and they are what a list is asked about.

use std::ops::Range;

use foldhash::HashMap;
use regex::regex;

use super::block::{BlockKind, Link, PageBlock, words};
use super::facts::has_date;
use super::layout::Layout;
use super::select::{Blocks, Place};
use super::table;

const MOST_WORDS: usize = 20;
/// How many blocks after a title its byline may stand.
const REACH: usize = 3;
/// The fewest pairs of a title and a byline that make a list.
const LEAST_PAIRS: usize = 3;

/// "by Ann Lee" and "submitted 2 days ago by u17", but not "sort by price".
pub(super) fn names_author(text: &str) -> bool {
    regex!(r"(?i)(^\W*|[|·•\d] |\b(ago|points?|written|posted|submitted|published|authored|started|asked|reviewed|story|words) )by\b:? ?\w|^author:? \w")
        .is_match(text)
}

pub(super) fn is_profile(link: &Link) -> bool {
    regex!(r"(?i-u)user|member|profile|author|/u/|/@|/~").is_match(&link.href)
}

fn is_byline(block: &PageBlock) -> bool {
    let figure = regex!(
        r"(?i)\d[km]? (points?|(up)?votes?|comments?|repl(y|ies)|answers?|reviews?|ratings?|stars?|views|likes|\w+ ago)\b"
    );
    let text = &block.text;
    words(text).nth(MOST_WORDS).is_none()
        && (names_author(text) || figure.is_match(text) || has_date(text))
}

/// The title of an entry in a list: a line that is mostly a link.
fn is_linked_title(block: &PageBlock) -> bool {
    2 * block.links.iter().map(|link| link.span.len()).sum::<usize>() > block.text.len()
}

/// Lists in which no element holds an entry: the titles and their bylines only take turns, as rows
/// of a table or as `dt` and `dd`.
pub(super) fn pairs(layout: &Layout) -> Vec<Vec<Range<usize>>> {
    let mut lists: HashMap<_, Vec<Range<usize>>> = HashMap::default();
    for (at, [title, byline]) in layout.blocks.array_windows().enumerate() {
        if !matches!(title.kind, BlockKind::Heading(_))
            && is_linked_title(title)
            && is_byline(byline)
            && !is_byline(title)
            && table::cells(byline).filter(|cell| !cell.is_empty()).count() == 1
        {
            let holds_both = |it: &usize| layout.containers[*it].blocks.contains(&(at + 1));
            lists.entry(layout.around(at).find(holds_both)).or_default().push(at..at + 2);
        }
    }
    lists.into_values().filter(|list| list.len() >= LEAST_PAIRS).collect()
}

impl Blocks<'_> {
    /// An item of the content keeps its byline, and so does a title that is in no item.
    pub(super) fn keep_bylines(&self, places: &mut [Place]) {
        let blocks = &self.layout.blocks;
        let is_content = |at: usize| places[at] == Place::Content;
        let items = self.records.iter().filter(|it| it.is_item).map(|it| it.blocks.clone());
        let mut in_item = vec![false; places.len()];
        items.clone().for_each(|item| in_item[item].fill(true));

        let in_kept_items = items.filter(|item| item.clone().any(is_content)).flatten();
        let is_heading = |at: &usize| matches!(blocks[*at].kind, BlockKind::Heading(_));
        let headings = (0..places.len()).filter(|at| is_content(*at) && is_heading(at));
        let under = |title: usize| {
            let next = (title + 1..places.len()).take(REACH);
            next.take_while(|at| !is_content(*at) && !is_heading(at) && !in_item[*at])
        };
        let under_titles = headings.chain(self.layout.heading()).flat_map(under);
        let is_kept =
            |at: &usize| places[*at] == Place::Rest && self.shown[*at] && is_byline(&blocks[*at]);
        let kept = Vec::from_iter(in_kept_items.chain(under_titles).filter(is_kept));
        kept.into_iter().for_each(|at| places[at] = Place::Detail);
    }
}
