//! The cookies and headers that the proxy adds to requests for their own hosts.

mod cookies;
mod sources;

use hyper::header::{COOKIE, HeaderMap, HeaderName, HeaderValue, ORIGIN, REFERER, SET_COOKIE};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use url::Url;

use super::AllowedHost;
use super::masking::{HiddenFrom, Masker};
use super::message::{WholeRequest, header};
use cookies::Cookie;

pub(super) use cookies::{cookie_pairs, set_cookie_pair};
pub(crate) use sources::LoginSources;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Logins {
    cookies: Vec<Cookie>,
    headers: Vec<HostHeader>,
}

#[derive(Clone, Serialize, Deserialize)]
struct HostHeader {
    host: AllowedHost,
    name: String,
    value: String,
}

impl Logins {
    pub(super) fn is_empty(&self) -> bool {
        self.cookies.is_empty() && self.headers.is_empty()
    }

    /// Whether there is a login for some page of this host.
    pub(super) fn covers(&self, url: &Url) -> bool {
        self.cookies.iter().any(|cookie| cookie.is_for_host(url))
            || self.headers.iter().any(|header| header.host.covers(url))
    }

    /// Adds the logins for a request's host, and tells the masker of each.
    pub(super) fn add_to(&self, request: &mut WholeRequest, masker: &Masker) {
        if self.is_forged(request) {
            return;
        }
        let WholeRequest { url, headers, .. } = request;
        let sent = self.cookies.iter().filter(|cookie| cookie.is_sent_to(url));
        let mut cookies = Vec::from_iter(sent.map(|it| (it.name.as_str(), it.value.as_str())));
        for HostHeader { name, value, .. } in self.headers.iter().filter(|it| it.host.covers(url)) {
            if COOKIE == name.as_str() {
                cookies.extend(cookie_pairs(value));
            } else if let (Ok(name), Ok(parsed)) = (name.parse::<HeaderName>(), value.parse()) {
                masker.learn_credentials(value, HiddenFrom::ToolsToo);
                headers.insert(name, parsed);
            }
        }
        if cookies.is_empty() {
            return;
        }
        cookies.iter().for_each(|cookie| masker.learn_cookie(*cookie));
        let is_ours = |name| cookies.iter().any(|(ours, _)| *ours == name);
        let tools_own = cookie_pairs(header(headers, COOKIE)).filter(|(name, _)| !is_ours(*name));
        let all = cookies.iter().copied().chain(tools_own);
        let line = all.map(|(name, value)| format!("{name}={value}")).join("; ");
        if let Ok(line) = HeaderValue::from_str(&line) {
            headers.insert(COOKIE, line);
        }
    }

    /// Whether a page of some other site made a browser send this. With the login it would act in
    /// the user's name. As under a browser's `SameSite=Lax`, such a page may still link to ours.
    fn is_forged(&self, WholeRequest { method, headers, .. }: &WholeRequest) -> bool {
        let is_link = method.is_safe() && header(headers, "sec-fetch-dest") == "document";
        let mut initiators = [ORIGIN, REFERER].into_iter().map(|name| header(headers, name));
        let is_ours = initiators.any(|url| Url::parse(url).is_ok_and(|url| self.covers(&url)));
        header(headers, "sec-fetch-site") == "cross-site" && !is_link && !is_ours
    }

    /// Takes the renewals of our cookies out of a response, and keeps them for the next request.
    pub(super) fn take_renewals(&mut self, url: &Url, headers: &mut HeaderMap) {
        let lines = Vec::from_iter(headers.get_all(SET_COOKIE).iter().cloned());
        headers.remove(SET_COOKIE);
        for line in lines {
            let ours = line.to_str().ok().and_then(set_cookie_pair).and_then(|(name, value)| {
                let is_it = |cookie: &&mut Cookie| cookie.name == name && cookie.is_for_host(url);
                Some((self.cookies.iter_mut().find(is_it)?, value))
            });
            match ours {
                Some((cookie, value)) => value.clone_into(&mut cookie.value),
                None => drop(headers.append(SET_COOKIE, line)),
            }
        }
    }
}
