//! Codex's entry in the table of clients.

use super::files::Rollouts;
use crate::sessions::PROVIDER_SEARCH;
use crate::sessions::clients::{Action, Actions, Advice, Client, Compaction, HidesText, ToolKind};
use crate::sessions::cut::CutMarks;

pub static CLIENT: Client = Client {
    id: "codex",
    name: "Codex",
    source: Some(&Rollouts),
    hides_text: HidesText::Never,
    shares_results: true,
    stores_sent_reasoning: true,
    asking_tools: &[],
    compaction: Compaction { user_text: 20_000, ..Compaction::PLAIN },
    tools: &[
        ("container.exec", ToolKind::Shell),
        ("exec_command", ToolKind::Shell),
        ("local_shell_call", ToolKind::Shell),
        ("shell", ToolKind::Shell),
        ("shell_command", ToolKind::Shell),
        (PROVIDER_SEARCH, ToolKind::Search),
        ("apply_patch", ToolKind::Patch),
        ("update_plan", ToolKind::Todo),
        ("wait", ToolKind::Wait),
        ("wait_agent", ToolKind::Wait),
        ("write_stdin", ToolKind::Wait),
    ],
    cut_marks: CutMarks {
        start: &["Warning: truncated output ("],
        middle: &[
            " tokens truncated…",
            " chars truncated…",
            r" tokens truncated\u2026",
            r" chars truncated\u2026",
        ],
        end: &[],
    },
    advice: Advice { cheaper_model: "gpt-6.2-sol", fresh_opening: Some(11_000), actions: ACTIONS },
};

const ACTIONS: Actions = Actions {
    // A set-up cannot name one kind, so it moves them all.
    subagent_model: Action::new(
        r#"Add to AGENTS.md: "Spawn {kind} agents with the model {}.""#,
        r#"settings.agents.default_subagent_model = "{}""#,
    ),
    compact: Action::new(
        "Set model_auto_compact_token_limit = {} in ~/.codex/config.toml",
        "settings.model_auto_compact_token_limit = {}",
    ),
    lifetime: None,
    idle_misses: "Run /compact before a break, or /new after one.",
    model_misses: "Choose /model at the start of a session, or run /new first.",
    cap: &[(
        "*",
        Action::new(
            "Set tool_output_token_limit = 5000 in ~/.codex/config.toml",
            "settings.tool_output_token_limit = 5000",
        ),
    )],
    hook: Action::new(
        "Make it print only when it has news, or take it out of hooks.json.",
        "settings.features.hooks = false",
    ),
    fixed_prompt: "Trim AGENTS.md, your skills and the servers that `codex mcp list` shows.",
    remove_server: "Run: codex mcp remove {}",
    disable_server: &[],
    find_server: Some(
        "Find {} in `codex mcp list`, and remove it by the name there, or with /plugins if a plugin brings it",
    ),
    ..Actions::GENERAL
};
