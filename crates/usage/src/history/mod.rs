//! The history: the records of all the sessions that were ever on this machine, in SQLite.
//!
//! A look (`look.rs`) goes in three steps. It reads the rows as they are at one moment. It reads the sessions
//! whose files differ from those rows (`update.rs`), and answers from both. Only then does it
//! write, in one transaction. So a kill leaves the history as it was, a failure to write changes no
//! figure, and nothing is written to a file in which damage was met.

mod bookmark;
mod file;
mod forget;
mod look;
mod quotas;
mod status;
mod update;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use rayon::prelude::*;
use rusqlite::{Connection, Params, params};
use serde::{Deserialize, Serialize};

use crate::Query;
use crate::packed::{pack, unpack};
use crate::records::Records;
use crate::sessions::{Catalog, Listing, Outline, Quota, Session};
use update::{Changes, Update};

pub use forget::Forgotten;
pub use look::HistoryNews;
pub use quotas::keep_quotas;
pub use status::status;

/// See `build.rs`.
const READER: &str = env!("READER");
const SECONDS_A_DAY: i64 = 24 * 60 * 60;

pub(crate) type RowId = i64;

pub(crate) struct History {
    /// It reads as of one moment, until [`Self::save`].
    database: Connection,
    /// Why it could only be opened for reading.
    locked_by: Option<String>,
    /// The rows that are passed over.
    damaged: Vec<RowId>,
    /// The days on which it was brought up to date, in order.
    pub looks: Vec<Timestamp>,
    /// Read with the rows of all sessions, since the status line has no use for them.
    pub quotas: OnceCell<Vec<Quota>>,
}

/// A row without its record.
struct Row {
    id: RowId,
    /// It was read by this very build.
    is_current: bool,
    entry: Entry,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    /// The folder that was searched, such as `~/.claude/projects`.
    folder: PathBuf,
    listing: Listing,
    outline: Outline,
    ties: Vec<u32>,
    /// Its files may say more than the record does, though they are unchanged: a request of it was
    /// forgotten, or the session that it goes on from was not found.
    is_partial: bool,
}

/// The mark of an error that lies with the history, and so need not cost the answer.
#[derive(Debug, derive_more::Display)]
struct Unusable(anyhow::Error);

impl std::error::Error for Unusable {}

impl History {
    fn open(path: &Path) -> Result<Self> {
        let writable =
            file::open(path).and_then(|it| Ok(it.execute_batch("BEGIN").map(|()| it)?));
        let (database, locked_by) = match writable {
            Ok(database) => (database, None),
            Err(error) => match file::open_to_read(path) {
                Ok(database) => (database, Some(format!("{error:#}"))),
                Err(_) => return Err(error),
            },
        };
        let days = Vec::from_iter(
            database
                .prepare("SELECT day FROM looks ORDER BY day")?
                .query_map([], |row| row.get(0))?,
        );
        let time = |day: rusqlite::Result<i64>| {
            Ok(Timestamp::from_second(day?.saturating_mul(SECONDS_A_DAY))?)
        };
        let looks = days.into_iter().map(time).collect::<Result<_>>()?;
        Ok(Self { looks, quotas: OnceCell::new(), locked_by, database, damaged: Vec::new() })
    }

    /// Opens it without the rows that cannot be unpacked, which takes a reading of them all.
    fn salvage(path: &Path) -> Result<Self> {
        let mut history = Self::open(path)?;
        let ids: Vec<RowId> = history
            .database
            .prepare("SELECT id FROM records ORDER BY id")?
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        let is_damaged = |id: &RowId| {
            history.rows("WHERE id = ?", [id]).is_err()
                || history.record(*id).and_then(|it| unpack::<Session>(&it)).is_err()
        };
        history.damaged = ids.into_iter().filter(is_damaged).collect();
        Ok(history)
    }

    pub(crate) fn unusable(error: anyhow::Error) -> anyhow::Error {
        anyhow!(Unusable(error))
    }

    /// The packed record of a row.
    pub(crate) fn record(&self, id: RowId) -> Result<Vec<u8>> {
        let query = self.database.prepare_cached("SELECT record FROM records WHERE id = ?");
        let record = query.and_then(|mut query| query.query_row([id], |row| row.get(0)));
        record.map_err(|error| Self::unusable(error.into()))
    }

    /// The rows that pass a `WHERE` clause, if there is one.
    fn rows(&self, clause: &str, values: impl Params) -> Result<Vec<Row>> {
        let mut query =
            self.database.prepare(&format!("SELECT id, reader, entry FROM records {clause}"))?;
        let rows = query.query_map(values, |row| <(RowId, String, Vec<u8>)>::try_from(row))?;
        let row = |(id, reader, entry): (_, String, Vec<u8>)| {
            Ok(Row { id, is_current: reader == READER, entry: unpack(&entry)? })
        };
        let mut rows = rows.collect::<Result<Vec<_>, _>>()?;
        rows.retain(|(id, ..)| self.damaged.binary_search(id).is_err());
        rows.into_par_iter().map(row).collect()
    }

    /// The records of all sessions as they are now, and what must be saved to keep them.
    fn update(&self, query: &Query) -> Result<(Records<'_>, Changes)> {
        let rows = self.rows("", []).map_err(Self::unusable)?;
        let _ = self.quotas.set(quotas::read(&self.database).map_err(Self::unusable)?);
        let files =
            rows.iter().filter(|row| row.is_current).flat_map(|row| &row.entry.listing.files);
        let files = foldhash::HashMap::from_iter(files.map(|file| (file.path.as_os_str(), file)));
        let catalog =
            Catalog::find_beside(&query.paths, |path| files.get(path.as_os_str()).copied())?;
        let Update { present, gone: mut places, mut changes } =
            self.compare(&catalog, rows, &query.paths, query.arguments)?;
        places.extend(present);
        let today = Timestamp::now().as_second() / SECONDS_A_DAY;
        changes.look = Some(today)
            .filter(|_| self.looks.last().is_none_or(|it| it.as_second() / SECONDS_A_DAY < today));
        Ok((Records::new(catalog, places, Some(self), query.arguments)?, changes))
    }

    fn save(&mut self, changes: Changes) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        self.write(|history| history.apply(changes))
    }

    /// Stops reading as of an earlier moment, and makes all of a change or none of it.
    fn write<T>(&mut self, change: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.locked_by.iter().try_for_each(|cause| Err(anyhow!("{cause}")))?;
        let state: String =
            self.database.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        anyhow::ensure!(state == "ok", "it is damaged, and so is left as it is");
        self.database.execute_batch("COMMIT; BEGIN IMMEDIATE")?;
        // After an error the transaction stays open, and ends unsaved with the connection.
        let outcome = change(self)?;
        self.database.execute_batch("COMMIT")?;
        Ok(outcome)
    }

    fn apply(&self, Changes { stored, removed, look }: Changes) -> Result<()> {
        removed.iter().try_for_each(|id| self.remove(*id))?;
        // Read only now, since another process may have forgotten something in the meantime.
        let forgotten = self.forgotten()?;
        for (entry, record) in stored {
            match forgotten.is_empty() {
                true => self.put(&entry, &record, READER)?,
                false => self.put_without(&forgotten, entry, &record, READER)?,
            }
        }
        if let Some(day) = look {
            self.database.execute("INSERT OR IGNORE INTO looks VALUES (?)", [day])?;
        }
        Ok(())
    }

    fn put(&self, entry: &Entry, record: &[u8], reader: &str) -> Result<()> {
        let path = entry.listing.path().to_str().context("a session's path is not UTF-8")?;
        let mut insert =
            self.database.prepare_cached("REPLACE INTO records VALUES (?, ?, ?, NULL, ?, ?)")?;
        insert.execute(params![id_of(&entry.listing), path, reader, pack(entry)?, record])?;
        Ok(())
    }

    fn remove(&self, id: RowId) -> Result<()> {
        self.database.prepare_cached("DELETE FROM records WHERE id = ?")?.execute([id])?;
        Ok(())
    }
}

fn id_of(listing: &Listing) -> RowId {
    let paths = listing.paths().map(|path| path.as_os_str().as_encoded_bytes());
    let names = paths.chain(listing.key.as_ref().map(String::as_bytes));
    names.fold(0, |hash, name| xxhash_rust::xxh3::xxh3_64_with_seed(name, hash)) as RowId
}
