//! The program that a client's settings name, which has to be there tomorrow too.
//!
//! `uvx` and `npx` run us from a cache that they may clear, and a virtual environment or a
//! `node_modules` folder is soon deleted or made anew. From such a place we copy our binary into
//! our own folder, and name the copy.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use strum::VariantArray;

use super::{ClientKind, NAME, Notes, SettingsFile};
use base::files;

pub(crate) struct OwnProgram {
    running: PathBuf,
    copy: Option<PathBuf>,
}

impl OwnProgram {
    pub(crate) fn find() -> Result<Self> {
        let running = std::env::current_exe()?;
        let copy = is_in_package(&running).then(copy_path).transpose()?;
        Ok(Self { running, copy })
    }

    /// What the settings are to name.
    pub(crate) fn path(&self) -> &Path {
        self.copy.as_ref().unwrap_or(&self.running)
    }

    pub(crate) fn needs_copy(&self) -> bool {
        self.copy.is_some()
    }

    /// Makes or renews the copy, and says whether it did.
    pub(crate) fn install(&self) -> Result<bool> {
        let Some(copy) = &self.copy else { return Ok(false) };
        let binary = self.unless_equal_to(copy)?;
        if let Some(binary) = &binary {
            // Windows refuses to replace a program while it runs.
            let hint = "cannot renew the copy of agent-bench; close the sessions that use it";
            let written = base::files::replace_private(copy, binary);
            if cfg!(windows) { written.context(hint) } else { written }?;
        }
        let made = base::files::make_executable(copy);
        made.with_context(|| format!("cannot make {} executable", copy.display()))?;
        Ok(binary.is_some())
    }

    /// Whether `program` is a copy that was made of another build than this one.
    pub(crate) fn has_outdated(&self, program: &str) -> bool {
        let copy = self.copy.as_ref().filter(|copy| *copy == Path::new(program));
        copy.is_some_and(|copy| matches!(self.unless_equal_to(copy), Ok(Some(_))))
    }

    /// Our binary, unless `file` holds just that.
    fn unless_equal_to(&self, file: &Path) -> Result<Option<Vec<u8>>> {
        let binary = std::fs::read(&self.running);
        let binary = binary.with_context(|| format!("cannot read {}", self.running.display()))?;
        Ok((std::fs::read(file).ok().as_ref() != Some(&binary)).then_some(binary))
    }

    /// Deletes the copy if the settings of neither client name it, and gives its path if so.
    pub(crate) fn remove_unused_copy() -> Result<Option<PathBuf>> {
        let copy = copy_path()?;
        let names_it = |file: &SettingsFile| {
            let servers = file.servers();
            let mut programs = servers.iter().map(|server| server.program());
            programs.any(|program| Path::new(program) == copy)
                || file.entry().is_some_and(|entry| Path::new(&entry.program) == copy)
        };
        // Settings that cannot be read may name it.
        let may_need = |client: &ClientKind| {
            // The notes also know the settings that another `CLAUDE_CONFIG_DIR` led to.
            let (Ok(own), Ok(notes)) = (client.settings(), Notes::read(*client)) else {
                return true;
            };
            let mut paths = notes.files.into_keys().chain([own]);
            paths.any(|path| SettingsFile::open(*client, path).map_or(true, |file| names_it(&file)))
        };
        let is_unused = copy.exists() && !ClientKind::VARIANTS.iter().any(may_need);
        // Windows does not delete a program while it runs.
        Ok((is_unused && std::fs::remove_file(&copy).is_ok()).then_some(copy))
    }
}

fn copy_path() -> Result<PathBuf> {
    Ok(files::home()?.join("bin").join(NAME).with_extension(std::env::consts::EXE_EXTENSION))
}

fn is_in_package(binary: &Path) -> bool {
    let mut folders = binary.ancestors();
    folders.any(|folder| folder.ends_with("node_modules") || folder.join("pyvenv.cfg").exists())
}
