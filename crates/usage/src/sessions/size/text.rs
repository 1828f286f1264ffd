//! About how many tokens a text is, in each of the tokenizers that sessions are billed in.
//!
//! A real tokenizer would take longer than all the rest of reading a session. Here every byte has
//! one of 16 classes (vowel, digit, space and so on), and costs a fraction of a token that depends
//! on its class and on those of the two bytes before it. `scripts/fit_tokens/sizes.py` fits these
//! costs to text as a session file stores it, with JSON's escapes.

use std::ops::Range;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use base::tokens::Tokenizer;

/// In the order of the table's costs, which is also from the most tokens for a text to the fewest.
pub(crate) const TOKENIZERS: [Tokenizer; 3] =
    [Tokenizer::Claude, Tokenizer::Claude46, Tokenizer::O200k];
/// A long text is judged by so many windows of so many bytes.
const WINDOWS: usize = 24;
const WINDOW: usize = 128;
const TRIPLES: usize = 16 * 16 * 16;
/// The costs of a byte lie side by side in one number, so that one addition sums them all. Each has
/// this many bits, which a window's sum cannot overflow.
const LANE: usize = 21;
const _: () = assert!(TOKENIZERS.len() * LANE < 64, "the lanes need a wider number");
/// Added to every cost, since some are negative and would borrow from their neighbour.
const OFFSET: i64 = 4096;

/// About how many tokens a text is: for Claude 4.7 and later, for Claude up to 4.6, and in o200k.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "[u32; 3]", from = "[u32; 3]")]
pub struct TextSize([u64; TOKENIZERS.len()]);

struct Table {
    classes: [u8; 256],
    /// Hundredths of a token, in a [`LANE`] for each tokenizer.
    costs: Box<[i64; TRIPLES]>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| Table::parse(include_str!("sizes.tsv")).expect("the table is well-formed"));

impl Table {
    fn parse(text: &str) -> Option<Self> {
        let mut lines = text.lines().filter(|line| !line.starts_with('#'));
        let classes = lines.next()?.chars().map(|digit| Some(digit.to_digit(16)? as u8));
        let costs = lines.flat_map(|line| line.split('\t')).map(|cell| {
            cell.rsplit('/').try_fold(0, |lanes, cost| {
                let cost: i64 = cost.parse().ok()?;
                (cost.abs() < OFFSET).then_some(lanes << LANE | (cost + OFFSET))
            })
        });
        Some(Self {
            classes: classes.collect::<Option<Vec<_>>>()?.try_into().ok()?,
            costs: costs.collect::<Option<Vec<_>>>()?.try_into().ok()?,
        })
    }

    /// The hundredths of a token in a part of `text` that is no longer than [`WINDOW`].
    fn cost(&self, text: &[u8], window: Range<usize>) -> [i64; TOKENIZERS.len()] {
        let class = |byte: &u8| usize::from(self.classes[usize::from(*byte)]);
        let before = |back| window.start.checked_sub(back).map_or(0, |at| class(&text[at]));
        // Each step needs only the classes of the last two, so a processor takes several at once.
        let (mut second_last, mut last) = (before(2) << 8, before(1) << 4);
        let (mut lanes, offsets) = (0, OFFSET * window.len() as i64);
        for class in text[window].iter().map(class) {
            lanes += self.costs[(second_last | last | class) % TRIPLES];
            (second_last, last) = (last << 4, class << 4);
        }
        std::array::from_fn(|lane| (lanes >> (lane * LANE) & ((1 << LANE) - 1)) - offsets)
    }
}

impl TextSize {
    pub fn of(text: &[u8]) -> Self {
        let (table, mut hundredths) = (&*TABLE, [0; TOKENIZERS.len()]);
        let sampled = text.len().min(WINDOWS * WINDOW);
        // In a short text the windows cover all. In a long one each lies further into its stretch
        // than the last, so as not to fall in step with rows.
        let stretch = (text.len() / WINDOWS).max(WINDOW);
        for index in 0..sampled.div_ceil(WINDOW) {
            let start = index * stretch + (stretch - WINDOW) * index / WINDOWS;
            let costs = table.cost(text, start..text.len().min(start + WINDOW));
            hundredths.iter_mut().zip(costs).for_each(|(sum, cost)| *sum += cost);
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

impl From<TextSize> for [u32; 3] {
    fn from(TextSize(counts): TextSize) -> Self {
        counts.map(|count| count.try_into().unwrap_or(u32::MAX))
    }
}

impl From<[u32; 3]> for TextSize {
    fn from(counts: [u32; 3]) -> Self {
        Self(counts.map(u64::from))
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
