//! `claude-computer-use` and `openai-computer-use`: one screenshot, which is the least that a
//! model that works by sight can pay for a page.

use super::browser::{Browser, CHROMIUM};
use super::{Need, Spec};
use crate::methods::browser::{BrowserEnv, Channel, Driver, Navigation, Viewer};
use crate::methods::{Failure, Image, Reply, Setup};
use async_trait::async_trait;
use base::tokens::ImageFormula;
use reader::notation::Format;
use serde::Deserialize;
use serde_json::{Value, json};
use sys::Command;
use url::Url;

pub(super) fn claude() -> Spec {
    spec("claude-computer-use", ImageFormula::Claude)
}

pub(super) fn openai() -> Spec {
    spec("openai-computer-use", ImageFormula::OpenAi)
}

fn spec(name: &str, formula: ImageFormula) -> Spec {
    Spec {
        invocation:
            "Chromium over its DevTools pipe: Page.navigate; Page.captureScreenshot at 1024x768"
                .into(),
        departures: "a floor: one screenshot of the page alone, with no scrolling and without the vendor's tool definition; a script of ours reads the status and the text in view",
        needs: vec![Need::Program(&CHROMIUM)],
        images: Some(formula),
        ..Spec::opener(name, Format::Plain, DESCRIPTION, Browser::<Screenshots>::open)
    }
}

const DESCRIPTION: &str =
    "Open a web page in a browser and return a 1024x768 screenshot of its top.";

const WIDTH: u32 = 1024;
const HEIGHT: u32 = 768;

/// Chromium takes the pipe on descriptors 3 and 4; a child of ours has only its standard streams.
const REWIRE: &str = r#"exec "$@" 3<&0 4>&1 </dev/null >&2"#;

/// Takes screenshots with nothing but Chromium, over its DevTools pipe.
struct Screenshots {
    channel: Channel,
    last_id: u64,
    /// The tab's session, once there is one.
    session: Option<String>,
    /// The tab's top frame, which has the tab's id.
    frame: Value,
    loading: bool,
}

/// A command's result, or an event.
#[derive(Default, Deserialize)]
#[serde(default)]
struct DevToolsMessage {
    id: Option<u64>,
    result: Value,
    error: Option<Value>,
    method: String,
    params: Value,
}

impl Screenshots {
    async fn send(&mut self, method: &str, params: Value) -> Result<u64, Failure> {
        self.last_id += 1;
        let mut message = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            message["sessionId"] = session.as_str().into();
        }
        self.channel.send(&message).await?;
        Ok(self.last_id)
    }

    /// The next message, after doing what an event calls for.
    async fn receive(&mut self) -> Result<DevToolsMessage, Failure> {
        let message: DevToolsMessage = self.channel.receive().await?;
        let on_top = message.params["frameId"] == self.frame;
        match message.method.as_str() {
            "Page.frameStartedLoading" if on_top => self.loading = true,
            "Page.frameStoppedLoading" if on_top => self.loading = false,
            "Page.javascriptDialogOpening" => {
                let leaving = message.params["type"] == "beforeunload";
                self.send("Page.handleJavaScriptDialog", json!({ "accept": leaving })).await?;
            }
            "Inspector.targetCrashed" => return Err(Failure::error("the page crashed")),
            _ => {}
        }
        Ok(message)
    }

    async fn command(&mut self, method: &str, params: Value) -> Result<Value, Failure> {
        let id = self.send(method, params).await?;
        loop {
            let message = self.receive().await?;
            match message.error {
                _ if message.id != Some(id) => {}
                Some(error) => {
                    return Err(Failure::error(format!("{method}: {}", error["message"])));
                }
                None => return Ok(message.result),
            }
        }
    }
}

#[async_trait]
impl Driver for Screenshots {
    async fn start(env: &BrowserEnv, setup: &Setup) -> Result<Self, Failure> {
        let command = env
            .confine(Command::new(["/bin/sh", "-c", REWIRE, "sh"]))
            .arg(&env.executable)
            .args(["--headless", "--remote-debugging-pipe", "--user-data-dir=profile"])
            .args(["--password-store=basic", "--use-mock-keychain", "--no-startup-window"])
            .args(env.flags());
        let channel = Channel::open("Chromium", &command, 0, setup).await?;
        let mut screenshots =
            Self { channel, last_id: 0, session: None, frame: Value::Null, loading: false };
        screenshots.command("Browser.setDownloadBehavior", json!({ "behavior": "deny" })).await?;
        let tab =
            screenshots.command("Target.createTarget", json!({ "url": "about:blank" })).await?;
        screenshots.frame = tab["targetId"].clone();
        let attach = json!({ "targetId": screenshots.frame, "flatten": true });
        let attached = screenshots.command("Target.attachToTarget", attach).await?;
        screenshots.session = attached["sessionId"].as_str().map(str::to_owned);
        screenshots.command("Page.enable", json!({})).await?;
        let screen =
            json!({ "width": WIDTH, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": false });
        screenshots.command("Emulation.setDeviceMetricsOverride", screen).await?;
        Ok(screenshots)
    }

    async fn evaluate(&mut self, expression: &str) -> Result<String, Failure> {
        let result = self.command("Runtime.evaluate", json!({ "expression": expression })).await?;
        match result["result"]["value"].as_str() {
            Some(value) if result["exceptionDetails"].is_null() => Ok(value.to_owned()),
            _ => Err(Failure::error("the page's text cannot be read")),
        }
    }
}

#[async_trait]
impl Viewer for Screenshots {
    async fn navigate(&mut self, url: &Url) -> Result<Navigation, Failure> {
        let result = self.command("Page.navigate", json!({ "url": url })).await?;
        while self.loading {
            self.receive().await?;
        }
        Ok(result["errorText"].as_str().map_or(Ok(()), |error| Err(error.to_owned())))
    }

    async fn render(&mut self) -> Result<Reply, Failure> {
        let shot = self.command("Page.captureScreenshot", json!({ "format": "png" })).await?;
        let base64 =
            shot["data"].as_str().ok_or_else(|| Failure::error("Chromium gave no screenshot"))?;
        Ok(Reply {
            images: vec![Image { base64: base64.to_owned(), mime_type: "image/png".into() }],
            viewport_text: Some(self.evaluate(include_str!("viewport.js")).await?),
            ..Reply::page(String::new(), None)
        })
    }
}
