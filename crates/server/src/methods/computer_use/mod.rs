//! `claude-computer-use` and `openai-computer-use`: one screenshot, which is the least that a
//! model that works by sight can pay for a page.

use async_trait::async_trait;
use serde_json::json;
use url::Url;

use super::browser::{Browser, BrowserEnv, CHROMIUM, DevTools, Driver, Navigation, Viewer};
use super::{Failure, Image, Need, Reply, Setup, Spec};
use base::tokens::ImageFormula;
use reader::notation::Format;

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

/// Takes screenshots with nothing but Chromium.
struct Screenshots(DevTools);

#[async_trait]
impl Driver for Screenshots {
    async fn start(env: &BrowserEnv, setup: &Setup) -> Result<Self, Failure> {
        let mut browser = DevTools::start(env, &[], setup.max_bytes).await?;
        let screen =
            json!({ "width": WIDTH, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": false });
        browser.call("Emulation.setDeviceMetricsOverride", screen).await?;
        Ok(Self(browser))
    }

    async fn evaluate(&mut self, expression: &str) -> Result<String, Failure> {
        let text = self.0.evaluate(expression).await?;
        text.ok_or_else(|| Failure::error("the page's text cannot be read"))
    }
}

#[async_trait]
impl Viewer for Screenshots {
    async fn navigate(&mut self, url: &Url) -> Result<Navigation, Failure> {
        let result = self.0.call("Page.navigate", json!({ "url": url })).await?;
        self.0.wait_for_load().await?;
        Ok(result["errorText"].as_str().map_or(Ok(()), |error| Err(error.to_owned())))
    }

    async fn render(&mut self) -> Result<Reply, Failure> {
        let shot = self.0.call("Page.captureScreenshot", json!({ "format": "png" })).await?;
        let base64 =
            shot["data"].as_str().ok_or_else(|| Failure::error("Chromium gave no screenshot"))?;
        Ok(Reply {
            images: vec![Image { base64: base64.to_owned(), mime_type: "image/png".into() }],
            viewport_text: Some(self.evaluate(include_str!("viewport.js")).await?),
            ..Reply::page(String::new(), None)
        })
    }
}
