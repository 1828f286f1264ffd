//! Passing on the tools of a browser's own MCP server.

use std::sync::Arc;

use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool};
use serde_json::Value;

use crate::methods::{Failure, Image, Reply, Setup};
use base::address;

/// What runs code or touches files, and is off without `--unsafe-tools`.
pub(crate) struct Unsafe {
    /// The starts of the tools' names.
    pub tools: &'static [&'static str],
    pub arguments: &'static [&'static str],
}

impl Unsafe {
    pub(crate) fn hide(&self, tools: &mut Vec<Tool>, setup: &Setup) {
        if setup.unsafe_tools {
            return;
        }
        tools.retain(|tool| !self.tools.iter().any(|name| tool.name.starts_with(name)));
        for tool in tools {
            let schema = Arc::make_mut(&mut tool.input_schema);
            if let Some(Value::Object(properties)) = schema.get_mut("properties") {
                properties.retain(|name, _| !self.arguments.contains(&name.as_str()));
            }
        }
    }

    /// Checks a call's arguments, and puts its `url` into the form that was checked.
    pub(crate) fn admit(&self, given: &mut JsonObject, setup: &Setup) -> Result<(), Failure> {
        let off = |name: &&&str| !setup.unsafe_tools && given.contains_key(**name);
        if let Some(name) = self.arguments.iter().find(off) {
            return Err(Failure::refused(format!(
                "`{name}` is off, since it touches files or runs code (--unsafe-tools). \
                 Make the same call without it"
            )));
        }
        if let Some(Value::String(typed)) = given.get_mut("url") {
            let url = address::parse(typed)?;
            setup.policy.check(&url, &[]).map_err(Failure::refused)?;
            *typed = url.into();
        }
        Ok(())
    }
}

/// A result's text and images.
pub(crate) fn content(result: CallToolResult) -> Reply {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for block in result.content {
        match block {
            ContentBlock::Text(text) => texts.push(text.text),
            ContentBlock::Image(image) => {
                images.push(Image { base64: image.data, mime_type: image.mime_type })
            }
            _ => {}
        }
    }
    Reply { text: texts.join("\n"), images, ..Reply::default() }
}
