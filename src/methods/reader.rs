//! `reader` and `reader-full`: our own reader, in process. It keeps one page open.

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use parking_lot::Mutex;
use rmcp::model::{JsonObject, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::tools::{Number, Search};
use super::{Failure, Method, Open, ReadOn, Reply, Setup, Spec, arguments, define, fetch};
use crate::meter::ledger::millis;
use crate::meter::{Outcome, Verdict, judge};
use crate::net::address;
use crate::notation::Format;
use crate::reader::{Links, ParsedPage, Reading, Style, has_more};

pub(super) fn paged() -> Spec {
    Spec {
        follow: Some("reader_follow"),
        read_on: Some(ReadOn { tool: "reader_more", has_more, is_first_view: true }),
        skill: Some(include_str!("../../skills/browse-reader/SKILL.md").into()),
        ..spec("reader", Style::Paged)
    }
}

pub(super) fn full() -> Spec {
    Spec {
        follow: Some("reader_full_follow"),
        read_on: Some(ReadOn { tool: "reader_full_more", has_more, is_first_view: false }),
        skill: Some(include_str!("../../skills/browse-reader-full/SKILL.md").into()),
        ..spec("reader-full", Style::Whole)
    }
}

fn spec(name: &str, style: Style) -> Spec {
    let start = move |setup| ReaderTools { setup, style, state: Arc::default() };
    Spec {
        invocation: "GET with reqwest, then agent-bench's own reader, in process".into(),
        departures: "none; this method is our own",
        ..Spec::new(name, Format::Reader, start)
    }
}

/// No plea for scripts is this long, so a longer page has content, if only in `<noscript>`.
const MOST_NOTICE_WORDS: usize = 120;

#[derive(Deserialize, JsonSchema)]
struct Ask {
    url: String,
    question: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Follow {
    n: usize,
    question: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct More {
    section: Option<String>,
}

struct ReaderTools {
    setup: Setup,
    style: Style,
    state: Arc<Mutex<ReaderState>>,
}

#[derive(Default)]
struct ReaderState {
    open: Option<Reading>,
    links: Links,
}

#[async_trait]
impl Method for ReaderTools {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        Ok(match self.style {
            Style::Paged => vec![
                define::<Ask>(
                    "reader_open",
                    "Read a web page's main content, or what answers a question.",
                ),
                define::<Follow>("reader_follow", "Open a link shown as [text](n)."),
                define::<Search>("reader_find", "Search the open page."),
                define::<More>("reader_more", "Read on, or read a section."),
            ],
            Style::Whole => vec![
                define::<Open>("reader_full_open", "Read all of a web page's main content."),
                define::<More>("reader_full_more", "Read on: the links, then the other text."),
                define::<Number>("reader_full_follow", "Open a link shown as [text](n)."),
            ],
        })
    }

    async fn call(&self, tool: &str, given: JsonObject) -> Result<Reply, Failure> {
        match tool.rsplit('_').next() {
            Some("open") => {
                let Ask { url, question } = arguments(given)?;
                self.open(address::parse(&url)?, question).await
            }
            Some("follow") => {
                let Follow { n, question } = arguments(given)?;
                let url = self.with_state(move |state| state.links.address(n).cloned()).await?;
                let unknown = || Failure::error(format!("no link has the number {n}"));
                let mut reply = self.open(url.ok_or_else(unknown)?, question).await?;
                // The agent has not seen this address, and may have to cite it.
                let reached = reply.url.iter().map(|url| format!("[at: {url:.300}]\n"));
                reply.text.insert_str(0, &reached.collect::<String>());
                Ok(reply)
            }
            Some("find") => {
                let Search { query } = arguments(given)?;
                self.look(move |page, links| Ok(page.find(&query, links))).await
            }
            _ => {
                let section = filled(arguments::<More>(given)?.section);
                self.look(move |page, links| match section {
                    Some(name) => page.section(&name, links),
                    None => Ok(page.next(links)),
                })
                .await
            }
        }
    }
}

impl ReaderTools {
    async fn open(&self, url: Url, question: Option<String>) -> Result<Reply, Failure> {
        // If this fails, reading on must not pass off the last page as this one.
        self.with_state(|state| state.open = None).await?;
        let mut reply = fetch::get(&self.setup, url.clone()).await?;
        if reply.verdict.is_some() {
            return Ok(reply);
        }
        let mut reached = reply.url.as_deref().and_then(|url| Url::parse(url).ok());
        if let Some(reached) = reached.as_mut().filter(|reached| reached.fragment().is_none()) {
            reached.set_fragment(url.fragment());
        }
        let (started, style, is_html) = (Instant::now(), self.style, reply.is_html());
        let (source, status) = (std::mem::take(&mut reply.text), reply.status);
        let (mut reading, verdict) = blocking(move || {
            let page = ParsedPage::read(&source, is_html).map_err(Failure::error)?;
            let verdict = match judge(&source, Format::Source, status) {
                Verdict { outcome: Outcome::Empty, .. }
                    if page.is_longer_than(MOST_NOTICE_WORDS) =>
                {
                    Verdict::OK
                }
                verdict => verdict,
            };
            Ok::<_, Failure>((Reading::new(page, reached.unwrap_or(url), style), verdict))
        })
        .await??;
        let view = self.with_state(move |state| {
            let view = match filled(question) {
                Some(question) if style == Style::Paged => {
                    reading.answer(&question, &mut state.links)
                }
                _ => reading.first(&mut state.links),
            };
            state.open = Some(reading);
            view
        });
        (reply.text, reply.verdict) = (view.await?, Some(verdict));
        reply.metrics.process_ms = Some(millis(started.elapsed()));
        Ok(reply)
    }

    /// Another view of the open page.
    async fn look(
        &self,
        view: impl FnOnce(&mut Reading, &mut Links) -> Result<String, String> + Send + 'static,
    ) -> Result<Reply, Failure> {
        let text = self.with_state(|state| {
            view(state.open.as_mut().ok_or("no page is open; open one first")?, &mut state.links)
        });
        Ok(Reply { text: text.await?.map_err(Failure::error)?, ..Reply::default() })
    }

    async fn with_state<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut ReaderState) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let state = self.state.clone();
        blocking(move || work(&mut state.lock())).await
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Failure> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|_| Failure::error("a bug in agent-bench's reader ended the call"))
}

/// Models often send an empty string for an argument that they mean to leave out.
fn filled(argument: Option<String>) -> Option<String> {
    argument.filter(|text| !text.trim().is_empty())
}
