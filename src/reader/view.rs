//! An open page, and the views of it: the start, what comes next, a section, or the best passages.

use std::collections::BTreeSet;

use foldhash::HashSet;
use url::Url;

use super::block::{Block, BlockKind, words};
use super::links::Links;
use super::page::ParsedPage;
use super::passage::{self, Addresses, Passage, passages};
use super::search;
use super::select::Place;

/// Budgets are in bytes, which follow tokens across scripts better than characters do.
pub(super) const FIRST_VIEW: usize = 2000;
/// A turn costs more than a few hundred tokens, so a view runs over by this to finish the content,
/// and each view of a page that is being read on is twice the last.
pub(super) const OVERRUN: usize = 600;
const SECOND_VIEW: usize = 5000;
pub(super) const LARGEST_VIEW: usize = 20_000;
/// A question gets the page's opening, for what words cannot match, and then the matches.
const OPENING: usize = 700;
pub(super) const MATCHES: usize = 2400;
/// How much of what follows a match is shown with it.
const CONTEXT: usize = 300;
/// How much of a view's last line, or of an error, may list sections.
const OUTLINE: (usize, usize) = (200, 1500);

const MORE: &str = "[more: ";
const END: &str = "[end of page]";

/// Whether a view says that the page goes on.
pub(crate) fn has_more(view: &str) -> bool {
    view.lines().next_back().is_some_and(|line| line.starts_with(MORE))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Style {
    /// The main content and its details, a view at a time.
    Paged,
    /// The main content at once, as text to be read through. Its links are listed after it.
    Whole,
}

pub(crate) struct Reading {
    style: Style,
    addresses: Addresses,
    blocks: Vec<Block>,
    /// In reading order: the title, the main content, the rest.
    passages: Vec<Passage>,
    titled: bool,
    /// How many passages the title and the main content take.
    main: usize,
    read: Vec<bool>,
    /// Where reading goes on.
    cursor: usize,
    budget: usize,
}

impl Reading {
    pub(crate) fn new(page: ParsedPage, url: Url, style: Style) -> Self {
        let ParsedPage { mut blocks, places, title, anchors, base } = page;
        let is_main = |at: &usize| {
            places[*at] == Place::Content || places[*at] == Place::Detail && style == Style::Paged
        };
        let (mut main, mut rest): (Vec<_>, Vec<_>) =
            (0..blocks.len()).filter(|at| Some(*at) != title).partition(is_main);
        main.splice(..0, title);
        let base = base.and_then(|base| url.join(&base).ok()).unwrap_or_else(|| url.clone());
        let addresses = Addresses { page: url, base };
        if style == Style::Whole {
            let (first, listed) = (blocks.len(), listed_links(&blocks, &main, &addresses));
            blocks.extend(listed);
            rest.splice(..0, first..blocks.len());
        }
        let cut = |order: Vec<usize>| order.into_iter().flat_map(|at| passages(at, &blocks[at]));
        let mut passages: Vec<Passage> = cut(main).collect();
        let main = passages.len();
        passages.extend(cut(rest));

        let target = addresses.page.fragment().and_then(|fragment| anchors.get(fragment));
        let at_target = |passage: &Passage| Some(&passage.block) == target;
        let cursor = if style == Style::Paged { passages.iter().position(at_target) } else { None };
        Self {
            read: vec![false; passages.len()],
            titled: title.is_some(),
            cursor: cursor.unwrap_or(0),
            budget: SECOND_VIEW,
            style,
            addresses,
            blocks,
            passages,
            main,
        }
    }

    pub(crate) fn first(&mut self, links: &mut Links) -> String {
        let mut shown: Vec<usize> = self.title().collect();
        shown.iter().for_each(|at| self.read[*at] = true);
        shown.extend(match self.style {
            Style::Paged => self.take(FIRST_VIEW - self.bytes(shown.clone()), true),
            Style::Whole => self.take(usize::MAX, true),
        });
        self.write(&shown, links) + &self.last_line(0)
    }

    pub(crate) fn next(&mut self, links: &mut Links) -> String {
        let shown = self.take(self.budget, false);
        self.budget = LARGEST_VIEW.min(2 * self.budget);
        self.view(&shown, links)
    }

    /// The first view, for someone with a question.
    pub(crate) fn answer(&mut self, question: &str, links: &mut Links) -> String {
        let mut shown = self.matches(question);
        if shown.is_empty() {
            return self.first(links);
        }
        self.cursor = 0;
        let fits = self.bytes(0..self.main) <= FIRST_VIEW;
        shown.extend(self.take(if fits { FIRST_VIEW } else { OPENING - OVERRUN / 2 }, true));
        self.view(&Vec::from_iter(shown), links)
    }

    pub(crate) fn find(&self, query: &str, links: &mut Links) -> String {
        match Vec::from_iter(self.matches(query)).as_slice() {
            [] => format!("No passage has those words.\n{}", self.last_line(OUTLINE.0)),
            shown => self.view(shown, links),
        }
    }

    /// The section under a heading, which may be named in part. Reading goes on from its end.
    pub(crate) fn section(&mut self, name: &str, links: &mut Links) -> Result<String, String> {
        let plain = |text: &str| words(&text.to_lowercase()).collect::<Vec<_>>().join(" ");
        let name = plain(name);
        let headings = (0..self.passages.len()).filter(|at| self.level(*at).is_some());
        let named = headings.clone().map(|at| (at, plain(self.text(at))));
        let best = named.filter(|(_, text)| text.contains(&name)).min_by_key(|(_, t)| *t != name);
        let Some((start, _)) = best else {
            return Err(match self.outline(headings, OUTLINE.1).as_str() {
                "" => "the page has no sections".into(),
                outline => format!("no such section; the page has: {outline}"),
            });
        };
        let ends = |at: usize| {
            at == self.main || self.level(at).is_some_and(|l| Some(l) <= self.level(start))
        };
        let section = (start..self.passages.len()).take_while(|at| *at == start || !ends(*at));
        let shown = self.within(section, 2 * SECOND_VIEW);
        self.mark(&shown);
        Ok(self.view(&shown, links))
    }

    fn title(&self) -> std::ops::Range<usize> {
        0..usize::from(self.titled)
    }

    fn text(&self, at: usize) -> &str {
        self.passages[at].text(&self.blocks)
    }

    fn kind(&self, at: usize) -> BlockKind {
        self.blocks[self.passages[at].block].kind
    }

    fn level(&self, at: usize) -> Option<u8> {
        if let BlockKind::Heading(level) = self.kind(at) { Some(level) } else { None }
    }

    fn bytes(&self, passages: impl IntoIterator<Item = usize>) -> usize {
        passages.into_iter().map(|at| self.passages[at].bytes(&self.blocks)).sum()
    }

    /// As many as fit a budget, and at least one.
    fn within(&self, passages: impl Iterator<Item = usize>, budget: usize) -> Vec<usize> {
        let mut used = 0;
        let fits = |at: &usize| {
            let first = used == 0;
            used += self.bytes([*at]);
            first || used <= budget
        };
        passages.take_while(fits).collect()
    }

    /// What has not been read: from the cursor to the end of its part, then whatever was skipped.
    fn unread(&self) -> impl Iterator<Item = usize> {
        let end = if self.cursor <= self.main { self.main } else { self.passages.len() };
        let order = (self.cursor..end).chain(0..self.cursor).chain(end..self.passages.len());
        order.filter(|at| !self.read[*at])
    }

    /// Reads on. A view does not run from the main content into the rest, unless that is short.
    fn take(&mut self, budget: usize, is_first: bool) -> Vec<usize> {
        let unread: Vec<usize> = self.unread().collect();
        let in_main = unread.first().is_some_and(|at| *at < self.main);
        let whole = is_first && self.style == Style::Whole && self.main > self.title().end;
        let part = unread.iter().copied().take_while(|at| *at < self.main || !in_main && !whole);
        let generous = budget.saturating_add(OVERRUN);
        let shown = if !whole && self.bytes(unread.clone()) <= budget.min(LARGEST_VIEW) {
            unread
        } else if self.bytes(part.clone()) <= generous {
            part.collect()
        } else {
            let mut shown = self.within(part, budget);
            // A heading belongs with what follows it.
            let lone = shown.len() > 1 && shown.last().is_some_and(|at| self.level(*at).is_some());
            shown.truncate(shown.len() - usize::from(lone));
            shown
        };
        self.mark(&shown);
        shown
    }

    fn mark(&mut self, shown: &[usize]) {
        shown.iter().for_each(|at| self.read[*at] = true);
        self.cursor = shown.last().map_or(self.cursor, |last| last + 1);
    }

    /// The best passages, each with what it takes to understand it. They do not count as read.
    fn matches(&self, question: &str) -> BTreeSet<usize> {
        let mut shown = BTreeSet::new();
        for hit in search::rank(&self.blocks, &self.passages, self.main, question) {
            let part = if hit < self.main { 0..self.main } else { self.main..self.passages.len() };
            let before = (part.start..hit).rev();
            let own_heading = self.level(hit).is_some();
            let heading = before.clone().find(|at| self.level(*at).is_some());
            let rows = before.clone().take_while(|at| self.kind(*at) == BlockKind::Row);
            let header = if self.kind(hit) == BlockKind::Row { rows.last() } else { None };
            // Short lines just before a passage often say who wrote it, or what it is the value of.
            let mut used = 0;
            let lead = before.take_while(|at| {
                used += self.bytes([*at]);
                used <= CONTEXT / 2 && !own_heading && Some(*at) > heading
            });
            let same_section = |at: &usize| *at == hit || self.level(*at).is_none();
            let budget = self.bytes([hit]) + if own_heading { 2 * CONTEXT } else { CONTEXT };
            let mut group = self.within((hit..part.end).take_while(same_section), budget);
            group.extend(lead.chain(header));
            if !own_heading {
                group.extend(heading);
            }
            let with_group: BTreeSet<usize> = shown.iter().copied().chain(group).collect();
            if !shown.is_empty() && self.bytes(with_group.iter().copied()) > MATCHES {
                break;
            }
            shown = with_group;
        }
        shown
    }

    /// Any view but the first: the agent is looking for something, so it is told of the sections.
    fn view(&self, shown: &[usize], links: &mut Links) -> String {
        self.write(shown, links) + &self.last_line(OUTLINE.0)
    }

    fn write(&self, shown: &[usize], links: &mut Links) -> String {
        let same_block = |a: &usize, b: &usize| {
            a + 1 == *b && self.passages[*a].block == self.passages[*b].block
        };
        let (mut view, mut expected) = (String::new(), None);
        for run in shown.chunk_by(same_block) {
            let (first, last) = (run[0], run[run.len() - 1]);
            if expected.replace(last + 1).is_some_and(|expected| expected != first) {
                view += "…\n";
            }
            let numbered = self.style == Style::Paged || first >= self.main;
            let span = self.passages[first].span.start..self.passages[last].span.end;
            let numbering = numbered.then_some((&self.addresses, &mut *links));
            view += &passage::write(&self.blocks[self.passages[first].block], span, numbering);
        }
        view
    }

    fn last_line(&self, outline_bytes: usize) -> String {
        let (main, rest): (Vec<_>, Vec<_>) = self.unread().partition(|at| *at < self.main);
        let count = |part: &[usize]| part.iter().flat_map(|at| words(self.text(*at))).count();
        if !main.is_empty() {
            let top = main.iter().filter_map(|at| self.level(*at)).min();
            let headings =
                main.iter().copied().filter(|at| top.is_some() && self.level(*at) == top);
            match self.outline(headings, outline_bytes).as_str() {
                "" => format!("{MORE}{} words]", count(&main)),
                outline => format!("{MORE}{} words. Sections: {outline}]", count(&main)),
            }
        } else if rest.is_empty() {
            END.into()
        } else if self.style == Style::Whole {
            format!("{MORE}links, other text]")
        } else {
            format!("{MORE}{} words outside the main content]", count(&rest))
        }
    }

    fn outline(&self, headings: impl Iterator<Item = usize>, budget: usize) -> String {
        let mut names = Vec::new();
        let mut used = 0;
        for name in headings.map(|at| self.text(at)) {
            used += name.len() + 2;
            if used > budget {
                names.extend((!names.is_empty()).then_some("…"));
                break;
            }
            names.push(name);
        }
        names.join("; ").replace('[', "(").replace(']', ")")
    }
}

/// The links of some blocks, each once, as a list.
fn listed_links(blocks: &[Block], among: &[usize], addresses: &Addresses) -> Vec<Block> {
    let links = among.iter().map(|at| &blocks[*at]).flat_map(|block| {
        block.links.iter().map(|link| (&block.text[link.span.clone()], link.href.as_str()))
    });
    let mut seen = HashSet::default();
    let distinct = links.filter(|link| seen.insert(*link) && addresses.resolve(link.1).is_some());
    distinct.map(|(text, href)| Block::link(BlockKind::Text, text, href)).collect()
}
