//! The history's file: creating it, telling it from one that must be left alone, and migrating it.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use base::files::{create_private_dir, private_file};

/// Each makes the next version out of the one before. One that was released never changes.
const MIGRATIONS: &[&str] = &[include_str!("v1.sql"), include_str!("v2.sql")];
const APPLICATION: i64 = 0x4142_6368;
/// For another process to finish writing. A first look at gigabytes writes for about a second.
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// Opens it for reading and writing, in today's version.
pub(super) fn open(path: &Path) -> Result<Connection> {
    open_with(path, MIGRATIONS)
}

/// For where it cannot be written, as on a full disk.
pub(super) fn open_to_read(path: &Path) -> Result<Connection> {
    let database = crate::sessions::database::open(path)?;
    ensure!(version_of(&database, MIGRATIONS)? == MIGRATIONS.len(), "it is not in today's version");
    Ok(database)
}

fn open_with(path: &Path, migrations: &[&str]) -> Result<Connection> {
    if !path.exists() {
        path.parent().map_or(Ok(()), create_private_dir)?;
        // SQLite gives its log the mode of this file.
        private_file().append(true).create(true).open(path)?;
    }
    let mut database = Connection::open(path)?;
    database.busy_timeout(LONGEST_WAIT)?;
    // What is deleted is overwritten. With a log, a power cut can cost the last change but no more.
    database.execute_batch("PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL")?;
    if version_of(&database, migrations)? < migrations.len() {
        use_log(&database)?;
        let change = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have been quicker.
        for migration in &migrations[version_of(&change, migrations)?..] {
            change.execute_batch(migration)?;
        }
        change.pragma_update(None, "user_version", migrations.len() as i64)?;
        change.commit()?;
    }
    Ok(database)
}

/// 0 for a file that is still empty.
fn version_of(database: &Connection, migrations: &[&str]) -> Result<usize> {
    let facts = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    match database.query_row(facts, [], |row| <(i64, u32, u32)>::try_from(row))? {
        (0, 0, 0) => Ok(0),
        (APPLICATION, version, _) if version as usize <= migrations.len() => Ok(version as usize),
        (APPLICATION, version, _) => bail!("its version, {version}, needs a newer agent-bench"),
        _ => bail!("it is another program's database"),
    }
}

/// With a write-ahead log, a reader and a writer never wait for each other.
fn use_log(database: &Connection) -> Result<()> {
    let started = Instant::now();
    // For this one statement, SQLite does not wait by itself.
    while let Err(error) = database.pragma_update(None, "journal_mode", "WAL") {
        let is_busy = error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
        ensure!(is_busy && started.elapsed() < LONGEST_WAIT, error);
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_migration_keeps_every_row_and_one_that_fails_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("history.db");
        open(&path).unwrap().execute_batch("INSERT INTO looks VALUES (7)").unwrap();
        let with = |next| open_with(&path, &[MIGRATIONS, &[next]].concat());
        let day = |database: Connection, query| database.query_row(query, [], |row| row.get(0));

        assert!(with("DELETE FROM looks; DROP TABLE missing").is_err());
        assert_eq!(day(open(&path).unwrap(), "SELECT day FROM looks"), Ok(7));

        let renaming = "ALTER TABLE looks RENAME day TO date; UPDATE looks SET date = date + 1";
        for _ in 0..2 {
            assert_eq!(day(with(renaming).unwrap(), "SELECT date FROM looks"), Ok(8));
        }
        assert!(open(&path).unwrap_err().to_string().contains("needs a newer agent-bench"));
    }
}
