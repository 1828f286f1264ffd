//! The times that `--since` and `--until` take.

use anyhow::{Context, Result, ensure};
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

pub(super) fn since(text: &str) -> Result<Timestamp> {
    whole_day(text).map_or_else(|| moment(text), midnight)
}

/// The first moment that is not counted.
pub(super) fn until(text: &str) -> Result<Timestamp> {
    whole_day(text).map_or_else(|| moment(text), |day| midnight(day.tomorrow()?))
}

/// The parser of dates also takes one with a time, and drops that.
fn whole_day(text: &str) -> Option<Date> {
    text.parse().ok().filter(|_| !text.contains(['T', 't', ' ']))
}

/// A date with a time, which is local unless it has an offset, or else an age.
fn moment(text: &str) -> Result<Timestamp> {
    if let Ok(at) = text.parse().or_else(|_| text.parse().map(|at: ZonedDateTime| at.timestamp())) {
        return Ok(at);
    }
    if let Ok(local) = text.parse::<DateTime>() {
        return Ok(local.to_zoned_datetime(TimeZone::system())?.timestamp());
    }
    let is_ambiguous = regex::regex!(r"\d ?[mM]$").is_match(text);
    ensure!(!is_ambiguous, "write `mo` for months, or `min` for minutes");
    // `13:53` would be read as so many hours and minutes ago.
    let span =
        text.parse::<Span>().ok().filter(|_| !text.contains(':')).context(
            "expected a date such as 2026-12-01 or 2026-12-01T13:53, or an age such as 7d",
        )?;
    Ok(ZonedDateTime::now().checked_sub(span.abs())?.timestamp())
}

fn midnight(day: Date) -> Result<Timestamp> {
    Ok(day.to_zoned_datetime(TimeZone::system())?.timestamp())
}
