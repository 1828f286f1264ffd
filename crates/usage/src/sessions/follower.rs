//! Keeping a session's record up to date while the session goes on.

use std::collections::HashMap;
use std::path::PathBuf;

use super::lines::LineReader;
use super::{Arguments, Catalog, FileChange, GrowingFile, Listing, Session};

pub(crate) struct Follower {
    listing: Listing,
    show: Arguments,
    reading: Reading,
}

enum Reading {
    ByLines {
        reader: Box<dyn LineReader>,
        files: HashMap<PathBuf, GrowingFile>,
    },
    /// `is_new` until [`Follower::read_on`] has told of it.
    Whole {
        session: Box<Session>,
        is_new: bool,
    },
}

impl Follower {
    pub(crate) fn new(listing: &Listing, catalog: &Catalog, show: Arguments) -> Self {
        let reading = match listing.source().line_reader(listing, catalog, show) {
            Some(reader) => Reading::ByLines { reader, files: HashMap::new() },
            None => Reading::Whole { session: catalog.load(listing, show).into(), is_new: true },
        };
        Self { listing: listing.clone(), show, reading }
    }

    pub(crate) fn follows(&self, listing: &Listing) -> bool {
        self.listing.place() == listing.place()
    }

    /// Whether it sees this file grow by itself, without [`Self::renew`].
    pub(crate) fn watches(&self, file: &PathBuf) -> bool {
        matches!(self.reading, Reading::ByLines { .. }) && self.listing.paths().any(|it| it == file)
    }

    /// Takes a later listing of its session, which a subagent's file may have joined.
    pub(crate) fn renew(&mut self, listing: &Listing, catalog: &Catalog) {
        match self.reading {
            Reading::Whole { .. } if listing.stamp() != self.listing.stamp() => {
                *self = Self::new(listing, catalog, self.show);
            }
            _ => self.listing = listing.clone(),
        }
    }

    /// Catches up. A file that has gone, as when Codex archives a thread, keeps its last figures.
    pub(crate) fn read_on(&mut self) -> FileChange {
        let (reader, files) = match &mut self.reading {
            Reading::ByLines { reader, files } => (reader, files),
            Reading::Whole { is_new, .. } => {
                return if std::mem::take(is_new) { FileChange::Grown } else { FileChange::None };
            }
        };
        let changes = self.listing.paths().enumerate().map(|(index, path)| {
            reader.turn_to(&self.listing, index);
            let file = files.entry(path.clone()).or_insert_with(|| GrowingFile::at(path));
            file.read_on(|line| reader.line(line)).unwrap_or(FileChange::None)
        });
        let change = changes.max().unwrap_or(FileChange::None);
        self.listing.label(reader.session(), self.show);
        change
    }

    pub(crate) fn session(&mut self) -> &mut Session {
        match &mut self.reading {
            Reading::ByLines { reader, .. } => reader.session(),
            Reading::Whole { session, .. } => session,
        }
    }
}
