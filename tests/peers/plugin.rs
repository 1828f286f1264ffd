//! The Claude Code plugin, installed from this checkout with the real CLI.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::api::{Api, Reply};
use crate::support::Home;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const OPEN: &str = "mcp__plugin_agent-bench_web__reader_open";

#[test]
fn it_is_valid_and_gives_a_session_the_reader_and_its_skill() {
    let api = Api::start(|prompt| match prompt.results().as_slice() {
        // The server refuses a private address, which it has to be running to do.
        [] => Reply::call(OPEN, json!({"url": "http://127.0.0.1:1/"})),
        _ => Reply::Say("Done.".into()),
    });
    let home = Home::new()
        .with("ANTHROPIC_API_KEY", "dummy")
        .with("ANTHROPIC_BASE_URL", &api.url)
        .with("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    let installed = std::path::Path::new(env!("CARGO_BIN_EXE_agent-bench")).parent().unwrap();
    let home =
        home.with("PATH", format!("{}:{}", installed.display(), std::env::var("PATH").unwrap()));
    let claude = |arguments: &str| {
        let output = home.program("claude", arguments).stdin(Stdio::null()).output().unwrap();
        assert!(output.status.success(), "{arguments}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    for folder in ["", "packaging/claude-plugin"] {
        let verdict = claude(&format!("plugin validate --strict '{ROOT}/{folder}'"));
        assert!(verdict.contains("Validation passed"), "{verdict}");
    }
    claude(&format!("plugin marketplace add '{ROOT}'"));
    claude("plugin install agent-bench@agent-bench");
    let events = claude(&format!(
        "--allowedTools {OPEN} --model claude-opus-5-6 --output-format stream-json --verbose -p Go."
    ));
    assert!(events.contains("agent-bench:browse-reader"), "{events}");

    let usage: Value = serde_json::from_str(&home.succeed("usage --json")).unwrap();
    let call = &usage["calls"][0];
    assert!(call["tool"] == OPEN && call["outcome"] == "refused", "{usage}");
    assert!(home.succeed("usage --tool agent-bench").contains("reader_open"));
}
