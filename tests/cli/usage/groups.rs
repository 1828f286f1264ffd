//! `--by`, the filters, the period before, and `--urls`.

use axum::Router;
use axum::routing::get;
use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use super::files::*;
use super::{ROLLOUT, usage};
use crate::support::{Home, Web};

/// A session in /code/shop in which each call has a result of 1,000 tokens.
fn calling(calls: &[(&str, Value)]) -> Vec<Value> {
    let tokens = |n: u64| [9000 + 1050 * n, (7950 + 1050 * n) * n.min(1), 50];
    let mut rows = vec![with(user("Go."), "/cwd", "/code/shop")];
    for ((tool, input), n) in calls.iter().zip(0..) {
        let id = format!("call-{n}");
        rows.extend([call_with(&id, tool, input.clone(), tokens(n)), result(&id, &text(1000))]);
    }
    rows.push(answer(tokens(calls.len() as u64)));
    rows
}

fn bash(command: &str) -> (&'static str, Value) {
    ("Bash", json!({"command": command}))
}

fn fetch(url: &str) -> (&'static str, Value) {
    ("WebFetch", json!({"url": url}))
}

fn mixed() -> Home {
    let home = home_with(&calling(&[
        bash("cd app && git diff main"),
        bash("git diff"),
        bash("cat src/lib.rs"),
        ("Read", json!({"file_path": "/code/shop/src/lib.rs"})),
        fetch("https://example.test/a"),
    ]));
    home.write(".codex/sessions/a.jsonl", ROLLOUT);
    home
}

#[test]
fn groups_of_requests_add_up_to_the_total() {
    let home = mixed();
    for by in ["day", "week", "model", "project", "session", "agent"] {
        let usage = usage(&home, &format!("--by {by}"));
        let groups = usage["groups"].as_array().unwrap();
        let sum = |key: &str| groups.iter().map(|it| it[key].as_f64().unwrap()).sum::<f64>();
        assert_eq!(groups.len(), 2, "{by}");
        assert_eq!(micro(&sum("cost_usd").into()), micro(&usage["cost_usd"]), "{by}");
        assert_eq!([&usage["billed"], &usage["requests"]], [sum("billed"), sum("count")], "{by}");
    }
    // The first of March is a Sunday.
    assert_eq!(usage(&home, "--by week")["groups"][0]["name"], "2026-02-23");
}

#[test]
fn results_are_grouped_by_their_command_their_file_and_their_host() {
    let home = mixed();
    let groups = |by| -> Value {
        let usage = usage(&home, &format!("--agent claude --by {by}"));
        let groups = usage["groups"].as_array().unwrap().iter();
        groups.map(|it| json!([it["name"], it["count"], it["billed"]])).collect()
    };
    assert_eq!(groups("command"), json!([["git diff", 2, 9000], ["cat", 1, 3000]]));
    assert_eq!(groups("file"), json!([["/code/shop/src/lib.rs", 2, 5000]]));
    assert_eq!(groups("host"), json!([["example.test", 1, 1000]]));
    assert!(home.succeed("usage --by command --csv").contains("group,git diff,,2,,,9000,"));
}

#[test]
fn a_tool_or_a_model_can_be_looked_at_alone() {
    let home = mixed();
    let bash = usage(&home, "--tool bash");
    assert_eq!(bash["billed"], 12_000);
    assert_eq!(micro(&bash["cost_usd"]), micro(&usage(&home, "")["tools"][0]["cost_usd"]));
    assert_eq!(usage(&home, "--model OPUS")["total"], usage(&home, "--agent claude")["total"]);
    assert!(joined(&home.succeed("usage --tool bash")).contains("Only requests with such a call"));
    assert!(home.fail("usage --tool Read,Bsah").contains("no call of `Bsah`"));
}

#[test]
fn a_period_stands_beside_the_one_before_it() {
    let day = |(ago, prompt): (i64, u64)| {
        let at = Timestamp::now().checked_sub((24 * ago).hours()).unwrap().to_string();
        let rows = [user("Go."), answer([prompt, 0, 0])].map(|row| with(row, "/timestamp", &*at));
        (format!("{ago}.jsonl"), transcript(&ago.to_string(), &rows))
    };
    let home = super::home();
    for (file, rows) in [(20, 900_000), (10, 400_000), (2, 300_000)].map(day) {
        home.write(&file, rows);
    }
    let week = usage(&home, ". --since 7d");
    assert_eq!([&week["billed"], &week["previous"]["billed"]], [300_000, 400_000]);
    let report = joined(&home.succeed("usage . --since 1w"));
    assert!(report.contains("cost $2.50 $1.88 -25%"), "{report}");
    assert!(home.fail("usage --since yesterday").contains("such as 7d"));
    assert!(home.fail("usage --since 1m").contains("`mo` for months"));
    assert_eq!(usage(&home, ". --since 1mo")["billed"], 1_600_000);
}

#[test]
fn the_pages_that_were_fetched_are_a_task_file() {
    let site = Web::of(Router::new().route("/{page}", get(|| async { text(300) })));
    let [a, b, secret] = ["/a", "/b", "/c?token=hunter2"].map(|path| site.url(path));
    let home = home_with(&calling(&[
        fetch(&a),
        bash(&format!("curl -s -e {} {b} | head", site.url("/referrer"))),
        bash(&format!("curl {}", site.url("/$PAGE"))),
        ("mcp__tracker__create_issue", json!({"url": site.url("/broken")})),
        fetch(&a),
        fetch(&secret),
        bash(&format!("curl -sSd x=1 {}", site.url("/form"))),
        bash(&format!("echo {}", site.url("/mentioned"))),
    ]));
    let list = home.succeed("usage --urls");
    assert_eq!(Vec::from_iter(list.lines().filter(|line| !line.starts_with('#'))), [&a, &b]);
    assert!(list.contains("/c") && !list.contains("hunter2"), "{list}");
    assert!(home.succeed("usage --urls --full-arguments").lines().any(|line| line == secret));

    home.write("pages.txt", list);
    home.succeed(&format!(
        "pages --tasks pages.txt --method raw-fetch --allow-host {} --out o",
        site.host
    ));
    assert_eq!(home.lines("o/views.jsonl").len(), 2);
}
