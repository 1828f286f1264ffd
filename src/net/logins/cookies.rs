//! Cookies, from a `cookies.txt` or from the storage state that Playwright saves.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hyper::header::HeaderValue;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::config;
use crate::files::read_text;
use crate::net::is_private_host;
use crate::net::tls::bare_host;

/// The fields are named as Playwright names them.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cookie {
    pub name: String,
    pub value: String,
    /// With a dot in front, it covers the subdomains too.
    domain: String,
    #[serde(default)]
    path: String,
    #[serde(default)]
    secure: bool,
    /// In seconds since 1970. Zero or less is never.
    #[serde(default, alias = "expirationDate")]
    expires: f64,
}

impl Cookie {
    pub(super) fn is_for_host(&self, url: &Url) -> bool {
        let (host, domain) = (bare_host(url), self.domain.to_ascii_lowercase());
        host == domain.trim_matches(['.', '[', ']'])
            || domain.starts_with('.') && host.ends_with(&domain)
    }

    pub(super) fn is_sent_to(&self, url: &Url) -> bool {
        let below = url.path().strip_prefix(&self.path);
        let on_path = below.is_some_and(|rest| {
            rest.is_empty() || rest.starts_with('/') || self.path.ends_with('/')
        });
        // As in a browser, the machine itself counts as secure.
        let is_local =
            is_private_host(url) && matches!(bare_host(url), "localhost" | "127.0.0.1" | "::1");
        self.is_for_host(url) && on_path && (!self.secure || url.scheme() == "https" || is_local)
    }

    fn has_expired(&self) -> bool {
        self.expires > 0.0 && self.expires < jiff::Timestamp::now().as_second() as f64
    }
}

/// The cookies in a file that have not expired. No error quotes the file, since it is all secrets.
pub(super) fn read(path: &Path) -> Result<Vec<Cookie>> {
    parse(&read_text(path)?).with_context(|| path.display().to_string())
}

fn parse(text: &str) -> Result<Vec<Cookie>> {
    let is_json = text.lines().any(|line| line.trim_start().starts_with(['{', '[']));
    let mut cookies = if is_json { from_json(text)? } else { from_lines(text)? };
    ensure!(!cookies.is_empty(), "there are no cookies");
    cookies.retain(|cookie| !cookie.has_expired());
    ensure!(!cookies.is_empty(), "every cookie has expired; log in again and save them anew");
    for Cookie { name, value, .. } in &cookies {
        let is_valid = HeaderValue::from_bytes(format!("{name}={value}").as_bytes()).is_ok();
        ensure!(is_valid, "the cookie {name:?} holds a control character");
    }
    // A browser sends the cookies with longer paths first.
    cookies.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
    Ok(cookies)
}

/// Playwright's `{"cookies": [...]}`, or the bare list that browser extensions export.
fn from_json(text: &str) -> Result<Vec<Cookie>> {
    let state = config::parse_json(text)?;
    let list = state.get("cookies").unwrap_or(&state).as_array();
    let cookie = |(value, number): (&Value, usize)| {
        let mut fields = value.as_object().cloned().unwrap_or_default();
        fields.retain(|_, value| !value.is_null());
        serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| {
            match error.path().iter().next() {
                Some(field) => anyhow::anyhow!("cookie {number}: `{field}` has the wrong type"),
                None => anyhow::anyhow!("cookie {number}: {error}"),
            }
        })
    };
    list.context("there is no list of `cookies`")?.iter().zip(1..).map(cookie).collect()
}

fn from_lines(text: &str) -> Result<Vec<Cookie>> {
    let numbered = text.lines().zip(1..);
    let lines =
        numbered.flat_map(|(line, number)| line.split('\r').map(move |line| (line, number)));
    let mut cookies = Vec::new();
    for (line, number) in lines {
        // curl marks a cookie that scripts cannot read with what looks like a comment.
        let line = line.trim().trim_start_matches("#HttpOnly_");
        if !line.is_empty() && !line.starts_with('#') {
            cookies.push(from_line(line).with_context(|| format!("line {number}"))?);
        }
    }
    Ok(cookies)
}

/// An editor may have turned the tabs into spaces, and trimmed an empty value away.
fn from_line(line: &str) -> Result<Cookie> {
    let fields = regex::regex!(
        r"(?i)^(\S+)\s+(true|false)\s+(/\S*)\s+(true|false)\s+(-?[\d.]*)\s+(\S+)\s*(.*)$"
    );
    let Some(found) = fields.captures(line) else {
        bail!(
            "expected the seven fields of a cookies.txt: domain, TRUE or FALSE, path, TRUE or FALSE, expiry, name and value"
        );
    };
    let [domain, subdomains, path, secure, expires, name, value] = found.extract().1;
    let dot =
        if subdomains.eq_ignore_ascii_case("true") && !domain.starts_with('.') { "." } else { "" };
    Ok(Cookie {
        name: name.to_owned(),
        value: value.to_owned(),
        domain: format!("{dot}{domain}"),
        path: path.to_owned(),
        secure: secure.eq_ignore_ascii_case("true"),
        expires: expires.parse().unwrap_or(0.0),
    })
}

/// The names and values in a `Cookie` header.
pub(in crate::net) fn cookie_pairs(header: &str) -> impl Iterator<Item = (&str, &str)> {
    header.split(';').filter_map(|pair| pair.trim().split_once('='))
}

/// The name and the value in a `Set-Cookie` header.
pub(in crate::net) fn set_cookie_pair(header: &str) -> Option<(&str, &str)> {
    cookie_pairs(header.split(';').next()?).next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_goes_only_to_its_domain_path_and_scheme() {
        let file = "example.com\tFALSE\t/\tFALSE\t0\thost\t1\n\
                    #HttpOnly_.example.com\tTRUE\t/app\tTRUE\t0\twide\t2\n\
                    example.com\tFALSE\t/\tFALSE\t1\texpired\t3\n";
        let sent = |url: &str| {
            let cookies = parse(file).unwrap().into_iter();
            Vec::from_iter(
                cookies.filter(|it| it.is_sent_to(&url.parse().unwrap())).map(|it| it.name),
            )
        };
        assert_eq!(sent("https://example.com/app/x"), ["wide", "host"]);
        assert_eq!(sent("https://www.example.com/app"), ["wide"]);
        assert_eq!(sent("http://example.com/app"), ["host"]);
        assert_eq!(sent("https://example.com/apple"), ["host"]);
        assert!(sent("https://notexample.com/app").is_empty());
        assert!(sent("https://example.com.other.org/app").is_empty());
    }
}
