//! pi, OpenCode and Gemini CLI: sessions that the real ones wrote, and rows that they write only when
//! a person is at the keyboard, or wrote in earlier versions.

mod gemini;
mod opencode;
mod pi;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::usage;
use crate::support::Home;

/// tests/peers/usage/others/fixtures.rs writes them.
fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn copy_sessions(client: &str, home: &Home, folder: &str) {
    for file in walkdir::WalkDir::new(fixture(client)).into_iter().flatten() {
        let name = file.path().strip_prefix(fixture(client)).unwrap().to_str().unwrap();
        if name.ends_with(".jsonl") {
            home.write(&format!("{folder}/{name}"), std::fs::read(file.path()).unwrap());
        }
    }
}

/// Holds the sessions to what the API issued for them. There are so many, all under one id.
fn assert_as_issued(home: &Home, expected: &str, sessions: usize) {
    let usage = usage(home, "");
    let expected: Value =
        serde_json::from_slice(&std::fs::read(fixture(expected)).unwrap()).unwrap();
    assert_eq!(json!({"total": usage["total"], "requests": usage["requests"]}), expected);
    assert_eq!(
        column(&usage["sessions"], "id"),
        json!(vec![&usage["sessions"][0]["id"]; sessions])
    );
    let tools = column(&usage["tools"], "name");
    assert!(tools.as_array().unwrap().contains(&json!("mcp__bench__raw_fetch_open")), "{tools}");
    assert_eq!([&usage["skipped"]["unreadable_lines"], &usage["skipped"]["unknown_rows"]], [0, 0]);
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

/// A text of so many tokens.
fn words(count: usize) -> String {
    "word ".repeat(count)
}

/// The one tool's result was delivered once, and so many requests carried it.
#[track_caller]
fn assert_carried(usage: &Value, tokens: u64, requests: u64) {
    let tool = &usage["tools"][0];
    assert_eq!([&tool["delivered"], &tool["billed"]], [tokens, tokens * requests], "{usage}");
}
