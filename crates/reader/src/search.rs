//! Ranking a page's passages for a question, by BM25 with some credit for the words nearby.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use rust_stemmers::{Algorithm, Stemmer};

use super::block::words;
use super::cues::key;
use super::facts::{has_date, has_price};
use base::text::is_unspaced;

const MOST_TERMS: usize = 32;
/// The worth of a word in a passage's heading, and in a passage one, two or three away.
const IN_HEADING: f32 = 0.5;
const NEARBY: [f32; 3] = [0.35, 0.2, 0.15];
/// The worth of a passage outside the main content.
const OUTSIDE: f32 = 0.6;

static FILLER: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("question-words.txt").lines().skip(1).flat_map(words).collect());

/// A passage, as the search sees it.
pub(super) struct Candidate<'a> {
    pub text: &'a str,
    pub is_main: bool,
    /// The passage of the heading that it stands under.
    pub heading: Option<usize>,
}

pub(super) struct Ranking {
    /// The passages that match and their scores, best first.
    pub hits: Vec<(usize, f32)>,
    /// The question's words that the page does not have in any form.
    pub missing: Vec<String>,
}

/// What an answer looks like, whatever its words: "how much" is answered by "$12".
struct AnswerKind {
    asked_by: &'static [&'static str],
    is_in: fn(&str) -> bool,
}

const ANSWER_KINDS: [AnswerKind; 2] = [
    AnswerKind {
        asked_by: &["price", "prices", "cost", "costs", "much", "fee", "fees", "pay", "cheapest"],
        is_in: has_price,
    },
    AnswerKind { asked_by: &["when", "date", "dates", "deadline"], is_in: has_date },
];

/// Makes the forms of an English word equal. A page repeats its words, so each is stemmed once.
struct Stems(Stemmer, HashMap<u64, u64>);

impl Stems {
    fn of(&mut self, word: &str) -> u64 {
        *self.1.entry(key(word)).or_insert_with(|| key(&self.0.stem(&word.to_lowercase())))
    }
}

pub(super) fn rank(passages: &[Candidate], question: &str) -> Ranking {
    let phrase = question.trim().to_lowercase();
    let (filler, mut asked): (Vec<_>, Vec<_>) =
        words(&phrase).partition(|word| FILLER.contains(word));
    let is_asked =
        |kind: &&AnswerKind| filler.iter().chain(&asked).any(|it| kind.asked_by.contains(it));
    let kinds = Vec::from_iter(ANSWER_KINDS.iter().filter(is_asked));
    if asked.is_empty() {
        asked = filler;
    }
    let mut stems = Stems(Stemmer::create(Algorithm::English), HashMap::default());
    let mut seen = HashSet::default();
    asked.retain(|word| seen.insert(stems.of(word)));
    asked.truncate(MOST_TERMS);
    let terms = Vec::from_iter(asked.iter().map(|word| stems.of(word)));

    // For each passage, how much it has of each term and then of each kind of answer, up to 1.
    let saturated = |passage: &Candidate| {
        let (mut counts, mut length) = (vec![0.0; terms.len()], 0.0);
        for stem in words(passage.text).map(|word| stems.of(word)) {
            length += 1.0;
            terms
                .iter()
                .position(|term| *term == stem)
                .into_iter()
                .for_each(|at| counts[at] += 1.0);
        }
        counts.extend(kinds.iter().map(|kind| f32::from((kind.is_in)(passage.text))));
        counts.iter_mut().for_each(|count: &mut f32| *count /= *count + 0.6 + length / 100.0);
        counts
    };
    let found: Vec<Vec<f32>> = passages.iter().map(saturated).collect();
    let having = |term: usize| found.iter().filter(|counts| counts[term] > 0.0).count() as f32;
    let having = Vec::from_iter((0..terms.len() + kinds.len()).map(having));
    let rarities =
        Vec::from_iter(having.iter().map(|n| ((found.len() as f32 + 1.0) / (n + 0.5)).ln()));

    let score = |(at, passage): (usize, &Candidate)| {
        let around = (1..)
            .zip(NEARBY)
            .flat_map(|(n, worth)| [at.wrapping_sub(n), at + n].map(|at| (at, worth)));
        let near = around.chain(passage.heading.map(|heading| (heading, IN_HEADING)));
        let near = near
            .filter(|(at, _)| passages.get(*at).is_some_and(|it| it.is_main == passage.is_main));
        let worth = |(term, rarity): (usize, &f32)| {
            let nearby = near.clone().map(|(at, worth)| worth * found[at][term]);
            rarity * nearby.fold(found[at][term], f32::max)
        };
        // The query as it was typed is how symbols are found, which no word holds.
        let exact = f32::from(!phrase.is_empty() && passage.text.to_lowercase().contains(&phrase));
        let has_own = exact > 0.0 || found[at].iter().any(|count| *count > 0.0);
        let score = (1.0 + exact) * rarities.iter().enumerate().map(worth).sum::<f32>() + exact;
        has_own.then_some((at, score * if passage.is_main { 1.0 } else { OUTSIDE }))
    };
    let mut hits = Vec::from_iter(passages.iter().enumerate().filter_map(score));
    hits.sort_by(|a, b| b.1.total_cmp(&a.1));

    let is_answered = |word: &str| {
        let mut kinds = kinds.iter().zip(&having[terms.len()..]);
        kinds.any(|(kind, having)| *having > 0.0 && kind.asked_by.contains(&word))
    };
    let missing = asked.iter().zip(&having).filter(|(_, having)| **having == 0.0);
    let missing = missing.map(|(word, _)| *word);
    // In a script without spaces each character is a term, and one alone says little.
    let (characters, spaced): (Vec<_>, Vec<_>) =
        missing.filter(|word| !is_answered(word)).partition(|word| word.contains(is_unspaced));
    let unspaced = (characters.len() > 1).then(|| characters.concat());
    Ranking {
        hits,
        missing: spaced.iter().map(|word| format!("{word:.40}")).chain(unspaced).collect(),
    }
}
