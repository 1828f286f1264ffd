//! When two requests are the same.

use hyper::Method;
use itertools::Itertools;
use regex::bytes::{Captures, regex};
use sha2::{Digest, Sha256};
use url::{Position, Url};

use crate::text::fingerprint;

/// Hashes of a request's method, URL and body.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct RequestKey {
    /// Without the parameters that differ from one visit to the next.
    pub loose: u64,
    pub exact: u64,
}

impl RequestKey {
    /// `body` is a [`body_hash`].
    pub(super) fn of(method: &Method, url: &Url, body: &str) -> Self {
        let key = |query: &str| {
            let (origin, path) = (url.origin().ascii_serialization(), url.path());
            hash(&unescaped(&format!("{method} {origin}{path}{query} {body}")))
        };
        let lasting = url.query().unwrap_or_default().split('&').filter(|it| !is_volatile(it));
        Self {
            loose: key(&format!("?{}", lasting.sorted().join("&"))),
            exact: key(&url[Position::AfterPath..Position::AfterQuery]),
        }
    }
}

/// Empty for a request without a body.
pub(super) fn body_hash(body: &[u8]) -> String {
    if body.is_empty() { String::new() } else { fingerprint(body) }
}

pub(super) fn hash(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(Sha256::digest(bytes)[..8].try_into().expect("eight bytes"))
}

/// Whether a parameter only defeats a cache or tracks a visit. Any other may choose the content,
/// and a script that asks for `item?id=2` must not get `item?id=1`.
fn is_volatile(parameter: &str) -> bool {
    let volatile = regex::regex!(
        r"(?ix) ^(
            (_ | utm_\w+ | cb | cache[_-]?bust\w* | no[_-]?cache | rand | random | rnd | timestamp) = .*
            # From `Date.now()` or `Math.random()`, under a very short name or none.
          | ((t | ts | r | v | z) =)? (1[2-9]\d{8}(\d{3})? | 0\.\d{6,})
        )?$"
    );
    volatile.is_match(parameter)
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

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn another_id_is_never_the_same_resource(id in 0..2_000_000_000_000u64, name in "id|page|item|since") {
            let item = |id| key(&format!("a.example/item?{name}={id}")).loose;
            prop_assert_ne!(item(id), item(id + 1));
        }
    }
}
