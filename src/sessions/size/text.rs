//! About how many tokens a text is, in each of the tokenizers that sessions are billed in.
//!
//! A real tokenizer would take longer than all the rest of reading a session. Here every byte has
//! one of 16 classes (vowel, digit, space and so on), and costs a fraction of a token that depends
//! on its class and on those of the two bytes before it. `scripts/fit_tokens/sizes.py` fits these
//! costs to text as a session file stores it, with JSON's escapes.

use std::sync::LazyLock;

use serde::Serialize;

use crate::tokens::Tokenizer;

/// In the order of the table's costs, which is also from the most tokens for a text to the fewest.
pub(crate) const TOKENIZERS: [Tokenizer; 3] =
    [Tokenizer::Claude, Tokenizer::Claude46, Tokenizer::O200k];
/// A long text is judged by so many windows of so many bytes.
const WINDOWS: usize = 24;
const WINDOW: usize = 128;
const TRIPLES: usize = 16 * 16 * 16;

/// It is stored as o200k's count alone.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(into = "u64")]
pub(crate) struct TextSize([u64; 3]);

struct Table {
    classes: [u8; 256],
    /// Hundredths of a token, for each tokenizer. With a fourth number, one instruction adds all.
    costs: Box<[[i32; 4]; TRIPLES]>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| Table::parse(include_str!("sizes.tsv")).expect("the table is well-formed"));

impl Table {
    fn parse(text: &str) -> Option<Self> {
        let mut lines = text.lines().filter(|line| !line.starts_with('#'));
        let classes = lines.next()?.chars().map(|digit| Some(digit.to_digit(16)? as u8));
        let costs = lines.flat_map(|line| line.split('\t')).map(|cell| {
            let mut costs = cell.split('/').map(|cost| cost.parse().ok());
            Some([costs.next()??, costs.next()??, costs.next()??, 0])
        });
        Some(Self {
            classes: classes.collect::<Option<Vec<_>>>()?.try_into().ok()?,
            costs: costs.collect::<Option<Vec<_>>>()?.try_into().ok()?,
        })
    }

    /// `sum` plus the cost of `text`, which follows the bytes `before`.
    fn add(&self, mut sum: [i32; 4], before: &[u8], text: &[u8]) -> [i32; 4] {
        let class = |byte: &u8| usize::from(self.classes[usize::from(*byte)]);
        let mut last = before.iter().fold([0; 2], |[_, second], byte| [second, class(byte)]);
        for byte in text {
            let cost = &self.costs[(last[0] * 256 + last[1] * 16 + class(byte)) % TRIPLES];
            sum = [sum[0] + cost[0], sum[1] + cost[1], sum[2] + cost[2], sum[3] + cost[3]];
            last = [last[1], class(byte)];
        }
        sum
    }
}

impl TextSize {
    pub(crate) fn of(text: &[u8]) -> Self {
        let (table, mut hundredths) = (&*TABLE, [0; 4]);
        let sampled = text.len().min(WINDOWS * WINDOW);
        if text.len() == sampled {
            hundredths = table.add(hundredths, &[], text);
        } else {
            for index in 0..WINDOWS {
                // Each window lies further into its stretch, so as not to fall in step with rows.
                let stretch = text.len() / WINDOWS;
                let start = index * stretch + (stretch - WINDOW) * index / WINDOWS;
                let before = &text[start.saturating_sub(2)..start];
                hundredths = table.add(hundredths, before, &text[start..start + WINDOW]);
            }
        }
        let tokens = |n: usize| {
            let hundredths = hundredths[n].max(1) as u64;
            (hundredths * text.len() as u64).div_ceil(100 * sampled.max(1) as u64)
        };
        Self(std::array::from_fn(tokens))
    }

    /// The same number in every tokenizer.
    pub(crate) const fn all(tokens: u64) -> Self {
        Self([tokens; 3])
    }

    pub(crate) fn tokens(self, tokenizer: Tokenizer) -> u64 {
        let known = TOKENIZERS.iter().position(|known| *known == tokenizer);
        known.map_or(self.into(), |index| self.0[index])
    }

    pub(crate) fn map(self, change: impl Fn(u64) -> u64) -> Self {
        Self(self.0.map(change))
    }

    pub(crate) fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|n| combine(self.0[n], other.0[n])))
    }
}

impl From<TextSize> for u64 {
    fn from(TextSize([.., o200k]): TextSize) -> Self {
        o200k
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_markup_code_and_numbers_are_within_a_quarter_in_every_tokenizer() {
        let numbers: String = (0..3000).map(|n| format!("{n}\t{}\n", n * 7919)).collect();
        for text in [
            include_str!("../../../LICENSE"),
            include_str!("../../site/templates/repos.html"),
            include_str!("../../site/tests.rs"),
            include_str!("../../../tests/fixtures/codex/expected.json"),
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
