//! Opening a page in a browser that stays alive between calls, whichever tool drives it.
//!
//! Tools differ in what they say of a failed navigation, and some say nothing. So the status and
//! the outcome are learnt from the document itself and from the proxy, the same way for all.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool};
use serde::Deserialize;
use tokio::sync::{Mutex, MutexGuard};
use url::Url;

use super::failures::not_shown;
use super::{BrowserEnv, binary, failed, proxy_error_for};
use crate::meter::ledger::{Metrics, millis};
use crate::meter::{Outcome, Verdict, judge};
use crate::methods::{Failure, Method, Open, Reply, Setup, arguments, define};
use crate::net::{FailedRequest, ProxyError, address};
use crate::notation::Format;

/// How long a tool gets to notice that its page was cut off, and so keep its browser.
const AFTER_CUT: Duration = Duration::from_secs(2);

/// Whether a page loaded, or else the tool's complaint. The browser is still usable.
pub(crate) type Navigation = Result<(), String>;

/// One tool's way with a browser. After a [`Failure`] the browser is not used again.
#[async_trait]
pub(crate) trait Driver: Sized + Send + 'static {
    /// False where `navigate` also makes the output, whose time is then part of `fetch_ms`.
    const TIMED_APART: bool = true;

    async fn start(env: &BrowserEnv, setup: &Setup) -> Result<Self, Failure>;

    async fn navigate(&mut self, url: &Url) -> Result<Navigation, Failure>;

    /// The value of a JavaScript expression that gives a string.
    async fn evaluate(&mut self, expression: &str) -> Result<String, Failure>;

    /// The tool's output for the page that it has navigated to.
    async fn render(&mut self) -> Result<Reply, Failure>;
}

/// A browser that starts when it is first needed.
pub(crate) struct Browser<D> {
    pub setup: Setup,
    session: Mutex<Option<BrowserSession<D>>>,
}

pub(crate) struct BrowserSession<D> {
    pub driver: D,
    pub env: BrowserEnv,
    /// `None` until a page has been asked for.
    showing: Option<LoadedDocument>,
}

/// One call's hold on the browser. Dropped before `end`, as when the call fails or times out, it
/// takes the browser with it, and the next call starts a new one.
pub(crate) struct BrowserGuard<'a, D> {
    pub session: BrowserSession<D>,
    slot: MutexGuard<'a, Option<BrowserSession<D>>>,
    /// A little before the call's deadline, while there is still time to say what went wrong.
    due: Instant,
}

/// What `document.js` reports.
#[derive(Deserialize)]
pub(crate) struct LoadedDocument {
    /// Tells one document from the next.
    pub born: f64,
    pub url: String,
    pub status: Option<u16>,
    pub content_type: String,
    /// The code on Chromium's own error page.
    pub error: Option<String>,
    /// Enough of the page, as HTML, to tell a wall by.
    sketch: String,
}

impl LoadedDocument {
    pub(crate) fn script() -> &'static str {
        code(include_str!("document.js"))
    }

    /// Why the browser shows a page of the proxy's or of its own, if it does.
    fn failure(&self, failures: &[FailedRequest]) -> Option<Failure> {
        let is_failure = self.status.is_none_or(|status| status >= 400);
        let error = proxy_error_for(&self.url, failures).filter(|_| is_failure);
        let code = self.error.as_ref().filter(|_| self.status.is_none());
        error.map(Failure::from).or(code.map(Failure::error))
    }

    /// For a browser that we do not steer. `None` if it shows nothing from the web.
    pub(crate) fn verdict(&self, failures: &[FailedRequest]) -> Option<Verdict> {
        self.url.starts_with("http").then(|| match self.failure(failures) {
            Some(failure) => Verdict::new(failure.outcome, failure.reason),
            None => judge(&self.sketch, Format::Source, self.status),
        })
    }
}

impl<D: Driver> Browser<D> {
    pub(crate) fn new(setup: Setup) -> Self {
        Self { setup, session: Mutex::default() }
    }

    pub(crate) async fn turn(&self) -> Result<BrowserGuard<'_, D>, Failure> {
        let due = Instant::now() + self.setup.deadline.mul_f32(0.95);
        let mut slot = self.session.lock().await;
        let session = match slot.take() {
            Some(session) => session,
            None => {
                let env = BrowserEnv::new(&self.setup).await?;
                BrowserSession { driver: D::start(&env, &self.setup).await?, env, showing: None }
            }
        };
        Ok(BrowserGuard { session, slot, due })
    }

    pub(crate) async fn open(&self, url: &Url) -> Result<Reply, Failure> {
        self.setup.policy.check(url, &[]).map_err(Failure::refused)?;
        let mut turn = self.turn().await?;
        let reply = turn.open(url).await?;
        turn.end();
        Ok(reply)
    }
}

impl<D: Driver> BrowserGuard<'_, D> {
    pub(crate) async fn open(&mut self, url: &Url) -> Result<Reply, Failure> {
        // Some tools wait for ever on a page that the proxy has cut off.
        let cut_off = self.session.env.proxy.cuts_off(address::authority(url));
        let given_up = tokio::time::timeout_at(self.due.into(), async {
            cut_off.await;
            tokio::time::sleep(AFTER_CUT).await;
        });
        let failure = tokio::select! {
            // Opening comes first, since it forgets the failures of earlier pages.
            biased;
            opened = self.session.open(url) => match opened {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            },
            _ = given_up => Failure::error("timed out while the page was loading (--call-timeout)"),
        };
        let failures = self.session.env.proxy.take_traffic().failures;
        Err(proxy_error_for(url.as_str(), &failures).map_or(failure, Failure::from))
    }

    pub(crate) fn end(mut self) {
        *self.slot = Some(self.session);
    }
}

impl<D: Driver> BrowserSession<D> {
    async fn open(&mut self, url: &Url) -> Result<Reply, Failure> {
        let mut metrics = Metrics { cold: self.showing.is_none(), ..Metrics::default() };
        self.env.proxy.take_traffic();
        let started = Instant::now();
        let complaint = self.driver.navigate(url).await?.err();
        metrics.fetch_ms = Some(millis(started.elapsed()));
        let timed_out =
            |text: &str| ["timeout", "timed out"].iter().any(|word| text.contains(word));
        let words = complaint.as_ref().map(|text| text.replace(url.as_str(), "").to_lowercase());
        if words.is_some_and(|words| timed_out(&words) && !words.contains("net::err_")) {
            return Err(Failure::error("the tool timed out while the page was loading"));
        }

        // A page that sends the browser on may take the first look down with it.
        let document = match self.document().await {
            Ok(document) => document,
            Err(_) => self.document().await?,
        };
        let traffic = self.env.proxy.take_traffic();
        let mut reply = match self.obstacle(url, &document, complaint, &traffic.failures)? {
            Some(reply) => reply,
            None => {
                let started = Instant::now();
                let reply = self.view(&document).await?;
                metrics.process_ms = D::TIMED_APART.then(|| millis(started.elapsed()));
                reply
            }
        };
        metrics.wire_bytes = Some(traffic.bytes + self.env.proxy.take_traffic().bytes);
        reply.metrics = metrics;
        self.showing = Some(document);
        Ok(reply)
    }

    /// The page as it is after an action, once any navigation that the action began has ended.
    pub(crate) async fn look(&mut self) -> Result<Reply, Failure> {
        // The script fails if the page is left while it waits, and the next look is at the new one.
        let _ = self.driver.evaluate(code(include_str!("loaded.js"))).await;
        let document = self.document().await?;
        let traffic = self.env.proxy.take_traffic();
        let mut reply = match document.failure(&traffic.failures) {
            Some(failure) => failure.into(),
            None => self.view(&document).await?,
        };
        reply.metrics.wire_bytes = Some(traffic.bytes);
        self.showing = Some(document);
        Ok(reply)
    }

    async fn view(&mut self, document: &LoadedDocument) -> Result<Reply, Failure> {
        let mut reply = self.driver.render().await?;
        let verdict = judge(&document.sketch, Format::Source, document.status);
        let decides = verdict.outcome == Outcome::Blocked || !reply.images.is_empty();
        reply.verdict = decides.then_some(verdict);
        Ok(Reply { status: document.status, url: Some(document.url.clone()), ..reply })
    }

    async fn document(&mut self) -> Result<LoadedDocument, Failure> {
        serde_json::from_str(&self.driver.evaluate(LoadedDocument::script()).await?)
            .map_err(|_| Failure::error("the page's state cannot be read"))
    }

    /// The reply for a document that is not the page that was asked for, or has no text to give.
    fn obstacle(
        &self,
        asked: &Url,
        document: &LoadedDocument,
        complaint: Option<String>,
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
        let code = document.error.as_ref().filter(|_| arrived).map(|code| format!("net::{code}"));
        Ok(match complaint.or(code) {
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

/// A script without its opening comment.
fn code(script: &str) -> &str {
    script.split_once('\n').map_or("", |(_, code)| code.trim())
}

/// A method whose one tool opens a page in a browser.
pub(crate) struct Viewer<D> {
    tool: &'static str,
    description: &'static str,
    browser: Browser<D>,
}

impl<D: Driver> Viewer<D> {
    pub(crate) fn boxed(
        tool: &'static str,
        description: &'static str,
        setup: Setup,
    ) -> Box<dyn Method> {
        Box::new(Self { tool, description, browser: Browser::new(setup) })
    }
}

#[async_trait]
impl<D: Driver> Method for Viewer<D> {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        Ok(vec![define::<Open>(self.tool, self.description)])
    }

    async fn call(&self, _: &str, given: JsonObject) -> Result<Reply, Failure> {
        self.browser.open(&address::parse(&arguments::<Open>(given)?.url)?).await
    }
}
