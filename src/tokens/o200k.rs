//! Exact o200k counts, fast enough to take before a reply is passed on.

use foldhash::HashMap;

/// A longer text is counted in halves, side by side.
const SHARED_OUT: usize = 16 * 1024;

pub(super) fn count(text: &str) -> u64 {
    count_in_halves(text, SHARED_OUT)
}

fn count_in_halves(text: &str, longest: usize) -> u64 {
    match Some(text).filter(|text| text.len() > longest).and_then(middle) {
        Some(at) => {
            let half = |half| move || count_in_halves(half, longest.max(text.len() / 3));
            let (first, second) = rayon::join(half(&text[..at]), half(&text[at..]));
            first + second
        }
        None => count_pieces(text),
    }
}

/// A place from the middle on where no token can cross: before a space between two letters.
fn middle(text: &str) -> Option<usize> {
    let start = text.len() / 2;
    let is_seam = |three: &[u8]| matches!(three, [a, b' ', b] if a.is_ascii_alphabetic() && b.is_ascii_alphabetic());
    Some(start + text.as_bytes()[start..].windows(3).position(is_seam)? + 1)
}

/// Pages repeat their words and their markup, so each distinct piece is encoded once.
fn count_pieces(text: &str) -> u64 {
    let tokenizer = bpe_openai::o200k_base();
    let mut known: HashMap<&str, usize> = HashMap::default();
    let tokens = |piece| {
        *known.entry(piece).or_insert_with_key(|piece| tokenizer.bpe.count(piece.as_bytes()))
    };
    tokenizer.split(text).map(tokens).sum::<usize>() as u64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn the_count_is_the_tokenizers_own(text in "(the|A|b c|'s|'LL|  | |\n|\r\n|/|<p>|12|é|語|\u{301}){0,80}") {
            prop_assert_eq!(super::count_in_halves(&text, 4), bpe_openai::o200k_base().count(text.as_str()) as u64);
        }
    }
}
