//! Reading a session while it is being written.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;

use super::store::SessionReader;
use super::{Arguments, Session, SessionFiles, Store};

/// Reads each byte of a session's files once.
pub(crate) struct Follower {
    /// May be replaced when a subagent's file has joined them.
    pub source: SessionFiles,
    reader: Box<dyn SessionReader>,
    /// Where the next line of each file begins.
    offsets: HashMap<PathBuf, u64>,
}

impl Follower {
    pub(crate) fn new(source: &SessionFiles, store: &Store, show: Arguments) -> Self {
        let reader = source.format.reader(source, store, show);
        Self { source: source.clone(), reader, offsets: HashMap::new() }
    }

    /// Reads the lines that were finished since the last call, and says whether there were any.
    pub(crate) fn read_on(&mut self) -> io::Result<bool> {
        let (mut has_grown, mut line) = (false, Vec::new());
        for (index, path) in self.source.files.iter().enumerate() {
            self.reader.turn_to(&self.source, index);
            let offset = self.offsets.entry(path.clone()).or_default();
            let mut file = BufReader::new(File::open(path)?);
            file.seek(SeekFrom::Start(*offset))?;
            // A line without its end is still being written, and is read again next time.
            while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                self.reader.line(String::from_utf8_lossy(&line).trim_end());
                (*offset, has_grown) = (*offset + line.len() as u64, true);
                line.clear();
            }
            line.clear();
        }
        Ok(has_grown)
    }

    pub(crate) fn read_so_far(&mut self) -> (&SessionFiles, &mut Session) {
        (&self.source, self.reader.session())
    }
}
