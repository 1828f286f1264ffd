//! The first prompt of a transcript, as the user typed it, and the commands that followed.

use std::path::Path;

use itertools::Itertools;
use regex::regex;
use serde_json::Value;

use crate::sessions::{FirstTask, each_line};

pub(super) fn read(file: &Path) -> Option<FirstTask> {
    let (mut task, mut is_sequel) = (FirstTask::default(), false);
    let read = each_line(file, u64::MAX, |line| {
        let row: Value = serde_json::from_str(line).unwrap_or_default();
        let content = &row["message"]["content"];
        let blocks = content.as_array().into_iter().flatten();
        task.branch = task.branch.take().or(row["gitBranch"].as_str().map(Into::into));
        match row["type"].as_str() {
            _ if row["isSidechain"] == true || row["isMeta"] == true => {}
            Some("user") if row["isCompactSummary"] == true => is_sequel |= task.prompt.is_empty(),
            Some("user") => {
                let texts =
                    blocks.filter_map(|block| block["text"].as_str()).chain(content.as_str());
                task.add_prompt(&texts.map(as_typed).join("\n"));
            }
            Some("assistant") => {
                task.add_response(None);
                let calls = blocks.filter(|block| block["name"] == "Bash");
                calls.for_each(|call| task.add_response(call["input"]["command"].as_str()));
            }
            _ => {}
        }
    });
    (read.is_ok() && !is_sequel).then_some(task)
}

/// Without what Claude Code has added in the user's name.
fn as_typed(text: &str) -> String {
    if let Some(name) = regex!("<command-name>(.*?)</command-name>").captures(text) {
        let arguments = regex!("(?s)<command-args>(.*?)</command-args>").captures(text);
        return format!("{} {}", &name[1], arguments.map_or(String::new(), |it| it[1].into()));
    }
    let added = regex!(
        r"(?s)<(system-reminder|ide_\w+|local-command-\w+|bash-\w+|task-notification)>.*?</(system-reminder|ide_\w+|local-command-\w+|bash-\w+|task-notification)>|\[Request interrupted by user.*?\]"
    );
    added.replace_all(text, "").into_owned()
}
