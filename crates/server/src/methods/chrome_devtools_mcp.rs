//! `chrome-devtools-mcp`: a proxy to Google's Chrome DevTools MCP server.

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool};
use serde_json::{Value, json};
use url::Url;

use super::browser::{Browser, BrowserEnv, CHROMIUM, Driver, Navigation, Unsafe, Viewer, content};
use super::{Failure, Method, Need, Reply, Setup, Spec, Work};
use crate::mcp::Client;
use crate::meter::Verdict;
use base::address;
use base::ledger::Outcome;
use reader::notation::Format;
use sys::Program;

pub(super) fn spec() -> Spec {
    Spec {
        invocation:
            "chrome-devtools-mcp --headless --isolated --no-page-id-routing --no-file-navigations"
                .into(),
        departures: "a snapshot is added to the reply of a navigation, and its dialogs are dismissed; a further call reads the status; tools and arguments that run code or touch files are off; no usage statistics",
        needs: vec![Need::Program(&DEVTOOLS_MCP), Need::Program(&CHROMIUM)],
        work: Work::Forms,
        open: NAVIGATE.into(),
        ..Spec::new(NAME, Format::Uids, |setup| Relay(Browser::from(setup)))
    }
}

static DEVTOOLS_MCP: Program = Program {
    names: &["chrome-devtools-mcp"],
    variable: "CHROME_DEVTOOLS_MCP_BIN",
    install: "npm install -g chrome-devtools-mcp@1.13.0",
};

const NAME: &str = "chrome-devtools-mcp";
const NAVIGATE: &str = "navigate_page";
const NEW_PAGE: &str = "new_page";

const UNSAFE: Unsafe = Unsafe {
    tools: &["evaluate_script", "set_logpoints", "upload_file", "take_heapsnapshot", "screencast_"],
    arguments: &["initScript", "filePath", "requestFilePath", "responseFilePath", "outputDirPath"],
};

struct Relay(Browser<DevTools>);

#[async_trait]
impl Method for Relay {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        let browser = self.0.lock().await?;
        let mut tools = browser.driver.upstream.tools().await?;
        browser.keep();
        UNSAFE.hide(&mut tools, &self.0.setup);
        Ok(tools)
    }

    async fn call(&self, tool: &str, mut given: JsonObject) -> Result<Reply, Failure> {
        UNSAFE.admit(&mut given, &self.0.setup)?;
        let opens = [NAVIGATE, NEW_PAGE].contains(&tool)
            && given.get("type").is_none_or(|kind| kind == "url");
        let mut browser = self.0.lock().await?;
        let reply = if opens && let Some(url) = given.get("url").and_then(Value::as_str) {
            let url = address::parse(url)?;
            browser.driver.request = (tool.to_owned(), given);
            browser.open_in_time(&url).await?
        } else {
            browser.env.proxy.take_traffic();
            let reply = browser.driver.call(tool, given.into()).await?;
            reply.with_traffic(&browser.env.proxy.take_traffic())
        };
        browser.keep();
        Ok(reply)
    }
}

struct DevTools {
    upstream: Client,
    /// The call that makes the next navigation, but for its `url`.
    request: (String, JsonObject),
    /// The reply to the last one.
    navigated: String,
}

impl DevTools {
    async fn call(&self, tool: &str, arguments: Value) -> Result<Reply, Failure> {
        let result = self.upstream.call(tool, arguments).await?;
        let is_error = result.is_error == Some(true);
        let mut reply = content(result);
        reply.is_page = reply.text.lines().any(|line| line == "## Latest page snapshot");
        // It does not count a failed navigation as an error.
        if is_error || reply.text.starts_with("Unable to ") {
            reply.verdict = Some(Verdict::new(Outcome::Error, "Chrome DevTools reported an error"));
        }
        Ok(reply)
    }

    /// The text of a call that must succeed.
    async fn text(&self, tool: &str, arguments: Value) -> Result<String, Failure> {
        let reply = self.call(tool, arguments).await?;
        if reply.verdict.is_some() {
            let cause = reply.text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
            return Err(Failure::error(format!("{} failed: {cause:.300}", NAME)));
        }
        Ok(reply.text)
    }
}

#[async_trait]
impl Driver for DevTools {
    async fn start(env: &BrowserEnv, setup: &Setup) -> Result<Self, Failure> {
        let command = env
            .confine(DEVTOOLS_MCP.find()?)
            .env("CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS", "1")
            .args(["--headless", "--isolated", "--no-page-id-routing", "--no-file-navigations"])
            .args(["--no-usage-statistics", "--no-performance-crux", "--executablePath"])
            .arg(&env.executable)
            .args(env.flags().iter().map(|flag| format!("--chromeArg={flag}")));
        let upstream = setup.connector().start(NAME, &command).await?;
        Ok(Self {
            upstream,
            request: (NAVIGATE.into(), JsonObject::new()),
            navigated: String::new(),
        })
    }

    async fn evaluate(&mut self, expression: &str) -> Result<String, Failure> {
        let call = json!({ "function": format!("() => {expression}"), "waitForStableDom": false });
        let text = self.text("evaluate_script", call).await?;
        let value = text.lines().skip_while(|line| *line != "```json").nth(1);
        value
            .and_then(|json| serde_json::from_str(json).ok())
            .ok_or_else(|| Failure::error("chrome-devtools-mcp gave no value"))
    }
}

#[async_trait]
impl Viewer for DevTools {
    async fn navigate(&mut self, url: &Url) -> Result<Navigation, Failure> {
        let (tool, mut arguments) = self.request.clone();
        arguments.insert("url".into(), url.as_str().into());
        let reply = self.call(&tool, arguments.into()).await?;
        self.navigated = reply.text;
        // No other tool works while a dialog is open.
        if self.navigated.lines().any(|line| line == "# Open dialog") {
            self.navigated = self.text("handle_dialog", json!({ "action": "dismiss" })).await?;
            return Ok(Ok(()));
        }
        Ok(reply.verdict.map_or(Ok(()), |_| Err(self.navigated.clone())))
    }

    async fn render(&mut self) -> Result<Reply, Failure> {
        let snapshot = self.text("take_snapshot", json!({})).await?;
        Ok(Reply::page(format!("{}\n{snapshot}", self.navigated), None))
    }
}
