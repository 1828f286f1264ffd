//! OpenCode's entry in the table of clients.

use super::Stores;
use crate::sessions::clients::{Action, Actions, Advice, Client, Compaction, HidesText, ToolKind};
use crate::sessions::cut::CutMarks;

pub(in crate::sessions) static CLIENT: Client = Client {
    id: "opencode",
    name: "OpenCode",
    source: Some(&Stores),
    hides_text: HidesText::Seldom,
    shares_results: false,
    stores_sent_reasoning: false,
    asking_tools: &[],
    // A summary, and the last messages of up to 15,000 tokens. Version 2 keeps less.
    // Both compact at a model's `input` less `reserved`.
    compaction: Compaction {
        restart: 14_500,
        keeps_tail: true,
        early_by: 20_000,
        ..Compaction::PLAIN
    },
    tools: &[
        ("bash", ToolKind::Shell),
        ("shell", ToolKind::Shell),
        ("codesearch", ToolKind::Search),
        ("websearch", ToolKind::Search),
        ("glob", ToolKind::Glob),
        ("grep", ToolKind::Finder),
        ("list", ToolKind::Finder),
        ("skill", ToolKind::Skill),
        ("subagent", ToolKind::Delegation),
        ("task", ToolKind::Delegation),
        ("apply_patch", ToolKind::Patch),
        ("patch", ToolKind::Patch),
        ("read", ToolKind::Read),
        ("edit", ToolKind::Edit),
        ("multiedit", ToolKind::Edit),
        ("write", ToolKind::Edit),
        ("todoread", ToolKind::Todo),
        ("todowrite", ToolKind::Todo),
    ],
    cut_marks: CutMarks {
        start: &["...output truncated..."],
        middle: &[],
        end: &[
            " truncated...*Full output saved to: ",
            "(Output capped at ",
            "[showing lines *; full output saved to ",
            "[Output truncated. Continue reading",
        ],
    },
    advice: Advice {
        cheaper_model: "claude-sonnet-5-5",
        fresh_opening: Some(10_000),
        actions: ACTIONS,
    },
};

/// These are the keys of version 1. Version 2 reads them too, but passes over a provider that is
/// also under its own `providers`.
const ACTIONS: Actions = Actions {
    subagent_model: Action::untested(
        r#"Set "agent": {"{kind}": {"model": "anthropic/{}"}} in ~/.config/opencode/opencode.json, with your own provider"#,
    ),
    compact: Action::untested(
        r#"Set "compaction": {"reserved": 20000}, "provider": {"anthropic": {"models": {"MODEL": {"limit": {"context": {}, "input": {}, "output": 32000}}}}} in ~/.config/opencode/opencode.json, with your own provider and model. If the file has a key "providers", use that for "provider"."#,
    ),
    idle_misses: "Run /compact before a long break, or /new after one.",
    model_misses: "Choose from /models at the start of a session, or run /new first.",
    // The limit does not reach the reading of files.
    cap: &[("bash", CAP), ("shell", CAP), ("mcp__*", CAP)],
    fixed_prompt: "Trim the project's AGENTS.md, ~/.config/opencode/AGENTS.md, and your skills and servers.",
    remove_server: r#"Set "enabled": false on {} in ~/.config/opencode/opencode.json, or "disabled": true if it is under "servers""#,
    ..Actions::GENERAL
};
const CAP: Action = Action::untested(
    r#"Set "tool_output": {"max_bytes": 20000} in ~/.config/opencode/opencode.json"#,
);
