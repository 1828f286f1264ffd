//! Claude Code's entry in the table of clients.

use super::files::Transcripts;
use crate::sessions::PROVIDER_SEARCH;
use crate::sessions::clients::{Action, Actions, Advice, Client, Compaction, HidesText, ToolKind};
use crate::sessions::cut::CutMarks;

pub static CLIENT: Client = Client {
    id: "claude",
    name: "Claude Code",
    source: Some(&Transcripts),
    hides_text: HidesText::Often,
    shares_results: false,
    stores_sent_reasoning: true,
    asking_tools: &["WebFetch", "WebSearch"],
    // `restart` is the median of real compactions; see docs/findings.md.
    compaction: Compaction {
        restart: 9000,
        keeps_last: true,
        early_by: 33_000,
        ..Compaction::PLAIN
    },
    tools: &[
        ("Bash", ToolKind::Shell),
        ("PowerShell", ToolKind::Shell),
        ("ToolSearch", ToolKind::ToolSearch),
        ("WebSearch", ToolKind::Search),
        (PROVIDER_SEARCH, ToolKind::Search),
        ("Glob", ToolKind::Glob),
        ("Grep", ToolKind::Finder),
        ("LS", ToolKind::Finder),
        ("Agent", ToolKind::Delegation),
        ("Skill", ToolKind::Skill),
        ("Task", ToolKind::Delegation),
        ("Read", ToolKind::Read),
        ("Edit", ToolKind::Edit),
        ("MultiEdit", ToolKind::Edit),
        ("NotebookEdit", ToolKind::Edit),
        ("Write", ToolKind::Edit),
        ("TaskCreate", ToolKind::Todo),
        ("TaskGet", ToolKind::Todo),
        ("TaskList", ToolKind::Todo),
        ("TaskUpdate", ToolKind::Todo),
        ("TodoRead", ToolKind::Todo),
        ("TodoWrite", ToolKind::Todo),
        ("BashOutput", ToolKind::Wait),
        ("TaskOutput", ToolKind::Wait),
    ],
    cut_marks: CutMarks {
        start: &["<persisted-output>", "Error: result (*) exceeds maximum allowed tokens"],
        middle: &[" characters truncated] ...", " lines truncated] ..."],
        end: &["[OUTPUT TRUNCATED - exceeded"],
    },
    advice: Advice {
        cheaper_model: "claude-sonnet-5-6",
        fresh_opening: Some(16_000),
        actions: ACTIONS,
    },
};

const ACTIONS: Actions = Actions {
    memory_file: "CLAUDE.md",
    // A set-up cannot name one kind, so it moves them all.
    subagent_model: Action::new(
        r#"Put "model: {}" in ~/.claude/agents/{kind}.md, which also replaces a built-in {kind}."#,
        "env.CLAUDE_CODE_SUBAGENT_MODEL = \"{}\"\nenv.CLAUDE_CODE_SUBAGENT_MODEL_FORCE = 1",
    ),
    compact: Action::new(
        r#"Set "autoCompactWindow": {} in ~/.claude/settings.json"#,
        "settings.autoCompactWindow = {}",
    ),
    lifetime: Some(Action::new(
        r#"Set "promptCacheTtl": "{}" in ~/.claude/settings.json"#,
        r#"settings.promptCacheTtl = "{}""#,
    )),
    idle_misses: "Run /compact before a long break, or /clear after one.",
    model_misses: "Choose /model at the start of a session, or run /clear first.",
    tool_misses: "Turn /mcp servers on or off at the start of a session, or run /clear first.",
    cap: &[
        (
            "Bash",
            Action::new(
                r#"Set "bashOutputMaxChars": 20000 in ~/.claude/settings.json"#,
                "settings.bashOutputMaxChars = 20000",
            ),
        ),
        (
            "Read",
            Action::new(
                "Run: export CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS=5000",
                "env.CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS = 5000",
            ),
        ),
        (
            "mcp__*",
            Action::new(
                "Run: export MAX_MCP_OUTPUT_TOKENS=5000",
                "env.MAX_MCP_OUTPUT_TOKENS = 5000",
            ),
        ),
    ],
    hook: Action::new(
        r#"Make it print only when it has news, or take it out of "hooks" in your settings."#,
        "settings.disableAllHooks = true",
    ),
    skill_list: r#"Put "disable-model-invocation: true" in each skill that only you start."#,
    fixed_prompt: "Run /context there, and trim the memory files, skills and servers that it lists.",
    remove_server: "Run: claude mcp remove {}",
    disable_server: &[
        ("claude_ai_", "Use /mcp to disable the connector {}"),
        ("plugin_", "Use /plugin to disable the plugin that brings {}"),
    ],
    find_server: None,
    keep_sessions: r#"raise "cleanupPeriodDays" in ~/.claude/settings.json."#,
};
