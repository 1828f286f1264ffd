//! The status line and `--watch`.

use std::fs::File;
use std::io::Write;

use serde_json::{Value, json};

use super::files::*;
use super::home;
use crate::support::within;

fn session() -> Vec<Value> {
    let tool = "mcp__web__open";
    vec![
        user("Go."),
        call(tool, [20_000, 0, 0]),
        result(tool, &text(80_000)),
        answer([100_000, 20_000, 0]),
    ]
}

#[test]
fn the_status_line_is_one_line_whatever_it_is_given() {
    let home = home_with(&session());
    let line = |input: String| {
        let output = home.feed("usage --status-line", input.as_bytes());
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let with_limits = |limits: Value| {
        line(
            json!({"transcript_path": ".claude/projects/p/a.jsonl", "rate_limits": limits})
                .to_string(),
        )
    };
    let known =
        "120k tokens · $0.64 · web__open 79% · context 100k · next turn $0.05 warm, $0.62 cold";
    assert_eq!(
        [Value::Null, json!("soon")].map(with_limits),
        [(); 2].map(|()| format!("{known}\n"))
    );
    let limits = json!({"five_hour": {"used_percentage": 41.2, "resets_at": 9_999_999_999u64},
        "seven_day": {"used_percentage": 99, "resets_at": 1}});
    assert_eq!(with_limits(limits), format!("{known} · quota 41% of 5h\n"));
    assert_eq!(
        ["", r#"{"transcript_path": "gone"}"#].map(|it| line(it.into())),
        ["no figures yet\n"; 2]
    );
}

#[test]
fn watching_reads_only_what_is_appended_and_moves_to_the_session_in_use() {
    let (home, file) = (home(), ".claude/projects/p/a.jsonl");
    let mut earlier = vec![user("Go."), answer([3000, 0, 0])];
    home.write(".claude/projects/p/old.jsonl", transcript("old", &earlier));
    File::open(home.path(".claude/projects/p/old.jsonl"))
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
    home.write(
        ".claude/projects/p/last.jsonl",
        transcript("last", &[user("Go."), answer([5000, 0, 0])]),
    );
    let mut watch = home.command("usage --watch");
    let mut watch = watch.stdout(File::create(home.path("screens")).unwrap()).spawn().unwrap();
    let shows = |text: &str| within(20, || joined(&home.read("screens")).contains(text));

    let opened = shows("5k tokens in 1 request");

    let whole = transcript("a", &session());
    // It ends in the middle of the last row.
    let (start, rest) = whole.split_at(whole.len() - 20);
    home.write(file, start);
    let began = shows("20k tokens in 1 request");
    // Were the file read again, this would be seen.
    let mut open = File::options().write(true).open(home.path(file)).unwrap();
    write!(open, "{}{rest}", start.replacen(":20000", ":70000", 1)).unwrap();
    let grew = shows("120k tokens in 2 requests") && shows("context 100k");

    let title = json!({"type": "custom-title", "customTitle": "The next job"});
    home.write(
        ".claude/projects/q/b.jsonl",
        transcript("b", &[title, user("Go."), answer([7000, 0, 0])]),
    );
    let moved = shows("Watching The next job") && shows("7k tokens in 1 request");

    earlier.extend([user("On."), answer([3100, 3000, 0])]);
    home.write(".claude/projects/p/old.jsonl", transcript("old", &earlier));
    let resumed = shows("6.1k tokens in 2 requests");
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert_eq!([opened, began, grew, moved, resumed], [true; 5], "{}", home.read("screens"));
}

#[test]
fn the_status_line_names_a_mistake_in_the_prices() {
    let home = home_with(&session());
    home.write(".agent-bench/prices.toml", "[m]\ninput = 2,5\n");
    let output =
        home.feed("usage --status-line", br#"{"transcript_path": ".claude/projects/p/a.jsonl"}"#);
    let line = String::from_utf8(output.stdout).unwrap();
    assert!(
        line.contains("prices.toml") && line.contains("line 2") && line.lines().count() == 1,
        "{line}"
    );
}

#[test]
fn watching_follows_a_file_that_is_replaced_or_is_utf_16() {
    let (home, file) = (home_with(&session()), ".claude/projects/p/a.jsonl");
    let mut watch = home.command("usage --watch");
    let mut watch = watch.stdout(File::create(home.path("screens")).unwrap()).spawn().unwrap();
    let shows = |text: &str| within(20, || joined(&home.read("screens")).contains(text));
    let began = shows("120k tokens in 2 requests");
    let mut rows = vec![user("Go."), answer([5000, 0, 0])];
    home.write(file, transcript("a", &rows));
    let shrank = shows("5k tokens in 1 request");
    let mut grows_in_utf_16 = |prompt, text| {
        rows.extend([user("On."), answer([prompt, 0, 0])]);
        let text_with_mark = format!("\u{feff}{}", transcript("a", &rows));
        home.write(file, Vec::from_iter(text_with_mark.encode_utf16().flat_map(u16::to_le_bytes)));
        shows(text)
    };
    let wide = grows_in_utf_16(6000, "11k tokens in 2") && grows_in_utf_16(7000, "18k tokens in 3");
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert_eq!([began, shrank, wide], [true; 3], "{}", home.read("screens"));
}
