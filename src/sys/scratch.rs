//! Private temporary folders that are removed even when we are killed.
//!
//! They all lie in one root. A sweeper process removes the root when a pipe closes whose write end,
//! the lease, is held by us and by every supervisor.

use std::io::{self, PipeWriter};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use parking_lot::Mutex;
use tempfile::TempDir;

use super::{SharedFile, supervisor, unix};

const PREFIX: &str = "agent-bench-";
/// In the root: a link to a [`SharedFile`] that the sweeper mends.
const TO_MEND: &str = "to-mend";
/// Chromium puts a socket below its TMPDIR, and a socket's path holds only about 104 bytes.
const LONGEST_BASE: usize = 32;

struct Root {
    path: PathBuf,
    lease: PipeWriter,
}

static ROOT: Mutex<Option<Root>> = Mutex::new(None);

/// A new empty folder, removed on drop or after this process ends.
pub(crate) fn folder() -> io::Result<TempDir> {
    with_root(|root| {
        // A server stays up for days, long enough for a tmp cleaner to take an empty root.
        crate::sys::create_private_dir(&root.path)?;
        tempfile::Builder::new().prefix("").rand_bytes(4).tempdir_in(&root.path)
    })
}

pub(super) fn leave_to_mend(file: &Path) -> io::Result<()> {
    with_root(|root| super::symlink(file, root.path.join(TO_MEND)))
}

pub(super) fn lease() -> io::Result<OwnedFd> {
    with_root(|root| Ok(root.lease.try_clone()?.into()))
}

fn with_root<T>(action: impl FnOnce(&Root) -> io::Result<T>) -> io::Result<T> {
    let mut root = ROOT.lock();
    match &*root {
        Some(root) => action(root),
        None => action(root.insert(create_root()?)),
    }
}

fn create_root() -> io::Result<Root> {
    let base = std::env::temp_dir();
    let base = if base.as_os_str().len() > LONGEST_BASE { "/tmp".into() } else { base };
    let folder = tempfile::Builder::new()
        .prefix(PREFIX)
        .permissions(std::fs::Permissions::from_mode(0o700))
        .tempdir_in(base)?;
    let (watched, lease) = io::pipe()?;
    std::process::Command::new(unix::own_executable()?)
        .arg(supervisor::SWEEP)
        .arg(folder.path())
        .stdin(watched)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()?;
    Ok(Root { path: folder.keep(), lease })
}

/// The sweeper's whole life.
pub(super) fn sweep(root: &Path) -> io::Result<()> {
    if !root.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX)) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    io::copy(&mut io::stdin(), &mut io::sink())?;
    let mended = root.join(TO_MEND).read_link().map_or(Ok(()), |file| SharedFile::mend(&file));
    std::fs::remove_dir_all(root).and(mended)
}
