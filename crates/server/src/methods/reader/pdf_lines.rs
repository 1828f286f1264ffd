//! From the glyphs that a PDF draws to lines of plain letters, in the order in which they are read.
//!
//! Lines stay in the order in which they are drawn, which is a column at a time in nearly all files.
//! Within a line, a file has only what the eye sees: "ﬃ" as one shape, and Arabic from left to right.

use pdf_extract::{MediaBox, OutputDev, OutputError, Transform};
use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;

/// Distances, as shares of the font's size: the least that parts two words, lines or paragraphs.
const WORD_GAP: f64 = 0.1;
const LINE_GAP: f64 = 0.5;
const PARAGRAPH_GAP: f64 = 1.5;
/// So much room may be set after every letter. Some programs set more, to part words with it.
const MOST_TRACKING: f64 = 0.25;
/// Each pair is drawn the other way round in text that runs from right to left.
const MIRRORED: [[&str; 2]; 5] = [["(", ")"], ["[", "]"], ["{", "}"], ["<", ">"], ["«", "»"]];

struct Glyph {
    letters: String,
    left: f64,
    right: f64,
    y: f64,
    size: f64,
}

#[derive(Default)]
pub(super) struct Lines {
    pub text: String,
    line: Vec<Glyph>,
}

impl Lines {
    fn finish_line(&mut self) {
        let mut line = std::mem::take(&mut self.line);
        let count = |classes: &[BidiClass]| {
            let letters = line.iter().flat_map(|glyph| glyph.letters.chars());
            letters.filter(|letter| classes.contains(&bidi_class(*letter))).count()
        };
        let (leftward, rightward) = (count(&[BidiClass::R, BidiClass::AL]), count(&[BidiClass::L]));
        if leftward > 0 {
            line.sort_by(|a, b| a.left.total_cmp(&b.left));
        }
        let (mut pieces, mut end) = (Vec::new(), f64::MAX);
        for glyph in &line {
            pieces.extend((glyph.left - end > WORD_GAP * glyph.size).then_some(" "));
            pieces.push(&glyph.letters);
            end = glyph.right;
        }
        if leftward > 0 {
            pieces =
                as_read(&pieces, if leftward > rightward { Level::rtl() } else { Level::ltr() });
        }
        self.text.extend(pieces.into_iter().chain(["\n"]));
    }
}

/// Unicode's bidirectional algorithm turns the order of reading into that of the eye, and does the
/// reverse just as well. It is given one letter for each glyph, so that a ligature stays whole.
fn as_read<'a>(pieces: &[&'a str], direction: Level) -> Vec<&'a str> {
    let letters = String::from_iter(pieces.iter().map(|it| it.chars().next().unwrap_or(' ')));
    let levels = ParagraphBidiInfo::new(&letters, Some(direction));
    let levels = levels.reordered_levels_per_char(0..letters.len());
    let piece = |at: usize| match MIRRORED.iter().find(|pair| pair.contains(&pieces[at])) {
        Some(pair) if levels[at].is_rtl() => pair[usize::from(pair[0] == pieces[at])],
        _ => pieces[at],
    };
    ParagraphBidiInfo::reorder_visual(&levels).into_iter().map(piece).collect()
}

/// Ligatures, the joined shapes of Arabic, and the radicals that fonts share with Chinese
/// characters become what one would type. Other signs, such as `²` and `½`, mean what they show.
fn plain(letters: &str) -> String {
    let is_shape = |c| matches!(c, '\u{2e80}'..='\u{2fdf}' | '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}');
    if letters.contains(is_shape) { letters.nfkc().collect() } else { letters.to_owned() }
}

impl OutputDev for Lines {
    fn output_character(
        &mut self,
        at: &Transform,
        width: f64,
        spacing: f64,
        font_size: f64,
        letters: &str,
    ) -> Result<(), OutputError> {
        // Measured along the line and across it, since a page may be turned on its side.
        let scale = at.m11.hypot(at.m12);
        let (cos, sin) = (at.m11 / scale, at.m12 / scale);
        let (left, y) = (at.m31 * cos + at.m32 * sin, at.m32 * cos - at.m31 * sin);
        let (size, letters) = (font_size.abs() * scale, plain(letters));
        if let Some(last) = self.line.last() {
            let (step, size) = ((y - last.y).abs(), size.max(last.size));
            if step > LINE_GAP * size {
                self.finish_line();
                self.text.extend((step > PARAGRAPH_GAP * size).then_some('\n'));
            }
        }
        let right = left + width * size + (spacing * scale).min(MOST_TRACKING * size);
        self.line.push(Glyph { letters, left, right, y, size });
        Ok(())
    }

    fn end_page(&mut self) -> Result<(), OutputError> {
        self.finish_line();
        Ok(())
    }

    fn begin_page(
        &mut self,
        _: u32,
        _: &MediaBox,
        _: Option<(f64, f64, f64, f64)>,
    ) -> Result<(), OutputError> {
        Ok(())
    }

    fn begin_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), OutputError> {
        Ok(())
    }
}
