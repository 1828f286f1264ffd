//! What the providers do at their limits, and what each of the four agents makes of it.

use serde_json::{Value, json};

use crate::agents::rig::{ANSWER, Agent, Rig, open};
use crate::api::{Prompt, Reply};

/// The exit code and the rows of a run of so many trials.
fn run(
    agent: &str,
    trials: u32,
    script: impl Fn(&Prompt) -> Reply + Send + Sync + 'static,
) -> (Option<i32>, Vec<Value>) {
    let rig = Rig::new(if agent == "codex" { Agent::Codex } else { Agent::Claude }, script);
    let mut run = rig.run_as(agent, if agent == "browser-use" { agent } else { "raw-fetch" });
    if agent == "browser-use" {
        // Whatever Chromium asks of a public host by itself ends at the stand-in.
        run.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, &rig.api.url)));
    }
    let output = run.args(["--trials", &trials.to_string(), "--timeout", "90"]).output().unwrap();
    (output.status.code(), rig.home.lines("out/trials.jsonl"))
}

#[track_caller]
fn assert_one(rows: &[Value], outcome: &str, words: &str) {
    let fits = |row: &Value| row["outcome"] == outcome && row["reason"].to_string().contains(words);
    assert!(
        rows.len() == 1 && fits(&rows[0]),
        "{}",
        Value::from_iter(rows.iter().map(|row| json!([row["outcome"], row["reason"]])))
    );
}

#[test]
fn an_accounts_usage_limit_stops_the_run() {
    let own = json!({"type": "invalid_request_error", "message": "You have reached your specified API usage limits."});
    let tier = json!({"type": "rate_limit_error", "message": "You have reached your API usage limits: no more this month.", "details": {"error_code": "enforced_spend_limit_reached"}});
    let quota = json!({"type": "insufficient_quota", "code": "insufficient_quota", "message": "You exceeded your current quota."});
    for (agent, status, error) in [
        ("anthropic", 400, &own),
        ("anthropic", 429, &tier),
        ("browser-use", 429, &tier),
        ("claude", 400, &own),
        ("claude", 429, &tier),
        ("codex", 429, &quota),
    ] {
        let error = error.clone();
        let (code, rows) = run(agent, 3, move |_| Reply::Error(status, error.clone()));
        assert_one(&rows, "invalid", "the account has reached its usage limit");
        assert_eq!(code, Some(1));
    }
}

#[test]
fn a_refusal_is_invalid_and_a_full_context_counts_against_the_method() {
    let full = "model_context_window_exceeded";
    for (agent, reason, outcome) in [
        ("anthropic", "refusal", "invalid"),
        ("browser-use", "refusal", "invalid"),
        ("claude", "refusal", "invalid"),
        ("codex", "content_filter", "invalid"),
        ("anthropic", full, "wrong"),
        ("claude", full, "wrong"),
    ] {
        let (_, rows) = run(agent, 1, move |_| Reply::Stop(reason, Reply::Say("I".into()).into()));
        assert_one(
            &rows,
            outcome,
            if reason == full { "context window" } else { "the model refused" },
        );
    }
}

#[test]
fn the_screenshot_of_a_failure_reaches_the_model_and_the_trial_is_graded() {
    let rig = Rig::new(Agent::Claude, |prompt| match prompt.results().len() {
        0 => open(prompt),
        _ => Reply::Say(ANSWER.into()),
    });
    let site = crate::support::Web::new();
    let task = json!([{"id": "a", "url": site.url("/forbidden"), "goal": "?", "expect": ANSWER}]);
    rig.home.write("tasks.json", task.to_string());
    let row = rig.trial(&mut rig.run_as("anthropic", "playwright-vision"));
    assert_eq!(row["outcome"], "blocked", "{row}");
    let result = &rig.api.exchanges()[1].body["messages"][2]["content"][0]["content"];
    assert!(result[0]["text"].to_string().contains("[blocked") && result[1]["type"] == "image");
}

#[test]
fn an_image_that_the_api_would_refuse_is_withheld() {
    let rig = Rig::new(Agent::Claude, |prompt| match prompt.results().len() {
        0 => open(prompt),
        1 => Reply::call("__browser_take_screenshot", json!({"type": "png", "fullPage": true})),
        _ => Reply::Say(ANSWER.into()),
    });
    let tall = format!(
        "<p>The door code is {ANSWER}, as all who work here know.<div style='height:9000px'></div>"
    );
    let site =
        crate::support::Web::of(axum::Router::new().fallback(async || axum::response::Html(tall)));
    let task = json!([{"id": "a", "url": site.url("/"), "goal": "?", "expect": ANSWER}]);
    rig.home.write("tasks.json", task.to_string());
    assert_eq!(rig.trial(&mut rig.run_as("anthropic", "playwright-mcp"))["outcome"], "correct");
}

#[test]
fn another_makers_model_behind_claude_code_is_not_counted_as_claude() {
    let mut rig = Rig::new(Agent::Claude, crate::agents::rig::browse);
    rig.model = "glm-4.7";
    rig.task("/long", "Find the door code.", 12);
    let row = rig.trial(&mut rig.run("raw-fetch"));
    assert_eq!(json!([row["tokenizer"], row["calibrated"]]), json!([null, true]), "{row}");
    // The stand-in bills in o200k, where Claude's tokenizer would give half as much again.
    let call = &row["calls"][0];
    let truth = rig.api.billed_by_call()[call["id"].as_str().unwrap()][0] as f64;
    let returned = call["returned"].as_f64().unwrap();
    assert!((returned / truth - 1.0).abs() < 0.1 && call["estimated"] == true, "{truth}: {call}");
    let report = rig.home.read("out/report.md");
    assert!(report.contains("tokenizer is not available") && !report.contains("with claude"));
}
