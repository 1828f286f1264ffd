//! Ranking a page's passages for a question, by BM25 with some credit for the words nearby.

use super::block::{Block, BlockKind, words};
use super::cues::{TEXT, key};
use super::passage::Passage;

const MOST_TERMS: usize = 32;
/// The worth of a word in a passage's heading, or in the passage before or after it.
const NEARBY: f32 = 0.5;
/// The worth of a passage outside the main content.
const OUTSIDE: f32 = 0.7;
/// A passage with less than this share of the best score is no match.
const CUT_OFF: f32 = 0.4;

/// Makes the common forms of an English word equal.
fn term(word: &str) -> u64 {
    let word = word.to_lowercase();
    let stem = |ending: &&str| word.strip_suffix(ending).filter(|stem| stem.len() >= 3);
    key(["ies", "ing", "ed", "es", "s", "e", "y"].iter().find_map(stem).unwrap_or(&word))
}

/// The passages that match, best first. The first `main` of them are the main content.
pub(super) fn rank(
    blocks: &[Block],
    passages: &[Passage],
    main: usize,
    question: &str,
) -> Vec<usize> {
    // The first kind of cue is the words that any sentence has.
    let (common, mut asked): (Vec<_>, Vec<_>) =
        words(question).partition(|word| TEXT.kind(key(word)) == Some(0));
    if asked.is_empty() {
        asked = common;
    }
    let mut terms: Vec<u64> = asked.into_iter().take(MOST_TERMS).map(term).collect();
    terms.sort_unstable();
    terms.dedup();

    let saturated = |passage: &Passage| {
        let (mut counts, mut length) = (vec![0.0; terms.len()], 0.0);
        for word in words(passage.text(blocks)) {
            length += 1.0;
            terms.binary_search(&term(word)).into_iter().for_each(|at| counts[at] += 1.0);
        }
        counts.iter_mut().for_each(|count: &mut f32| *count /= *count + 0.6 + length / 100.0);
        counts
    };
    let found: Vec<Vec<f32>> = passages.iter().map(saturated).collect();
    let rarity = |term: usize| {
        let with = found.iter().filter(|counts| counts[term] > 0.0).count() as f32;
        ((found.len() as f32 + 1.0) / (with + 0.5)).ln()
    };
    let rarities: Vec<f32> = (0..terms.len()).map(rarity).collect();
    let phrase = question.trim().to_lowercase();

    let (mut heading, mut scored) = (0, Vec::new());
    for (at, own) in found.iter().enumerate() {
        if matches!(blocks[passages[at].block].kind, BlockKind::Heading(_)) {
            heading = at;
        }
        if own.iter().all(|count| *count == 0.0) {
            continue;
        }
        let near = [heading, at.saturating_sub(1), (at + 1).min(found.len() - 1)];
        let worth = |term: usize| {
            near.iter().map(|at| NEARBY * found[*at][term]).fold(own[term], f32::max)
                * rarities[term]
        };
        let exact = passages[at].text(blocks).to_lowercase().contains(&phrase);
        let weight = if exact { 2.0 } else { 1.0 } * if at < main { 1.0 } else { OUTSIDE };
        scored.push((at, weight * (0..terms.len()).map(worth).sum::<f32>()));
    }
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    let least = scored.first().map_or(0.0, |best| CUT_OFF * best.1);
    scored.into_iter().take_while(|(_, score)| *score >= least).map(|(at, _)| at).collect()
}
