//! `attach` with the real clients, through to calls that show up in `usage`.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::api::{Api, Reply};
use crate::support::{Home, Web};

const BINARY: &str = env!("CARGO_BIN_EXE_agent-bench");

/// The user has a server of their own, `mine`. The model calls ours, theirs, then asks for its figures.
fn session(client: &str, ours: &'static str, arguments: &str) {
    let web = Web::new();
    let url = web.url("/");
    let api = Api::start(move |prompt| match prompt.results().as_slice() {
        [] => Reply::call(&format!("mcp__{ours}__raw_fetch_open"), json!({"url": url})),
        [_] => Reply::call("mcp__mine__raw_fetch_open", json!({"url": url})),
        [_, _] => Reply::call(&format!("mcp__{ours}__session_usage"), json!({})),
        results => Reply::Say(results[2].1.into()),
    });
    let home = Home::new()
        .with("ANTHROPIC_API_KEY", "dummy")
        .with("ANTHROPIC_BASE_URL", &api.url)
        .with("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        .with("STAND_IN_KEY", "dummy");
    // Theirs is ours too, under another name.
    std::os::unix::fs::symlink(BINARY, home.path("their-server")).unwrap();
    let command = home.path("their-server");
    let args =
        ["serve", "--method", "raw-fetch", "--ledger", "theirs.jsonl", "--allow-host", &web.host];
    home.write(
        ".claude.json",
        json!({"mcpServers": {"mine": {"command": command, "args": args, "alwaysLoad": true}}})
            .to_string(),
    );
    let mine = format!(
        "command = {command:?}\nargs = {args:?}\nrequired = true\nomit_tools_from = ['code_mode', 'deferred']"
    );
    home.write(
        ".codex/config.toml",
        format!(
            "{}base_url = '{}/v1'\n[mcp_servers.mine]\n{mine}\n",
            include_str!("usage/codex.toml"),
            api.url
        ),
    );

    home.succeed(&format!(
        "attach {client} --method raw-fetch --allow-host {} --wrap mine --usage-tool",
        web.host
    ));
    let output = home.program(client, arguments).stdin(Stdio::null()).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("raw_fetch_open"), "{output:?}");

    let usage: Value = serde_json::from_str(&home.succeed("usage --json")).unwrap();
    assert_eq!(usage["total"], json!(api.issued()));
    for server in [ours, "mine"] {
        let name = format!("mcp__{server}__raw_fetch_open");
        let call = usage["calls"]
            .as_array()
            .unwrap()
            .iter()
            .find(|call| call["tool"] == name)
            .unwrap_or_else(|| panic!("{usage}"));
        assert!(
            call["outcome"] == "ok"
                && call["returned"].as_u64() > Some(30)
                && call["billed"].as_u64() > call["delivered"].as_u64(),
            "{call}"
        );
    }
}

#[test]
fn claude() {
    session(
        "claude",
        "agent-bench",
        "--allowedTools mcp__agent-bench,mcp__mine --permission-mode dontAsk --model claude-opus-5-6 -p Go.",
    );
}

#[test]
fn codex() {
    session("codex", "agent_bench", "exec --skip-git-repo-check Go.");
}

#[test]
fn codex_starts_after_our_binary_is_gone() {
    let api = Api::start(|_| Reply::Say("Still here.".into()));
    let home = Home::new().with("STAND_IN_KEY", "dummy");
    let provider = format!("{}base_url = '{}/v1'\n", include_str!("usage/codex.toml"), api.url);
    home.write(".codex/config.toml", provider);
    home.succeed("attach codex");
    home.swap_our_binary(".codex/config.toml", "/gone/agent-bench");
    let output = home
        .program("codex", "exec --skip-git-repo-check Go.")
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("Still here."), "{output:?}");
}

#[test]
fn a_server_that_claude_allows_by_its_command_is_still_there_after_wrap() {
    let home = Home::new().with("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    std::os::unix::fs::symlink(BINARY, home.path("their-server")).unwrap();
    let command = home.path("their-server");
    home.write(
        ".claude.json",
        json!({"mcpServers": {"mine": {"command": command, "args": ["serve"]}}}).to_string(),
    );
    let rules = json!({"allowedMcpServers": [{"serverCommand": [command, "serve"]}]}).to_string();
    let has_mine = || {
        let listed = home.program("claude", "mcp list").stdin(Stdio::null()).output().unwrap();
        String::from_utf8_lossy(&listed.stdout).contains("mine:")
    };
    // What would happen, if `attach` did not know of the rule.
    home.succeed("attach claude --wrap --no-server");
    home.write(".claude/settings.json", rules);
    assert!(!has_mine());
    home.succeed("attach claude --remove");
    assert!(home.notes("attach claude --wrap --no-server").contains("Left alone: mine"));
    assert!(has_mine());
}

#[test]
fn codex_waits_for_a_slow_start_unless_the_user_has_set_a_shorter_wait() {
    for (setting, has_tools) in [("", true), ("mcp_optional_startup_grace_ms = 500\n", false)] {
        let api = Api::start(|_| Reply::Say("Done.".into()));
        let home = Home::new().with("STAND_IN_KEY", "dummy");
        let (provider, url) = (include_str!("usage/codex.toml"), &api.url);
        home.write(".codex/config.toml", format!("{setting}{provider}base_url = '{url}/v1'\n"));
        home.succeed("attach codex");
        home.swap_our_binary(".codex/config.toml", "sh");
        let slow = format!(r#""-c", "sleep 4; exec {BINARY} serve""#);
        home.write(
            ".codex/config.toml",
            home.read(".codex/config.toml").replace(r#""serve""#, &slow),
        );
        home.program("codex", "exec --skip-git-repo-check Go.")
            .stdin(Stdio::null())
            .output()
            .unwrap();
        assert_eq!(api.exchanges()[0].prompt.contains("reader_open"), has_tools);
    }
}
