//! `reader` and `reader-full`: the tools of our own reader.

mod definitions;
mod load;
mod open_pages;
pub(super) mod pdf;
mod pdf_lines;
pub mod ranker;
mod request;

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::cookie::Jar;
use rmcp::model::{JsonObject, Tool};
use url::Url;

use super::browser::CHROMIUM;
use super::{Failure, Method, PerClient, ReadOn, Reply, Setup, Spec};
use base::ledger::{ReadFrom, add_millis};
use open_pages::{OpenPages, Unknown};
use reader::notation::Format;
use reader::{Reading, Style, has_more, shown};
use request::{Request, Target, Wanted};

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
        Ok(definitions::tools(self.style))
    }

    async fn call(&self, tool: &str, given: JsonObject) -> Result<Reply, Failure> {
        let Request { target, fetches, wanted } = Request::of(tool, &given)?;
        let Some(target) = target else { return self.look(wanted).await };
        let is_typed = matches!(&target, Target::Named(name) if name.contains("://"));
        let found = self.with_pages(move |pages| {
            let url = pages.address(&target, !fetches)?;
            Ok((!fetches && pages.choose(&url), url))
        });
        match found.await?.map_err(|unknown| self.explain(unknown))? {
            (true, _) => self.look(wanted).await,
            (false, url) => {
                let opened = self.open(url.clone(), wanted, is_typed).await;
                Ok(opened.unwrap_or_else(|it| Reply { asked: Some(url), ..it.into() }))
            }
        }
    }
}

impl ReaderTools {
    /// `is_typed` if the agent has this address already.
    async fn open(&self, url: Url, wanted: Wanted, is_typed: bool) -> Result<Reply, Failure> {
        self.with_pages(|pages| pages.has_failed = true).await?;
        if let Some(reason) = self.setup.gateway.lost_login(&url) {
            return Err(Failure::refused(reason));
        }
        let cookies = self.clients.current().cookies.clone();
        let (mut reply, page) = load::load(&self.setup, url.clone(), cookies).await?;
        let Some(page) = page else { return Ok(reply) };

        let (arrival, style, started) = (reply.arrival(), self.style, Instant::now());
        let mut reached = arrival.reached.clone().unwrap_or_else(|| url.clone());
        if reached.fragment().is_none() {
            reached.set_fragment(url.fragment());
        }
        // The agent has not seen this address, and may have to cite it.
        if !is_typed || arrival.redirected_to().is_some() {
            reply.text = at_line(&reached);
        }
        reply.text += match reply.metrics.read_from {
            Some(ReadFrom::Chromium) => "[note: rendered in Chromium]\n",
            Some(ReadFrom::Data) => "[note: read from the data for the page's scripts]\n",
            Some(ReadFrom::Pdf) | None => "",
        };
        let mut reading = blocking(move || Reading::new(page, reached, style)).await?;
        let view = self.with_pages(move |pages| {
            let links = &mut pages.links;
            let view = match wanted {
                Wanted::Answer(question) if style == Style::Paged => {
                    let ranker = reading.needs_ranking().then(ranker::loaded).flatten();
                    (reading.answer(&question, ranker, links), ranker.is_some())
                }
                Wanted::Matches(query) => (reading.find(&query, links), false),
                Wanted::Section(name) => {
                    let view = reading.section(&name, links).unwrap_or_else(|sections| {
                        format!("[note: no such section; this is the start of the page. Its sections: {sections}]\n") + &reading.first(links)
                    });
                    (view, false)
                }
                _ => (reading.first(links), false),
            };
            pages.add(url, reading);
            view
        });
        let (view, is_ranked) = view.await?;
        reply.text += &view;
        reply.metrics.ranked_by_meaning = is_ranked;
        add_millis(&mut reply.metrics.process_ms, started.elapsed());
        Ok(reply)
    }

    /// Another view of the current page, under that page's address.
    async fn look(&self, wanted: Wanted) -> Result<Reply, Failure> {
        let prefix = self.prefix();
        let text = self.with_pages(move |pages| {
            let Some((reading, links)) = pages.current() else {
                return Err(format!(
                    r#"no page is open. Call {prefix}_open {{"url": "https://…"}} with the page's address"#
                ));
            };
            let view = match wanted {
                Wanted::Next => reading.next(links),
                Wanted::Answer(query) | Wanted::Matches(query) => reading.find(&query, links),
                Wanted::Section(name) => reading.section(&name, links).map_err(|sections| {
                    let read_on = format!("Call {prefix}_more {{}} to read on");
                    match sections.as_str() {
                        "" => format!("the page has no sections. {read_on}"),
                        _ => format!(r#"no such section. {read_on}, or give it one of these as "section": {sections}"#),
                    }
                })?,
            };
            Ok(at_line(reading.address()) + &view)
        });
        Ok(Reply { text: text.await?.map_err(Failure::error)?, ..Reply::default() })
    }

    fn explain(&self, unknown: Unknown) -> Failure {
        let prefix = self.prefix();
        match unknown {
            Unknown::Address(error) => error.into(),
            Unknown::Link(number) => Failure::error(format!(
                r#"no link has the number {number}. Call {prefix}_follow {{"n": 7}} for a link shown as [text](7), or {prefix}_open {{"url": "https://…"}}"#
            )),
            Unknown::Page(open) => Failure::error(format!(
                r#"that names no one page. Make the same call with a whole URL as "page". These are open: {}"#,
                open.join(" ")
            )),
        }
    }

    /// What the names of the tools start with.
    fn prefix(&self) -> &'static str {
        match self.style {
            Style::Paged => "reader",
            Style::Whole => "reader_full",
        }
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
    format!("[at: {}]\n", shown(url))
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Failure> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|_| Failure::error("a bug in agent-bench's reader ended the call"))
}

fn next_view(view: &str) -> Option<serde_json::Value> {
    has_more(view).then(|| serde_json::json!({}))
}
