//! Files have no modes here. They take on the access rules of their folder, and a user's home and
//! temporary folder are private already.

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::path::Path;

pub(in crate::sys) use std::env::temp_dir as temporary_folder;

pub(in crate::sys) fn private_dirs() -> DirBuilder {
    DirBuilder::new()
}

pub(in crate::sys) fn private_file() -> OpenOptions {
    File::options()
}

pub(in crate::sys) fn with_mode(_mode: u32) -> tempfile::Builder<'static, 'static> {
    tempfile::Builder::new()
}

pub(crate) fn make_executable(_path: &Path) -> io::Result<()> {
    Ok(())
}

pub(in crate::sys) fn copy_identity(_old: &Metadata, _new: &File) -> io::Result<bool> {
    Ok(true)
}

/// A lock would make `usage` fail to read the file meanwhile, and an append is one step without it.
pub(in crate::sys) fn lock_to_append(_file: &File) -> io::Result<()> {
    Ok(())
}
