//! A stretch of time, and the one that it is compared with.

use jiff::civil::Time;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

#[derive(Debug, Clone, Copy, Default, serde::Serialize)]
pub struct Period {
    pub since: Option<Timestamp>,
    /// The first moment that is not counted.
    pub before: Option<Timestamp>,
}

impl Period {
    pub(super) fn covers(self, at: Option<Timestamp>) -> bool {
        self.since.is_none_or(|since| at.is_some_and(|at| at >= since))
            && self.before.is_none_or(|before| at.is_some_and(|at| at < before))
    }

    pub(super) fn meets(self, span: Option<(Timestamp, Timestamp)>) -> bool {
        self.since.is_none_or(|since| span.is_some_and(|(_, last)| last >= since))
            && self.before.is_none_or(|before| span.is_some_and(|(first, _)| first < before))
    }

    /// The period that ends where this one begins: as many calendar months, or else as long a time.
    pub fn previous(self, now: Timestamp) -> Option<Self> {
        let (since, zone) = (self.since?, TimeZone::system());
        let start = match self.months() {
            Some(months) => {
                zone.to_timestamp(zone.to_datetime(since).checked_sub(months.months()).ok()?)
            }
            None => {
                since.checked_sub(self.before.map_or(now, |it| it.min(now)).duration_since(since))
            }
        };
        Some(Self { since: Some(start.ok().filter(|start| *start < since)?), before: Some(since) })
    }

    /// How many whole calendar months it is, if it is that.
    pub fn months(self) -> Option<i32> {
        let month = |at: Option<Timestamp>| {
            let local = TimeZone::system().to_datetime(at?);
            let begins_month = local.day() == 1 && local.time() == Time::midnight();
            begins_month.then(|| i32::from(local.year()) * 12 + i32::from(local.month()))
        };
        Some(month(self.before)? - month(self.since)?)
    }
}
