//! A Chromium of our own, driven over its DevTools pipe with no tool in between.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{BrowserEnv, Channel};
use crate::methods::Failure;
use sys::Command;

/// Chromium reads commands from descriptor 3 and answers on 4, and the supervisor passes on only
/// the usual three streams.
const ON_STDIO: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >&2"#;

/// A browser with one tab. Dropping it ends the browser.
pub(crate) struct DevTools {
    channel: Channel,
    last_id: u64,
    /// The tab's session, once there is one.
    session: Option<Value>,
    /// The tab's top frame, which has the tab's id.
    frame: Value,
    is_frame_loading: bool,
    /// Those for scripts and data that have not ended. Chromium tells of them after `Network.enable`.
    open_requests: HashSet<String>,
}

/// A command's result, or an event.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    id: Option<u64>,
    result: Value,
    error: Option<Value>,
    method: String,
    params: Value,
}

impl DevTools {
    pub(crate) async fn start(
        env: &BrowserEnv,
        flags: &[&str],
        longest_message: usize,
    ) -> Result<Self, Failure> {
        let command = env
            .confine(Command::new(["/bin/sh", "-c", ON_STDIO]))
            .arg(&env.executable)
            .args(["--headless", "--remote-debugging-pipe", "--user-data-dir=profile"])
            // Otherwise it asks the desktop for the user's keyring.
            .args(["--password-store=basic", "--use-mock-keychain", "--no-startup-window"])
            .args(env.flags())
            .args(flags);
        let mut browser = Self {
            channel: Channel::open("Chromium", &command, 0, longest_message).await?,
            last_id: 0,
            session: None,
            frame: Value::Null,
            is_frame_loading: false,
            open_requests: HashSet::new(),
        };
        browser.call("Browser.setDownloadBehavior", json!({ "behavior": "deny" })).await?;
        let mut tab = browser.call("Target.createTarget", json!({ "url": "about:blank" })).await?;
        browser.frame = tab["targetId"].take();
        let tab = json!({ "targetId": browser.frame, "flatten": true });
        browser.session =
            Some(browser.call("Target.attachToTarget", tab).await?["sessionId"].take());
        browser.call("Page.enable", json!({})).await?;
        Ok(browser)
    }

    /// The result of a command. It is a failure if Chromium turns the command down.
    pub(crate) async fn call(&mut self, method: &str, params: Value) -> Result<Value, Failure> {
        let answer = self.try_call(method, params).await?;
        answer.map_err(|error| Failure::error(format!("{method}: {}", error["message"])))
    }

    /// The result of a command, or the error with which Chromium turned it down.
    pub(crate) async fn try_call(
        &mut self,
        method: &str,
        params: Value,
    ) -> Result<Result<Value, Value>, Failure> {
        let id = self.send(method, params).await?;
        loop {
            let message = self.receive().await?;
            if message.id == Some(id) {
                return Ok(message.error.map_or(Ok(message.result), Err));
            }
        }
    }

    /// The text that a script gives, or `None` if it threw, or the page was left while it ran.
    pub(crate) async fn evaluate(&mut self, script: &str) -> Result<Option<String>, Failure> {
        let answer = self.try_call("Runtime.evaluate", json!({ "expression": script })).await?;
        let result = answer.ok().filter(|result| result["exceptionDetails"].is_null());
        Ok(result.and_then(|result| result["result"]["value"].as_str().map(str::to_owned)))
    }

    pub(crate) async fn wait_for_load(&mut self) -> Result<(), Failure> {
        while self.is_frame_loading {
            self.receive().await?;
        }
        Ok(())
    }

    pub(crate) fn has_open_requests(&self) -> bool {
        !self.open_requests.is_empty()
    }

    async fn send(&mut self, method: &str, params: Value) -> Result<u64, Failure> {
        self.last_id += 1;
        let mut command = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        self.channel.send(&command).await?;
        Ok(self.last_id)
    }

    /// The next message, after doing what an event calls for.
    async fn receive(&mut self) -> Result<Message, Failure> {
        let message: Message = self.channel.receive().await?;
        let Message { method, params, .. } = &message;
        let (is_on_top, kind) = (params["frameId"] == self.frame, params["type"].as_str());
        match method.as_str() {
            "Page.frameStartedLoading" if is_on_top => self.is_frame_loading = true,
            "Page.frameStoppedLoading" if is_on_top => self.is_frame_loading = false,
            "Network.requestWillBeSent" if matches!(kind, Some("Script" | "XHR" | "Fetch")) => {
                self.open_requests.insert(params["requestId"].to_string());
            }
            "Network.loadingFinished" | "Network.loadingFailed" => {
                self.open_requests.remove(&params["requestId"].to_string());
            }
            // It would hold up every script. We answer no question for the user, but may leave.
            "Page.javascriptDialogOpening" => {
                let accept = kind == Some("beforeunload");
                self.send("Page.handleJavaScriptDialog", json!({ "accept": accept })).await?;
            }
            "Inspector.targetCrashed" => return Err(Failure::error("the page crashed")),
            _ => {}
        }
        Ok(message)
    }
}
