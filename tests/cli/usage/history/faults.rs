//! Kills, a full disk, several processes at once, and files that must be left alone.

use std::process::Stdio;
use std::time::Duration;

use super::*;

/// Sessions of three requests each.
fn write_many(home: &Home, numbers: std::ops::Range<u64>) {
    numbers.for_each(|number| write(home, &format!("s{number}"), "/p"));
}

/// A history of ten sessions whose files are gone.
fn with_a_past() -> Home {
    let home = home();
    write_many(&home, 0..10);
    assert_eq!(requests(&home), 30);
    std::fs::remove_dir_all(home.path(".claude/projects/p")).unwrap();
    home
}

fn start(home: &Home) -> std::process::Child {
    home.command("usage --json").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn processes_that_begin_it_together_each_answer_and_lose_nothing() {
    let home = home();
    write_many(&home, 0..30);
    for child in Vec::from_iter((0..8).map(|_| start(&home))) {
        let output = child.wait_with_output().unwrap();
        let usage: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((&usage["requests"], &usage["skipped"]["history"]), (&json!(90), &Value::Null));
    }
    std::fs::remove_dir_all(home.path(".claude")).unwrap();
    assert_eq!(requests(&home), 90);
}

#[test]
fn a_kill_at_any_moment_loses_nothing() {
    let home = with_a_past();
    for round in 1..=12 {
        write_many(&home, round * 10..round * 10 + 10);
        let mut child = start(&home);
        // Or a run whose write was missed would wait for ever to print.
        let mut printed = child.stdout.take().unwrap();
        std::thread::spawn(move || std::io::copy(&mut printed, &mut std::io::sink()));
        // Every other kill waits for the first write to the log.
        let has_written =
            || home.path(&format!("{HISTORY}-wal")).metadata().is_ok_and(|it| it.len() > 0);
        while round % 2 == 0 && !has_written() && child.try_wait().unwrap().is_none() {}
        std::thread::sleep(Duration::from_millis(round % 2 * round * 10));
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(requests(&home), round * 30 + 30);
    }
}

#[test]
fn on_a_full_disk_the_past_still_counts_and_the_rest_is_stored_later() {
    let home = with_a_past();
    write_many(&home, 10..200);
    // With no room even to open the log, and with too little to write to it.
    for blocks in [0, 100] {
        let command = format!(
            "-c 'ulimit -f {blocks}; exec \"$0\" usage --json' '{}'",
            env!("CARGO_BIN_EXE_agent-bench")
        );
        let output = home.program("/bin/sh", &command).output().unwrap();
        let usage: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(usage["requests"], 600, "{blocks}: {}", usage["skipped"]);
        assert!(
            String::from_utf8_lossy(&output.stderr).contains("could not be brought up to date")
        );
    }
    assert_eq!(requests(&home), 600);
    std::fs::remove_dir_all(home.path(".claude")).unwrap();
    assert_eq!(requests(&home), 600);
}

#[test]
fn damage_in_a_page_that_no_answer_needs_stops_the_writing() {
    let home = with_a_past();
    let query = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'bookmarked'";
    let start: u32 = Connection::open(home.path(HISTORY))
        .unwrap()
        .query_row(query, [], |row| row.get(0))
        .unwrap();
    let mut bytes = std::fs::read(home.path(HISTORY)).unwrap();
    bytes[start as usize..][..64].fill(0x55);
    home.write(HISTORY, &bytes);
    write(&home, "new", "/p");
    assert!(home.notes("usage --latest").contains(HISTORY) && requests(&home) == 33);
    assert!(std::fs::read(home.path(HISTORY)).unwrap() == bytes);
}

#[test]
fn a_damaged_record_costs_only_its_own_session() {
    let home = with_a_past();
    let damage = "UPDATE records SET record = x'00' WHERE path LIKE '%s3.jsonl';
                  UPDATE records SET entry = x'00' WHERE path LIKE '%s4.jsonl'";
    Connection::open(home.path(HISTORY)).unwrap().execute_batch(damage).unwrap();
    write(&home, "s4", "/p");
    assert!(home.notes("usage").contains("2 damaged records") && requests(&home) == 27);
    // An earlier export may be the only other copy of what is lost.
    home.succeed("usage --export out.jsonl --as dev");
    assert!(home.fail("usage --export out.jsonl --as dev").contains("left as it is"));
}

#[test]
fn a_damaged_newer_or_foreign_file_is_named_and_left_alone() {
    type Damage = fn(&Home);
    fn sql(home: &Home, sql: &str) {
        Connection::open(home.path(HISTORY)).unwrap().execute_batch(sql).unwrap();
    }
    let cases: [(Damage, &str); 5] = [
        (|home| home.write(HISTORY, "a list for the shop, ".repeat(99)), "not a database"),
        (
            |home| home.write(HISTORY, &std::fs::read(home.path(HISTORY)).unwrap()[..9000]),
            "malformed",
        ),
        (
            |home| {
                sql(
                    home,
                    "UPDATE records SET record = unhex(substr(hex(record), 1, length(record) * 2 - 8) || '00000000')",
                )
            },
            "damaged",
        ),
        (|home| sql(home, "PRAGMA user_version = 99"), "newer agent-bench"),
        (|home| sql(home, "PRAGMA application_id = 0"), "another program's"),
    ];
    for (damage, cause) in cases {
        let home = with_a_past();
        damage(&home);
        let bytes = std::fs::read(home.path(HISTORY)).unwrap();
        write(&home, "new", "/p");
        let notes = home.notes("usage");
        assert!(notes.contains(HISTORY) && notes.contains(cause), "{notes}");
        assert_eq!(requests(&home), 3);
        assert!(home.fail("usage --forget").contains(cause));
        assert!(std::fs::read(home.path(HISTORY)).unwrap() == bytes, "{cause}");
        let status = home.feed(
            "usage --status-line",
            json!({"transcript_path": file("new")}).to_string().as_bytes(),
        );
        assert!(String::from_utf8_lossy(&status.stdout).starts_with("7.1k tokens"), "{status:?}");
    }
}
