//! The status line's figures, and what it stores. It is drawn anew after every message, so it looks at
//! its own session alone.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rusqlite::params;

use super::bookmark::{Bookmark, LARGE};
use super::update::{Update, is_unchanged};
use super::{History, Row};
use crate::Query;
use crate::accounting::Prices;
use crate::packed::{pack, unpack};
use crate::records::Records;
use crate::sessions::{Arguments, Catalog, Listing, Search, default_folders};
use crate::summary::Summary;

/// A session whose bookmark is this old has its end stored by the status line of any other.
const ABANDONED: SignedDuration = SignedDuration::from_hours(12);

/// A summary of one session's file and its subagents', with all that a status line shows. Nothing
/// that goes wrong with the history costs the line; the next `usage` tells of it.
pub fn status(transcript: &Path, history: Option<&Path>, prices: &Prices) -> Result<Summary> {
    let query = Query { paths: vec![transcript.to_owned()], trials: true, ..Query::default() };
    let Some(path) = history else { return query.summary(prices) };
    let summary = refresh(&query, path, prices).or_else(|_| query.summary(prices));
    let _ = store_abandoned(path);
    summary
}

fn refresh(query: &Query, path: &Path, prices: &Prices) -> Result<Summary> {
    let mut history = History::open(path)?;
    let (catalog, rows) = history.find(&query.paths)?;
    if let [row @ Row { is_current: true, .. }] = &rows[..]
        && let Some(bookmark) = history.bookmark(row)
        && let Some(summary) = bookmark.go_on(&row.entry, &catalog, query, prices)
    {
        return Ok(summary);
    }
    let Update { present: places, changes, .. } =
        history.compare(&catalog, rows, &default_folders()?, Arguments::Harmless)?;
    let listing = catalog.listings.first().filter(|it| it.stamp().bytes > LARGE).cloned();
    let summary = query
        .count(&Records::new(catalog, places, Some(&history), Arguments::Harmless)?, prices)?;
    // A record that has more than its stamps say would have that counted twice.
    let is_still = |listing: &Listing| {
        let now = Search::of(&Vec::from_iter(listing.paths().cloned()));
        now.is_ok_and(|now| {
            now.files.iter().map(|it| it.stamp.bytes).sum::<u64>() == listing.stamp().bytes
        })
    };
    let _ = match listing.filter(is_still).zip(Bookmark::of(&summary, prices)) {
        None => history.save(changes),
        Some((listing, bookmark)) => history.write(|history| {
            history.apply(changes)?;
            history.set_bookmark(&listing, Some(&bookmark))
        }),
    };
    Ok(summary)
}

/// The history lacks what a session has gained since its bookmark, and its client may delete it
/// before `usage` is next run.
fn store_abandoned(path: &Path) -> Result<()> {
    let mut history = History::open(path)?;
    let is_old = |row: &Row| {
        history.bookmark(row).is_none_or(|it| Timestamp::now().duration_since(it.at) > ABANDONED)
    };
    let Some(row) = history.rows("WHERE bookmark IS NOT NULL", [])?.into_iter().find(is_old) else {
        return Ok(());
    };
    let listing = row.entry.listing;
    let files = Vec::from_iter([listing.path().to_owned()].into_iter().filter(|it| it.exists()));
    let (catalog, rows) = history.find(&files)?;
    let changes =
        history.compare(&catalog, rows, &default_folders()?, Arguments::Harmless)?.changes;
    history
        .write(|history| history.apply(changes).and_then(|()| history.set_bookmark(&listing, None)))
}

impl History {
    /// The sessions in some files, and their rows.
    fn find(&self, files: &[PathBuf]) -> Result<(Catalog, Vec<Row>)> {
        let catalog = Catalog::find(files)?;
        let of = |listing: &Listing| self.rows("WHERE path = ?", [listing.path().to_str()]);
        let rows = catalog.listings.iter().map(of).collect::<Result<Vec<_>>>()?;
        Ok((catalog, rows.into_iter().flatten().collect()))
    }

    fn bookmark(&self, row: &Row) -> Option<Bookmark> {
        let query = "SELECT bookmark FROM records WHERE id = ?";
        unpack(&self.database.query_row(query, [row.id], |row| row.get::<_, Vec<u8>>(0)).ok()?).ok()
    }

    /// Unless another process has stored a later reading, of which these are not the figures.
    fn set_bookmark(&self, listing: &Listing, bookmark: Option<&Bookmark>) -> Result<()> {
        for row in self.rows("WHERE path = ?", [listing.path().to_str()])? {
            if is_unchanged(listing, &row.entry.listing) {
                let change = "UPDATE records SET bookmark = ? WHERE id = ?";
                self.database.execute(change, params![bookmark.map(pack).transpose()?, row.id])?;
            }
        }
        Ok(())
    }
}
