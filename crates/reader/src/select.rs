//! From a score for each block to the main content.

use std::ops::Range;

use super::block::BlockKind;
use super::bylines::is_profile;
use super::cues::{HIDDEN, LABEL};
use super::features::Features;
use super::layout::Layout;
use super::records::Record;
use super::{evidence, facts};

/// A page with no more words than this is shown whole.
const SHORT_PAGE: f32 = 60.0;
/// The most words in a detail: an author, a date, a price.
const DETAIL: f32 = 20.0;
/// The most words in a price or a notice that is hidden by itself.
const HIDDEN_FIELD: f32 = 5.0;
/// The most words of details in a record, and in a gap in the content.
const RECORD_DETAILS: f32 = 40.0;
const GAP_DETAILS: f32 = 20.0;
/// A short text that scores less is a button or the like. A byline may score less still.
const LEAST_DETAIL: f32 = 0.25;
const LEAST_BYLINE: f32 = 0.07;
/// The content starts at a block with this share of the best score, if that skips so few words.
const SURE_START: (f32, f32) = (0.7, 100.0);
/// How many blocks may lie between a heading and the content that it opens.
const HEADING_REACH: usize = 8;
/// How far the threshold is raised on an article, and on any other page.
const CAUTION: (f32, f32) = (1.3, 1.1);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Place {
    Content,
    /// A short text among the content, which someone who asks about the content may need.
    Detail,
    /// A shop's products, where the content is the text around them.
    Shelf,
    Rest,
}

/// What is known of a page's blocks.
pub(super) struct Blocks<'a> {
    pub layout: &'a Layout,
    pub words: &'a [f32],
    /// Neither hidden nor the label of a picture.
    pub shown: Vec<bool>,
    pub records: &'a [Record],
}

pub(super) fn places(
    layout: &Layout,
    features: &Features,
    scores: &[f32],
    records: &[Record],
) -> Vec<Place> {
    let unseen = layout.cued(HIDDEN, usize::MAX).into_iter().zip(layout.cued(LABEL, usize::MAX));
    let shown = unseen.map(|(hidden, label)| !hidden && !label).collect();
    let (words, weighed) = (&features.words, evidence::weigh(layout, features, scores));
    let blocks = Blocks { layout, words, shown, records };

    let least = threshold(&weighed, words, if features.is_article { CAUTION.0 } else { CAUTION.1 });
    let short = words.iter().sum::<f32>() <= SHORT_PAGE;
    let place = |(score, shown): (&f32, &bool)| {
        if *score >= least || short && *shown { Place::Content } else { Place::Rest }
    };
    let mut places: Vec<Place> = weighed.iter().zip(&blocks.shown).map(place).collect();
    drop_hidden_fields(layout, words, &mut places);
    complete_tables(layout, &mut places);
    if !short {
        drop_doubtful_start(&weighed, words, &mut places);
    }
    blocks.keep_opening_headings(features, &mut places);
    blocks.complete_items(&mut places);
    blocks.add_details(scores, &weighed, &mut places);
    blocks.keep_shelf(&mut places);
    blocks.keep_bylines(&mut places);
    blocks.own_price().into_iter().for_each(|at| places[at] = Place::Content);
    places
}

impl Blocks<'_> {
    /// A heading that opens a part of the content, such as "5 Answers", says what that part is.
    fn keep_opening_headings(&self, features: &Features, places: &mut [Place]) {
        let gaps = gaps(places);
        for group in features.groups.all.iter().map(|group| &group.blocks) {
            let first = group.start;
            let opens = |gap: &Range<usize>| {
                gap.contains(&first) && group.contains(&gap.end) && gap.end - first <= HEADING_REACH
            };
            if gaps.get(gaps.partition_point(|gap| gap.end <= first)).is_some_and(opens)
                && self.shown[first]
                && matches!(self.layout.blocks[first].kind, BlockKind::Heading(_))
            {
                places[first] = Place::Content;
            }
        }
    }

    /// Short texts between the content's blocks, and in its records. Those go by the scorer's own
    /// scores, since two events may well be in the same city.
    fn add_details(&self, scores: &[f32], weighed: &[f32], places: &mut [Place]) {
        let records = self.records.iter().map(|record| record.blocks.clone());
        let kept = records.filter(|run| places[run.clone()].contains(&Place::Content));
        let runs = gaps(places).into_iter().map(|run| (run, false));
        for (run, is_record) in Vec::from_iter(runs.chain(kept.map(|run| (run, true)))) {
            let others =
                Vec::from_iter(run.filter(|at| places[*at] != Place::Content && self.shown[*at]));
            let (most, scores) =
                if is_record { (RECORD_DETAILS, scores) } else { (GAP_DETAILS, weighed) };
            let is_byline = |at: usize| {
                let block = &self.layout.blocks[at];
                facts::has_date(&block.text) || is_record && block.links.iter().any(is_profile)
            };
            let is_detail = |at: &usize| {
                self.words[*at] <= DETAIL
                    && (scores[*at] >= LEAST_DETAIL
                        || scores[*at] >= LEAST_BYLINE && is_byline(*at))
            };
            if others.iter().map(|at| self.words[*at]).sum::<f32>() <= most {
                others.into_iter().filter(is_detail).for_each(|at| places[at] = Place::Detail);
            }
        }
    }
}

/// The lowest score to keep. If the scores are true chances, it is half of the best F1 that any
/// choice can be expected to have. Their errors go together, so a little more does better.
fn threshold(scores: &[f32], words: &[f32], factor: f32) -> f32 {
    let mut ranked: Vec<(f32, f32)> = scores.iter().copied().zip(words.iter().copied()).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let content: f32 = ranked.iter().map(|(score, words)| score * words).sum();
    let (mut right, mut kept, mut best) = (0.0, 0.0, 0.0_f32);
    for (score, words) in &ranked {
        (right, kept) = (right + score * words, kept + words);
        best = best.max(right / (kept + content));
    }
    factor * best
}

/// A closed tab is content. A hidden price or "Sold out" is for another state of the page.
fn drop_hidden_fields(layout: &Layout, words: &[f32], places: &mut [Place]) {
    for ((place, words), is_hidden) in places.iter_mut().zip(words).zip(layout.cued(HIDDEN, 2)) {
        if is_hidden && *words <= HIDDEN_FIELD {
            *place = Place::Rest;
        }
    }
}

/// A table with some rows missing would mislead, so one that is mostly kept is kept whole.
fn complete_tables(layout: &Layout, places: &mut [Place]) {
    let mut start = 0;
    for run in layout.blocks.chunk_by(|a, b| a.kind == BlockKind::Row && b.kind == BlockKind::Row) {
        let places = &mut places[start..start + run.len()];
        if 2 * places.iter().filter(|place| **place == Place::Content).count() > run.len() {
            places.fill(Place::Content);
        }
        start += run.len();
    }
}

/// What comes first fills the first view, so a mistake costs most there.
fn drop_doubtful_start(scores: &[f32], words: &[f32], places: &mut [Place]) {
    let sure = SURE_START.0 * scores.iter().copied().fold(0.0, f32::max);
    let start = scores.iter().position(|score| *score >= sure).unwrap_or(0);
    let skipped = (0..start).filter(|at| places[*at] == Place::Content).map(|at| words[at]);
    if skipped.sum::<f32>() <= SURE_START.1 {
        places[..start].fill(Place::Rest);
    }
}

/// What lies between two blocks of content.
fn gaps(places: &[Place]) -> Vec<Range<usize>> {
    let kept = (0..places.len()).filter(|at| places[*at] == Place::Content);
    kept.clone().zip(kept.skip(1)).map(|(before, after)| before + 1..after).collect()
}
