//! An offline estimate of Claude's token counts: a weighted sum of a text's features.
//! `scripts/fit_tokens` fits the weights, and must be run again after any change to the features.

mod features;
mod pieces;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use foldhash::HashMap;

use features::Feature;
use pieces::{Piece, Seam};

pub(super) static CLAUDE: LazyLock<Weights> = LazyLock::new(|| Weights::load(0));
pub(super) static CLAUDE_46: LazyLock<Weights> = LazyLock::new(|| Weights::load(1));

/// These bound the memory that ever new pieces can take.
const MOST_REMEMBERED: usize = 1 << 17;
const LONGEST_REMEMBERED: usize = 64;

thread_local! {
    /// The weight of each piece seen, per family. Encoding a piece is the slow part, and most
    /// have come before, in this text or an earlier one.
    static REMEMBERED: RefCell<[HashMap<Box<str>, i64>; 2]> = RefCell::default();
}

/// In thousandths of a token, so that a sum is exact and the same on every machine.
pub(super) struct Weights {
    family: usize,
    features: HashMap<Feature, i64>,
    /// The weight of every seam between ASCII characters, in the order of `Seam::ascii`.
    seams: Vec<i32>,
}

impl Weights {
    fn load(family: usize) -> Self {
        let rows = include_str!("weights.tsv").lines().filter(|line| !line.starts_with('#'));
        let features = rows.map(|row| {
            let mut cells = row.split('\t');
            Some((Feature::parse(cells.next()?)?, cells.nth(family)?.parse().ok()?))
        });
        let features = features.collect::<Option<_>>().expect("weights.tsv is well formed");
        let weights = Self { family, features, seams: Vec::new() };
        Self { seams: Seam::ascii().map(|seam| weights.of_seam(seam) as i32).collect(), ..weights }
    }

    fn of(&self, feature: Feature) -> i64 {
        self.features.get(&feature).copied().unwrap_or(0)
    }

    fn of_seam(&self, seam: Seam) -> i64 {
        let mut sum = 0;
        features::of_seam(seam, |feature| sum += self.of(feature));
        sum
    }

    fn of_piece(&self, piece: Piece, remembered: &mut HashMap<Box<str>, i64>) -> i64 {
        if let Some(weight) = remembered.get(piece.text) {
            return *weight;
        }
        let mut sum = 0;
        features::of_piece(piece, |feature, times| sum += self.of(feature) * times);
        if remembered.len() == MOST_REMEMBERED {
            remembered.clear();
        }
        if piece.text.len() <= LONGEST_REMEMBERED {
            remembered.insert(piece.text.into(), sum);
        }
        sum
    }

    pub(super) fn estimate(&self, text: &str) -> u64 {
        let total: i64 = REMEMBERED.with_borrow_mut(|remembered| {
            let weights = pieces::split(text).map(|(seam, piece)| {
                let known = seam.ascii_index().map(|index| self.seams[index].into());
                known.unwrap_or_else(|| self.of_seam(seam))
                    + self.of_piece(piece, &mut remembered[self.family])
            });
            weights.sum()
        });
        ((total + 500) / 1000).max(i64::from(!text.is_empty())) as u64
    }
}

/// How often each feature occurs in a text, by its name in `weights.tsv`.
pub fn features(text: &str) -> BTreeMap<String, i64> {
    let mut found = HashMap::<Feature, i64>::default();
    for (seam, piece) in pieces::split(text) {
        features::of_seam(seam, |feature| *found.entry(feature).or_default() += 1);
        features::of_piece(piece, |feature, times| *found.entry(feature).or_default() += times);
    }
    found.into_iter().map(|(feature, times)| (feature.to_string(), times)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn an_estimate_is_the_sum_that_was_fitted(text in "(\\PC|[ -~]{9}|[ \t\r\n=]{1,9}){1,40}") {
            for weights in [&CLAUDE, &CLAUDE_46] {
                let weigh = |(name, times): (&String, &i64)| weights.of(Feature::parse(name).unwrap()) * times;
                let sum: i64 = features(&text).iter().map(weigh).sum();
                prop_assert_eq!(weights.estimate(&text) as i64, ((sum + 500) / 1000).max(1));
            }
        }
    }
}
