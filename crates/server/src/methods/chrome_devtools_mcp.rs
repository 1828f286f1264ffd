//! `chrome-devtools-mcp`: a proxy to Google's Chrome DevTools MCP server.

use async_trait::async_trait;
use regex::regex;
use rmcp::model::{JsonObject, Tool};
use serde_json::{Value, json};
use url::Url;

use super::browser::{
    Action, Actor, Awaited, Browser, BrowserEnv, CHROMIUM, Detail, Driver, Habits, Navigation,
    Printed, Unsafe, Viewer, content, steps,
};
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

pub(super) fn steps() -> Spec {
    Spec {
        invocation: format!("{}, a tool call for each step", spec().invocation),
        departures: "it takes no selector, so the snapshots that give its references are counted; scrolls go through `evaluate_script`; it has no `close`; no usage statistics",
        ..steps::spec::<DevTools>(NAME, Work::Forms, spec())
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
    /// The references in the last snapshot that a script was given.
    references: Vec<String>,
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

    /// The string that a function gives for the elements with these references.
    async fn value(&self, function: &str, elements: &[String]) -> Result<String, Failure> {
        let call = json!({ "function": function, "args": elements, "waitForStableDom": false });
        let text = self.text("evaluate_script", call).await?;
        let value = text.lines().skip_while(|line| *line != "```json").nth(1);
        value
            .and_then(|json| serde_json::from_str(json).ok())
            .ok_or_else(|| Failure::error("chrome-devtools-mcp gave no value"))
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
            references: Vec::new(),
        })
    }

    async fn evaluate(&mut self, expression: &str) -> Result<String, Failure> {
        self.value(&format!("() => {expression}"), &[]).await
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

#[async_trait]
impl Actor for DevTools {
    const HABITS: Habits = Habits {
        snapshots: &[Detail::Usual, Detail::Everything],
        takes_selectors: false,
        can_close: false,
        ..Habits::USUAL
    };

    async fn act(&mut self, action: &Action, with_snapshot: bool) -> Result<Printed, Failure> {
        let fill = |uid: &str, value: &str| ("fill", json!({ "uid": uid, "value": value }));
        let (tool, mut arguments) = match action {
            Action::Open { url } => (NAVIGATE, json!({ "url": url })),
            Action::Fill { target, text, .. } => fill(target, text),
            Action::Check { target, checked } => fill(target, &checked.to_string()),
            Action::Select { target, value } => {
                // It knows an option only by its text.
                let text = format!(
                    "it => [...it.options].find(it => it.value == {0})?.label ?? {0}",
                    json!(value)
                );
                fill(target, &self.value(&text, std::slice::from_ref(target)).await?)
            }
            Action::Click { target } | Action::Hover { target } => {
                (action.verb(), json!({ "uid": target }))
            }
            Action::Upload { target, file } => {
                ("upload_file", json!({ "uid": target, "filePaths": [file] }))
            }
            Action::Press { key } => ("press_key", json!({ "key": key })),
            Action::Dialog { text, .. } => {
                ("handle_dialog", json!({ "action": action.words()[1], "promptText": text }))
            }
            Action::Wait(Awaited::Text(text)) => (
                "wait_for",
                json!({ "text": [text], "visible": true, "timeout": Awaited::LONGEST.as_millis() }),
            ),
            Action::Wait(_) | Action::ScrollTo { .. } | Action::ScrollBy { .. } => {
                ("evaluate_script", json!({ "function": action.script() }))
            }
            Action::Snapshot(detail) => (
                "take_snapshot",
                json!({ "verbose": (*detail == Detail::Everything).then_some(true) }),
            ),
            Action::Close => return Err(Failure::error("the tool cannot close its browser")),
        };
        if with_snapshot && ["click", "hover", "press_key"].contains(&tool) {
            arguments["includeSnapshot"] = true.into();
        }
        arguments.as_object_mut().into_iter().for_each(|all| all.retain(|_, it| !it.is_null()));
        let command = format!("{tool} {arguments}");
        let Reply { text, is_page: has_snapshot, verdict, .. } = self.call(tool, arguments).await?;
        if has_snapshot {
            // The lines of a text are no elements.
            let lines = text.lines().filter(|line| !line.contains(" InlineTextBox"));
            self.references = lines
                .filter_map(|line| Some(regex!(r"^ *uid=(\S+)").captures(line)?[1].into()))
                .collect();
        }
        Ok(Printed {
            command,
            stdout: text,
            is_error: verdict.is_some(),
            has_snapshot,
            ..Printed::default()
        })
    }

    /// One reference that is no element of the page, or has left it, fails a script that is given
    /// them all. So a list that fails is halved, until that one is alone.
    async fn reference(&mut self, selector: &str) -> Result<Option<String>, Failure> {
        let stand_ins = steps::stand_ins(selector);
        let ranks = format!(
            "(...shown) => {{ const all = {stand_ins}; return shown.map(it => all.indexOf(it)).join() }}"
        );
        let (mut lists, mut ranked) = (vec![&self.references[..]], Vec::new());
        while let Some(list) = lists.pop() {
            match self.value(&ranks, list).await {
                Ok(ranks) => {
                    let ranks = ranks.split(',').map(|rank| rank.parse::<u32>().ok());
                    ranked.extend(ranks.zip(list).filter_map(|(rank, it)| Some((rank?, it))));
                }
                Err(_) if list.len() > 1 => lists.extend(list.chunks(list.len().div_ceil(2))),
                Err(_) => {}
            }
        }
        Ok(ranked.into_iter().min().map(|(_, reference)| reference.clone()))
    }

    async fn definitions(&mut self) -> Result<String, Failure> {
        Ok(steps::as_sent(&self.upstream.tools().await?))
    }
}
