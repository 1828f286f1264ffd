//! What `--remove` cannot tell from the settings alone: which files we have edited, and whether a
//! list or a file that is empty without us was there before. It holds none of their values.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::ClientKind;
use base::files::{self, Version};
use base::text::Named;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Notes {
    v: Version,
    pub(super) files: BTreeMap<PathBuf, FileNotes>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct FileNotes {
    pub is_projects: bool,
    pub is_new: bool,
    /// The text of a file that held only white space.
    pub blank: Option<String>,
    /// Whether each key that we have added to was there before.
    pub existed: Vec<(Vec<String>, bool)>,
}

impl Notes {
    pub(crate) fn read(client: ClientKind) -> Result<Self> {
        let path = place(client)?;
        match files::read_if_present(&path)?.as_str() {
            "" => Ok(Self::default()),
            text => files::parse_stored(text.as_bytes())
                .with_context(|| format!("{} cannot be read; remove it to go on", path.display())),
        }
    }

    /// The projects' files that we have edited, in any folder.
    pub(crate) fn projects(&self) -> Vec<PathBuf> {
        self.files.iter().filter(|(_, it)| it.is_projects).map(|(path, _)| path.clone()).collect()
    }

    pub(super) fn save(&self, client: ClientKind) -> Result<()> {
        let path = place(client)?;
        if !self.files.is_empty() {
            return base::files::replace_private(&path, &serde_json::to_vec_pretty(self)?);
        }
        Ok(if path.exists() { std::fs::remove_file(path) } else { Ok(()) }?)
    }
}

impl FileNotes {
    pub(super) fn existed(&self, key: &[String]) -> Option<bool> {
        self.existed.iter().find(|(noted, _)| noted == key).map(|(_, existed)| *existed)
    }
}

fn place(client: ClientKind) -> Result<PathBuf> {
    Ok(files::home()?.join(format!("{}-attached.json", client.name())))
}
