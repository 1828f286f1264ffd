//! pi and oh-my-pi.

use serde_json::{Value, json};

use super::{assert_as_issued, assert_carried, column, copy_sessions, words};
use crate::usage::files::{CLAUDE, Report, with};
use crate::usage::{home, lines, usage};

fn header(id: &str) -> Value {
    json!({"type": "session", "id": id, "cwd": "/project", "timestamp": "2026-03-01T12:00:00Z"})
}

fn user() -> Value {
    json!({"type": "message", "message": {"role": "user", "content": "Go on."}})
}

fn answer(input: u64) -> Value {
    let message = json!({"role": "assistant", "model": CLAUDE, "timestamp": input,
        "usage": {"input": input, "output": 10}, "content": [{"type": "text", "text": "So."}]});
    json!({"type": "message", "timestamp": "2026-03-01T12:01:00Z", "message": message})
}

/// Three requests, of which the last carries a result of 2,000 tokens.
fn reading(tool: &str) -> Vec<Value> {
    let call = json!([{"type": "toolCall", "id": "call", "name": tool, "arguments": {}}]);
    let result = json!({"role": "toolResult", "toolCallId": "call", "content": words(2000)});
    vec![
        with(user(), "/message/content", words(900)),
        answer(1000),
        user(),
        with(answer(1013), "/message/content", call),
        json!({"type": "message", "message": result}),
        answer(3023),
    ]
}

/// Row `n` has the id `n`, and follows the row before it unless it names another parent.
fn tree(rows: &[Value]) -> String {
    let link = |(row, n): (&Value, u32)| {
        let before = n.checked_sub(1).map(|it| it.to_string());
        let parent = row.get("parentId").cloned().unwrap_or(before.into());
        with(with(row.clone(), "/id", n.to_string()), "/parentId", parent)
    };
    lines(&[header("s")]) + &lines(&Vec::from_iter(rows.iter().zip(0..).map(link)))
}

#[test]
fn a_real_session_has_the_totals_that_were_issued() {
    let home = home();
    copy_sessions("pi", &home, ".pi/agent/sessions/--tmp-project--");
    assert_as_issued(&home, "pi/expected.json", 1);
}

#[test]
fn a_branch_is_paid_for_and_does_not_carry_the_results_of_the_one_that_was_left() {
    // A loss that the tree did not explain would be shared between the first message and the result.
    let branch = vec![with(user(), "/parentId", "1"), answer(1014)];
    let report = Report::of(tree(&[reading("read"), branch].concat()));
    assert_eq!([&report.json["requests"], &report.json["total"]["input"]], [4, 6050]);
    assert_carried(&report.json, 2000, 1);
}

#[test]
fn a_long_message_does_not_hide_that_a_branch_was_left() {
    let long = with(user(), "/message/content", super::super::files::text(3000));
    let branch = vec![with(long, "/parentId", "1"), answer(4010)];
    assert_carried(&Report::of(tree(&[reading("read"), branch].concat())).json, 2000, 1);
}

#[test]
fn a_row_of_usage_is_a_request_beside_the_conversation() {
    let side = |kind, input| json!({"type": kind, "model": "claude-haiku-4-5", "usage": {"input": input, "output": 5}});
    let more = vec![side("usage", 300), side("model_usage", 400), user(), answer(3036)];
    let report = Report::of(tree(&[reading("read"), more].concat()));
    assert_eq!((&report.json["requests"], report.billed("side requests")), (&json!(6), 710));
    assert_eq!(column(&report.json["models"], "name"), json!(["claude-haiku-4-5", CLAUDE]));
    assert_carried(&report.json, 2000, 2);
}

#[test]
fn rows_of_version_1_have_no_ids_and_follow_each_other() {
    let report = Report::of(lines(
        &[vec![header("s")], reading("read"), vec![user(), answer(3036)]].concat(),
    ));
    assert_eq!(report.json["requests"], 4);
    assert_carried(&report.json, 2000, 2);
}

#[test]
fn oh_my_pi_has_a_title_first_its_own_spellings_and_subagents_in_a_folder() {
    let (home, name) = (home(), ".omp/agent/sessions/-project/2026-03-01T12-00-00-000Z_s");
    let title = lines(&[json!({"type": "title", "title": "Reading"})]);
    home.write(&format!("{name}.jsonl"), title + &tree(&reading("mcp__web_open_page")));
    let written = json!({"cacheWrite": 900, "cttl": {"ephemeral5m": 200, "ephemeral1h": 700}});
    let subagent = [header("child"), user(), with(answer(900), "/message/usage", written)];
    home.write(&format!("{name}/Reader.jsonl"), lines(&subagent));

    for paths in ["", &format!("{name}.jsonl")] {
        let usage = usage(&home, &format!("--timeline {paths}"));
        assert_eq!(column(&usage["sessions"], "id"), json!(["s", "s"]));
        assert_eq!(usage["sessions"][0]["title"], "Reading");
        assert_eq!(usage["sessions"][1]["timeline"][0]["cache_write_1h"], 700);
        assert_eq!(usage["tools"][0]["name"], "mcp__web__open_page");
    }
}

#[test]
fn oh_my_pi_counts_as_pi_but_is_not_given_its_settings() {
    let (home, rows) = (
        super::super::home(),
        [
            vec![header("s")],
            reading("read"),
            vec![user(), answer(250_000), user(), answer(250_020), user(), answer(250_040)],
        ]
        .concat(),
    );
    home.write(".omp/agent/sessions/p/s.jsonl", lines(&rows));
    let usage = super::super::usage(&home, "--agent pi --by agent");
    assert_eq!([&usage["groups"][0]["name"], &usage["sessions"][0]["agent"]], ["pi"; 2]);
    let findings = usage["findings"].to_string();
    assert!(findings.contains("in oh-my-pi") && !findings.contains("~/.pi"), "{findings}");
}
