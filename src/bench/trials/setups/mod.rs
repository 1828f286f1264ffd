//! Set-ups as the conditions of a run.
//!
//! Before anything is paid for, [`Setups::rehearse`] takes a snapshot of each task's folder and tries
//! each set-up on it as far as the client's first request. A trial (`trial.rs`) then gets a copy of
//! the snapshot, with the set-up's files in it.

mod edits;
pub(crate) mod file;
pub(crate) mod git;
mod hooks;
mod rehearsal;
mod snapshot;
mod trial;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use super::task::Task;
use crate::agents::Workspace;
use crate::agents::setup::ClientChange;
use base::config::Words;
use edits::FileEdits;
use results::trials::Opening;
use server::methods::Spec;
use snapshot::Snapshot;

/// Coding takes longer than reading a page. Of the prompts in the real sessions, 99 in 100 were
/// answered within 111 requests.
pub(crate) const MAX_TURNS: u32 = 200;
pub(crate) const TIMEOUT_S: f64 = 1800.0;

pub(crate) struct Setup {
    pub spec: Spec,
    edits: FileEdits,
    change: ClientChange,
}

/// A run's set-ups, rehearsed.
pub(crate) struct Setups<'a> {
    all: &'a [Setup],
    /// What no agent may read: the run's own files, the checks and the user's logins.
    hidden: Vec<PathBuf>,
    snapshots: HashMap<Source<'a>, Snapshot>,
    /// By set-up. An error says why it did not take hold.
    rehearsed: HashMap<(Start<'a>, &'a str), Result<Rehearsed, String>>,
}

/// A folder and its commit.
type Source<'a> = (Option<&'a Path>, Option<&'a str>);
/// With `prepare`, that is all that an agent starts from.
type Start<'a> = (Source<'a>, Option<&'a Words>);

struct Rehearsed {
    opening: Opening,
    /// As the client asked for it.
    model: String,
    /// See [`FileEdits::on_demand`].
    on_demand: Vec<(String, String)>,
}

impl Task {
    fn source(&self) -> Source<'_> {
        (self.original.as_deref(), self.commit.as_deref())
    }

    fn start(&self) -> Start<'_> {
        (self.source(), self.prepare.as_ref())
    }
}

impl<'a> Setups<'a> {
    /// Why a set-up cannot take a task, if its rehearsal showed that.
    pub(super) fn fault(&self, task: &'a Task, name: &'a str) -> Option<String> {
        let cause = self.rehearsed.get(&(task.start(), name))?.as_ref().err()?;
        Some(format!("the change did not take hold: {cause}"))
    }

    fn named(&self, name: &str) -> &'a Setup {
        self.all.iter().find(|it| it.spec.name == name).expect("the plan has only these set-ups")
    }

    /// A workspace whose working folder is a copy of the task's.
    async fn copy(&self, task: &Task) -> Result<Workspace> {
        let workspace = Workspace::create()?;
        self.snapshots[&task.source()].copy_to(&workspace.working()).await?;
        Ok(workspace)
    }

    /// The task's folder is hidden too, since it may hold the solution by now. A sandbox cannot hide
    /// what the agent works in, and needs no rule for what lies in a hidden folder.
    fn hidden_in(&self, workspace: &Workspace, task: &Task) -> Vec<PathBuf> {
        let all = self.hidden.iter().chain(&task.original);
        let is_needed = |path: &&PathBuf| {
            workspace.root().starts_with(path)
                || std::env::home_dir().is_some_and(|it| it.starts_with(path))
        };
        let all = all.filter(|path| !is_needed(path)).sorted();
        all.dedup_by(|outer, inner| inner.starts_with(outer)).cloned().collect()
    }
}
