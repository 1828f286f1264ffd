//! How a failure of agent-bench itself, such as a full disk, stops a benchmark.
//!
//! The tool that meets such a failure sees only an error, which would then count as its own. And
//! the failure may happen in a server that an agent has started, far from the benchmark. So they
//! share a file, into which the first reason is written.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tempfile::TempDir;

/// The file has this length from the start, so that writing to it needs no room on the disk.
const LONGEST_REASON: usize = 1024;

static FILE: OnceLock<PathBuf> = OnceLock::new();

/// The benchmark's end. A process has one at most.
pub struct Alarm {
    file: PathBuf,
    _folder: TempDir,
}

impl Alarm {
    pub fn create() -> io::Result<Self> {
        let folder = super::scratch::folder()?;
        let file = folder.path().join("alarm");
        std::fs::write(&file, [b' '; LONGEST_REASON])?;
        connect(file.clone());
        Ok(Self { file, _folder: folder })
    }

    /// For a server to [`connect`] to.
    pub fn file(&self) -> &Path {
        &self.file
    }

    pub fn reason(&self) -> Option<String> {
        reason_in(&self.file)
    }
}

pub fn connect(file: PathBuf) {
    FILE.get_or_init(|| file);
}

/// Tells the benchmark, if there is one, and gives the reason back for the caller's own error.
pub fn raise(reason: impl ToString) -> String {
    let reason = reason.to_string();
    if let Some(file) = FILE.get().filter(|file| reason_in(file).is_none()) {
        let start = &reason.as_bytes()[..reason.floor_char_boundary(LONGEST_REASON)];
        let _ = File::options().write(true).open(file).and_then(|mut file| file.write_all(start));
    }
    reason
}

fn reason_in(file: &Path) -> Option<String> {
    let text = String::from_utf8_lossy(&std::fs::read(file).ok()?).trim().to_owned();
    (!text.is_empty()).then_some(text)
}
