//! `playwright-vision`: Playwright MCP with screenshots and coordinates alone.

use std::sync::Arc;

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool};
use serde_json::Value;

use super::playwright_mcp::{self, Playwright};
use super::{Failure, Method, Reply, Spec, Work};
use crate::meter::judge;
use reader::notation::Format;

pub(super) fn spec() -> Spec {
    Spec {
        invocation:
            "playwright-mcp --headless --isolated --no-webmcp --caps vision --snapshot-mode none"
                .into(),
        departures: "tools and arguments that read or address elements are off; `browser_type` types into the focused field; a screenshot is added to the reply of each action; a further call judges the page",
        needs: playwright_mcp::spec().needs,
        work: Work::Screenshots,
        open: "browser_navigate".into(),
        ..Spec::new("playwright-vision", Format::Snapshot, |setup| Vision(Playwright(setup.into())))
    }
}

const SCREENSHOT: &str = "browser_take_screenshot";
const TYPE: &str = "browser_type";

/// The upstream tools that are offered, each with the arguments that it keeps.
const TOOLS: &[(&str, &[&str])] = &[
    ("browser_navigate", &["url"]),
    ("browser_navigate_back", &[]),
    ("browser_mouse_click_xy", &["x", "y", "button", "clickCount"]),
    ("browser_mouse_move_xy", &["x", "y"]),
    ("browser_mouse_drag_xy", &["startX", "startY", "endX", "endY"]),
    ("browser_mouse_wheel", &["deltaX", "deltaY"]),
    ("browser_press_key", &["key"]),
    // Upstream's only other way to type is a call for each key.
    (TYPE, &["text", "submit"]),
    ("browser_handle_dialog", &["accept", "promptText"]),
    ("browser_tabs", &["action", "index"]),
    ("browser_wait_for", &["time"]),
    (SCREENSHOT, &[]),
];

/// In place of upstream's descriptions that speak of what is off.
const DESCRIPTIONS: &[(&str, &str)] = &[
    (TYPE, "Replace the text of the focused field"),
    ("browser_wait_for", "Wait for a time to pass"),
    (SCREENSHOT, "Take a screenshot of the current page"),
];

struct Vision(Playwright<true>);

fn entry<T: Copy>(table: &[(&str, T)], tool: &str) -> Option<T> {
    table.iter().find(|(name, _)| *name == tool).map(|(_, value)| *value)
}

#[async_trait]
impl Method for Vision {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        Ok(self.0.tools().await?.into_iter().filter_map(narrowed).collect())
    }

    async fn call(&self, tool: &str, mut given: JsonObject) -> Result<Reply, Failure> {
        let kept = entry(TOOLS, tool).unwrap_or_default();
        if let Some(name) = given.keys().find(|name| !kept.contains(&name.as_str())) {
            return Err(Failure::bad_arguments(format!("{tool} takes no `{name}`")));
        }
        if tool == TYPE {
            given.insert("target".into(), ":focus".into());
        }
        let acted =
            if tool == SCREENSHOT { Reply::default() } else { self.0.call(tool, given).await? };
        if acted.verdict.is_some() { Ok(acted) } else { self.illustrated(acted).await }
    }
}

impl Vision {
    async fn illustrated(&self, acted: Reply) -> Result<Reply, Failure> {
        let scale = JsonObject::from_iter([("scale".into(), "css".into())]);
        let shot = self.0.call(SCREENSHOT, scale).await?;
        if shot.images.is_empty() {
            // An open dialog allows none, which the action's own reply says.
            return Ok(if acted.text.is_empty() { shot } else { acted });
        }
        // A picture does not tell us of a block page, so a snapshot is judged instead. Nothing else
        // of the snapshot leaves this function.
        let Reply { text, verdict, status, url, .. } =
            self.0.call("browser_snapshot", JsonObject::new()).await?;
        let verdict = verdict.or_else(|| Some(judge(&text, Format::Snapshot, status)));
        Ok(Reply { images: shot.images, is_page: true, verdict, status, url, ..acted })
    }
}

fn narrowed(mut tool: Tool) -> Option<Tool> {
    let kept = entry(TOOLS, &tool.name)?;
    let schema = Arc::make_mut(&mut tool.input_schema);
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| kept.contains(&name.as_str()));
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| kept.iter().any(|kept| name == kept));
    }
    if let Some(description) = entry(DESCRIPTIONS, &tool.name) {
        tool.description = Some(description.into());
    }
    Some(tool)
}
