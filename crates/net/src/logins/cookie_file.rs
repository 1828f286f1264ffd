//! Cookies, from a `cookies.txt` or from the storage state that Playwright saves.

use std::net::Ipv6Addr;
use std::path::Path;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail, ensure};
use cookie_store::{Cookie, RawCookie};
use hyper::header::HeaderValue;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use base::config;
use base::files::read_text;

/// A cookie in a file. The fields are named as Playwright names them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedCookie {
    name: String,
    value: String,
    /// With a dot in front, it covers the subdomains too.
    domain: String,
    #[serde(default)]
    path: String,
    #[serde(default)]
    secure: bool,
    #[serde(default)]
    http_only: bool,
    /// In seconds since 1970. Zero or less is never.
    #[serde(default, alias = "expirationDate")]
    expires: f64,
}

impl SavedCookie {
    /// As its site once set it.
    fn into_cookie(self) -> Result<Cookie<'static>> {
        let Self { name, value, domain, path, secure, http_only, expires } = self;
        let is_valid = HeaderValue::from_bytes(format!("{name}={value}").as_bytes()).is_ok();
        ensure!(is_valid, "the cookie {name:?} holds a control character");
        let is_one_pair = !name.contains([';', '=']) && !value.contains(';');
        ensure!(is_one_pair, "the cookie {name:?} has `;` in it, or `=` in its name");
        let host = match domain.trim_matches(['.', '[', ']']) {
            address if address.parse::<Ipv6Addr>().is_ok() => format!("[{address}]"),
            name => name.to_owned(),
        };
        let bad_domain = || format!("the domain of the cookie {name:?} is no host name");
        let site = Url::parse(&format!("https://{host}/")).ok().with_context(bad_domain)?;
        // A date that no calendar holds, as when it is given in microseconds, is never reached.
        let expiry = Timestamp::from_second(expires as i64).ok().filter(|_| expires > 0.0);
        let expiry = expiry.map(|at| (UNIX_EPOCH + at.as_duration().unsigned_abs()).into());
        let mut cookie = RawCookie::build((name.clone(), value))
            .path(if path.is_empty() { "/".into() } else { path })
            .secure(secure)
            .http_only(http_only)
            .build();
        if domain.starts_with('.') {
            cookie.set_domain(site.host_str().unwrap_or_default().to_owned());
        }
        cookie.set_expires(expiry);
        Cookie::try_from_raw_cookie(&cookie, &site).ok().with_context(bad_domain)
    }
}

/// The cookies in a file, expired or not. No error quotes the file, since it is all secrets.
pub(super) fn read(path: &Path) -> Result<Vec<Cookie<'static>>> {
    parse(&read_text(path)?).with_context(|| path.display().to_string())
}

pub(super) fn parse(text: &str) -> Result<Vec<Cookie<'static>>> {
    let is_json = text.lines().any(|line| line.trim_start().starts_with(['{', '[']));
    let mut cookies = if is_json { from_json(text)? } else { from_lines(text)? };
    // A browser keeps a cookie without a name, which RFC 6265 ignores.
    cookies.retain(|cookie| !cookie.name.trim().is_empty());
    ensure!(!cookies.is_empty(), "there are no cookies");
    cookies.into_iter().map(SavedCookie::into_cookie).collect()
}

/// Playwright's `{"cookies": [...]}`, or the bare list that browser extensions export.
fn from_json(text: &str) -> Result<Vec<SavedCookie>> {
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

fn from_lines(text: &str) -> Result<Vec<SavedCookie>> {
    let numbered = text.lines().zip(1..);
    let lines =
        numbered.flat_map(|(line, number)| line.split('\r').map(move |line| (line, number)));
    let mut cookies = Vec::new();
    for (line, number) in lines {
        // curl marks a cookie that scripts cannot read with what looks like a comment.
        let marked = line.trim().strip_prefix("#HttpOnly_");
        let line = marked.unwrap_or(line.trim());
        if !line.is_empty() && !line.starts_with('#') {
            let cookie = from_line(line).with_context(|| format!("line {number}"))?;
            cookies.push(SavedCookie { http_only: marked.is_some(), ..cookie });
        }
    }
    Ok(cookies)
}

/// An editor may have turned the tabs into spaces, and trimmed an empty value away.
fn from_line(line: &str) -> Result<SavedCookie> {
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
    Ok(SavedCookie {
        http_only: false,
        name: name.to_owned(),
        value: value.to_owned(),
        domain: format!("{dot}{domain}"),
        path: path.to_owned(),
        secure: secure.eq_ignore_ascii_case("true"),
        expires: expires.parse().unwrap_or(0.0),
    })
}
