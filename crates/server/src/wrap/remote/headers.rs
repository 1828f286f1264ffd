//! The user's headers, and those in which protocol 2026-07-28 repeats parts of a request's body.

use std::collections::HashMap;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use sys::expand;

pub(super) const VERSION: &str = "mcp-protocol-version";

/// Reads `NAME: VALUE`. No error repeats the value.
pub(super) fn typed(header: &str) -> Result<(HeaderName, HeaderValue)> {
    let parts = header.split_once(':').and_then(|(name, it)| Some((name.trim().parse().ok()?, it)));
    let (name, value) = parts.context("a header is written as 'NAME: VALUE'")?;
    let value = expand(value).with_context(|| format!("the header {name}"))?;
    let value = value.trim().parse().with_context(|| format!("the header {name}"))?;
    Ok((name, value))
}

pub(super) fn is_event_stream(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"))
}

/// Empty for a message of the older protocol. `schemas` are the tools' input schemas.
pub(super) fn describing(message: &Value, schemas: &HashMap<String, Value>) -> HeaderMap {
    let params = &message["params"];
    let version = &params["_meta"]["io.modelcontextprotocol/protocolVersion"];
    if version.is_null() {
        return HeaderMap::new();
    }
    let mut found = vec![(VERSION.into(), version), ("mcp-method".into(), &message["method"])];
    let subject = ["name", "uri", "taskId"].iter().find_map(|key| params.get(key));
    found.extend(subject.map(|subject| ("mcp-name".into(), subject)));
    let tool = params["name"].as_str().filter(|_| message["method"] == "tools/call");
    if let Some(schema) = tool.and_then(|tool| schemas.get(tool)) {
        marked_arguments(schema, &params["arguments"], &mut found);
    }
    found.into_iter().filter_map(|(name, it)| Some((name.parse().ok()?, encoded(it)?))).collect()
}

fn marked_arguments<'a>(schema: &Value, given: &'a Value, found: &mut Vec<(String, &'a Value)>) {
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        let name = property["x-mcp-header"].as_str();
        found.extend(name.map(|name| (format!("mcp-param-{name}"), &given[key])));
        marked_arguments(property, &given[key], found);
    }
}

fn encoded(value: &Value) -> Option<HeaderValue> {
    let text = match value {
        Value::String(text) => text,
        Value::Number(_) | Value::Bool(_) => &value.to_string(),
        _ => return None,
    };
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text == text.trim()
        && !text.starts_with("=?base64?");
    let wrapped = || format!("=?base64?{}?=", BASE64_STANDARD.encode(text));
    if is_plain { text.parse().ok() } else { wrapped().parse().ok() }
}
