//! Private temporary folders that are removed even when we are killed.
//!
//! They all lie in one root. A sweeper process removes the root when a pipe closes whose write end,
//! the lease, is held by us and by every supervisor.

use std::io::{self, PipeWriter};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

use bstr::{ByteSlice, ByteVec};
use parking_lot::Mutex;
use tempfile::TempDir;

use super::{SharedFile, os};
use base::files::{create_private_dir, temporary_with_mode};

/// The first argument of a sweeper.
pub(super) const SWEEP: &str = "__sweep";
const PREFIX: &str = "agent-bench-";
/// In the root: the path of a [`SharedFile`] that the sweeper mends.
const TO_MEND: &str = "to-mend";

struct Root {
    path: PathBuf,
    #[cfg_attr(windows, expect(dead_code, reason = "it is only held: there are no supervisors"))]
    lease: PipeWriter,
}

static ROOT: Mutex<Option<Root>> = Mutex::new(None);

/// A new empty folder, removed on drop or after this process ends.
pub fn folder() -> io::Result<TempDir> {
    with_root(|root| {
        // A server stays up for days, long enough for a tmp cleaner to take an empty root.
        create_private_dir(&root.path)?;
        tempfile::Builder::new().prefix("").rand_bytes(4).tempdir_in(&root.path)
    })
}

pub(super) fn leave_to_mend(file: &Path) -> io::Result<()> {
    with_root(|root| std::fs::write(root.path.join(TO_MEND), Vec::from_path_lossy(file)))
}

#[cfg(unix)]
pub(super) fn lease() -> io::Result<PipeWriter> {
    with_root(|root| root.lease.try_clone())
}

fn with_root<T>(action: impl FnOnce(&Root) -> io::Result<T>) -> io::Result<T> {
    let mut root = ROOT.lock();
    match &*root {
        Some(root) => action(root),
        None => action(root.insert(create_root()?)),
    }
}

fn create_root() -> io::Result<Root> {
    let folder = temporary_with_mode(0o700).prefix(PREFIX).tempdir_in(os::temporary_folder())?;
    let (watched, lease) = io::pipe()?;
    os::detach(&mut std::process::Command::new(os::own_executable()?))
        .arg(SWEEP)
        .arg(folder.path())
        .stdin(watched)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok(Root { path: folder.keep(), lease })
}

/// Is the sweeper, if the arguments ask for that.
pub(super) fn intercept() -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    args.next().filter(|role| role == SWEEP)?;
    Some(if sweep(args.next()?.as_ref()).is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn sweep(root: &Path) -> io::Result<()> {
    if !root.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX)) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    io::copy(&mut io::stdin(), &mut io::sink())?;
    let mended = std::fs::read(root.join(TO_MEND))
        .map_or(Ok(()), |file| SharedFile::mend(&file.to_path_lossy()));
    std::fs::remove_dir_all(root).and(mended)
}
