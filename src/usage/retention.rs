//! Claude Code deletes the sessions that have not been written to for some weeks. A period that
//! reaches back further has lost some of its cost, and would make any later one look like a rise.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{Found, Period};

/// A cleanup does not run to the minute.
const DAY: SignedDuration = SignedDuration::from_hours(24);

/// What is left of the sessions of each agent that deletes them.
#[derive(Default)]
pub(super) struct Survivors(BTreeMap<&'static str, Span>);

struct Span {
    keeps: SignedDuration,
    /// The newest request. The agent cleans up when it runs, so this is when it last did.
    last_run: Timestamp,
    /// Of the session that ended first, and of the file that was written first.
    first_end: Timestamp,
    first_written: Timestamp,
}

impl Survivors {
    pub(super) fn add(&mut self, found: &Found, keeps: SignedDuration) {
        let Some(end) = found.session.requests.iter().filter_map(|it| it.at).max() else { return };
        let written = Timestamp::try_from(found.source.modified).unwrap_or(end);
        let only = Span { keeps, last_run: end, first_end: end, first_written: written };
        let span = self.0.entry(found.source.format.agent()).or_insert(only);
        span.last_run = span.last_run.max(end);
        span.first_end = span.first_end.min(end);
        span.first_written = span.first_written.min(written);
    }

    /// The time before which sessions have been deleted, if the period reaches back to there.
    pub(super) fn deleted_before(&self, period: Period) -> Option<Timestamp> {
        let since = period.since?;
        let cutoff = |span: &Span| {
            let cutoff = span.last_run.checked_sub(span.keeps).ok()?;
            // An older survivor shows that these files are not cleaned up, as in a backup.
            let is_spared = cutoff.duration_since(span.first_written) > DAY
                || span.first_end.duration_since(since) < DAY;
            (since < cutoff && !is_spared).then_some(cutoff)
        };
        self.0.values().filter_map(cutoff).max()
    }
}
