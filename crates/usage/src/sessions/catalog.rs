//! Finding the sessions in some files and folders, whichever client wrote each.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;

use super::git;
use super::search::{Found, Search, has_ending, may_hold_sessions, sources};
use super::{Arguments, Listing, Session, SessionFile, lines, unread};

/// How much of a file its source is shown.
const START: u64 = 2048;

#[derive(Default)]
pub(crate) struct Catalog {
    /// In their [order](Listing::order).
    pub listings: Vec<Listing>,
    /// Files that `usage --export` wrote.
    pub exports: Vec<PathBuf>,
    /// Files that look like sessions, and that no source has claimed.
    pub unread: Vec<PathBuf>,
    /// What could not be looked at, and why.
    pub failures: Vec<String>,
    /// Places in `listings`.
    by_key: HashMap<String, usize>,
}

/// What a file has turned out to be.
enum Kind {
    Sessions(SessionFile),
    Export(PathBuf),
    Unread(PathBuf),
    Other,
}

/// Where all the clients keep their sessions.
pub fn usual_folders() -> Result<Vec<PathBuf>> {
    sources().map(|(_, source)| source.folders()).flatten_ok().collect()
}

/// Those of them that exist.
pub fn default_folders() -> Result<Vec<PathBuf>> {
    Ok(usual_folders()?.into_iter().filter(|folder| folder.exists()).collect())
}

impl Catalog {
    /// `paths` are session files, and folders to search.
    pub(crate) fn find(paths: &[PathBuf]) -> Result<Self> {
        Self::find_beside(paths, |_| None)
    }

    /// The same, without opening the files that are `known` and have not changed.
    pub(crate) fn find_beside<'a>(
        paths: &[PathBuf],
        known: impl Fn(&Path) -> Option<&'a SessionFile> + Sync,
    ) -> Result<Self> {
        let Search { files, failures } = Search::of(paths)?;
        let (mut catalog, mut claimed) = (Self { failures, ..Self::default() }, Vec::new());
        let kind = |file: Found| match known(&file.path).filter(|it| it.stamp == file.stamp) {
            Some(known) => Ok(Kind::Sessions(known.clone())),
            None => Kind::of(file),
        };
        for kind in files.into_par_iter().map(kind).collect::<Vec<_>>() {
            match kind {
                Ok(Kind::Sessions(file)) => claimed.push(file),
                Ok(Kind::Export(file)) => catalog.exports.push(file),
                Ok(Kind::Unread(file)) => catalog.unread.push(file),
                Ok(Kind::Other) => {}
                Err(error) => catalog.failures.push(format!("{error:#}")),
            }
        }
        for (client, source) in sources() {
            for listed in source.list(claimed.extract_if(.., |it| it.client == client).collect()) {
                match listed {
                    Ok(listing) => catalog.listings.push(listing),
                    Err(error) => catalog.failures.push(format!("{error:#}")),
                }
            }
        }
        catalog.listings.sort_by_cached_key(Listing::order);
        let keys = catalog.listings.iter().zip(0..);
        catalog.by_key = keys.filter_map(|(it, place)| Some((it.key.clone()?, place))).collect();
        Ok(catalog)
    }

    /// Reads a session as far as it can be read. The record says what stopped that.
    pub(crate) fn load(&self, listing: &Listing, show: Arguments) -> Session {
        let mut session = listing.source().load(listing, self, show).unwrap_or_else(|error| {
            Session { failure: Some(format!("{error:#}")), ..Session::default() }
        });
        listing.label(&mut session, show);
        let on_disk = || git::of_folder(Path::new(session.project.as_ref()?));
        session.repo = session.repo.clone().or_else(on_disk);
        session.is_unread = unread::was_misread(&session, listing);
        session
    }

    /// By [`Listing::key`].
    pub(crate) fn get(&self, key: &str) -> Option<&Listing> {
        Some(&self.listings[*self.by_key.get(key)?])
    }

    pub(crate) fn newest_first(&self) -> impl Iterator<Item = &Listing> {
        self.listings.iter().sorted_by_cached_key(|listing| Reverse(listing.stamp().modified))
    }
}

impl Kind {
    fn of(Found { path, stamp, created }: Found) -> Result<Self> {
        let start = lines::start_of(&path, START).with_context(|| path.display().to_string())?;
        if crate::exports::is_export(&start) {
            return Ok(Self::Export(path));
        }
        // A file that the user named may have any name.
        let is_named = !may_hold_sessions(&path);
        let mut candidates = sources()
            .filter(|(_, source)| is_named || has_ending(*source, &path))
            .sorted_by_key(|(_, source)| source.is_last_resort());
        Ok(match candidates.find_map(|(it, source)| Some((it, source.recognise(&path, &start)?))) {
            Some((client, head)) => {
                Self::Sessions(SessionFile { path, client, head, stamp, created })
            }
            None if unread::looks_like_session(&path, &start) => Self::Unread(path),
            None => Self::Other,
        })
    }
}
