//! From a score for each block to the main content.

use foldhash::{HashMap, HashSet};

use super::block::BlockKind;
use super::cues::{HIDDEN, LABEL};
use super::layout::Layout;

/// A page with no more words than this is shown whole.
const SHORT_PAGE: f32 = 60.0;
/// The most words in a detail: an author, a date, a price.
const DETAIL: f32 = 20.0;
/// The most words of details in a record, and in a gap in the content.
const RECORD_DETAILS: f32 = 40.0;
const GAP_DETAILS: f32 = 20.0;
/// A short text that scores less is a button or the like.
const LEAST_DETAIL: f32 = 0.07;
/// The content starts at a block with this share of the best score, if that skips so few words.
const SURE_START: (f32, f32) = (0.6, 100.0);
/// A paragraph with this many words is shown once. Pages repeat them for other screen sizes.
const REPEAT: f32 = 8.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Place {
    Content,
    /// A short text among the content, which someone who asks about the content may need.
    Detail,
    Rest,
}

pub(super) fn places(layout: &Layout, scores: &[f32], words: &[f32]) -> Vec<Place> {
    let cued = |at: usize, kind| layout.around(at).any(|at| layout.containers[at].cues.has(kind));
    let shown: Vec<bool> =
        (0..words.len()).map(|at| !cued(at, HIDDEN) && !cued(at, LABEL)).collect();
    let (least, short) = (threshold(scores, words), words.iter().sum::<f32>() <= SHORT_PAGE);
    let place = |(score, shown): (&f32, &bool)| {
        if *score >= least || short && *shown { Place::Content } else { Place::Rest }
    };
    let mut places: Vec<Place> = scores.iter().zip(&shown).map(place).collect();
    complete_tables(layout, &mut places);
    drop_repeats(layout, words, &mut places);
    if !short {
        drop_doubtful_start(scores, words, &mut places);
    }
    let gaps = gaps(&places).into_iter().map(|run| (run, GAP_DETAILS));
    let records = records(layout, &places).into_iter().map(|run| (run, RECORD_DETAILS));
    for (run, most) in gaps.chain(records) {
        let between = Vec::from_iter(run.filter(|at| places[*at] != Place::Content && shown[*at]));
        if between.iter().map(|at| words[*at]).sum::<f32>() <= most {
            let is_detail = |at: &usize| words[*at] <= DETAIL && scores[*at] >= LEAST_DETAIL;
            between.into_iter().filter(is_detail).for_each(|at| places[at] = Place::Detail);
        }
    }
    places
}

/// The lowest score to keep: the one that gives the best F1, if the scores are true chances.
fn threshold(scores: &[f32], words: &[f32]) -> f32 {
    let mut ranked: Vec<(f32, f32)> = scores.iter().copied().zip(words.iter().copied()).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let content: f32 = ranked.iter().map(|(score, words)| score * words).sum();
    let (mut right, mut kept, mut best) = (0.0, 0.0, (0.0, 0.0));
    for (score, words) in ranked {
        (right, kept) = (right + score * words, kept + words);
        if right / (kept + content) >= best.0 {
            best = (right / (kept + content), score);
        }
    }
    best.1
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

fn drop_repeats(layout: &Layout, words: &[f32], places: &mut [Place]) {
    let mut seen = HashSet::default();
    for ((block, words), place) in layout.blocks.iter().zip(words).zip(places) {
        let is_paragraph =
            *words >= REPEAT && !matches!(block.kind, BlockKind::Row | BlockKind::Code);
        if is_paragraph && *place == Place::Content && !seen.insert(&block.text) {
            *place = Place::Rest;
        }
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
fn gaps(places: &[Place]) -> Vec<std::ops::Range<usize>> {
    let kept = (0..places.len()).filter(|at| places[*at] == Place::Content);
    kept.clone().zip(kept.skip(1)).map(|(before, after)| before + 1..after).collect()
}

/// The posts of a thread or the results of a search: like siblings that each hold some content.
fn records(layout: &Layout, places: &[Place]) -> Vec<std::ops::Range<usize>> {
    let mut siblings: HashMap<_, Vec<_>> = HashMap::default();
    for container in layout.containers.iter().filter(|container| container.blocks.len() > 1) {
        if places[container.blocks.clone()].contains(&Place::Content) {
            let like = siblings.entry((container.parent, container.shape)).or_default();
            like.push(container.blocks.clone());
        }
    }
    siblings.into_values().filter(|like| like.len() >= 3).flatten().collect()
}
