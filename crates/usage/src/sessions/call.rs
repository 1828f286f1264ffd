//! A tool call as the model made it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Arguments, Subject};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    pub id: String,
    /// An MCP tool is `mcp__<server>__<tool>`, for every agent.
    pub name: String,
    /// Its URL, its path or the outline of its command, without what may be a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub argument: Option<String>,
    /// In Codex's code mode, the call whose script made this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    /// In Codex's code mode, it runs a script or waits for one.
    #[serde(skip)]
    pub runs_script: bool,
    #[serde(skip)]
    pub subject: Subject,
    /// About how many tokens the model wrote to make it.
    #[serde(skip)]
    pub written: u64,
    /// It was denied, or ended in an error.
    #[serde(skip)]
    pub failed: bool,
    /// The model request that the tool made for it, which only the program's totals hold.
    #[serde(skip)]
    pub own_request: Option<OwnRequest>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OwnRequest {
    /// WebFetch has a model read the page, which had so many bytes.
    Fetch { bytes: u64 },
    /// WebSearch has a model run the provider's search.
    Search,
}

impl ToolCall {
    /// `input` is the arguments: JSON, or a script.
    pub(super) fn new(id: String, name: String, input: Option<&str>, show: Arguments) -> Self {
        let (argument, subject) = input.map(|input| show.read(&name, input)).unwrap_or_default();
        Self { id, name, argument, subject, ..Self::default() }
    }

    pub(crate) fn is_printed_by_script(&self) -> bool {
        self.runs_script || self.script.is_some()
    }
}

/// Our id for a call whose own had been used so many times before. Some gateways number the calls
/// of every response afresh, and within a session each call needs an id to itself.
pub(super) fn numbered_id(given: String, reuses: u32) -> String {
    if reuses == 0 { given } else { format!("{given}#{}", reuses + 1) }
}

/// The id that the model gave a call, which is the one in a ledger.
pub fn given_id(ours: &str) -> &str {
    let numbered = ours.rsplit_once('#').filter(|(_, number)| number.parse::<u32>().is_ok());
    numbered.map_or(ours, |(given, _)| given)
}

/// The MCP server of a tool, if it has one.
pub(crate) fn server_of(tool: &str) -> Option<&str> {
    Some(tool.strip_prefix("mcp__")?.split_once("__")?.0)
}
