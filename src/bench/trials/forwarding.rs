//! Pages that only send a browser on to another, as the links of a search engine do.
//!
//! A browser follows them unasked, and a model would read the address out of the link. The scripted
//! agent can do neither, so without help it would fail with text tools alone.

use regex::regex;
use url::Url;

use reader::html;
use server::methods::{self, Setup};

/// A page with more words than this has something of its own to say.
pub(super) const MOST_WORDS: usize = 40;

/// Whether a link carries another address, as in `/l/?uddg=https%3A%2F%2Fexample.com`.
pub(super) fn is_likely(link: &Url) -> bool {
    link.query_pairs().any(|(_, value)| regex!("^https?://").is_match(&value))
}

/// Where the page sends a browser, if that is all it does. We fetch it ourselves, so that it is
/// counted against no method.
pub(super) async fn target(page: &Url, setup: &Setup) -> Option<Url> {
    let reply = tokio::time::timeout(setup.deadline, methods::get(setup, page.clone())).await;
    let reply = reply.ok()?.ok().filter(|reply| reply.status == Some(200))?;
    if html::read(&reply.text).text.split_whitespace().count() > MOST_WORDS {
        return None;
    }
    let script =
        regex!(r#"location(?:\.href)?\s*(?:=|\.replace\(|\.assign\()\s*["']([^"']+)["']\s*[;)<]"#);
    let by_script = || Some(script.captures(&reply.text)?.get(1)?.as_str());
    let found = html::refresh_target(&reply.text).or_else(by_script)?;
    let base = reply.url.as_deref().and_then(|url| Url::parse(url).ok());
    let address = html_escape::decode_html_entities(found).replace("\\/", "/");
    base.as_ref().unwrap_or(page).join(&address).ok()
}
