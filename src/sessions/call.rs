//! A tool call as the model made it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Arguments;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ToolCall {
    pub id: String,
    /// An MCP tool is `mcp__<server>__<tool>`, for every agent.
    pub name: String,
    /// Its URL, its path or the outline of its command, without what may be a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub argument: Option<String>,
    /// In Codex's code mode, the call whose script made this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
}

impl ToolCall {
    /// `input` is the arguments: JSON, or a script.
    pub(super) fn new(id: String, name: String, input: Option<&str>, show: Arguments) -> Self {
        let argument = input.and_then(|input| show.shown(&name, input));
        Self { id, name, argument, script: None }
    }
}

/// The MCP server of a tool, if it has one.
pub(crate) fn server_of(tool: &str) -> Option<&str> {
    Some(tool.strip_prefix("mcp__")?.split_once("__")?.0)
}
