//! The modes, owners and locks of files.

use std::fs::{DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

pub(super) fn private_dirs() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(0o700);
    builder
}

pub fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.mode(0o600);
    options
}

pub fn temporary_with_mode(mode: u32) -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(Permissions::from_mode(mode));
    builder
}

pub fn make_executable(path: &Path) -> io::Result<()> {
    std::fs::set_permissions(path, Permissions::from_mode(0o700))
}

/// Gives `new` the owner and the permissions of the file that it is to replace. False if it could
/// not stand in for that file, which has other names or is someone else's.
pub(super) fn copy_identity(old: &Metadata, new: &File) -> io::Result<bool> {
    if old.nlink() > 1 || fchown(new, Some(old.uid()), Some(old.gid())).is_err() {
        return Ok(false);
    }
    new.set_permissions(old.permissions()).map(|()| true)
}

pub(super) fn lock_to_append(file: &File) -> io::Result<()> {
    file.lock()
}

/// Changes with every write to a file, even if its date is set back afterwards.
pub fn revision(file: &Metadata) -> u64 {
    (file.ctime() as u64).wrapping_mul(1_000_000_000).wrapping_add(file.ctime_nsec() as u64)
}
