//! Gemini CLI's entry in the table of clients.

use super::Chats;
use crate::sessions::clients::{Action, Actions, Advice, Client, Compaction, HidesText, ToolKind};
use crate::sessions::cut::CutMarks;

pub(in crate::sessions) static CLIENT: Client = Client {
    id: "gemini",
    name: "Gemini CLI",
    source: Some(&Chats),
    hides_text: HidesText::Seldom,
    shares_results: false,
    stores_sent_reasoning: false,
    asking_tools: &["google_web_search", "web_fetch"],
    // A summary, and the last 30% of a conversation of 100,000 tokens.
    compaction: Compaction { restart: 33_500, keeps_tail: true, ..Compaction::PLAIN },
    tools: &[
        ("run_shell_command", ToolKind::Shell),
        ("google_web_search", ToolKind::Search),
        ("web_fetch", ToolKind::PromptedFetch),
        ("glob", ToolKind::Glob),
        ("grep_search", ToolKind::Finder),
        ("list_directory", ToolKind::Finder),
        ("search_file_content", ToolKind::Finder),
        ("activate_skill", ToolKind::Skill),
        ("delegate_to_agent", ToolKind::Delegation),
        ("invoke_agent", ToolKind::Delegation),
        ("read_file", ToolKind::Read),
        ("read_many_files", ToolKind::Read),
        ("replace", ToolKind::Edit),
        ("write_file", ToolKind::Edit),
        ("write_todos", ToolKind::Todo),
    ],
    cut_marks: CutMarks {
        start: &[
            "Output too large. Showing ",
            r"\nIMPORTANT: The file content has been truncated.",
        ],
        ..CutMarks::NONE
    },
    advice: Advice {
        cheaper_model: "gemini-3.8-flash",
        fresh_opening: Some(11_000),
        actions: ACTIONS,
    },
};

const ACTIONS: Actions = Actions {
    memory_file: "GEMINI.md",
    subagent_model: Action::untested(
        r#"Set "agents": {"overrides": {"{kind}": {"modelConfig": {"model": "{}"}}}} in ~/.gemini/settings.json"#,
    ),
    compact: Action::untested(
        r#"Set "model": {"compressionThreshold": {share}} in ~/.gemini/settings.json"#,
    ),
    idle_misses: "Run /compress before a long break, or /clear after one.",
    model_misses: "Choose a /model other than Auto at the start of a session, or /clear first.",
    // The limit does not reach the reading of files.
    cap: &[("run_shell_command", CAP), ("mcp__*", CAP)],
    fixed_prompt: "Trim the project's GEMINI.md, ~/.gemini/GEMINI.md, and your extensions and servers.",
    remove_server: r#"Set "mcp": {"excluded": ["{}"]} in ~/.gemini/settings.json"#,
    keep_sessions: r#"raise "general": {"sessionRetention": {"maxAge": "30d"}} in ~/.gemini/settings.json."#,
    ..Actions::GENERAL
};
const CAP: Action = Action::untested(
    r#"Set "tools": {"truncateToolOutputThreshold": 20000} in ~/.gemini/settings.json"#,
);
