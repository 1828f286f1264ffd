//! Searching folders for the files that may hold sessions, and for exports.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use rayon::prelude::*;
use regex::regex;
use walkdir::{DirEntry, WalkDir};

use super::{CLIENTS, ClientRef, SessionSource, Stamp, database, lines};

#[derive(Default)]
pub(crate) struct Search {
    /// In the order of their paths.
    pub files: Vec<Found>,
    /// What could not be looked at, and why.
    pub failures: Vec<String>,
}

pub(crate) struct Found {
    pub path: PathBuf,
    pub stamp: Stamp,
    pub created: Timestamp,
}

pub(super) fn sources() -> impl Iterator<Item = (ClientRef, &'static dyn SessionSource)> {
    CLIENTS.iter().filter_map(|client| Some((ClientRef(client), client.source?)))
}

pub(super) fn has_ending(source: &dyn SessionSource, file: &Path) -> bool {
    let name = file.as_os_str().as_encoded_bytes();
    source.endings().iter().any(|ending| name.ends_with(ending.as_bytes()))
}

/// Whether its name is that of some client's files.
pub(super) fn may_hold_sessions(file: &Path) -> bool {
    sources().any(|(_, source)| has_ending(source, file))
}

/// The clients keep their keys in JSON files not far from their sessions.
fn holds_keys(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".json")
        && regex!(r"(?-u)(^|[._-])(o?auth|creds|credentials|tokens)[._-]").is_match(&name)
}

/// Clients put long results into such folders, and those may be about anything.
fn holds_results(entry: &DirEntry) -> bool {
    entry.depth() > 0 && ["tool-results", "tool-outputs"].iter().any(|it| entry.file_name() == *it)
}

/// People name an export as they like.
fn is_export(file: &Path) -> bool {
    lines::start_of(file, 64).is_ok_and(|start| crate::exports::is_export(&start))
}

impl Search {
    /// `paths` are session files, and folders to search.
    pub(crate) fn of(paths: &[PathBuf]) -> Result<Self> {
        let (mut search, mut files) = (Self::default(), Vec::new());
        for path in paths {
            let root = dunce::canonicalize(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            let mut roots = vec![root.clone()];
            if root.is_file() {
                roots.extend(sources().flat_map(|(_, source)| source.companions(&root)));
            }
            let is_wanted = |file: &Path| {
                file == root || (!holds_keys(file) && (may_hold_sessions(file) || is_export(file)))
            };
            let walk = |root| {
                WalkDir::new(root)
                    .follow_links(true)
                    .into_iter()
                    .filter_entry(|it| !holds_results(it))
            };
            for entry in roots.iter().flat_map(walk) {
                match entry {
                    Ok(it) if it.file_type().is_file() && is_wanted(it.path()) => {
                        files.push(it.into_path())
                    }
                    Ok(_) => {}
                    Err(error) => search.failures.push(error.to_string()),
                }
            }
        }
        files.par_sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        files.dedup();
        for found in files.into_par_iter().map(Found::at).collect::<Vec<_>>() {
            match found {
                Ok(file) => search.files.push(file),
                Err(error) => search.failures.push(format!("{error:#}")),
            }
        }
        Ok(search)
    }
}

impl Found {
    pub(crate) fn at(path: PathBuf) -> Result<Self> {
        let facts = path.metadata().with_context(|| path.display().to_string())?;
        let time = |time: std::io::Result<_>| Timestamp::try_from(time.ok()?).ok();
        let modified = time(facts.modified()).unwrap_or_default();
        let created = time(facts.created()).unwrap_or(modified).min(modified);
        let own = Stamp { bytes: facts.len(), modified, revision: base::files::revision(&facts) };
        // A database that is in use has its latest changes in a file beside it.
        let log = database::log_of(&path).and_then(|log| Self::at(log).ok());
        Ok(Self { path, stamp: log.map_or(own, |log| own.with(log.stamp)), created })
    }
}
