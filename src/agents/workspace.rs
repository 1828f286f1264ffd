//! The private folder of one trial: a place for the agent to work in, and beside it the
//! files that configure the agent.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::Assignment;
use sys::{Command, scratch};
use usage::sessions::TRIAL_FOLDER;

pub(crate) struct Workspace {
    /// Without links, as an agent's program will spell it.
    root: PathBuf,
    _folder: TempDir,
}

impl Workspace {
    pub(crate) fn create() -> Result<Self> {
        let folder = scratch::folder().context("cannot make a temporary folder")?;
        let workspace = Self { root: dunce::canonicalize(folder.path())?, _folder: folder };
        std::fs::create_dir(workspace.working())?;
        Ok(workspace)
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// Where the agent works. It begins empty.
    pub(crate) fn working(&self) -> PathBuf {
        self.root().join(TRIAL_FOLDER)
    }

    /// Makes a folder beside it.
    pub(crate) fn folder(&self, name: &str) -> std::io::Result<PathBuf> {
        let folder = self.root().join(name);
        std::fs::create_dir_all(&folder).map(|()| folder)
    }

    /// Makes a command work where the agent does, and keep its temporary files here. The server
    /// inherits that, which matters since its own sweeper is killed along with the agent.
    pub(super) fn confine(&self, command: Command) -> Command {
        command.dir(self.working()).env("TMPDIR", self.root())
    }

    pub(super) fn gate(&self) -> PathBuf {
        self.root().join("gate")
    }

    pub(super) fn write(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.root().join(name);
        base::files::replace(&path, content.as_bytes())?;
        Ok(path)
    }

    pub(super) fn write_script(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.write(name, content)?;
        base::files::make_executable(&path)?;
        Ok(path)
    }

    /// The program and the arguments that start the server behind our gate.
    pub(super) fn server(&self, assignment: &Assignment) -> Result<(String, Vec<String>)> {
        let command = assignment.server.clone().arg("--gate").arg(self.gate());
        let words = command.argv().iter().map(|word| {
            let text = word.to_str().with_context(|| format!("{} is not UTF-8", word.display()));
            text.map(str::to_owned)
        });
        let mut words = words.collect::<Result<Vec<_>>>()?;
        Ok((words.remove(0), words))
    }
}
