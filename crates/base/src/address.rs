//! URLs as people and models type them and as we record them, and which hosts are private.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use regex::regex;
use url::{Host, Url};

use crate::text::redact;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadUrl {
    #[error("only http and https URLs are opened, not {0}:")]
    Scheme(String),
    #[error("that is not a web address such as https://example.com/ ({0})")]
    Malformed(String),
}

/// Parses a web address, supplying a missing scheme. The result starts with `http`, so no program
/// can take it for a flag or a path.
pub fn parse(typed: &str) -> Result<Url, BadUrl> {
    let schemeless = regex!(r"^(localhost|\[[\da-fA-F:.]+\]|\w[\w-]*(\.[\w-]+)+)(:\d+)?([/?#]|$)");
    let typed = typed.trim();
    let malformed = |error: url::ParseError| BadUrl::Malformed(error.to_string());
    if schemeless.is_match(typed) {
        let plain = Url::parse(&format!("http://{typed}")).map_err(malformed)?;
        let secure = Url::parse(&format!("https://{typed}")).map_err(malformed)?;
        return Ok(if is_private_host(&plain) { plain } else { secure });
    }
    let url = Url::parse(typed).map_err(malformed)?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        other => Err(BadUrl::Scheme(other.to_owned())),
    }
}

/// `host:port`, with the scheme's port where none is given.
pub fn authority(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(0))
}

/// The `http://` twin of an `https://` address.
pub fn without_tls(url: &Url) -> Option<Url> {
    Url::parse(&format!("http:{}", url.as_str().strip_prefix("https:")?)).ok()
}

/// A URL as the ledger keeps it: without login, query or fragment, any of which may hold a key or
/// a typed password.
pub fn for_ledger(typed: &str) -> Option<String> {
    let url = parse(typed).ok()?;
    // The path may hold another URL, as that of an archive does.
    Some(format!("{}{:.2000}", url.origin().ascii_serialization(), redact(url.path())))
}

/// Whether the host is private by its spelling alone.
pub fn is_private_host(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => !is_public_v4(address),
        Some(Host::Ipv6(address)) => !is_public_v6(address),
        Some(Host::Domain(name)) => match name.trim_end_matches('.').rsplit_once('.') {
            Some((_, suffix)) => {
                matches!(
                    suffix,
                    "localhost"
                        | "local"
                        | "localdomain"
                        | "internal"
                        | "lan"
                        | "home"
                        | "corp"
                        | "arpa"
                )
            }
            None => true,
        },
        None => true,
    }
}

pub fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let reserved = matches!(
        address.octets(),
        [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
    );
    !(reserved
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let v4 = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address inside them.
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => is_public_v4(v4(high, low)),
        [0x2001, 0 | 0xdb8, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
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
        #![proptest_config(testing::seeded())]
        #[test]
        fn an_ipv6_wrapping_changes_nothing(bits: u32) {
            let address = Ipv4Addr::from(bits);
            prop_assert_eq!(is_public_v4(address), is_public_v6(address.to_ipv6_mapped()));
        }

        #[test]
        fn whatever_parses_starts_with_http(typed in "[-a-z./:@ \\[\\]0-9é]{0,24}") {
            if let Ok(url) = parse(&typed) {
                prop_assert!(url.as_str().starts_with("http"));
            }
        }
    }
}
