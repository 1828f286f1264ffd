//! Tells from a stored result whether the client cut it. Each mark counts only in the place where
//! its client puts it, since a page may quote one.

use regex::bytes::regex;

/// How far from the start or the end a notice lies at most.
const EDGE: usize = 300;

pub(super) fn is_cut(json: &str) -> bool {
    let at_start = regex!(
        r#""(<persisted-output>|Warning: truncated output \(|Error: result \([^)]*\) exceeds maximum allowed tokens)"#
    );
    let at_end = regex!(r"\[OUTPUT TRUNCATED - exceeded");
    let in_middle =
        regex!(r" (tokens|chars) truncated(…|\\u2026)| (characters|lines) truncated\] \.\.\.");
    let json = json.as_bytes();
    let length = json.len();
    let middle = &json[length / 3..length - length / 3];
    // One word is found much faster than the whole pattern, and few results have it.
    let has_mark = || regex!("truncated").is_match(middle) && in_middle.is_match(middle);
    at_start.is_match(&json[..length.min(EDGE)])
        || at_end.is_match(&json[length.saturating_sub(2 * EDGE)..])
        || (length > 2 * EDGE && has_mark())
}
