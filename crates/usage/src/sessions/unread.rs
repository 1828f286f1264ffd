//! Telling a session in a format that we do not read from a file that holds none. The first leaves
//! a gap in the bill, and so is named.

use std::path::Path;

use regex::regex;

use super::{Listing, Session, database, lines};

/// How far into a file a sign is looked for. A system prompt may come before the first response.
const SEARCHED: u64 = 256 << 10;

/// For a file that no source has claimed, and that begins with `start`.
pub(super) fn looks_like_session(file: &Path, start: &str) -> bool {
    if database::is_database(start) {
        let is_of_messages =
            |name: &String| regex!("message|transcript|conversation").is_match(name);
        let tables = database::open(file).and_then(|it| database::tables(&it));
        // One that is damaged may be a client's.
        return tables.map_or(true, |names| names.iter().any(is_of_messages));
    }
    lines::start_of(file, SEARCHED).is_ok_and(|text| has_counts(&text) || has_responses(&text))
}

/// Whether a source made nothing of a file that has more in it. Some formats are near enough to
/// another's to give a session with an id, and with no request.
pub(super) fn was_misread(session: &Session, listing: &Listing) -> bool {
    let is_bare = session.requests.is_empty() && session.checkpoints.is_empty();
    let has_more = |text: String| has_counts(&text) || session.id.is_none() && has_responses(&text);
    is_bare
        && session.failure.is_none()
        && database::log_of(listing.path()).is_none()
        && lines::start_of(listing.path(), SEARCHED).is_ok_and(has_more)
}

/// `"input_tokens": 12`, `"promptTokenCount": 12`, `"tokensIn": 12`, `"usage": {"input": 12` and the like.
fn has_counts(text: &str) -> bool {
    regex!(r#"(?i-u)"((input|output|prompt|completion)_?token(s|_?count)|tokens_?(in|out)|(usage|tokens)"\s*:\s*\{\s*"(input|output|total|cache_?read))"\s*:\s*[1-9]"#)
        .is_match(text)
}

fn has_responses(text: &str) -> bool {
    regex!(r#"(?-u)"(role|type)"\s*:\s*"assistant[".]"#).is_match(text)
}
