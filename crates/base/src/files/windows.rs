//! Files have no modes here. They take on the access rules of their folder, and a user's home and
//! temporary folder are private already.

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::path::Path;

pub(super) fn private_dirs() -> DirBuilder {
    DirBuilder::new()
}

pub fn private_file() -> OpenOptions {
    File::options()
}

pub fn temporary_with_mode(_mode: u32) -> tempfile::Builder<'static, 'static> {
    tempfile::Builder::new()
}

pub fn make_executable(_path: &Path) -> io::Result<()> {
    Ok(())
}

pub(super) fn copy_identity(_old: &Metadata, _new: &File) -> io::Result<bool> {
    Ok(true)
}

/// A lock would make `usage` fail to read the file meanwhile, and an append is one step without it.
pub(super) fn lock_to_append(_file: &File) -> io::Result<()> {
    Ok(())
}

/// Changes when a file is replaced by another.
pub fn revision(file: &Metadata) -> u64 {
    std::os::windows::fs::MetadataExt::creation_time(file)
}
