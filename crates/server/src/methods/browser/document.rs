//! What a browser is showing, by the document's own account.

use serde::Deserialize;
use url::Url;

use super::proxy_error_for;
use crate::meter::{Arrival, Verdict, judge};
use crate::methods::Failure;
use net::FailedRequest;
use reader::notation::Format;

/// What `document.js` reports.
#[derive(Deserialize)]
pub struct LoadedDocument {
    /// Tells one document from the next.
    pub born: f64,
    pub url: String,
    pub status: Option<u16>,
    pub content_type: String,
    /// The code on Chromium's own error page.
    pub error: Option<String>,
    /// Enough of the page, as HTML, to recognise a block page or a login form.
    pub(super) sketch: String,
}

impl LoadedDocument {
    pub fn script() -> &'static str {
        code(include_str!("document.js"))
    }

    /// Why the browser shows a page of the proxy's or of its own, if it does.
    pub(super) fn failure(&self, failures: &[FailedRequest]) -> Option<Failure> {
        let from_proxy = proxy_error_for(&self.url, failures).map(Failure::from);
        match self.status {
            None => from_proxy.or(self.error.as_ref().map(Failure::error)),
            Some(400..) => from_proxy,
            Some(_) => None,
        }
    }

    /// For a browser that we do not steer. `None` if it shows nothing from the web.
    pub fn verdict(&self, failures: &[FailedRequest]) -> Option<Verdict> {
        self.url.starts_with("http").then(|| match self.failure(failures) {
            Some(failure) => Verdict::new(failure.outcome, failure.reason),
            None => self.judged(None),
        })
    }

    pub(crate) fn judged(&self, asked: Option<&Url>) -> Verdict {
        let reached = Url::parse(&self.url).ok();
        let arrival = Arrival { status: self.status, asked: asked.cloned(), reached };
        judge(&self.sketch, Format::Source, arrival)
    }
}

/// A script without its opening comment.
pub fn code(script: &str) -> &str {
    script.split_once('\n').map_or("", |(_, code)| code.trim())
}
