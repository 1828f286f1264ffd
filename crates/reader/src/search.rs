//! Ranking a page's passages for a question, by BM25 with some credit for the words nearby.
//!
//! The weights were chosen on the training questions of `tools/fit-reader`.

use itertools::Itertools;

use super::block::words;
use super::question::{self, AnswerKind};
use super::terms::{Term, Terms, alike};
use base::text::is_unspaced;

const MOST_WORDS: usize = 32;
/// The worth of a word in a passage's heading, and one, two or three passages before or after it.
/// An answer more often follows the question's words than precedes them.
const IN_HEADING: f32 = 0.5;
const BEFORE: [f32; 3] = [0.5, 0.3, 0.2];
const AFTER: [f32; 3] = [0.25, 0.15, 0.1];
/// The worth of a word of like meaning, of the look of an answer, and of another part's word.
const ALIKE: f32 = 0.4;
const KIND: f32 = 0.5;
const OTHER_PART: f32 = 0.25;
/// The worth of a passage outside the main content.
const OUTSIDE: f32 = 0.5;

/// Four in ten questions that a page answers have a word that it lacks, since people ask in their
/// own words. So it must lack this many, and this share of them all. A name counts as that many.
const LEAST_MISSING: (usize, f32) = (3, 0.75);

/// A passage, as the search sees it.
pub(super) struct Candidate<'a> {
    pub text: &'a str,
    pub is_main: bool,
    /// The passage of the heading that it stands under.
    pub heading: Option<usize>,
}

pub(super) struct Ranking {
    /// For each part of the question, the passages that match and their shares of the best score,
    /// best first.
    pub parts: Vec<Vec<(usize, f32)>>,
    /// The question's words that the page lacks, if it is then unlikely to have the answer.
    pub missing: Vec<String>,
}

/// Something to look for.
enum Clue<'a> {
    Word(&'a str, Term),
    Kind(&'static AnswerKind),
}

struct Search<'a> {
    passages: &'a [Candidate<'a>],
    clues: Vec<Clue<'a>>,
    /// For each passage, how much it has of each clue, up to 1.
    found: Vec<Vec<f32>>,
    /// For each clue, how many passages have it.
    having: Vec<usize>,
}

pub(super) fn rank(passages: &[Candidate], typed: &str) -> Ranking {
    let (question, mut terms) = (typed.trim().to_lowercase(), Terms::default());
    let asked = question::subject(&question).into_iter().map(|word| (word, terms.of(word)));
    let asked = asked.unique_by(|(_, term)| *term).take(MOST_WORDS);
    let asked = asked.map(|(word, term)| Clue::Word(word, term));
    let clues = asked.chain(question::kinds(&question).map(Clue::Kind)).collect();
    let search = Search::new(passages, clues, &mut terms);
    let parts = question::parts(&question);
    let parts = parts.iter().map(|part| search.hits(part, &mut terms)).collect();
    Ranking { parts, missing: search.missing(&question::names(typed)) }
}

impl<'a> Search<'a> {
    fn new(passages: &'a [Candidate], clues: Vec<Clue<'a>>, terms: &mut Terms) -> Self {
        let saturated = |passage: &Candidate| {
            let own = Vec::from_iter(words(passage.text).map(|word| terms.of(word)));
            let count = |clue: &Clue| match clue {
                Clue::Word(_, term) => {
                    let has_alike = alike(*term).iter().any(|it| own.contains(it));
                    own.iter().filter(|it| *it == term).count() as f32
                        + ALIKE * f32::from(has_alike)
                }
                Clue::Kind(kind) => f32::from((kind.is_in)(passage.text)),
            };
            let saturate = |count: f32| count / (count + 0.6 + own.len() as f32 / 100.0);
            Vec::from_iter(clues.iter().map(count).map(saturate))
        };
        let found = Vec::from_iter(passages.iter().map(saturated));
        let having = |clue: usize| found.iter().filter(|it| it[clue] > 0.0).count();
        Self { having: (0..clues.len()).map(having).collect(), passages, clues, found }
    }

    /// The other parts' words count a little, since "and who built it?" leans on them.
    fn hits(&self, part: &str, terms: &mut Terms) -> Vec<(usize, f32)> {
        let own = Vec::from_iter(words(part).map(|word| terms.of(word)));
        let weight = |(clue, having): (&Clue, &usize)| {
            let rarity = ((self.passages.len() as f32 + 1.0) / (*having as f32 + 0.5)).ln();
            match clue {
                Clue::Word(_, term) if own.contains(term) => rarity,
                Clue::Word(..) => OTHER_PART * rarity,
                Clue::Kind(kind) => KIND * rarity * f32::from((kind.asked_by)().is_match(part)),
            }
        };
        let weights = Vec::from_iter(self.clues.iter().zip(&self.having).map(weight));
        let score = |(at, passage): (usize, &Candidate)| {
            // The query as it was typed is how symbols are found, which no word holds.
            let exact = f32::from(!part.is_empty() && passage.text.to_lowercase().contains(part));
            let worth = |(clue, weight): (usize, &f32)| weight * self.at_or_near(at, clue);
            let score = (1.0 + exact) * weights.iter().enumerate().map(worth).sum::<f32>() + exact;
            (score > 0.0).then_some((at, score * if passage.is_main { 1.0 } else { OUTSIDE }))
        };
        let mut hits = Vec::from_iter(self.passages.iter().enumerate().filter_map(score));
        hits.sort_by(|a, b| b.1.total_cmp(&a.1));
        let best = hits.first().map_or(1.0, |(_, score)| *score);
        hits.into_iter().map(|(at, score)| (at, score / best)).collect()
    }

    /// How much of a clue a passage has, itself or in what stands around it.
    fn at_or_near(&self, at: usize, clue: usize) -> f32 {
        let Candidate { is_main, heading, .. } = self.passages[at];
        let before = (1..).map(|n| at.wrapping_sub(n)).zip(BEFORE);
        let near = before.chain((at + 1..).zip(AFTER)).chain(heading.map(|it| (it, IN_HEADING)));
        let near =
            near.filter(|(at, _)| self.passages.get(*at).is_some_and(|it| it.is_main == is_main));
        near.map(|(at, worth)| worth * self.found[at][clue]).fold(self.found[at][clue], f32::max)
    }

    fn missing(&self, names: &[String]) -> Vec<String> {
        let found = |kind: bool| {
            let clues = self.clues.iter().zip(&self.having);
            clues.filter(move |(clue, _)| matches!(clue, Clue::Kind(_)) == kind)
        };
        // "$12" is a price without that word.
        let is_met = |word: &str| {
            found(true)
                .any(|it| matches!(it, (Clue::Kind(kind), 1..) if (kind.asked_by)().is_match(word)))
        };
        let missing = found(false).filter_map(|it| match it {
            (Clue::Word(word, _), 0) if !is_met(word) => Some(*word),
            _ => None,
        });
        let missing = Vec::from_iter(missing);
        let (least, share) = LEAST_MISSING;
        let worth = |word: &&str| if names.iter().any(|name| name == word) { least } else { 1 };
        let worth: usize = missing.iter().map(worth).sum();
        if worth < least || (worth as f32) < share * found(false).count() as f32 {
            return Vec::new();
        }
        // In a script without spaces each character is a term.
        let runs = missing.chunk_by(|a, b| a.contains(is_unspaced) && b.contains(is_unspaced));
        runs.map(|run| format!("{:.40}", run.concat())).collect()
    }
}
