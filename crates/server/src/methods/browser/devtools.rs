//! A Chromium of our own, driven over its DevTools pipe with no tool in between.

use std::collections::HashSet;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::task::JoinHandle;

use super::BrowserEnv;
use crate::methods::Failure;
use sys::{Child, Command, stderr_summary};

/// Chromium reads commands from descriptor 3 and answers on 4, and the supervisor passes on only
/// the usual three streams.
const ON_STDIO: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#;

/// A browser with one tab. Dropping it ends the browser.
pub(super) struct DevTools {
    commands: ChildStdin,
    /// JSON messages, each ended by a NUL.
    messages: BufReader<ChildStdout>,
    complaint: JoinHandle<Option<String>>,
    longest_message: usize,
    last_id: u64,
    tab: Option<Value>,
    /// The requests for scripts and data that have not ended.
    loading: HashSet<String>,
    _child: Child,
}

impl DevTools {
    pub(super) async fn start(
        env: &BrowserEnv,
        flags: &[String],
        longest_message: usize,
    ) -> Result<Self, Failure> {
        let command = Command::new(["/bin/sh", "-c", ON_STDIO])
            .arg(&env.executable)
            .args(["--headless", "--remote-debugging-pipe", "--disable-gpu"])
            .arg(format!("--user-data-dir={}", env.folder.path().join("profile").display()))
            .args(env.flags().iter().chain(flags))
            .arg("about:blank");
        let (child, pipes) = env.confine(command).spawn().await?;
        let mut browser = Self {
            commands: pipes.stdin,
            messages: BufReader::new(pipes.stdout),
            complaint: tokio::spawn(stderr_summary(pipes.stderr)),
            longest_message,
            last_id: 0,
            tab: None,
            loading: HashSet::new(),
            _child: child,
        };
        browser.call("Browser.setDownloadBehavior", json!({ "behavior": "deny" })).await?;
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" })).await?;
        let tab = json!({ "targetId": tab["targetId"], "flatten": true });
        browser.tab = Some(browser.call("Target.attachToTarget", tab).await?["sessionId"].take());
        browser.call("Page.enable", json!({})).await?;
        browser.call("Network.enable", json!({})).await?;
        Ok(browser)
    }

    /// The result of a command, which is null if Chromium turned the command down.
    pub(super) async fn call(&mut self, method: &str, params: Value) -> Result<Value, Failure> {
        let id = self.send(method, params).await?;
        loop {
            let mut message = self.receive().await?;
            if message["id"] == id {
                return Ok(message["result"].take());
            }
            self.heed(&message).await?;
        }
    }

    /// The text that a script gives, or `None` if the page was left while it ran.
    pub(super) async fn evaluate(&mut self, script: &str) -> Result<Option<String>, Failure> {
        let result = self.call("Runtime.evaluate", json!({ "expression": script })).await?;
        Ok(result["result"]["value"].as_str().map(str::to_owned))
    }

    pub(super) fn is_loading(&self) -> bool {
        !self.loading.is_empty()
    }

    async fn heed(&mut self, event: &Value) -> Result<(), Failure> {
        let request = || event["params"]["requestId"].to_string();
        let kind = event["params"]["type"].as_str();
        match event["method"].as_str().unwrap_or_default() {
            "Network.requestWillBeSent" if matches!(kind, Some("Script" | "XHR" | "Fetch")) => {
                self.loading.insert(request());
            }
            "Network.loadingFinished" | "Network.loadingFailed" => {
                self.loading.remove(&request());
            }
            // It would hold up every script. We answer no question for the user.
            "Page.javascriptDialogOpening" => {
                self.send("Page.handleJavaScriptDialog", json!({ "accept": false })).await?;
            }
            _ => {}
        }
        Ok(())
    }

    async fn send(&mut self, method: &str, params: Value) -> Result<u64, Failure> {
        self.last_id += 1;
        let mut command = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(tab) = &self.tab {
            command["sessionId"] = tab.clone();
        }
        match self.commands.write_all(format!("{command}\0").as_bytes()).await {
            Ok(()) => Ok(self.last_id),
            Err(_) => Err(self.stopped().await),
        }
    }

    async fn receive(&mut self) -> Result<Value, Failure> {
        let (mut message, cap) = (Vec::new(), self.longest_message);
        (&mut self.messages).take(cap as u64).read_until(0, &mut message).await?;
        match message.pop() {
            Some(0) => Ok(serde_json::from_slice(&message).unwrap_or_default()),
            _ if message.len() + 1 == cap => Err(Failure::too_large(cap)),
            _ => Err(self.stopped().await),
        }
    }

    async fn stopped(&mut self) -> Failure {
        let cause = (&mut self.complaint).await.ok().flatten().unwrap_or("no message".into());
        Failure::error(format!("Chromium stopped: {cause}"))
    }
}
