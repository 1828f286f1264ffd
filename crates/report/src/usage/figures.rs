//! Dollars, shares, counts and names as the report on usage prints them.

use itertools::Itertools;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::figures::{NONE, percent};
use base::text::{dollars_to, short_count, with_commas};
use usage::accounting::Amount;
use usage::summary::{SessionRow, Summary};

/// Prints the parts of one bill, all with the same decimals so that they line up.
#[derive(Clone, Copy)]
pub(super) struct Figures {
    bill: Amount,
}

impl Figures {
    pub(super) fn of(summary: &Summary) -> Self {
        Self::within(summary.whole)
    }

    pub(super) fn within(bill: Amount) -> Self {
        Self { bill }
    }

    pub(super) fn dollars(self, usd: f64) -> String {
        dollars_to(usd, if self.bill.usd < 1.0 { 4 } else { 2 })
    }

    pub(super) fn signed(self, usd: f64) -> String {
        format!("{}{}", if usd < 0.0 { "-" } else { "" }, self.dollars(usd.abs()))
    }

    /// A saving, from its `least` if that is another sum. A loss has a minus.
    pub(super) fn range(self, least: Option<f64>, most: f64) -> String {
        let signed = |usd: f64| match with_commas(usd.abs().round() as u64) {
            _ if most < 10.0 => self.signed(usd),
            dollars if usd <= -0.5 => format!("-${dollars}"),
            dollars => format!("${dollars}"),
        };
        match least.filter(|least| signed(*least) != signed(most)) {
            Some(least) => format!("{} to {}", signed(least), signed(most)),
            None => self.dollars(most),
        }
    }

    pub(super) fn cost(self, amount: Amount) -> String {
        known_usd(amount)
            .map_or(NONE.into(), |usd| format!("{}{}", at_least(amount), self.dollars(usd)))
    }

    /// Dollars, or tokens where nothing at all has a price.
    pub(super) fn size(self, amount: Amount) -> f64 {
        if self.has_prices() { amount.usd } else { amount.billed as f64 }
    }

    pub(super) fn has_prices(self) -> bool {
        self.bill.usd > 0.0
    }

    /// Of the bill's [size](Self::size).
    pub(super) fn share(self, amount: Amount) -> Option<f64> {
        let is_known = known_usd(amount).is_some() || !self.has_prices();
        is_known.then(|| self.size(amount) / self.size(self.bill).max(f64::MIN_POSITIVE))
    }

    pub(super) fn percent(self, amount: Amount) -> String {
        percent(self.share(amount))
    }

    pub(super) fn percent_of(self, usd: f64) -> String {
        percent(self.has_prices().then(|| usd / self.bill.usd))
    }
}

/// `None` if none of the tokens has a price.
pub(super) fn known_usd(amount: Amount) -> Option<f64> {
    (amount.unpriced == 0 || amount.is_partly_priced()).then_some(amount.usd)
}

pub(super) fn is_lower_bound(amount: Amount) -> bool {
    amount.lower_bound || amount.unpriced > 0
}

pub(super) fn at_least(amount: Amount) -> &'static str {
    if is_lower_bound(amount) { "≥" } else { "" }
}

pub(super) fn about(estimated: bool, tokens: u64) -> String {
    format!("{}{}", if estimated { "~" } else { "" }, short_count(tokens))
}

/// In local time.
pub(super) fn date(at: Timestamp) -> String {
    TimeZone::system().to_datetime(at).date().to_string()
}

/// Enough for `--session`. Codex's ids begin with the time, so eight characters are too few.
pub(super) fn short_id(id: &str) -> String {
    format!("{id:.13}")
}

/// To the minute, in local time.
pub(super) fn time(at: Timestamp) -> String {
    TimeZone::system().to_datetime(at).strftime("%Y-%m-%d %H:%M").to_string()
}

/// "5h", "7d".
pub(super) fn length(minutes: u64) -> String {
    const DAY: u64 = 24 * 60;
    match minutes {
        DAY.. => format!("{}d", (minutes + DAY / 2) / DAY),
        60.. => format!("{}h", (minutes + 30) / 60),
        _ => format!("{minutes}m"),
    }
}

/// One from an export has its person too.
pub(super) fn title(session: &SessionRow) -> String {
    session.person.iter().cloned().chain([session.label()]).join(" ")
}
