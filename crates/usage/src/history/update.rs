//! Sets the history's rows against the sessions on disk: which to read again, and which rows that
//! makes needless. A row is given up only for a record that stands for all its files.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::{Entry, History, Row, RowId};
use crate::packed::{pack, unpack};
use crate::records::{Bytes, Form, Packed, Place};
use crate::sessions::{Arguments, Catalog, Listing, Session, SessionFile, stem};

#[derive(Default)]
pub(super) struct Update {
    /// The records of the sessions on disk, and of those whose files are gone.
    pub present: Vec<Place>,
    pub gone: Vec<Place>,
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

/// Where the record of a listing comes from.
enum Origin {
    /// The row with this index.
    Row(usize),
    Files(Box<Entry>, Arc<[u8]>),
}

impl Changes {
    pub(super) fn is_empty(&self) -> bool {
        self.stored.is_empty() && self.removed.is_empty() && self.look.is_none()
    }
}

impl History {
    /// `folders` are those that were searched for the catalog.
    pub(super) fn compare(
        &self,
        catalog: &Catalog,
        rows: Vec<Row>,
        folders: &[PathBuf],
        show: Arguments,
    ) -> Result<Update> {
        let folders = Vec::from_iter(folders.iter().flat_map(dunce::canonicalize));
        let related = related(catalog, &rows);
        let origin = |(listing, related): (_, &Vec<_>)| {
            Origin::of(listing, &rows, related, catalog, &folders)
        };
        let origins = catalog.listings.par_iter().zip(&related).with_max_len(1).map(origin);
        let mut origins: Vec<_> = origins.collect::<Result<_>>()?;

        let mut update = Update::default();
        let mut is_replaced = vec![false; rows.len()];
        for (origin, related) in origins.iter_mut().zip(&related) {
            if let Origin::Files(entry, record) = origin {
                related
                    .iter()
                    .try_for_each(|row| self.keep_subagents(&rows[*row], entry, record))?;
                // What could not be read to its end, or cannot be written as JSON, is for this look only.
                if entry.outline.failure.is_some()
                    || entry.listing.paths().any(|it| it.to_str().is_none())
                {
                    continue;
                }
                update.changes.stored.push((Entry::clone(entry), record.clone()));
            }
            let listing = &origin.entry(&rows).listing;
            related
                .iter()
                .for_each(|row| is_replaced[*row] |= covers(listing, &rows[*row].entry.listing));
        }
        let present =
            origins.iter().map(|it| it.entry(&rows)).into_group_map_by(|it| &*it.outline.name);
        for (row, is_replaced) in rows.iter().zip(&mut is_replaced) {
            *is_replaced = *is_replaced || has_moved(&row.entry, &present);
        }

        let mut rows = Vec::from_iter(rows.into_iter().map(Some));
        for (index, (listing, origin)) in catalog.listings.iter().zip(origins).enumerate() {
            let (entry, bytes) = match origin {
                Origin::Files(entry, record) => (*entry, Bytes::InMemory(record)),
                // Subagents that have lost their parent's file may be several listings.
                Origin::Row(row) if let Some(row) = rows[row].take() => {
                    (row.entry, Bytes::InHistory(row.id))
                }
                Origin::Row(_) => continue,
            };
            // The history has no whole arguments.
            let reads_files = show == Arguments::Whole && covers(listing, &entry.listing);
            update.present.push(if reads_files {
                Place::of(listing, Form::Listed(index))
            } else {
                place(entry, bytes)
            });
        }
        // A folder that exists and was not searched is that of another profile.
        let mut is_ours = HashMap::default();
        for (row, is_replaced) in
            rows.into_iter().zip(is_replaced).filter_map(|(row, it)| Some((row?, it)))
        {
            let folder = is_ours.entry(row.entry.folder.clone());
            if is_replaced {
                update.changes.removed.push(row.id);
            } else if *folder.or_insert_with_key(|it| folders.contains(it) || !it.exists()) {
                update.gone.push(place(row.entry, Bytes::InHistory(row.id)));
            }
        }
        Ok(update)
    }

    /// Adds to a new reading the subagents of an `earlier` one whose files are gone.
    fn keep_subagents(
        &self,
        earlier: &Row,
        entry: &mut Entry,
        record: &mut Arc<[u8]>,
    ) -> Result<()> {
        let (old, new) = (&earlier.entry.listing, &entry.listing);
        if old.path() != new.path() || covers(new, old) {
            return Ok(());
        }
        let is_lost = |file: &&SessionFile| new.paths().all(|path| *path != file.path);
        let lost = Vec::from_iter(old.files.iter().filter(is_lost).cloned());
        let mut session: Session = unpack(record)?;
        let earlier = unpack(&self.record(earlier.id)?).map_err(Self::unusable)?;
        session.adopt_subagents(earlier, |thread| {
            lost.iter().any(|it| stem(&it.path) == Some(thread))
        });
        entry.listing.files.extend(lost);
        (entry.outline, entry.ties, *record) =
            (session.outline(), session.ties(), pack(&session)?.into());
        Ok(())
    }
}

impl Origin {
    fn of(
        listing: &Listing,
        rows: &[Row],
        related: &[usize],
        catalog: &Catalog,
        folders: &[PathBuf],
    ) -> Result<Self> {
        let unchanged =
            related.iter().copied().find(|row| is_unchanged(listing, &rows[*row].entry.listing));
        let whole = unchanged.filter(|row| !rows[*row].entry.is_partial);
        // Without the session's own file, a newer reader has too little to read.
        let is_best = |row: &usize| {
            rows[*row].entry.listing.path() != listing.path()
                || (rows[*row].is_current && whole.is_some())
        };
        if let Some(row) = unchanged.filter(is_best) {
            return Ok(Self::Row(row));
        }
        let session = catalog.load(listing, Arguments::Harmless);
        // The same holds for a fork whose parent has gone since.
        if let Some(row) = whole.filter(|_| session.lacks_history) {
            return Ok(Self::Row(row));
        }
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
        Ok(Self::Files(entry.into(), pack(&session)?.into()))
    }

    fn entry<'a>(&'a self, rows: &'a [Row]) -> &'a Entry {
        match self {
            Self::Row(row) => &rows[*row].entry,
            Self::Files(entry, _) => entry,
        }
    }
}

/// Whether each file of a listing is as it was in an `earlier` one, which may have had more.
pub(super) fn is_unchanged(listing: &Listing, earlier: &Listing) -> bool {
    let stamps = HashMap::from_iter(earlier.files.iter().map(|it| (it.path.as_os_str(), it.stamp)));
    listing.files.iter().all(|file| stamps.get(file.path.as_os_str()) == Some(&file.stamp))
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
    let own = HashSet::from_iter(files(listing));
    files(earlier).all(|file| own.contains(&file))
}

/// Whether a row's file is gone but its requests are not: Codex archives and compresses its threads,
/// and people rename folders. `present` has the sessions on disk by their names.
fn has_moved(old: &Entry, present: &std::collections::HashMap<&str, Vec<&Entry>>) -> bool {
    let has_all = |new: &&Entry| {
        (new.outline.is_stream, &new.listing.key) == (old.outline.is_stream, &old.listing.key)
            && new.outline.failure.is_none()
            && old.ties.iter().all(|tie| new.ties.binary_search(tie).is_ok())
    };
    let had_none = old.outline.is_empty || old.outline.is_unread;
    (had_none || present.get(&*old.outline.name).into_iter().flatten().any(has_all))
        && !old.listing.path().exists()
}

fn place(Entry { listing, outline, ties, .. }: Entry, bytes: Bytes) -> Place {
    Place::of(&listing, Form::Packed(Packed { outline, ties, bytes }.into()))
}
