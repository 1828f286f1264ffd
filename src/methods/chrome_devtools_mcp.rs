//! `chrome-devtools-mcp`: a proxy to Google's Chrome DevTools MCP server.

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool};
use serde_json::{Value, json};
use url::Url;

use super::browser::{Browser, BrowserEnv, CHROMIUM, Driver, Navigation, Unsafe, content};
use super::{Controls, Failure, Method, Need, Reply, Route, Setup, Spec, Work};
use crate::mcp::Client;
use crate::meter::{Outcome, Verdict};
use crate::net::address;
use crate::notation::Format;
use crate::sys::Program;

pub(super) const SPEC: Spec = Spec {
    name: "chrome-devtools-mcp",
    aliases: &[],
    invocation: "chrome-devtools-mcp --headless --isolated --no-page-id-routing --no-file-navigations",
    departures: "a snapshot is added to the reply of a navigation, and its dialogs are dismissed; a further call reads the status; tools and arguments that run code or touch files are off; no usage statistics",
    route: Route::Proxied,
    needs: &[Need::Program(&DEVTOOLS_MCP), Need::Program(&CHROMIUM)],
    variables: &[],
    format: Format::Uids,
    images: None,
    controls: Controls::open(NAVIGATE).doing(Work::Forms),
    skill: Some(include_str!("../../skills/browse-chrome-devtools-mcp/SKILL.md")),
    start: &|setup| Box::new(Relay(Browser::new(setup))),
};

static DEVTOOLS_MCP: Program = Program {
    names: &["chrome-devtools-mcp"],
    variable: "CHROME_DEVTOOLS_MCP_BIN",
    install: "npm install -g chrome-devtools-mcp@1.13.0",
};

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
        let turn = self.0.turn().await?;
        let mut tools = turn.session.driver.upstream.tools().await?;
        turn.end();
        UNSAFE.hide(&mut tools, &self.0.setup);
        Ok(tools)
    }

    async fn call(&self, tool: &str, mut given: JsonObject) -> Result<Reply, Failure> {
        UNSAFE.admit(&mut given, &self.0.setup)?;
        let opens = [NAVIGATE, NEW_PAGE].contains(&tool)
            && given.get("type").is_none_or(|kind| kind == "url");
        let url = given
            .get("url")
            .and_then(Value::as_str)
            .filter(|_| opens)
            .map(address::parse)
            .transpose()?;
        let mut turn = self.0.turn().await?;
        let session = &mut turn.session;
        let reply = if let Some(url) = url {
            session.driver.request = (tool.to_owned(), given);
            turn.open(&url).await?
        } else {
            session.env.proxy.take_traffic();
            let mut reply = session.driver.call(tool, given.into()).await?;
            reply.metrics.wire_bytes = Some(session.env.proxy.take_traffic().bytes);
            reply
        };
        turn.end();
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
        let arguments = arguments.as_object().cloned().unwrap_or_default();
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
            return Err(Failure::error(format!("{} failed: {cause:.300}", SPEC.name)));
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
        let upstream = setup.connector().start(SPEC.name, &command).await?;
        Ok(Self {
            upstream,
            request: (NAVIGATE.into(), JsonObject::new()),
            navigated: String::new(),
        })
    }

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

    async fn evaluate(&mut self, expression: &str) -> Result<String, Failure> {
        let call = json!({ "function": format!("() => {expression}"), "waitForStableDom": false });
        let text = self.text("evaluate_script", call).await?;
        let value = text.lines().skip_while(|line| *line != "```json").nth(1);
        value
            .and_then(|json| serde_json::from_str(json).ok())
            .ok_or_else(|| Failure::error("chrome-devtools-mcp gave no value"))
    }

    async fn render(&mut self) -> Result<Reply, Failure> {
        let snapshot = self.text("take_snapshot", json!({})).await?;
        Ok(Reply::page(format!("{}\n{snapshot}", self.navigated), None))
    }
}
