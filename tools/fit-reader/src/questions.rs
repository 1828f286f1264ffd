//! Questions about pages, and what it takes to get each one's answer.

use anyhow::Result;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::wcxb;

/// The answer is a few words of the page. Only their number and a hash are kept, so that the file
/// holds no text of the page.
#[derive(Deserialize)]
pub(crate) struct Question {
    pub page: String,
    pub question: String,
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
    pub(crate) fn is_answered_by(&self, reply: &str) -> bool {
        let words = wcxb::words(&regex::regex!(r"\]\(\d+\)").replace_all(reply, "]"));
        let wanted = u32::from_str_radix(&self.hash, 16).expect("it is hexadecimal").to_be_bytes();
        words.windows(self.words).any(|span| Sha256::digest(span.join(" ")).starts_with(&wanted))
    }
}
