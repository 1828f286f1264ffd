//! `--by`, the filters, the period before, and `--urls`.

use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use super::files::*;
use super::{ROLLOUT, usage};
use crate::support::Home;
use crate::support::archives::page;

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
fn the_public_pages_that_were_fetched_are_a_task_file() {
    let url = |path: &str| format!("https://zoo.example{path}");
    let [a, b, secret] = ["/a", "/b", "/c?token=hunter2"].map(url);
    let home = home_with(&calling(&[
        fetch(&a),
        bash(&format!("curl -s -e {} {b} | head", url("/referrer"))),
        bash(&format!("curl {}", url("/$PAGE"))),
        ("mcp__tracker__create_issue", json!({"url": url("/broken")})),
        fetch(&a),
        fetch(&secret),
        bash(&format!("curl -sSd x=1 {}", url("/form"))),
        bash(&format!("echo {}", url("/mentioned"))),
        bash("curl http://localhost:3000/admin/reset-db"),
        fetch("http://192.168.1.1/reboot"),
        fetch("https://ci.internal/deploy"),
        fetch("https://app.test/seed"),
        fetch("http://dev.example:3000/seed"),
    ]));
    let offered = |list: &str| {
        Vec::from_iter(list.lines().filter(|line| !line.starts_with('#')).map(str::to_owned))
    };
    let list = home.succeed("usage --urls");
    assert_eq!(offered(&list), [&*a, &b]);
    assert!(
        list.contains("/c") && list.contains("/reset-db") && !list.contains("hunter2"),
        "{list}"
    );
    assert_eq!(offered(&home.succeed("usage --urls --full-arguments")), [&*a, &b, &secret]);

    home.write("pages.txt", list);
    home.write("zoo.warc", [&a, &b].map(|url| page(url, "They float.")).concat());
    home.succeed("pages --tasks pages.txt --method raw-fetch --replay zoo.warc --out o");
    assert_eq!(home.lines("o/views.jsonl").len(), 2);
}

#[test]
fn a_time_of_day_bounds_a_period() {
    let rows = [("09:00", 1000), ("13:00", 20_000), ("15:00", 300_000)];
    let rows = rows.map(|(time, prompt)| [at(time, user("Go.")), at(time, answer([prompt, 0, 0]))]);
    let home = home_with(&rows.concat()).with("TZ", "CET-1");
    for (flags, billed) in [
        ("--since 2026-03-01T13:53", 320_000),
        ("--since '2026-03-01 14:01'", 300_000),
        ("--since 2026-03-01T13:53:00Z", 300_000),
        ("--until 2026-03-01T13:53", 1000),
        ("--until 2026-03-01T13:53-01:00", 21_000),
        ("--until 2026-03-01", 321_000),
    ] {
        assert_eq!(usage(&home, flags)["billed"], billed, "{flags}");
    }
    assert!(home.fail("usage --since 13:53").contains("2026-12-01T13:53"));
}

#[test]
fn a_period_whose_sessions_claude_code_has_deleted_is_marked_and_gets_no_percentage() {
    let spending_for = |days: i64| {
        let home = super::home();
        for day in 0..days {
            let time = (Timestamp::now() - (24 * day + 1).hours()).to_string();
            let rows = [user("Go."), answer([1000 + day as u64, 0, 0])];
            let rows = rows.map(|row| with(row, "/timestamp", &*time));
            home.write(
                &format!(".claude/projects/p/{day}.jsonl"),
                transcript(&day.to_string(), &rows),
            );
        }
        home
    };
    let is_incomplete = |home: &Home, since: &str| {
        let report = joined(&home.succeed(&format!("usage --since {since}")));
        let marked = usage(home, &format!("--since {since}"))["previous"]["incomplete"] == true;
        let table =
            report.split_once("previous period").unwrap().1.split_once("per request").unwrap().0;
        assert_eq!(
            [report.contains("cleanupPeriodDays"), !table.contains('%')],
            [marked; 2],
            "{report}"
        );
        assert_eq!(report.contains("The period before cost"), !marked, "{report}");
        marked
    };
    let home = spending_for(30);
    assert_eq!(["2w", "3w"].map(|since| is_incomplete(&home, since)), [false, true]);
    assert!(is_incomplete(&spending_for(33), "3w"));
    home.write(".claude/settings.json", r#"{"cleanupPeriodDays": 365}"#);
    assert!(!is_incomplete(&home, "3w") && !is_incomplete(&spending_for(45), "3w"));
}

#[test]
fn a_password_in_a_search_or_a_title_is_in_no_form_of_the_report() {
    let search = json!({"query": "postgres rejects password Tr0ub4dor&3"});
    let others = json!({"query": "wifi password swordfish as admin:letmein1 with -phunter2"});
    let mut rows = calling(&[("WebSearch", search), ("WebSearch", others)]);
    rows.push(json!({"type": "ai-title", "aiTitle": "Rotate db password Hunter2!x"}));
    let home = home_with(&rows);
    let printed = home.succeed("usage --all --html r.html") + &home.succeed("usage --json");
    for form in [printed, home.read("r.html")] {
        assert!(form.contains("postgres rejects") && form.contains("Rotate db"), "{form}");
        for password in ["Tr0ub4dor", "unter2", "swordfish", "letmein"] {
            assert!(!form.contains(password), "{password}");
        }
    }
}
