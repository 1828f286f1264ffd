//! The times that `--since` and `--until` take, and the periods of `--month` and `--compare`.

use anyhow::{Context, Result, ensure};
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};
use usage::Period;

pub(super) fn since(text: &str) -> Result<Timestamp> {
    whole_day(text).map_or_else(|| moment(text), midnight)
}

/// The first moment that is not counted.
pub(super) fn until(text: &str) -> Result<Timestamp> {
    whole_day(text).map_or_else(|| moment(text), |day| midnight(day.tomorrow()?))
}

pub(super) fn month(text: &str) -> Result<Period> {
    let first = whole_day(&format!("{text}-01")).context("expected a month such as 2026-12")?;
    Ok(Period {
        since: Some(midnight(first)?),
        before: Some(midnight(first.last_of_month().tomorrow()?)?),
    })
}

pub(super) fn period(text: &str) -> Result<Period> {
    let (from, to) = match text.split_once("..") {
        Some(ends) => ends,
        None if whole_day(text).is_some() => (text, text),
        None => {
            return month(text)
                .ok()
                .context("expected a month such as 2026-11, a day, or 2026-11-01..2026-11-15");
        }
    };
    let (since, before) = (since(from.trim())?, until(to.trim())?);
    ensure!(since < before, "it ends before it begins");
    Ok(Period { since: Some(since), before: Some(before) })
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
