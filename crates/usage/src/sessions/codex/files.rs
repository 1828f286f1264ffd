//! Codex's files: a rollout for each thread. A fork's may only point to the history in its parent's.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::RolloutReader;
use super::rows::{HistoryBase, RolloutRow};
use crate::sessions::lines::{each_line, first_lines};
use crate::sessions::store::{Identity, SessionFormat, SessionReader, stem};
use crate::sessions::{Arguments, Session, SessionFiles, Store};
use base::files::user_folder;

/// The most forks of forks that are followed.
const GENERATIONS: usize = 64;
/// The length of a thread's id, which ends the name of its rollout.
const THREAD_ID: usize = 36;

pub(crate) struct Rollouts;

impl SessionFormat for Rollouts {
    fn agent(&self) -> &'static str {
        "codex"
    }

    fn folders(&self) -> Result<Vec<PathBuf>> {
        let home = user_folder("CODEX_HOME", ".codex")?;
        Ok(vec![home.join("sessions"), home.join("archived_sessions")])
    }

    fn recognises(&self, file: &Path) -> bool {
        FirstRow::of(file).is_some()
    }

    fn identify(&self, files: &[&PathBuf]) -> Vec<Identity> {
        let identity = |file: &&PathBuf| {
            let (began, shared_id) = FirstRow::of(file).map(|row| (row.at, row.session)).unzip();
            let (main, id) = (file.to_path_buf(), thread_of(file).map(str::to_owned));
            Identity { main, id, shared_id: shared_id.flatten(), began: began.flatten() }
        };
        files.par_iter().map(identity).collect()
    }

    fn reader(
        &self,
        files: &SessionFiles,
        store: &Store,
        show: Arguments,
    ) -> Box<dyn SessionReader> {
        let mut reader = RolloutReader { arguments: show, ..Default::default() };
        reader.read_history(store, &files.files[0], GENERATIONS);
        Box::new(reader)
    }
}

impl SessionReader for RolloutReader {
    fn line(&mut self, line: &str) {
        self.read(line);
    }

    fn session(&mut self) -> &mut Session {
        &mut self.session
    }
}

impl RolloutReader {
    /// Reads the history that a rollout was forked from, if it was.
    fn read_history(&mut self, store: &Store, file: &Path, generations: usize) {
        let Some(base) = FirstRow::of(file).and_then(|row| row.history) else { return };
        let read = |parent: PathBuf| {
            self.read_history(store, &parent, generations - 1);
            each_line(&parent, base.end_byte_offset, |line| self.read(line)).is_ok()
        };
        let has_history =
            generations > 0 && rollout(store, &base.thread_id, file).is_some_and(read);
        self.session.lacks_history |= !has_history;
        self.fork();
    }
}

struct FirstRow {
    at: Option<Timestamp>,
    session: Option<String>,
    /// For a fork: where its history lies.
    history: Option<HistoryBase>,
}

impl FirstRow {
    /// `None` if the file is no rollout. Its very first line may be torn.
    fn of(file: &Path) -> Option<Self> {
        first_lines(file, 2).find_map(|line| {
            let row: RolloutRow = serde_json::from_str(&line).ok()?;
            let at = row.timestamp.and_then(|at| at.parse().ok());
            let session = row.payload.session_id.map(str::to_owned).or(row.payload.id);
            Some(Self { at, session, history: row.payload.history_base })
        })
    }
}

/// A thread's rollout: in the store, or in the folder of sessions that holds `near`.
fn rollout(store: &Store, thread: &str, near: &Path) -> Option<PathBuf> {
    store.by_id.get(thread).cloned().or_else(|| {
        let folder = near.ancestors().find(|folder| folder.ends_with("sessions"))?;
        let mut files = WalkDir::new(folder).into_iter().flatten().map(|entry| entry.into_path());
        files.find(|file| thread_of(file) == Some(thread))
    })
}

fn thread_of(file: &Path) -> Option<&str> {
    let name = stem(file)?.strip_prefix("rollout-")?;
    name.get(name.len().checked_sub(THREAD_ID)?..)
}
