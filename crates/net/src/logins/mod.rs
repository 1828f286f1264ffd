//! The cookies and headers that the proxy adds to requests for their own hosts.

mod cookie_file;
mod jar;
mod sources;

use hyper::header::{COOKIE, HeaderMap, HeaderName, HeaderValue, ORIGIN, REFERER, SET_COOKIE};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use url::Url;

use super::AllowedHost;
use super::masking::{HiddenFrom, Masker};
use super::message::{RequestKind, WholeRequest, header};
use base::address::is_private_host;
use base::text::secrets::Found;
use jar::{Jar, cookie_pairs};

pub(super) use jar::set_cookies;
pub use sources::LoginSources;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Logins {
    cookies: Jar,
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
        self.cookies.covers(url) || self.headers.iter().any(|header| header.is_sent_to(url))
    }

    /// Why this host would show what it shows to anybody, if the user meant to be logged in to it.
    pub(super) fn lost(&self, url: &Url) -> Option<String> {
        self.cookies.lost_login(url).filter(|_| !self.headers.iter().any(|it| it.is_sent_to(url)))
    }

    /// What to tell the user of the cookies that have expired, if any has.
    pub(super) fn expiry_notice(&self) -> Option<String> {
        let expired = self.cookies.expired(None);
        (!expired.is_empty()).then(|| jar::expiry_notice(&expired))
    }

    /// Adds the logins for a request's host, and tells the masker of each.
    pub(super) fn add_to(&self, request: &mut WholeRequest, masker: &Masker) {
        if self.is_forged(request) {
            return;
        }
        masker.restore(request);
        let WholeRequest { url, headers, .. } = request;
        let tools_own = header(headers, COOKIE).to_owned();
        let tool_has = |name| cookie_pairs(&tools_own).any(|(own, _)| own == name);
        // A script may have changed a setting since we gave it to the browser.
        let sent = self.cookies.sent_to(url).into_iter().filter(|it| {
            let is_setting = it.http_only() != Some(true)
                && !Found::new(it.name(), it.value_trimmed()).is_credential();
            !(is_setting && tool_has(it.name()))
        });
        let mut cookies = Vec::from_iter(sent.map(|it| it.name_value()));
        let learn = |found: Found| masker.learn(&found, HiddenFrom::ToolsToo, Some(url));
        for HostHeader { name, value, .. } in self.headers.iter().filter(|it| it.is_sent_to(url)) {
            if COOKIE == name.as_str() {
                cookies.extend(cookie_pairs(value));
            } else if let (Ok(parsed), Ok(sent)) = (name.parse::<HeaderName>(), value.parse()) {
                Found::new(name, value).parts().into_iter().for_each(learn);
                headers.insert(parsed, sent);
            }
        }
        // A page may repeat a cookie that is for another path.
        let given = self.cookies.given_for(url).map(|it| it.name_value());
        let all = given.chain(cookies.iter().copied()).unique();
        all.flat_map(|(name, value)| Found::new(name, value.trim_matches('"')).with_contents())
            .for_each(learn);
        if cookies.is_empty() {
            return;
        }
        let is_ours = |name| cookies.iter().any(|(ours, _)| *ours == name);
        let others = cookie_pairs(&tools_own).filter(|(name, _)| !is_ours(*name));
        let all = cookies.iter().copied().chain(others);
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

    /// Keeps the renewals of our cookies for the next request, and leaves in the response only
    /// those that a page may read. A browser that opens a page gets all such cookies that it lacks.
    pub(super) fn exchange_cookies(&mut self, request: &WholeRequest, response: &mut HeaderMap) {
        let is_readable = |cookie: &cookie_store::RawCookie| cookie.http_only() != Some(true);
        let mut withheld = Vec::new();
        for (line, cookie) in set_cookies(response) {
            if self.cookies.keep(&cookie, &request.url) && !is_readable(&cookie) {
                withheld.push(line.clone());
            }
        }
        let mut lines = Vec::new();
        if request.is_browsers_document() && !self.is_forged(request) {
            let in_browser = Vec::from_iter(cookie_pairs(header(&request.headers, COOKIE)));
            let ours = self.cookies.sent_to(&request.url);
            let lacking = ours.iter().filter(|it| !in_browser.iter().any(|(a, _)| *a == it.name()));
            let lacking = lacking.filter(|it| is_readable(it)).map(|it| it.to_string());
            lines.extend(lacking.filter_map(|line| HeaderValue::from_bytes(line.as_bytes()).ok()));
        }
        lines.extend(
            response.get_all(SET_COOKIE).iter().filter(|it| !withheld.contains(it)).cloned(),
        );
        response.remove(SET_COOKIE);
        lines.into_iter().for_each(|line| _ = response.append(SET_COOKIE, line));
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
