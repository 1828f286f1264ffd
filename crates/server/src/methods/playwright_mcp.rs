//! `playwright-mcp`: a proxy to Microsoft's Playwright MCP server.

use std::time::Duration;

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool};
use serde_json::{Value, json};
use url::Url;

use super::browser::{
    Action, Actor, Awaited, Browser, BrowserEnv, BrowserSession, CHROMIUM, Driver, Habits, Printed,
    Unsafe, binary, content, failed, proxy_error_for, steps,
};
use super::playwright::{CONFIG, HABITS, configure, inline_snapshot};
use super::{Failure, Method, Need, Reply, Setup, Spec, ToolUse, Work};
use crate::mcp::Client;
use crate::meter::is_doubtful;
use net::ProxyError;
use reader::notation::Format;
use sys::Program;

pub(super) fn spec() -> Spec {
    Spec {
        invocation: "playwright-mcp --headless --isolated --no-webmcp".into(),
        departures: "the snapshot that a reply links to is inlined; tools and arguments that run code or touch files are off",
        needs: vec![Need::Program(&PLAYWRIGHT_MCP), Need::Program(&CHROMIUM)],
        work: Work::Forms,
        open: "browser_navigate".into(),
        calls_for: Some(calls_for),
        ..Spec::new(NAME, Format::Snapshot, |setup| Playwright::<false>(setup.into()))
    }
}

pub(super) fn steps() -> Spec {
    Spec {
        invocation: "playwright-mcp --headless --isolated --no-webmcp, a tool call for each step"
            .into(),
        departures: "a CSS selector stands where an agent would give a snapshot's reference; scrolls go through `browser_evaluate`",
        ..steps::spec::<PlaywrightMcp<false>>(NAME, Work::Forms, spec())
    }
}

const NAME: &str = "playwright-mcp";

static PLAYWRIGHT_MCP: Program = Program {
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

/// With `VISION`, the server takes coordinates and adds no snapshots.
pub(super) struct Playwright<const VISION: bool>(pub Browser<PlaywrightMcp<VISION>>);

/// It is no [`super::browser::Viewer`]: an agent may reach a page by any of its tools, and each
/// reply names the page that is showing, so that is what we judge.
pub(super) struct PlaywrightMcp<const VISION: bool> {
    upstream: Client,
    /// `None` until the browser has started.
    page: Option<Showing>,
}

#[derive(Clone)]
struct Showing {
    /// Where the tool was sent, if it did not get here by a click.
    asked: Option<Url>,
    url: String,
    status: Option<u16>,
    /// Set if the page is only our proxy's word that it did not load.
    error: Option<ProxyError>,
}

#[async_trait]
impl<const VISION: bool> Method for Playwright<VISION> {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        // If Chromium is missing too, this is still what the user has to hear first.
        PLAYWRIGHT_MCP.find()?;
        let mut tools = self.0.lock().await?.driver.upstream.tools().await?;
        UNSAFE.hide(&mut tools, &self.0.setup);
        Ok(tools)
    }

    async fn call(&self, tool: &str, mut arguments: JsonObject) -> Result<Reply, Failure> {
        UNSAFE.admit(&mut arguments, &self.0.setup)?;
        self.0.lock().await?.relay(tool, arguments, self.0.setup.max_bytes).await
    }
}

#[async_trait]
impl<const VISION: bool> Driver for PlaywrightMcp<VISION> {
    const CAN_CANCEL: bool = true;

    async fn start(env: &BrowserEnv, setup: &Setup) -> Result<Self, Failure> {
        configure(env)?;
        // Playwright must give up on a page before we give up on the call, or it stays busy. Node
        // takes a longer time than `i32::MAX` for none at all.
        let limit = (setup.deadline.as_millis() * 9 / 10).min(i32::MAX as u128).to_string();
        let limit = if setup.own_timeouts { &[][..] } else { &["--timeout-navigation", &limit] };
        let vision =
            if VISION { &["--caps", "vision", "--snapshot-mode", "none"][..] } else { &[] };
        let command = env
            .confine(PLAYWRIGHT_MCP.find()?)
            .args(["--headless", "--isolated", "--no-webmcp", "--config", CONFIG])
            .args(limit)
            .args(vision);
        Ok(Self { upstream: setup.connector().start(NAME, &command).await?, page: None })
    }

    async fn evaluate(&mut self, expression: &str) -> Result<String, Failure> {
        let function = json!({ "function": format!("() => {}", expression.trim_end_matches(';')) });
        let reply = self.call(("browser_evaluate", function)).await?.or_failure(NAME)?;
        let value = reply.lines().skip_while(|line| *line != "### Result").nth(1);
        value
            .and_then(|json| serde_json::from_str(json).ok())
            .ok_or_else(|| Failure::error("playwright-mcp gave no value"))
    }

    fn has_stopped(&self) -> bool {
        !self.upstream.is_alive()
    }
}

#[async_trait]
impl Actor for PlaywrightMcp<false> {
    const HABITS: Habits = HABITS;

    async fn act(&mut self, action: &Action, _: bool) -> Result<Printed, Failure> {
        self.call(call_for(action)).await
    }

    async fn definitions(&mut self) -> Result<String, Failure> {
        Ok(steps::as_sent(&self.upstream.tools().await?))
    }
}

impl<const VISION: bool> PlaywrightMcp<VISION> {
    async fn call(&self, (tool, arguments): ToolUse) -> Result<Printed, Failure> {
        let command = format!("{tool} {arguments}");
        let result = self.upstream.call(tool, arguments).await?;
        let is_error = result.is_error == Some(true);
        Ok(Printed { command, stdout: content(result).text, is_error, ..Printed::default() })
    }

    /// A reply names the status only when it is a failure, and a challenge may come as a 202.
    async fn status_of(&self, page: &str) -> Option<u16> {
        let requests =
            self.call(("browser_network_requests", json!({ "static": true }))).await.ok()?;
        let request = format!("] {} => [", page.split('#').next()?);
        requests.stdout.rsplit_once(&request)?.1.get(..3)?.parse().ok()
    }
}

fn call_for(action: &Action) -> ToolUse {
    match action {
        Action::Open { url } => ("browser_navigate", json!({ "url": url })),
        Action::Fill { target, text, .. } => {
            ("browser_type", json!({ "target": target, "text": text }))
        }
        Action::Click { target } => ("browser_click", json!({ "target": target })),
        Action::Hover { target } => ("browser_hover", json!({ "target": target })),
        Action::Check { target, checked } => {
            let field = json!({ "target": target, "name": target, "type": "checkbox", "value": checked.to_string() });
            ("browser_fill_form", json!({ "fields": [field] }))
        }
        Action::Upload { file, .. } => ("browser_file_upload", json!({ "paths": [file] })),
        Action::Dialog { accept, text: None } => {
            ("browser_handle_dialog", json!({ "accept": accept }))
        }
        Action::Dialog { accept, text } => {
            ("browser_handle_dialog", json!({ "accept": accept, "promptText": text }))
        }
        Action::Wait(Awaited::Text(text)) => {
            ("browser_wait_for", json!({ "text": text, "time": Awaited::LONGEST.as_secs() }))
        }
        Action::Wait(Awaited::Milliseconds(time)) => {
            ("browser_wait_for", json!({ "time": f64::from(*time) / 1000.0 }))
        }
        Action::Wait(_) | Action::ScrollTo { .. } | Action::ScrollBy { .. } => {
            ("browser_evaluate", json!({ "function": action.script() }))
        }
        Action::Select { target, value } => {
            ("browser_select_option", json!({ "target": target, "values": [value] }))
        }
        Action::Press { key } => ("browser_press_key", json!({ "key": key })),
        Action::Snapshot(_) => ("browser_snapshot", json!({})),
        Action::Close => ("browser_close", json!({})),
    }
}

/// Typing and then pressing Enter is one call. A click on a radio button brings a snapshot.
fn calls_for(actions: &[Action]) -> Vec<ToolUse> {
    match actions {
        [Action::Fill { target, text, .. }, Action::Press { key }] if key == "Enter" => {
            vec![("browser_type", json!({ "target": target, "text": text, "submit": true }))]
        }
        [Action::Check { target, .. }] => vec![call_for(&Action::Click { target: target.clone() })],
        _ => actions.iter().map(call_for).collect(),
    }
}

impl<const VISION: bool> BrowserSession<PlaywrightMcp<VISION>> {
    /// Passes on a call, and learns from its reply which page is showing and how that went.
    async fn relay(
        &mut self,
        tool: &str,
        arguments: JsonObject,
        cap: usize,
    ) -> Result<Reply, Failure> {
        let asked = arguments.get("url").and_then(Value::as_str).map(str::to_owned);
        self.env.proxy.take_traffic();
        let result = self.driver.upstream.call(tool, arguments).await?;
        let traffic = self.env.proxy.take_traffic();
        if let Some(miss) = traffic.missed_page() {
            // Until the browser moves on, a snapshot would show our error page as the site's.
            let url = field(&content(result).text, "Page URL").unwrap_or_default().to_owned();
            self.driver.page =
                Some(Showing { asked: None, url, status: None, error: Some(miss.clone()) });
            return Err(miss.into());
        }
        let is_error = result.is_error == Some(true);
        let mut reply = content(result).with_traffic(&traffic);
        reply.metrics.cold = self.driver.page.is_none();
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
            let page =
                match self.driver.page.take().filter(|page| page.url == url && asked.is_none()) {
                    Some(page) => Showing { status: named.or(page.status), ..page },
                    None => {
                        let status =
                            if named.is_some() { named } else { self.driver.status_of(&url).await };
                        let too_large =
                            |error: &ProxyError| matches!(error, ProxyError::TooLarge(_));
                        let error = proxy_error_for(&url, &traffic.failures);
                        Showing {
                            asked: asked.as_deref().and_then(|url| Url::parse(url).ok()),
                            url,
                            status,
                            error: error.filter(|error| named.is_some() || too_large(error)),
                        }
                    }
                };
            let page = self.driver.page.insert(page).clone();
            if let Some(error) = page.error {
                return Err(error.into());
            }
            reply.is_page = reply.text.contains("### Snapshot\n```");
            let blank = reply.is_page && Format::Snapshot.read(&reply.text).text.trim().is_empty();
            // A PDF or an image gives a blank snapshot and no error.
            if blank
                && let Ok(document) = self.document().await
                && let Some(binary) = binary(&document.content_type)
            {
                reply = Reply { metrics: reply.metrics, ..Reply::binary(binary, page.status) };
            }
            (reply.asked, reply.url, reply.status) = (page.asked, Some(page.url), page.status);
            self.judge_by_markup(&mut reply).await;
        }
        if tool == "browser_close" {
            self.driver.page = None;
        }
        Ok(reply)
    }

    /// A snapshot has no password fields and no class names. Where it leaves open whether a page
    /// that was asked for is a wall, the document decides, as for the other browsers.
    async fn judge_by_markup(&mut self, reply: &mut Reply) {
        if reply.is_page
            && reply.asked.is_some()
            && reply.status == Some(200)
            && is_doubtful(&reply.text, Format::Snapshot, &reply.arrival())
            && let Ok(document) = self.document().await
        {
            let verdict = document.judged(reply.asked.as_ref());
            reply.verdict = reply.verdict.take().or(verdict.is_wall().then_some(verdict));
        }
    }

    /// The tool answers before Chromium's page has replaced the last one.
    async fn failing_status(&mut self) -> Option<u16> {
        for _ in 0..20 {
            if let Some(document) = self.document().await.ok().filter(|it| it.error.is_some()) {
                return document.status;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        None
    }
}

/// The value of a `- Name: value` line in the reply's own section on the page.
fn field<'a>(reply: &'a str, name: &str) -> Option<&'a str> {
    let section = reply.lines().skip_while(|line| *line != "### Page").skip(1);
    let mut section = section.map_while(|line| line.strip_prefix("- "));
    section.find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}
