//! OpenCode 1 and 2.

use rusqlite::Connection;
use serde_json::{Value, json};

use super::{assert_as_issued, assert_carried, column, fixture, words};
use crate::support::Home;
use crate::usage::files::{CLAUDE, Report, with};
use crate::usage::{home, usage};

/// The database that this version wrote, in its usual place.
fn database(home: &Home, version: &str) -> Connection {
    let file = ".local/share/opencode/opencode.db";
    home.write(file, "");
    let database = Connection::open(home.path(file)).unwrap();
    // The dump lacks the projects that its sessions refer to.
    database.pragma_update(None, "foreign_keys", false).unwrap();
    let dump = std::fs::read_to_string(fixture(&format!("opencode/{version}.sql"))).unwrap();
    database.execute_batch(&dump).unwrap();
    database
}

fn export(version: &str, messages: &[Value]) -> Value {
    let info =
        json!({"id": "ses_a", "title": "Reading", "version": version, "time": {"created": 1}});
    json!({"info": info, "messages": messages})
}

fn report(export: &Value) -> Value {
    Report::of_all(&[("export.json", format!("{export:#}"))]).json
}

/// A response as version 1 exports it.
fn answer(time: u64, input: u64) -> Value {
    let info = json!({"role": "assistant", "modelID": CLAUDE,
        "time": {"created": time, "completed": time}, "tokens": {"input": input, "output": 10}});
    json!({"info": info, "parts": [{"type": "text", "text": "So."}]})
}

fn user(text: &str) -> Value {
    json!({"info": {"role": "user"}, "parts": [{"type": "text", "text": text}]})
}

/// Three requests, of which the last two carry a result of 2,000 tokens.
fn reading(time: Value) -> Vec<Value> {
    let state = json!({"status": "completed", "input": {}, "output": words(2000), "time": time});
    let call = json!([{"type": "tool", "tool": "read", "callID": "call", "state": state}]);
    let calling = with(answer(10, 1000), "/parts", call);
    vec![user("Go."), calling, answer(20, 3010), user("Go on."), answer(30, 3023)]
}

#[test]
fn a_real_database_of_each_version_has_the_totals_that_were_issued() {
    for version in ["v1", "v2"] {
        let home = home();
        database(&home, version);
        assert_as_issued(&home, &format!("opencode/{version}.expected.json"), 2);
    }
}

#[test]
fn the_table_of_keys_is_never_read() {
    let home = home();
    let database = database(&home, "v2");
    for table in ["credential", "account", "control_account"] {
        database
            .execute_batch(&format!("CREATE VIEW {table} AS SELECT json('{{') AS value"))
            .unwrap();
        let read = database.query_row(&format!("SELECT * FROM {table}"), [], |_| Ok(()));
        assert!(read.is_err());
    }
    assert_as_issued(&home, "opencode/v2.expected.json", 2);
    assert_eq!(usage(&home, "")["skipped"]["failures"], json!([]));
}

#[test]
fn reasoning_counts_once_whether_or_not_the_output_includes_it() {
    for (version, total, output) in [
        ("1.2.9", None, 100),
        ("1.19.5", None, 140),
        // A later version may go on with a session, so the total knows better.
        ("1.2.9", Some(1140), 140),
        ("1.19.5", Some(1100), 100),
    ] {
        let tokens = json!({"total": total, "input": 1000, "output": 100, "reasoning": 40});
        let messages = [user("Go."), with(answer(10, 1000), "/info/tokens", tokens)];
        assert_eq!(
            report(&export(version, &messages))["total"]["output"],
            output,
            "{version} {total:?}"
        );
    }
}

#[test]
fn a_pruned_result_is_carried_until_it_was_pruned() {
    // The prompt still grows, so only the time tells that the result is gone.
    let later = vec![user(&words(3000)), answer(40, 4040)];
    let messages = [reading(json!({"compacted": 35})), later].concat();
    assert_carried(&report(&export("1.19.5", &messages)), 2000, 2);
}

#[test]
fn an_export_of_each_version_is_read() {
    let old = with(export("1.19.5", &reading(json!({}))), "/info/directory", "/project");

    let answer = |time: u64, input: u64, part: Value| {
        json!({"type": "assistant", "model": {"id": CLAUDE}, "content": [part],
            "time": {"created": time, "completed": time}, "tokens": {"input": input, "output": 10}})
    };
    let (text, user) =
        (json!({"type": "text", "text": "So."}), json!({"type": "user", "text": "Go on."}));
    let content = json!([{"type": "text", "text": words(2000)}]);
    let state = json!({"status": "completed", "input": {}, "content": content});
    let call = json!({"type": "tool", "id": "call", "name": "read", "state": state});
    let messages = [
        user.clone(),
        answer(10, 1000, call),
        answer(20, 3010, text.clone()),
        user,
        answer(30, 3023, text),
    ];
    let new = with(export("", &messages), "/info/location", json!({"directory": "/project"}));

    for usage in [old, new].iter().map(report) {
        assert_eq!([&usage["requests"], &usage["total"]["input"]], [3, 7033]);
        let session =
            ["id", "agent", "title", "project"].map(|key| column(&usage["sessions"], key));
        assert_eq!(json!(session), json!([["ses_a"], ["opencode"], ["Reading"], ["/project"]]));
        assert_carried(&usage, 2000, 2);
    }
}
