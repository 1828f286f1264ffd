//! What a right answer must hold, and finding it in a text.

use regex::regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use crate::text::{is_unspaced, squeeze};

/// One thing that an answer must hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, try_from = "Value")]
#[schemars(!try_from)]
pub enum Fact {
    Words(String),
    Any { any: Vec<String> },
    Near { number: f64, tolerance: f64 },
}

impl TryFrom<Value> for Fact {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let words =
            |value: &Value| crate::config::text(value).ok().filter(|text| !normal(text).is_empty());
        let number =
            |key| words(value.get(key)?)?.parse::<f64>().ok().filter(|number| number.is_finite());
        let any = || {
            let any: Vec<String> =
                value.get("any")?.as_array()?.iter().map(words).collect::<Option<_>>()?;
            (!any.is_empty()).then_some(Fact::Any { any })
        };
        let near = || {
            Some(Fact::Near { number: number("number")?, tolerance: number("tolerance")?.abs() })
        };
        // As a JSON number, 189.50 has lost its zero.
        if value.is_f64()
            && let Some(number) = value.as_f64()
        {
            return Ok(Fact::Near { number, tolerance: 0.0 });
        }
        words(&value).map(Fact::Words).or_else(any).or_else(near).ok_or_else(|| {
            format!(r#"expected some text, {{"any": [..]}} or {{"number": N, "tolerance": N}}, found {value}"#)
        })
    }
}

/// A text, made ready for finding facts in it.
pub struct Haystack(String);

impl Haystack {
    pub fn new(text: &str) -> Self {
        Self(normal(text))
    }

    /// The wording in which the text holds the fact, if it does.
    pub fn find(&self, fact: &Fact) -> Option<String> {
        let numbers = regex!(r"(?:\B-)?\b\d+(?:\.\d+)?");
        match fact {
            Fact::Words(words) => self.holds(words).then(|| words.clone()),
            Fact::Any { any } => any.iter().find(|words| self.holds(words)).cloned(),
            Fact::Near { number, tolerance } => {
                let near = |found: &&str| {
                    found.parse().is_ok_and(|found: f64| (found - number).abs() <= tolerance + 1e-9)
                };
                numbers.find_iter(&self.0).map(|found| found.as_str()).find(near).map(str::to_owned)
            }
        }
    }

    pub fn holds_all(&self, facts: &[Fact]) -> bool {
        facts.iter().all(|fact| self.find(fact).is_some())
    }

    pub fn holds(&self, words: &str) -> bool {
        let words = normal(words);
        let mut from = 0;
        while let Some(at) =
            self.0.get(from..).and_then(|rest| rest.find(&words)).map(|at| from + at)
        {
            let (before, after) = (&self.0[..at], &self.0[at + words.len()..]);
            if !joined(words.chars().next(), before.chars().rev())
                && !joined(words.chars().next_back(), after.chars())
            {
                return !words.is_empty();
            }
            from = self.0.ceil_char_boundary(at + 1);
        }
        false
    }
}

/// Whether the word that ends in `edge` goes on: "12" is not whole in "123", nor in "12.5".
fn joined(edge: Option<char>, mut beyond: impl Iterator<Item = char>) -> bool {
    let spaced = |c: char| c.is_alphanumeric() && !is_unspaced(c);
    match (edge, beyond.next()) {
        (Some(edge), Some('.' | ',')) => {
            edge.is_ascii_digit() && beyond.next().is_some_and(|c| c.is_ascii_digit())
        }
        (Some(edge), Some(next)) => spaced(edge) && spaced(next),
        _ => false,
    }
}

/// Evens out case, accents, spacing, typographic marks, Markdown emphasis and thousands separators.
fn normal(text: &str) -> String {
    let plain = text.nfc().flat_map(char::to_lowercase).filter_map(|c| match c {
        '*' | '`' | '\u{ad}' | '\u{200b}' => None,
        '‘' | '’' => Some('\''),
        '“' | '”' => Some('"'),
        '\u{2010}'..='\u{2015}' | '−' => Some('-'),
        other => Some(other),
    });
    let plain = squeeze(&plain.collect::<String>());
    regex!(r"\b\d{1,3}(,\d{3})+\b")
        .replace_all(&plain, |number: &regex::Captures| number[0].replace(',', ""))
        .into_owned()
}

/// One field that does not hold what it should.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, derive_more::Display)]
#[display("{fault}: {record} {id} has {field} {found}, not {expected}")]
pub struct Difference {
    pub fault: Fault,
    /// `customer`, `order` or `review`.
    pub record: String,
    pub id: u32,
    pub field: String,
    pub expected: serde_json::Value,
    pub found: serde_json::Value,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema, derive_more::Display,
)]
#[display(rename_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Fault {
    /// The task asked for a change here.
    Missing,
    /// It asked for none.
    Collateral,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_accent_matches_however_it_is_encoded() {
        assert!(Haystack::new("der Bäcker").holds("Ba\u{308}cker"));
    }

    #[test]
    fn only_whole_words_and_whole_numbers_count() {
        for (text, words, holds) in [
            ("It is **MIT**.", "mit", true),
            ("Please submit", "MIT", false),
            ("12.", "12", true),
            ("12.5 or 3.12 or 1,212 or 123", "12", false),
            ("48,213 stars", "48213", true),
            ("48213 stars", "48,213", true),
            ("close: $187.40", "187.40", true),
            ("it’s a long\n  title", "It's a long title", true),
            ("C++ it is", "C++", true),
            ("首都は東京です", "東京", true),
            ("ba a a", "a a", true),
        ] {
            assert_eq!(Haystack::new(text).holds(words), holds, "{words} in {text}");
        }
    }

    #[test]
    fn a_number_may_be_near() {
        let fact = Fact::Near { number: 1_187.399_993, tolerance: 0.01 };
        assert_eq!(Haystack::new("closed at $1,187.40.").find(&fact).as_deref(), Some("1187.40"));
        assert_eq!(Haystack::new("closed at 1187.5, or -1187.4").find(&fact), None);
        assert!(
            Haystack::new("189.50")
                .holds_all(&[Fact::try_from(serde_json::json!(189.50)).unwrap()])
        );
    }

    #[test]
    fn a_fact_that_everything_would_hold_is_rejected() {
        for value in
            [serde_json::json!(" "), serde_json::json!({"any": []}), serde_json::json!(true)]
        {
            assert!(Fact::try_from(value).is_err());
        }
    }

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn words_are_found_apart_and_not_inside_others(words in "[a-zé0-9]{1,6}( [a-z0-9]{1,6}){0,2}") {
            let (apart, inside) = (format!("(so: {words}!)"), format!("X{words}X"));
            prop_assert!(Haystack::new(&apart).holds(&words));
            prop_assert!(!Haystack::new(&inside).holds(&words));
        }
    }
}
