//! Cutting long output into parts that every client passes to its model whole.

use std::collections::VecDeque;
use std::ops::Range;

use regex::regex;
use rmcp::model::JsonObject;

use crate::meter::Verdict;
use crate::methods::ReadOn;
use base::ledger::Part;

/// The tightest limit is that of Codex's code mode: 40,000 bytes of the result as JSON.
pub const DEFAULT_PART_BYTES: usize = 36_000;
/// Claude Code cuts an error result to 10,000 characters.
const ERROR_PART_BYTES: usize = 9_000;
const FOOTER_BYTES: usize = 120;
/// Long outputs are kept for further parts until there are more than this many, or bytes.
const MOST_KEPT: (usize, usize) = (64, 64 << 20);

/// One part, as the model gets it.
pub(crate) struct Served {
    pub text: String,
    /// `None` for an output that fits in one.
    pub part: Option<Part>,
    pub verdict: Verdict,
}

/// What a request for the next part comes to.
pub(crate) enum Further {
    Part(Served),
    /// The last output was whole, and said that its page goes on. This call of the method reads on.
    View(&'static str, JsonObject),
}

/// The tools of a method that footers and errors send the model to.
#[derive(Clone)]
pub(crate) struct PagingTools {
    pub next_part: String,
    pub open: String,
    pub read_on: Option<ReadOn>,
}

/// The recent long outputs of one method.
pub(crate) struct PartCache {
    tools: PagingTools,
    part_bytes: usize,
    outputs: VecDeque<LongOutput>,
    last_id: usize,
    /// The output and part that a call without a cursor asks for.
    next: Option<(usize, usize)>,
    /// The method's own call for what follows its last output.
    next_view: Option<(&'static str, JsonObject)>,
}

struct LongOutput {
    id: usize,
    text: String,
    parts: Vec<Range<usize>>,
    verdict: Verdict,
}

impl PartCache {
    pub(crate) fn new(tools: PagingTools, part_bytes: usize) -> Self {
        Self {
            tools,
            part_bytes,
            outputs: VecDeque::new(),
            last_id: 0,
            next: None,
            next_view: None,
        }
    }

    /// Gives the first part of an output, and keeps the others.
    pub(crate) fn first(&mut self, text: String, verdict: Verdict) -> Served {
        let first = if verdict == Verdict::OK {
            self.part_bytes
        } else {
            self.part_bytes.min(ERROR_PART_BYTES)
        };
        self.next_view =
            self.tools.read_on.as_ref().and_then(|ReadOn { tool, arguments, .. }| {
                Some((*tool, arguments(&text)?.as_object()?.clone()))
            });
        let parts = cut(&text, first - FOOTER_BYTES, self.part_bytes - FOOTER_BYTES);
        if parts.len() <= 1 {
            self.next = None;
            return Served { text, part: None, verdict };
        }
        let kept = |outputs: &VecDeque<LongOutput>| {
            outputs.iter().map(|long| long.text.len()).sum::<usize>()
        };
        while self.outputs.len() >= MOST_KEPT.0 || kept(&self.outputs) > MOST_KEPT.1 {
            self.outputs.pop_front();
        }
        self.last_id += 1;
        self.outputs.push_back(LongOutput { id: self.last_id, text, parts, verdict });
        self.serve(self.last_id, 1).expect("it was just stored")
    }

    pub(crate) fn further(&mut self, cursor: Option<&str>) -> Result<Further, String> {
        let Some(cursor) = cursor.filter(|cursor| !cursor.is_empty()) else {
            let part = self.next.and_then(|(id, number)| self.serve(id, number)).map(Further::Part);
            let view = || self.next_view.clone().map(|(tool, given)| Further::View(tool, given));
            let open = &self.tools.open;
            let none = || format!("there is no further part. Call {open} for another page");
            return part.or_else(view).ok_or_else(none);
        };
        let place = cursor
            .split_once(':')
            .and_then(|(id, number)| id.parse().ok().zip(number.parse().ok()));
        let served = place.and_then(|(id, number)| self.serve(id, number));
        served.map(Further::Part).ok_or_else(|| {
            let PagingTools { next_part, open, read_on } = &self.tools;
            let next = match read_on {
                Some(read_on) => format!("{} to read on", read_on.tool),
                None => format!("{next_part} with the cursor from a part's last line"),
            };
            format!("that cursor is unknown or has expired. Call {next}, or {open} to start again")
        })
    }

    fn serve(&mut self, id: usize, number: usize) -> Option<Served> {
        let long = self.outputs.iter().find(|long| long.id == id)?;
        let body = &long.text[long.parts.get(number.checked_sub(1)?)?.clone()];
        let of = long.parts.len();
        self.next = Some((id, number + 1));
        let next = format!(" Next: {} with cursor \"{id}:{}\"", self.tools.next_part, number + 1);
        let text =
            format!("{body}\n[Part {number} of {of}.{}]", if number < of { &next } else { "" });
        Some(Served { text, part: Some(Part { number, of }), verdict: long.verdict.clone() })
    }
}

/// Takes a served text apart again: its share of the output, and the cursor of the next part.
pub fn split_footer(text: &str) -> (&str, Option<&str>) {
    let footer = regex!(r#"\n\[Part \d+ of \d+\.(?: Next: \S+ with cursor "([\d:]+)")?\]\z"#);
    match footer.captures(text) {
        Some(footer) => {
            (&text[..text.len() - footer[0].len()], footer.get(1).map(|cursor| cursor.as_str()))
        }
        None => (text, None),
    }
}

/// Cuts after a line where one ends near the limit, else after a word, else between characters.
fn cut(text: &str, first_limit: usize, limit: usize) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let rest = &text[start..];
        let mut length = fitting(rest, if parts.is_empty() { first_limit } else { limit });
        if length < rest.len() {
            let near_end =
                |at: Option<usize>| at.map(|at| at + 1).filter(|at| *at > length * 9 / 10);
            let window = &rest[..length];
            length = near_end(window.rfind('\n'))
                .or(near_end(window.rfind([' ', '>'])))
                .unwrap_or(length);
        }
        parts.push(start..start + length);
        start += length;
    }
    parts
}

/// The length of the longest start of `text` that takes at most `limit` bytes in a JSON string.
fn fitting(text: &str, limit: usize) -> usize {
    let mut size = 0;
    let over = text.bytes().position(|byte| {
        size += match byte {
            b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
            0..0x20 => 6,
            _ => 1,
        };
        size > limit
    });
    over.map_or(text.len(), |at| text.floor_char_boundary(at))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cache(part_bytes: usize) -> PartCache {
        let (next_part, open) = ("playwright_mcp_next_part".into(), "browser_navigate".into());
        PartCache::new(PagingTools { next_part, open, read_on: None }, part_bytes)
    }

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn parts_fit_and_add_up_to_the_output(output in "[a \n\"\\\\\u{1}é語🦀]{0,900}", limit in 200..600usize) {
            let mut cache = cache(limit);
            let mut served = cache.first(output.clone(), Verdict::OK);
            let mut joined = String::new();
            loop {
                prop_assert!(serde_json::to_string(&served.text).unwrap().len() <= limit);
                let (body, cursor) = split_footer(&served.text);
                joined += body;
                let Some(cursor) = cursor else { break };
                let Ok(Further::Part(next)) = cache.further(Some(cursor)) else { panic!("{cursor}") };
                served = next;
            }
            prop_assert_eq!(joined, output);
            prop_assert!(cache.further(None).is_err());
        }
    }

    #[test]
    fn old_outputs_expire() {
        let mut cache = cache(200);
        for _ in 0..=MOST_KEPT.0 {
            cache.first("x".repeat(300), Verdict::OK);
        }
        assert!(cache.further(Some("1:2")).is_err());
        assert!(cache.further(Some("2:2")).is_ok());
    }
}
