//! A fetched body as blocks, each placed in or outside the main content.

use foldhash::{HashMap, HashSet};
use regex::regex;

use super::block::{BlockKind, PageBlock, words};
use super::features::Features;
use super::layout::Layout;
use super::metadata::Metadata;
use super::records::{self, Record};
use super::select::{self, Place};
use super::{data, documents, embedded, scorer, table};
use crate::html::dom::{self, TooComplex};
use crate::html::is_markup;

/// Beyond this, menus are too small a share of a page to be worth the time to find them.
const MOST_SCORED: usize = 20_000;

/// What a body is, by its type and its looks.
#[derive(Clone, Copy)]
pub enum BodyKind {
    Html,
    Markdown,
    /// JSON, a feed or plain text.
    Other,
}

#[derive(Default, Clone)]
pub struct ParsedPage {
    pub(super) blocks: Vec<PageBlock>,
    pub(super) places: Vec<Place>,
    pub(super) records: Vec<Record>,
    /// The block that is shown first.
    pub(super) title: Option<usize>,
    pub(super) anchors: HashMap<String, usize>,
    pub(super) base: Option<String>,
}

impl ParsedPage {
    pub fn read(source: &str, kind: BodyKind) -> Result<Self, TooComplex> {
        if let Some(blocks) = is_markup(source).then(|| data::feed(source)).flatten() {
            return Ok(Self::whole(blocks));
        }
        match kind {
            BodyKind::Html => Self::of_markup(source),
            BodyKind::Markdown => Ok(Self::whole(documents::markdown(source))),
            BodyKind::Other => {
                Ok(Self::whole(data::json(source).unwrap_or_else(|| documents::text(source))))
            }
        }
    }

    /// The page as the data for its scripts has it, if that holds its content.
    pub fn of_embedded_data(source: &str) -> Option<Self> {
        Self::in_shell(source, |shell| {
            let heading = shell.heading().map(|at| shell.blocks[at].text.as_str());
            embedded::content(&shell.metadata, heading)
        })
    }

    /// The page as React's server components have it. What only a browser draws is missing.
    pub fn of_components(source: &str) -> Option<Self> {
        Self::in_shell(source, |shell| embedded::components(&shell.metadata))
    }

    fn in_shell(source: &str, content: impl FnOnce(&Layout) -> Option<String>) -> Option<Self> {
        let shell = Layout::of(&dom::parse(source).ok()?);
        let layout = Layout::of(&dom::parse(&content(&shell)?).ok()?);
        Some(Self { base: shell.metadata.base, ..Self::all_content(layout) })
    }

    pub fn of_pdf(title: Option<&str>, pages: &[Option<String>]) -> Self {
        Self::whole(documents::pdf(title, pages))
    }

    fn all_content(layout: Layout) -> Self {
        let places = vec![Place::Content; layout.blocks.len()];
        Self::placed(layout, places, Vec::new())
    }

    fn of_markup(source: &str) -> Result<Self, TooComplex> {
        let layout = Layout::of(&dom::parse(source)?);
        if layout.blocks.len() > MOST_SCORED {
            return Ok(Self::all_content(layout));
        }
        let features = Features::of(&layout);
        let scores = scorer::FITTED.score(&features);
        Ok(Self::scored(layout, &features, &scores))
    }

    pub fn scored(layout: Layout, features: &Features, scores: &[f32]) -> Self {
        let records = records::find(&layout, features);
        let places = select::places(&layout, features, scores, &records);
        Self::placed(layout, places, records)
    }

    /// Whether its main content has more than so many words.
    pub fn has_content_over(&self, count: usize) -> bool {
        let blocks = self.blocks.iter().zip(&self.places);
        let content = blocks.filter(|(_, place)| **place == Place::Content);
        content.flat_map(|(block, _)| words(&block.text)).nth(count).is_some()
    }

    fn whole(blocks: Vec<PageBlock>) -> Self {
        let title =
            blocks.first().is_some_and(|block| block.kind == BlockKind::Heading(1)).then_some(0);
        Self { places: vec![Place::Content; blocks.len()], blocks, title, ..Self::default() }
    }

    /// The page's own heading serves as its title where the two agree, or where it has only one.
    fn placed(layout: Layout, mut places: Vec<Place>, records: Vec<Record>) -> Self {
        let is_top = |block: &&PageBlock| block.kind == BlockKind::Heading(1);
        let is_title = |at: &usize| {
            let text = &layout.blocks[*at].text;
            let is_only = layout.blocks.iter().filter(is_top).count() == 1;
            agree(text, &layout.metadata.title) || is_only && words(text).nth(3).is_some()
        };
        let heading = layout.heading().filter(is_title);
        let Layout { mut blocks, anchors, metadata: Metadata { title: text, base, .. }, .. } =
            layout;
        table::drop_empty_columns(&mut blocks);
        let paired = records.iter().filter(|it| it.is_pair).flat_map(|it| it.blocks.clone());
        paired.for_each(|at| table::drop_layout(&mut blocks[at]));
        let mut title = heading;
        // A title that starts with the heading adds only the site's name.
        let adds = |at: usize| !text.starts_with(&blocks[at].text);
        if !text.is_empty() && heading.is_none_or(adds) {
            title = title.or(Some(blocks.len()));
            let text = if heading.is_none() { without_site(&text) } else { &text };
            blocks.push(PageBlock::new(BlockKind::Heading(1), text));
            places.push(Place::Rest);
        }
        title.into_iter().for_each(|at| places[at] = Place::Content);
        Self { blocks, places, records, title, anchors, base }
    }
}

/// A title without the short name after its last bar or dash, if it says enough without.
fn without_site(title: &str) -> &str {
    let found = regex!(r"^(\S+(?: \S+){3,}) [|–—·-] \S+(?: \S+){0,2}$").captures(title);
    found.and_then(|found| found.get(1)).map_or(title, |kept| kept.as_str())
}

pub(super) fn agree(heading: &str, title: &str) -> bool {
    let [heading, title] = [heading, title].map(str::to_lowercase);
    let [heading, title]: [HashSet<&str>; 2] = [&heading, &title].map(|t| words(t).collect());
    let shared = heading.intersection(&title).count();
    title.is_empty() || 2 * shared >= heading.len() && 4 * shared >= title.len()
}
