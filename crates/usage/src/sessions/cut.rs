//! Tells from a stored result whether the client cut it.

use bstr::Finder;

/// How far from the start or the end a notice lies at most.
const EDGE: usize = 300;

/// What a client writes into a result that it cut, as a JSON string spells it. Each mark counts only
/// in its place, since a page may quote one. A `*` stands for a part that varies.
pub(crate) struct CutMarks {
    /// Each begins a text.
    pub start: &'static [&'static str],
    pub middle: &'static [&'static str],
    pub end: &'static [&'static str],
}

/// Searches for a client's marks. Making one takes longer than a search.
pub(super) struct CutFinder {
    start: Vec<Mark>,
    middle: Vec<Mark>,
    end: Vec<Mark>,
}

/// The parts of a mark between its stars.
type Mark = Vec<Finder<'static>>;

impl CutMarks {
    pub(super) const NONE: Self = Self { start: &[], middle: &[], end: &[] };

    pub(super) fn finder(&self) -> CutFinder {
        let finders = |marks: &[&str], before: &str| {
            let parts =
                |mark: String| mark.split('*').map(|it| Finder::new(it).into_owned()).collect();
            marks.iter().map(|mark| parts([before, mark].concat())).collect()
        };
        CutFinder {
            start: finders(self.start, "\""),
            middle: finders(self.middle, ""),
            end: finders(self.end, ""),
        }
    }
}

impl CutFinder {
    pub(super) fn is_cut(&self, json: &str) -> bool {
        let (json, length) = (json.as_bytes(), json.len());
        let has = |marks: &[Mark], text: &[u8]| {
            marks.iter().any(|mark| mark.iter().all(|part| part.find(text).is_some()))
        };
        has(&self.start, &json[..length.min(EDGE)])
            || has(&self.end, &json[length.saturating_sub(2 * EDGE)..])
            || (length > 2 * EDGE && has(&self.middle, &json[length / 3..length - length / 3]))
    }
}
