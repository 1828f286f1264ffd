//! Opening a page in a browser.
//!
//! Tools differ in what they say of a failed navigation, and some say nothing. So the status and
//! the outcome are learnt from the document itself and from the proxy, the same way for all.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use url::Url;

use super::document::code;
use super::failures::not_shown;
use super::session::BrowserGuard;
use super::{Browser, BrowserSession, Driver, LoadedDocument, binary, failed, proxy_error_for};
use crate::meter::Verdict;
use crate::methods::{Failure, Reply};
use base::address;
use base::ledger::{Metrics, Outcome, millis};
use net::{FailedRequest, ProxyError};

/// How long a tool gets to notice that its page was cut off, and so keep its browser.
const AFTER_CUT: Duration = Duration::from_secs(2);

/// Whether a page loaded, or else the tool's error. The browser is still usable.
pub(crate) type Navigation = Result<(), String>;

/// A tool that can show a page. After a [`Failure`] its browser is not used again.
#[async_trait]
pub(crate) trait Viewer: Driver {
    /// False where `navigate` also makes the output, whose time is then part of `fetch_ms`.
    const TIMED_APART: bool = true;

    /// Starts the browser if [`Driver::start`] has not, so that no page's time includes that.
    async fn launch(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    async fn navigate(&mut self, url: &Url) -> Result<Navigation, Failure>;

    /// The tool's output for the page that it has navigated to.
    async fn render(&mut self) -> Result<Reply, Failure>;
}

impl<D: Viewer> Browser<D> {
    pub(crate) async fn open(self: Arc<Self>, url: Url) -> Result<Reply, Failure> {
        self.setup.policy.check(&url, &[]).map_err(Failure::refused)?;
        let mut browser = self.lock().await?;
        let reply = browser.open_in_time(&url).await?;
        browser.keep();
        Ok(reply)
    }
}

impl<D: Viewer> BrowserGuard<'_, D> {
    /// Gives up shortly after the proxy has cut the page off, since some tools would wait for ever.
    pub(crate) async fn open_in_time(&mut self, url: &Url) -> Result<Reply, Failure> {
        let cut_off = self.env.proxy.cuts_off(address::authority(url));
        let given_up = tokio::time::timeout_at(self.due.into(), async {
            cut_off.await;
            tokio::time::sleep(AFTER_CUT).await;
        });
        let failure = tokio::select! {
            // Opening comes first, since it forgets the failures of earlier pages.
            biased;
            opened = self.open(url) => match opened {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            },
            _ = given_up => Failure::error("timed out while the page was loading (--call-timeout)"),
        };
        let failures = self.env.proxy.take_traffic().failures;
        Err(proxy_error_for(url.as_str(), &failures).map_or(failure, Failure::from))
    }
}

impl<D: Viewer> BrowserSession<D> {
    async fn open(&mut self, url: &Url) -> Result<Reply, Failure> {
        let mut metrics = Metrics { cold: self.showing.is_none(), ..Metrics::default() };
        if metrics.cold {
            self.driver.launch().await?;
        }
        self.env.proxy.take_traffic();
        let started = Instant::now();
        let tool_error = self.driver.navigate(url).await?.err();
        metrics.fetch_ms = Some(millis(started.elapsed()));
        let timed_out =
            |text: &str| ["timeout", "timed out"].iter().any(|word| text.contains(word));
        let words = tool_error.as_ref().map(|text| text.replace(url.as_str(), "").to_lowercase());
        if words.is_some_and(|words| timed_out(&words) && !words.contains("net::err_")) {
            return Err(Failure::error("the tool timed out while the page was loading"));
        }

        // A page that sends the browser on may take the first look down with it.
        let document = match self.document().await {
            Ok(document) => document,
            Err(_) => self.document().await?,
        };
        let traffic = self.env.proxy.take_traffic();
        let mut reply = match self.load_failure(url, &document, tool_error, &traffic.failures)? {
            Some(reply) => reply,
            None => {
                let started = Instant::now();
                let reply = self.view(&document, Some(url)).await?;
                metrics.process_ms = D::TIMED_APART.then(|| millis(started.elapsed()));
                reply
            }
        };
        reply.metrics = Metrics { misses: reply.metrics.misses, ..metrics };
        self.showing = Some(document);
        // A frame that loads late over plain HTTP cannot be told from a page, and fails none.
        let mut late = self.env.proxy.take_traffic();
        late.failures.clear();
        Ok(reply.with_traffic(&traffic).with_traffic(&late))
    }

    /// The page as it is after an action, once any navigation that the action began has ended.
    pub(crate) async fn look(&mut self) -> Result<Reply, Failure> {
        // The script fails if the page is left while it waits, and the next look is at the new one.
        let _ = self.driver.evaluate(code(include_str!("loaded.js"))).await;
        let document = self.document().await?;
        let traffic = self.env.proxy.take_traffic();
        let reply = match document.failure(&traffic.failures) {
            Some(failure) => failure.into(),
            None => self.view(&document, None).await?,
        };
        self.showing = Some(document);
        Ok(reply.with_traffic(&traffic))
    }

    async fn view(
        &mut self,
        document: &LoadedDocument,
        asked: Option<&Url>,
    ) -> Result<Reply, Failure> {
        let mut reply = self.driver.render().await?;
        let mut verdict = document.judged(asked);
        if verdict.outcome == Outcome::Empty {
            // Its scripts may have filled it while the tool was making its output.
            verdict = self.document().await.map_or(verdict, |later| later.judged(asked));
        }
        // A tool may find text where the document has none, as in a frame, so that is left open.
        let decides = verdict.is_wall() || !reply.images.is_empty();
        reply.verdict = decides.then_some(verdict);
        Ok(Reply { status: document.status, url: Some(document.url.clone()), ..reply })
    }

    /// The reply for a document that is not the page that was asked for, or has no text to give.
    fn load_failure(
        &self,
        asked: &Url,
        document: &LoadedDocument,
        tool_error: Option<String>,
        failures: &[FailedRequest],
    ) -> Result<Option<Reply>, Failure> {
        let only = |verdict: Verdict| Some(Reply { verdict: Some(verdict), ..Reply::default() });
        let jumped = asked.fragment().is_some() && document.url == asked.as_str();
        let before = self.showing.as_ref().map(|showing| showing.born);
        let stayed = before == Some(document.born) && !jumped;
        let blank = !document.url.starts_with("http") && document.error.is_none();
        if blank && !stayed && before.is_some() {
            return Err(Failure::error("the browser stopped; the next call starts a new one"));
        }
        let arrived = !stayed && !blank;
        let is_failure = document.status.is_some_and(|status| status >= 400);
        let error = proxy_error_for(if arrived { &document.url } else { asked.as_str() }, failures)
            .filter(|error| is_failure || matches!(error, ProxyError::TooLarge(_)));
        if let Some(error) = error {
            return Ok(Some(Failure::from(error).into()));
        }
        if arrived && is_failure && document.error.is_some() {
            // Chromium puts a page of its own in place of a failure with no body.
            return Ok(Some(Reply::page(String::new(), document.status)));
        }
        let code = document.error.as_ref().map(|code| format!("net::{code}"));
        Ok(match if arrived { tool_error.or(code) } else { tool_error } {
            Some(text) if !arrived && text.contains("ERR_ABORTED") => only(not_shown()),
            Some(text) => match failed(&text, Some(asked.as_str()), failures) {
                Ok(verdict) => only(verdict),
                Err(failure) => Some(failure.into()),
            },
            None if !arrived => only(not_shown()),
            None => binary(&document.content_type).map(|kind| Reply::binary(kind, document.status)),
        })
    }
}
