//! Counting the tokens of a text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, VariantArray};

use super::ImageFormula;
use super::estimate::{CLAUDE, CLAUDE_46};
use crate::text::Named;

#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema, VariantArray, EnumMessage,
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
    /// The best fit for a model id, in any provider's spelling. All but Claude get o200k.
    pub fn for_model(model: &str) -> Self {
        let model = model.to_ascii_lowercase();
        let names = ["claude", "opus", "sonnet", "haiku"];
        let find = |name| if model.starts_with(name) { Some(0) } else { model.find(name) };
        let Some(start) = names.into_iter().find_map(find) else {
            return Tokenizer::O200k;
        };
        // A date does not fit a `u8`, so it is never taken for a minor version.
        let words = model[start..].split(|c: char| !c.is_ascii_alphanumeric());
        let mut version = words.map(|word| word.parse::<u8>().ok()).skip_while(Option::is_none);
        match (version.next().flatten(), version.next().flatten().unwrap_or(0)) {
            (Some(major), minor) if (major, minor) <= (4, 6) => Tokenizer::Claude46,
            _ => Tokenizer::Claude,
        }
    }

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

#[cfg(test)]
mod tests {

    use super::Tokenizer::{self, *};

    #[test]
    fn a_model_id_gives_its_family() {
        for (model, tokenizer) in [
            ("claude-opus-5", Claude),
            ("claude-opus-4-7", Claude),
            ("claude-opus-4-10", Claude),
            ("opus", Claude),
            ("claude-opus-4-6[1m]", Claude46),
            ("claude-sonnet-4-20250514", Claude46),
            ("claude-3-7-sonnet-latest", Claude46),
            ("anthropic/Claude-Haiku-4.5", Claude46),
            ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", Claude46),
            ("gpt-5.2-codex", O200k),
            ("", O200k),
        ] {
            assert_eq!(Tokenizer::for_model(model), tokenizer, "{model}");
        }
    }
}
