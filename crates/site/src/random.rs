//! Seeded numbers, and text drawn from the grammar in `words/`.

use std::collections::HashMap;
use std::sync::LazyLock;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sha2::{Digest, Sha256};

/// Each rule's alternatives. In the files, `[name]` opens a rule, and a line break or ` | `
/// separates alternatives.
static RULES: LazyLock<HashMap<&str, Vec<&str>>> = LazyLock::new(|| {
    let files = [
        include_str!("words/code.txt"),
        include_str!("words/names.txt"),
        include_str!("words/prose.txt"),
        include_str!("words/shop.txt"),
    ];
    let mut rules = HashMap::<_, Vec<_>>::new();
    let mut rule = "";
    for line in files.into_iter().flat_map(str::lines).filter(|line| !line.is_empty()) {
        match line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
            Some(name) => rule = name,
            None => rules.entry(rule).or_default().extend(line.split(" | ")),
        }
    }
    rules
});

pub(super) struct Random(ChaCha8Rng);

impl Random {
    /// Each label has a stream of its own, so a new page or section changes no other.
    pub(super) fn new(seed: u64, label: &str) -> Self {
        Self(ChaCha8Rng::from_seed(Sha256::digest(format!("{seed}:{label}")).into()))
    }

    /// A number from `low` to `high` inclusive. `rand`'s own ranges may change between its
    /// releases, and an exported site would then no longer match its seed.
    pub(super) fn roll(&mut self, low: u64, high: u64) -> u64 {
        low + self.0.next_u64() % (high - low + 1)
    }

    pub(super) fn index(&mut self, len: usize) -> usize {
        self.roll(0, len as u64 - 1) as usize
    }

    /// Expands each `~rule~` of a pattern. `~Rule~` gets a capital letter, `~3-9~` is a number in
    /// that range, and `~rule*4~` is four draws in a row.
    pub(super) fn say(&mut self, pattern: &str) -> String {
        let mut text = String::new();
        self.expand(pattern, &mut text);
        text
    }

    /// `count` different expansions of a pattern, which must have at least that many.
    pub(super) fn distinct(&mut self, count: usize, pattern: &str) -> Vec<String> {
        let mut texts = Vec::new();
        while texts.len() < count {
            let text = self.say(pattern);
            if !texts.contains(&text) {
                texts.push(text);
            }
        }
        texts
    }

    /// A file name that can be learnt only from a link.
    pub(super) fn secret_file(&mut self, stem: &str) -> String {
        format!("{stem}-{}.html", self.say("~hex*10~"))
    }

    fn expand(&mut self, pattern: &str, text: &mut String) {
        let mut pieces = pattern.split('~');
        while let Some(literal) = pieces.next() {
            text.push_str(literal);
            if let Some(rule) = pieces.next() {
                self.draw(rule, text);
            }
        }
    }

    fn draw(&mut self, rule: &str, text: &mut String) {
        let number = |digits: &str| digits.parse::<u64>().expect("a number in a pattern");
        if let Some(choices) = RULES.get(rule) {
            let choice = choices[self.index(choices.len())];
            self.expand(choice, text);
        } else if let Some((rule, times)) = rule.split_once('*') {
            (0..number(times)).for_each(|_| self.draw(rule, text));
        } else if let Some((low, high)) = rule.split_once('-') {
            text.push_str(&self.roll(number(low), number(high)).to_string());
        } else {
            assert!(rule.starts_with(char::is_uppercase), "the grammar has no rule `{rule}`");
            let start = text.len();
            self.draw(&rule.to_lowercase(), text);
            text[start..=start].make_ascii_uppercase();
        }
    }
}
