//! The cookies and headers that the proxy adds to requests for their own hosts.

mod cookies;
mod sources;

use hyper::header::{COOKIE, HeaderMap, HeaderName, HeaderValue, ORIGIN, REFERER, SET_COOKIE};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use url::Url;

use super::masking::{HiddenFrom, Masker};
use super::message::{RequestKind, WholeRequest, header};
use super::{AllowedHost, is_private_host};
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

impl HostHeader {
    /// A link to `http://` must not send it over the internet in clear, unless its port asks for that.
    fn is_sent_to(&self, url: &Url) -> bool {
        let is_safe = url.scheme() == "https" || is_private_host(url);
        self.host.covers(url) && (is_safe || self.host.has_port())
    }
}

impl Logins {
    pub(super) fn is_empty(&self) -> bool {
        self.cookies.is_empty() && self.headers.is_empty()
    }

    /// Whether there is a login for some page of this host.
    pub(super) fn covers(&self, url: &Url) -> bool {
        self.cookies.iter().any(|cookie| cookie.is_for_host(url))
            || self.headers.iter().any(|header| header.is_sent_to(url))
    }

    /// Adds the logins for a request's host, and tells the masker of each.
    pub(super) fn add_to(&self, request: &mut WholeRequest, masker: &Masker) {
        if self.is_forged(request) {
            return;
        }
        let WholeRequest { url, headers, .. } = request;
        let sent = self.cookies.iter().filter(|cookie| cookie.is_sent_to(url));
        let mut cookies = Vec::from_iter(sent.map(|it| (it.name.as_str(), it.value.as_str())));
        for HostHeader { name, value, .. } in self.headers.iter().filter(|it| it.is_sent_to(url)) {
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
        cookies.iter().for_each(|cookie| masker.learn_cookie(*cookie, url));
        let is_ours = |name| cookies.iter().any(|(ours, _)| *ours == name);
        let tools_own = cookie_pairs(header(headers, COOKIE)).filter(|(name, _)| !is_ours(*name));
        let all = cookies.iter().copied().chain(tools_own);
        let line = all.map(|(name, value)| format!("{name}={value}")).join("; ");
        if let Ok(line) = HeaderValue::from_bytes(line.as_bytes()) {
            headers.insert(COOKIE, line);
        }
    }

    /// Whether a page of some other site made a browser send this. With the login it would act in
    /// the user's name. As under a browser's `SameSite=Lax`, such a page may still link to ours.
    fn is_forged(&self, WholeRequest { method, url, headers, .. }: &WholeRequest) -> bool {
        let is_link = method.is_safe() && RequestKind::of(url, headers, false) == RequestKind::Page;
        let initiators = [ORIGIN, REFERER].map(|name| header(headers, name));
        let is_ours =
            initiators.iter().any(|url| Url::parse(url).is_ok_and(|url| self.covers(&url)));
        let is_cross_site = match header(headers, "sec-fetch-site") {
            // Over plain HTTP a browser does not say.
            "" => initiators != ["", ""],
            site => site == "cross-site",
        };
        is_cross_site && !is_link && !is_ours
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

#[cfg(test)]
mod tests {
    use super::*;

    fn gets_login(host: &str, method: &str, url: &str, origin: Option<&'static str>) -> bool {
        let sources = LoginSources::from_flags(None, &[format!("{host}=X-Key: 123456")]).unwrap();
        let headers = origin.map(|origin| (ORIGIN, HeaderValue::from_static(origin)));
        let mut request = WholeRequest {
            method: method.parse().unwrap(),
            url: url.parse().unwrap(),
            headers: headers.into_iter().collect(),
            body: <_>::default(),
        };
        sources.load().unwrap().add_to(&mut request, &Masker::default());
        request.headers.contains_key("x-key")
    }

    #[test]
    fn a_header_crosses_the_internet_in_clear_only_to_a_port_that_it_names() {
        assert!(gets_login("example.com", "GET", "https://example.com/", None));
        assert!(!gets_login("example.com", "GET", "http://example.com/", None));
        assert!(gets_login("example.com:80", "GET", "http://example.com/", None));
        assert!(gets_login("wiki.lan", "GET", "http://wiki.lan/", None));
    }

    #[test]
    fn another_sites_form_gets_no_login_over_plain_http() {
        let post = |origin| gets_login("wiki.lan", "POST", "http://wiki.lan/delete", Some(origin));
        assert!(post("http://wiki.lan") && !post("http://example.com") && !post("null"));
    }
}
