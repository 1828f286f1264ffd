//! Keeping the user's credentials out of what tools get, and out of a recording.
//!
//! A page is changed only where it repeats a credential of the user's, which is one of these:
//!
//! - a cookie or a header that the user gave us. Tools get its stand-in, and when they send that
//!   back to the site, in a link or a form, the site gets the credential again;
//! - a password that a tool posts, or a secret in an address that it was told to open;
//! - the session that a site hands out once the user is logged in to it.
//!
//! The last two are the tool's to use, and are kept from the recording alone. What a site gives to
//! anybody, such as a visitor's cookies or its own signed links, is no credential of the user's.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};

use axum::body::Bytes;
use bstr::ByteSlice;
use hyper::header::{
    AUTHORIZATION, CONTENT_LENGTH, COOKIE, HeaderMap, HeaderName, HeaderValue, REFERER, SET_COOKIE,
};
use parking_lot::{Mutex, RwLock};
use percent_encoding::percent_decode_str;
use url::{Position, Url, form_urlencoded};

use super::logins::set_cookies;
use super::message::{RequestKind, WholeRequest, WholeResponse, header};
use base::text::secrets::{Found, SecretKind, in_address, in_body, in_urls, mask_urls};
use base::text::{REDACTED, Secrets, media_type};

/// A site may renew a session with every response, so only this many are remembered.
const MOST_KNOWN: usize = 500;

/// Who is kept from a credential.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum HiddenFrom {
    Recording,
    ToolsToo,
}

#[derive(Default)]
pub(super) struct Masker {
    /// The most recently seen comes last.
    known: RwLock<VecDeque<Credential>>,
    /// The hosts to which a tool has sent a password.
    logged_in_by_tool: Mutex<HashSet<String>>,
    /// The [`core`] of each cookie that a site has set, and of each secret in the links of its pages.
    handed_out: Mutex<HashSet<String>>,
}

struct Credential {
    value: String,
    stand_in: String,
    spellings: Secrets,
    hidden_from: HiddenFrom,
    /// The hosts that have had it, and so may get it for its stand-in.
    hosts: HashSet<String>,
}

impl Masker {
    /// Remembers a value of the user's that `site` has had, if it could be a credential.
    pub(super) fn learn(&self, found: &Found, hidden_from: HiddenFrom, site: Option<&Url>) {
        let mut known = self.known.write();
        let place = known.iter().position(|it| it.value == found.value);
        let credential = place.and_then(|place| known.remove(place));
        let Some(mut credential) = credential.or_else(|| Credential::new(found)) else {
            return;
        };
        credential.hosts.extend(site.map(host));
        // A form has to repeat such a token, and alone it logs nobody in.
        if hidden_from > credential.hidden_from && found.kind() != Some(SecretKind::AntiForgery) {
            credential.hidden_from = hidden_from;
        }
        if known.len() == MOST_KNOWN {
            known.pop_front();
        }
        known.push_back(credential);
    }

    /// Learns what the user had a tool send. `has_login` is whether we log in to its site.
    pub(super) fn learn_request(&self, request: &WholeRequest, kind: RequestKind, has_login: bool) {
        let WholeRequest { url, headers, body, .. } = request;
        let mut sent = [in_address(url.as_str()), in_body(&body.to_str_lossy())].concat();
        for (name, value) in headers.iter().filter(|(name, _)| is_secret_header(name)) {
            // A browser's cookies all come from pages.
            if name != COOKIE || !request.is_browsers_document() {
                sent.extend(Found::new(name.as_str(), &value.as_bytes().to_str_lossy()).parts());
            }
        }
        if sent.iter().any(is_password) {
            self.logged_in_by_tool.lock().insert(host(url));
        }
        // Any other request is a page's doing, and has only what the site gave to that page.
        let is_typed = kind == RequestKind::Page && !headers.contains_key(REFERER);
        let is_logged_in = has_login || self.logged_in_by_tool.lock().contains(&host(url));
        let is_users = |it: &&Found| {
            is_password(it)
                || is_typed && !self.handed_out.lock().contains(core(&it.value))
                || is_logged_in && it.name == AUTHORIZATION.as_str()
        };
        sent.iter().filter(is_users).for_each(|it| self.learn(it, HiddenFrom::Recording, None));
    }

    /// Learns the session that a response hands to a user who is logged in, by us or by the tool.
    pub(super) fn learn_response(&self, url: &Url, response: &WholeResponse, has_login: bool) {
        if !has_login && !self.logged_in_by_tool.lock().contains(&host(url)) {
            return;
        }
        let hidden_from = if has_login { HiddenFrom::ToolsToo } else { HiddenFrom::Recording };
        for (_, cookie) in set_cookies(&response.headers) {
            let found = Found::new(cookie.name(), cookie.value_trimmed());
            // A script may need what it can read, and most such cookies hold settings.
            if found.kind().is_some() || cookie.http_only() == Some(true) {
                found.with_contents().iter().for_each(|it| self.learn(it, hidden_from, Some(url)));
            }
        }
        // A login often ends in a redirect to an address with its token. We can give a stand-in back
        // only to a site whose requests we read.
        if let Some(target) = response.redirect().and_then(|to| url.join(to).ok()) {
            let hidden_from =
                if host(&target) == host(url) { hidden_from } else { HiddenFrom::Recording };
            let tokens = in_address(target.as_str()).into_iter().filter(|it| !is_password(it));
            tokens.for_each(|token| self.learn(&token, hidden_from, Some(url)));
        }
        if media_type(response.content_type()).ends_with("json") {
            let logs_in = |it: &Found| {
                let name = it.name.to_ascii_lowercase().replace('_', "");
                it.kind() == Some(SecretKind::ApiKey)
                    || ["token", "idtoken", "authtoken", "jwt", "sessionid"].contains(&&*name)
            };
            let tokens = in_body(&response.body.to_str_lossy()).into_iter().filter(logs_in);
            tokens.for_each(|token| self.learn(&token, HiddenFrom::Recording, None));
        }
    }

    pub(super) fn mask(&self, bytes: Bytes, audience: HiddenFrom) -> Bytes {
        let known = self.known.read();
        let mut hidden = Vec::from_iter(known.iter().filter(|it| it.hidden_from >= audience));
        // One may be a part of another.
        hidden.sort_by_key(|it| std::cmp::Reverse(it.value.len()));
        hidden.iter().fold(bytes, |bytes, it| match it.spellings.replace(&bytes, &it.stand_in) {
            Cow::Borrowed(_) => bytes,
            Cow::Owned(masked) => masked.into(),
        })
    }

    /// Gives the site back its credentials, where the tool has sent their stand-ins.
    pub(super) fn restore(&self, request: &mut WholeRequest) {
        let (known, site) = (self.known.read(), host(&request.url));
        let has_own_stand_in = |it: &&Credential| it.stand_in != REDACTED;
        let is_form = media_type(header(&request.headers, "content-type")).ends_with("urlencoded");
        for it in known.iter().filter(has_own_stand_in).filter(|it| it.hosts.contains(&site)) {
            let plain = Vec::from_iter(percent_decode_str(&it.value));
            let escaped = String::from_iter(form_urlencoded::byte_serialize(&plain));
            let path = &request.url[Position::BeforePath..];
            if path.contains(&it.stand_in) {
                request.url = with_path(&request.url, &path.replace(&it.stand_in, &escaped));
            }
            for value in request.headers.values_mut() {
                let restored = value.as_bytes().replace(&it.stand_in, &it.value);
                *value = HeaderValue::from_bytes(&restored).unwrap_or(value.clone());
            }
            if request.body.contains_str(&it.stand_in) {
                let value = if is_form { &escaped } else { &it.value };
                request.body = request.body.replace(&it.stand_in, value).into();
                request.headers.insert(CONTENT_LENGTH, request.body.len().into());
            }
        }
    }

    /// The headers of a response to a tool. Of a cookie only the value is masked, so that a site
    /// whose name spells a credential keeps its cookies.
    pub(super) fn headers_for_tool(&self, mut headers: HeaderMap) -> HeaderMap {
        for (name, value) in &mut headers {
            let whole = value.as_bytes();
            let end = whole.find(";").filter(|_| name == SET_COOKIE).unwrap_or(whole.len());
            let masked = self.mask(Bytes::copy_from_slice(&whole[..end]), HiddenFrom::ToolsToo);
            *value = header_value([&masked[..], &whole[end..]].concat());
        }
        headers
    }

    pub(super) fn response_to_record(&self, response: &WholeResponse) -> WholeResponse {
        // A redirect's body is no page either. It only repeats the address.
        let body = match response.redirect() {
            Some(_) => self.text_to_record(&response.body).into(),
            None => self.mask(response.body.clone(), HiddenFrom::Recording),
        };
        let has_links = !media_type(response.content_type()).ends_with("script");
        let linked = str::from_utf8(&body).ok().filter(|_| has_links).map(in_urls);
        let linked = linked.into_iter().flatten().chain(in_urls(response.redirect().unwrap_or("")));
        let cookies = set_cookies(&response.headers).map(|(_, it)| core(it.value()).to_owned());
        self.handed_out.lock().extend(linked.map(|it| core(&it.value).to_owned()).chain(cookies));
        WholeResponse {
            status: response.status,
            headers: self.headers_to_record(&response.headers),
            body,
        }
    }

    /// A replay masks its requests in the same way, and so finds them without the secrets.
    pub(super) fn request_to_record(&self, request: &WholeRequest) -> WholeRequest {
        // The host stays, whatever a secret happens to spell.
        let path = &request.url[Position::BeforePath..Position::AfterQuery];
        WholeRequest {
            method: request.method.clone(),
            url: with_path(&request.url, &self.text_to_record(path.as_bytes()).to_str_lossy()),
            headers: self.headers_to_record(&request.headers),
            body: self.mask(request.body.clone(), HiddenFrom::Recording),
        }
    }

    fn headers_to_record(&self, headers: &HeaderMap) -> HeaderMap {
        let kept = headers.iter().filter(|(name, _)| !is_secret_header(name));
        kept.map(|(name, it)| (name.clone(), header_value(self.text_to_record(it.as_bytes()))))
            .collect()
    }

    /// An address or a header is no page, so every secret of a URL in it gets its stand-in.
    fn text_to_record(&self, text: &[u8]) -> Vec<u8> {
        let text = self.mask(Bytes::copy_from_slice(text), HiddenFrom::Recording);
        str::from_utf8(&text).map_or(text.to_vec(), |it| mask_urls(it, Found::stand_in).into())
    }
}

impl Credential {
    fn new(found: &Found) -> Option<Self> {
        if !found.is_credential() {
            return None;
        }
        let plain = percent_decode_str(&found.value).decode_utf8_lossy();
        Some(Self {
            value: found.value.clone(),
            stand_in: found.stand_in(),
            spellings: Secrets::new([&*found.value, &plain].into_iter()).ok()?,
            hidden_from: HiddenFrom::Recording,
            hosts: HashSet::new(),
        })
    }
}

/// Such a header is left out of a recording.
pub(super) fn is_secret_header(name: &HeaderName) -> bool {
    // As in `X-Auth-User` and `X-Session-Data`, the telling word need not come last.
    let name = name.as_str();
    let mut starts = name.match_indices('-').map(|(end, _)| &name[..end]).chain([name]);
    starts.any(|start| SecretKind::of(start, "a-value-1").is_some())
}

fn is_password(found: &Found) -> bool {
    found.kind() == Some(SecretKind::Password)
}

/// The longest run of letters and digits in a value, which is the same however a page escapes it.
fn core(value: &str) -> &str {
    let value = value.split(['\'', '<', '>', ')']).next().unwrap_or(value);
    value.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|run| run.len()).unwrap_or(value)
}

fn host(url: &Url) -> String {
    url.host_str().unwrap_or_default().to_owned()
}

fn with_path(url: &Url, path: &str) -> Url {
    Url::parse(&(url.origin().ascii_serialization() + path)).expect("a path cannot spoil an origin")
}

fn header_value(masked: Vec<u8>) -> HeaderValue {
    HeaderValue::from_bytes(&masked).expect("a stand-in is plain letters")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn post(body: &str) -> WholeRequest {
        let (method, url) = (hyper::Method::POST, "https://example.com/".parse().unwrap());
        WholeRequest { method, url, headers: HeaderMap::new(), body: body.to_owned().into() }
    }

    #[test]
    fn a_stand_in_is_restored_for_its_own_site_alone() {
        let (masker, mut request) = (Masker::default(), post(""));
        for part in
            Found::new("authorization", "Token token=\"TOP/SECRET\", realm=shopping").parts()
        {
            masker.learn(&part, HiddenFrom::ToolsToo, Some(&request.url));
        }
        let link = masker.mask("/TOP%2FSECRET/shopping".into(), HiddenFrom::ToolsToo);
        let link = link.to_str().unwrap();
        assert!(link.starts_with("/REDACTED-") && link.ends_with("/shopping"));
        for (site, path) in [("example.com", "/TOP%2FSECRET/shopping"), ("other.example", link)] {
            request.url = format!("https://{site}{link}").parse().unwrap();
            masker.restore(&mut request);
            assert_eq!(request.url.path(), path);
        }
    }

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn a_posted_password_is_neither_recorded_nor_repeated(middle in "[!-~é]{2,10}( [a-z])?", shape in 0..3usize) {
            let password = format!("Qx{middle}Zk");
            let encoded = |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
            let body = |password: &str| [
                format!("user=ann&user%5Bpassword%5D={}&go=1", encoded(password)),
                serde_json::json!({"user": "ann", "newPassword": password}).to_string(),
                format!("name=\"pass\"\r\n\r\n{password}\r\n--"),
            ][shape].clone();
            let (masker, request) = (Masker::default(), post(&body(&password)));
            masker.learn_request(&request, RequestKind::Resource, false);
            prop_assert_eq!(masker.request_to_record(&request).body, body(REDACTED));
            let echo = Bytes::from(format!("<input value=\"{}\">", html_escape::encode_safe(&password)));
            prop_assert_eq!(masker.mask(echo.clone(), HiddenFrom::Recording), "<input value=\"REDACTED\">");
            prop_assert_eq!(masker.mask(echo.clone(), HiddenFrom::ToolsToo), echo);
        }
    }
}
