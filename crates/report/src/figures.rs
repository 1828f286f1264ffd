//! Numbers as reports print them. What was not measured is a dash, never 0.

use base::text::{Named, dollars_to, with_commas};
use base::tokens::Tokenizer;

pub(crate) const NONE: &str = "–";

/// Any of the functions below.
pub(crate) type Show = fn(Option<f64>) -> String;

pub fn tokens(number: Option<f64>) -> String {
    number.map_or(NONE.into(), |number| with_commas(number.round() as u64))
}

pub fn dollars(amount: Option<f64>) -> String {
    amount.map_or(NONE.into(), |usd| dollars_to(usd, if usd >= 10.0 { 2 } else { 4 }))
}

pub fn seconds(ms: Option<f64>) -> String {
    ms.map_or(NONE.into(), |ms| format!("{:.1} s", ms / 1000.0))
}

pub(crate) fn tenths(number: Option<f64>) -> String {
    number.map_or(NONE.into(), |number| format!("{number:.1}"))
}

pub(crate) fn percent(share: Option<f64>) -> String {
    share.map_or(NONE.into(), |share| format!("{:.1}%", share * 100.0))
}

/// A multiple, to two or three significant digits.
pub(crate) fn times(ratio: Option<f64>) -> String {
    ratio.map_or(NONE.into(), |ratio| format!("{ratio:.*}×", if ratio < 0.1 { 3 } else { 2 }))
}

pub(crate) fn size(bytes: Option<f64>) -> String {
    bytes.map_or(NONE.into(), |bytes| {
        if bytes < 1e6 {
            format!("{:.1} kB", bytes / 1e3)
        } else {
            format!("{:.1} MB", bytes / 1e6)
        }
    })
}

/// "12 ± 2 (10 to 14)": the mean, the sample standard deviation and the range, or a lone value.
pub(crate) fn spread(values: &[f64], show: fn(Option<f64>) -> String) -> String {
    let mean = show(super::stats::mean(values.iter().copied()));
    let Some(deviation) = super::stats::deviation(values) else { return mean };
    let [least, most] = [f64::min, f64::max].map(|pick| show(values.iter().copied().reduce(pick)));
    format!("{mean} ± {} ({least} to {most})", show(Some(deviation)))
}

/// "counted with o200k", or "estimated with claude".
pub(crate) fn counted_with(tokenizer: Tokenizer) -> String {
    let how = if tokenizer.is_estimate() { "estimated" } else { "counted" };
    format!("{how} with {}", tokenizer.name())
}
