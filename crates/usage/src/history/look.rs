//! Answering a query with the history, or with as much of it as can be used.

use std::path::Path;

use anyhow::Result;

use super::{History, Unusable};
use crate::records::Records;
use crate::{Query, Survey};

/// What the user is to be told of the history.
#[derive(Debug, Default)]
pub struct HistoryNews {
    /// This was the first look at all sessions.
    pub has_begun: bool,
    pub failure: Option<String>,
}

impl Query {
    /// Has `work` done on the records that this query is about. It gets a query with its survey, in
    /// which `latest` has become a session's id.
    pub(crate) fn answer<T>(
        &self,
        work: impl Fn(&Self, &Records) -> Result<T>,
    ) -> Result<(T, HistoryNews)> {
        let work = |records: Records| work(&self.resolved(&records)?, &records);
        let Some(path) = &self.history else {
            return Ok((work(Records::in_files(self)?)?, HistoryNews::default()));
        };
        let problem = |what: String| Some(format!("The history, {}, {what}.", path.display()));
        let error = match self.with_history(path, work) {
            Ok((answer, has_begun, unsaved)) => {
                let failure = unsaved.and_then(|it| {
                    problem(format!("could not be brought up to date: {}", cause(&it)))
                });
                return Ok((
                    answer,
                    HistoryNews { has_begun: has_begun && failure.is_none(), failure },
                ));
            }
            Err(error) => cause(&error.downcast::<Unusable>()?.0),
        };
        let salvaged = History::salvage(path)
            .and_then(|history| Ok((work(history.update(self)?.0)?, history.damaged.len())));
        let (answer, what) = match salvaged {
            Ok((answer, lost @ 1..)) => {
                let lost = base::text::plural(lost, "damaged record");
                (answer, format!("has {lost}, left out unless the session is still on disk"))
            }
            _ => (
                work(Records::in_files(self)?)?,
                format!("cannot be read: {error}. Only the sessions on disk are counted"),
            ),
        };
        let failure = problem(format!(
            "{what}. The file is left as it is, and gains nothing until you restore it or move it away"
        ));
        Ok((answer, HistoryNews { has_begun: false, failure }))
    }

    /// Also gives whether this was the first look, and why it could not be saved.
    fn with_history<T>(
        &self,
        path: &Path,
        work: impl Fn(Records) -> Result<T>,
    ) -> Result<(T, bool, Option<anyhow::Error>)> {
        let open = || History::open(path).map_err(History::unusable);
        let mut history = open()?;
        let has_begun = history.looks.is_empty();
        if has_begun && history.rows("", []).is_ok_and(|rows| rows.is_empty()) {
            // With no row that could be damaged, all records need not be held until the end.
            let changes = history.update(self)?.1;
            let _ = history.save(changes);
            drop(history);
            history = open()?;
        }
        let (records, changes) = history.update(self)?;
        Ok((work(records)?, has_begun, history.save(changes).err()))
    }

    pub(super) fn resolved(&self, records: &Records) -> Result<Self> {
        let query = Self { survey: Survey::of(self, records)?.into(), ..self.clone() };
        let latest = if self.latest { records.latest(&query)? } else { None };
        Ok(Self { session: latest.or(query.session.clone()), ..query })
    }
}

/// SQLite's errors repeat themselves in their sources.
fn cause(error: &anyhow::Error) -> String {
    if error.is::<rusqlite::Error>() { error.to_string() } else { format!("{error:#}") }
}
