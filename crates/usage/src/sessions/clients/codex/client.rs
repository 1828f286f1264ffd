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
    model: Action::new(r#"Set model = "{}" in ~/.codex/config.toml"#, r#"model = "{}""#),
    subagent_model: Action::new(
        r#"Set review_model and agents.default_subagent_model to "{}" in ~/.codex/config.toml"#,
        "settings.review_model = \"{}\"\nsettings.agents.default_subagent_model = \"{}\"",
    ),
    compact: Action::new(
        "Set model_auto_compact_token_limit = {} in ~/.codex/config.toml",
        "settings.model_auto_compact_token_limit = {}",
    ),
    lifetime: None,
    idle_misses: "Run /compact before a break, or /new after one.",
    changed_misses: "Choose /model at the start of a session, or run /new first.",
    other_misses: "Run /new between tasks: each miss pays for the whole context again.",
    cap: &[(
        "*",
        Action::new(
            "Set tool_output_token_limit = 5000 in ~/.codex/config.toml",
            "settings.tool_output_token_limit = 5000",
        ),
    )],
    thinking: Action::new(
        r#"Set model_reasoning_effort = "low" in ~/.codex/config.toml for routine work."#,
        r#"settings.model_reasoning_effort = "low""#,
    ),
    fixed_prompt: "Trim AGENTS.md, your skills and the servers that `codex mcp list` shows.",
    remove_server: "Run: codex mcp remove {}",
    disable_server: &[],
    find_server: Some(
        "Find {} in `codex mcp list`, and remove it by the name there, or with /plugins if a plugin brings it",
    ),
    ..Actions::GENERAL
};
