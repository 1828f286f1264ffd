//! Reading the files that we stored. They are input like any other: a disk may have torn them, and
//! a person may have edited them.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use bstr::ByteSlice;
use schemars::JsonSchema;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// No count, time or cost comes near it, and sums of smaller ones cannot overflow.
const LARGEST_FIGURE: f64 = 1e12;

/// The `"v": 1` of every stored record. Reading any other version fails.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "u32", try_from = "u32")]
pub struct Version;

impl From<Version> for u32 {
    fn from(_: Version) -> u32 {
        1
    }
}

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(number: u32) -> Result<Self, String> {
        match number {
            1 => Ok(Version),
            _ => Err(format!("format version {number} needs a newer agent-bench")),
        }
    }
}

/// Parses JSON. An error names the field.
pub fn parse_stored<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| {
        // Keeping track of the field is slow, so it is done only now.
        let mut again = serde_json::Deserializer::from_slice(json);
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut again).err();
        tracked.map_or(error.into(), |tracked| anyhow!("{tracked}"))
    })
}

/// Parses a row, and refuses a figure in it that nothing could have measured.
pub fn parse_row<T: Serialize + DeserializeOwned>(json: &[u8]) -> Result<T> {
    let row = parse_stored(json)?;
    // Few rows have anything that even looks like such a number.
    if regex::bytes::regex!(r#"(?-u)":\s*(-\d|\d{13}|[\d.]+[eE]\+?\d)"#).is_match(json) {
        check_figures("", &serde_json::to_value(&row)?)?;
    }
    Ok(row)
}

fn check_figures(field: &str, value: &Value) -> Result<()> {
    match value {
        // These hold a task's numbers, and not ours.
        _ if ["expected", "difference"].contains(&field) => Ok(()),
        Value::Number(number) => match number.as_f64() {
            Some(0.0..=LARGEST_FIGURE) => Ok(()),
            _ => bail!("{field}: {number} is negative or too large to be a measurement"),
        },
        Value::Array(items) => items.iter().try_for_each(|item| check_figures(field, item)),
        Value::Object(fields) => fields.iter().try_for_each(|(key, it)| check_figures(key, it)),
        _ => Ok(()),
    }
}

/// Reads a JSON Lines file. A line that breaks off is skipped with a warning; a whole line that
/// is not a `T` is an error, since leaving it out would change a figure.
pub fn read_lines<T: Serialize + DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let mut records = Vec::new();
    each_line(path, |record| {
        records.push(record);
        Ok(())
    })?;
    Ok(records)
}

/// As [`read_lines`], one at a time.
pub fn each_line<T: Serialize + DeserializeOwned>(
    path: &Path,
    mut each: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    for (line, number) in BufReader::new(super::decoded(file)).split(b'\n').zip(1..) {
        let line = line.with_context(|| format!("cannot read {}", path.display()))?;
        // After a power cut, a file may have its new length, and zeros where its last bytes were.
        let written = line.trim_with(|c| c == '\0' || c.is_ascii_whitespace());
        let breaks_off =
            || serde_json::from_slice::<IgnoredAny>(written).is_err_and(|error| error.is_eof());
        match parse_row(written) {
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(_) if breaks_off() => {
                tracing::warn!("{}: line {number} is incomplete and is skipped", path.display());
            }
            row => row
                .and_then(&mut each)
                .with_context(|| format!("{}: line {number}", path.display()))?,
        }
    }
    Ok(())
}
