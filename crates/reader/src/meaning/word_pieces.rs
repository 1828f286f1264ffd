//! BERT's tokenizer for lower-cased text: each word becomes the longest pieces that it knows.

use foldhash::HashMap;
use regex::regex;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const UNKNOWN: usize = 100;
const START: usize = 101;
const END: usize = 102;
const MOST_PIECES: usize = 126;
const LONGEST_WORD: usize = 100;

pub(super) struct WordPieces(HashMap<String, usize>);

impl WordPieces {
    /// From a piece to a line. One that continues a word starts with `##`.
    pub(super) fn new(vocabulary: &str) -> Self {
        Self(vocabulary.lines().map(str::to_owned).zip(0..).collect())
    }

    pub(super) fn of(&self, text: &str) -> Vec<usize> {
        let plain: String = text.to_lowercase().nfd().filter(|c| !is_combining_mark(*c)).collect();
        let words = regex!(r"[\w&&[^_\p{Han}]]+|\S").find_iter(&plain);
        let pieces = words.flat_map(|word| self.of_word(word.as_str()).unwrap_or(vec![UNKNOWN]));
        [START].into_iter().chain(pieces.take(MOST_PIECES)).chain([END]).collect()
    }

    fn of_word(&self, word: &str) -> Option<Vec<usize>> {
        let (mut pieces, mut rest) =
            (Vec::new(), Some(word).filter(|it| it.len() <= LONGEST_WORD)?);
        while !rest.is_empty() {
            let mark = if pieces.is_empty() { "" } else { "##" };
            let known =
                |end: usize| Some((*self.0.get(&format!("{mark}{}", rest.get(..end)?))?, end));
            let (piece, end) = (1..=rest.len()).rev().find_map(known)?;
            pieces.push(piece);
            rest = &rest[end..];
        }
        Some(pieces)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_becomes_its_longest_known_pieces() {
        let pieces = WordPieces::new("tide\n##s\n##pool\n##p\ncafe\n?");
        assert_eq!(
            pieces.of("Tidepools, CAFÉ? tidex"),
            [START, 0, 2, 1, UNKNOWN, 4, 5, UNKNOWN, END]
        );
    }
}
