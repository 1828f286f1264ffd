//! A finding counts only what its action reaches, and names things as the user's settings do.

use serde_json::{Value, json};

use super::files::*;
use super::{home, usage};
use crate::support::Home;

fn finding(home: &Home, id: &str) -> Option<Value> {
    usage(home, "--all")["findings"].as_array().unwrap().iter().find(|it| it["id"] == id).cloned()
}

fn codex_home(rollout: String) -> Home {
    let home = home();
    home.write(".codex/sessions/rollout-a.jsonl", rollout);
    home
}

#[test]
fn less_thinking_is_advised_only_where_the_effort_was_higher() {
    let is_advised = |model: &str, effort: Value| {
        let counted = with(count(1000, 0, 9000), "/reasoning_output_tokens", 8000);
        let context = json!({"model": model, "effort": effort}).to_string();
        let session =
            rollout(&[says("assistant"), counted]).replace(r#"{"model":"gpt-5.5"}"#, &context);
        finding(&codex_home(session), "codex.thinking").is_some()
    };
    assert!(is_advised("gpt-6.2-sol", json!("high")) && is_advised("gpt-5.5", Value::Null));
    assert!(!is_advised("gpt-6.2-sol", Value::Null) && !is_advised("gpt-5.5", json!("low")));

    let is_advised = |effort: &str| {
        let thought = json!([{"type": "thinking", "thinking": "", "signature": "s".repeat(9000)}]);
        let response =
            with(with(answer([1000, 0, 6000]), "/message/content", thought), "/effort", effort);
        finding(&home_with(&[user("Go."), response]), "claude.thinking").is_some()
    };
    assert_eq!(["medium", "low"].map(is_advised), [true, false]);
}

#[test]
fn codexs_limit_is_not_credited_with_what_a_script_prints() {
    let is_advised = |tool: &str| {
        let call =
            json!({"type": "function_call", "call_id": "c", "name": tool, "arguments": "{}"});
        let output = json!({"type": "function_call_output", "call_id": "c", "output": text(9000)});
        let rows =
            [item(call), count(1000, 0, 0), item(output), says("assistant"), count(10_000, 0, 0)];
        finding(&codex_home(rollout(&rows)), "codex.large-results").is_some()
    };
    assert_eq!(["exec_command", "exec"].map(is_advised), [true, false]);
}

#[test]
fn every_unused_server_is_removed_by_the_name_that_it_has_in_the_settings() {
    let namespace = |(name, tokens)| json!({"name": format!("mcp__{name}"), "tools": [{"name": "look", "description": text(tokens)}]});
    let tools = [("chrome_devtools", 3000), ("docs", 2000), ("from_plugin", 1000)].map(namespace);
    let listed = item(json!({"type": "additional_tools", "tools": tools}));
    let home = codex_home(rollout(&[listed, says("assistant"), count(9000, 0, 0)]));
    home.write(
        ".codex/config.toml",
        "[mcp_servers]\nchrome-devtools.command = 'a'\ndocs.url = 'b'",
    );
    let action = finding(&home, "codex.unused-servers").unwrap()["action"].take();
    let start =
        "Run: codex mcp remove chrome-devtools ; codex mcp remove docs ; Find from_plugin in";
    assert!(action.as_str().unwrap().starts_with(start), "{action}");
}

#[test]
fn a_request_that_another_model_could_not_hold_stays_where_it_was() {
    let first = [user("Go."), answer([150_000, 0, 0])];
    let row = |rows: &[Value]| {
        let (home, flag) = (home_with(rows), "--what-if model=claude-haiku-4-5");
        (usage(&home, flag)["what_if"][0].take(), joined(&home.succeed(&format!("usage {flag}"))))
    };
    let (both, report) = row(&[&first[..], &[user("On."), answer([250_000, 150_000, 0])]].concat());
    assert_eq!([&both["requests"], &both["requests_too_long"]], [1, 1]);
    assert_eq!(both["saving_usd"], row(&first).0["saving_usd"]);
    assert!(report.contains("does not move 1 request"), "{report}");
}

#[test]
fn a_compaction_is_priced_as_the_client_makes_it_whatever_the_model() {
    let saving = |model: &str| {
        let turns = (0..12).flat_map(|n| {
            let prompt = 20_000 + 15_000 * n;
            [
                call_with(&format!("c{n}"), "Read", json!({}), [prompt, prompt - 15_000, 0]),
                result(&format!("c{n}"), &text(15_000)),
            ]
        });
        let (home, rows) = (home(), Vec::from_iter([user("Go.")].into_iter().chain(turns)));
        home.write("a.jsonl", transcript("a", &rows).replace(CLAUDE, model));
        let rates = "{ input = 5, output = 25, cache_read = 0.5, cache_write = 6.25 }";
        home.write(".agent-bench/prices.toml", format!("{model} = {rates}"));
        micro(&usage(&home, "a.jsonl --what-if compact=80k")["what_if"][0]["saving_usd"])
    };
    // The two tokenizers size the user's few words a little differently.
    assert!(saving(CLAUDE).abs() > 100_000 && saving("glm-5").abs_diff(saving(CLAUDE)) < 100);
}
