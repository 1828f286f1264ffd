//! A tool call as the model made it.

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::apply;

use super::clients::ToolKind;
use super::{CallKey, Labeller, Subject};
use base::tokens::is_default;

/// The tool of a search that the provider runs within a request, for every client.
pub const PROVIDER_SEARCH: &str = "web_search";

#[apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ToolCall {
    #[schemars(with = "String")]
    pub key: CallKey,
    /// An MCP tool is `mcp__<server>__<tool>`, for every agent.
    #[schemars(with = "String")]
    pub name: CompactString,
    /// Its URL, its path or the outline of its command, without what may be a secret.
    pub argument: Option<String>,
    /// In Codex's code mode, the call whose script made this one.
    #[schemars(with = "Option<String>")]
    pub script: Option<CallKey>,
    /// In Codex's code mode, it runs a script or waits for one.
    pub runs_script: bool,
    pub subject: Subject,
    /// About how many tokens the model wrote to make it.
    pub written: u64,
    /// It was denied, or ended in an error.
    pub failed: bool,
    /// The user or a rule denied it.
    pub refused: bool,
    /// An earlier call had the same arguments and the same result.
    pub repeats: bool,
    /// It only waited for something that was running.
    pub polls: bool,
    /// The command that it waited for, if that is known.
    pub awaits: Option<String>,
    /// The model request that the tool made for it, which only the program's totals hold.
    pub own_request: Option<OwnRequest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OwnRequest {
    /// WebFetch has a model read the page, which had so many bytes.
    Fetch { bytes: u64 },
    /// WebSearch has a model run the provider's search.
    Search,
}

// What a trial's row and `usage --timeline` keep of a call.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ToolCall")]
pub struct StoredCall {
    #[serde(rename = "id")]
    #[schemars(with = "String")]
    key: CallKey,
    /// An MCP tool is `mcp__<server>__<tool>`, for every agent.
    #[schemars(with = "String")]
    name: CompactString,
    /// Its URL, its path or the outline of its command, without what may be a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    argument: Option<String>,
    /// In Codex's code mode, the call whose script made this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    script: Option<CallKey>,
}

impl From<&ToolCall> for StoredCall {
    fn from(call: &ToolCall) -> Self {
        let ToolCall { key, name, argument, script, .. } = call.clone();
        Self { key, name, argument, script }
    }
}

impl From<StoredCall> for ToolCall {
    fn from(StoredCall { key, name, argument, script }: StoredCall) -> Self {
        Self { key, name, argument, script, ..Self::default() }
    }
}

impl ToolCall {
    /// `input` is the arguments: JSON, or a script.
    pub(super) fn new(
        key: CallKey,
        name: CompactString,
        input: Option<&str>,
        labeller: Labeller,
    ) -> Self {
        let (argument, subject) =
            input.map(|input| labeller.read(&name, input)).unwrap_or_default();
        Self { key, name, argument, subject, ..Self::default() }
    }

    /// Whether it only reads or searches, as far as its tool's `kind` and its command tell.
    pub(crate) fn is_lookup(&self, kind: Option<ToolKind>) -> bool {
        use ToolKind::{Finder, Glob, Read, Search, ToolSearch};
        const LOOKING: [&str; 18] = [
            "cat",
            "find",
            "git blame",
            "git diff",
            "git grep",
            "git log",
            "git show",
            "git status",
            "grep",
            "head",
            "ls",
            "nl",
            "pwd",
            "rg",
            "sed",
            "tail",
            "tree",
            "wc",
        ];
        let Subject { command, file, urls, sends } = &self.subject;
        // A `sed` that prints one file has that as its subject, and one that edits has none.
        let looks = |it: &str| LOOKING.contains(&it) && (it != "sed" || file.is_some());
        matches!(kind, Some(Finder | Glob | Read | Search | ToolSearch))
            || command.as_deref().is_some_and(looks)
            || !(urls.is_empty() || *sends)
    }

    pub(crate) fn is_printed_by_script(&self) -> bool {
        self.runs_script || self.script.is_some()
    }
}

/// The MCP server of a tool, if it has one.
pub(crate) fn server_of(tool: &str) -> Option<&str> {
    Some(tool.strip_prefix("mcp__")?.split_once("__")?.0)
}
