//! The entries of pi and oh-my-pi in the table of clients.

use super::Trees;
use crate::sessions::clients::{Action, Actions, Advice, Client, Compaction, HidesText, ToolKind};
use crate::sessions::cut::CutMarks;

pub(in crate::sessions) static CLIENT: Client = PI;

/// It writes the same rows, but has other settings, and a larger prompt.
pub(in crate::sessions) static OH_MY_PI: Client = Client {
    id: "pi.omp",
    name: "oh-my-pi",
    source: Some(&Trees::OhMyPi),
    advice: Advice { fresh_opening: None, actions: Actions::GENERAL, ..PI.advice },
    ..PI
};

const PI: Client = Client {
    id: "pi",
    name: "pi",
    source: Some(&Trees::Pi),
    hides_text: HidesText::Seldom,
    shares_results: false,
    stores_sent_reasoning: false,
    asking_tools: &[],
    // A summary, and the last 20,000 tokens.
    compaction: Compaction { restart: 23_500, keeps_tail: true, ..Compaction::PLAIN },
    tools: &[
        ("bash", ToolKind::Shell),
        ("find", ToolKind::Glob),
        ("glob", ToolKind::Finder),
        ("grep", ToolKind::Finder),
        ("ls", ToolKind::Finder),
        ("task", ToolKind::Delegation),
        ("web_search", ToolKind::Search),
        ("read", ToolKind::Read),
        ("edit", ToolKind::Edit),
        ("write", ToolKind::Edit),
        ("todo", ToolKind::Todo),
        ("todo_write", ToolKind::Todo),
    ],
    cut_marks: CutMarks {
        start: &["Warning: truncated output ("],
        middle: &[],
        end: &["[Showing lines *KB limit)", "[Showing lines *Full output: "],
    },
    advice: Advice {
        cheaper_model: "claude-sonnet-5-5",
        fresh_opening: Some(2000),
        actions: ACTIONS,
    },
};

const ACTIONS: Actions = Actions {
    compact: Action::untested(
        r#"Set "compaction": {"reserveTokens": N} in ~/.pi/agent/settings.json, with N = your model's context window - {}"#,
    ),
    // It keeps a cache for five minutes, unless this is `long`.
    lifetime: Some(Action::untested("Run: export PI_CACHE_RETENTION={length}")),
    idle_misses: "Run /compact before a long break, or /new after one.",
    model_misses: "Choose /model at the start of a session, or run /new first.",
    // It has no setting for the size of a result.
    cap: &[],
    fixed_prompt: "Trim the project's AGENTS.md, ~/.pi/agent/AGENTS.md, and your skills and extensions.",
    remove_server: r#"Set "enabled": false on {} in ~/.pi/agent/mcp.json"#,
    ..Actions::GENERAL
};
