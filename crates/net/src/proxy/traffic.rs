//! What a proxy saw during a call.

use url::{Position, Url};

use crate::Refusal;
use crate::message::{RequestKind, WholeResponse};
use base::address;
use base::ledger::Misses;
use base::text::squeeze;

/// Why a request did not get through.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ProxyError {
    #[error(transparent)]
    Refused(Refusal),
    #[error("{0}")]
    Unreachable(String),
    #[error("too large")]
    TooLarge(usize),
    /// The text goes into the ledger, so it names no query.
    #[error("{}{} is not in the recording", address::for_ledger(.0.as_str()).unwrap_or_default(), if .0.query().is_some() { "?…" } else { "" })]
    Missed(Box<Url>, RequestKind),
}

#[derive(Debug, Clone)]
pub struct FailedRequest {
    /// `host:port`.
    pub target: String,
    pub error: ProxyError,
}

#[derive(Debug)]
pub struct FetchedPage {
    pub url: Url,
    pub user_agent: String,
    pub response: WholeResponse,
}

#[derive(Debug, Default)]
pub struct Traffic {
    /// Bytes received from the network, with headers and TLS, before decompression.
    pub bytes: u64,
    /// Bytes of bodies that came from an archive.
    pub(super) replayed: u64,
    pub failures: Vec<FailedRequest>,
    /// Only where the tool [is watched](crate::Policy::is_watched).
    pub pages: Vec<FetchedPage>,
    /// Those beside the page itself, whose miss is among the `failures`.
    pub side_misses: Misses,
    /// The status of the first page that the proxy could read, after redirects.
    pub status: Option<u16>,
    /// That page's address.
    pub reached: Option<Url>,
    /// The page may have come through a tunnel, so what follows over plain HTTP is not it.
    pub(super) tunnelled: bool,
}

impl ProxyError {
    /// A failure of agent-bench itself, which no tool is to be scored by.
    pub(super) fn ours(reason: impl ToString) -> Self {
        Self::Unreachable(sys::alarm::raise(reason))
    }
}

impl Traffic {
    pub fn has_received(&self) -> bool {
        self.bytes + self.replayed > 0
    }

    /// The error for a page that the tool went to, and that is not in the recording.
    pub fn missed_page(&self) -> Option<ProxyError> {
        Some(self.failures.iter().rfind(|failed| failed.is_missed_page())?.error.clone())
    }

    /// A user's tool may ask for more than its page, such as `llms.txt`, without saying which is
    /// which. If it got a page, a miss of any other address counts as that of a resource.
    pub fn excuse_side_misses(&mut self, asked: Option<&Url>, output: &str) {
        let is_side = |failed: &mut FailedRequest| {
            matches!(&failed.error, ProxyError::Missed(url, RequestKind::Page) if !asked.is_some_and(|asked| is_same(url, asked)))
                && !failed.is_shown_in(output)
        };
        if self.status.is_some() {
            self.side_misses.resources += self.failures.extract_if(.., is_side).count() as u32;
        }
    }
}

fn is_same(a: &Url, b: &Url) -> bool {
    a[..Position::AfterQuery] == b[..Position::AfterQuery]
}

impl FailedRequest {
    pub fn is_missed_page(&self) -> bool {
        matches!(self.error, ProxyError::Missed(_, RequestKind::Page))
    }

    pub fn is_missed_beside_page(&self) -> bool {
        matches!(self.error, ProxyError::Missed(..)) && !self.is_missed_page()
    }

    /// Whether this is a failure of the page itself, and not of something that it brings along.
    pub fn concerns(&self, page: &Url) -> bool {
        match &self.error {
            ProxyError::Missed(url, kind) => *kind == RequestKind::Page || is_same(url, page),
            _ => self.target == address::authority(page),
        }
    }

    /// Whether this was only a browser's try over HTTPS of a page that has now arrived over HTTP.
    pub(super) fn is_made_good_by(&self, arrived: &Url) -> bool {
        let ProxyError::Missed(tried, _) = &self.error else { return false };
        address::without_tls(tried).as_ref() == Some(arrived)
    }

    /// Whether a tool took our error page for the site's, and printed it.
    pub fn is_shown_in(&self, output: &str) -> bool {
        matches!(self.error, ProxyError::TooLarge(_))
            || squeeze(output).contains(&self.error.to_string())
    }
}
