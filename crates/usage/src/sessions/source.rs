//! A source: how one client's sessions are found in its files, and loaded.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::lines::{self, LineReader};
use super::{Arguments, Catalog, ClientRef, FirstTask, Session};
use base::tokens::is_default;

/// The first three methods are enough for a client that keeps each session in one `.jsonl` file.
pub(crate) trait SessionSource: Sync {
    /// Where the client keeps its sessions, whether or not those folders exist.
    fn folders(&self) -> Result<Vec<PathBuf>>;

    /// What a file says of itself, or `None` if the client did not write it. Most can tell by its
    /// `start`, which is its first few kilobytes.
    fn recognise(&self, file: &Path, start: &str) -> Option<Head>;

    /// Reads a session that [`Self::list`] gave, usually with a [`super::SessionBuilder`]. The
    /// `catalog` has the others, for a fork that only points to its history.
    fn load(&self, listing: &Listing, catalog: &Catalog, show: Arguments) -> Result<Session>;

    /// How the names of its files end. A search of a folder passes over all others.
    fn endings(&self) -> &[&str] {
        &lines::ENDINGS
    }

    /// The sessions in all the files that it recognised. A session may have several files, and a
    /// file several sessions. An error should name its file. Where the heads are enough it opens
    /// none, which is what makes a look with the history quick.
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

/// What the start of a file says of it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    /// See [`Listing::began`].
    pub began: Option<Timestamp>,
    /// The id of its session, which a subagent shares.
    pub session: Option<String>,
    /// The id of the subagent that it holds, for a source that puts such files into one listing.
    pub subagent: Option<String>,
}

/// A file that a source has recognised.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SessionFile {
    pub path: PathBuf,
    pub client: ClientRef,
    pub head: Head,
    /// In a file of several sessions, each listing has a stamp of its own.
    pub stamp: Stamp,
    pub created: Timestamp,
}

/// What is known of a session before it is loaded.
#[derive(Clone, Serialize, Deserialize)]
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
}

/// Changes whenever a session does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    /// About how much has to be read to load it.
    pub bytes: u64,
    pub modified: Timestamp,
    /// Whatever else tells of a change. A file that was replaced may have its old length and date.
    pub revision: u64,
}

impl Stamp {
    /// That of two files together.
    pub(super) fn with(self, other: Self) -> Self {
        let (bytes, modified) = (self.bytes + other.bytes, self.modified.max(other.modified));
        Self { bytes, modified, revision: self.revision.wrapping_add(other.revision) }
    }
}

impl Listing {
    /// The session that is the whole of this file.
    pub(super) fn of(file: SessionFile) -> Self {
        let Head { began, session: family, .. } = file.head.clone();
        Self { files: vec![file], key: None, family, began }
    }

    pub(crate) fn stamp(&self) -> Stamp {
        self.files.iter().fold(Stamp::default(), |sum, file| sum.with(file.stamp))
    }

    /// Oldest first, so that a session comes before its forks.
    pub(crate) fn order(&self) -> (Option<Timestamp>, Option<Timestamp>) {
        (self.began, self.files.iter().map(|file| file.created).min())
    }

    pub(crate) fn client(&self) -> ClientRef {
        self.files[0].client
    }

    pub(crate) fn source(&self) -> &'static dyn SessionSource {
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
