//! A URL without its secrets.

use url::Url;

use super::MORE;
use base::text::secrets::looks_random;

/// The query parameters that say which page is meant. All others are left out.
const HARMLESS_PARAMETERS: [&str; 9] =
    ["lang", "page", "q", "query", "search", "sort", "tab", "title", "v"];

/// Leaves out the login, the fragment, most of the query, and parts of the path that look like
/// keys, as those of webhooks and share links do.
pub(crate) fn harmless_url(text: &str) -> Option<String> {
    let url = Url::parse(text.trim()).ok().filter(|url| !url.cannot_be_a_base());
    let url = url.or_else(|| base::address::parse(text).ok())?;
    // Other schemes may have a password where the host should be.
    if !["http", "https", "file"].contains(&url.scheme()) {
        return Some(format!("{}://{MORE}", url.scheme()));
    }
    // A login with an unescaped `/`, `?` or `#` is read as a host and a path.
    if url.username().is_empty() && url.password().is_none() && has_broken_login(text) {
        return None;
    }
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let (path, parameters) = url.path().split_once(';').unwrap_or((url.path(), ""));
    let mut shown = format!("{}://{}{port}", url.scheme(), url.host_str().unwrap_or_default());
    shown += &harmless_path(path);

    let pairs = url.query().unwrap_or(parameters).split('&').filter(|pair| !pair.is_empty());
    let (mut query, hidden): (Vec<_>, Vec<_>) = pairs.partition(|pair| {
        pair.split_once('=')
            .is_some_and(|(name, value)| HARMLESS_PARAMETERS.contains(&name) && is_harmless(value))
    });
    if !hidden.is_empty() {
        query.push(MORE);
    }
    if !query.is_empty() {
        shown += &format!("?{}", query.join("&"));
    }
    Some(shown)
}

/// The value of such a parameter is often a search.
fn is_harmless(value: &str) -> bool {
    let words = percent_encoding::percent_decode_str(&value.replace('+', " "))
        .decode_utf8_lossy()
        .into_owned();
    !looks_random(value) && !super::plain_words(&words).contains(MORE)
}

/// The path of a URL. It may hold another URL with its login, as that of a web archive does.
pub(super) fn harmless_path(path: &str) -> String {
    let is_secret =
        |part: &str| looks_random(part) || part.trim_start_matches('@').contains(['@', '=']);
    Vec::from_iter(path.split('/').map(|part| if is_secret(part) { MORE } else { part })).join("/")
}

/// Whether there is a colon, and so perhaps a password, before an `@` that starts no path segment.
fn has_broken_login(text: &str) -> bool {
    let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
    rest.split_once('@').is_some_and(|(before, _)| before.contains(':') && !before.ends_with('/'))
}
