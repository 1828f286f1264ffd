//! The first prompt of a rollout, its commit, and the commands that followed.

use std::path::Path;

use itertools::Itertools;
use serde_json::Value;

use super::messages::is_from_codex;
use crate::sessions::{FirstTask, each_line};

pub(super) fn read(file: &Path) -> Option<FirstTask> {
    let (mut task, mut is_sequel) = (FirstTask::default(), false);
    let read = each_line(file, u64::MAX, |line| {
        let row: Value = serde_json::from_str(line).unwrap_or_default();
        let (item, git) = (&row["payload"], &row["payload"]["git"]);
        let text = |value: &Value| value.as_str().map(str::to_owned);
        match (row["type"].as_str(), item["type"].as_str(), item["role"].as_str()) {
            (Some("session_meta"), ..) => {
                is_sequel |= item["forked_from_id"].is_string() || item["source"].is_object();
                (task.commit, task.branch) = (text(&git["commit_hash"]), text(&git["branch"]));
            }
            (Some("response_item"), _, Some("user")) => {
                let parts = item["content"].as_array().into_iter().flatten();
                let texts =
                    parts.map(|part| &part["text"]).filter(|it| !is_from_codex(&it.to_string()));
                // It also sends a skill's text, and other things in tags, in the user's name.
                let is_typed =
                    |text: &&str| !regex::regex!(r"(?s)^\s*<\w+[ >].*</\w+>\s*$").is_match(text);
                task.add_prompt(&texts.filter_map(Value::as_str).filter(is_typed).join("\n"));
            }
            (Some("response_item"), _, Some("assistant")) | (_, Some("custom_tool_call"), _) => {
                task.add_response(None);
            }
            (_, Some("function_call"), _) => {
                let given: Value =
                    serde_json::from_str(item["arguments"].as_str().unwrap_or_default())
                        .unwrap_or_default();
                task.add_response(script(given.get("cmd").unwrap_or(&given["command"])));
            }
            // A command that a script of code mode ran.
            (_, Some("item_completed"), _) if item["item"]["type"] == "CommandExecution" => {
                task.add_response(script(&item["item"]["command"]));
            }
            _ => {}
        }
    });
    (read.is_ok() && !is_sequel).then_some(task)
}

/// A command is a script, or a shell with its flag and the script.
fn script(command: &Value) -> Option<&str> {
    command.as_array().map_or(Some(command), |words| words.last())?.as_str()
}
