//! Choosing what to show of a page for a question, so that nothing reads as what it does not say.
//!
//! Two rules see to that. An item of a list comes whole, so a price stays with its product. And
//! every excerpt comes under its own headings, so it cannot be taken for part of the one before.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;

use super::block::BlockKind;
use super::meaning::Ranker;
use super::outline::Outline;
use super::search::{self, Candidate, Ranking};

/// How much of what follows a match is shown with it, and of what comes before.
const AFTER: usize = 250;
const BEFORE: usize = 100;
/// Of the matches by words, only so many bring those: a good neighbour is a match itself.
const WITH_NEIGHBOURS: usize = 3;
/// A match that does not fit is passed over. Beyond this many, only scraps would still fit.
const MOST_TRIED: usize = 40;
/// A match outside the main content is shown only with this share of the best score.
const OUTSIDE_CUT_OFF: f32 = 0.5;

/// The worth of the best match by words, beside a cosine.
const WORDS_BESIDE_MEANING: f32 = 0.3;
/// The ranker reads no more of a page than this, which takes a few seconds.
const MOST_RANKED_BYTES: usize = 30_000;

/// How to choose.
#[derive(Clone, Copy)]
pub(super) struct Choice<'a> {
    pub budget: usize,
    /// A match needs this share of the best one's score.
    pub cut_off: f32,
    pub ranker: Option<&'a Ranker>,
}

/// Passages, in the page's order.
#[derive(Default)]
pub(super) struct Excerpts {
    pub inside: BTreeSet<usize>,
    /// Those around matches outside the main content.
    pub outside: BTreeSet<usize>,
    /// The matches themselves, best first.
    pub matches: Vec<usize>,
    /// The question's words that the page lacks, if it is then unlikely to have the answer.
    pub missing: Vec<String>,
}

impl Excerpts {
    pub(super) fn of(page: &Outline, question: &str, choice: Choice) -> Self {
        let Choice { budget, cut_off, ranker } = choice;
        let candidate = |at| Candidate {
            text: page.text(at),
            is_main: page.is_main(at),
            heading: page.heading_above(at),
        };
        let candidates = Vec::from_iter((0..page.len()).map(candidate));
        let Ranking { parts, missing } = search::rank(&candidates, question);
        let is_inside = |hit: usize| page.item(hit).any(|at| page.is_main(at));
        let is_good = |(hit, score): &(usize, f32)| {
            *score >= cut_off && (*score >= OUTSIDE_CUT_OFF || is_inside(*hit))
        };
        let part_count = parts.len();
        // The parts of a question take turns, so that one with many matches leaves room.
        let parts = parts.into_iter().flat_map(|hits| hits.into_iter().filter(is_good).enumerate());
        let in_turn = parts.sorted_by_key(|(place, _)| *place).map(|(_, hit)| hit);
        let mut hits = Vec::from_iter(in_turn.unique_by(|(at, _)| *at));
        if let Some(ranker) = ranker {
            hits = by_meaning(page, question, &hits, ranker);
        }
        let (mut chosen, mut used) = (Self { missing, ..Self::default() }, 0);
        for (place, (hit, _)) in hits.into_iter().take(MOST_TRIED).enumerate() {
            let shown = around(page, hit, ranker.is_some() || place < WITH_NEIGHBOURS * part_count);
            let part = if is_inside(hit) { &mut chosen.inside } else { &mut chosen.outside };
            let new = Vec::from_iter(shown.into_iter().filter(|at| !part.contains(at)));
            let bytes = page.bytes(new.iter().copied());
            if used > 0 && used + bytes > budget {
                continue;
            }
            used += bytes;
            part.extend(new);
            chosen.matches.push(hit);
        }
        chosen
    }

    pub(super) fn is_empty(&self) -> bool {
        self.inside.is_empty() && self.outside.is_empty()
    }
}

/// The matches by words, and then the other passages of the content, ranked anew with their meaning.
fn by_meaning(
    page: &Outline,
    question: &str,
    hits: &[(usize, f32)],
    ranker: &Ranker,
) -> Vec<(usize, f32)> {
    let by_words: HashMap<usize, f32> = hits.iter().copied().collect();
    let others =
        page.order[page.title..page.main].iter().copied().filter(|at| !by_words.contains_key(at));
    let ranked = page.within(hits.iter().map(|(at, _)| *at).chain(others), MOST_RANKED_BYTES, true);
    let text = |at: &usize| {
        let heading = page.heading_above(*at).map_or("", |heading| page.text(heading));
        format!("{heading}: {}", page.text(*at))
    };
    let closeness = ranker.closeness(question, &Vec::from_iter(ranked.iter().map(text)));
    let score = |(at, cosine): (usize, f32)| {
        (at, cosine + WORDS_BESIDE_MEANING * by_words.get(&at).unwrap_or(&0.0))
    };
    let mut ranked = Vec::from_iter(ranked.into_iter().zip(closeness).map(score));
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
}

/// A match, with what it takes to understand it.
fn around(page: &Outline, hit: usize, with_neighbours: bool) -> BTreeSet<usize> {
    let is_heading = |at: &usize| page.level(*at).is_some();
    let mut shown = BTreeSet::from([hit]);
    if page.item(hit).len() <= 1 || !page.item(hit).any(|at| at > hit) && is_heading(&hit) {
        // Under a heading, further headings may be all that there is: "Tuition", "$390".
        let is_own = |at: &usize| is_heading(&hit) || !is_heading(at);
        let room = if is_heading(&hit) { 2 * AFTER } else { usize::from(with_neighbours) * AFTER };
        let mut after = page.within(page.after(hit).take_while(is_own), room, is_heading(&hit));
        while after.pop_if(|at| is_heading(at) && page.item(*at).len() <= 1).is_some() {}
        // Short lines just before a passage often say who wrote it, or what it is the value of.
        let before = page.before(hit).take_while(|at| !is_heading(&hit) && !is_heading(at));
        shown.extend(after.into_iter().chain(page.within(
            before,
            if page.is_main(hit) { usize::from(with_neighbours) * BEFORE } else { 2 * AFTER },
            false,
        )));
    }
    if let Some(&first) = shown.iter().find(|at| page.kind(**at) == BlockKind::Row) {
        // The header, and the last row that filled the first column, as a cell that spans rows does.
        let rows =
            Vec::from_iter(page.before(first).take_while(|at| page.kind(*at) == BlockKind::Row));
        let is_spanned = |at: &usize| page.text(*at).starts_with('|');
        let spanning = rows.iter().find(|at| is_spanned(&first) && !is_spanned(at));
        shown.extend(rows.last().into_iter().chain(spanning));
    }
    shown.extend(Vec::from_iter(shown.iter().flat_map(|at| page.item(*at))));
    // Outside the content, a heading may be that of another box, and an advertisement follow it.
    let first = shown.first().copied().filter(|_| page.item(hit).any(|at| page.is_main(at)));
    shown.extend(std::iter::successors(first, |at| page.heading_above(*at)));
    shown
}
