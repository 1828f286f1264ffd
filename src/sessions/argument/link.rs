//! A URL without its secrets.

use url::Url;

use super::MORE;

/// The query parameters that say which page is meant. All others are left out.
const HARMLESS_PARAMETERS: [&str; 9] =
    ["lang", "page", "q", "query", "search", "sort", "tab", "title", "v"];
/// No word of prose or part of a slug is this long and has digits or mixed case in it.
const RANDOM_RUN: usize = 16;
/// Nor does a slug go from letters to digits, or from lower to upper case, so often within its words.
const RANDOM_CHANGES: usize = 3;

/// Leaves out the login, the fragment, most of the query, and parts of the path that look like
/// keys, as those of webhooks and share links do.
pub(crate) fn harmless_url(text: &str) -> Option<String> {
    let url = Url::parse(text.trim()).ok().filter(|url| !url.cannot_be_a_base());
    let url = url.or_else(|| crate::net::address::parse(text).ok())?;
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

/// Whether a text holds what could be a key: a long run of letters with digits or mixed case, such
/// a jumble with dashes in it, or a UUID.
pub(super) fn looks_random(text: &str) -> bool {
    let is_mixed = |run: &str| {
        run.bytes().any(|byte| byte.is_ascii_digit())
            || run.bytes().filter(u8::is_ascii_uppercase).count() > run.len() / 4
    };
    let changes = |[a, b]: &&[u8; 2]| {
        let is_other_kind = a.is_ascii_digit() != b.is_ascii_digit()
            || (a.is_ascii_lowercase() && b.is_ascii_uppercase());
        a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric() && is_other_kind
    };
    let is_jumble =
        |run: &str| run.as_bytes().array_windows().filter(changes).count() >= RANDOM_CHANGES;
    let runs = |inside: fn(char) -> bool, length| {
        text.split(move |c| !inside(c)).filter(move |run| run.len() >= length)
    };
    runs(|c| c.is_ascii_alphanumeric(), RANDOM_RUN).any(is_mixed)
        || runs(|c| c.is_ascii_alphanumeric() || "-_".contains(c), RANDOM_RUN).any(is_jumble)
        || runs(|c| c.is_ascii_hexdigit() || c == '-', 2 * RANDOM_RUN).next().is_some()
}
