//! A rough size for a piece of a prompt, used only to divide what the provider counted.
//!
//! A tokenizer would take longer than all the rest of reading a session. This looks at a bounded
//! sample of the stored JSON and counts where words, numbers and punctuation begin.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use memchr::memmem;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::meter::ImageFormula;

const WINDOWS: usize = 16;
const WINDOW: usize = 96;
/// In a list of blocks longer than this, the JSON around the text is too little to matter.
const LONG_LIST: usize = 8192;
/// The base64 characters in which an image's header is looked for.
const IMAGE_HEADER: usize = 16_384;
/// How far into a list of blocks a document is looked for. Only a line of text comes before one.
const DOCUMENT_START: usize = 1024;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub(crate) struct Size {
    /// Near o200k's count. Attribution scales it to the session's own tokenizer.
    pub text: u64,
    pub images: u64,
    /// It holds something whose size the session does not tell: a PDF, the definition of a tool
    /// that was searched for, what the provider's own web search found.
    #[serde(skip)]
    pub opaque: bool,
}

impl Size {
    /// Where it has to be guessed, about that of a screenshot.
    pub(crate) const OPAQUE: Self = Self { text: 0, images: 1500, opaque: true };

    pub(crate) fn text(tokens: u64) -> Self {
        Self { text: tokens, ..Self::default() }
    }

    /// Of a text, or of any JSON taken as one.
    pub(super) fn of_text(text: &[u8]) -> Self {
        let (sampled, hundredths) = match text.len().checked_sub(WINDOWS * WINDOW) {
            None => (text.len().max(1), hundredths(text)),
            Some(_) => {
                let stretches = text.chunks_exact(text.len() / WINDOWS).take(WINDOWS).enumerate();
                // Each window lies further into its stretch, so as not to fall in step with rows.
                let window = |(index, stretch): (usize, &[u8])| {
                    let start = (stretch.len() - WINDOW) * index / WINDOWS;
                    hundredths(&stretch[start..start + WINDOW])
                };
                (WINDOWS * WINDOW, stretches.map(window).sum())
            }
        };
        Self::text((hundredths * text.len() as u64).div_ceil(100 * sampled as u64))
    }

    /// Of a string, or of a list of blocks in either vendor's spelling.
    pub(super) fn of_content(content: Option<&RawValue>, formula: ImageFormula) -> Self {
        let json = content.map_or("", RawValue::get);
        let start = &json[..json.floor_char_boundary(DOCUMENT_START)];
        let has_file = || {
            start.contains("\"document\"") || memmem::find(json.as_bytes(), b"image\"").is_some()
        };
        let worth_parsing = json.starts_with('[') && (json.len() < LONG_LIST || has_file());
        let blocks = worth_parsing.then(|| serde_json::from_str::<Vec<&RawValue>>(json).ok());
        match blocks.flatten() {
            Some(blocks) => blocks.into_iter().map(|block| Self::of_block(block, formula)).sum(),
            None => Self::of_text(json.trim_matches('"').as_bytes()),
        }
    }

    fn of_block(block: &RawValue, formula: ImageFormula) -> Self {
        #[derive(Default, Deserialize)]
        struct Block<'a> {
            #[serde(borrow, alias = "content")]
            text: Option<&'a RawValue>,
            #[serde(borrow, alias = "image_url", alias = "data")]
            source: Option<&'a RawValue>,
            tool_name: Option<&'a RawValue>,
        }
        match serde_json::from_str(block.get()).unwrap_or_default() {
            Block { text: text @ Some(_), .. } => Self::of_content(text, formula),
            Block { source: Some(source), .. } => Self::of_image(source, formula),
            Block { tool_name: Some(_), .. } => Self::OPAQUE,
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

    /// With its text at `scale` times our count.
    pub(crate) fn tokens(self, scale: f64) -> u64 {
        (self.text as f64 * scale).ceil() as u64 + self.images
    }
}

impl std::iter::Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        let add = |a: Self, b: Self| Self {
            text: a.text + b.text,
            images: a.images + b.images,
            opaque: a.opaque || b.opaque,
        };
        sizes.fold(Self::default(), add)
    }
}

/// Each byte's class, as an index into `COSTS`.
const CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' => 0,
            b'A'..=b'Z' => 1,
            b'0'..=b'9' => 2,
            b' ' | b'\t' | b'\n' => 3,
            b'\\' => 5,
            ..0x80 => 4,
            0x80..0xc0 => 6,
            0xc0..0xe0 => 7,
            0xe0 => 9,
            _ => 8,
        };
        byte += 1;
    }
    classes
};

/// Hundredths of a token for a byte (column) after another (row). The classes: lower case, upper
/// case, digit, space, punctuation, backslash, a character's later byte, the first of two, the first
/// of more. Fitted by least squares to o200k, on markup, prose, code and tables of numbers. The last
/// class begins an Indic or Thai letter, which is priced like one of two bytes.
const COSTS: [[u8; 10]; 10] = [
    [4, 112, 91, 20, 56, 32, 0, 59, 104, 59],
    [4, 29, 92, 0, 66, 57, 0, 54, 99, 54],
    [88, 83, 22, 0, 107, 94, 0, 99, 102, 99],
    [66, 79, 165, 2, 121, 66, 0, 79, 94, 79],
    [84, 54, 86, 52, 30, 24, 0, 79, 102, 79],
    [7, 20, 19, 0, 33, 36, 0, 80, 100, 80],
    [25, 81, 101, 0, 83, 76, 2, 27, 75, 27],
    [0, 0, 0, 0, 0, 0, 18, 0, 0, 0],
    [0, 0, 0, 0, 0, 0, 2, 0, 0, 0],
    [0, 0, 0, 0, 0, 0, 2, 0, 0, 0],
];

/// The third and later of a run of one mark, as in the rules of a table.
const REPEATED: u64 = 2;

fn hundredths(text: &[u8]) -> u64 {
    let (mut before, mut last_two) = (0, [0; 2]);
    let cost = |&byte: &u8| {
        let class = usize::from(CLASSES[usize::from(byte)]);
        let repeats = class == 4 && last_two == [byte; 2];
        last_two = [last_two[1], byte];
        let cost = COSTS[std::mem::replace(&mut before, class)][class];
        if repeats { REPEATED } else { cost.into() }
    };
    text.iter().map(cost).sum()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use serde_json::value::to_raw_value;

    use super::*;
    use crate::meter::Tokenizer;

    fn size(content: &serde_json::Value) -> Size {
        Size::of_content(Some(&to_raw_value(content).unwrap()), ImageFormula::Claude)
    }

    #[test]
    fn prose_markup_code_and_numbers_are_all_within_30_percent() {
        let numbers: String = (0..3000).map(|n| format!("{n}\t{}\n", n * 7919)).collect();
        for text in [
            include_str!("../../LICENSE"),
            include_str!("../site/templates/repos.html"),
            include_str!("../site/tests.rs"),
            include_str!("../../tests/fixtures/codex/expected.json"),
            &"海獭把最喜欢的石头放在腋下的口袋里，用它敲开贝壳。".repeat(90),
            &"समुद्री ऊदबिलाव अपने पसंदीदा पत्थर को अपनी बगल की जेब में रखते हैं। ".repeat(60),
            &format!("+{0}+{0}+\n| {1:30}| {2:30}|\n", "-".repeat(31), "sea otter", "kelp")
                .repeat(90),
            &numbers,
        ] {
            let ratio = size(&json!(text)).text as f64 / Tokenizer::O200k.count(text) as f64;
            assert!((0.7..1.3).contains(&ratio), "{ratio:.2}: {text:.40}");
        }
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
