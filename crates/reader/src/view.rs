//! An open page, and the views of it: the start, what comes next, a section, or the best passages.

use itertools::Itertools;
use url::Url;

use super::block::words;
use super::excerpts::{Choice, Excerpts};
use super::links::{Links, shown};
use super::meaning::Ranker;
use super::outline::{OUTSIDE, Outline};
use super::page::ParsedPage;
use super::question;

/// The sizes of views, in bytes, which follow tokens across scripts better than characters do.
/// `docs/reader-quality.md` has the costs that they were chosen by.
#[derive(Debug, Clone, Copy)]
pub struct Sizes {
    pub first: usize,
    /// Content that is no longer than this is the first view, whole.
    pub short_page: usize,
    /// The most that a question about a longer page gets.
    pub answer: usize,
    /// Each later view is twice the last, up to the largest.
    pub second: usize,
}

pub const SIZES: Sizes = Sizes { first: 2000, short_page: 6000, answer: 8000, second: 10_000 };
pub(super) const LARGEST_VIEW: usize = 20_000;
/// A view runs over by this share of its size, if that finishes the content.
const OVERRUN: f32 = 0.25;
/// A question gets the page's opening, for what words cannot match, and then the matches.
const OPENING: usize = 250;
/// A match needs this share of the best one's score. So a reply is short where one passage stands
/// out, and long where many might hold the answer. A short one is filled up with more of the opening.
const ANSWER_CUT_OFF: f32 = 0.2;
const LEAST_ANSWER: usize = 3000;
/// A search gets the matches alone, down to this share of the best one's score.
pub(super) const FOUND: Choice = Choice { budget: 3000, cut_off: 0.45, ranker: None };
/// How much of a view's last line, or of an error, may list sections.
const OUTLINE: (usize, usize) = (200, 1500);

/// How many addresses follow the passages, for a query that asks for a link or is a link's text.
const MOST_ADDRESSES: usize = 5;

const TRY_NEXT: &str = "try reader_find with other words, or read on with reader_more";
const MORE: &str = "[more: ";
const END: &str = "[end of page]";

/// Whether a view says that the page goes on.
pub fn has_more(view: &str) -> bool {
    view.lines().next_back().is_some_and(|line| line.starts_with(MORE))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Style {
    /// The main content and its details, a view at a time.
    Paged,
    /// The main content at once, as text to be read through. Its links are listed after it.
    Whole,
}

pub struct Reading {
    pub sizes: Sizes,
    style: Style,
    page: Outline,
    read: Vec<bool>,
    /// The place in the reading order where reading goes on.
    cursor: usize,
    views_read_on: u32,
}

impl Reading {
    pub fn new(page: ParsedPage, url: Url, style: Style) -> Self {
        let page = Outline::new(page, url, style);
        let cursor = page.target.filter(|_| style == Style::Paged).map_or(0, |at| page.ranks[at]);
        Self { sizes: SIZES, read: vec![false; page.len()], cursor, views_read_on: 0, style, page }
    }

    pub fn address(&self) -> &Url {
        &self.page.addresses.page
    }

    /// About how many bytes of text it holds.
    pub fn size(&self) -> usize {
        self.page.bytes(0..self.page.len())
    }

    pub fn first(&mut self, links: &mut Links) -> String {
        let budget = match self.style {
            Style::Whole => usize::MAX,
            Style::Paged if self.main_bytes() <= self.sizes.short_page => {
                self.main_bytes().max(self.sizes.first)
            }
            Style::Paged => self.sizes.first,
        };
        let shown = self.opening(budget);
        self.page.write(&shown, links) + &self.last_line(0)
    }

    pub fn next(&mut self, links: &mut Links) -> String {
        let budget = LARGEST_VIEW.min(self.sizes.second << self.views_read_on.min(8));
        self.views_read_on += 1;
        let shown = self.take(budget, false);
        self.page.write(&shown, links) + &self.last_line(OUTLINE.0)
    }

    /// Whether the content is too long to be the answer to a question.
    pub fn needs_ranking(&self) -> bool {
        self.main_bytes() > self.sizes.short_page
    }

    /// The first view, for someone with a question. Matches do not count as read.
    pub fn answer(&mut self, question: &str, ranker: Option<&Ranker>, links: &mut Links) -> String {
        let ranker = ranker.filter(|_| self.needs_ranking());
        // By its meaning every passage matches a little, so nothing else would end that reply.
        let budget = if ranker.is_some() { self.sizes.answer / 2 } else { self.sizes.answer };
        let choice = Choice { budget: budget - OPENING, cut_off: ANSWER_CUT_OFF, ranker };
        let mut found = Excerpts::of(&self.page, question, choice);
        let opening = if !self.needs_ranking() {
            self.main_bytes().max(self.sizes.first)
        } else {
            LEAST_ANSWER
                .saturating_sub(self.page.bytes(found.inside.union(&found.outside).copied()))
        };
        self.cursor = 0;
        let opening = self.opening(opening.max(OPENING));
        found.outside.retain(|at| !self.read[*at]);
        found.inside.extend(opening);
        self.write_excerpts(found, question, links)
    }

    /// The best matches alone.
    pub fn find(&self, query: &str, links: &mut Links) -> String {
        let numbered = question::link_number(query).and_then(|n| Some((n, links.address(n)?)));
        let address = numbered.map(|(number, url)| address_note(number, url));
        match Excerpts::of(&self.page, query, FOUND) {
            found if found.is_empty() => {
                let none = || format!("[note: no passage has those words; {TRY_NEXT}]\n");
                address.unwrap_or_else(none) + &self.last_line(OUTLINE.0)
            }
            found => address.unwrap_or_default() + &self.write_excerpts(found, query, links),
        }
    }

    /// The section under a heading, which may be named in part. Reading goes on from its end.
    /// The error lists the headings that there are.
    pub fn section(&mut self, name: &str, links: &mut Links) -> Result<String, String> {
        let page = &self.page;
        let plain = |text: &str| Vec::from_iter(words(&text.to_lowercase())).join(" ");
        let name = plain(name);
        let headings = page.order.iter().copied().filter(|at| page.level(*at).is_some());
        let named = headings.clone().map(|at| (at, plain(page.text(at))));
        let best = named.filter(|(_, text)| text.contains(&name)).min_by_key(|(_, t)| *t != name);
        let Some((heading, _)) = best else {
            return Err(self.outline(headings, OUTLINE.1));
        };
        let is_under = |at: &usize| {
            let mut above = std::iter::successors(Some(*at), |at| page.heading_above(*at));
            page.ranks[heading] < page.title || above.any(|above| above == heading)
        };
        // What stands above the heading in its item, such as an event's date, belongs to it.
        let item = page.item(heading);
        let end = if page.is_main(heading) { page.main } else { page.len() };
        let later = page.order[page.ranks[heading] + 1..end].iter().copied();
        let body = later.filter(|at| !item.contains(at)).take_while(is_under);
        let shown = page.within(item.clone().chain(body), LARGEST_VIEW, true);
        let is_main = page.is_main(heading);
        let own = Vec::from_iter(shown.iter().copied().filter(|at| page.is_main(*at) == is_main));
        self.mark(&own);
        Ok(self.page.write(&shown, links) + &self.last_line(OUTLINE.0))
    }

    fn main_bytes(&self) -> usize {
        self.page.bytes(self.page.order[..self.page.main].iter().copied())
    }

    /// The title, and what is read first.
    fn opening(&mut self, budget: usize) -> Vec<usize> {
        let mut shown =
            self.page.within(self.page.order[..self.page.title].iter().copied(), 1, true);
        shown.iter().for_each(|at| self.read[*at] = true);
        shown.extend(self.take(budget.saturating_sub(self.page.bytes(shown.clone())), true));
        shown
    }

    /// What has not been read: from the cursor to the end of its part, then whatever was skipped.
    fn unread(&self) -> impl Iterator<Item = usize> {
        let Outline { order, main, .. } = &self.page;
        let end = if self.cursor <= *main { *main } else { order.len() };
        let ranks = (self.cursor..end).chain(0..self.cursor).chain(end..order.len());
        ranks.map(|rank| order[rank]).filter(|at| !self.read[*at])
    }

    /// Reads on. A view does not run from the main content into the rest, unless that is short.
    fn take(&mut self, budget: usize, is_first: bool) -> Vec<usize> {
        let (page, unread) = (&self.page, Vec::from_iter(self.unread()));
        let in_main = unread.first().is_some_and(|at| page.is_main(*at));
        let whole = is_first && self.style == Style::Whole && page.main > page.title;
        let part = unread.iter().copied().take_while(|at| page.is_main(*at) || !in_main && !whole);
        let generous = if is_first { budget } else { with_overrun(budget) };
        let shown = if !whole && page.bytes(unread.clone()) <= budget.min(LARGEST_VIEW) {
            unread
        } else if page.bytes(part.clone()) <= generous {
            part.collect()
        } else {
            let mut shown = page.within(part, budget, true);
            // A heading belongs with what follows it, and an item is not cut in two.
            let is_bad_end = |count: &usize| {
                let last = shown[count - 1];
                page.level(last).is_some() && page.item(last).len() == 1
                    || unread.get(*count).is_some_and(|next| page.item(last).contains(next))
            };
            let count = (1..=shown.len()).rev().find(|count| !is_bad_end(count));
            shown.truncate(count.filter(|count| 2 * count >= shown.len()).unwrap_or(shown.len()));
            shown
        };
        self.mark(&shown);
        shown
    }

    fn mark(&mut self, shown: &[usize]) {
        shown.iter().for_each(|at| self.read[*at] = true);
        self.cursor = shown.last().map_or(self.cursor, |last| self.page.ranks[*last] + 1);
    }

    /// The passages come first, and then our notes: a model that reads "not here" first gives up.
    fn write_excerpts(&self, found: Excerpts, asked: &str, links: &mut Links) -> String {
        let page = &self.page;
        // An item's parts stay together, in the main content's order.
        let place = |at: &usize| {
            let ranks = page.item(*at).map(|at| page.ranks[at]);
            if page.ranks[*at] < page.title {
                (0, *at)
            } else {
                (ranks.filter(|rank| *rank >= page.title).min().unwrap_or(0), *at)
            }
        };
        let mut inside = Vec::from_iter(found.inside);
        inside.sort_by_cached_key(place);
        let mut view = page.write(&inside, links);
        if !found.outside.is_empty() {
            view += OUTSIDE;
            view += &page.write(&Vec::from_iter(found.outside), links);
        }
        let items = found.matches.iter().flat_map(|at| page.item(*at)).chain(inside);
        let named = |(text, _): &(&str, Url)| text.eq_ignore_ascii_case(asked.trim());
        let (named, others): (Vec<_>, Vec<_>) =
            items.flat_map(|at| page.links(at)).partition(named);
        let others = others.into_iter().filter(|_| question::asks_for_address(asked));
        for url in named.into_iter().chain(others).map(|(_, url)| url).unique().take(MOST_ADDRESSES)
        {
            view += &address_note(links.number(url.clone()), &url);
        }
        if !found.missing.is_empty() {
            let words = found.missing.join(", ");
            view += &format!(
                "[note: these words are not on the page: {words}. If the answer is not above, {TRY_NEXT}]\n"
            );
        }
        view + &self.last_line(OUTLINE.0)
    }

    fn last_line(&self, outline_bytes: usize) -> String {
        let page = &self.page;
        let (main, rest): (Vec<_>, Vec<_>) = self.unread().partition(|at| page.is_main(*at));
        let count = |part: &[usize]| part.iter().flat_map(|at| words(page.text(*at))).count();
        if !main.is_empty() {
            let top = main.iter().filter_map(|at| page.level(*at)).min();
            let headings =
                main.iter().copied().filter(|at| top.is_some() && page.level(*at) == top);
            match self.outline(headings, outline_bytes).as_str() {
                "" => format!("{MORE}{} words]", count(&main)),
                outline => format!("{MORE}{} words. Sections: {outline}]", count(&main)),
            }
        } else if rest.is_empty() {
            END.into()
        } else if page.rest_has_shelf && self.views_read_on == 0 {
            format!("{MORE}products and prices, links, other text]")
        } else if self.style == Style::Whole {
            format!("{MORE}links, other text]")
        } else {
            format!("{MORE}{} words outside the main content]", count(&rest))
        }
    }

    fn outline(&self, headings: impl Iterator<Item = usize>, budget: usize) -> String {
        let mut names = Vec::new();
        let mut used = 0;
        for name in headings.map(|at| self.page.text(at)) {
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

fn address_note(number: usize, url: &Url) -> String {
    format!("[note: link {number} is {}]\n", shown(url))
}

pub(super) fn with_overrun(budget: usize) -> usize {
    budget.saturating_add((budget as f32 * OVERRUN) as usize)
}
