//! Registering our server with a client, and putting `wrap` in front of the client's other servers.
//!
//! The clients' own `mcp add` cannot set all that we need, and Codex's drops keys that the user
//! added, so we edit the settings ourselves. We are a guest there: we take the client's lock, change
//! only what we own, and change it in a way that can be taken back to the byte.

mod allow_list;
mod entry;
mod file;
mod json;
mod lock;
mod logins;
mod notes;
mod program;
mod toml;
mod wrapping;

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use strum::{EnumMessage, VariantArray};

use base::files;
use base::text::Named;
use usage::sessions::clients::{Client, claude, codex};

pub(crate) use allow_list::AllowList;
pub(crate) use entry::Entry;
pub(crate) use file::{Edit, SettingsFile};
pub(crate) use lock::SettingsLock;
pub(crate) use logins::HeaderFile;
pub(crate) use notes::Notes;
pub(crate) use program::OwnProgram;
pub(crate) use wrapping::UsersServer;

const NAME: &str = "agent-bench";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, VariantArray, EnumMessage)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ClientKind {
    Claude,
    Codex,
}

impl Named for ClientKind {}

impl ClientKind {
    /// In the table of clients.
    pub(crate) fn entry(self) -> &'static Client {
        match self {
            Self::Claude => &claude::CLIENT,
            Self::Codex => &codex::CLIENT,
        }
    }

    /// The user's own settings, for all projects.
    pub(crate) fn settings(self) -> Result<PathBuf> {
        Ok(match self {
            Self::Claude => files::user_folder("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"),
            Self::Codex => files::user_folder("CODEX_HOME", ".codex")?.join("config.toml"),
        })
    }

    /// The servers of the project in the working folder, if it has any.
    pub(crate) fn project_settings(self) -> Option<PathBuf> {
        self.project_settings_in("".as_ref())
    }

    pub(crate) fn project_settings_in(self, folder: &std::path::Path) -> Option<PathBuf> {
        let name = if self == Self::Claude { ".mcp.json" } else { ".codex/config.toml" };
        let (path, own) = (std::path::absolute(folder.join(name)).ok()?, self.settings().ok()?);
        (path.canonicalize().ok()? != own.canonicalize().unwrap_or(own)).then_some(path)
    }

    fn table(self) -> &'static str {
        match self {
            Self::Claude => "mcpServers",
            Self::Codex => "mcp_servers",
        }
    }
}

/// Our own command, as a client must give it.
pub(crate) struct OwnCommand {
    pub program: String,
    /// What `serve` and `wrap` both need, such as a ledger in an unusual place.
    pub flags: Vec<String>,
}
