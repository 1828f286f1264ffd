//! Cache misses and their causes. Opus 4.6 writes a million tokens for $6.25 and reads them for $0.50.

use serde_json::{Value, json};

use super::files::*;

/// The misses, as cause, tokens and millionths of a dollar.
fn misses(report: &Report) -> Value {
    let misses = report.json["cache_misses"].as_array().unwrap().iter();
    misses.map(|it| json!([it["cause"], it["tokens"], micro(&it["extra_usd"])])).collect()
}

/// 100,000 tokens are cached, and `second` comes next.
fn after_a_long_prompt(second: Value) -> Report {
    let asking = with(user("Go on."), "/timestamp", second["timestamp"].clone());
    Report::of_claude(&[user("Go."), answer([100_000, 0, 10]), asking, second])
}

#[test]
fn a_miss_is_what_was_cached_and_is_paid_for_again() {
    let report = after_a_long_prompt(at("14:00", answer([100_020, 15_000, 10])));
    assert_eq!(misses(&report), json!([["idle", 85_000, 488_750]]));
    assert_eq!(report.json["cache_misses"][0]["request"], "msg-[100020, 15000, 10]");
    assert_eq!(
        misses(&after_a_long_prompt(at("14:00", answer([100_020, 100_000, 10])))),
        json!([])
    );
}

#[test]
fn the_providers_reason_comes_before_ours() {
    let cause = |time, pointer, value: Value| {
        let second = with(at(time, answer([100_020, 0, 10])), pointer, value);
        misses(&after_a_long_prompt(second))[0][0].take()
    };
    let stated = |time, reason| {
        cause(time, "/message/diagnostics", json!({"cache_miss_reason": {"type": reason}}))
    };
    assert_eq!(stated("14:00", "tools_changed"), "tools");
    assert_eq!(stated("12:03", "system_changed"), "system");
    assert_eq!(stated("12:03", "messages_changed"), "history");
    assert_eq!(stated("14:00", "previous_message_not_found"), "idle");
    assert_eq!(stated("12:03", "unavailable"), "unknown");
    assert_eq!(cause("12:03", "/message/model", "claude-sonnet-4-6".into()), "model");
}

#[test]
fn a_compaction_is_no_miss() {
    let boundary = json!({"type": "system", "subtype": "compact_boundary"});
    let summary = with(user(&text(3000)), "/isCompactSummary", true);
    let rows = [user("Go."), answer([100_000, 0, 10]), boundary, summary, answer([20_000, 0, 10])];
    assert_eq!(misses(&Report::of_claude(&rows)), json!([]));
}

#[test]
fn a_subagent_has_a_cache_of_its_own() {
    let own = |row| with(with(row, "/isSidechain", true), "/agentId", "x");
    let subagent = [user("Look."), answer([9000, 0, 10]), user("More."), answer([9020, 0, 10])];
    let report = Report::of_all(&[
        ("a.jsonl", transcript("a", &[user("Go."), answer([100_000, 0, 10])])),
        ("a/subagents/agent-x.jsonl", transcript("a", &subagent.map(own)).replace("\"a-", "\"x-")),
    ]);
    assert_eq!(misses(&report), json!([["unknown", 9000, 51_750]]));
}

/// gpt-5.5 takes $5 for plain input, and caches without being asked.
#[test]
fn codex_misses_too_but_not_by_a_part_of_a_block() {
    let turn = |prompt, cached| [says("assistant"), count(prompt, cached, 10), says("user")];
    let turns = [turn(50_000, 0), turn(50_020, 49_920), turn(50_040, 10_020)];
    assert_eq!(
        misses(&Report::of(rollout(&turns.concat()))),
        json!([["unknown", 40_000, 180_000]])
    );
}

#[test]
fn what_happened_just_before_a_miss_is_its_cause_if_it_fits_where_the_cache_broke() {
    let cause = |tool: &str, calls: usize, (field, value): (&str, &str), cached| {
        let ids = || (0..calls).map(|n| format!("c{n}"));
        let mut rows = vec![user("Go."), answer([20_000, 0, 10]), user(&text(30_000))];
        rows.extend(ids().map(|id| call_with(&id, tool, json!({}), [50_010, 20_000, 10])));
        rows.extend(ids().map(|id| result(&id, "ok")));
        rows = rows.into_iter().map(|row| with(at("12:00", row), field, "old")).collect();
        rows.push(with(at("12:01", answer([50_300, cached, 10])), field, value));
        misses(&Report::of_claude(&rows))[0][0].take()
    };
    let same = ("/version", "old");
    assert_eq!(cause("ToolSearch", 1, same, 0), "tools");
    assert_eq!(cause("Skill", 1, same, 15_000), "skill");
    assert_eq!(cause("Read", 1, ("/effort", "high"), 15_000), "settings");
    assert_eq!(cause("Read", 1, ("/version", "new"), 0), "resume");
    assert_eq!(cause("Read", 12, same, 15_000), "lookback");
    // A change of tools would have lost the start of the conversation too.
    assert_eq!(cause("ToolSearch", 1, same, 40_000), "unknown");
    assert_eq!(cause("Read", 1, same, 0), "unknown");
}

#[test]
fn the_share_that_has_no_known_cause_is_given() {
    let report = after_a_long_prompt(at("12:03", answer([100_020, 0, 10])));
    assert!(report.text.contains("No cause is known for 100.0% of the misses"), "{}", report.text);
}

#[test]
fn a_cache_lagged_only_if_it_had_just_what_an_earlier_request_left() {
    let cause = |cached| {
        let turn = |id: &str, tokens| {
            [call_with(id, "Read", json!({}), tokens), result(id, &text(10_000))]
        };
        let turns = [
            turn("a", [20_000, 0, 0]),
            turn("b", [30_000, 20_000, 0]),
            turn("c", [40_000, 30_000, 0]),
            turn("d", [50_000, 40_000, 0]),
        ];
        misses(&Report::of_claude(&[&turns.concat()[..], &[answer([60_000, cached, 0])]].concat()))
            [0][0]
            .take()
    };
    assert_eq!([40_000, 30_000, 35_000].map(cause), ["lag", "lag", "unknown"]);
}
