//! The user's cookies, kept as a browser would keep them (RFC 6265).
//!
//! A tool has a jar of its own, for the cookies that sites give to it. This one keeps every cookie
//! that has the name of one of the user's, so that the two can be told apart in a request.

use std::collections::BTreeSet;

use cookie_store::{Cookie, CookieStore, RawCookie};
use hyper::header::{HeaderMap, HeaderValue, SET_COOKIE};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use url::Url;

use base::text::secrets::Found;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Cookie<'static>>", into = "Vec<Cookie<'static>>")]
pub(super) struct Jar {
    /// As they were in the file.
    given: Vec<Cookie<'static>>,
    /// As the sites have renewed and deleted them since.
    store: CookieStore,
}

impl From<Vec<Cookie<'static>>> for Jar {
    fn from(given: Vec<Cookie<'static>>) -> Self {
        let cookies = given.iter().cloned().map(Ok::<_, std::convert::Infallible>);
        let Ok(store) = CookieStore::from_cookies(cookies, false);
        Self { given, store }
    }
}

impl From<Jar> for Vec<Cookie<'static>> {
    fn from(jar: Jar) -> Self {
        jar.given
    }
}

impl Jar {
    pub(super) fn is_empty(&self) -> bool {
        self.given.is_empty()
    }

    pub(super) fn has_expired(&self) -> bool {
        !self.is_empty() && self.given.iter().all(Cookie::is_expired)
    }

    /// The cookies that the user gave for some page of this host.
    pub(super) fn given_for(&self, url: &Url) -> impl Iterator<Item = &Cookie<'static>> {
        self.given.iter().filter(|cookie| cookie.domain.matches(url))
    }

    pub(super) fn covers(&self, url: &Url) -> bool {
        self.given_for(url).next().is_some()
    }

    /// In the order in which a browser sends them: longer paths first.
    pub(super) fn sent_to(&self, url: &Url) -> Vec<&Cookie<'static>> {
        let mut cookies = self.store.matches(url);
        cookies.sort_by_key(|it| (std::cmp::Reverse(it.path.len()), it.name()));
        cookies
    }

    /// Takes in a `Set-Cookie` if it is this jar's to keep, and says whether it is.
    pub(super) fn keep(&mut self, cookie: &RawCookie, url: &Url) -> bool {
        let is_ours = self.given_for(url).any(|given| given.name() == cookie.name());
        if is_ours {
            // A cookie for another domain is ignored, as is the deletion of one that is not there.
            let _ = self.store.insert_raw(cookie, url);
        }
        is_ours
    }

    /// The cookies that have expired, and would have logged the user in, as `name (host)`. With a
    /// `url`, only those of its host that it has not renewed.
    pub(super) fn expired(&self, url: Option<&Url>) -> BTreeSet<String> {
        let is_renewed = |old: &Cookie| {
            self.store.iter_unexpired().any(|it| it.name() == old.name() && it.domain == old.domain)
        };
        let matters = |it: &Cookie| {
            let found = Found::new(it.name(), it.value());
            found.kind().is_some() || found.is_credential() || self.has_expired()
        };
        let of_host = self.given.iter().filter(|it| url.is_none_or(|url| it.domain.matches(url)));
        let expired = of_host.filter(|it| it.is_expired() && matters(it) && !is_renewed(it));
        expired.map(|it| format!("{} ({})", it.name(), String::from(&it.domain))).collect()
    }

    /// Why this host cannot be logged in to, if all its cookies have expired.
    pub(super) fn lost_login(&self, url: &Url) -> Option<String> {
        if self.store.iter_unexpired().any(|cookie| cookie.domain.matches(url)) {
            return None;
        }
        let expired = self.expired(Some(url));
        (!expired.is_empty()).then(|| expiry_notice(&expired))
    }
}

pub(super) fn expiry_notice(expired: &BTreeSet<String>) -> String {
    let more = if expired.len() > 5 { " and more" } else { "" };
    let names = expired.iter().take(5).join(", ");
    format!("these cookies have expired: {names}{more}; log in again and save them anew")
}

/// The names and values in a `Cookie` header.
pub(super) fn cookie_pairs(header: &str) -> impl Iterator<Item = (&str, &str)> {
    header.split(';').filter_map(|pair| pair.trim().split_once('='))
}

/// The `Set-Cookie` headers that can be read, each with its cookie.
pub(crate) fn set_cookies(
    headers: &HeaderMap,
) -> impl Iterator<Item = (&HeaderValue, RawCookie<'_>)> {
    let parsed = |line| Some((line, RawCookie::parse(HeaderValue::to_str(line).ok()?).ok()?));
    headers.get_all(SET_COOKIE).into_iter().filter_map(parsed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_goes_only_to_its_domain_path_and_scheme() {
        let file = "example.com\tFALSE\t/\tFALSE\t0\thost\t1\n\
                    #HttpOnly_.Example.com\tTRUE\t/app\tTRUE\t0\twide\t2\n\
                    example.com\tFALSE\t/\tFALSE\t1\texpired\t3\n\
                    ::1\tFALSE\t/\tFALSE\t99999999999999999\tsix\t4\n";
        let jar = Jar::from(super::super::cookie_file::parse(file).unwrap());
        let jar: Jar = serde_json::from_str(&serde_json::to_string(&jar).unwrap()).unwrap();
        let sent = |url: &str| {
            Vec::from_iter(jar.sent_to(&url.parse().unwrap()).iter().map(|it| it.name()))
        };
        assert_eq!(sent("https://example.com/app/x"), ["wide", "host"]);
        assert_eq!(sent("https://www.example.com/app"), ["wide"]);
        assert_eq!(sent("http://example.com/app"), ["host"]);
        assert_eq!(sent("https://example.com/apple"), ["host"]);
        assert_eq!(sent("http://[::1]:3000/"), ["six"]);
        assert!(sent("https://notexample.com/app").is_empty());
        assert!(sent("https://example.com.other.org/app").is_empty());
    }
}
