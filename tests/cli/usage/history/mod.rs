//! The history changes no figure, and keeps those of sessions whose files are gone.

mod faults;
mod forget;
mod status;

use std::os::unix::fs::PermissionsExt;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::files::with;
use super::{ROLLOUT, TRANSCRIPT, claude, home, lines, totals, usage};
use crate::support::Home;

const HISTORY: &str = ".agent-bench/history.db";
const FILTERS: [&str; 7] = [
    "--timeline --top 99",
    "--latest",
    "--since 2026-03-03 --until 2026-03-03",
    "--session fork",
    "--project shop --by file",
    "--agent codex --what-if cap=10",
    "--full-arguments --trials",
];

fn file(name: &str) -> String {
    format!(".claude/projects/p/{name}.jsonl")
}

fn write(home: &Home, id: &str, project: &str) {
    home.write(&file(id), lines(&claude(id, project, "Read")));
}

fn remove(home: &Home, name: &str) {
    std::fs::remove_file(home.path(name)).unwrap();
}

fn requests(home: &Home) -> u64 {
    usage(home, "")["requests"].as_u64().unwrap()
}

/// Sessions of two agents, with a fork, a subagent, a trial, a torn line and a file of something else.
fn varied() -> Home {
    let home = home();
    let rows = claude("parent", "/code/shop", "Read");
    home.write(&file("parent"), lines(&[&rows[..5], &[totals(super::MODEL, 4510)]].concat()));
    let fork = Vec::from_iter(rows.iter().map(|row| with(row.clone(), "/sessionId", "fork")));
    home.write(&file("fork"), lines(&[&fork[..], &[totals(super::MODEL, 7600)]].concat()));
    home.write(&file("captured"), format!("{TRANSCRIPT}{{\"type\":\"assist"));
    write(&home, "captured/subagents/agent-1", "/code/blog");
    write(&home, "trial", "/t/agent-bench-trial");
    home.write(&file("other"), "{}\n");
    home.write(".codex/sessions/rollout-a.jsonl", ROLLOUT);
    home
}

#[track_caller]
fn assert_same_without(home: &Home) {
    for filter in FILTERS {
        let without = usage(home, &format!("--no-history {filter}"));
        assert_eq!(usage(home, filter), without, "{filter}");
    }
}

#[test]
fn every_figure_is_the_same_with_it_whatever_becomes_of_a_file() {
    let home = varied();
    assert_same_without(&home);
    let rows = claude("late", "/code/shop", "Read");
    for text in [lines(&rows[..3]), lines(&rows), lines(&rows[..5]), String::new()] {
        home.write(&file("late"), text);
        assert_same_without(&home);
    }
    // Replaced by one of the same length and date.
    write(&home, "late", "/code/shop");
    let date = home.path(&file("late")).metadata().unwrap().modified().unwrap();
    requests(&home);
    home.write(&file("late"), lines(&rows).replace("3025", "9025"));
    std::fs::File::open(home.path(&file("late"))).unwrap().set_modified(date).unwrap();
    assert_same_without(&home);
    // Archived and compressed, and joined by another subagent.
    home.write(
        ".codex/archived_sessions/rollout-a.jsonl.zst",
        zstd::encode_all(ROLLOUT.as_bytes(), 0).unwrap(),
    );
    remove(&home, ".codex/sessions/rollout-a.jsonl");
    write(&home, "captured/subagents/agent-2", "/code/blog");
    assert_same_without(&home);
}

#[test]
fn a_session_whose_files_are_gone_still_counts_at_todays_prices() {
    let home = varied();
    let figures = || FILTERS[..6].iter().map(|filter| usage(&home, filter)).collect::<Vec<_>>();
    let before = figures();
    // Each file of a session is deleted by its own age.
    for name in ["captured/subagents/agent-1", "parent", "captured", "fork", "trial"] {
        remove(&home, &file(name));
        assert_eq!(figures(), before, "{name}");
    }
    std::fs::remove_dir_all(home.path(".claude")).unwrap();
    let cost = || usage(&home, "--session parent")["cost_usd"].as_f64().unwrap();
    assert!(cost() > 0.01);
    home.write(".agent-bench/prices.toml", "claude-opus-5-6 = { input = 1, output = 1 }");
    assert!((cost() - 0.00453).abs() < 1e-9, "{}", cost());
}

#[test]
fn a_session_that_goes_on_after_its_subagent_was_deleted_keeps_the_cost_of_both() {
    let (home, rows) = (home(), claude("a", "/p", "Read"));
    home.write(&file("a"), lines(&rows[..5]));
    write(&home, "a/subagents/agent-1", "/p");
    assert_eq!(requests(&home), 5);
    home.write(&file("a"), lines(&[&rows[..], &[totals(super::MODEL, 14_570)]].concat()));
    let whole = usage(&home, "--no-history --timeline");
    remove(&home, &file("a/subagents/agent-1"));
    assert_eq!([(); 2].map(|()| usage(&home, "--timeline")), [whole.clone(), whole]);
}

#[test]
fn an_unchanged_file_is_read_again_only_by_another_reader() {
    let home = home();
    write(&home, "a", "/p");
    write(&home, "b", "/p");
    let before = usage(&home, "");
    let change = |sql| Connection::open(home.path(HISTORY)).unwrap().execute_batch(sql).unwrap();
    change("UPDATE records SET record = (SELECT record FROM records ORDER BY path LIMIT 1)");
    assert_eq!(requests(&home), 3);
    change("UPDATE records SET reader = 'an older one'");
    assert_eq!(usage(&home, ""), before);
}

#[test]
fn it_is_private_and_announced_once_and_holds_no_text() {
    let home = home();
    let secret =
        json!({"command": "curl -u admin:swordfish https://example.test/?token=swordfish"});
    let rows = claude("a", "/p", "Bash");
    let rows =
        [&rows[..2], &[with(rows[2].clone(), "/message/content/0/input", secret)], &rows[3..]]
            .concat();
    home.write(&file("a"), lines(&rows).replace("Read it.", "swordfish"));
    let first = home.notes("usage --full-arguments");
    assert!(first.lines().count() == 1 && first.contains(home.path(HISTORY).to_str().unwrap()));
    assert_eq!(home.notes("usage"), "");
    let mode = |name| home.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(".agent-bench"), mode(HISTORY)], [0o700, 0o600]);
    let stored = stored_text(&home);
    assert!(
        stored.contains("example.test")
            && !stored.contains("swordfish")
            && !stored.contains("word word")
    );
}

/// All that the history's rows hold, unpacked.
fn stored_text(home: &Home) -> String {
    let history = Connection::open(home.path(HISTORY)).unwrap();
    let mut query =
        history.prepare("SELECT entry FROM records UNION ALL SELECT record FROM records").unwrap();
    let packed = query.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap();
    packed
        .map(|it| String::from_utf8(zstd::decode_all(&it.unwrap()[..]).unwrap()).unwrap())
        .collect()
}

#[test]
fn a_path_a_flag_or_the_setting_leaves_it_unwritten_and_unread() {
    let home = home();
    write(&home, "a", "/p");
    let status = json!({"transcript_path": file("a")}).to_string();
    home.succeed("usage .claude");
    home.succeed("usage --no-history");
    home.feed("usage --status-line --no-history", status.as_bytes());
    home.write(".agent-bench/agent-bench.toml", "history = false");
    home.succeed("usage");
    home.feed("usage --status-line", status.as_bytes());
    assert!(!home.path(HISTORY).exists());

    home.write(".agent-bench/agent-bench.toml", "histroy = false");
    assert!(home.fail("usage").contains("history"));
    remove(&home, ".agent-bench/agent-bench.toml");
    home.feed("usage --status-line", status.as_bytes());
    remove(&home, &file("a"));
    assert_eq!(
        ["", ".claude", "--no-history"].map(|it| usage(&home, it)["requests"].clone()),
        [3, 0, 0]
    );
}

#[test]
fn another_profiles_sessions_are_not_counted_with_this_ones() {
    let home = home();
    write(&home, "a", "/p");
    assert_eq!(requests(&home), 3);
    home.write("work/projects/p/b.jsonl", lines(&claude("b", "/p", "Read")[..3]));
    assert_eq!(requests(&home.with("CLAUDE_CONFIG_DIR", "work")), 1);
}

#[test]
fn a_period_is_complete_as_far_back_as_the_looks_had_no_long_gap() {
    let home = home();
    let day = |ago: i64| jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * ago);
    let rows = claude("a", "/p", "Read")
        .into_iter()
        .map(|row| with(row, "/timestamp", day(1).to_string()));
    home.write(&file("a"), lines(&Vec::from_iter(rows)));
    let incomplete = || -> Value { usage(&home, "--since 30d")["previous"]["incomplete"].clone() };
    let looked = |ago| {
        let history = Connection::open(home.path(HISTORY)).unwrap();
        history.execute("INSERT INTO looks VALUES (?)", [day(ago).as_second() / 86_400]).unwrap();
    };
    assert_eq!(incomplete(), true);
    looked(45);
    assert_eq!(incomplete(), true);
    looked(20);
    assert_eq!(incomplete(), false);
}

/// `tests/stored/README.md` says how they were made.
#[test]
fn a_history_and_an_export_of_version_1_open_whole() {
    let home = home();
    home.write(HISTORY, include_bytes!("../../../stored/history-v1.db"));
    home.write("v1.jsonl", include_bytes!("../../../stored/export-v1.jsonl"));
    let then: Value = serde_json::from_str(include_str!("../../../stored/usage-v1.json")).unwrap();
    for source in ["", "v1.jsonl"] {
        let now = usage(&home, source);
        let tools = now["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| (it["name"].as_str().unwrap(), it["calls"].clone()));
        let sessions = now["sessions"].as_array().unwrap().len();
        let now = json!({"total": now["total"], "requests": now["requests"], "sessions": sessions, "calls": Value::from_iter(tools)});
        assert_eq!(now, then, "{source}");
    }
}
