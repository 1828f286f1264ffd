//! Prices and dates. They look like clutter to the scorer, and are what people come to a page for.

use foldhash::HashMap;
use regex::regex;

use super::block::BlockKind;
use super::records::{FIELD_WORDS, Record};
use super::select::{Blocks, Place};

/// How many blocks after a product's heading its price may stand.
const PRICE_REACH: usize = 12;
/// Priced items that make up this share of a page's blocks are what the page is about.
const SHELF_SHARE: f32 = 0.2;
const SHELF_ITEMS: usize = 6;

pub(super) fn has_price(text: &str) -> bool {
    regex!(r"\p{Sc}\s?[0-9]|[0-9]\s?(\p{Sc}|円|元|(USD|EUR|GBP|CHF|kr|zł|Kč)(?-u:\b))|(USD|EUR|GBP|CHF|Rs\.?)\s?[0-9]")
        .is_match(text)
}

pub(super) fn has_date(text: &str) -> bool {
    regex!(r"(?i-u)\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? \d|\d\.? (jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)|\b\d{1,4}[./-]\d\d?[./-]\d{2,4}\b")
        .is_match(text)
}

impl Blocks<'_> {
    /// An item of the content keeps its price and its date.
    pub(super) fn complete_items(&self, places: &mut [Place]) {
        for Record { blocks, .. } in self.records.iter().filter(|record| record.is_item) {
            if places[blocks.clone()].contains(&Place::Content) {
                let is_fact = |at: &usize| self.is(*at, has_price) || self.is(*at, has_date);
                blocks.clone().filter(is_fact).for_each(|at| places[at] = Place::Content);
            }
        }
    }

    /// A shop's shelf is kept even where the scorer prefers the text above it.
    pub(super) fn keep_shelf(&self, places: &mut [Place]) {
        let mut lists: HashMap<usize, Vec<&Record>> = HashMap::default();
        let is_priced = |it: &&Record| it.blocks.clone().any(|at| self.is(at, has_price));
        for record in self.records.iter().filter(|record| record.is_item).filter(is_priced) {
            lists.entry(record.list).or_default().push(record);
        }
        let size = |list: &Vec<&Record>| list.iter().map(|it| it.blocks.len()).sum::<usize>();
        let is_shelf = |list: &Vec<&Record>| {
            list.len() >= SHELF_ITEMS && size(list) as f32 >= SHELF_SHARE * places.len() as f32
        };
        let shelves = Vec::from_iter(lists.into_values().filter(is_shelf));
        for shelf in shelves {
            // A text that most items have is a button.
            let mut copies: HashMap<&str, usize> = HashMap::default();
            for at in shelf.iter().flat_map(|item| item.blocks.clone()) {
                *copies.entry(&self.layout.blocks[at].text).or_default() += 1;
            }
            let is_own =
                |at: usize| 3 * copies[self.layout.blocks[at].text.as_str()] <= shelf.len();
            for item in &shelf {
                if !places[item.blocks.clone()].contains(&Place::Content) {
                    let kept =
                        |at: &usize| self.is(*at, has_price) || self.shown[*at] && is_own(*at);
                    item.blocks.clone().filter(kept).for_each(|at| places[at] = Place::Shelf);
                }
            }
        }
    }

    /// The price of the product that a page is about: the one that it declares for search engines,
    /// or else the first under its heading. An advertisement nearby has a price too.
    pub(super) fn own_price(&self) -> Option<usize> {
        let (metadata, heading) = (&self.layout.metadata, self.layout.heading()?);
        let declared = metadata.linked_data.iter().find_map(|data| {
            amounts(&regex!(r#""(?:low)?[pP]rice"\s*:\s*"?([0-9.,]+)"#).captures(data)?[1]).next()
        });
        let priced = (0..self.words.len()).filter(|at| self.is(*at, has_price));
        let is_declared =
            |at: &usize| amounts(&self.layout.blocks[*at].text).any(|it| Some(it) == declared);
        let under_heading = || {
            let near = (heading + 1..self.words.len()).take(PRICE_REACH);
            let mut near = near.take_while(|at| {
                !matches!(self.layout.blocks[*at].kind, BlockKind::Heading(..=2))
                    || self.is(*at, has_price)
            });
            let in_list = |at: usize| {
                self.records
                    .iter()
                    .any(|it| it.blocks.contains(&at) && it.blocks.start > heading && it.is_item)
            };
            near.find(|at| self.is(*at, has_price)).filter(|at| !in_list(*at))
        };
        priced.filter(is_declared).min_by_key(|at| at.abs_diff(heading)).or_else(under_heading)
    }

    fn is(&self, at: usize, fact: fn(&str) -> bool) -> bool {
        self.shown[at] && self.words[at] <= FIELD_WORDS && fact(&self.layout.blocks[at].text)
    }
}

/// The whole part of each amount in a text: 1646 for `$1,646.00` and for `1.646,5 €`.
fn amounts(text: &str) -> impl Iterator<Item = u64> {
    regex!(r"[0-9]+(?:[.,  ][0-9]{3})*([.,][0-9]+)?").captures_iter(text).filter_map(|found| {
        let whole = &found[0][..found[0].len() - found.get(1).map_or(0, |cents| cents.len())];
        whole.replace(|c: char| !c.is_ascii_digit(), "").parse().ok().filter(|it| *it > 0)
    })
}
