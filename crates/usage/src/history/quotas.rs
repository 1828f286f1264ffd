//! The percentages of a plan's limits. Claude Code gives them to the status line, and saves them nowhere.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, params};

use super::file;
use crate::Period;
use crate::sessions::Quota;

/// Only a new percentage is written, so most refreshes write nothing.
pub fn keep_quotas(history: &Path, quotas: &[Quota]) -> Result<()> {
    let row = |it: &Quota| {
        Some((
            it.window_minutes? as i64,
            it.resets_at?.as_millisecond(),
            it.used_percent?,
            it.said?.0.as_millisecond(),
        ))
    };
    let rows = Vec::from_iter(quotas.iter().filter_map(row));
    if !rows.is_empty() {
        let database = file::open(history)?;
        for row in rows {
            database.execute("INSERT OR IGNORE INTO quotas VALUES (?, ?, ?, ?)", row)?;
        }
    }
    Ok(())
}

pub(super) fn read(database: &Connection) -> Result<Vec<Quota>> {
    let mut query = database
        .prepare("SELECT window_minutes, resets_at, used_percent, first_said FROM quotas")?;
    let rows = query.query_map([], |row| <(u32, i64, f64, i64)>::try_from(row))?;
    let quota = |row: rusqlite::Result<(u32, i64, f64, i64)>| {
        let (minutes, resets_at, percent, said) = row?;
        let said = Timestamp::from_millisecond(said)?;
        Ok(Quota {
            window_minutes: Some(minutes.into()),
            used_percent: Some(percent),
            resets_at: Some(Timestamp::from_millisecond(resets_at)?),
            said: Some((said, said)),
            ..Quota::default()
        })
    };
    rows.map(quota).collect()
}

pub(super) fn forget(database: &Connection, Period { since, before }: Period) -> Result<()> {
    let [since, before] = [since.unwrap_or(Timestamp::MIN), before.unwrap_or(Timestamp::MAX)];
    let change = "DELETE FROM quotas WHERE first_said >= ? AND first_said < ?";
    database.execute(change, params![since.as_millisecond(), before.as_millisecond()])?;
    Ok(())
}
