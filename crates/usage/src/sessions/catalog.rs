//! Finding the sessions in some files and folders, whichever client wrote each.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;
use walkdir::{Metadata, WalkDir};

use super::{Arguments, CLIENTS, ClientRef, Listing, Session, SessionFile, SessionSource, Stamp};

#[derive(Default)]
pub(crate) struct Catalog {
    /// Oldest first, so that a session comes before its forks.
    pub listings: Vec<Listing>,
    /// What could not be looked at, and why.
    pub failures: Vec<String>,
    /// Places in `listings`.
    by_key: HashMap<String, usize>,
}

/// The folders of all clients.
pub fn usual_folders() -> Result<Vec<PathBuf>> {
    sources().map(|(_, source)| source.folders()).flatten_ok().collect()
}

/// Those of them that exist.
pub fn default_folders() -> Result<Vec<PathBuf>> {
    Ok(usual_folders()?.into_iter().filter(|folder| folder.exists()).collect())
}

fn sources() -> impl Iterator<Item = (ClientRef, &'static dyn SessionSource)> {
    CLIENTS.iter().filter_map(|client| Some((ClientRef(client), client.source?)))
}

fn has_ending(source: &dyn SessionSource, file: &Path) -> bool {
    let name = file.as_os_str().as_encoded_bytes();
    source.endings().iter().any(|ending| name.ends_with(ending.as_bytes()))
}

/// Whether its name is that of some client's files.
fn may_hold_sessions(file: &Path) -> bool {
    sources().any(|(_, source)| has_ending(source, file))
}

impl Catalog {
    /// `paths` are session files, and folders to search.
    pub(crate) fn find(paths: &[PathBuf]) -> Result<Self> {
        let mut catalog = Self::default();
        let mut unclaimed = Vec::from_iter(catalog.search(paths)?);
        for (client, source) in sources().sorted_by_key(|(_, source)| source.is_last_resort()) {
            // A file that the user named may have any name.
            let is_own = |(file, _): &(PathBuf, Metadata)| {
                (has_ending(source, file) || !may_hold_sessions(file)) && source.recognises(file)
            };
            let own: Vec<_>;
            (own, unclaimed) = unclaimed.into_par_iter().partition(is_own);
            let files = own.into_iter().map(|(path, facts)| session_file(client, path, &facts));
            for listed in source.list(files.try_collect()?) {
                match listed {
                    Ok(listing) => catalog.listings.push(listing),
                    Err(error) => catalog.failures.push(format!("{error:#}")),
                }
            }
        }
        let created = |listing: &Listing| listing.files.iter().map(|file| file.created).min();
        catalog.listings.sort_by_cached_key(|listing| (listing.began, created(listing)));
        let keys = catalog.listings.iter().zip(0..);
        catalog.by_key = keys.filter_map(|(it, place)| Some((it.key.clone()?, place))).collect();
        Ok(catalog)
    }

    /// The files that [`Self::find`] would look into, with their lengths. Empty ones are left out.
    pub(crate) fn lengths(paths: &[PathBuf]) -> Result<BTreeMap<PathBuf, u64>> {
        let files = Self::default().search(paths)?.into_iter();
        Ok(files.map(|(file, facts)| (file, facts.len())).filter(|(_, bytes)| *bytes > 0).collect())
    }

    /// Reads a session as far as it can be read. The record says what stopped that.
    pub(crate) fn load(&self, listing: &Listing, show: Arguments) -> Session {
        let mut session = listing.source().load(listing, self, show).unwrap_or_else(|error| {
            Session { failure: Some(format!("{error:#}")), ..Session::default() }
        });
        listing.label(&mut session, show);
        session
    }

    /// By [`Listing::key`].
    pub(crate) fn get(&self, key: &str) -> Option<&Listing> {
        Some(&self.listings[*self.by_key.get(key)?])
    }

    pub(crate) fn newest_first(&self) -> impl Iterator<Item = &Listing> {
        self.listings.iter().sorted_by_key(|listing| Reverse(listing.stamp.modified))
    }

    fn search(&mut self, paths: &[PathBuf]) -> Result<BTreeMap<PathBuf, Metadata>> {
        let mut files = BTreeMap::new();
        for path in paths {
            let root = dunce::canonicalize(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            let mut roots = vec![root.clone()];
            if root.is_file() {
                roots.extend(sources().flat_map(|(_, source)| source.companions(&root)));
            }
            for entry in roots.iter().flat_map(|root| WalkDir::new(root).follow_links(true)) {
                match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
                    Ok((facts, file))
                        if facts.is_file() && (file == root || may_hold_sessions(&file)) =>
                    {
                        files.insert(file, facts);
                    }
                    Ok(_) => {}
                    Err(error) => self.failures.push(error.to_string()),
                }
            }
        }
        Ok(files)
    }
}

fn session_file(client: ClientRef, path: PathBuf, facts: &Metadata) -> Result<SessionFile> {
    let stamp = Stamp { bytes: facts.len(), modified: facts.modified()? };
    let created = facts.created().unwrap_or(stamp.modified).min(stamp.modified);
    Ok(SessionFile { path, subagent: None, client, stamp, created })
}
