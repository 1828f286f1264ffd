//! Sets the history's rows against the sessions on disk: which to read again, and which rows that
//! makes needless.
//!
//! A row is given up only for a new reading of all its files, or of all its requests. So when a
//! client deletes a subagent's file and its parent goes on, the old row stays beside the new one,
//! and what they share counts once, as with a fork.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::{Entry, Row, RowId};
use crate::packed::pack;
use crate::records::{Bytes, Form, Packed, Place};
use crate::sessions::{Arguments, Catalog, Listing, SessionFile};

pub(super) struct Update {
    /// Of all the records that count.
    pub places: Vec<Place>,
    pub changes: Changes,
}

#[derive(Default)]
pub(super) struct Changes {
    /// Each with its packed record.
    pub stored: Vec<(Entry, Arc<[u8]>)>,
    pub removed: Vec<RowId>,
    /// Today, if this is its first look at all sessions.
    pub look: Option<i64>,
}

/// What is to become of a row.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    /// No listing has any of its files.
    Unlisted,
    /// It has a file that its listing has lost.
    Outlasts,
    /// It is the record of a listing.
    Serves,
    Replaced,
}

impl Changes {
    pub(super) fn is_empty(&self) -> bool {
        self.stored.is_empty() && self.removed.is_empty() && self.look.is_none()
    }
}

impl Update {
    /// `folders` are those that were searched for the catalog.
    pub(super) fn of(
        catalog: &Catalog,
        rows: Vec<Row>,
        folders: &[PathBuf],
        show: Arguments,
    ) -> Result<Self> {
        let folders = Vec::from_iter(folders.iter().flat_map(dunce::canonicalize));
        let (mut fates, related) = (vec![Fate::Unlisted; rows.len()], related(catalog, &rows));
        let serving = |(listing, related): (&Listing, &Vec<usize>)| {
            related.iter().copied().find(|index| rows[*index].serves(listing))
        };
        let serving = Vec::from_iter(catalog.listings.iter().zip(&related).map(serving));
        let read = |(listing, row): (&Listing, &Option<usize>)| {
            row.is_none().then(|| read(catalog, listing, &folders)).transpose()
        };
        let readings: Vec<_> = catalog
            .listings
            .par_iter()
            .zip(&serving)
            .with_max_len(1)
            .map(read)
            .collect::<Result<_>>()?;

        let (mut changes, mut fresh) = (Changes::default(), Vec::new());
        for (listing, related, serving, reading) in
            itertools::izip!(&catalog.listings, related, &serving, readings)
        {
            // What could not be read to its end, or cannot be written as JSON, is for this look only.
            let is_kept = |(entry, _): &(Entry, _)| {
                entry.outline.failure.is_none() && listing.paths().all(|it| it.to_str().is_some())
            };
            let kept = reading.clone().filter(is_kept);
            for index in related {
                let is_replaced = (kept.is_some() || serving.is_some())
                    && covers(listing, &rows[index].entry.listing);
                fates[index] = match is_replaced {
                    _ if *serving == Some(index) => Fate::Serves,
                    true => Fate::Replaced,
                    false => Fate::Outlasts,
                };
            }
            changes.stored.extend(kept);
            fresh.push(reading);
        }
        replace_moved(&rows, &mut fates, &changes);

        let mut places = Vec::new();
        let mut rows = Vec::from_iter(rows.into_iter().map(Some));
        // A folder that exists and was not searched is that of another account or profile.
        let mut is_ours = HashMap::default();
        for (row, fate) in rows.iter_mut().zip(fates).filter(|(_, fate)| *fate != Fate::Serves) {
            let row = row.take().expect("each row is taken once");
            let folder = is_ours.entry(row.entry.folder.clone());
            let is_ours = *folder.or_insert_with_key(|it| folders.contains(it) || !it.exists());
            if fate == Fate::Replaced {
                changes.removed.push(row.id);
            } else if is_ours || fate == Fate::Outlasts {
                places.push(place(row.entry, Bytes::InHistory(row.id)));
            }
        }
        for (index, (serving, reading)) in serving.into_iter().zip(fresh).enumerate() {
            let (listing, row) =
                (&catalog.listings[index], serving.and_then(|row| rows[row].take()));
            let is_whole = row.as_ref().is_none_or(|row| covers(listing, &row.entry.listing));
            places.extend(match (row, reading) {
                // The history has no whole arguments.
                _ if show == Arguments::Whole && is_whole => {
                    Some(Place::of(listing, Form::Listed(index)))
                }
                (Some(row), _) => Some(place(row.entry, Bytes::InHistory(row.id))),
                (None, reading) => {
                    reading.map(|(entry, record)| place(entry, Bytes::InMemory(record)))
                }
            });
        }
        Ok(Self { places, changes })
    }
}

impl Row {
    /// Whether reading the listing's files would tell nothing that this row lacks.
    fn serves(&self, listing: &Listing) -> bool {
        let own = &self.entry.listing;
        let stamps = HashMap::from_iter(own.files.iter().map(|it| (it.path.as_os_str(), it.stamp)));
        let is_unchanged =
            |file: &SessionFile| stamps.get(file.path.as_os_str()) == Some(&file.stamp);
        // A newer reader is of no use if some of the files are gone.
        let is_best =
            (self.is_current && !self.entry.is_partial) || own.files.len() > listing.files.len();
        is_best && listing.files.iter().all(is_unchanged)
    }
}

/// For each listing, the indices of the rows that have one of its files.
fn related(catalog: &Catalog, rows: &[Row]) -> Vec<Vec<usize>> {
    let by_file = rows
        .iter()
        .zip(0..)
        .flat_map(|(row, index)| files(&row.entry.listing).map(move |it| (it, index)));
    let by_file = by_file.into_group_map();
    let of = |listing| {
        files(listing).flat_map(|it| by_file.get(&it)).flatten().copied().sorted().dedup().collect()
    };
    catalog.listings.iter().map(of).collect()
}

/// Each with the session's key, since a database has many sessions.
fn files(listing: &Listing) -> impl Iterator<Item = (&OsStr, Option<&str>)> {
    listing.paths().map(|path| (path.as_os_str(), listing.key.as_deref()))
}

/// Whether a listing has all the files of an `earlier` one.
fn covers(listing: &Listing, earlier: &Listing) -> bool {
    let own = foldhash::HashSet::from_iter(files(listing));
    files(earlier).all(|file| own.contains(&file))
}

/// Gives up the rows whose files are gone but whose requests are not: Codex archives and compresses
/// its threads, and people rename folders. Also those of files that never held a session.
fn replace_moved(rows: &[Row], fates: &mut [Fate], changes: &Changes) {
    let serving = rows.iter().zip(&*fates).filter(|(_, fate)| **fate == Fate::Serves);
    let present =
        serving.map(|(row, _)| &row.entry).chain(changes.stored.iter().map(|(entry, _)| entry));
    let present = present.into_group_map_by(|entry| &*entry.outline.name);
    let has_all = |new: &Entry, old: &Entry| {
        new.outline.is_stream == old.outline.is_stream
            && old.ties.iter().all(|tie| new.ties.binary_search(tie).is_ok())
    };
    for (Row { entry, .. }, fate) in
        rows.iter().zip(fates).filter(|(_, fate)| **fate == Fate::Unlisted)
    {
        let mut namesakes = present.get(&*entry.outline.name).into_iter().flatten();
        let is_needless = entry.outline.is_empty
            || entry.outline.is_unread
            || namesakes.any(|new| has_all(new, entry));
        if is_needless && !entry.listing.path().exists() {
            *fate = Fate::Replaced;
        }
    }
}

fn read(catalog: &Catalog, listing: &Listing, folders: &[PathBuf]) -> Result<(Entry, Arc<[u8]>)> {
    let session = catalog.load(listing, Arguments::Harmless);
    let path = listing.path();
    let folder: &Path =
        folders.iter().find(|folder| path.starts_with(folder)).map_or(path, |it| it);
    let entry = Entry {
        folder: folder.to_owned(),
        listing: listing.clone(),
        outline: session.outline(),
        ties: session.ties(),
        is_partial: session.lacks_history,
    };
    Ok((entry, pack(&session)?.into()))
}

fn place(Entry { listing, outline, ties, .. }: Entry, bytes: Bytes) -> Place {
    Place::of(&listing, Form::Packed(Packed { outline, ties, bytes }.into()))
}
