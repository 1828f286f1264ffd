//! The table of clients: all that differs from one agent's program to the next.
//!
//! To read another's sessions, add a module here with a [`SessionSource`] and a [`Client`], and give
//! that a line in [`CLIENTS`]. Every field is required, so the compiler names what is missing.

mod advice;
pub mod api;
pub mod claude;
pub mod codex;
#[cfg(test)]
mod example;
mod gemini;
mod opencode;
mod pi;

use derive_more::{Deref, Display};
use itertools::Itertools;
use jiff::SignedDuration;
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::SessionSource;
use super::cut::CutMarks;

pub use advice::{Action, Actions, Advice};

/// A file goes to the first whose source recognises it, and to Claude Code if none does.
pub static CLIENTS: &[&Client] = &[
    &pi::OH_MY_PI,
    &pi::CLIENT,
    &gemini::CLIENT,
    &opencode::CLIENT,
    &codex::CLIENT,
    &claude::CLIENT,
    &api::CLIENT,
    #[cfg(test)]
    &example::CLIENT,
];

pub struct Client {
    /// As a stored record and a finding have it. That of a fork is `<agent>.<fork>`.
    pub id: &'static str,
    /// For people.
    pub name: &'static str,
    /// `None` if it keeps no sessions.
    pub(crate) source: Option<&'static dyn SessionSource>,
    pub(crate) hides_text: HidesText,
    /// Each subagent is a session of its own, which begins with a copy of its parent's results.
    pub(crate) shares_results: bool,
    /// Its files hold reasoning if and only if it is sent back. Otherwise the counts have to tell.
    pub(crate) stores_sent_reasoning: bool,
    /// Its tools that make a model request of their own, which no file lists.
    pub(crate) asking_tools: &'static [&'static str],
    pub compaction: Compaction,
    /// Its own tools by name. Of any other, only a `url` or a `path` is read.
    pub(crate) tools: &'static [(&'static str, ToolKind)],
    pub(crate) cut_marks: CutMarks,
    pub advice: Advice,
}

/// Whether a client sends text that is in none of its files. The more often it does, the sooner a
/// prompt that grew by more than a result's size is taken to hold some.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum HidesText {
    Never,
    Seldom,
    Often,
}

/// What a conversation goes on from once it has been compacted, beside the fixed prompt.
#[derive(Debug, Clone, Copy, Default)]
pub struct Compaction {
    /// The usual tokens of the summary, with any files that the client puts back.
    pub restart: u64,
    /// The user's messages are put back too, up to so many tokens.
    pub user_text: u64,
    /// The last response and its results are not summarised, and follow the summary.
    pub keeps_last: bool,
    /// Where those are kept, so are as many messages before them as the next prompt has room for.
    pub keeps_tail: bool,
    /// How far below the size in its setting the client compacts.
    pub early_by: u64,
}

/// What a tool does, and so what a report may show of its arguments.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ToolKind {
    /// Runs its `command` or `cmd`.
    Shell,
    /// Searches for its `query`.
    Search,
    /// Lists the files that match its `pattern`.
    Glob,
    /// Looks in the folder at its `path`, and reads no one file.
    Finder,
    /// Searches for a tool by its `query`, and loads its definition.
    ToolSearch,
    /// Starts the subagent that it names.
    Delegation,
    /// Loads the skill that it names.
    Skill,
    /// Reads the file at its `path`.
    Read,
    /// Changes the file at its `path`.
    Edit,
    /// Keeps the model's to-do list.
    Todo,
    /// Asks after a command or a subagent that is running.
    Wait,
    /// Takes the text of a patch.
    Patch,
    /// Reads the pages that its `prompt` names.
    PromptedFetch,
}

/// The names under which MCP servers offer the same, to any client.
const SERVER_TOOLS: &[(&str, ToolKind)] = &[
    ("Bash", ToolKind::Shell),
    ("PowerShell", ToolKind::Shell),
    ("exec_command", ToolKind::Shell),
    ("shell", ToolKind::Shell),
    ("shell_command", ToolKind::Shell),
    ("WebSearch", ToolKind::Search),
    ("web_search", ToolKind::Search),
    ("Glob", ToolKind::Glob),
    ("Grep", ToolKind::Finder),
    ("LS", ToolKind::Finder),
    ("apply_patch", ToolKind::Patch),
];

/// An entry of the table. It is stored as its id.
#[derive(Clone, Copy, derive_more::Debug, Deref, Display, SerializeDisplay, DeserializeFromStr)]
#[debug("{}", _0.id)]
#[display("{}", _0.id)]
pub struct ClientRef(pub &'static Client);

impl Compaction {
    /// A summary of the usual length, and nothing else.
    const PLAIN: Self =
        Self { restart: 3500, user_text: 0, keeps_last: false, keeps_tail: false, early_by: 0 };
}

impl Client {
    /// As `--agent` and the JSON have it. A fork counts as the agent that it is a fork of.
    pub fn agent(&self) -> &'static str {
        self.id.split_once('.').map_or(self.id, |(agent, _)| agent)
    }

    /// Those whose sessions `usage` reads.
    pub fn with_sessions() -> impl Iterator<Item = &'static Self> {
        CLIENTS.iter().copied().filter(|client| client.source.is_some())
    }

    /// Their names, as in "Claude Code, Codex or pi".
    pub fn any_with_sessions() -> String {
        let mut names = Self::with_sessions()
            .filter(|it| it.id == it.agent())
            .map(|client| client.name)
            .sorted();
        let last = names.next_back().unwrap_or_default();
        format!("{} or {last}", names.join(", "))
    }

    pub(crate) fn asks_a_model(&self, tool: &str) -> bool {
        self.asking_tools.contains(&tool)
    }

    /// How long it keeps a session, if it deletes old ones.
    pub fn retention(&self) -> Option<SignedDuration> {
        self.source?.retention()
    }

    pub(crate) fn kind_of(&self, tool: &str) -> Option<ToolKind> {
        let of_server = tool.strip_prefix("mcp__").and_then(|_| tool.rsplit_once("__"));
        let (name, tools) = of_server.map_or((tool, self.tools), |(_, own)| (own, SERVER_TOOLS));
        tools.iter().find(|(known, _)| *known == name).map(|(_, kind)| *kind)
    }
}

/// A conversation that no program shapes.
impl Default for ClientRef {
    fn default() -> Self {
        Self(&api::CLIENT)
    }
}

impl PartialEq for ClientRef {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl std::str::FromStr for ClientRef {
    type Err = String;

    fn from_str(id: &str) -> Result<Self, String> {
        let client = CLIENTS.iter().find(|client| client.id == id);
        client
            .map(|it| Self(it))
            .ok_or_else(|| format!("sessions of `{id}` need a newer agent-bench"))
    }
}
