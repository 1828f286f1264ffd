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
fn another_model_or_no_thinking_is_a_what_if_and_no_finding() {
    let thought = json!([{"type": "thinking", "thinking": "", "signature": "s".repeat(9000)}]);
    let response = with(answer([1000, 0, 6000]), "/message/content", thought);
    let home = home_with(&[user("Go."), response, user("On."), answer([7010, 1000, 0])]);
    let json = usage(&home, "--all --what-if thinking=off --what-if model=claude-sonnet-5-6");
    assert_eq!(json["findings"], json!([]));
    // 6,000 tokens were written at $25 a million, and sent back at $6.25.
    assert_eq!(micro(&json["what_if"][0]["saving_usd"]), 187_500);
    assert!(micro(&json["what_if"][1]["saving_usd"]) > 0);
}

#[test]
fn only_a_kind_of_subagent_that_just_looks_things_up_is_moved_to_a_cheaper_model() {
    let home = home_with(&[user("Go."), answer([1000, 0, 10])]);
    for (kind, tool, n) in
        [("Explore", "Grep", 1), ("fixer", "Edit", 2), ("code-reviewer", "Read", 3)]
    {
        let own = |row| {
            with(with(with(row, "/isSidechain", true), "/agentId", kind), "/attributionAgent", kind)
        };
        let rows = [
            user("Look."),
            call_with(kind, tool, json!({}), [9000 + n, 0, 10]),
            result(kind, "ok"),
            answer([9030 + n, 9000, 10]),
        ];
        let rows = transcript("a", &rows.map(own)).replace("\"a-", &format!("\"{kind}-"));
        home.write(&format!(".claude/projects/p/a/subagents/agent-{kind}.jsonl"), rows);
    }
    let findings = usage(&home, "--all")["findings"].take();
    let moved = findings.as_array().unwrap().iter().filter(|it| it["id"] == "claude.subagents");
    let [moved] = Vec::from_iter(moved)[..] else { panic!("{findings}") };
    assert!(moved["action"].to_string().contains("agents/Explore.md"), "{moved}");
    let alone = usage(&home, "--subagent Explore --what-if model=claude-sonnet-5-6");
    assert_eq!(micro(&moved["cost_usd"]), micro(&alone["what_if"][0]["saving_usd"]));
}

#[test]
fn a_miss_gets_the_action_for_its_cause_and_none_without_one() {
    let advice = |time, model| {
        let second = with(at(time, answer([100_020, 0, 10])), "/message/model", model);
        let rows = [user("Go."), answer([100_000, 0, 10]), user("On."), second];
        finding(&home_with(&rows), "claude.cache-misses")
            .map(|it| (micro(&it["cost_usd"]), it["action"].to_string().contains("/model")))
    };
    // Opus 4.5 writes 100,000 tokens for $0.625 and would have read them for $0.05.
    assert_eq!(advice("12:03", "claude-opus-4-5"), Some((575_000, true)));
    assert_eq!(advice("12:03", CLAUDE), None);
    // The cache was gone anyway, so keeping the model would have saved nothing.
    assert_eq!(advice("14:00", "claude-opus-4-5"), None);
}

#[test]
fn a_limit_on_results_is_a_loss_if_the_agent_pages_through_them() {
    let rows = [
        user("Go."),
        call("Read", [100_000, 0, 0]),
        result("Read", &text(20_000)),
        answer([120_000, 100_000, 0]),
    ];
    let home = home_with(&rows);
    let found = finding(&home, "claude.large-results").unwrap();
    // At best 15,000 tokens are not written. At worst three more requests read 110,000 and write 100.
    assert_eq!([&found["cost_usd"], &found["least_usd"]].map(micro), [93_750, -3 * 57_500]);
    assert!(home.succeed("usage").contains("-$0.1725 to $0.093"));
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
