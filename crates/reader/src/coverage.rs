//! How much of a text arrived in another.

use std::collections::HashSet;

use regex::regex;
use unicode_normalization::UnicodeNormalization;

use base::text::is_unspaced;

/// A word has arrived if it did so within a run of this many. Single words would be found all over
/// any long page; whole sentences would be lost to a tool's line breaks and labels.
const RUN: usize = 3;

/// The share of `gold`'s words that are in `output`; `None` if `gold` has none.
pub fn share(gold: &str, output: &str) -> Option<f64> {
    let [gold, output] = [gold, output].map(|text| text.nfc().collect::<String>().to_lowercase());
    // The numbers that a tool puts before a list's items would break every run of short ones.
    let unnumbered = regex!(r"(?m)^[\s>]*\d+[.)]\s").replace_all(&output, "\n");
    let (gold, outputs) = (words(&gold), [words(&output), words(&unnumbered)]);
    let run = Some(RUN.min(gold.len())).filter(|run| *run > 0)?;
    let runs: HashSet<&[&str]> = outputs.iter().flat_map(|words| words.windows(run)).collect();
    let mut arrived = vec![false; gold.len()];
    for (start, _) in gold.windows(run).enumerate().filter(|(_, window)| runs.contains(window)) {
        arrived[start..start + run].fill(true);
    }
    Some(arrived.iter().filter(|arrived| **arrived).count() as f64 / gold.len() as f64)
}

/// Runs of letters and digits; in a script without spaces, single characters.
fn words(text: &str) -> Vec<&str> {
    let runs = text.split(|c: char| !c.is_alphanumeric());
    let pieces = runs.flat_map(|run| run.split_inclusive(is_unspaced)).flat_map(|piece| {
        let last = piece.char_indices().next_back().filter(|(_, c)| is_unspaced(*c));
        <[&str; 2]>::from(piece.split_at(last.map_or(0, |(at, _)| at)))
    });
    pieces.filter(|word| !word.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn layout_does_not_matter_and_scattered_words_do_not_count() {
        let gold = "One two, three four. Five six seven eight!";
        assert_eq!(share(gold, "menu | ONE two\n three four * five six seven eight"), Some(1.0));
        assert_eq!(share(gold, "one two three four"), Some(0.5));
        assert_eq!(share(gold, "eight seven six five four three two one"), Some(0.0));
        assert_eq!(share("東京は首都です。", "東京は\n首都です"), Some(1.0));
        assert_eq!(
            share("Oslo Lima Bern Kiel", " 1. Oslo\n 2. Lima\n 3. Bern\n10. Kiel"),
            Some(1.0)
        );
        assert_eq!(share("1. Oslo 2. Lima", "1. Oslo\n2. Lima"), Some(1.0));
        assert_eq!(share("der Ba\u{308}cker", "der Bäcker"), Some(1.0));
        assert_eq!(share("…", "anything"), None);
    }

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn more_output_never_covers_less(gold in "[abé語]( ?[abé語]){0,30}", start in "[ab語 ]{0,30}", rest in "[ab語 ]{0,30}") {
            let (less, more) = (share(&gold, &start).unwrap(), share(&gold, &format!("{start} {rest}")).unwrap());
            prop_assert!(0.0 <= less && less <= more && more <= 1.0);
            prop_assert_eq!(share(&gold, &gold), Some(1.0));
        }
    }
}
