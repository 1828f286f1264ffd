//! A client may delete the sessions that have not been written to for some weeks. A period that
//! reaches back further has lost some of its cost, and would make any later one look like a rise.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::Period;
use crate::sessions::Session;

/// What is left of the sessions of each agent that deletes them: how long it keeps them, and when
/// each ended.
#[derive(Default)]
pub(super) struct Survivors(BTreeMap<&'static str, (SignedDuration, Vec<Timestamp>)>);

impl Survivors {
    pub(super) fn add(&mut self, session: &Session, keeps: SignedDuration) {
        let (_, ends) = self.0.entry(session.client.id).or_insert((keeps, Vec::new()));
        ends.extend(session.requests.iter().filter_map(|request| request.at).max());
    }

    /// The time before which sessions have been deleted, if the period reaches back to there.
    pub(super) fn deleted_before(&self, period: Period) -> Option<Timestamp> {
        let since = period.since?;
        let cutoff = |(keeps, ends): &(SignedDuration, Vec<Timestamp>)| {
            // The agent cleans up when it runs.
            let cutoff = ends.iter().max()?.checked_sub(*keeps).ok().filter(|it| since < *it)?;
            // Files that are not cleaned up, as in a backup, have survivors well before the cutoff.
            // A stray one just before it, or from years ago, proves nothing.
            let half = cutoff.duration_since(since) / 2;
            let is_spared = ends.iter().any(|end| end.duration_since(since).abs() < half);
            (!is_spared).then_some(cutoff)
        };
        self.0.values().filter_map(cutoff).max()
    }
}
