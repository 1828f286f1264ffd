//! Reading an SQLite database without changing it, while its program may be writing to it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{Connection, OpenFlags};
use url::Url;

pub(super) const ENDINGS: [&str; 2] = [".db", ".sqlite"];
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// By the start of a file.
pub(super) fn is_database(start: &str) -> bool {
    start.starts_with("SQLite format 3\0")
}

/// Where the write-ahead log of a file with such a name would be.
pub(super) fn log_of(file: &Path) -> Option<PathBuf> {
    let name = file.as_os_str().as_encoded_bytes();
    ENDINGS.iter().any(|it| name.ends_with(it.as_bytes())).then(|| beside(file, "-wal"))
}

fn beside(file: &Path, ending: &str) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// All that is read through the connection is of one moment.
pub(crate) fn open(file: &Path) -> Result<Connection> {
    let mut address = Url::from_file_path(file).ok().context("its path is not absolute")?;
    // Even a reader would create a log and leave it there, which it cannot do on a full disk or
    // in a folder that is read-only. Where none has anything in it, the file is all there is.
    if !["-wal", "-journal"]
        .iter()
        .any(|ending| beside(file, ending).metadata().is_ok_and(|it| it.len() > 0))
    {
        address.set_query(Some("immutable=1"));
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let database = Connection::open_with_flags(address.as_str(), flags)?;
    database.busy_timeout(LONGEST_WAIT)?;
    database.execute_batch("BEGIN")?;
    Ok(database)
}

pub(super) fn tables(database: &Connection) -> Result<Vec<String>> {
    let mut names = database.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")?;
    Ok(names.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}
