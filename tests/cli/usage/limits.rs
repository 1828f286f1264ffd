//! The windows of a plan's limits.

use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use super::files::*;
use super::{home, lines, usage};
use crate::support::Home;

/// Each window's fields, in a list.
fn windows(home: &Home, flags: &str, fields: &[&str]) -> Value {
    let limits = usage(home, &format!("--limits {flags}"))["limits"].take();
    limits
        .as_array()
        .unwrap()
        .iter()
        .map(|it| Value::from_iter(fields.iter().map(|key| it[key].clone())))
        .collect()
}

/// A request at each time of the first of March, with the five-hour window's percentage and reset.
fn codex(home: &Home, name: &str, requests: &[(&str, f64, &str)]) {
    let time = |time: &str| format!("2026-03-01T{time}Z");
    let mut rows = vec![
        json!({"type": "session_meta", "payload": {"id": name}}),
        json!({"type": "turn_context", "payload": {"model": "gpt-5.5"}}),
    ];
    for (&(at, percent, reset), n) in requests.iter().zip(1..) {
        let reset = time(reset).parse::<Timestamp>().unwrap().as_second();
        let limits = json!({"primary": null, "secondary": {"used_percent": percent, "window_minutes": 300, "resets_at": reset}});
        let info = json!({"total_token_usage": {"input_tokens": 1000 * n}, "last_token_usage": {"input_tokens": 1000}});
        let counted = event(json!({"type": "token_count", "info": info, "rate_limits": limits}));
        rows.extend(
            [says("user"), says("assistant"), counted].map(|row| with(row, "/timestamp", time(at))),
        );
    }
    home.write(&format!(".codex/sessions/rollout-{name}.jsonl"), lines(&rows));
}

#[test]
fn codexs_windows_have_their_fullest_reading_their_own_sessions_and_what_nothing_explains() {
    let home = home();
    codex(
        &home,
        "a",
        &[
            ("10:00:00", 1.0, "15:00:00"),
            ("10:01:00", 3.0, "15:00:07"),
            ("16:00:00", 2.0, "21:00:00"),
        ],
    );
    codex(&home, "b", &[("14:00:00", 98.0, "15:00:07"), ("14:01:00", 100.0, "15:00:07")]);
    // Another account, at the same time.
    codex(&home, "c", &[("12:00:00", 1.0, "17:00:00")]);
    let fields =
        ["resets_at", "window_minutes", "used_percent", "hit", "requests", "unexplained_percent"];
    assert_eq!(
        windows(&home, "", &fields),
        json!([
            ["2026-03-01T15:00:07Z", 300, 100.0, true, 4, 95.0],
            ["2026-03-01T17:00:00Z", 300, 1.0, false, 1, 0.0],
            ["2026-03-01T21:00:00Z", 300, 2.0, false, 1, 0.0],
        ])
    );
    let first = usage(&home, "--limits")["limits"][0].take();
    assert_eq!(
        (micro(&first["cost_usd"]), first["sessions"].as_array().unwrap().len()),
        (20_000, 2)
    );
    // A window is shown whole, however little of it lies in the period.
    assert_eq!(
        windows(&home, "--since 2026-03-01T13:00 --until 2026-03-01T14:30", &["requests"]),
        json!([[4]])
    );
    assert_eq!(windows(&home, "--session b", &["requests"]), json!([[2]]));
    // What was paid for with credits did not fill it.
    codex(&home, "d", &[("14:30:00", 100.0, "15:00:07")]);
    let first = usage(&home, "--limits")["limits"][0].take();
    assert_eq!([&first["requests"], &first["until_hit"]["requests"]], [5, 4]);

    let hit = "Codex's five-hour limit was hit on 2026-03-01 14:01";
    assert!(joined(&home.succeed("usage")).contains(hit));
    home.write(".claude/projects/p/x.jsonl", transcript("x", &[answer([900, 0, 1])]));
    assert!(!home.succeed("usage --model opus").contains("was hit"));
    assert!(!home.succeed("usage --since 2026-03-01T15:30").contains("was hit"));
    assert!(
        joined(&home.succeed("usage --limits"))
            .contains("with no request in these sessions to explain it")
    );
}

fn refusal(text: &str) -> Value {
    let message =
        json!({"id": "x", "model": "<synthetic>", "content": [{"type": "text", "text": text}]});
    json!({"type": "assistant", "error": "rate_limit", "message": message})
}

#[test]
fn claude_codes_refusal_gives_a_window_but_no_percentage() {
    let hit = |text| {
        let home = home_with(&[
            at("06:00", answer([900, 0, 1])),
            at("12:00", user("Go.")),
            at("12:00", answer([1000, 0, 1])),
        ]);
        // It came in a session that had no request of its own.
        home.write(
            ".claude/projects/p/b.jsonl",
            transcript("b", &[at("13:00", user("On.")), at("13:00", refusal(text))]),
        );
        home.succeed("usage --export me.jsonl --as me");
        assert_eq!(windows(&home, "me.jsonl", &["requests"]), windows(&home, "", &["requests"]));
        let said = joined(&home.succeed("usage --since 2026-03-01"))
            .contains("limit was hit on 2026-03-01 13:00");
        (
            windows(&home, "", &["window_minutes", "resets_at", "used_percent", "hit", "requests"]),
            said,
        )
    };
    let window =
        |minutes: Value, reset, requests| (json!([[minutes, reset, null, true, requests]]), true);
    assert_eq!(
        hit("You've hit your session limit · resets 4pm (Europe/Zurich)"),
        window(300.into(), "2026-03-01T15:00:00Z", 1)
    );
    assert_eq!(
        hit("You've hit your weekly limit · resets Mar 4 at 5pm (UTC)"),
        window(10_080.into(), "2026-03-04T17:00:00Z", 2)
    );
    assert_eq!(
        hit("You've hit your limit · resets 3pm (UTC)"),
        window(Value::Null, "2026-03-01T15:00:00Z", 1)
    );
    // All the requests were to Opus.
    for (text, requests) in [
        ("You've hit your Opus limit · resets 3pm (UTC)", 1),
        ("You've hit your Sonnet limit · resets 3pm (UTC)", 0),
    ] {
        assert_eq!(hit(text), window(Value::Null, "2026-03-01T15:00:00Z", requests));
    }
    assert_eq!(hit("API Error: Rate limit reached"), (json!([]), false));
}

#[test]
fn the_status_lines_percentages_are_kept_until_they_are_forgotten() {
    let now = Timestamp::now();
    let reset = Timestamp::from_second(now.as_second() / 60 * 60).unwrap() + 1.hour();
    let just_now = |row| with(row, "/timestamp", (now - 1.minute()).to_string());
    let said = format!("You've hit your limit · resets {} (UTC)", reset.strftime("%-I:%M%P"));
    let home = home_with(&[user("Go."), answer([1000, 0, 1]), refusal(&said)].map(just_now));
    let draw = |percent: f64, flags: &str| {
        let limits =
            json!({"five_hour": {"used_percentage": percent, "resets_at": reset.as_second()}});
        let input = json!({"transcript_path": ".claude/projects/p/a.jsonl", "rate_limits": limits});
        home.feed(&format!("usage --status-line {flags}"), input.to_string().as_bytes());
    };
    [(2.0, ""), (41.5, ""), (40.0, ""), (77.0, "--no-history")]
        .into_iter()
        .for_each(|(percent, flags)| draw(percent, flags));
    // The refusal has the same reset, and so is of this window.
    let fields = ["window_minutes", "used_percent", "hit", "requests", "unexplained_percent"];
    assert_eq!(windows(&home, "", &fields), json!([[300, 41.5, true, 1, 39.5]]));
    home.succeed("usage --forget");
    assert_eq!(windows(&home, "", &["used_percent"]), json!([[null]]));
}

#[test]
fn with_nothing_said_of_a_limit_none_is_guessed() {
    let home = home_with(&[user("Go."), answer([1000, 0, 1])]);
    assert_eq!(windows(&home, "", &["hit"]), json!([]));
    assert!(joined(&home.succeed("usage --limits")).contains("usage --status-line"));
}
