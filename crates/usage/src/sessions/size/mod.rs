//! The size of a piece of a prompt, as far as a session file shows it. It is used to divide what the
//! provider counted, and to tell when that cannot all be this piece.

mod text;

use std::ops::{Add, AddAssign};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bstr::ByteSlice;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::json_string::string_end;
use base::tokens::{ImageFormula, Tokenizer, is_default};

pub(crate) use text::TOKENIZERS;
pub use text::TextSize;

/// In a list of blocks longer than this, the JSON around the text is too little to matter.
const LONG_LIST: usize = 8192;
/// The base64 characters in which an image's header is looked for.
const IMAGE_HEADER: usize = 16_384;
/// How far into a list of blocks a document is looked for. Only a line of text comes before one.
const DOCUMENT_START: usize = 1024;

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Size {
    pub text: TextSize,
    pub images: u64,
    pub basis: Basis,
}

/// What a number of tokens rests on, from the surest to the least sure.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// The provider counted this very piece.
    Counted,
    /// The file holds the text that was sent.
    #[default]
    Text,
    /// The file holds what the text was made from, or a part of it.
    Rough,
    /// The file does not tell its size: a PDF, the definition of a tool that was searched for, what
    /// the provider's own web search found.
    Opaque,
}

impl Size {
    /// Where it has to be guessed, it counts as a screenshot would.
    pub(crate) const OPAQUE: Self =
        Self { text: TextSize::all(0), images: 1500, basis: Basis::Opaque };

    pub fn text(tokens: u64) -> Self {
        Self { text: TextSize::all(tokens), ..Self::default() }
    }

    /// Of a text, or of any JSON taken as one.
    pub(super) fn of_text(text: &[u8]) -> Self {
        Self { text: TextSize::of(text), ..Self::default() }
    }

    /// Of a string, or of a list of blocks in either vendor's spelling.
    pub(super) fn of_content(content: Option<&RawValue>, formula: ImageFormula) -> Self {
        Self::of_json(content.map_or("", RawValue::get), formula)
    }

    pub(super) fn of_json(json: &str, formula: ImageFormula) -> Self {
        let start = &json[..json.floor_char_boundary(DOCUMENT_START)];
        let has_file = || start.contains("\"document\"") || json.as_bytes().contains_str("image\"");
        let worth_parsing = json.starts_with('[') && (json.len() < LONG_LIST || has_file());
        if worth_parsing && let Some(text) = only_text(json) {
            return Self::of_json(text, formula);
        }
        let blocks = worth_parsing.then(|| serde_json::from_str::<Vec<&RawValue>>(json).ok());
        match blocks.flatten() {
            Some(blocks) => blocks.into_iter().map(|block| Self::of_block(block, formula)).sum(),
            None => Self::of_text(json.trim_matches('"').as_bytes()),
        }
    }

    fn of_block(block: &RawValue, formula: ImageFormula) -> Self {
        #[derive(Default, Deserialize)]
        struct TextOrImage<'a> {
            #[serde(borrow, alias = "content")]
            text: Option<&'a RawValue>,
            #[serde(borrow, alias = "image_url", alias = "data")]
            source: Option<&'a RawValue>,
            tool_name: Option<&'a RawValue>,
        }
        match serde_json::from_str(block.get()).unwrap_or_default() {
            TextOrImage { text: text @ Some(_), .. } => Self::of_content(text, formula),
            TextOrImage { source: Some(source), .. } => Self::of_image(source, formula),
            TextOrImage { tool_name: Some(_), .. } => Self::OPAQUE,
            _ => Self::of_text(block.get().as_bytes()),
        }
    }

    /// Of JSON whose first long run of base64 is an image, or else a file of some other kind.
    pub(super) fn of_image(source: &RawValue, formula: ImageFormula) -> Self {
        let json = source.get().as_bytes();
        let mut runs = json[..json.len().min(IMAGE_HEADER)].split(|byte| b"\",".contains(byte));
        let header = runs.find(|run| run.len() > 40);
        let header = header.and_then(|run| BASE64_STANDARD.decode(&run[..run.len() / 4 * 4]).ok());
        let images = header.and_then(|header| formula.count(&header));
        images.map_or(Self::OPAQUE, |images| Self { images, ..Self::default() })
    }

    /// One number for it, to weigh it against others.
    pub fn weight(self) -> u64 {
        self.text.tokens(Tokenizer::O200k) + self.images
    }
}

/// The string in a list that is one block of text, as most results are, found without parsing it.
fn only_text(json: &str) -> Option<&str> {
    const START: &str = r#"[{"type":"text","text":"#;
    let string = json.strip_prefix(START)?.strip_suffix("}]")?;
    (string.starts_with('"') && string_end(string.as_bytes(), 1)? == string.len() - 1)
        .then_some(string)
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (images, basis) = (self.images + other.images, self.basis.max(other.basis));
        Self { text: self.text.zip(other.text, u64::add), images, basis }
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl std::iter::Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), Self::add)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use serde_json::value::to_raw_value;

    use super::*;

    fn size(content: &serde_json::Value) -> Size {
        Size::of_content(Some(&to_raw_value(content).unwrap()), ImageFormula::Claude)
    }

    #[test]
    fn an_image_counts_by_its_pixels_and_not_by_its_base64() {
        let mut png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x04\0\0\0\x03\0".to_vec();
        png.resize(90_000, 7);
        let source = json!({"type": "base64", "data": BASE64_STANDARD.encode(png)});
        let size = size(&json!([{"type": "image", "source": source}]));
        assert_eq!(size, Size { images: 1036, ..Size::default() });
    }
}
