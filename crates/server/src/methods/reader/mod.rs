//! `reader` and `reader-full`: the tools of our own reader.

mod load;
mod open_pages;
pub(super) mod pdf;
pub mod ranker;

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::cookie::Jar;
use rmcp::model::{JsonObject, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::browser::CHROMIUM;
use super::tools::Number;
use super::{Failure, Method, Open, PerClient, ReadOn, Reply, Setup, Spec, arguments, define};
use base::address;
use base::ledger::{ReadFrom, add_millis};
use open_pages::OpenPages;
use reader::notation::Format;
use reader::{Links, Reading, Style, has_more};

pub(super) fn paged() -> Spec {
    Spec {
        follow: Some("reader_follow"),
        read_on: Some(ReadOn { tool: "reader_more", arguments: next_view, is_first_view: true }),
        ..spec("reader", Style::Paged)
    }
}

pub(super) fn full() -> Spec {
    Spec {
        follow: Some("reader_full_follow"),
        read_on: Some(ReadOn {
            tool: "reader_full_more",
            arguments: next_view,
            is_first_view: false,
        }),
        ..spec("reader-full", Style::Whole)
    }
}

fn spec(name: &str, style: Style) -> Spec {
    let start = move |setup| ReaderTools { setup, style, clients: PerClient::new(Client::default) };
    Spec {
        invocation: "GET with reqwest, then agent-bench's own reader, in process".into(),
        departures: "none; this method is our own, and renders a page that needs scripts if it finds Chromium",
        variables: vec![CHROMIUM.variable.into(), ranker::VARIABLE.into()],
        ..Spec::new(name, Format::Reader, start)
    }
}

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
struct Find {
    query: String,
    page: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct More {
    section: Option<String>,
    page: Option<String>,
}

struct ReaderTools {
    setup: Setup,
    style: Style,
    clients: PerClient<Client>,
}

#[derive(Default)]
struct Client {
    pages: Mutex<OpenPages>,
    cookies: Arc<Jar>,
}

#[async_trait]
impl Method for ReaderTools {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        Ok(match self.style {
            Style::Paged => vec![
                define::<Ask>(
                    "reader_open",
                    "Read a web page or PDF. Pass your question to get what answers it.",
                ),
                define::<Follow>("reader_follow", "Open a link shown as [text](n)."),
                define::<Find>("reader_find", "Search the last page, or the open `page` (URL)."),
                define::<More>("reader_more", "Read on, or read a section."),
            ],
            Style::Whole => vec![
                define::<Open>(
                    "reader_full_open",
                    "Read all the main content of a web page or PDF.",
                ),
                define::<More>("reader_full_more", "Read on: the links, then the other text."),
                define::<Number>("reader_full_follow", "Open a link shown as [text](n)."),
            ],
        })
    }

    async fn call(&self, tool: &str, given: JsonObject) -> Result<Reply, Failure> {
        match tool.rsplit('_').next() {
            Some("open") => {
                let Ask { url, question } = arguments(given)?;
                self.open(address::parse(&url)?, filled(question), false).await
            }
            Some("follow") => {
                let Follow { n, question } = arguments(given)?;
                let url = self.with_pages(move |pages| pages.links.address(n).cloned()).await?;
                let unknown = || Failure::error(format!("no link has the number {n}"));
                self.open(url.ok_or_else(unknown)?, filled(question), true).await
            }
            Some("find") => {
                let Find { query, page } = arguments(given)?;
                self.look(page, move |page, links| Ok(page.find(&query, links))).await
            }
            _ => {
                let More { section, page } = arguments(given)?;
                self.look(page, move |page, links| match filled(section) {
                    Some(name) => page.section(&name, links),
                    None => Ok(page.next(links)),
                })
                .await
            }
        }
    }
}

impl ReaderTools {
    async fn open(
        &self,
        url: Url,
        question: Option<String>,
        by_number: bool,
    ) -> Result<Reply, Failure> {
        self.with_pages(|pages| pages.has_failed = true).await?;
        let cookies = self.clients.current().cookies.clone();
        let (mut reply, page) = load::load(&self.setup, url.clone(), cookies).await?;
        let Some(page) = page else { return Ok(reply) };

        let (arrival, style, started) = (reply.arrival(), self.style, Instant::now());
        let mut reached = arrival.reached.clone().unwrap_or_else(|| url.clone());
        if reached.fragment().is_none() {
            reached.set_fragment(url.fragment());
        }
        // The agent has not seen this address, and may have to cite it.
        if by_number || arrival.redirected_to().is_some() {
            reply.text = at_line(&reached);
        }
        reply.text += match reply.metrics.read_from {
            Some(ReadFrom::Chromium) => "[note: rendered in Chromium]\n",
            Some(ReadFrom::Data) => "[note: read from the data for the page's scripts]\n",
            Some(ReadFrom::Pdf) | None => "",
        };
        let question = question.filter(|_| style == Style::Paged);
        let mut reading = blocking(move || Reading::new(page, reached, style)).await?;
        let view = self.with_pages(move |pages| {
            let ranker =
                (question.is_some() && reading.needs_ranking()).then(ranker::loaded).flatten();
            let view = match question {
                Some(question) => reading.answer(&question, ranker, &mut pages.links),
                None => reading.first(&mut pages.links),
            };
            pages.add(url, reading);
            (view, ranker.is_some())
        });
        let (view, is_ranked) = view.await?;
        reply.text += &view;
        reply.metrics.ranked_by_meaning = is_ranked;
        add_millis(&mut reply.metrics.process_ms, started.elapsed());
        Ok(reply)
    }

    /// Another view of an open page, under that page's address.
    async fn look(
        &self,
        page: Option<String>,
        view: impl FnOnce(&mut Reading, &mut Links) -> Result<String, String> + Send + 'static,
    ) -> Result<Reply, Failure> {
        let text = self.with_pages(|pages| {
            let (reading, links) = pages.choose(filled(page).as_deref())?;
            Ok::<_, String>(at_line(reading.address()) + &view(reading, links)?)
        });
        Ok(Reply { text: text.await?.map_err(Failure::error)?, ..Reply::default() })
    }

    async fn with_pages<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut OpenPages) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let client = self.clients.current();
        blocking(move || work(&mut client.pages.lock())).await
    }
}

fn at_line(url: &Url) -> String {
    let mut url = url.clone();
    let _ = (url.set_username(""), url.set_password(None));
    format!("[at: {:.300}]\n", url.as_str())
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

fn next_view(view: &str) -> Option<serde_json::Value> {
    has_more(view).then(|| serde_json::json!({}))
}
