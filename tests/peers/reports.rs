//! What we write for other programs, read by those programs: Chromium, Harbor and Ray.

use serde_json::{Value, json};

use crate::python;
use crate::support::{Home, Web, results};

fn made_up(home: &Home) {
    let attack = "</title></td><img src=x onerror=\"document.title='run'\">";
    let rows = [
        ("a", "lean", 900),
        ("a", attack, 20_000),
        (attack, "lean", 100_000),
        (attack, attack, 3000),
    ];
    results::write(
        home,
        "out",
        rows.map(|(task, method, tokens)| results::trial(task, method, 1, tokens, true)),
    );
}

#[test]
fn the_html_report_works_in_chromium() {
    let home = Home::new();
    made_up(&home);
    home.succeed("report out");
    let seen: Value = serde_json::from_str(&python(&home, "view.py", "out/report.html")).unwrap();
    let expected = json!({
        "title": "agent-bench run: claude, stand-in", "images": 0, "requests": 1, "errors": [], "overflows_a_phone": false,
        "backgrounds": 2, "bands": 12, "sorted": [["900", "3,000", "20,000", "100,000"], ["100,000", "20,000", "3,000", "900"]],
    });
    assert_eq!(seen, expected);
}

/// What the links with these names open onto. Whatever the report, it fits a phone, prints whole and
/// loads nothing.
#[track_caller]
pub(crate) fn used_on_a_phone(home: &Home, report: &str, links: &str) -> Value {
    let seen: Value =
        serde_json::from_str(&python(home, "evidence.py", &format!("{report} {links}"))).unwrap();
    let keys = [
        "requests",
        "errors",
        "images",
        "overflows_a_phone",
        "off_screen",
        "unprinted",
        "prints_colours",
    ];
    assert_eq!(json!(keys.map(|key| &seen[key])), json!([1, [], 0, false, 0, [], true]));
    for file in seen["files"].as_array().unwrap() {
        let path = url::Url::parse(file.as_str().unwrap()).unwrap().to_file_path().unwrap();
        assert!(path.is_file(), "{file}");
    }
    seen
}

#[track_caller]
pub(crate) fn assert_shows(panel: &Value, texts: &[&str]) {
    assert!(
        texts.iter().all(|text| panel.as_str().unwrap().contains(text)),
        "{texts:?} in {panel}"
    );
}

#[test]
fn a_failed_trial_opens_onto_its_calls_the_expected_answer_and_what_came_back() {
    let home = Home::new();
    home.succeed("run --method reader,raw-fetch,lynx --no-render --out out");
    let seen = used_on_a_phone(&home, "out/report.html", "script-rendered quote-close");
    let rows = home.lines("out/trials.jsonl");
    let expected =
        &rows.iter().find(|row| row["task"] == "script-rendered").unwrap()["expected"][0];
    let expected = format!("Expected: “{}”", expected.as_str().unwrap());
    let returned = "[empty: the page needs scripts";
    assert_shows(
        &seen["panels"][0],
        &[&expected, "1. lynx_open", "does not contain the expected", returned],
    );
    assert_shows(&seen["panels"][1], &["correct", "/quotes/index.html"]);
    assert!(seen["files"].to_string().contains("quote-close.1/call-1.txt"), "{seen}");
    assert_shows(&seen["tip"][0], &["; results $", "; re-reading the context $"]);
}

#[test]
fn the_reports_of_steps_and_calls_fit_a_phone_and_print_whole() {
    let home = Home::new();
    for (folder, out) in [("v1/steps", "steps"), ("v1-06a6580/calls", "calls")] {
        let released = format!("{}/tests/released/{folder}", env!("CARGO_MANIFEST_DIR"));
        home.command(&format!("report '{released}' --out {out}")).output().unwrap();
        used_on_a_phone(&home, &format!("{out}/report.html"), "");
    }
}

#[test]
fn a_page_opens_onto_the_outputs_side_by_side() {
    let (web, home) = (Web::new(), Home::new());
    let tasks = json!([
        {"id": "stone", "url": web.url("/"), "expect": ["favourite stone"]},
        {"id": "wall", "url": web.url("/challenge-200"), "expect": ["favourite stone"]},
    ]);
    home.write("tasks.json", tasks.to_string());
    home.succeed("pages --tasks tasks.json --method reader,lynx --out out");
    home.succeed("report out --out 'else where'");
    let seen = used_on_a_phone(&home, "'else where/report.html'", "stone wall");
    assert_shows(&seen["panels"][0], &["reader (first view) ok", "lynx ok", "favourite stone"]);
    assert_shows(&seen["panels"][1], &["lynx blocked", "[blocked: a challenge"]);
    assert_eq!(seen["files"].as_array().unwrap().len(), 4);
}

#[test]
fn a_day_a_branch_a_window_and_a_miss_open_onto_their_sessions_and_tools() {
    let home = Home::new();
    let turn = |number: u32, at: &str, read: u64, write: u64| {
        let usage = json!({"input_tokens": 0, "cache_read_input_tokens": read, "cache_creation_input_tokens": write, "output_tokens": 9});
        let call = json!({"type": "tool_use", "id": format!("c{number}"), "name": "Bash", "input": {"command": "make"}});
        let result = json!({"type": "tool_result", "tool_use_id": call["id"], "content": "built ".repeat(900)});
        let response = json!({"id": format!("m{number}"), "model": "claude-opus-5-6", "content": [call], "usage": usage});
        [("assistant", response), ("user", json!({"content": [result]}))].map(|(kind, message)| {
            let row = json!({"type": kind, "sessionId": "slow-build", "gitBranch": "fix-cart", "timestamp": at, "message": message});
            format!("{row}\n")
        })
    };
    let turns = [
        turn(1, "2026-03-01T10:00:00Z", 0, 90_000),
        turn(2, "2026-03-01T10:01:00Z", 90_000, 1000),
        turn(3, "2026-03-02T10:00:00Z", 0, 92_000),
    ];
    home.write(".claude/projects/-shop/slow-build.jsonl", turns.concat().concat());
    let window = json!({"used_percent": 40, "window_minutes": 300, "resets_at": 1_798_200_000});
    let rollout = include_str!("../fixtures/codex/success.rollout.jsonl").lines().map(|line| {
        let mut row: Value = serde_json::from_str(line).unwrap();
        if row["payload"]["type"] == "token_count" {
            row["payload"]["rate_limits"] = json!({"primary": window});
        }
        format!("{row}\n")
    });
    home.write(".codex/sessions/rollout-a.jsonl", String::from_iter(rollout));
    assert!(home.succeed("usage --html report.html").contains("What each tool cost"));

    let seen =
        used_on_a_phone(&home, "report.html", "2026-03-02: fix-cart 'codex 5h' 'after a pause'");
    assert_shows(&seen["panels"][0], &["in 1 request,", "slow-build", "Bash"]);
    assert_shows(&seen["panels"][1], &["in 3 requests,", "slow-build", "Bash"]);
    assert_shows(&seen["panels"][2], &["five-hour limit", "session", "mcp__bench__read_page"]);
    assert_shows(&seen["panels"][3], &["2026-03-02", "1,439", "Bash", "91k"]);
    assert_eq!(seen["totals"], json!(["total", "total"]));
}

#[test]
fn harbor_accepts_our_trajectories() {
    let home = Home::new();
    made_up(&home);
    home.succeed("run --method raw-fetch --only search-to-docs --out scripted");
    home.succeed("report out --atif");
    home.succeed("report scripted --atif");
    assert_eq!(python(&home, "atif.py", "out/atif scripted/atif").trim(), "5");
    let trajectory: Value =
        serde_json::from_str(&home.read("out/atif/0001-lean--1--a.json")).unwrap();
    assert_eq!(trajectory["final_metrics"]["total_prompt_tokens"], 900);
    assert_eq!(
        trajectory["final_metrics"]["extra"],
        json!({"returned": 450, "delivered": 450, "billed": 900})
    );
    assert_eq!(trajectory["steps"][1]["observation"]["results"][0]["extra"]["billed"], 450);
}

#[test]
fn the_ray_example_survives_the_death_of_a_worker() {
    let home = Home::new();
    python(&home, "ray_kill.py", &format!("'{}'", env!("CARGO_BIN_EXE_agent-bench")));
    let rows = home.lines("merged/trials.jsonl");
    assert!(rows.len() == 24 && rows.iter().all(|row| row["attempt"] == 1), "{rows:?}");
    assert!(!home.read("merged/report.md").contains("Gaps"));
}
