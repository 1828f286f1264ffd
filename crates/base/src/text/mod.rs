//! Small things that every layer does with text.

use serde::Serialize;

pub mod secrets;

pub use secrets::{REDACTED, Secrets, redact, redact_command, redact_record, redact_text};

/// An enum's variant by the name that files and flags give it.
pub trait Named: Serialize + Sized {
    fn name(self) -> &'static str {
        serde_variant::to_variant_name(&self).expect("only enums are named")
    }
}

/// One line, with single spaces.
pub fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// At most `width` characters of a text, on one line.
pub fn shortened(text: &str, width: usize) -> String {
    let text = squeeze(text);
    if text.chars().count() <= width { text } else { format!("{text:.*}…", width - 1) }
}

/// Whether a character belongs to a script that is written without spaces between words.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{0e00}'..='\u{0eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// One line with nothing that a terminal would obey, or that would reorder the text around it.
pub fn inert(text: &str) -> String {
    let active =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    squeeze(text).replace(active, "\u{fffd}")
}

/// "1,234,567".
pub fn with_commas(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(|group| String::from_utf8_lossy(group));
    groups.collect::<Vec<_>>().join(",")
}

/// "950", "7.1k", "1.2M".
pub fn short_count(number: u64) -> String {
    let (unit, letter) = match number {
        ..1000 => return number.to_string(),
        1000..999_500 => (1e3, 'k'),
        999_500..999_500_000 => (1e6, 'M'),
        _ => (1e9, 'B'),
    };
    let count = number as f64 / unit;
    // A tenth of a billion tokens is too much money to round away.
    let decimals = if letter == 'B' { 2 } else { usize::from(count < 99.95) };
    let digits = format!("{count:.decimals$}");
    format!("{}{letter}", digits.trim_end_matches(".0"))
}

/// "$1,463.76", with so many decimals.
pub fn dollars_to(usd: f64, decimals: usize) -> String {
    let digits = format!("{:.decimals$}", usd.abs());
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let whole = whole.parse().map_or(whole.to_owned(), with_commas);
    format!("{}${whole}.{fraction}", if usd < 0.0 { "-" } else { "" })
}

/// Dollars in a sentence: to the cent, unless that would show nothing.
pub fn money(usd: f64) -> String {
    dollars_to(usd, if usd != 0.0 && usd.abs() < 0.01 { 4 } else { 2 })
}

/// "1 task", "2 tasks".
pub fn plural(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", with_commas(number as u64), if number == 1 { "" } else { "s" })
}

/// JSON in which half an emoji, as JavaScript writes it where it has cut a text, is a whole character.
pub fn without_surrogates(json: &[u8]) -> std::borrow::Cow<'_, [u8]> {
    regex::bytes::regex!(r"(?i-u)\\ud[89a-f][0-9a-f]{2}").replace_all(json, br"\ufffd")
}

/// A `Content-Type`, as far as it is well-formed: sites add stray spaces and broken parameters.
pub fn content_type(header: &str) -> Option<mime::Mime> {
    let parts = Vec::from_iter(header.split([';', ',']).map(str::trim).take(8));
    (1..=parts.len()).rev().find_map(|count| parts[..count].join("; ").parse().ok())
}

/// `text/html`, from `Text/HTML; charset=utf-8`. Empty if the header names no type.
pub fn media_type(header: &str) -> String {
    content_type(header).map(|it| it.essence_str().to_owned()).unwrap_or_default()
}

/// A short fingerprint, to tell apart the versions of a task, a skill or any other text.
pub fn fingerprint(content: &[u8]) -> String {
    sha256(content)[..12].to_owned()
}

pub fn sha256(content: &[u8]) -> String {
    use sha2::Digest;
    hex(&sha2::Sha256::digest(content))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn grouping_keeps_the_number(number: u64, shift in 0..64u32) {
            let printed = super::with_commas(number >> shift);
            prop_assert_eq!(printed.replace(',', "").parse::<u64>().unwrap(), number >> shift);
            prop_assert!(printed.split(',').skip(1).all(|group| group.len() == 3));
        }
    }
}
