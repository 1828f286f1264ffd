//! Taking the tool results out of a row before it is parsed.
//!
//! Results are most of a transcript's bytes, and we only measure them. A JSON parser stops at every
//! escape in them, which was half of the time of `usage`. Finding just where they end is ten times
//! faster. So the parser is given the row with a number in the place of each:
//!
//! ```text
//! {"message":{"content":[{"type":"tool_result","content":"a\n…"}]},"toolUseResult":{"stdout":"a\n…"}}
//! {"message":{"content":[{"type":"tool_result","content":0}]},"toolUseResult":1}
//! ```
//!
//! A row that is laid out in any other way than Claude Code's, with spaces for example, or that
//! breaks off, is left whole to the parser.

use std::borrow::Cow;
use std::sync::LazyLock;

use bstr::Finder;
use serde_json::value::RawValue;

use crate::sessions::json_string::string_end;

/// A shorter row is not worth a second pass. A longer one says this early that it holds a result.
const SHORTEST_ROW: usize = 1024;

/// The JSON of the results that were taken out of a row, by their numbers.
#[derive(Default)]
pub(super) struct Results<'a>(Vec<&'a str>);

impl<'a> Results<'a> {
    /// The row without its results, and the results.
    pub(super) fn take_from(row: &'a str) -> (Cow<'a, str>, Self) {
        static MARK: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""tool_result""#));
        let start = row.as_bytes().get(..SHORTEST_ROW);
        let has_result = start.is_some_and(|start| MARK.find(start).is_some());
        let taken = if has_result { take_from(row) } else { None };
        taken.map_or((row.into(), Self::default()), |(rest, results)| (rest.into(), results))
    }

    /// The JSON that stood in the row where the parser found `value`.
    pub(super) fn restore(&self, value: &'a RawValue) -> &'a str {
        let number: Option<usize> = value.get().parse().ok();
        number.and_then(|number| self.0.get(number).copied()).unwrap_or(value.get())
    }
}

fn take_from(row: &str) -> Option<(String, Results<'_>)> {
    let rest = String::with_capacity(SHORTEST_ROW);
    let mut scan = Scan { row, at: 0, copied: 0, rest, results: Vec::new() };
    let block = |scan: &mut Scan| scan.members(|scan, key| scan.take_if(key == "content"));
    scan.members(|scan, key| match key {
        "message" => scan.members(|scan, key| match key {
            "content" => scan.list(b"[]", block),
            _ => scan.skip(),
        }),
        _ => scan.take_if(key == "toolUseResult" || key == "tool_use_result"),
    })?;
    Some((scan.rest + &row[scan.copied..], Results(scan.results)))
}

/// Each method moves past one value, or gives `None` if it cannot.
struct Scan<'a> {
    row: &'a str,
    at: usize,
    /// How much of the row has gone into `rest` or `results`.
    copied: usize,
    rest: String,
    results: Vec<&'a str>,
}

impl Scan<'_> {
    fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.row.as_bytes().get(self.at) == Some(&byte);
        self.at += usize::from(is_next);
        is_next
    }

    /// Has `each` move past every item between these brackets. Any other value is skipped.
    fn list(
        &mut self,
        [open, close]: &[u8; 2],
        each: impl Fn(&mut Self) -> Option<()>,
    ) -> Option<()> {
        if !self.eat(*open) {
            return self.skip();
        }
        while !self.eat(*close) {
            each(self)?;
            self.eat(b',');
        }
        Some(())
    }

    fn members(&mut self, each: impl Fn(&mut Self, &str) -> Option<()>) -> Option<()> {
        self.list(b"{}", |scan| {
            let (row, start) = (scan.row, scan.at + 1);
            scan.eat(b'"').then_some(())?;
            let end = string_end(row.as_bytes(), start)?;
            scan.at = end + 1;
            scan.eat(b':').then_some(())?;
            each(scan, &row[start..end])
        })
    }

    fn take_if(&mut self, is_result: bool) -> Option<()> {
        let start = self.at;
        self.skip()?;
        let value = &self.row[start..self.at];
        if is_result && value != "null" {
            self.rest += &self.row[self.copied..start];
            self.rest += &self.results.len().to_string();
            self.results.push(value);
            self.copied = self.at;
        }
        Some(())
    }

    fn skip(&mut self) -> Option<()> {
        let (bytes, start, mut depth) = (self.row.as_bytes(), self.at, 0_usize);
        loop {
            match *bytes.get(self.at)? {
                b',' | b']' | b'}' if depth == 0 => return (self.at > start).then_some(()),
                b'"' => self.at = string_end(bytes, self.at + 1)?,
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                // All that JSON has outside strings. Anything else is left to the parser.
                b',' | b':' | b'0'..=b'9' | b'+' | b'-' | b'.' | b'E' => {}
                b'a' | b'e' | b'f' | b'l' | b'n' | b'r'..=b'u' => {}
                _ => return None,
            }
            self.at += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn row(texts: &[String]) -> Value {
        let blocks = json!([
            {"type": "tool_result", "content": texts[0], "is_error": false},
            {"content": [{"text": texts[1], "content": -1.5e30}, null], "input": {"content": texts[2]}},
            {"content": null},
        ]);
        let other = json!({"message": {"content": [{"content": texts[2]}]}});
        json!({"data": other, "message": {"content": blocks}, "toolUseResult": {&texts[3]: texts}})
    }

    fn texts() -> impl Strategy<Value = Vec<String>> {
        prop::collection::vec(r#"(\\{1,5}|"|[\]\[{},:]|\n|é|plain text of some length){0,40}"#, 4)
    }

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn the_results_are_taken_whole_and_nothing_else_changes(texts in texts()) {
            let (mut expected, line) = (row(&texts), row(&texts).to_string());
            let (rest, Results(results)) = take_from(&line).unwrap();
            let places = ["/message/content/0/content", "/message/content/1/content", "/toolUseResult"];
            prop_assert_eq!(results.len(), places.len());
            for (number, place) in places.into_iter().enumerate() {
                let result = std::mem::replace(expected.pointer_mut(place).unwrap(), json!(number));
                prop_assert_eq!(results[number], result.to_string());
            }
            prop_assert_eq!(rest, expected.to_string());
        }

        #[test]
        fn a_torn_row_stays_unreadable(texts in texts(), share in 0.01..1.0) {
            let whole = row(&texts).to_string();
            let start = &whole[..whole.floor_char_boundary((whole.len() as f64 * share) as usize)];
            for torn in [start.to_owned(), format!("{start}{whole}"), format!("{start}\0\"}}}}")] {
                let rest = take_from(&torn).map_or(torn.clone(), |(rest, _)| rest);
                prop_assert!(serde_json::from_str::<Value>(&rest).is_err(), "{torn}");
            }
        }
    }
}
