//! Cutting a text where Claude's tokens seldom cross: into words, numbers, punctuation and space.

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum PieceKind {
    /// A word of ASCII letters.
    Word,
    /// A word with any other letter in it.
    ForeignWord,
    Number,
    Punctuation,
    /// One character over and over, or any white space.
    Run,
    /// An ideograph, a kana, a Hangul syllable or a symbol, taken alone.
    Sign,
}

/// Equal texts are always of one kind.
#[derive(Debug, Clone, Copy)]
pub(super) struct Piece<'a> {
    pub kind: PieceKind,
    pub text: &'a str,
}

/// Where two pieces meet. A single space is often free, so it belongs here and is no piece.
#[derive(Debug, Clone, Copy)]
pub(super) struct Seam {
    pub before: char,
    pub spaced: bool,
    pub after: char,
}

impl Seam {
    /// Every seam between two ASCII characters.
    pub(super) fn ascii() -> impl Iterator<Item = Self> {
        let ascii = |bits: u16| char::from(bits as u8 & 127);
        (0..1 << 15).map(move |at| Self {
            before: ascii(at >> 8),
            after: ascii(at >> 1),
            spaced: at & 1 == 1,
        })
    }

    /// Its place among those.
    pub(super) fn ascii_index(self) -> Option<usize> {
        let index = (self.before as usize) << 8 | (self.after as usize) << 1 | self.spaced as usize;
        (self.before.is_ascii() && self.after.is_ascii()).then_some(index)
    }
}

const SHORTEST_RUN: usize = 4;

/// Each piece, with the seam before it.
pub(super) fn split(mut rest: &str) -> impl Iterator<Item = (Seam, Piece<'_>)> {
    let mut before = '\0';
    std::iter::from_fn(move || {
        let spaced = matches!(rest.as_bytes(), [b' ', next, ..] if *next != b' ');
        rest = &rest[usize::from(spaced)..];
        let after = rest.chars().next()?;
        let piece = first_piece(rest, after);
        let seam = Seam { before, spaced, after };
        before = piece.text.chars().next_back()?;
        rest = &rest[piece.text.len()..];
        Some((seam, piece))
    })
}

fn first_piece(text: &str, first: char) -> Piece<'_> {
    let until = |end: Option<usize>| &text[..end.unwrap_or(text.len())];
    let (kind, text) = if first.is_ascii_digit() {
        (PieceKind::Number, until(text.find(|c: char| !c.is_ascii_digit())))
    } else if first.is_whitespace() || starts_with_run(text) {
        (PieceKind::Run, until(text.find(|c| c != first)))
    } else if is_letter(first) {
        let word = until(text.find(|c| !is_letter(c)));
        (if word.is_ascii() { PieceKind::Word } else { PieceKind::ForeignWord }, word)
    } else if first.is_ascii_punctuation() {
        let mut marks = text.char_indices();
        let end = marks.find(|(at, c)| !c.is_ascii_punctuation() || starts_with_run(&text[*at..]));
        (PieceKind::Punctuation, until(end.map(|(at, _)| at)))
    } else {
        (PieceKind::Sign, &text[..first.len_utf8()])
    };
    Piece { kind, text }
}

fn starts_with_run(text: &str) -> bool {
    let mut chars = text.chars();
    let first = chars.next();
    (1..SHORTEST_RUN).all(|_| chars.next() == first)
}

/// The alphabets, with their combining marks, lie below the general punctuation.
pub(super) fn is_letter(c: char) -> bool {
    c.is_ascii_alphabetic() || matches!(c, '\u{c0}'..'\u{2000}')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn the_pieces_and_seams_make_up_the_text(text in "(.|[ -~]{9}|[ \n=a1]{1,9}){0,40}") {
            let parts = super::split(&text).flat_map(|(seam, piece)| [if seam.spaced { " " } else { "" }, piece.text]);
            prop_assert_eq!(&parts.collect::<String>(), &text);
        }
    }
}
