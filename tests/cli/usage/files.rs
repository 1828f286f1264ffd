//! Rows for small session files, in the shapes that real ones have.

use serde_json::{Value, json};

use super::{home, lines, usage};
use crate::support::Home;

pub const CLAUDE: &str = "claude-opus-4-6";

/// About so many tokens of prose, in any tokenizer.
pub fn text(tokens: usize) -> String {
    "the cat sat on a warm stone by the sea ".repeat(tokens / 10)
}

pub fn user(text: &str) -> Value {
    json!({"type": "user", "message": {"content": text}})
}

pub fn result(call: &str, text: &str) -> Value {
    let block = json!({"type": "tool_result", "tool_use_id": call, "content": text});
    json!({"type": "user", "message": {"content": [block]}})
}

/// The usage of a prompt of which `cached` was read from the cache and the rest written to it.
pub fn counts([prompt, cached, output]: [u64; 3]) -> Value {
    json!({"input_tokens": 0, "cache_read_input_tokens": cached,
        "cache_creation_input_tokens": prompt - cached, "output_tokens": output})
}

/// A response that ends the turn.
pub fn answer(tokens: [u64; 3]) -> Value {
    json!({"type": "assistant", "message": {"id": format!("msg-{tokens:?}"), "model": CLAUDE,
        "stop_reason": "end_turn", "usage": counts(tokens), "content": [{"type": "text", "text": "Done."}]}})
}

/// A response that calls a tool. The call's id is the tool's name.
pub fn call(tool: &str, tokens: [u64; 3]) -> Value {
    let block = json!({"type": "tool_use", "id": tool, "name": tool, "input": {}});
    with(answer(tokens), "/message/content", json!([block]))
}

/// A response that calls a tool with this input. The call's id is `id`.
pub fn call_with(id: &str, tool: &str, input: Value, tokens: [u64; 3]) -> Value {
    let block = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
    with(answer(tokens), "/message/content", json!([block]))
}

/// The row, on the first of March at this time.
pub fn at(time: &str, row: Value) -> Value {
    with(row, "/timestamp", format!("2026-03-01T{time}:00Z"))
}

/// A home that has one transcript, in Claude Code's folder.
pub fn home_with(rows: &[Value]) -> Home {
    let home = home();
    home.write(".claude/projects/p/a.jsonl", transcript("a", rows));
    home
}

/// Dollars in whole millionths.
pub fn micro(usd: &Value) -> i64 {
    (usd.as_f64().unwrap_or_else(|| panic!("{usd} is no number")) * 1e6).round() as i64
}

/// A report for people, with its lines joined.
pub fn joined(report: &str) -> String {
    Vec::from_iter(report.split_whitespace()).join(" ")
}

/// Sets the field at a JSON pointer.
pub fn with(mut row: Value, pointer: &str, value: impl Into<Value>) -> Value {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    row.pointer_mut(parent).unwrap()[key] = value.into();
    row
}

/// A transcript in which row `n` has the uuid `<name>-n`, and follows the row before it unless it
/// names another parent.
pub fn transcript(name: &str, rows: &[Value]) -> String {
    let complete = |(row, n): (&Value, usize)| {
        let mut whole = json!({"sessionId": name, "uuid": format!("{name}-{n}"),
            "parentUuid": n.checked_sub(1).map(|before| format!("{name}-{before}")),
            "timestamp": format!("2026-03-01T{}:{:02}:00Z", 12 + n / 60, n % 60)});
        whole.as_object_mut().unwrap().extend(row.as_object().unwrap().clone());
        whole
    };
    lines(&Vec::from_iter(rows.iter().zip(0..).map(complete)))
}

pub fn item(payload: Value) -> Value {
    json!({"type": "response_item", "payload": payload})
}

pub fn event(payload: Value) -> Value {
    json!({"type": "event_msg", "payload": payload})
}

pub fn says(role: &str) -> Value {
    item(
        json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": "So."}]}),
    )
}

/// Stands for a `token_count` event, until [`rollout`] gives it the running total.
pub fn count(prompt: u64, cached: u64, output: u64) -> Value {
    json!({"input_tokens": prompt, "cached_input_tokens": cached, "output_tokens": output})
}

/// A rollout of gpt-5.5 in which the user has just spoken.
pub fn rollout(rows: &[Value]) -> String {
    let opening = [
        json!({"type": "session_meta", "payload": {"id": "thread"}}),
        json!({"type": "turn_context", "payload": {"model": "gpt-5.5"}}),
        says("user"),
    ];
    let mut total = 0;
    let complete = |(row, n): (&Value, usize)| {
        let row = row["input_tokens"].as_u64().map_or(row.clone(), |prompt| {
            total += prompt;
            let info =
                json!({"total_token_usage": {"input_tokens": total}, "last_token_usage": row});
            event(json!({"type": "token_count", "info": info}))
        });
        json!({"timestamp": format!("2026-03-01T12:{n:02}:00Z"), "type": row["type"], "payload": row["payload"]})
    };
    lines(&Vec::from_iter(opening.iter().chain(rows).zip(0..).map(complete)))
}

/// What `usage` says of some files.
pub struct Report {
    pub json: Value,
    /// The report for people, with its lines joined.
    pub text: String,
}

impl Report {
    pub fn of(file: String) -> Self {
        Self::of_all(&[("a.jsonl", file)])
    }

    pub fn of_claude(rows: &[Value]) -> Self {
        Self::of(transcript("a", rows))
    }

    pub fn of_all(files: &[(&str, String)]) -> Self {
        let home = home();
        files.iter().for_each(|(name, content)| home.write(&format!("s/{name}"), content));
        let text = joined(&home.succeed("usage s"));
        Self { json: usage(&home, "s --timeline"), text }
    }

    /// A tool's row, or that of another part of the bill.
    pub fn row(&self, name: &str) -> &Value {
        let mut rows = ["tools", "other"].iter().flat_map(|key| self.json[key].as_array().unwrap());
        rows.find(|row| row["name"] == name).unwrap_or_else(|| panic!("no {name}: {}", self.text))
    }

    pub fn billed(&self, name: &str) -> u64 {
        self.row(name)["billed"].as_u64().unwrap()
    }

    /// The cost in millionths of a dollar.
    pub fn cost(&self) -> Option<u64> {
        self.json["cost_usd"].as_f64().map(|usd| (usd * 1e6).round() as u64)
    }
}
