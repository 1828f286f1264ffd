//! A URL without its secrets.

use url::Url;

use super::MORE;

/// The query parameters that say which page is meant. All others are left out.
const HARMLESS_PARAMETERS: [&str; 9] =
    ["lang", "page", "q", "query", "search", "sort", "tab", "title", "v"];
/// No word of prose or part of a slug is this long and has digits or mixed case in it.
const RANDOM_RUN: usize = 16;

/// Leaves out the login, the fragment, most of the query, and parts of the path that look like
/// keys, as those of webhooks and share links do.
pub(crate) fn harmless_url(text: &str) -> Option<String> {
    let url = Url::parse(text.trim()).ok().filter(|url| !url.cannot_be_a_base());
    let url = url.or_else(|| crate::net::address::parse(text).ok())?;
    // A login with an unescaped `/`, `?` or `#` is read as a host and a path.
    if url.username().is_empty() && url.password().is_none() && has_broken_login(text) {
        return None;
    }
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let (path, parameters) = url.path().split_once(';').unwrap_or((url.path(), ""));
    // A path may hold another URL with its login, as that of a web archive does.
    let is_secret =
        |part: &str| looks_random(part) || part.trim_start_matches('@').contains(['@', '=']);
    let path = path.split('/').map(|part| if is_secret(part) { MORE } else { part });
    let mut shown = format!("{}://{}{port}", url.scheme(), url.host_str().unwrap_or_default());
    shown += &Vec::from_iter(path).join("/");

    let pairs = url.query().unwrap_or(parameters).split('&').filter(|pair| !pair.is_empty());
    let (mut query, hidden): (Vec<_>, Vec<_>) = pairs.partition(|pair| {
        pair.split_once('=').is_some_and(|(name, value)| {
            HARMLESS_PARAMETERS.contains(&name) && !value.contains('=') && !looks_random(value)
        })
    });
    if !hidden.is_empty() {
        query.push(MORE);
    }
    if !query.is_empty() {
        shown += &format!("?{}", query.join("&"));
    }
    Some(shown)
}

/// Whether there is a colon, and so perhaps a password, before an `@` that starts no path segment.
fn has_broken_login(text: &str) -> bool {
    let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
    rest.split_once('@').is_some_and(|(before, _)| before.contains(':') && !before.ends_with('/'))
}

/// Whether a text holds what could be a key: a long run of letters with digits or mixed case, or a
/// UUID.
pub(super) fn looks_random(text: &str) -> bool {
    let is_mixed = |run: &str| {
        run.bytes().any(|byte| byte.is_ascii_digit())
            || run.bytes().filter(u8::is_ascii_uppercase).count() > run.len() / 4
    };
    let is_long = |run: &&str| run.len() >= RANDOM_RUN;
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let hex = text.split(|c: char| !c.is_ascii_hexdigit() && c != '-');
    words.filter(is_long).any(is_mixed) || hex.into_iter().any(|run| run.len() >= 2 * RANDOM_RUN)
}
