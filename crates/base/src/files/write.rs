//! Writing files: in one step, private to the user, or as lines that several processes append.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::Serialize;

use super::os;

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    os::private_dirs().recursive(true).create(path)
}

/// Replaces a file in one step, so that a crash leaves the old one or the new one.
/// A link is followed, and the file keeps its permissions and its owner.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    replace_with_mode(path, content, 0o666)
}

/// As [`replace`], but a new file, and any new folder above it, is private to the user.
pub fn replace_private(path: &Path, content: &[u8]) -> Result<()> {
    let made = path.parent().map_or(Ok(()), create_private_dir);
    made.with_context(|| format!("cannot write {}", path.display()))?;
    replace_with_mode(path, content, 0o600)
}

/// As [`replace_private`] in two steps, for content that is too large to hold.
pub struct Draft {
    file: tempfile::NamedTempFile,
    target: PathBuf,
}

impl Draft {
    pub fn write<T>(
        path: &Path,
        write: impl FnOnce(&mut io::BufWriter<&File>) -> Result<T>,
    ) -> Result<(Self, T)> {
        let cannot = || format!("cannot write {}", path.display());
        let target = link_target(&std::path::absolute(path).with_context(cannot)?);
        anyhow::ensure!(
            target.is_file() || !target.exists(),
            "{}: it is not a plain file",
            cannot()
        );
        let folder = target.parent().unwrap_or(&target);
        let file = create_private_dir(folder)
            .and_then(|()| os::temporary_with_mode(0o600).tempfile_in(folder));
        let file = file.with_context(cannot)?;
        let mut writer = io::BufWriter::new(file.as_file());
        let outcome = write(&mut writer)?;
        writer
            .into_inner()
            .map_err(io::Error::from)
            .and_then(File::sync_all)
            .with_context(cannot)?;
        Ok((Self { file, target }, outcome))
    }

    pub fn persist(self) -> Result<()> {
        let Self { file, target } = self;
        let kept = target
            .metadata()
            .map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()));
        let placed = kept.and_then(|()| Ok(file.persist(&target).map(drop)?));
        placed.with_context(|| format!("cannot write {}", target.display()))
    }
}

/// Where a chain of links ends, whether or not a file is there.
pub fn link_target(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS);
    chain.last().unwrap_or_else(|| path.to_owned())
}

fn replace_with_mode(path: &Path, content: &[u8], new_mode: u32) -> Result<()> {
    let write = || -> io::Result<()> {
        let path = link_target(&std::path::absolute(path)?);
        let folder = path.parent().unwrap_or(&path);
        let mut draft = os::temporary_with_mode(new_mode).tempfile_in(folder)?;
        if let Ok(old) = path.metadata()
            && !os::copy_identity(&old, draft.as_file())?
        {
            return std::fs::write(&path, content);
        }
        draft.write_all(content)?;
        draft.persist(&path).map(drop).map_err(Into::into)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// A JSON Lines file, open for appending and private to the user.
#[derive(Debug)]
pub struct Appender {
    path: PathBuf,
    file: Mutex<File>,
}

impl Appender {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            path.parent().map_or(Ok(()), create_private_dir)?;
            os::private_file().read(true).append(true).create(true).open(path)
        };
        let file = open().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path: path.to_owned(), file: Mutex::new(file) })
    }

    /// Writes one whole line. When this returns, the line survives the death of the process.
    pub fn append(&self, record: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(record)?;
        line.push(b'\n');
        let mut file = self.file.lock();
        let written = os::lock_to_append(&file).and_then(|()| {
            // A full disk or a power cut may have torn the last line; do not join ours to it.
            if ends_mid_line(&file)? {
                line.insert(0, b'\n');
            }
            file.write_all(&line)
        });
        let _ = file.unlock();
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn ends_mid_line(mut file: &File) -> io::Result<bool> {
    let Some(offset) = file.metadata()?.len().checked_sub(1) else { return Ok(false) };
    let mut last = [0];
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut last)?;
    Ok(last != *b"\n")
}
