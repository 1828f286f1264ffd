//! Codex's files: a rollout for each thread. A fork's may only point to the history in its parent's.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use walkdir::WalkDir;

use super::rows::{HistoryBase, RolloutRow};
use super::{ROWS, RolloutReader};
use crate::sessions::lines::{self, LineReader, each_line, first_lines, stem};
use crate::sessions::{
    Arguments, Catalog, FirstTask, Head, Listing, Session, SessionFile, SessionSource,
};
use base::files::user_folder;

/// The most forks of forks that are followed.
const GENERATIONS: usize = 64;
/// The length of a thread's id, which ends the name of its rollout.
const THREAD_ID: usize = 36;

pub(super) struct Rollouts;

impl SessionSource for Rollouts {
    fn folders(&self) -> Result<Vec<PathBuf>> {
        let home = user_folder("CODEX_HOME", ".codex")?;
        Ok(vec![home.join("sessions"), home.join("archived_sessions")])
    }

    fn recognise(&self, file: &Path, _: &str) -> Option<Head> {
        FirstRow::of(file).map(|row| Head { began: row.at, session: row.session, subagent: None })
    }

    fn list(&self, files: Vec<SessionFile>) -> Vec<Result<Listing>> {
        let listing = |file: SessionFile| {
            Ok(Listing { key: thread_of(&file.path).map(str::to_owned), ..Listing::of(file) })
        };
        files.into_iter().map(listing).collect()
    }

    fn load(&self, listing: &Listing, catalog: &Catalog, show: Arguments) -> Result<Session> {
        Ok(lines::load(listing, RolloutReader::after_history(listing, catalog, show)))
    }

    fn first_task(&self, listing: &Listing) -> Option<FirstTask> {
        super::first_task::read(listing.path())
    }

    fn line_reader(
        &self,
        listing: &Listing,
        catalog: &Catalog,
        show: Arguments,
    ) -> Option<Box<dyn LineReader>> {
        Some(Box::new(RolloutReader::after_history(listing, catalog, show)))
    }
}

impl LineReader for RolloutReader {
    fn line(&mut self, line: &str) {
        self.read(line);
    }

    fn session(&mut self) -> &mut Session {
        &mut self.session
    }
}

impl RolloutReader {
    fn after_history(listing: &Listing, catalog: &Catalog, show: Arguments) -> Self {
        let mut reader = Self::new(show);
        reader.read_history(catalog, listing.path(), GENERATIONS);
        reader
    }

    /// Reads the history that a rollout was forked from, if it was.
    fn read_history(&mut self, catalog: &Catalog, file: &Path, generations: usize) {
        let Some(base) = FirstRow::of(file).and_then(|row| row.history) else { return };
        let read = |parent: PathBuf| {
            self.read_history(catalog, &parent, generations - 1);
            each_line(&parent, base.end_byte_offset, |line| self.read(line)).is_ok()
        };
        let has_history =
            generations > 0 && rollout(catalog, &base.thread_id, file).is_some_and(read);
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
            let row =
                serde_json::from_str(&line).ok().filter(|row: &RolloutRow| ROWS.knows(row.kind))?;
            let at = row.timestamp.and_then(|at| at.parse().ok());
            let session = row.payload.session_id.map(str::to_owned).or(row.payload.id);
            Some(Self { at, session, history: row.payload.history_base })
        })
    }
}

/// A thread's rollout: in the catalog, or in the folder of sessions that holds `near`.
fn rollout(catalog: &Catalog, thread: &str, near: &Path) -> Option<PathBuf> {
    catalog.get(thread).map(|listing| listing.path().to_owned()).or_else(|| {
        let folder = near.ancestors().find(|folder| folder.ends_with("sessions"))?;
        let mut files = WalkDir::new(folder).into_iter().flatten().map(|entry| entry.into_path());
        files.find(|file| thread_of(file) == Some(thread))
    })
}

fn thread_of(file: &Path) -> Option<&str> {
    let name = stem(file)?.strip_prefix("rollout-")?;
    name.get(name.len().checked_sub(THREAD_ID)?..)
}
