//! Where our files live, writing them, and reading the user's.

mod output;
mod stored;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
mod write;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;

#[cfg(unix)]
use unix as os;
#[cfg(windows)]
use windows as os;

pub use os::{make_executable, private_file, revision, temporary_with_mode};
pub use output::Output;
pub use stored::{Version, each_line, parse_row, parse_stored, read_lines};
pub use write::{Appender, Draft, create_private_dir, link_target, replace, replace_private};

/// The folder of the default ledger and of the user's settings. It does not follow `XDG_*`, which
/// Codex hides from its servers: the server and the shell would disagree about the place.
pub fn home() -> Result<PathBuf> {
    user_folder("AGENT_BENCH_HOME", ".agent-bench")
}

/// A folder of the user's: the one that `variable` names, or `default` in their home.
pub fn user_folder(variable: &str, default: &str) -> Result<PathBuf> {
    match std::env::var_os(variable).filter(|folder| !folder.is_empty()) {
        Some(folder) => Ok(std::path::absolute(folder)?),
        None => std::env::home_dir()
            .map(|home| home.join(default))
            .with_context(|| format!("there is no home folder; set {variable}")),
    }
}

/// A file's bytes as UTF-8, without a byte-order mark. UTF-16 that has its mark is converted.
pub fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Reads a file that a user wrote.
pub fn read_text(path: &Path) -> Result<String> {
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
pub fn read_if_present(path: &Path) -> Result<String> {
    if path.try_exists().is_ok_and(|exists| !exists) { Ok(String::new()) } else { read_text(path) }
}
