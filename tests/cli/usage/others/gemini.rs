//! Gemini CLI.

use serde_json::{Value, json};

use super::{assert_as_issued, assert_carried, copy_sessions, words};
use crate::usage::files::{Report, with};
use crate::usage::{home, lines};

fn header() -> Value {
    json!({"sessionId": "s", "projectHash": "0a", "startTime": "2026-03-01T12:00:00Z"})
}

fn user(id: &str, text: &str) -> Value {
    json!({"id": id, "type": "user", "content": text})
}

fn answer(input: u64) -> Value {
    json!({"id": format!("answer-{input}"), "timestamp": "2026-03-01T12:01:00Z", "type": "gemini",
        "model": "gemini-3.8-flash", "content": "So.", "tokens": {"input": input, "output": 10}})
}

/// Three requests, of which the last carries a result of 2,000 tokens.
fn reading() -> Vec<Value> {
    let result = json!([{"functionResponse": {"id": "call", "response": {"output": words(2000)}}}]);
    let call = json!([{"id": "call", "name": "read_file", "status": "success", "result": result}]);
    let calling = with(answer(1013), "/toolCalls", call);
    vec![user("first", &words(900)), answer(1000), user("second", "Go on."), calling, answer(3023)]
}

/// The reading, this row, and one more request. A loss that no row explained would be shared between
/// the first message and the result.
fn after(row: Value) -> Value {
    let rest = vec![row, user("third", "Go on."), answer(1014)];
    Report::of(lines(&[vec![header()], reading(), rest].concat())).json
}

#[test]
fn a_real_session_and_its_subagent_have_the_totals_that_were_issued() {
    let home = home();
    copy_sessions("gemini", &home, ".gemini/tmp/project");
    assert_as_issued(&home, "gemini/expected.json", 2);
}

#[test]
fn what_was_rewound_is_paid_for_and_no_longer_carried() {
    let usage = after(json!({"$rewindTo": "second"}));
    assert_eq!([&usage["requests"], &usage["total"]["input"]], [4, 6050]);
    assert_carried(&usage, 2000, 1);
}

#[test]
fn a_new_list_of_messages_counts_none_again_and_drops_those_that_it_lacks() {
    let usage = after(json!({"$set": {"messages": reading()[..2]}}));
    assert_eq!([&usage["requests"], &usage["total"]["input"]], [4, 6050]);
    assert_carried(&usage, 2000, 1);
}

#[test]
fn an_older_chat_is_one_document() {
    let tokens = json!({"input": 3036, "cached": 3000, "output": 10, "thoughts": 40});
    let more = vec![user("third", "Go on."), with(answer(3036), "/tokens", tokens)];
    let chat = with(header(), "/messages", [reading(), more].concat());
    let usage = Report::of_all(&[("0a/chats/session-s.json", format!("{chat:#}"))]).json;
    assert_eq!(
        usage["total"],
        json!({"input": 5072, "cache_read": 3000, "cache_write": 0, "output": 80})
    );
    assert_carried(&usage, 2000, 2);
}
