//! The calls of Claude Code's own tools, as its stream shows them.

use std::collections::HashMap;
use std::time::Instant;

use itertools::Itertools;
use serde_json::Value;

use crate::agents::client_tool::EndedCall;

#[derive(Default)]
pub(super) struct OwnCalls {
    running: HashMap<String, (EndedCall, Instant)>,
    pub ended: Vec<EndedCall>,
}

impl OwnCalls {
    /// Takes an `assistant` event, which begins calls, or a `user` event, which ends one.
    pub(super) fn read_line(&mut self, line: &str) {
        // A shell's output may be cut in the middle of a surrogate pair.
        let line = base::text::without_surrogates(line.as_bytes());
        let parsed = serde_json::from_slice::<Value>(&line);
        let Ok(event) = parsed else { return };
        for block in event["message"]["content"].as_array().into_iter().flatten() {
            if block["type"] == "tool_use" {
                let input = ["command", "url", "query"].map(|key| text(&block["input"][key]));
                let (id, tool) = (text(&block["id"]), text(&block["name"]));
                let call = EndedCall {
                    id: id.clone(),
                    tool,
                    subject: input.concat(),
                    ..EndedCall::default()
                };
                self.running.insert(id, (call, Instant::now()));
            } else if let Some((call, began)) = self.running.remove(&text(&block["tool_use_id"])) {
                let account = &event["tool_use_result"];
                self.ended.push(EndedCall {
                    result: Some(text(&block["content"])),
                    failed: block["is_error"] == true || account["searchCount"] == 0,
                    denied: event["tool_result_meta"][0]["permission_decision"]["decision"]
                        == "reject",
                    status: account["code"].as_u64().and_then(|code| code.try_into().ok()),
                    time: began.elapsed(),
                    ..call
                });
            }
        }
    }
}

/// Of a string, or of a list of blocks.
fn text(content: &Value) -> String {
    match content {
        Value::Array(blocks) => blocks.iter().map(|block| text(&block["text"])).join("\n"),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}
