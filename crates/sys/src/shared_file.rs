//! A file that several processes append to, and in which a kill leaves no half of an addition.
//!
//! A kill can stop a long write midway. So the file's length before and after a write is first
//! noted beside it, in `FILE.writing`. Whoever next takes the lock finds the note, and undoes the
//! half that was written. If nobody else does, our sweeper does.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::scratch;

/// Holds the lock until it is dropped.
pub struct SharedFile {
    file: File,
    note: PathBuf,
}

impl SharedFile {
    /// A new file is private to the user.
    pub fn lock(path: &Path) -> io::Result<Self> {
        path.parent().map_or(Ok(()), base::files::create_private_dir)?;
        // Windows can neither lock nor cut a file that is open only for appending.
        let file = base::files::private_file()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        file.lock()?;
        let mut shared = Self { file, note: note_of(path) };
        if shared.note.exists() {
            shared.cut(finished_length(path)?)?;
            std::fs::remove_file(&shared.note)?;
        }
        Ok(shared)
    }

    /// Has the file mended once this process and its children have ended, however they end.
    pub fn mend_at_exit(path: &Path) -> io::Result<()> {
        scratch::leave_to_mend(path)
    }

    pub(super) fn mend(path: &Path) -> io::Result<()> {
        if note_of(path).exists() { Self::lock(path).map(drop) } else { Ok(()) }
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let before = self.file.seek(SeekFrom::End(0))?;
        std::fs::write(&self.note, format!("{before} {}", before + bytes.len() as u64))?;
        let written = self.file.write_all(bytes);
        if written.is_err() {
            self.cut(before)?;
        }
        std::fs::remove_file(&self.note).and(written)
    }

    pub fn read_from_start(&mut self) -> io::Result<&File> {
        self.file.rewind().map(|()| &self.file)
    }

    pub fn cut(&mut self, length: u64) -> io::Result<()> {
        self.file.set_len(length)
    }

    pub fn is_empty(&self) -> io::Result<bool> {
        Ok(self.file.metadata()?.len() == 0)
    }
}

/// A file's length, without an addition that has not been finished.
pub fn finished_length(path: &Path) -> io::Result<u64> {
    let length = path.metadata()?.len();
    let note = std::fs::read_to_string(note_of(path)).unwrap_or_default();
    Ok(match note.split_once(' ').map(|(before, after)| (before.parse(), after.parse())) {
        Some((Ok(before), Ok(after))) if (before..after).contains(&length) => before,
        _ => length,
    })
}

fn note_of(path: &Path) -> PathBuf {
    path.with_added_extension("writing")
}
