//! Files that look like sessions, in formats that we do not read.

use serde_json::json;

use super::{claude, home, lines, usage};

#[test]
fn a_file_that_looks_like_a_session_is_named_and_other_files_are_not() {
    let home = home();
    home.write("s/read.jsonl", lines(&claude("a", "/p", "Read")));
    // Near enough to Claude Code's rows to give a session's id.
    let near = json!({"type": "assistant", "sessionId": "q", "message": {"role": "model"}, "usageMetadata": {"promptTokenCount": 90}});
    home.write("s/1-near.jsonl", lines(&[near]));
    home.write(
        "s/2-events.jsonl",
        lines(&[json!({"type": "assistant.message", "data": {"outputTokens": 9}})]),
    );
    home.write("s/3-messages.json", json!([{"role": "user"}, {"role": "assistant"}]).to_string());
    let database = |name, sql| {
        rusqlite::Connection::open(home.path(name)).unwrap().execute_batch(sql).unwrap()
    };
    database("s/4-agent.sqlite", "CREATE TABLE transcript_events (event_json)");
    database("s/shop.db", "CREATE TABLE orders (id)");
    home.write("s/package.json", r#"{"name": "shop"}"#);
    home.write("s/a/tool-results/reply.json", r#"{"usage": {"input_tokens": 9}}"#);
    home.write("s/log.jsonl", "{\"level\": \"info\"}\n");
    home.write("s/unanswered.jsonl", lines(&claude("b", "/p", "Read")[..1]));

    let usage = usage(&home, "s");
    let named = usage["skipped"]["unread"].as_array().unwrap().iter();
    let names =
        Vec::from_iter(named.map(|path| path.as_str().unwrap().rsplit('/').next().unwrap()));
    assert_eq!(names, ["1-near.jsonl", "2-events.jsonl", "3-messages.json", "4-agent.sqlite"]);
    assert!(usage["requests"] == 3 && home.succeed("usage s").contains("3-messages.json"));
}
