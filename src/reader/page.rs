//! A fetched body as blocks, each placed in or outside the main content.

use foldhash::{HashMap, HashSet};

use super::block::{Block, BlockKind, words};
use super::features::Features;
use super::layout::Layout;
use super::select::{self, Place};
use super::{data, scorer};
use crate::html::dom::{self, TooComplex};
use crate::html::is_markup;

/// Beyond this, menus are too small a share of a page to be worth the time to find them.
const MOST_SCORED: usize = 20_000;

#[derive(Default)]
pub(crate) struct ParsedPage {
    pub(super) blocks: Vec<Block>,
    pub(super) places: Vec<Place>,
    /// The block that is shown first.
    pub(super) title: Option<usize>,
    pub(super) anchors: HashMap<String, usize>,
    pub(super) base: Option<String>,
}

impl ParsedPage {
    pub(crate) fn read(source: &str, is_html: bool) -> Result<Self, TooComplex> {
        if let Some(blocks) = is_markup(source).then(|| data::feed(source)).flatten() {
            return Ok(Self::whole(blocks));
        }
        if !is_html {
            return Ok(Self::whole(data::json(source).unwrap_or_else(|| data::text(source))));
        }
        let layout = Layout::of(&dom::parse(source)?);
        if layout.blocks.len() > MOST_SCORED {
            let places = vec![Place::Content; layout.blocks.len()];
            return Ok(Self::placed(layout, places));
        }
        let features = Features::of(&layout);
        Ok(Self::scored(layout, &features, &scorer::FITTED))
    }

    pub(crate) fn scored(layout: Layout, features: &Features, scorer: &scorer::Scorer) -> Self {
        let places = select::places(&layout, &scorer.score(features), &features.words);
        Self::placed(layout, places)
    }

    /// Whether it has more than so many words.
    pub(crate) fn is_longer_than(&self, count: usize) -> bool {
        self.blocks.iter().flat_map(|block| words(&block.text)).nth(count).is_some()
    }

    fn whole(blocks: Vec<Block>) -> Self {
        let title =
            blocks.first().is_some_and(|block| block.kind == BlockKind::Heading(1)).then_some(0);
        Self { places: vec![Place::Content; blocks.len()], blocks, title, ..Self::default() }
    }

    /// The page's own heading serves as its title where the two agree, and saves the site's name.
    fn placed(layout: Layout, mut places: Vec<Place>) -> Self {
        let heading = layout.heading().filter(|at| agree(&layout.blocks[*at].text, &layout.title));
        let Layout { mut blocks, title: text, anchors, base, .. } = layout;
        let mut title = heading;
        if !text.is_empty() && heading.is_none_or(|at| blocks[at].text != text) {
            title = title.or(Some(blocks.len()));
            blocks.push(Block::new(BlockKind::Heading(1), text));
            places.push(Place::Rest);
        }
        title.into_iter().for_each(|at| places[at] = Place::Content);
        Self { blocks, places, title, anchors, base }
    }
}

fn agree(heading: &str, title: &str) -> bool {
    let [heading, title] = [heading, title].map(str::to_lowercase);
    let [heading, title]: [HashSet<&str>; 2] = [&heading, &title].map(|t| words(t).collect());
    let shared = heading.intersection(&title).count();
    title.is_empty() || 2 * shared >= heading.len() && 4 * shared >= title.len()
}
