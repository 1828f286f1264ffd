//! URLs as people and models type them, and as we record them.

use regex::regex;
use url::Url;

use crate::text::redact;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum BadUrl {
    #[error("only http and https URLs are opened, not {0}:")]
    Scheme(String),
    #[error("that is not a web address ({0}); give one such as https://example.com/")]
    Malformed(String),
}

/// Parses a web address, supplying a missing scheme. The result starts with `http`, so no program
/// can take it for a flag or a path.
pub(crate) fn parse(typed: &str) -> Result<Url, BadUrl> {
    let schemeless = regex!(r"^(localhost|\[[\da-fA-F:.]+\]|\w[\w-]*(\.[\w-]+)+)(:\d+)?([/?#]|$)");
    let typed = typed.trim();
    let malformed = |error: url::ParseError| BadUrl::Malformed(error.to_string());
    if schemeless.is_match(typed) {
        let plain = Url::parse(&format!("http://{typed}")).map_err(malformed)?;
        let secure = Url::parse(&format!("https://{typed}")).map_err(malformed)?;
        return Ok(if super::is_private_host(&plain) { plain } else { secure });
    }
    let url = Url::parse(typed).map_err(malformed)?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        other => Err(BadUrl::Scheme(other.to_owned())),
    }
}

/// `host:port`, with the scheme's port where none is given.
pub(crate) fn authority(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(0))
}

/// The `http://` twin of an `https://` address.
pub(super) fn without_tls(url: &Url) -> Option<Url> {
    Url::parse(&format!("http:{}", url.as_str().strip_prefix("https:")?)).ok()
}

/// A URL as the ledger keeps it: without login, query or fragment, any of which may hold a key or
/// a typed password.
pub(crate) fn for_ledger(typed: &str) -> Option<String> {
    let url = parse(typed).ok()?;
    // The path may hold another URL, as that of an archive does.
    Some(format!("{}{:.2000}", url.origin().ascii_serialization(), redact(url.path())))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_missing_scheme_is_supplied() {
        assert_eq!(parse(" example.com/a ").unwrap().as_str(), "https://example.com/a");
        assert_eq!(parse("localhost:8080").unwrap().as_str(), "http://localhost:8080/");
    }

    #[test]
    fn flags_paths_and_other_schemes_are_no_urls() {
        for typed in ["-Kfile.txt", "/etc/hosts", "file:///etc/hosts", "LYNXCFG:", "data:,x", ""] {
            assert!(parse(typed).is_err(), "{typed}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn whatever_parses_starts_with_http(typed in "[-a-z./:@ \\[\\]0-9é]{0,24}") {
            if let Ok(url) = parse(&typed) {
                prop_assert!(url.as_str().starts_with("http"));
            }
        }
    }
}
