//! A page as passages: which are its main content, what each stands under, and how a choice of
//! them is written down.

use std::ops::Range;

use foldhash::HashSet;
use url::Url;

use super::block::{BlockKind, PageBlock};
use super::links::Links;
use super::page::ParsedPage;
use super::passage::{self, Addresses, Passage, passages};
use super::records::{self, Record};
use super::select::Place;
use super::view::Style;

/// Stands where text was left out, and between two records.
const GAP: &str = "[…]\n";
const BORDER: &str = "---\n";
pub(super) const OUTSIDE: &str = "[note: what follows is outside the main content]\n";
/// A label counts as a heading below all others.
const LABEL_LEVEL: u8 = 7;
/// How far the search for a passage's neighbours goes.
const MOST_NEIGHBOURS: usize = 2000;

/// A passage is known by its place in the page's own order.
pub(super) struct Outline {
    style: Style,
    pub addresses: Addresses,
    blocks: Vec<PageBlock>,
    passages: Vec<Passage>,
    /// Where the passages of each block start, and where those of the last one end.
    starts: Vec<usize>,
    records: Vec<Record>,
    record_of: Vec<Option<usize>>,
    headings_above: Vec<Option<usize>>,
    /// The passages in reading order: the title, the main content, the rest.
    pub order: Vec<usize>,
    /// Each passage's place in that order.
    pub ranks: Vec<usize>,
    /// How many passages the title takes, and how many it takes with the main content.
    pub title: usize,
    pub main: usize,
    /// Whether the rest starts with a shop's shelf.
    pub rest_has_shelf: bool,
    /// The passage that the address's fragment points at.
    pub target: Option<usize>,
}

impl Outline {
    pub(super) fn new(page: ParsedPage, url: Url, style: Style) -> Self {
        let ParsedPage { mut blocks, places, records, title, anchors, base } = page;
        let base = base.and_then(|base| url.join(&base).ok()).unwrap_or_else(|| url.clone());
        let addresses = Addresses { page: url, base };
        let placed = |wanted: &[Place]| {
            let others = (0..places.len()).filter(|at| Some(*at) != title);
            Vec::from_iter(others.filter(|at| wanted.contains(&places[*at])))
        };
        let (title, shelf) = (Vec::from_iter(title), placed(&[Place::Shelf]));
        let rest_has_shelf = style == Style::Whole && !shelf.is_empty();
        let (content, rest) = match style {
            Style::Paged => {
                let content = placed(&[Place::Content, Place::Detail]);
                [&content, &shelf].iter().for_each(|part| drop_repeated_links(&mut blocks, part));
                ([content, shelf].concat(), placed(&[Place::Rest]))
            }
            Style::Whole => {
                let (content, first) = (placed(&[Place::Content]), blocks.len());
                blocks.extend(listed_links(&blocks, &content, &addresses));
                let links = Vec::from_iter(first..blocks.len());
                (content, [shelf, links, placed(&[Place::Detail, Place::Rest])].concat())
            }
        };
        let (mut all, mut starts) = (Vec::new(), vec![0]);
        for (at, block) in blocks.iter().enumerate() {
            all.extend(passages(at, block));
            starts.push(all.len());
        }
        let [title, content, rest] = [title, content, rest]
            .map(|part| Vec::from_iter(part.into_iter().flat_map(|at| starts[at]..starts[at + 1])));
        let order = [&title[..], &content, &rest].concat();
        let mut ranks = vec![0; order.len()];
        order.iter().enumerate().for_each(|(rank, at)| ranks[*at] = rank);
        let target = addresses.page.fragment().and_then(|fragment| anchors.get(fragment));
        let mut outline = Self {
            target: target.map(|block| starts[*block]).filter(|at| *at < all.len()),
            record_of: records::of_blocks(&records, blocks.len()),
            headings_above: Vec::new(),
            title: title.len(),
            main: title.len() + content.len(),
            passages: all,
            style,
            addresses,
            blocks,
            starts,
            records,
            order,
            ranks,
            rest_has_shelf,
        };
        outline.headings_above = outline.find_headings();
        outline
    }

    /// A heading governs what follows it in its own part of the page, and in its own record.
    fn find_headings(&self) -> Vec<Option<usize>> {
        let (mut above, mut open) = (vec![None; self.len()], Vec::<usize>::new());
        for (rank, &at) in self.order.iter().enumerate().skip(self.title) {
            if rank == self.main || rank > self.main && self.order[rank - 1] + 1 != at {
                open.clear();
            }
            let has_ended = |heading: &mut usize| {
                let is_in_item = self.item(*heading).contains(&at);
                self.level(at).is_some() && self.level(at) <= self.level(*heading) && !is_in_item
                    || self
                        .record(*heading)
                        .is_some_and(|it| !it.blocks.contains(&self.passages[at].block))
            };
            while open.pop_if(has_ended).is_some() {}
            above[at] = open.last().copied();
            open.extend(self.level(at).map(|_| at));
        }
        above
    }

    pub(super) fn len(&self) -> usize {
        self.passages.len()
    }

    pub(super) fn text(&self, at: usize) -> &str {
        self.passages[at].text(&self.blocks)
    }

    pub(super) fn kind(&self, at: usize) -> BlockKind {
        self.blocks[self.passages[at].block].kind
    }

    /// The text and the address of each link in a passage that leads to another page.
    pub(super) fn links(&self, at: usize) -> impl Iterator<Item = (&str, Url)> {
        let Passage { block, span } = &self.passages[at];
        let block = &self.blocks[*block];
        passage::links_in(block, span).iter().filter_map(|link| {
            Some((&block.text[link.span.clone()], self.addresses.resolve(&link.href)?))
        })
    }

    pub(super) fn level(&self, at: usize) -> Option<u8> {
        match self.kind(at) {
            BlockKind::Heading(level) => Some(level),
            _ => self.blocks[self.passages[at].block].is_label.then_some(LABEL_LEVEL),
        }
    }

    pub(super) fn is_main(&self, at: usize) -> bool {
        self.ranks[at] < self.main
    }

    pub(super) fn heading_above(&self, at: usize) -> Option<usize> {
        self.headings_above[at]
    }

    fn record(&self, at: usize) -> Option<&Record> {
        Some(&self.records[self.record_of[self.passages[at].block]?])
    }

    /// The passages of the record that holds this one, if any does.
    pub(super) fn record_span(&self, at: usize) -> Option<Range<usize>> {
        self.record(at).map(|it| self.starts[it.blocks.start]..self.starts[it.blocks.end])
    }

    /// The passages of the item that this one is part of, or else itself alone.
    pub(super) fn item(&self, at: usize) -> Range<usize> {
        let is_item = self.record(at).is_some_and(|record| record.is_item);
        self.record_span(at).filter(|_| is_item).unwrap_or(at..at + 1)
    }

    /// What is read after a passage, as far as its part of the page goes.
    pub(super) fn after(&self, at: usize) -> impl Iterator<Item = usize> {
        let end = if self.is_main(at) { self.main } else { self.len() };
        let later = self.order[self.ranks[at] + 1..end].iter().copied();
        later.take_while(move |later| *later > at && self.ranks[at] >= self.title)
    }

    /// The same for what is read before it, nearest first.
    pub(super) fn before(&self, at: usize) -> impl Iterator<Item = usize> {
        let start = if self.is_main(at) { self.title.min(self.ranks[at]) } else { self.main };
        let earlier = self.order[start..self.ranks[at]].iter().rev().copied();
        earlier.take_while(move |earlier| *earlier < at).take(MOST_NEIGHBOURS)
    }

    pub(super) fn bytes(&self, passages: impl IntoIterator<Item = usize>) -> usize {
        let border = |at: usize| self.record_span(at).map_or(0, |it| usize::from(it.start == at));
        let bytes = |at: usize| self.passages[at].bytes(&self.blocks) + BORDER.len() * border(at);
        passages.into_iter().map(bytes).sum()
    }

    /// As many as fit a budget, and with `at_least_one` the first in any case.
    pub(super) fn within(
        &self,
        passages: impl Iterator<Item = usize>,
        budget: usize,
        at_least_one: bool,
    ) -> Vec<usize> {
        let mut used = 0;
        let fits = |at: &usize| {
            let is_first = used == 0;
            used += self.bytes([*at]);
            is_first && at_least_one || used <= budget
        };
        passages.take_while(fits).collect()
    }

    /// Writes passages in the order given.
    pub(super) fn write(&self, shown: &[usize], links: &mut Links) -> String {
        let same_block = |a: &usize, b: &usize| {
            a + 1 == *b && self.passages[*a].block == self.passages[*b].block
        };
        let (mut view, mut previous) = (String::new(), None);
        for run in shown.chunk_by(same_block) {
            let (first, last) = (run[0], run[run.len() - 1]);
            view += previous.replace(last).map_or("", |previous| self.between(previous, first));
            let numbered = self.style == Style::Paged || !self.is_main(first);
            let span = self.passages[first].span.start..self.passages[last].span.end;
            let numbering = numbered.then_some((&self.addresses, &mut *links));
            view += &passage::write(&self.blocks[self.passages[first].block], span, numbering);
        }
        view
    }

    fn between(&self, previous: usize, next: usize) -> &'static str {
        let follows = self.ranks[previous] + 1 == self.ranks[next] || previous + 1 == next;
        let is_one_item = self.item(previous).contains(&next);
        if !is_one_item && self.ranks[previous] < self.main && self.ranks[next] == self.main {
            return OUTSIDE;
        } else if !is_one_item && !follows {
            return GAP;
        }
        let holds =
            |at: usize, other: usize| self.record_span(at).is_none_or(|it| it.contains(&other));
        let leaves_record = !holds(previous, next);
        let starts_list = self.record(next).is_some_and(|it| it.is_first) && !holds(next, previous);
        // A heading or a bullet sets a record apart already, unless a date could stand above it.
        let is_marked = match (self.kind(previous), self.kind(next)) {
            (BlockKind::Item, BlockKind::Item) => true,
            (_, BlockKind::Heading(_)) => self.item(previous).len() == 1,
            (BlockKind::Heading(_), _) => !leaves_record,
            _ => false,
        };
        if (leaves_record || starts_list) && !is_marked { BORDER } else { "" }
    }
}

/// A card often links its picture, its name and its price to one page. One of those is enough.
fn drop_repeated_links(blocks: &mut [PageBlock], among: &[usize]) {
    let is_one_link = |at: &&usize| blocks[**at].links.len() == 1;
    let linked = Vec::from_iter(among.iter().filter(is_one_link).copied());
    let is_same =
        |a: &usize, b: &usize| b - a <= 3 && blocks[*a].links[0].href == blocks[*b].links[0].href;
    let mut repeated = Vec::new();
    for run in linked.chunk_by(is_same) {
        let worth = |at: &&usize| {
            (matches!(blocks[**at].kind, BlockKind::Heading(_)), blocks[**at].links[0].span.len())
        };
        let best = run.iter().rev().max_by_key(worth);
        repeated.extend(run.iter().filter(|at| Some(*at) != best));
    }
    repeated.into_iter().for_each(|at: usize| blocks[at].links.clear());
}

/// The links of some blocks, each once, as a list.
fn listed_links(blocks: &[PageBlock], among: &[usize], addresses: &Addresses) -> Vec<PageBlock> {
    let links = among.iter().map(|at| &blocks[*at]).flat_map(|block| {
        block.links.iter().map(|link| (&block.text[link.span.clone()], link.href.as_str()))
    });
    let mut seen = HashSet::default();
    let distinct = links.filter(|link| seen.insert(*link) && addresses.resolve(link.1).is_some());
    distinct.map(|(text, href)| PageBlock::link(BlockKind::Text, text, href)).collect()
}
