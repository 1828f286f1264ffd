//! What no session can tell alone: which folders are one repository, which branch became which pull
//! request, and the windows of a plan's limits. A query that needs it looks over all records first.

mod repositories;
pub(crate) mod windows;

use anyhow::Result;

use crate::records::Records;
use crate::{By, Query};
pub(crate) use repositories::Repositories;
use windows::{Readings, Window};

#[derive(Debug, Default)]
pub struct Survey {
    pub(crate) repositories: Repositories,
    /// Those that the query asks for.
    pub(crate) windows: Vec<Window>,
}

impl Survey {
    pub(crate) fn of(query: &Query, records: &Records) -> Result<Self> {
        let asks_for = |by| query.by.contains(&by) || query.filters.contains_key(&by);
        if !(query.limits || asks_for(By::Repo) || asks_for(By::Pr)) {
            return Ok(Self::default());
        }
        let (mut clues, mut readings) =
            (repositories::Clues::default(), Readings::kept_in(records));
        records.each_batch(&Query { trials: true, ..Query::default() }, |sessions| {
            for session in &sessions {
                clues.add(session);
                if query.limits {
                    readings.add(session);
                    readings.add_requests(session);
                }
            }
            Ok(())
        })?;
        let windows = if query.limits { readings.windows(query) } else { Vec::new() };
        Ok(Self { repositories: clues.finish(), windows })
    }
}
