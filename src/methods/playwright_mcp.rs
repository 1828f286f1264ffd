//! `playwright-mcp`: a proxy to Microsoft's Playwright MCP server.

use std::time::Duration;

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool};
use serde_json::Value;
use tokio::sync::Mutex;

use super::browser::{
    BrowserEnv, CHROMIUM, LoadedDocument, Unsafe, binary, content, failed, proxy_error_for,
};
use super::playwright::{CONFIG, configure, inline_snapshot};
use super::{Controls, Failure, Method, Need, Reply, Route, Setup, Spec, Work};
use crate::html::charset::Binary;
use crate::mcp::Client;
use crate::net::ProxyError;
use crate::notation::Format;
use crate::sys::Program;

pub(crate) const SPEC: Spec = Spec {
    name: "playwright-mcp",
    aliases: &[],
    invocation: "playwright-mcp --headless --isolated --no-webmcp",
    departures: "the snapshot that a reply links to is inlined; tools and arguments that run code or touch files are off",
    route: Route::Proxied,
    needs: &[Need::Program(&PLAYWRIGHT_MCP), Need::Program(&CHROMIUM)],
    variables: &[],
    format: Format::Snapshot,
    images: None,
    controls: Controls::open("browser_navigate").doing(Work::Forms),
    skill: Some(include_str!("../../skills/browse-playwright-mcp/SKILL.md")),
    start: &|setup| Box::new(Playwright::new(setup, &[])),
};

pub(crate) static PLAYWRIGHT_MCP: Program = Program {
    names: &["playwright-mcp"],
    variable: "PLAYWRIGHT_MCP_BIN",
    install: "npm install -g @playwright/mcp@0.0.86",
};

const UNSAFE: Unsafe = Unsafe {
    tools: &[
        "browser_run_code",
        "browser_evaluate",
        "browser_file_upload",
        "browser_pdf_save",
        "browser_install",
    ],
    // `filename` writes a file; `paths` hands local files to the page.
    arguments: &["filename", "paths"],
};

pub(super) struct Playwright {
    setup: Setup,
    /// For the server, beside those that it always gets.
    flags: &'static [&'static str],
    /// There is one browser, so calls take turns.
    session: Mutex<Option<Session>>,
}

struct Session {
    upstream: Client,
    env: BrowserEnv,
    /// The page that is showing; `None` until the browser has started.
    page: Option<Showing>,
}

#[derive(Clone)]
struct Showing {
    url: String,
    status: Option<u16>,
    /// Set if the page is only our proxy's word that it did not load.
    error: Option<ProxyError>,
}

#[async_trait]
impl Method for Playwright {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        let mut session = self.session.lock().await;
        let mut tools = self.running(&mut session).await?.upstream.tools().await?;
        UNSAFE.hide(&mut tools, &self.setup);
        Ok(tools)
    }

    async fn call(&self, tool: &str, mut arguments: JsonObject) -> Result<Reply, Failure> {
        UNSAFE.admit(&mut arguments, &self.setup)?;
        let mut session = self.session.lock().await;
        self.running(&mut session).await?.call(tool, arguments, self.setup.max_bytes).await
    }
}

impl Playwright {
    pub(super) fn new(setup: Setup, flags: &'static [&'static str]) -> Self {
        Self { setup, flags, session: Mutex::default() }
    }

    async fn running<'a>(
        &self,
        session: &'a mut Option<Session>,
    ) -> Result<&'a mut Session, Failure> {
        if let Some(alive) = session.take().filter(|session| session.upstream.is_alive()) {
            return Ok(session.insert(alive));
        }
        let command = PLAYWRIGHT_MCP.find()?;
        let env = BrowserEnv::new(&self.setup).await?;
        configure(&env)?;
        // Playwright must give up on a page before we give up on the call, or it stays busy.
        let patience = (self.setup.deadline.as_millis() * 9 / 10).to_string();
        let command = env
            .confine(command)
            .args(["--headless", "--isolated", "--no-webmcp", "--config", CONFIG])
            .args(["--timeout-navigation", &patience])
            .args(self.flags);
        let upstream = self.setup.connector().start(SPEC.name, &command).await?;
        Ok(session.insert(Session { upstream, env, page: None }))
    }
}

impl Session {
    async fn call(
        &mut self,
        tool: &str,
        arguments: JsonObject,
        cap: usize,
    ) -> Result<Reply, Failure> {
        let asked = arguments.get("url").and_then(Value::as_str).map(str::to_owned);
        self.env.proxy.take_traffic();
        let result = self.upstream.call(tool, arguments).await?;
        let traffic = self.env.proxy.take_traffic();
        let is_error = result.is_error == Some(true);
        let mut reply = content(result);
        reply.metrics.wire_bytes = Some(traffic.bytes);
        reply.metrics.cold = self.page.is_none();
        reply.text = inline_snapshot(&reply.text, self.env.folder.path(), cap)?;
        if is_error {
            // Chromium shows a page of its own for a failure with no body.
            if reply.text.contains("net::ERR_HTTP_RESPONSE_CODE_FAILURE") {
                reply.status = self.failing_status().await;
            }
            if reply.status.is_some() {
                return Ok(Reply { is_page: true, ..reply });
            }
            reply.verdict = Some(failed(&reply.text, asked.as_deref(), &traffic.failures)?);
            return Ok(reply);
        }

        if let Some(url) = field(&reply.text, "Page URL").map(str::to_owned) {
            let named =
                field(&reply.text, "HTTP status").and_then(|line| line.get(..3)?.parse().ok());
            let page = match self.page.take().filter(|page| page.url == url && asked.is_none()) {
                Some(page) => Showing { status: named.or(page.status), ..page },
                None => {
                    let status = if named.is_some() { named } else { self.status_of(&url).await };
                    let too_large = |error: &ProxyError| matches!(error, ProxyError::TooLarge(_));
                    let error = proxy_error_for(&url, &traffic.failures);
                    Showing {
                        url,
                        status,
                        error: error.filter(|error| named.is_some() || too_large(error)),
                    }
                }
            };
            let page = self.page.insert(page).clone();
            if let Some(error) = page.error {
                return Err(error.into());
            }
            reply.is_page = reply.text.contains("### Snapshot\n```");
            let blank = reply.is_page && SPEC.format.read(&reply.text).text.trim().is_empty();
            if blank && let Some(binary) = self.binary_type().await {
                reply = Reply { metrics: reply.metrics, ..Reply::binary(binary, page.status) };
            }
            (reply.url, reply.status) = (Some(page.url), page.status);
        }
        if tool == "browser_close" {
            self.page = None;
        }
        Ok(reply)
    }

    async fn document(&self) -> Option<LoadedDocument> {
        let function = format!("() => {}", LoadedDocument::script().trim_end_matches(';'));
        let arguments = JsonObject::from_iter([("function".into(), function.into())]);
        let result = self.upstream.call("browser_evaluate", arguments).await.ok()?;
        let value = result.content.first()?.as_text()?.text.lines().nth(1)?;
        serde_json::from_str(&serde_json::from_str::<String>(value).ok()?).ok()
    }

    /// The tool answers before Chromium's page has replaced the last one.
    async fn failing_status(&self) -> Option<u16> {
        for _ in 0..20 {
            if let Some(document) = self.document().await.filter(|it| it.error.is_some()) {
                return document.status;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        None
    }

    /// A PDF or an image gives a blank snapshot and no error.
    async fn binary_type(&self) -> Option<Binary> {
        binary(&self.document().await?.content_type)
    }

    /// A reply names the status only when it is a failure, and a challenge may come as a 202.
    async fn status_of(&self, page: &str) -> Option<u16> {
        let arguments = JsonObject::from_iter([("static".into(), true.into())]);
        let result = self.upstream.call("browser_network_requests", arguments).await.ok()?;
        let request = format!("] {} => [", page.split('#').next()?);
        result.content.first()?.as_text()?.text.rsplit_once(&request)?.1.get(..3)?.parse().ok()
    }
}

/// The value of a `- Name: value` line in the reply's own section on the page.
fn field<'a>(reply: &'a str, name: &str) -> Option<&'a str> {
    let section = reply.lines().skip_while(|line| *line != "### Page").skip(1);
    let mut section = section.map_while(|line| line.strip_prefix("- "));
    section.find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}
