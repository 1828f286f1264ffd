//! Reading the lines that a file has gained, while another program writes it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::io::BufReadExt;
use serde::de::IgnoredAny;

use super::lines;

/// Gives each line of JSON once.
pub struct GrowingFile {
    path: PathBuf,
    /// How many lines have been given.
    lines: usize,
    /// Every row has a time or an id of its own, so another file does not have this one in its place.
    last_line: Vec<u8>,
    /// Where that begins in the text.
    last_start: u64,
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
        Self { path: path.to_owned(), lines: 0, last_line: Vec::new(), last_start: 0, stamp: None }
    }

    /// Gives the lines that were finished since the last call.
    pub fn read_on(&mut self, mut parse: impl FnMut(&str)) -> io::Result<FileChange> {
        let facts = self.path.metadata()?;
        let stamp = Some((facts.len(), facts.modified()?));
        if std::mem::replace(&mut self.stamp, stamp) == stamp {
            return Ok(FileChange::None);
        }
        if self.lines > 0 {
            let mut file = File::open(&self.path)?;
            file.seek(SeekFrom::Start(self.last_start))?;
            let change =
                self.read(BufReader::new(file), self.lines - 1, self.last_start, &mut parse)?;
            if change != FileChange::Replaced {
                return Ok(change);
            }
        }
        // In a file that is compressed or in UTF-16, a line can only be found from the start.
        self.read(lines::open(&self.path, u64::MAX)?, 0, 0, &mut parse)
    }

    /// `text` begins after so many lines, which are so many bytes.
    fn read(
        &mut self,
        mut text: impl BufRead,
        mut seen: usize,
        mut start: u64,
        parse: &mut impl FnMut(&str),
    ) -> io::Result<FileChange> {
        let before = self.lines;
        let mut is_same_start = before == 0;
        text.for_byte_line_with_terminator(|ended| {
            // A line that is still being written is read next time.
            if !ended.ends_with(b"\n") && serde_json::from_slice::<IgnoredAny>(ended).is_err() {
                return Ok(false);
            }
            let line = ended.trim_ascii_end();
            if line.is_empty() {
                start += ended.len() as u64;
                return Ok(true);
            }
            seen += 1;
            if seen == before {
                is_same_start = line == self.last_line;
            } else if seen > before {
                parse(&String::from_utf8_lossy(line));
                (self.lines, self.last_start) = (seen, start);
                line.clone_into(&mut self.last_line);
            }
            start += ended.len() as u64;
            Ok(seen < before || is_same_start)
        })?;
        Ok(match is_same_start {
            false => FileChange::Replaced,
            true if seen > before => FileChange::Grown,
            true => FileChange::None,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..testing::seeded() })]
        #[test]
        fn each_line_is_given_once_wherever_the_writes_end(
            ends in prop::collection::btree_set(0..300usize, 0..20),
            mark in "\u{feff}?",
            end_of_line in "\r?\n",
        ) {
            let rows = Vec::from_iter((0..30).map(|number| format!(r#"{{"row":{number}}}"#)));
            let whole = mark + &rows.join(&end_of_line);
            let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
            let (mut file, mut given) = (GrowingFile::at(&path), Vec::new());
            for end in ends.into_iter().chain([whole.len()]) {
                std::fs::write(&path, &whole.as_bytes()[..end]).unwrap();
                let change = file.read_on(|line| given.push(line.to_owned())).unwrap();
                prop_assert!(change != FileChange::Replaced);
            }
            prop_assert_eq!(given, rows);
        }
    }
}
