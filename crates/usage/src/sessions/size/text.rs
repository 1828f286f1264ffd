//! About how many tokens a text is, in each of the tokenizers that sessions are billed in.
//!
//! A real tokenizer would take longer than all the rest of reading a session. Here every byte has
//! one of 16 classes (vowel, digit, space and so on), and costs a fraction of a token that depends
//! on its class and on those of the two bytes before it. `scripts/fit_tokens/sizes.py` fits these
//! costs to text as a session file stores it, with JSON's escapes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use base::tokens::Tokenizer;

/// In the order of the table's costs, which is also from the most tokens for a text to the fewest.
pub(crate) const TOKENIZERS: [Tokenizer; 3] =
    [Tokenizer::Claude, Tokenizer::Claude46, Tokenizer::O200k];
/// A long text is judged by so many windows of so many bytes.
const WINDOWS: usize = 24;
const WINDOW: usize = 128;
const TRIPLES: usize = 16 * 16 * 16;
/// As many lanes as make one addition of the costs in all tokenizers.
const LANES: usize = TOKENIZERS.len().next_power_of_two();

/// A count for each of [`TOKENIZERS`]. It is stored by their names, so that one can be added.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "BTreeMap<Tokenizer, u64>", from = "BTreeMap<Tokenizer, u64>")]
pub struct TextSize([u64; TOKENIZERS.len()]);

struct Table {
    classes: [u8; 256],
    /// Hundredths of a token, in a lane for each tokenizer.
    costs: Box<[[i32; LANES]; TRIPLES]>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| Table::parse(include_str!("sizes.tsv")).expect("the table is well-formed"));

impl Table {
    fn parse(text: &str) -> Option<Self> {
        let mut lines = text.lines().filter(|line| !line.starts_with('#'));
        let classes = lines.next()?.chars().map(|digit| Some(digit.to_digit(16)? as u8));
        let costs = lines.flat_map(|line| line.split('\t')).map(|cell| {
            let mut costs =
                cell.split('/').map(|cost| cost.parse().ok()).collect::<Option<Vec<_>>>()?;
            (costs.len() == TOKENIZERS.len()).then(|| costs.resize(LANES, 0))?;
            costs.try_into().ok()
        });
        Some(Self {
            classes: classes.collect::<Option<Vec<_>>>()?.try_into().ok()?,
            costs: costs.collect::<Option<Vec<_>>>()?.try_into().ok()?,
        })
    }

    /// The hundredths of a token in a part of `text` that is no longer than [`WINDOW`].
    fn cost(&self, text: &[u8], window: Range<usize>) -> [i32; LANES] {
        // The classes of the bytes so far, a hexadecimal digit each.
        let next = |classes: usize, byte: &u8| {
            classes << 4 | usize::from(self.classes[usize::from(*byte)])
        };
        let mut classes = text[window.start.saturating_sub(2)..window.start].iter().fold(0, next);
        let mut sums = [0; LANES];
        for byte in &text[window] {
            classes = next(classes, byte);
            sums = added(sums, self.costs[classes % TRIPLES]);
        }
        sums
    }
}

fn added(sums: [i32; LANES], costs: [i32; LANES]) -> [i32; LANES] {
    std::array::from_fn(|lane| sums[lane] + costs[lane])
}

impl TextSize {
    pub fn of(text: &[u8]) -> Self {
        let (table, mut hundredths) = (&*TABLE, [0; LANES]);
        let sampled = text.len().min(WINDOWS * WINDOW);
        // In a short text the windows cover all. In a long one each lies further into its stretch
        // than the last, so as not to fall in step with rows.
        let stretch = (text.len() / WINDOWS).max(WINDOW);
        for index in 0..sampled.div_ceil(WINDOW) {
            let start = index * stretch + (stretch - WINDOW) * index / WINDOWS;
            let costs = table.cost(text, start..text.len().min(start + WINDOW));
            hundredths = added(hundredths, costs);
        }
        Self(std::array::from_fn(|lane| {
            (hundredths[lane].max(1) as u64 * text.len() as u64)
                .div_ceil(100 * sampled.max(1) as u64)
        }))
    }

    /// The same number in every tokenizer.
    pub const fn all(tokens: u64) -> Self {
        Self([tokens; TOKENIZERS.len()])
    }

    /// A tokenizer that has no costs in the table gets the count of the last that has, o200k.
    pub fn tokens(self, tokenizer: Tokenizer) -> u64 {
        let known = TOKENIZERS.iter().position(|known| *known == tokenizer);
        self.0[known.unwrap_or(TOKENIZERS.len() - 1)]
    }

    pub fn map(self, change: impl Fn(u64) -> u64) -> Self {
        Self(self.0.map(change))
    }

    pub fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|n| combine(self.0[n], other.0[n])))
    }
}

impl From<TextSize> for BTreeMap<Tokenizer, u64> {
    fn from(TextSize(counts): TextSize) -> Self {
        TOKENIZERS.into_iter().zip(counts).collect()
    }
}

impl From<BTreeMap<Tokenizer, u64>> for TextSize {
    fn from(counts: BTreeMap<Tokenizer, u64>) -> Self {
        let count = |tokenizer| counts.get(&tokenizer).or(counts.get(&Tokenizer::O200k));
        Self(TOKENIZERS.map(|tokenizer| count(tokenizer).copied().unwrap_or(0)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn the_lanes_add_up_as_the_tables_own_numbers_do(
            piece in prop::collection::vec(any::<u8>(), 1..40),
            length in 1..=WINDOWS * WINDOW,
        ) {
            let text = Vec::from_iter(piece.into_iter().cycle().take(length));
            let rows = include_str!("sizes.tsv").lines().filter(|it| !it.starts_with('#')).skip(1);
            let costs = Vec::from_iter(rows.flat_map(|row| row.split(['\t', '/'])));
            let classes = text.iter().map(|byte| usize::from(TABLE.classes[usize::from(*byte)]));
            let classes = Vec::from_iter([0, 0].into_iter().chain(classes));
            let tokens = |lane: usize| {
                let cost = |[a, b, c]: &[usize; 3]| costs[(a * 256 + b * 16 + c) * 3 + lane];
                let sum: i64 = classes.array_windows().map(|it| cost(it).parse::<i64>().unwrap()).sum();
                (sum.max(1) as u64).div_ceil(100)
            };
            prop_assert_eq!(TextSize::of(&text), TextSize([0, 1, 2].map(tokens)));
        }
    }

    #[test]
    fn prose_markup_code_and_numbers_are_within_a_quarter_in_every_tokenizer() {
        let numbers: String = (0..3000).map(|n| format!("{n}\t{}\n", n * 7919)).collect();
        for text in [
            include_str!("../../../../../LICENSE"),
            include_str!("../../../../site/src/templates/repos.html"),
            include_str!("../../../../site/src/tests.rs"),
            include_str!("../../../../../tests/fixtures/codex/expected.json"),
            &"海獭把最喜欢的石头放在腋下的口袋里，用它敲开贝壳。".repeat(90),
            &format!("+{0}+{0}+\n| {1:30}| {2:30}|\n", "-".repeat(31), "sea otter", "kelp")
                .repeat(90),
            &numbers,
        ] {
            let size = TextSize::of(serde_json::to_string(text).unwrap().as_bytes());
            for tokenizer in TOKENIZERS {
                let ratio = size.tokens(tokenizer) as f64 / tokenizer.count(text) as f64;
                assert!((0.75..1.25).contains(&ratio), "{tokenizer:?} {ratio:.2}: {text:.40}");
            }
        }
    }
}
