//! Reading the lines that a file has gained, while another program writes it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::io::BufReadExt;
use serde::de::IgnoredAny;

use super::lines;

/// Gives each line of JSON once. A file that has changed is still gone through from its start, which
/// is quick: it may be compressed, and it may have been replaced.
pub struct GrowingFile {
    path: PathBuf,
    /// How many lines have been given.
    lines: usize,
    /// Every row has a time or an id of its own, so another file does not have this one in its place.
    last_line: Vec<u8>,
    /// The file's length and date by then.
    stamp: Option<(u64, SystemTime)>,
}

/// Of two, the later counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileChange {
    None,
    Grown,
    /// What was read is no longer there, so nothing more will be given.
    Replaced,
}

impl GrowingFile {
    pub fn at(path: &Path) -> Self {
        Self { path: path.to_owned(), lines: 0, last_line: Vec::new(), stamp: None }
    }

    /// Gives the lines that were finished since the last call.
    pub fn read_on(&mut self, mut parse: impl FnMut(&str)) -> io::Result<FileChange> {
        let facts = self.path.metadata()?;
        let stamp = Some((facts.len(), facts.modified()?));
        if std::mem::replace(&mut self.stamp, stamp) == stamp {
            return Ok(FileChange::None);
        }
        let (before, mut seen) = (self.lines, 0);
        let mut is_same_start = before == 0;
        lines::open(&self.path, u64::MAX)?.for_byte_line_with_terminator(|line| {
            // A line that is still being written is read next time.
            if !line.ends_with(b"\n") && serde_json::from_slice::<IgnoredAny>(line).is_err() {
                return Ok(false);
            }
            let line = line.trim_ascii_end();
            seen += 1;
            if seen == before {
                is_same_start = line == self.last_line;
            } else if seen > before && is_same_start {
                parse(&String::from_utf8_lossy(line));
                self.lines = seen;
                line.clone_into(&mut self.last_line);
            }
            Ok(true)
        })?;
        Ok(match is_same_start {
            false => FileChange::Replaced,
            true if seen > before => FileChange::Grown,
            true => FileChange::None,
        })
    }
}
