//! A source: how one client's sessions are found in its files, and loaded.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::lines::{self, LineReader};
use super::{Arguments, Catalog, ClientRef, FirstTask, Session};

/// The first three methods are enough for a client that keeps each session in one `.jsonl` file.
pub(crate) trait SessionSource: Sync {
    /// Where the client keeps its sessions, whether or not those folders exist.
    fn folders(&self) -> Result<Vec<PathBuf>>;

    /// Whether the client wrote this file, by a quick look at its start.
    fn recognises(&self, file: &Path) -> bool;

    /// Reads a session that [`Self::list`] gave, usually with a [`super::SessionBuilder`]. The
    /// `catalog` has the others, for a fork that only points to its history.
    fn load(&self, listing: &Listing, catalog: &Catalog, show: Arguments) -> Result<Session>;

    /// How the names of its files end. A search of a folder passes over all others.
    fn endings(&self) -> &[&str] {
        &lines::ENDINGS
    }

    /// The sessions in all the files that it recognised. A session may have several files, and a
    /// file several sessions. An error should name its file.
    fn list(&self, files: Vec<SessionFile>) -> Vec<Result<Listing>> {
        files.into_iter().map(|file| Ok(Listing::of(file))).collect()
    }

    /// For files that only ever gain lines: a reader that is ready for the first. With one,
    /// `--watch` parses each line once. Without, it loads the session anew when its stamp changes.
    fn line_reader(&self, _: &Listing, _: &Catalog, _: Arguments) -> Option<Box<dyn LineReader>> {
        None
    }

    /// What the user first asked for, if the client is one that `run` can start.
    fn first_task(&self, _: &Listing) -> Option<FirstTask> {
        None
    }

    /// The other files and folders of a session whose own file was named.
    fn companions(&self, _file: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// How long the client keeps a session, if it deletes old ones.
    fn retention(&self) -> Option<SignedDuration> {
        None
    }

    /// Whether it is to be asked last, since it cannot tell its own files from others.
    fn is_last_resort(&self) -> bool {
        false
    }
}

/// A file that a source has recognised.
#[derive(Clone)]
pub(crate) struct SessionFile {
    pub path: PathBuf,
    /// The id of the subagent that it holds, for a source that puts such files into one listing.
    pub subagent: Option<String>,
    pub(super) client: ClientRef,
    pub(super) stamp: Stamp,
    pub(super) created: SystemTime,
}

/// What is known of a session before it is loaded.
#[derive(Clone)]
pub(crate) struct Listing {
    /// Never empty. The session's own comes first, unless it is missing.
    pub files: Vec<SessionFile>,
    /// Tells it from the other sessions in its file, and lets a fork find it.
    pub key: Option<String>,
    /// What it has in common with its subagents, where each of those is listed as a session.
    pub family: Option<String>,
    /// When it began, by its own account, since copying a file changes its dates. Sessions are
    /// counted in this order, so a request that a fork has copied is put down to the original.
    pub began: Option<Timestamp>,
    pub stamp: Stamp,
}

/// Changes whenever a session does. Where a file has several, each should get one of its own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Stamp {
    /// About how much has to be read to load it.
    pub bytes: u64,
    pub modified: SystemTime,
}

impl Listing {
    /// The session that is the whole of this file.
    pub(super) fn of(file: SessionFile) -> Self {
        Self { stamp: file.stamp, files: vec![file], key: None, family: None, began: None }
    }

    /// Adds a subagent's file.
    pub(super) fn add(&mut self, file: SessionFile) {
        self.stamp.bytes += file.stamp.bytes;
        self.stamp.modified = self.stamp.modified.max(file.stamp.modified);
        self.files.push(file);
    }

    pub(crate) fn client(&self) -> ClientRef {
        self.files[0].client
    }

    pub(super) fn source(&self) -> &'static dyn SessionSource {
        self.client().source.expect("only a source lists sessions")
    }

    /// Of its first file.
    pub(crate) fn path(&self) -> &Path {
        &self.files[0].path
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().map(|file| &file.path)
    }

    /// What tells it from every other listing.
    pub(crate) fn place(&self) -> (PathBuf, Option<String>) {
        (self.path().to_owned(), self.key.clone())
    }

    /// Writes into a record where it came from, and makes its title fit to be shown.
    pub(super) fn label(&self, session: &mut Session, show: Arguments) {
        session.title = session.title.as_deref().map(|title| show.title(title));
        (session.client, session.began) = (self.client(), self.began);
        session.file = self.path().display().to_string();
    }
}
