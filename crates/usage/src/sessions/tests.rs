//! The readers against captures of the real programs, whose true totals are in `expected.json`.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::clients::{claude, codex};
use super::*;
use base::tokens::{Charge, Usage};
use testing::fixture;

pub(crate) fn expected(program: &str) -> Value {
    serde_json::from_str(&fixture(&format!("{program}/expected.json"))).unwrap()
}

pub fn claude(text: &str) -> Session {
    let mut reader = claude::TranscriptReader::new(Arguments::Harmless);
    text.lines().for_each(|line| reader.read(line));
    reader.session
}

fn codex(text: &str) -> Session {
    let mut reader = codex::RolloutReader::new(Arguments::Harmless);
    text.lines().for_each(|line| reader.read(line));
    reader.session
}

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

pub(crate) fn total(session: &Session) -> Charge {
    session.charges().into_iter().map(|(_, charge)| charge).sum()
}

fn anthropic_usage(figures: &Value) -> Usage {
    let get = |key: &str| figures[key].as_u64().unwrap();
    Usage {
        input: get("input_tokens"),
        cache_read: get("cache_read_input_tokens"),
        cache_write: get("cache_creation_input_tokens"),
        output: get("output_tokens"),
    }
}

fn streamed(id: &str, model: &str, input: u64, output: u64) -> [Value; 2] {
    let usage = json!({"input_tokens": input, "output_tokens": 1});
    let start =
        json!({"type": "message_start", "message": {"id": id, "model": model, "usage": usage}});
    let (delta, usage) = (json!({"stop_reason": "end_turn"}), json!({"output_tokens": output}));
    let end = json!({"type": "message_delta", "delta": delta, "usage": usage});
    [start, end].map(|event| json!({"type": "stream_event", "event": event, "api_message_id": id}))
}

fn result(model: &str, input: u64, output: u64) -> Value {
    json!({"type": "result", "modelUsage": {model: {"inputTokens": input, "outputTokens": output}}})
}

fn record(thread: &str, id: &str, input: u64, cached: u64) -> Value {
    let usage = json!({"input_tokens": input, "cached_input_tokens": cached});
    json!({"type": "token_usage_record", "payload": {"thread_id": thread, "response_id": id,
        "model": "m", "usage": usage, "thread_token_usage": {"input_tokens": 9_000_000}}})
}

#[test]
fn every_claude_stream_has_the_totals_that_were_issued() {
    let expected = expected("claude-code");
    for name in ["success", "max-turns", "auth-error", "mcp-start-failure", "oversized", "budget"] {
        let session = claude(&fixture(&format!("claude-code/{name}.stream.jsonl")));
        let (total, truth) = (total(&session), &expected[name]);
        assert_eq!(total.usage, anthropic_usage(&truth["totals"]), "{name}");
        assert_eq!(total.cache_write_1h, truth["totals"]["ephemeral_1h_input_tokens"], "{name}");
        assert_eq!(session.unreadable, 0, "{name}");
    }
}

#[test]
fn a_response_on_several_transcript_lines_counts_once_and_keeps_its_calls() {
    let session = claude(&fixture("claude-code/success.transcript.jsonl"));
    let truth = &expected("claude-code")["success"];
    let issued: Vec<_> =
        truth["requests"].as_array().unwrap().iter().map(anthropic_usage).collect();
    assert_eq!(session.charges().iter().map(|(_, c)| c.usage).collect::<Vec<_>>(), issued);
    let calls = session.requests.iter().flat_map(|request| &request.calls);
    let ids: Vec<_> = calls.map(|call| &call.key).collect();
    assert_eq!(json!(ids), truth["tool_calls_seen_by_server"]);
    assert_eq!(session.unreadable, 0);
}

#[test]
fn a_result_belongs_to_the_request_that_first_carried_it() {
    let results = |session: Session| -> Vec<String> {
        let last = session.requests.into_iter().next_back().unwrap();
        last.added.iter().filter_map(Addition::call).map(CallKey::to_string).collect()
    };
    let transcript = claude(&fixture("claude-code/success.transcript.jsonl"));
    assert_eq!(transcript.requests[0].added[0].kind, AdditionKind::User);
    assert_eq!(results(transcript), ["toolu_mock03_2", "toolu_mock03_1"]);
    assert_eq!(results(codex(&fixture("codex/success.rollout.jsonl"))), ["call_3_0", "call_3_1"]);
}

#[test]
fn an_oversized_result_has_the_size_of_its_preview() {
    let session = claude(&fixture("claude-code/oversized.stream.jsonl"));
    for request in &session.requests[1..3] {
        let Addition { kind, size, .. } = &request.added[0];
        assert!(
            matches!(kind, AdditionKind::Result { cut: true, .. }) && size.weight() < 1000,
            "{size:?}"
        );
    }
}

#[test]
fn a_result_is_cut_only_if_it_has_the_whole_mark_in_its_place() {
    let is_cut = |text| claude::CLIENT.cut_marks.finder().is_cut(&json!(text).to_string());
    assert!(is_cut("Error: result (90,000 characters) exceeds maximum allowed tokens."));
    assert!(!is_cut("Error: result (code 5) was not ok") && !is_cut("It says <persisted-output>"));
}

#[test]
fn events_and_the_result_that_sums_them_count_once_under_any_model_name() {
    for name in ["m", "m[1m]", "alias"] {
        let session = claude(&(lines(&streamed("a", "m", 10, 5)) + &lines(&[result(name, 10, 5)])));
        assert_eq!(session.charges(), [("m", session.requests[0].charge)]);
        assert_eq!(total(&session).usage, Usage { input: 10, output: 5, ..Usage::default() });
    }
}

#[test]
fn totals_beyond_the_listed_requests_are_charged() {
    let session = claude(&(lines(&streamed("a", "m", 10, 5)) + &lines(&[result("m", 70, 9)])));
    assert_eq!(total(&session).usage, Usage { input: 70, output: 9, ..Usage::default() });
}

#[test]
fn a_response_that_broke_off_is_not_charged_though_the_result_counts_it() {
    let [start, mut end] = streamed("b", "m", 99, 1);
    end["event"]["delta"]["stop_reason"] = Value::Null;
    let rest = lines(&[start, end, result("m", 109, 9)]);
    let session = claude(&(lines(&streamed("a", "m", 10, 5)) + &rest));
    assert_eq!((session.requests.len(), total(&session).usage.total()), (2, 15));
}

#[test]
fn a_guessed_cost_is_dropped() {
    let row =
        json!({"type": "result", "modelUsage": {"m": {"costUSD": 1.5, "costBasis": "unknown"}}});
    assert_eq!(claude(&row.to_string()).reported_cost(), None);
}

#[test]
fn every_rollout_has_the_usage_that_was_issued_for_each_response() {
    let expected = expected("codex");
    for name in ["success", "code-mode", "interrupted"] {
        let session = codex(&fixture(&format!("codex/{name}.rollout.jsonl")));
        let read = session.charges().into_iter().map(|(model, charge)| {
            assert_eq!(model, expected["model"]);
            let Usage { cache_read, cache_write, output, .. } = charge.usage;
            json!([charge.prompt(), cache_read, cache_write, output])
        });
        let keys = ["input", "cached_input", "cache_write_input", "output"];
        let issued = expected["captures"][name]["per_response"].as_array().unwrap().iter();
        let issued = issued.map(|usage| json!(keys.map(|key| &usage[format!("{key}_tokens")])));
        assert_eq!(read.collect::<Vec<_>>(), issued.collect::<Vec<_>>(), "{name}");
        assert_eq!(session.unreadable, 0, "{name}");
    }
}

#[test]
fn codex_tools_are_named_as_claude_names_them() {
    let session = codex(&fixture("codex/success.rollout.jsonl"));
    assert_eq!(session.requests[0].calls[0].name, "mcp__bench__echo");
}

#[test]
fn a_fork_is_charged_its_own_requests_with_the_cache_apart() {
    let meta = |id| json!({"type": "session_meta", "payload": {"id": id}});
    let own = record("fork", "b", 28_794, 23_040);
    let rows = [meta("fork"), meta("parent"), record("parent", "a", 500, 0), own.clone(), own];
    let usage = total(&codex(&lines(&rows))).usage;
    assert_eq!(usage, Usage { input: 5_754, cache_read: 23_040, ..Usage::default() });
}

#[test]
fn unknown_rows_pass_and_a_torn_line_is_counted() {
    let text = "{\"type\":\"new\",\"message\":7,\"payload\":7}\n\n{\"type\":\"assistant\",\"mess";
    assert_eq!((claude(text).unreadable, codex(text).unreadable), (1, 1));
}

proptest! {
    #![proptest_config(testing::seeded())]

    #[test]
    fn a_file_cut_anywhere_gives_the_first_of_its_requests(cut in 0..20_000usize) {
        for (read, name) in [
            (claude as fn(&str) -> Session, "claude-code/success.transcript.jsonl"),
            (codex, "codex/success.rollout.jsonl"),
        ] {
            let text = fixture(name);
            let (whole, part) = (read(&text), read(&text[..text.floor_char_boundary(cut)]));
            prop_assert!(whole.charges().starts_with(&part.charges()));
        }
    }
}
