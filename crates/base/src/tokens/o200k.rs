//! OpenAI's o200k_base: exact counts, and the tokens that the estimates for Claude start from.

use std::sync::LazyLock;

use tiktoken::CoreBpe;

pub(super) static O200K: LazyLock<&CoreBpe> = LazyLock::new(|| {
    tiktoken::get_encoding("o200k_base").expect("Cargo.toml asks for this vocabulary")
});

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
        None => O200K.count(text) as u64,
    }
}

/// A place from the middle on where no token can cross: before a space between two letters.
fn middle(text: &str) -> Option<usize> {
    let start = text.len() / 2;
    let is_seam = |three: &[u8]| matches!(three, [a, b' ', b] if a.is_ascii_alphabetic() && b.is_ascii_alphabetic());
    Some(start + text.as_bytes()[start..].windows(3).position(is_seam)? + 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(testing::seeded())]
        /// `tiktoken-rs` wraps OpenAI's own code. It is too slow to count a reply before it is passed on.
        #[test]
        fn the_tokens_are_those_of_openais_code(text in "(the|A|b c|'s|'LL|  | |\n|\r\n|/|<p>|12|é|語|\u{301}|<\\|endoftext\\|>|\\PC){0,80}") {
            let theirs = tiktoken_rs::o200k_base_singleton().encode_ordinary(&text);
            prop_assert_eq!(super::count_in_halves(&text, 4), theirs.len() as u64);
            prop_assert_eq!(super::O200K.encode(&text), theirs);
        }
    }
}
