//! A client may delete the sessions that have not been written to for some weeks. A period that
//! reaches back further has lost some of its cost, and would make any later one look like a rise.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::Period;
use crate::sessions::{ClientRef, Session};

/// What is left of the sessions of each agent that deletes them: how long it keeps them, and when
/// each ended.
#[derive(Default)]
pub(super) struct Survivors(BTreeMap<&'static str, (ClientRef, SignedDuration, Vec<Timestamp>)>);

impl Survivors {
    pub(super) fn add(&mut self, session: &Session, keeps: SignedDuration) {
        let (.., ends) =
            self.0.entry(session.client.id).or_insert((session.client, keeps, Vec::new()));
        ends.extend(session.requests.iter().filter_map(|request| request.at).max());
    }

    /// The time before which a client has deleted its sessions, if the period reaches back to there.
    pub(super) fn deleted_before(&self, period: Period) -> Option<(Timestamp, ClientRef)> {
        let since = period.since?;
        let cutoff = |(client, keeps, ends): &(ClientRef, SignedDuration, Vec<Timestamp>)| {
            // The agent cleans up when it runs.
            let cutoff = ends.iter().max()?.checked_sub(*keeps).ok().filter(|it| since < *it)?;
            // Files that are not cleaned up, as in a backup, have survivors well before the cutoff.
            // A stray one just before it, or from years ago, proves nothing.
            let half = cutoff.duration_since(since) / 2;
            let is_spared = ends.iter().any(|end| end.duration_since(since).abs() < half);
            (!is_spared).then_some((cutoff, *client))
        };
        self.0.values().filter_map(cutoff).max_by_key(|(cutoff, _)| *cutoff)
    }
}
