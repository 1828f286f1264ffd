//! Questions about pages, and what it takes to get each one's answer.

use anyhow::Result;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::wcxb;

#[derive(Deserialize)]
pub(crate) struct Question {
    pub page: String,
    pub question: String,
    /// `None` if the page cannot answer it.
    #[serde(flatten)]
    answer: Option<Answer>,
}

/// A few words of the page. Only their number and a hash are kept, so that the file holds no text
/// of the page.
#[derive(Deserialize)]
struct Answer {
    words: usize,
    /// The start of the SHA-256 of the answer's lower-cased words, with a space between each two.
    hash: String,
}

pub(crate) fn load() -> Result<Vec<Question>> {
    Ok(include_str!("../questions.jsonl")
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<_, _>>()?)
}

impl Question {
    pub(crate) fn is_answerable(&self) -> bool {
        self.answer.is_some()
    }

    pub(crate) fn is_answered_by(&self, reply: &str) -> bool {
        let Some(answer) = &self.answer else { return false };
        let words = wcxb::words(&regex::regex!(r"\]\(\d+\)").replace_all(reply, "]"));
        let wanted =
            u32::from_str_radix(&answer.hash, 16).expect("it is hexadecimal").to_be_bytes();
        words.windows(answer.words).any(|span| Sha256::digest(span.join(" ")).starts_with(&wanted))
    }
}
