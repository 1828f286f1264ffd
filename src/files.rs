//! Where our files live, and reading them and the user's.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The folder of the default ledger and of the user's settings. It does not follow `XDG_*`, which
/// Codex hides from its servers: the server and the shell would disagree about the place.
pub(crate) fn home() -> Result<PathBuf> {
    user_folder("AGENT_BENCH_HOME", ".agent-bench")
}

/// A folder of the user's: the one that `variable` names, or `default` in their home.
pub(crate) fn user_folder(variable: &str, default: &str) -> Result<PathBuf> {
    match std::env::var_os(variable).filter(|folder| !folder.is_empty()) {
        Some(folder) => Ok(std::path::absolute(folder)?),
        None => std::env::home_dir()
            .map(|home| home.join(default))
            .with_context(|| format!("there is no home folder; set {variable}")),
    }
}

/// A file's bytes as UTF-8, without a byte-order mark. UTF-16 that has its mark is converted.
pub(crate) fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Reads a file that a user wrote.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| decoded(file).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    let text = String::from_utf8_lossy(&bytes);
    let is_text = |line: &[u8]| str::from_utf8(line).is_ok() && !line.contains(&0);
    if let Some(index) = bytes.split(|byte| *byte == b'\n').position(|line| !is_text(line)) {
        bail!("{}: line {} is not valid UTF-8; save the file as UTF-8", path.display(), index + 1);
    }
    Ok(text.into_owned())
}

/// As [`read_text`], for a file that need not exist: it is then empty.
pub(crate) fn read_if_present(path: &Path) -> Result<String> {
    if path.try_exists().is_ok_and(|exists| !exists) { Ok(String::new()) } else { read_text(path) }
}

/// The `"v": 1` of every stored record. Reading any other version fails.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "u32", try_from = "u32")]
pub(crate) struct Version;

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

/// Reads a JSON Lines file. A line that breaks off is skipped with a warning; a whole line that
/// is not a `T` is an error, since leaving it out would change a figure.
pub(crate) fn read_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let mut records = Vec::new();
    each_line(path, |record| {
        records.push(record);
        Ok(())
    })?;
    Ok(records)
}

/// As [`read_lines`], one at a time.
pub(crate) fn each_line<T: DeserializeOwned>(
    path: &Path,
    mut each: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    for (line, number) in BufReader::new(decoded(file)).split(b'\n').zip(1..) {
        let line = line.with_context(|| format!("cannot read {}", path.display()))?;
        match serde_json::from_slice(&line) {
            Ok(record) => each(record)?,
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(error) if error.is_eof() => {
                tracing::warn!("{}: line {number} breaks off and is skipped", path.display());
            }
            Err(error) => bail!("{}: line {number}: {error}", path.display()),
        }
    }
    Ok(())
}
