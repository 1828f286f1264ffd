//! `--what-if`, worked by hand. A million tokens of Opus 4.6 cost $0.50 to read, $6.25 to write for
//! five minutes, $10 to write for an hour and $25 as output.

use serde_json::Value;

use super::files::*;
use super::usage;
use crate::support::Home;

/// In millionths of a dollar.
fn saving(home: &Home, change: &str) -> i64 {
    let usage = usage(home, &format!("--what-if {change}"));
    let row = &usage["what_if"][0];
    assert!(
        (micro(&row["cost_usd"]) + micro(&row["saving_usd"]) - micro(&usage["cost_usd"])).abs() < 2
    );
    micro(&row["saving_usd"])
}

/// A result of 5,000 tokens is written once and read once. The last request is at `time`.
fn one_result(time: &str, cached: u64) -> Vec<Value> {
    vec![
        user("Go."),
        call("mcp__my_web__open", [20_000, 0, 80]),
        result("mcp__my_web__open", &text(5000)),
        answer([25_080, 20_000, 10]),
        at(time, user("Go on.")),
        at(time, answer([25_100, cached, 10])),
    ]
}

#[test]
fn what_is_cut_is_saved_in_every_prompt_that_carried_it() {
    let home = home_with(&one_result("12:05", 25_080));
    assert_eq!(saving(&home, "cap=1k"), 4000 * 675 / 100);
    assert_eq!(saving(&home, "without=my.web"), 5000 * 675 / 100);
    assert!(home.succeed("usage --what-if cap=5,000").contains("changes nothing"));
}

#[test]
fn another_model_is_paid_its_own_rates() {
    let home = home_with(&one_result("12:05", 25_080));
    // Sonnet 4.6 has the same tokenizer, at three fifths of each price.
    let bill = micro(&usage(&home, "")["cost_usd"]);
    assert_eq!(saving(&home, "model=claude-sonnet-4-6"), bill * 2 / 5);
    assert_eq!(saving(&home, &format!("model={CLAUDE}")), 0);
}

#[test]
fn a_longer_cache_pays_only_if_it_prevents_a_miss() {
    let dearer_writes = 25_100 * 375 / 100;
    let busy = home_with(&one_result("12:05", 25_080));
    assert_eq!(saving(&busy, "cache=1h"), -dearer_writes);
    assert!(joined(&busy.succeed("usage --what-if cache=1h")).contains("costs $0.0941 more"));
    let [paused, gone] = ["12:30", "14:00"].map(|time| home_with(&one_result(time, 0)));
    assert_eq!(saving(&paused, "cache=1h"), 25_080 * 575 / 100 - dearer_writes);
    assert_eq!(saving(&gone, "cache=1h"), -dearer_writes - 25_080 * 375 / 100);
}

#[test]
fn a_session_that_begins_warm_still_goes_cold_in_a_pause() {
    let saving_of = |found| {
        let rows = [answer([100_000, found, 0]), at("12:30", answer([100_000, 100_000, 1]))];
        let hour = serde_json::json!({"ephemeral_1h_input_tokens": 100_000 - found});
        let first = with(rows[0].clone(), "/message/usage/cache_creation", hour);
        saving(
            &home_with(&[user("Go."), first, at("12:30", user("On.")), rows[1].clone()]),
            "cache=5m",
        )
    };
    assert_eq!(saving_of(96_000), 4000 * 375 / 100 - 100_000 * 575 / 100);
    // So little is the system prompt, which other sessions keep warm.
    assert_eq!(saving_of(16_000), 84_000 * 375 / 100 - 84_000 * 575 / 100);
}

#[test]
fn keeping_to_one_model_saves_a_miss_unless_the_cache_had_expired() {
    let saving_at = |time| {
        let mut rows = one_result(time, 0);
        rows[5]["message"]["model"] = "claude-opus-4-5".into();
        saving(&home_with(&rows), &format!("model={CLAUDE}"))
    };
    assert_eq!(["12:05", "14:00"].map(saving_at), [25_080 * 575 / 100, 0]);
}

#[test]
fn a_bill_with_a_gap_has_that_gap_after_a_change() {
    let mut rows = one_result("12:05", 25_080);
    rows[5]["message"]["model"] = "local".into();
    let home = home_with(&rows);
    let row = &usage(&home, "--what-if cap=1k")["what_if"][0];
    assert!(row["cost_usd"].is_null() && row["priced_usd"].is_f64(), "{row}");
    assert!(joined(&home.succeed("usage --what-if cap=1k")).contains("cap=1000 ≥$"));
}

#[test]
fn a_compaction_pays_for_its_request_its_summary_and_a_cold_cache() {
    let session = |later: u64| {
        let mut rows = vec![user("Go."), call("Read", [20_000, 0, 0])];
        rows.extend([result("Read", &text(78_000)), call("Bash", [98_000, 20_000, 0])]);
        rows.extend([result("Bash", &text(6000)), answer([104_000, 98_000, 0])]);
        let again = |n| with(answer([104_000, 104_000, 0]), "/message/id", format!("later-{n}"));
        rows.extend((0..later).map(again));
        home_with(&rows)
    };
    // It reads 98,000 tokens, writes a question of 1,400 and gives a summary of 3,500.
    let asking = 49_000 + 8750 + 87_500;
    // The next prompt reads 78,000 fewer, and writes the 9,000 that stand for them.
    let restart = 39_000 - 56_250;
    let alone = saving(&session(0), "compact=100k");
    assert!(alone.abs_diff(restart - asking) < 10, "{alone}");
    // Each later prompt reads 69,000 fewer, and is without the user's few words.
    assert!((saving(&session(10), "compact=100k") - alone).abs_diff(10 * 69_000 / 2) < 30);
}

#[test]
fn a_change_that_cannot_be_priced_is_refused_with_the_cause() {
    let home = home_with(&one_result("12:05", 25_080));
    for (arguments, cause) in [
        ("smaller", "expected compact=TOKENS"),
        ("cap=lots", "such as 150k"),
        ("cache=2h", "cache=5m, cache=1h"),
        ("model=nobodys", "nobodys"),
        ("without=github", "they have my_web"),
        ("compact=100k --tool open", "cannot be used with --tool"),
    ] {
        let error = home.fail(&format!("usage --what-if {arguments}"));
        assert!(error.contains(cause), "{arguments}: {error}");
    }
}

#[test]
fn a_plan_saves_once_what_two_of_its_changes_would_each_save() {
    let rows = [
        user("Go."),
        call("mcp__web__open", [1000, 0, 0]),
        result("mcp__web__open", &text(9000)),
        answer([10_000, 1000, 0]),
    ];
    let home = home_with(&rows);
    let saving =
        |plan: &str| micro(&usage(&home, &format!("--what-if {plan}"))["what_if"][0]["saving_usd"]);
    assert_eq!(
        ["cap=1,000", "without=web", "cap=1,000,without=web"].map(saving),
        [50_000, 56_250, 56_250]
    );
    // An hour's cache makes the 2,000 tokens that are left dearer by $3.75 a million.
    assert_eq!(saving("cap=1k,cache=1h"), 50_000 - 7500);
    assert!(home.fail("usage --what-if cache=1h cap=2k").contains("with commas"));
    assert!(home.fail("usage --what-if compact=200").contains("did you mean 200k"));
    assert!(home.fail("usage --what-if cap=1k,cap=2k").contains("give --what-if twice"));
    assert!(home.fail("usage --what-if cap=1k,without-hook=lint").contains("no such hook"));
}
