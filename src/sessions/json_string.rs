//! Finding the end of a long JSON string without stopping at each of its escapes.

use wide::u8x16;

/// The bytes that are tested at once.
const BLOCK: usize = 16;

/// The place of the quote that ends the string whose text begins at `start`.
pub(super) fn string_end(bytes: &[u8], start: usize) -> Option<usize> {
    let block_at = |at: usize| bytes.get(at.checked_sub(2)?..)?.first_chunk();
    let mut at = start;
    while at < bytes.len() {
        if block_at(at).is_none_or(may_end_string) {
            for (index, byte) in bytes.iter().enumerate().skip(at).take(BLOCK) {
                let backslashes = || bytes[..index].iter().rev().take_while(|it| **it == b'\\');
                match byte {
                    b'"' if backslashes().count() % 2 == 0 => return Some(index),
                    ..b' ' => return None,
                    _ => {}
                }
            }
        }
        at += BLOCK;
    }
    None
}

/// Whether a block, given with the two bytes before it, has a control character or a quote that is
/// not plainly escaped.
fn may_end_string(bytes: &[u8; BLOCK + 2]) -> bool {
    let from =
        |at: usize| u8x16::from_array(*bytes[at..].first_chunk().expect("the block is that long"));
    let is = |at: usize, byte: u8| from(at).simd_eq(u8x16::splat(byte));
    let is_escaped = is(1, b'\\') & !is(0, b'\\');
    let is_control = from(2).min(u8x16::splat(b' ' - 1)).simd_eq(from(2));
    ((is(2, b'"') & !is_escaped) | is_control).any()
}
