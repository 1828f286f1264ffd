//! What is counted in a piece. Claude's vocabulary is not public, so o200k stands in for it: the
//! lower a token's rank there, the likelier that Claude has it whole.

use Group::*;
use itertools::Itertools;
use strum::{Display, EnumString};

use super::pieces::{Piece, PieceKind, Seam, is_letter};
use crate::tokens::o200k::O200K;

/// A group and two numbers, whose meaning the group gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, derive_more::Display)]
#[display("{_0} {_1} {_2}")]
pub(super) struct Feature(Group, u32, u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
enum Group {
    /// Per piece: its style, and its length up to a cap.
    Length,
    /// Per character: the piece's style, and the character's bytes.
    Chars,
    /// Per o200k token: the piece's style, and whether the token comes first.
    Tokens,
    /// Per o200k token: the piece's style, and the band of the token's rank.
    Rank,
    /// Per o200k token of a word: the band of its rank, and its length.
    RankLength,
    /// Per o200k token: its rank.
    Token,
    /// Per pair of neighbours in an ASCII piece, with 0 for either end.
    Pair,
    /// Per character beyond ASCII: its block of 128.
    Block,
    /// Per three digits of a number.
    Digits,
    /// Per run: its character, and the band of its length.
    Run,
    /// Per character of a run.
    RunChars,
    /// Per seam without a space, and with one: the classes on its two sides.
    Joined,
    Spaced,
    /// The same, with all punctuation in one class.
    JoinedKinds,
    SpacedKinds,
}

impl Feature {
    pub(super) fn parse(name: &str) -> Option<Self> {
        let (group, first, second) = name.split(' ').next_tuple()?;
        Some(Self(group.parse().ok()?, first.parse().ok()?, second.parse().ok()?))
    }
}

/// A piece's kind, with words told apart by case.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    Lower,
    Title,
    Upper,
    Mixed,
    /// An upper-case word once more, in lower case: the older family reads it so.
    Lowered,
    Foreign,
    ForeignUpper,
    Punctuation,
    Sign,
    Run,
    /// A title-case word once more, as written: a name is common only so.
    Name,
}

pub(super) fn of_seam(seam: Seam, mut add: impl FnMut(Feature)) {
    let class = |c: char| match c {
        'a'..='z' => 'a',
        'A'..='Z' => 'A',
        '0'..='9' => '0',
        '\0'..='\u{bf}' | '\u{2000}'..='\u{206f}' => c,
        '\u{3040}'..='\u{30ff}' => 'あ',
        '\u{3400}'..='\u{9fff}' => '一',
        '\u{ac00}'..='\u{d7af}' => '가',
        _ if is_letter(c) => 'é',
        _ => '→',
    };
    let kind = |class: char| match class {
        '\u{80}'..='\u{bf}' | '\u{2000}'..='\u{206f}' => '…',
        _ if class.is_ascii_punctuation() => '.',
        _ => class,
    };
    let (fine, coarse) = if seam.spaced { (Spaced, SpacedKinds) } else { (Joined, JoinedKinds) };
    let (before, after) = (class(seam.before), class(seam.after));
    add(Feature(fine, before.into(), after.into()));
    add(Feature(coarse, kind(before).into(), kind(after).into()));
}

/// Gives each feature with the number of times that it applies.
pub(super) fn of_piece(Piece { kind, text }: Piece, mut add: impl FnMut(Feature, i64)) {
    let length = text.chars().count();
    let style = match kind {
        PieceKind::Number => return add(Feature(Digits, 0, 0), length.div_ceil(3) as i64),
        PieceKind::Run => return of_run(text, length, add),
        PieceKind::Punctuation => Style::Punctuation,
        PieceKind::Sign => Style::Sign,
        PieceKind::ForeignWord if text.chars().skip(1).any(char::is_uppercase) => {
            Style::ForeignUpper
        }
        PieceKind::ForeignWord => Style::Foreign,
        PieceKind::Word => match text.bytes().filter(u8::is_ascii_uppercase).count() {
            0 => Style::Lower,
            1 if text.as_bytes()[0].is_ascii_uppercase() => Style::Title,
            capitals if capitals == length => Style::Upper,
            _ => Style::Mixed,
        },
    };
    add(Feature(Length, style as u32, length.min(16) as u32), 1);
    if text.is_ascii() {
        add(Feature(Chars, style as u32, 1), length as i64);
        let letters = || text.bytes().map(|byte| u32::from(byte.to_ascii_lowercase()));
        for (left, right) in [0].into_iter().chain(letters()).zip(letters().chain([0])) {
            add(Feature(Pair, left, right), 1);
        }
    } else {
        for c in text.chars() {
            add(Feature(Chars, style as u32, c.len_utf8() as u32), 1);
            add(Feature(Block, u32::from(c) / 128, 0), 1);
        }
    }
    // o200k knows most words best with a space before them.
    match style {
        Style::Punctuation | Style::Sign => of_tokens(text, style, &mut add),
        Style::Title | Style::Foreign => {
            of_tokens(&[" ", &text.to_lowercase()].concat(), style, &mut add)
        }
        _ => of_tokens(&[" ", text].concat(), style, &mut add),
    }
    match style {
        Style::Upper => of_tokens(&[" ", &text.to_lowercase()].concat(), Style::Lowered, &mut add),
        Style::Title => of_tokens(&[" ", text].concat(), Style::Name, &mut add),
        _ => {}
    }
}

fn of_run(text: &str, length: usize, mut add: impl FnMut(Feature, i64)) {
    let Some(c) = text.chars().next() else { return };
    add(Feature(Run, c.into(), band(length)), 1);
    add(Feature(RunChars, c.into(), 0), length as i64);
    // For a character that was never seen in a run.
    if !c.is_ascii_whitespace() {
        add(Feature(Chars, Style::Run as u32, c.len_utf8() as u32), length as i64);
    }
}

fn of_tokens(text: &str, style: Style, add: &mut impl FnMut(Feature, i64)) {
    for (at, rank) in O200K.encode(text).into_iter().enumerate() {
        let rarity = band(rank as usize / 256);
        add(Feature(Tokens, style as u32, u32::from(at == 0)), 1);
        add(Feature(Rank, style as u32, rarity), 1);
        if !matches!(style, Style::Lowered | Style::Name) {
            add(Feature(Token, rank, 0), 1);
        }
        if matches!(style, Style::Lower | Style::Title | Style::Mixed) {
            let length = O200K.decode(&[rank]).len();
            add(Feature(RankLength, rarity, length.min(14) as u32), 1);
        }
    }
}

/// Two bands to each doubling.
fn band(number: usize) -> u32 {
    (number as u64 + 1).saturating_pow(2).ilog2()
}
