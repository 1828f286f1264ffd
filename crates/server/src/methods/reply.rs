//! What a method gives back.

use std::io;

use rmcp::ServiceError;
use rmcp::model::Tool;
use url::Url;

use super::browser::Printed;
use super::tools::example;
use crate::meter::{Arrival, Verdict};
use base::address::BadUrl;
use base::ledger::{Metrics, Misses, Outcome};
use base::text::media_type;
use net::{ProxyError, Traffic};
use reader::html;
use reader::html::charset::Binary;
use sys::Missing;

/// A tool's whole output, before it is cut into parts.
#[derive(Debug, Default)]
pub struct Reply {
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
    /// The address that was asked for.
    pub asked: Option<Url>,
    /// The address that was reached, after redirects.
    pub url: Option<String>,
    /// As the target declared it, where we fetched the page ourselves.
    pub content_type: Option<String>,
    pub metrics: Metrics,
}

#[derive(Debug, Clone)]
pub struct Image {
    pub base64: String,
    pub mime_type: String,
}

impl Reply {
    pub fn page(text: String, status: Option<u16>) -> Self {
        Self { text, status, is_page: true, ..Self::default() }
    }

    pub fn arrival(&self) -> Arrival {
        let reached = self.url.as_deref().and_then(|url| Url::parse(url).ok());
        Arrival { status: self.status, asked: self.asked.clone(), reached }
    }

    /// Adds what the proxy saw. If the tool went to a page that the recording lacks, all that it
    /// has to show is our error page, so the reply becomes that error.
    pub(super) fn with_traffic(mut self, traffic: &Traffic) -> Self {
        if let Some(miss) = traffic.missed_page() {
            self = Failure::from(miss).into();
        }
        *self.metrics.wire_bytes.get_or_insert(0) += traffic.bytes;
        self.metrics.misses += traffic.side_misses;
        self
    }

    /// A README may begin with a tag, and is Markdown all the same.
    pub(super) fn is_html(&self) -> bool {
        let kind = media_type(self.content_type.as_deref().unwrap_or_default());
        let is_other = ["text/plain", "markdown", "/xml"].iter().any(|other| kind.ends_with(other));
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
pub struct Failure {
    pub outcome: Outcome,
    pub reason: String,
    cause: Option<Cause>,
}

/// The causes that say nothing of how well a method reads.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Cause {
    Account,
    NotRecorded,
    Arguments,
}

impl Failure {
    pub fn error(reason: impl ToString) -> Self {
        Self { outcome: Outcome::Error, reason: reason.to_string(), cause: None }
    }

    pub fn refused(reason: impl ToString) -> Self {
        Self { outcome: Outcome::Refused, reason: reason.to_string(), cause: None }
    }

    /// The call's own arguments were at fault.
    pub(crate) fn bad_arguments(reason: impl std::fmt::Display) -> Self {
        Self { cause: Some(Cause::Arguments), ..Self::error(format!("bad arguments: {reason}")) }
    }

    /// Adds how the tool is called, if that is what went wrong.
    pub(crate) fn with_example(self, tool: &Tool) -> Self {
        match self.cause {
            Some(Cause::Arguments) => {
                Self { reason: format!("{}. Call {}", self.reason, example(tool)), ..self }
            }
            _ => self,
        }
    }

    /// A failure of agent-bench itself, which no tool is to be scored by.
    pub fn ours(reason: impl ToString) -> Self {
        Self::error(sys::alarm::raise(reason))
    }

    /// A service turned the user away: a bad key, no credit, a rate limit.
    pub(super) fn account(reason: impl ToString) -> Self {
        Self { cause: Some(Cause::Account), ..Self::error(reason) }
    }

    pub(crate) fn too_large(cap: usize) -> Self {
        Self::error(format!("the page is larger than the limit of {cap} bytes (--max-bytes)"))
    }

    /// A program's failure, with the summary of its stderr.
    pub(super) fn exited(program: &str, output: &sys::Output) -> Self {
        let cause = sys::error_summary(&output.stderr).unwrap_or("no message".into());
        Self::error(format!("{program} failed ({}): {cause}", output.status))
    }
}

impl From<Failure> for Reply {
    fn from(failure: Failure) -> Self {
        let is = |cause| failure.cause == Some(cause);
        let metrics = Metrics {
            account_fault: is(Cause::Account),
            misses: Misses { pages: is(Cause::NotRecorded).into(), ..Misses::default() },
            ..Metrics::default()
        };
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
            ProxyError::Missed(..) => {
                Self { cause: Some(Cause::NotRecorded), ..Self::error(error) }
            }
        }
    }
}

impl From<BadUrl> for Failure {
    fn from(error: BadUrl) -> Self {
        Self { cause: Some(Cause::Arguments), ..Self::refused(error) }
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
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                Self::ours(format!("a temporary file cannot be written: {error}"))
            }
            _ => Self::error(error),
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::error(net::root_cause(&error))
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
