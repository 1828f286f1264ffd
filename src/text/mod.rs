//! Small things that every layer does with text.

use serde::Serialize;

mod secrets;

pub(crate) use secrets::{Secrets, redact};

/// An enum's variant by the name that files and flags give it.
pub(crate) trait Named: Serialize + Sized {
    fn name(self) -> &'static str {
        serde_variant::to_variant_name(&self).expect("only enums are named")
    }
}

/// One line, with single spaces.
pub(crate) fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether a character belongs to a script that is written without spaces between words.
pub(crate) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{0e00}'..='\u{0eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// One line with nothing that a terminal would obey, or that would reorder the text around it.
pub(crate) fn inert(text: &str) -> String {
    let active =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    squeeze(text).replace(active, "\u{fffd}")
}

/// "1,234,567".
pub(crate) fn with_commas(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(|group| String::from_utf8_lossy(group));
    groups.collect::<Vec<_>>().join(",")
}

/// "1 task", "2 tasks".
pub(crate) fn plural(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", with_commas(number as u64), if number == 1 { "" } else { "s" })
}

/// A short fingerprint of a task or a skill, to tell its versions apart.
pub(crate) fn fingerprint(content: &[u8]) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(content)[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn grouping_keeps_the_number(number: u64, shift in 0..64u32) {
            let printed = super::with_commas(number >> shift);
            prop_assert_eq!(printed.replace(',', "").parse::<u64>().unwrap(), number >> shift);
            prop_assert!(printed.split(',').skip(1).all(|group| group.len() == 3));
        }
    }
}
