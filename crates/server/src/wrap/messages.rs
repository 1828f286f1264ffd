//! As much of MCP's messages as metering needs.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value};

use base::text::without_surrogates;

#[derive(Deserialize)]
pub(super) struct FromClient {
    pub id: Option<Value>,
    pub method: Option<String>,
    pub params: Option<Params>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Params {
    pub name: Value,
    pub uri: Value,
    pub arguments: Option<Arguments>,
    #[serde(rename = "_meta")]
    pub meta: Option<Map<String, Value>>,
    pub client_info: Value,
    pub request_id: Option<Value>,
    pub cursor: Value,
    pub task_id: Value,
    /// These two mark a request as the repeat of one that was answered with `input_required`.
    pub request_state: Value,
    pub input_responses: Option<IgnoredAny>,
}

/// No other argument is kept: it could be a typed password.
#[derive(Deserialize)]
pub(super) struct Arguments {
    pub url: Option<Value>,
}

/// Untyped within, since a field of one kind of result may mean anything in another.
#[derive(Deserialize)]
pub(super) struct FromServer {
    pub id: Option<Value>,
    pub method: Option<String>,
    #[serde(default)]
    pub params: Value,
    #[serde(default)]
    pub result: Value,
    pub error: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Definition {
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub input_schema: Map<String, Value>,
}

/// The message on a line, or those of a batch. A line that is neither is only passed on.
pub(super) fn on_line<T: DeserializeOwned>(line: &[u8]) -> Vec<T> {
    let parse = |line: &[u8]| match line.trim_ascii_start().starts_with(b"[") {
        true => serde_json::from_slice(line),
        false => serde_json::from_slice(line).map(|message| vec![message]),
    };
    parse(line).or_else(|_| parse(&without_surrogates(line))).unwrap_or_default()
}

/// What a client shows the model of a text, an embedded resource or a link to one.
pub fn block_text(block: &Value) -> &str {
    let block = block.get("resource").unwrap_or(block);
    block["text"].as_str().or(block["uri"].as_str()).unwrap_or_default()
}

/// The base64 of an image, or of a resource that is one.
pub(super) fn block_image(block: &Value) -> Option<&str> {
    let block = block.get("resource").unwrap_or(block);
    let is_image = block["type"] == "image" || block["mimeType"].as_str()?.starts_with("image/");
    is_image.then(|| block["data"].as_str().or(block["blob"].as_str()))?
}
