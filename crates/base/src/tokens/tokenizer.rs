//! Counting the tokens of a text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, VariantArray};

use super::ImageFormula;
use super::estimate::{CLAUDE, CLAUDE_46};
use crate::text::Named;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    VariantArray,
    EnumMessage,
)]
#[serde(rename_all = "kebab-case")]
pub enum Tokenizer {
    /// Claude 4.7 and later, estimated offline
    Claude,
    /// Claude up to 4.6, estimated offline
    #[serde(rename = "claude-4.6")]
    Claude46,
    /// OpenAI's o200k_base, exact
    O200k,
    /// A quarter of the characters, as in many published tables
    Chars4,
}

impl Named for Tokenizer {}

impl Tokenizer {
    /// The tokens of the text alone, without those that frame a message.
    pub fn count(self, text: &str) -> u64 {
        match self {
            Tokenizer::Claude => CLAUDE.estimate(text),
            Tokenizer::Claude46 => CLAUDE_46.estimate(text),
            Tokenizer::O200k => super::o200k::count(text),
            Tokenizer::Chars4 => text.chars().count().div_ceil(4) as u64,
        }
    }

    pub fn is_estimate(self) -> bool {
        self != Tokenizer::O200k
    }

    /// How many tokens it makes of one of o200k: the median over real pages as Markdown.
    pub fn per_o200k(self) -> f64 {
        match self {
            Tokenizer::Claude => 1.6,
            Tokenizer::Claude46 => 1.17,
            Tokenizer::O200k | Tokenizer::Chars4 => 1.0,
        }
    }

    /// How the same models count an image.
    pub fn image_formula(self) -> Option<ImageFormula> {
        match self {
            Tokenizer::Claude => Some(ImageFormula::Claude),
            Tokenizer::Claude46 => Some(ImageFormula::Claude46),
            Tokenizer::O200k => Some(ImageFormula::OpenAi),
            Tokenizer::Chars4 => None,
        }
    }
}
