//! The modes, owners and locks of files.

use std::fs::{DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

/// Chromium puts a socket below its TMPDIR, and a socket's path holds only about 104 bytes.
const LONGEST_TEMPORARY_FOLDER: usize = 32;

pub(in crate::sys) fn temporary_folder() -> PathBuf {
    let folder = std::env::temp_dir();
    if folder.as_os_str().len() > LONGEST_TEMPORARY_FOLDER { "/tmp".into() } else { folder }
}

pub(in crate::sys) fn private_dirs() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(0o700);
    builder
}

pub(in crate::sys) fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.mode(0o600);
    options
}

pub(in crate::sys) fn with_mode(mode: u32) -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(Permissions::from_mode(mode));
    builder
}

pub(crate) fn make_executable(path: &Path) -> io::Result<()> {
    std::fs::set_permissions(path, Permissions::from_mode(0o700))
}

/// Gives `new` the owner and the permissions of the file that it is to replace. False if it could
/// not stand in for that file, which has other names or is someone else's.
pub(in crate::sys) fn copy_identity(old: &Metadata, new: &File) -> io::Result<bool> {
    if old.nlink() > 1 || fchown(new, Some(old.uid()), Some(old.gid())).is_err() {
        return Ok(false);
    }
    new.set_permissions(old.permissions()).map(|()| true)
}

pub(in crate::sys) fn lock_to_append(file: &File) -> io::Result<()> {
    file.lock()
}
