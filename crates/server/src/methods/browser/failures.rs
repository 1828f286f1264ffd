//! Why a browser shows no page.

use regex::regex;
use url::Url;

use crate::meter::Verdict;
use crate::methods::Failure;
use base::ledger::Outcome;
use net::{FailedRequest, ProxyError, Refusal};
use reader::html::charset::Binary;

/// The error that the proxy met with a page's own host. An error with its sub-resources, and
/// with the browser's background requests, does not fail the page.
pub(crate) fn proxy_error_for(page: &str, failures: &[FailedRequest]) -> Option<ProxyError> {
    let page = Url::parse(page).ok()?;
    let failed = failures.iter().rfind(|failed| failed.concerns(&page))?;
    Some(failed.error.clone())
}

/// The verdict on an error reply. Its text may echo a typed password, so only a code is taken.
pub(crate) fn failed(
    text: &str,
    asked: Option<&str>,
    failures: &[FailedRequest],
) -> Result<Verdict, Failure> {
    let codes = regex!(r"net::ERR_\w+|Timeout \d+ms exceeded|Download is starting");
    let code = codes.find(text).map(|code| code.as_str());
    // The browser does not say where a redirect led; the proxy knows.
    let redirected = || {
        let mut errors = failures.iter().rev().map(|failed| &failed.error);
        let private =
            errors.find(|error| matches!(error, ProxyError::Refused(Refusal::Private(_))));
        if code == Some("net::ERR_TUNNEL_CONNECTION_FAILED") { private.cloned() } else { None }
    };
    if let Some(error) = asked.and_then(|url| proxy_error_for(url, failures)).or_else(redirected) {
        return Err(error.into());
    }
    Ok(match code {
        Some("Download is starting") => not_shown(),
        Some("net::ERR_UNSAFE_REDIRECT") => {
            Verdict::new(Outcome::Refused, "the page redirects to a URL that is not http or https")
        }
        code => Verdict::new(Outcome::Error, code.unwrap_or("the browser reported an error")),
    })
}

/// The verdict on a download, or on any other answer that leaves the previous page in place.
pub(super) fn not_shown() -> Verdict {
    Verdict::new(Outcome::Empty, "binary content or none, which the browser does not show")
}

/// A browser opens these types without an error, and has no text for them.
pub(crate) fn binary(content_type: &str) -> Option<Binary> {
    let kinds = ["application/pdf", "image/", "audio/", "video/"];
    kinds.iter().any(|kind| content_type.starts_with(kind)).then(|| Binary(content_type.to_owned()))
}
