//! A client may delete the sessions that have not been written to for some weeks. A period that
//! reaches back further has lost some of its cost, and would make any later one look like a rise.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::Period;
use crate::sessions::{ClientRef, Outline};

/// What is left of the sessions of each agent that deletes them: how long it keeps them, and when
/// each ended.
#[derive(Default)]
pub(crate) struct Survivors {
    clients: BTreeMap<&'static str, (ClientRef, SignedDuration, Vec<Timestamp>)>,
    /// The days on which the history was brought up to date, in order.
    pub looks: Vec<Timestamp>,
}

impl Survivors {
    pub(super) fn add(&mut self, session: &Outline, keeps: SignedDuration) {
        let (.., ends) =
            self.clients.entry(session.client.id).or_insert((session.client, keeps, Vec::new()));
        ends.extend(session.span.map(|(_, last)| last));
    }

    /// Goes back from `end` through the looks, for as long as no session can have come and gone
    /// between two of them. The history has all that was on disk at the one where that stops.
    fn first_of_looks(&self, end: Timestamp, keeps: SignedDuration) -> Timestamp {
        let earlier = self.looks.iter().rev().filter(|look| **look < end);
        earlier.fold(
            end,
            |first, look| if first.duration_since(*look) <= keeps { *look } else { first },
        )
    }

    /// The time before which a client has deleted its sessions, if the period reaches back to there.
    pub(super) fn deleted_before(&self, period: Period) -> Option<(Timestamp, ClientRef)> {
        let since = period.since?;
        let cutoff = |(client, keeps, ends): &(ClientRef, SignedDuration, Vec<Timestamp>)| {
            // The agent cleans up when it runs.
            let cutoff = self.first_of_looks(*ends.iter().max()?, *keeps).checked_sub(*keeps);
            let cutoff = cutoff.ok().filter(|cutoff| since < *cutoff)?;
            // Files that are not cleaned up, as in a backup, have survivors well before the cutoff.
            // A stray one just before it, or from years ago, proves nothing.
            let half = cutoff.duration_since(since) / 2;
            let is_spared = ends.iter().any(|end| end.duration_since(since).abs() < half);
            (!is_spared).then_some((cutoff, *client))
        };
        self.clients.values().filter_map(cutoff).max_by_key(|(cutoff, _)| *cutoff)
    }
}
