//! Making the forms of an English word equal: "weigh" and "weights", "colour" and "color".

use std::sync::LazyLock;

use foldhash::HashMap;
use rust_stemmers::{Algorithm, Stemmer};

use super::cues::key;

/// What all the forms of a word have in common.
pub(super) type Term = u64;

struct Forms {
    /// From a stem to the first of its line in `word-forms.txt`.
    terms: HashMap<u64, Term>,
    alike: HashMap<Term, Vec<Term>>,
}

static FORMS: LazyLock<Forms> = LazyLock::new(|| {
    let lines = include_str!("word-forms.txt").lines().filter(|line| !line.starts_with('#'));
    let lines = lines.map(|line| line.split_once('|').unwrap_or((line, "")));
    let stems = |words: &str| Vec::from_iter(words.split_whitespace().map(stem));
    let mut terms = HashMap::default();
    for forms in lines.clone().map(|(forms, _)| stems(forms)) {
        terms.extend(forms.iter().map(|form| (*form, forms[0])));
    }
    let term = |stem: &u64| *terms.get(stem).unwrap_or(stem);
    let alike =
        lines.map(|(forms, like)| (stems(forms)[0], stems(like).iter().map(term).collect()));
    Forms { alike: alike.collect(), terms }
});

fn stem(word: &str) -> u64 {
    let word = word.to_lowercase();
    let word = regex::regex!(r"^(\w{3,})is(e[sdr]?|ing|ations?)$").replace(&word, "${1}iz$2");
    key(&Stemmer::create(Algorithm::English).stem(&word))
}

/// A page repeats its words, so each is looked up once.
#[derive(Default)]
pub(super) struct Terms(HashMap<u64, Term>);

impl Terms {
    pub(super) fn of(&mut self, word: &str) -> Term {
        *self.0.entry(key(word)).or_insert_with(|| {
            let stem = stem(word);
            *FORMS.terms.get(&stem).unwrap_or(&stem)
        })
    }
}

/// The terms of like meaning.
pub(super) fn alike(term: Term) -> &'static [Term] {
    FORMS.alike.get(&term).map_or(&[], Vec::as_slice)
}
