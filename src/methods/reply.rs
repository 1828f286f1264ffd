//! What a method gives back.

use std::io;

use rmcp::ServiceError;

use super::browser::Printed;
use crate::html;
use crate::html::charset::Binary;
use crate::meter::ledger::Metrics;
use crate::meter::{Outcome, Verdict};
use crate::net::ProxyError;
use crate::net::address::BadUrl;
use crate::sys::Missing;

/// A tool's whole output, before it is cut into parts.
#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub text: String,
    pub images: Vec<Image>,
    /// For a screenshot: the page's text that lies inside it. It is not sent to the model.
    pub viewport_text: Option<String>,
    /// For a step of a scenario: the parts of the output. They are not sent to a model either.
    pub printed: Option<Printed>,
    /// Whether this is a view of a page, as opposed to a search in one or a confirmation.
    pub is_page: bool,
    /// Set where the method knows the outcome. Otherwise a page is judged by its status and text.
    pub verdict: Option<Verdict>,
    /// The target's HTTP status.
    pub status: Option<u16>,
    /// The address that was reached, after redirects.
    pub url: Option<String>,
    /// As the target declared it, where we fetched the page ourselves.
    pub content_type: Option<String>,
    pub metrics: Metrics,
}

#[derive(Debug, Clone)]
pub(crate) struct Image {
    pub base64: String,
    pub mime_type: String,
}

impl Reply {
    pub(crate) fn page(text: String, status: Option<u16>) -> Self {
        Self { text, status, is_page: true, ..Self::default() }
    }

    /// A README may begin with a tag, and is Markdown all the same.
    pub(super) fn is_html(&self) -> bool {
        let kind = self.content_type.as_deref().unwrap_or_default().to_ascii_lowercase();
        let is_other = ["text/plain", "markdown", "/xml"].iter().any(|other| kind.contains(other));
        let start = self.text[..self.text.floor_char_boundary(256)].to_ascii_lowercase();
        let is_document = ["<!doctype html", "<html"].iter().any(|tag| start.contains(tag));
        html::is_markup(&self.text) && (is_document || !is_other)
    }

    /// One line in place of a body that is not text.
    pub(super) fn binary(Binary(kind): Binary, status: Option<u16>) -> Self {
        let reason = format!("binary content ({kind}), which this tool cannot read");
        let verdict =
            status.is_none_or(|status| status < 400).then(|| Verdict::new(Outcome::Empty, reason));
        Self { verdict, ..Self::page(String::new(), status) }
    }
}

/// A call that gave no output.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{reason}")]
pub(crate) struct Failure {
    pub outcome: Outcome,
    pub reason: String,
    account_fault: bool,
}

impl Failure {
    pub(crate) fn error(reason: impl ToString) -> Self {
        Self { outcome: Outcome::Error, reason: reason.to_string(), account_fault: false }
    }

    pub(crate) fn refused(reason: impl ToString) -> Self {
        Self { outcome: Outcome::Refused, reason: reason.to_string(), account_fault: false }
    }

    /// A service turned the user away: a bad key, no credit, a rate limit.
    pub(super) fn account(reason: impl ToString) -> Self {
        Self { account_fault: true, ..Self::error(reason) }
    }

    pub(crate) fn too_large(cap: usize) -> Self {
        Self::error(format!("the page is larger than the limit of {cap} bytes (--max-bytes)"))
    }

    /// A program's failure, with the summary of its stderr.
    pub(super) fn exited(program: &str, output: &crate::sys::Output) -> Self {
        let cause = crate::sys::error_summary(&output.stderr).unwrap_or("no message".into());
        Self::error(format!("{program} failed ({}): {cause}", output.status))
    }
}

impl From<Failure> for Reply {
    fn from(failure: Failure) -> Self {
        let metrics = Metrics { account_fault: failure.account_fault, ..Metrics::default() };
        Self {
            verdict: Some(Verdict::new(failure.outcome, failure.reason)),
            metrics,
            ..Self::default()
        }
    }
}

impl From<ProxyError> for Failure {
    fn from(error: ProxyError) -> Self {
        match error {
            ProxyError::Refused(reason) => Self::refused(reason),
            ProxyError::Unreachable(reason) => Self::error(reason),
            ProxyError::TooLarge(cap) => Self::too_large(cap),
        }
    }
}

impl From<BadUrl> for Failure {
    fn from(error: BadUrl) -> Self {
        Self::refused(error)
    }
}

impl From<Missing> for Failure {
    fn from(error: Missing) -> Self {
        Self::error(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::FileTooLarge => {
                Self::error("the tool's output is larger than the limit (--max-bytes)")
            }
            _ => Self::error(error),
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::error(crate::net::root_cause(&error))
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::error(format!("{error:#}"))
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::TransportClosed | ServiceError::TransportSend(_) => {
                Self::error("the tool's server stopped; the next call starts a new one")
            }
            other => Self::error(other),
        }
    }
}
