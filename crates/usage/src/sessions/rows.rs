//! Parsing a line of JSON whose `type` says what it is, for the sources that have such lines.

use std::borrow::Cow;

use serde::Deserialize;

use super::Session;

/// The types of row in a program's files.
pub(super) struct RowTypes {
    pub read: &'static [&'static str],
    /// Only some of these are read, and the others may have any shape.
    pub sifted: &'static [&'static str],
    /// The types and subtypes that are known to hold nothing that we need.
    pub passed: &'static [&'static str],
}

impl RowTypes {
    pub(super) fn knows(&self, kind: &str) -> bool {
        [self.read, self.sifted, self.passed].iter().any(|types| types.contains(&kind))
    }
}

impl Session {
    /// Parses a line in one pass. A row of a type that is not read may have any shape.
    pub(super) fn parse<'a, Row: Deserialize<'a>>(
        &mut self,
        line: &'a str,
        rows: &RowTypes,
    ) -> Option<Row> {
        #[derive(Deserialize)]
        struct Tag<'a> {
            #[serde(rename = "type", borrow, default)]
            kind: Cow<'a, str>,
            subtype: Option<&'a serde_json::value::RawValue>,
        }
        let leading = line.strip_prefix(r#"{"type":""#).and_then(|rest| rest.split_once('"'));
        if leading.is_some_and(|(kind, _)| rows.passed.contains(&kind)) && line.ends_with('}') {
            return None;
        }
        let row = serde_json::from_str(line).ok();
        if row.is_none() && !line.trim().is_empty() {
            match serde_json::from_str::<Tag>(line) {
                Ok(tag) if string(tag.subtype).is_some_and(|it| rows.passed.contains(&&*it)) => {}
                Ok(tag) if !rows.read.contains(&&*tag.kind) => self.pass(&tag.kind, rows),
                _ => self.unreadable += 1,
            }
        }
        row
    }

    pub(super) fn pass(&mut self, kind: &str, rows: &RowTypes) {
        self.unknown += u64::from(!rows.knows(kind));
    }
}

/// The value of a field that is wanted from one row in thousands, and so is not parsed in each.
pub(super) fn string(json: Option<&serde_json::value::RawValue>) -> Option<String> {
    serde_json::from_str(json?.get()).ok()
}

/// Parses JSON that JavaScript wrote, which may have cut a text in the middle of an emoji.
pub(super) fn from_javascript<T: serde::de::DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_slice(&base::text::without_surrogates(json.as_bytes()))
}

/// The name of an MCP tool, from `<server>_<tool>`. A `_` in the server's own name cannot be told
/// from that one.
pub(super) fn server_tool(name: &str) -> Option<String> {
    name.split_once('_').map(|(server, tool)| format!("mcp__{server}__{tool}"))
}

/// No session could reach this count, and sums of smaller ones cannot overflow.
pub(super) const MOST_TOKENS: u64 = 1 << 40;

/// A larger count makes its row unreadable.
pub(super) fn token_count<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<u64, D::Error> {
    let count = u64::deserialize(deserializer)?;
    if count < MOST_TOKENS { Ok(count) } else { Err(serde::de::Error::custom("too many tokens")) }
}
