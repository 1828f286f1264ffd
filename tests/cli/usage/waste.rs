//! Wasted requests, and the turns that a tool causes. Opus 4.6 reads 100,000 tokens for $0.05.

use serde_json::{Value, json};

use super::files::*;

/// A request for each step, with its calls: a tool, its input and its result. `!` begins an error.
fn claude(steps: &[&[(&str, Value, &str)]]) -> Report {
    let mut rows = vec![user("Go."), answer([100_000, 0, 0]), user("On.")];
    for (calls, n) in steps.iter().zip(1..) {
        let ids = || calls.iter().enumerate().map(|(place, call)| (format!("c{n}-{place}"), call));
        let tokens = [100_000 + 40 * n, 100_000 + 40 * (n - 1), 10];
        rows.extend(
            ids().map(|(id, (tool, input, _))| call_with(&id, tool, input.clone(), tokens)),
        );
        rows.extend(ids().map(|(id, (.., text))| {
            with(result(&id, text), "/message/content/0/is_error", text.starts_with('!'))
        }));
    }
    let last = 100_000 + 40 * steps.len() as u64;
    rows.push(answer([last + 40, last, 10]));
    Report::of_claude(&rows)
}

/// For each kind that there is, the requests of each command or tool.
fn waste(report: &Report) -> Value {
    let sources = |row: &Value| {
        Value::from_iter(
            row["sources"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| (it["name"].as_str().unwrap(), it["requests"].clone())),
        )
    };
    let rows = report.json["waste"].as_array().unwrap().iter().filter(|row| row["requests"] != 0);
    rows.map(|row| (row["kind"].as_str().unwrap(), sources(row))).collect()
}

fn bash(command: &str, result: &'static str) -> (&'static str, Value, &'static str) {
    ("Bash", json!({"command": command}), result)
}

#[test]
fn a_request_is_wasted_only_if_all_its_calls_are() {
    let todo = || ("TodoWrite", json!({}), "ok");
    let report = claude(&[
        &[bash("python x.py", "!not found")],
        &[bash("rm a", "!Permission to use Bash has been denied"), todo()],
        &[bash("python y.py", "!not found"), bash("ls", "a")],
        &[todo()],
        &[todo(), bash("pwd", "/")],
        &[("TaskOutput", json!({}), "<status>running</status>")],
        &[("TaskOutput", json!({}), "<status>completed</status>")],
        &[bash("sleep 30", "")],
        &[bash("sleep 2 && ./deploy.sh", "done")],
    ]);
    let expected = json!({"failed": {"python": 1, "rm": 1}, "bookkeeping": {"TodoWrite": 1}, "polling": {"TaskOutput": 1, "sleep": 1}});
    assert_eq!(waste(&report), expected);
    // It read 100,120 tokens and wrote 10. The next request would have cached its 40 new ones.
    let todo = &report.json["waste"][3];
    assert_eq!([&todo["cost_usd"], &todo["avoidable_usd"]].map(micro), [50_560, 50_310]);
}

#[test]
fn a_repeat_has_the_same_result_and_no_reason_to_expect_another() {
    let read = |text| ("Read", json!({"file_path": "/a.rs"}), text);
    let edit = ("Edit", json!({"file_path": "/b.rs"}), "ok");
    let test = |words: &str| ("Bash", json!({"command": "cargo test", "description": words}), "ok");
    let report = claude(&[
        &[read("one")],
        &[test("Test")],
        &[test("Again")],
        &[edit],
        &[test("Check")],
        &[read("one")],
        &[read("two")],
        &[bash("sed -i s/a/b/ c.rs", "")],
        &[test("Check")],
    ]);
    assert_eq!(waste(&report), json!({"repeated": {"Read": 1, "cargo test": 1}}));
}

#[test]
fn a_command_that_keeps_failing_is_a_finding_but_a_failing_test_is_not() {
    let steps = [
        [bash("python x.py", "!not found")],
        [bash("cargo test", "!1 failed")],
        [bash("rm a", "!Permission to use Bash")],
    ];
    let report = claude(&Vec::from_iter(steps.iter().cycle().take(9).map(|it| &it[..])));
    let findings = report.json["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["subject"] != Value::Null);
    let found =
        Value::from_iter(findings.map(|it| (it["id"].as_str().unwrap(), it["subject"].clone())));
    assert_eq!(found, json!({"claude.failed": "python", "claude.refused": "rm"}));
}

#[test]
fn a_chatty_tool_pays_for_the_requests_that_it_causes() {
    let click = |n: u64| ("mcp__web__click", json!({"ref": n}), "ok");
    let report = claude(&[&[click(1)], &[click(2)], &[click(3), bash("ls", "a")]]);
    let tool = report.row("mcp__web__click");
    assert_eq!(tool["turns"]["requests"], 2.5);
    assert!(micro(&tool["turns"]["cost_usd"]).abs_diff(125_000) < 200, "{tool}");
    let parts = [tool, &tool["arguments"], &tool["turns"]].map(|it| it["billed"].as_u64().unwrap());
    assert!(parts[0] < 200 && tool["full"]["billed"] == parts.iter().sum::<u64>(), "{tool}");
}

#[test]
fn codexs_polls_are_put_down_to_their_command_and_its_exit_codes_are_read() {
    let step = |(n, (tool, input, state)): (usize, (&str, Value, &str))| {
        let output = format!(
            "Chunk ID: {n}\nWall time: {n}.0 seconds\nProcess {state}\nOriginal token count: 1\nOutput:\nsame"
        );
        [
            item(
                json!({"type": "function_call", "call_id": format!("c{n}"), "name": tool, "arguments": input.to_string()}),
            ),
            count(1000 + 100 * n as u64, 0, 10),
            item(
                json!({"type": "function_call_output", "call_id": format!("c{n}"), "output": output}),
            ),
        ]
    };
    let running = "running with session ID 7";
    let steps = [
        ("exec_command", json!({"cmd": "go test ./..."}), running),
        ("write_stdin", json!({"session_id": 7, "chars": ""}), running),
        ("write_stdin", json!({"session_id": 7, "chars": "y\n"}), running),
        ("exec_command", json!({"cmd": "rg word"}), "exited with code 1"),
        ("exec_command", json!({"cmd": "rg word"}), "exited with code 1"),
        ("exec_command", json!({"cmd": "npm ci"}), "exited with code 1"),
        ("update_plan", json!({}), ""),
    ];
    let report = Report::of(rollout(&Vec::from_iter(steps.into_iter().enumerate().flat_map(step))));
    let expected = json!({"polling": {"go test": 1}, "failed": {"npm ci": 1}, "repeated": {"rg": 1}, "bookkeeping": {"update_plan": 1}});
    assert_eq!(waste(&report), expected);
}
