//! Reading a session while it is being written.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::io::BufReadExt;
use serde::de::IgnoredAny;

use super::store::SessionReader;
use super::{Arguments, Session, SessionFiles, Store, lines};

/// Parses each line of a session's files once. A file that has changed is still gone through from
/// its start, which is quick: it may be compressed, and it may have been replaced.
pub(crate) struct Follower {
    /// May be replaced when a subagent's file has joined them.
    pub source: SessionFiles,
    reader: Box<dyn SessionReader>,
    parsed: HashMap<PathBuf, Parsed>,
}

/// What has happened to a session's files. Of two, the later counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FileChange {
    None,
    Grown,
    /// What was read is no longer there, so this follower is of no more use.
    Replaced,
}

/// The start of a file that has been parsed.
#[derive(Default)]
struct Parsed {
    lines: usize,
    /// Every row has a time or an id of its own, so another file does not have this one in its place.
    last_line: Vec<u8>,
    /// The file's length and date by then.
    stamp: Option<(u64, SystemTime)>,
}

impl Follower {
    pub fn new(source: &SessionFiles, store: &Store, show: Arguments) -> Self {
        let reader = source.format.reader(source, store, show);
        Self { source: source.clone(), reader, parsed: HashMap::new() }
    }

    /// Reads the lines that were finished since the last call. A file that has gone, as when Codex
    /// archives a thread, keeps its last figures.
    pub fn read_on(&mut self) -> FileChange {
        let changes = self.source.files.iter().enumerate().map(|(index, path)| {
            self.reader.turn_to(&self.source, index);
            let parsed = self.parsed.entry(path.clone()).or_default();
            parsed.read_on(path, |line| self.reader.line(line)).unwrap_or(FileChange::None)
        });
        changes.max().unwrap_or(FileChange::None)
    }

    pub(crate) fn read_so_far(&mut self) -> (&SessionFiles, &mut Session) {
        (&self.source, self.reader.session())
    }
}

impl Parsed {
    fn read_on(&mut self, path: &Path, mut parse: impl FnMut(&str)) -> io::Result<FileChange> {
        let facts = path.metadata()?;
        let stamp = Some((facts.len(), facts.modified()?));
        if std::mem::replace(&mut self.stamp, stamp) == stamp {
            return Ok(FileChange::None);
        }
        let (before, mut seen) = (self.lines, 0);
        let mut is_same_start = before == 0;
        lines::open(path, u64::MAX)?.for_byte_line_with_terminator(|line| {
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
