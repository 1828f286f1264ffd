//! Tells from a stored result whether the client cut it.

use bstr::ByteSlice;

/// How far from the start or the end a notice lies at most.
const EDGE: usize = 300;

/// What a client writes into a result that it cut, as a JSON string spells it. Each mark counts only
/// in its place, since a page may quote one.
pub(crate) struct CutMarks {
    /// Each begins a text.
    pub start: &'static [&'static str],
    pub middle: &'static [&'static str],
    pub end: &'static [&'static str],
}

impl CutMarks {
    pub(super) const NONE: Self = Self { start: &[], middle: &[], end: &[] };

    pub(super) fn are_in(&self, json: &str) -> bool {
        let (json, length) = (json.as_bytes(), json.len());
        let start = &json[..length.min(EDGE)];
        let middle = if length > 2 * EDGE { &json[length / 3..length - length / 3] } else { &[] };
        let end = &json[length.saturating_sub(2 * EDGE)..];
        let begins_text = |mark| start.find_iter(mark).any(|at| start[..at].ends_with(b"\""));
        self.start.iter().any(begins_text)
            || self.middle.iter().any(|mark| middle.contains_str(mark))
            || self.end.iter().any(|mark| end.contains_str(mark))
    }
}
