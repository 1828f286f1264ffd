//! A set-up: a client with its usual prompt and tools, in a project's folder, and one change.

mod keys;
mod rehearsal;
mod servers;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Map, Value};

use super::{Attempt, Terms, Workspace};

pub(crate) use keys::{login_files, outside, without_keys};
pub(crate) use rehearsal::Listener;
pub(super) use servers::FOLDER as SCRIPTS;
pub(crate) use servers::Server;

/// The part of a change that the client is told of. The rest is in the files of its folder.
#[derive(Default)]
pub(crate) struct ClientChange {
    pub servers: BTreeMap<String, Server>,
    pub env: BTreeMap<String, String>,
    /// In the client's own terms.
    pub settings: Map<String, Value>,
    pub model: Option<String>,
    /// The built-in tools that it keeps; `None` for all.
    pub tools: Option<Vec<String>>,
}

/// One trial of a set-up, as an agent gets it.
#[derive(derive_more::Deref)]
pub(crate) struct SetupJob<'a> {
    #[deref]
    pub terms: Terms,
    pub change: &'a ClientChange,
    /// Its working folder is the prepared copy.
    pub workspace: &'a Workspace,
    /// The user's folder, which that is a copy of.
    pub original: Option<PathBuf>,
    /// What the agent must not read. None of these lies within another.
    pub hidden: Vec<PathBuf>,
    /// Where the task's own app listens, on loopback. The shell may reach it.
    pub app_port: Option<u16>,
    pub rehearsal: Option<Rehearsal>,
}

/// A start of the client that costs nothing, since its request goes to a [`Listener`].
pub(crate) struct Rehearsal {
    pub url: String,
    /// The set-up's files, by their paths in the working folder.
    pub files: Vec<PathBuf>,
}

/// The files of a project that a client looks at by itself.
pub(crate) struct ProjectFiles {
    pub client: &'static str,
    pub instructions: &'static [&'static str],
    pub skills: &'static str,
    /// The folders and files of its settings.
    pub settings: &'static [&'static str],
}

#[async_trait]
pub(crate) trait SetupAgent: Send + Sync {
    fn project_files(&self) -> &'static ProjectFiles;

    /// An error means that no set-up can run, as where the client's sandbox cannot.
    async fn work(&self, job: &SetupJob) -> Result<Attempt>;
}
