//! What is particular to Codex's rollouts and to OpenAI's models.

use serde_json::{Value, json};

use super::files::*;
use super::{codex, home, lines, token_count, usage};

fn on(model: &str, rows: &[Value]) -> String {
    rollout(rows).replace("gpt-5.5", model)
}

#[test]
fn a_compaction_that_left_no_usage_makes_the_cost_a_lower_bound() {
    let report = |summary: &str| {
        let compacted = json!({"type": "compacted", "payload": {"message": summary}});
        let after = [says("user"), says("assistant"), count(9000, 0, 10)];
        Report::of(rollout(
            &[&[says("assistant"), count(90_000, 0, 10), compacted], &after[..]].concat(),
        ))
    };
    let (by_provider, by_model) = (report(""), report("So."));
    assert!(by_provider.json["uncounted"]["compactions"] == 1 && by_provider.text.contains("≥$"));
    assert!(by_model.json["uncounted"]["compactions"] == 0 && !by_model.text.contains("≥$"));
}

#[test]
fn two_subagents_with_equal_counts_both_count_and_a_copy_of_one_does_not() {
    for second in [0, 9] {
        let subagent = |id: &str| {
            let meta = json!({"id": id, "session_id": "parent", "parent_thread_id": "parent", "source": {"subagent": {}}});
            let task = codex("response_item", 0, says("user")["payload"].take());
            lines(&[codex("session_meta", 0, meta), task, token_count(second, 5000, 5000)])
        };
        let files = [("a.jsonl", "a"), ("b.jsonl", "b"), ("copy.jsonl", "a")];
        let report = Report::of_all(&files.map(|(name, id)| (name, subagent(id))));
        assert_eq!([&report.json["requests"], &report.json["billed"]], [2, 10_000]);
    }
}

#[test]
fn calls_that_share_an_id_stay_apart() {
    let turn = |tool: &str, prompt, tokens| {
        let call =
            json!({"type": "function_call", "call_id": "call_0", "name": tool, "arguments": "{}"});
        let output =
            json!({"type": "function_call_output", "call_id": "call_0", "output": text(tokens)});
        [item(call), count(prompt, 0, 0), item(output)]
    };
    let end = [says("assistant"), count(6000, 0, 0)];
    let report = Report::of(rollout(
        &[&turn("one", 1000, 2000)[..], &turn("two", 3000, 3000), &end].concat(),
    ));
    assert_eq!([report.billed("one"), report.billed("two")], [2 * 2000, 3000]);
}

#[test]
fn a_newer_models_cache_outlasts_a_pause_of_eight_minutes() {
    let cause = |model, minutes| {
        let pause = vec![event(json!({"type": "task_started"})); minutes];
        let (first, next) = (
            [says("assistant"), count(50_000, 0, 0)],
            [says("user"), says("assistant"), count(50_010, 0, 0)],
        );
        Report::of(on(model, &[&first[..], &pause, &next].concat())).json["cache_misses"][0]["cause"].take()
    };
    let causes = [
        cause("gpt-5.5", 5),
        cause("gpt-5.6-sol", 5),
        cause("gpt-6.2-sol", 5),
        cause("gpt-6.2-sol", 30),
    ];
    assert_eq!(causes, ["idle", "unknown", "unknown", "idle"]);
}

#[test]
fn fast_service_has_its_price_and_a_what_if_leaves_out_what_has_none() {
    let home = home();
    let priced = |tier: &str, flags| {
        let session = on("gpt-6.3-astra", &[says("assistant"), count(100_000, 0, 0)]);
        home.write(
            "a.jsonl",
            session.replace(r#""model""#, &format!(r#""service_tier":"{tier}","model""#)),
        );
        usage(&home, &format!("a.jsonl {flags}"))
    };
    let fast = priced("fast", "--what-if model=gpt-6.2-astra");
    assert_eq!(micro(&fast["cost_usd"]), 2 * micro(&priced("default", "")["cost_usd"]));
    assert_eq!(micro(&fast["what_if"][0]["saving_usd"]), 0);

    home.write(".agent-bench/prices.toml", "'gpt-6.3-astra' = { input = 8, output = 40 }");
    let row = priced("fast", "--what-if model=gpt-6.2-astra")["what_if"][0].take();
    assert!(row["saving_usd"].is_null() && row["requests_unpriced"] == 1, "{row}");
}
