//! The status line of a session that is large enough for a bookmark.

use std::io::Write;

use super::super::files::{answer, call_with, result, text};
use super::*;

/// So many turns with results of 50 kB, where `Read` gets two in three.
fn turns(numbers: std::ops::Range<u64>, size: u64) -> Vec<Value> {
    let turn = |number: u64| {
        let (id, tool) =
            (format!("call-{number}"), if number.is_multiple_of(3) { "Bash" } else { "Read" });
        let prompt = 20_000 + size * number;
        // Most of a real row is the tool's own account, which the model never sees.
        let result =
            with(result(&id, &text(size as usize - 20)), "/toolUseResult", "x".repeat(50_000));
        [call_with(&id, tool, json!({}), [prompt, prompt - size, 10]), result]
    };
    numbers.flat_map(turn).map(|row| with(row, "/sessionId", "a")).collect()
}

fn append(home: &Home, name: &str, text: &str) {
    let mut file = std::fs::File::options().append(true).open(home.path(&file(name))).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

fn line(home: &Home, name: &str, flags: &str) -> String {
    let input = json!({"transcript_path": file(name)}).to_string();
    String::from_utf8(home.feed(&format!("usage --status-line {flags}"), input.as_bytes()).stdout)
        .unwrap()
}

/// Draws the line, and says whether the session was read in full for that.
#[track_caller]
fn refresh(home: &Home) -> bool {
    let before = stored_text(home);
    assert_eq!(line(home, "a", ""), line(home, "a", "--no-history"));
    stored_text(home) != before
}

fn large() -> Home {
    let home = home();
    home.write(&file("a"), lines(&turns(0..600, 100)));
    assert!(line(&home, "a", "").contains("Read"));
    home
}

#[test]
fn a_refresh_gives_the_line_of_a_full_reading_and_seldom_needs_one() {
    let home = large();
    let read_in_full = turns(600..610, 100).into_iter().map(|row| {
        append(&home, "a", &lines(&[row]));
        refresh(&home)
    });
    assert!((1..=10).contains(&read_in_full.filter(|it| *it).count()));
    // Nothing is lost of what only the status line has seen.
    assert_eq!(usage(&home, ""), usage(&home, "--no-history"));
}

#[test]
fn whatever_is_not_plain_growth_is_read_in_full() {
    let home = large();
    let small = |output| with(answer([900, 0, output]), "/message/id", format!("small-{output}"));
    append(&home, "a", &lines(&[small(1)]));
    assert!(!refresh(&home));
    home.write(&file("a/subagents/agent-1"), lines(&[small(2)]));
    assert!(!refresh(&home));

    // A copy of an old request, the client's totals, and a file that was rewritten or cut.
    append(&home, "a", &lines(&turns(5..6, 100)));
    assert!(refresh(&home));
    append(&home, "a", &lines(&[totals("claude-haiku-4-5", 9_000_000)]));
    assert!(refresh(&home));
    for (numbers, size) in [(0..610, 101), (0..590, 101)] {
        home.write(&file("a"), lines(&turns(numbers, size)));
        assert!(refresh(&home));
    }
    // A line that is half written, and new prices.
    let next = lines(&[small(3)]);
    for half in [&next[..40], &next[40..]] {
        append(&home, "a", half);
        refresh(&home);
    }
    home.write(
        ".agent-bench/prices.toml",
        "claude-opus-4-6 = { input = 1, output = 1, cache_read = 1, cache_write = 1 }",
    );
    refresh(&home);
}

#[test]
fn the_end_of_a_session_that_was_left_is_stored_by_the_next() {
    let home = large();
    append(&home, "a", &lines(&[answer([900, 0, 1])]));
    assert!(!refresh(&home));
    let history = Connection::open(home.path(HISTORY)).unwrap();
    let packed: Vec<u8> =
        history.query_row("SELECT bookmark FROM records", [], |row| row.get(0)).unwrap();
    let bookmark = serde_json::from_slice(&zstd::decode_all(&packed[..]).unwrap()).unwrap();
    let old = zstd::bulk::compress(
        with(bookmark, "/at", "2020-01-01T00:00:00Z").to_string().as_bytes(),
        1,
    );
    history.execute("UPDATE records SET bookmark = ?", [old.unwrap()]).unwrap();
    write(&home, "b", "/p");
    line(&home, "b", "");
    std::fs::remove_dir_all(home.path(".claude")).unwrap();
    assert_eq!(requests(&home), 601 + 3);
}
