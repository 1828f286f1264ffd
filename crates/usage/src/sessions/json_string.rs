//! Finding the end of a long JSON string without stopping at each of its escapes.

/// The bytes that are tested at once.
const BLOCK: usize = 32;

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
/// not plainly escaped. It has no branches, so the compiler makes a few vector instructions of it.
fn may_end_string(bytes: &[u8; BLOCK + 2]) -> bool {
    let mut found = 0;
    for at in 2..bytes.len() {
        let is_escaped = (bytes[at - 1] == b'\\') & (bytes[at - 2] != b'\\');
        found |= u8::from(((bytes[at] == b'"') & !is_escaped) | (bytes[at] < b' '));
    }
    found != 0
}
