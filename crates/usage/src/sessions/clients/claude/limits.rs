//! The message with which Claude Code says that a plan's limit was hit, such as
//! "You've hit your weekly limit · resets Jul 9 at 5pm (Europe/Zurich)".

use jiff::civil::Time;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use regex::regex;

use crate::sessions::Quota;

pub(super) const FIVE_HOURS: u64 = 5 * 60;
pub(super) const WEEK: u64 = 7 * 24 * 60;

/// `None` for any other error, such as a server that is busy.
pub(super) fn refusal(text: &str, at: Timestamp) -> Option<Quota> {
    let said = regex!(
        r"^(?:You.ve (?:hit|reached) your ([\w' -]*?) ?limit|([\w -]*?) ?[Ll]imit reached|You.re out of (.*?usage))"
    );
    let which = said.captures(text)?.iter().skip(1).flatten().next()?.as_str().to_lowercase();
    let (window_minutes, pool) = match which.as_str() {
        "session" | "5-hour" => (Some(FIVE_HOURS), None),
        "weekly" => (Some(WEEK), None),
        "" | "usage" | "claude ai usage" | "claude usage" => (None, None),
        "rate" | "context" | "fast" => return None,
        _ => match which.strip_suffix(" weekly") {
            Some(model) => (Some(WEEK), Some(model.into())),
            None => (None, Some(which)),
        },
    };
    let (resets_at, said) = (reset(text, at), Some((at, at)));
    Some(Quota { window_minutes, pool, used_percent: None, refused: true, resets_at, said })
}

/// The first moment after `at` that fits the text.
fn reset(text: &str, at: Timestamp) -> Option<Timestamp> {
    if let Some(seconds) = regex!(r"(?-u)\|(\d{10})$").captures(text) {
        return Timestamp::from_second(seconds[1].parse().ok()?).ok();
    }
    let when = regex!(
        r"resets (?:at )?(?<day>[A-Z][a-z]{2} \d+)?(?:, \d{4})?(?:,| at)? ?(?<hour>\d+)(?::(?<minute>\d\d))?\s?(?<half>[ap])m(?: \((?<zone>[^)]+)\))?"
    );
    let when = when.captures(text)?;
    let part = |name| when.name(name).map(|it| it.as_str());
    let zone = part("zone").map_or(Ok(TimeZone::system()), TimeZone::get).ok()?;
    let hour = when["hour"].parse::<i8>().ok()? % 12 + if &when["half"] == "p" { 12 } else { 0 };
    let time = Time::new(hour, part("minute").unwrap_or("0").parse().ok()?, 0, 0).ok()?;
    let days = zone.to_datetime(at).date().series(1.day()).take(366);
    days.filter(|day| part("day").is_none_or(|named| day.strftime("%b %-d").to_string() == named))
        .filter_map(|day| zone.to_timestamp(day.to_datetime(time)).ok())
        .find(|moment| *moment > at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_gives_its_window_and_its_reset_only_as_far_as_it_names_them() {
        let at = "2026-12-30T22:10:00Z".parse().unwrap();
        let read = |text| {
            refusal(text, at).map(|it| (it.window_minutes, it.resets_at.map(|at| at.to_string())))
        };
        for (text, window, resets) in [
            (
                "You've hit your weekly limit · resets Jan 2 at 5pm (Europe/Zurich)",
                Some(WEEK),
                Some("2027-01-02T16:00:00Z"),
            ),
            (
                "You've hit your session limit · resets 12:30am (UTC)",
                Some(FIVE_HOURS),
                Some("2026-12-31T00:30:00Z"),
            ),
            (
                "You've hit your limit · resets 12pm (Asia/Tokyo)",
                None,
                Some("2026-12-31T03:00:00Z"),
            ),
            (
                "Opus weekly limit reached ∙ resets Jan 3, 2027, 1am (UTC)",
                Some(WEEK),
                Some("2027-01-03T01:00:00Z"),
            ),
            ("Claude AI usage limit reached|1798675200", None, Some("2026-12-31T00:00:00Z")),
            ("You've hit your monthly spend limit. Ask your admin.", None, None),
        ] {
            assert_eq!(read(text), Some((window, resets.map(String::from))), "{text}");
        }
        for other in
            ["API Error: Rate limit reached", "Rate limit reached", "No response requested."]
        {
            assert_eq!(read(other), None);
        }
    }
}
