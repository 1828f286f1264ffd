//! Joining a ledger to sessions whose gateway numbers the calls of every response afresh.

use serde_json::{Value, json};

use super::files::*;
use super::{home, lines, usage};

/// It calls a tool at each of these times, and always with the id `call_0_0`.
fn session(name: &str, calls: &[(&str, &str)], end: &str) -> String {
    let mut rows = vec![user("Go.")];
    let prompt = |n| 1000 * name.len() as u64 + 510 * n as u64;
    for (n, (time, tool)) in calls.iter().enumerate() {
        let call = call_with("call_0_0", tool, json!({}), [prompt(n), 0, 10]);
        rows.extend([at(time, call), at(time, result("call_0_0", &text(500)))]);
    }
    rows.push(at(end, answer([prompt(calls.len()), 0, 10])));
    transcript(name, &rows)
}

fn line(time: &str, tokens: u64) -> Value {
    json!({"v": 1, "at": format!("2026-03-01T{time}Z"), "method": "web", "kind": "call", "id": "call_0_0",
        "tool": "open", "outcome": "ok", "ms": 1, "purpose": "page", "bytes": 9, "tokens": tokens, "tokenizer": "o200k"})
}

#[test]
fn each_line_goes_to_the_one_call_that_made_it() {
    let (home, open) = (home(), "mcp__web__open");
    home.write(
        "s/a.jsonl",
        session("a", &[("12:00", open), ("12:01", "Read"), ("12:02", open)], "12:03"),
    );
    home.write("s/bb.jsonl", session("bb", &[("14:00", open)], "14:01"));
    home.write("s/ccc.jsonl", session("ccc", &[("13:00", open)], "13:01"));
    let ledger = [line("12:00:05", 1), line("12:02:40", 20), line("14:00:02", 300)];
    home.write(".agent-bench/ledger.jsonl", lines(&ledger));
    let returned = |flags: &str| {
        let mut json = usage(&home, &format!("s {flags}"));
        let tools = json["tools"].as_array_mut().unwrap();
        assert!(tools.iter().all(|tool| tool["name"] == open || tool["returned"].is_null()));
        tools.iter_mut().find(|tool| tool["name"] == open).unwrap()["returned"].as_u64()
    };
    let sums = ["", "--session a", "--session bb", "--session ccc"].map(returned);
    assert_eq!(sums, [Some(321), Some(21), Some(300), None]);
}
