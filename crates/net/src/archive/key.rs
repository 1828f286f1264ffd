//! When two requests are the same.

use bstr::ByteSlice;
use hyper::Method;
use hyper::header::{CONTENT_TYPE, HeaderMap};
use itertools::Itertools;
use jiff::Timestamp;
use regex::bytes::{Captures, regex};
use sha2::{Digest, Sha256};
use url::{Position, Url};

use crate::message::header;
use base::text::secrets::{Found, SecretKind, mask_urls};
use base::text::{REDACTED, content_type, fingerprint};

/// A script's `Date.now()` is at most so many seconds old when its request reaches us.
const JUST_NOW: u64 = 600;

/// Hashes of a request's method, URL and body. A secret and its stand-in give the same ones.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct RequestKey {
    /// As `keyless`, and without the parameters that may differ from one visit to the next.
    pub loose: u64,
    /// Whichever API key it was made with.
    pub keyless: u64,
    pub exact: u64,
}

impl RequestKey {
    /// `body` is a [`body_hash`].
    pub(super) fn of(method: &Method, url: &Url, body: &str) -> Self {
        let origin = url.origin().ascii_serialization();
        let key = |target: &str| hash(&unescaped(&format!("{method} {origin}{target} {body}")));
        let target = &url[Position::BeforePath..Position::AfterQuery];
        let keyless = mask_urls(target, |secret| match secret.kind() {
            Some(SecretKind::ApiKey) => REDACTED.into(),
            _ => secret.stand_in(),
        });
        let (path, query) = keyless.split_once('?').unwrap_or((&keyless, ""));
        let lasting = query.split('&').filter(|it| !is_volatile(it) && time_in(it).is_none());
        Self {
            loose: key(&format!("{path}?{}", lasting.sorted().join("&"))),
            keyless: key(&keyless),
            exact: key(&mask_urls(target, Found::stand_in)),
        }
    }
}

/// Whether a URL names a time other than the present. That chooses the content, where the present
/// only defeats a cache.
pub(super) fn names_another_time(url: &Url, now: Timestamp) -> bool {
    let mut times = url.query().unwrap_or_default().split('&').filter_map(time_in);
    times.any(|second| second.abs_diff(now.as_second()) > JUST_NOW)
}

/// Empty for a request without a body.
///
/// It leaves out what a replay cannot repeat: the random boundary between the parts of a form, and
/// the fields that log in. Recordings store this hash, so that list of fields must stay as it is.
pub(super) fn body_hash(body: &[u8], headers: &HeaderMap) -> String {
    let logs_in = regex!(
        r#"(?ix-u) ( (?: pass(?:word|wd|phrase|code) | (?:\b|_)(?:pass|pwd?) | secret | api[_-]?key
            | (?:access|refresh|auth|authenticity|[cx]srf\w*)[_-]?token )
          (?: _?confirm\w* | \d )? (?:%5D|\])? )
          (?: (=) [^&\s"]+ | ("\s*:\s*") (?:[^"\\]|\\.)+ | ("\r\n\r\n) [^\r\n]+ )"#
    );
    let content_type = content_type(header(headers, CONTENT_TYPE));
    let body = match content_type.as_ref().and_then(|it| it.get_param(mime::BOUNDARY)) {
        Some(boundary) => &body.replace(boundary.as_str(), ""),
        None => body,
    };
    let blanked = logs_in.replace_all(body, format!("$1$2$3${{4}}{REDACTED}").as_bytes());
    if body.is_empty() { String::new() } else { fingerprint(&blanked) }
}

pub(super) fn hash(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(Sha256::digest(bytes)[..8].try_into().expect("eight bytes"))
}

/// Whether a parameter only defeats a cache or tracks a visit. Any other may choose the content,
/// and a script that asks for `item?id=2` must not get `item?id=1`.
fn is_volatile(parameter: &str) -> bool {
    let volatile = regex::regex!(
        r"(?ix) ^(
            (_ | utm_\w+ | cache[_-]?bust\w* | no[_-]?cache) = .*
          | (cb | rand | random | rnd) = \d{5,}
            # From `Math.random()`, under a very short name or none.
          | ((cb | rand | random | rnd | t | ts | r | v | z) =)? 0\.\d{6,}
        )?$"
    );
    volatile.is_match(parameter)
}

/// The second that a parameter holds, if it may be from `Date.now()`.
fn time_in(parameter: &str) -> Option<i64> {
    let time = regex::regex!(r"(?i)^(?:(?:_?t|_?ts|r|v|z|timestamp)=)?([12]\d{9})(?:\d{3})?$");
    time.captures(parameter)?[1].parse().ok()
}

/// Tools differ in which characters they escape. Only an escaped delimiter changes the meaning.
fn unescaped(text: &str) -> Vec<u8> {
    let unescape = |escape: &Captures| {
        let byte = Vec::from_iter(percent_encoding::percent_decode(&escape[0]));
        if b"/?&=+;#% ".contains(&byte[0]) { escape[0].to_ascii_uppercase() } else { byte }
    };
    regex!("%[[:xdigit:]]{2}").replace_all(text.as_bytes(), unescape).into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn key(url: &str) -> RequestKey {
        RequestKey::of(&Method::GET, &format!("https://{url}").parse().unwrap(), "")
    }

    #[test]
    fn spelling_changes_no_key_and_a_cache_buster_only_the_exact_one() {
        assert_eq!(key("me@A.example:443/%7eann|x?q=%c3%a9#top"), key("a.example/~ann%7Cx?q=é"));
        assert_ne!(key("a.example/a%2Fb").loose, key("a.example/a/b").loose);
        let plain = key("a.example/app.js?a=1&b=2");
        for busted in ["b=2&a=1", "a=1&b=2&_=7", "t=1767000000000&a=1&b=2", "a=1&b=2&0.8123456"] {
            let busted = key(&format!("a.example/app.js?{busted}"));
            assert!(busted.loose == plain.loose && busted.exact != plain.exact);
        }
    }

    #[test]
    fn only_the_present_time_is_a_cache_buster() {
        let now = Timestamp::from_second(1_767_000_000).unwrap();
        let chooses =
            |query| names_another_time(&format!("http://a/?{query}").parse().unwrap(), now);
        assert!(!chooses("timestamp=1766999990123") && chooses("timestamp=1766900000"));
        for [a, b] in [["timestamp=2026-01-01", "timestamp=2026-06-30"], ["random=1", "random=2"]] {
            assert_ne!(key(&format!("a/?{a}")).loose, key(&format!("a/?{b}")).loose);
        }
    }

    #[test]
    fn a_body_has_the_hash_that_version_1_gave_it() {
        let hash = |body: &str| body_hash(body.as_bytes(), &HeaderMap::new());
        for (sent, hashed) in [
            (
                "user=ann&user%5Bpassword%5D=x&token=t",
                "user=ann&user%5Bpassword%5D=REDACTED&token=t",
            ),
            (r#"{"csrfToken": "a\"b", "q": "x"}"#, r#"{"csrfToken": "REDACTED", "q": "x"}"#),
            ("name=\"pwd\"\r\n\r\nx\r\n--", "name=\"pwd\"\r\n\r\nREDACTED\r\n--"),
        ] {
            assert_eq!(hash(sent), fingerprint(hashed.as_bytes()));
        }
    }

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn another_id_is_never_the_same_resource(id in 0..2_000_000_000_000u64, name in "id|page|item|since") {
            let item = |id| key(&format!("a.example/item?{name}={id}")).loose;
            prop_assert_ne!(item(id), item(id + 1));
        }
    }
}
