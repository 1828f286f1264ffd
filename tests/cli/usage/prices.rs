//! What a request's terms do to its price, and what is said where a price is not known.

use serde_json::{Value, json};

use super::files::*;

/// 100,000 tokens of plain input, which cost $0.50 at the standard rate of [`CLAUDE`].
fn request(model: &str, field: &str, value: Value) -> Report {
    let usage = json!({"input_tokens": 100_000, field: value});
    let row = with(with(answer([0; 3]), "/message/usage", usage), "/message/model", model);
    Report::of_claude(&[user("Go."), row])
}

#[test]
fn fast_mode_and_inference_in_the_us_cost_what_claude_code_prints() {
    assert_eq!(request(CLAUDE, "speed", json!("standard")).cost(), Some(500_000));
    assert_eq!(request(CLAUDE, "speed", json!("fast")).cost(), Some(3_000_000));
    assert_eq!(request(CLAUDE, "inference_geo", json!("us")).cost(), Some(550_000));
}

#[test]
fn a_surcharge_of_unknown_size_makes_the_cost_a_lower_bound() {
    let report = request("claude-opus-4-5", "speed", json!("fast"));
    assert_eq!((report.cost(), &report.json["lower_bound"]), (Some(500_000), &json!(true)));
    assert!(
        report.text.contains("≥$0.5000") && report.text.contains("surcharge"),
        "{}",
        report.text
    );
}

#[test]
fn the_providers_searches_have_a_fee_each() {
    let report = request(CLAUDE, "server_tool_use", json!({"web_search_requests": 3}));
    assert_eq!(
        (report.cost(), &report.row("search fees")["cost_usd"]),
        (Some(530_000), &json!(0.03))
    );

    let action = |kind| item(json!({"type": "web_search_call", "action": {"type": kind}}));
    let report =
        Report::of(rollout(&[action("search"), action("open_page"), count(100_000, 0, 0)]));
    assert_eq!(report.cost(), Some(510_000));
}

#[test]
fn codex_pays_the_rate_of_the_service_tier_that_was_set_at_the_time() {
    let tier = |tier: Value| {
        event(json!({"type": "thread_settings_applied", "thread_settings": {"service_tier": tier}}))
    };
    let rows =
        [tier(json!("priority")), count(100_000, 0, 0), tier(Value::Null), count(200_000, 0, 0)];
    assert_eq!(Report::of(rollout(&rows)).cost(), Some(1_250_000 + 1_000_000));
}

#[test]
fn a_clouds_name_for_an_older_model_has_its_price() {
    let report = request("us.anthropic.claude-sonnet-4-20250514-v1:0", "speed", Value::Null);
    assert_eq!(report.cost(), Some(300_000));
}

#[test]
fn an_unpriced_model_leaves_shares_and_order_in_dollars() {
    let session = |model: &str, tool: &str, tokens: u64| {
        let rows = [call(tool, [1000, 0, 0]), answer([1000 + tokens, 0, 0])];
        let [call, answer] = rows.map(|row| {
            with(with(row, "/message/model", model), "/message/id", format!("{tool}{tokens}"))
        });
        let answer = with(answer, "/message/id", tool);
        transcript(tool, &[call, result(tool, &text(tokens as usize)), answer])
    };
    let report = Report::of_all(&[
        ("a.jsonl", session("claude-opus-4-1", "Dear", 2000)),
        ("b.jsonl", session("claude-haiku-4-5", "Cheap", 10_000)),
        ("c.jsonl", session("local", "Unknown", 30_000)),
    ]);
    let order = |key: &str, name: &str| [0, 1, 2].map(|n| report.json[key][n][name].clone());
    assert_eq!(order("tools", "name"), ["Dear", "Cheap", "Unknown"]);
    assert_eq!(order("calls", "tool"), ["Dear", "Cheap", "Unknown"]);
    // Of $0.09, with its turn.
    for words in ["$0.0562 62.5%", "32,000 tokens of local (66.7% of all)"] {
        assert!(report.text.contains(words), "{}", report.text);
    }
}
