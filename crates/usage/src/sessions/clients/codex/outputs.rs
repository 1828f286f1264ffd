//! A call's output, and how the call ended. Codex has no field for that, but puts a few lines before a command's output:
//!
//! ```text
//! Chunk ID: 4f2a1c
//! Wall time: 10.0012 seconds
//! Process running with session ID 70045
//! Original token count: 0
//! Output:
//! ```

use foldhash::HashMap;
use regex::regex;
use serde_json::value::RawValue;

use super::{RolloutReader, size};
use crate::sessions::repeats::Repeats;
use crate::sessions::{AdditionKind, CallKey, ToolCall};

/// The lines before the output are within so many bytes, unless they repeat a very long command.
const LONGEST_HEAD: usize = 2000;
/// For these, the exit code 1 is an answer.
const QUESTIONS: [&str; 7] = ["cmp", "diff", "git diff", "git grep", "grep", "rg", "test"];

/// The command of each process that outlasted its call, by its number.
#[derive(Default)]
pub(super) struct Processes(HashMap<String, String>);

impl RolloutReader {
    pub(super) fn output(
        &mut self,
        call: CallKey,
        output: Option<&RawValue>,
        token_limit: Option<u64>,
    ) {
        let (json, mut size) = (output.map_or("", RawValue::get), size(output));
        let most = token_limit.map_or(u64::MAX, |tokens| tokens.saturating_mul(4));
        let stored = if json.len() as u64 > most { text_bytes(json) } else { 0 };
        let cut = stored > most || self.cuts.is_cut(json);
        if stored > most {
            size.text = size.text.map(|tokens| tokens * most / stored);
        }
        // A response may have gone on after the call, so that it is in the last request but one.
        let recent = self.session.requests.len().saturating_sub(2);
        let recent = &mut self.session.requests[recent..];
        let mut calls = recent.iter_mut().rev().flat_map(|request| &mut request.calls);
        if let Some(made) = calls.find(|made| made.key == call) {
            self.processes.end(made, json, &mut self.repeats);
        }
        let runs_script = |made: &ToolCall| made.key == call && made.runs_script;
        let results = match recent.iter_mut().rfind(|request| request.calls.iter().any(runs_script))
        {
            Some(request) => self.scripts.end(call, size, request),
            None => vec![(call, size)],
        };
        for (call, size) in results {
            self.add(AdditionKind::Result { call, cut: cut && size.weight() > 0 }, size);
        }
    }
}

impl Processes {
    /// Notes whether a call that has just been made only waits, and for what.
    pub(super) fn begin(&self, call: &mut ToolCall, input: &str) {
        let writes = || regex!(r#"chars"?: *"[^"]"#).is_match(input);
        let is_in_script = || {
            call.runs_script
                && regex!(r"(?-u)tools\.\w+\(")
                    .find_iter(input)
                    .all(|it| it.as_str() == "tools.write_stdin(")
                && input.contains("tools.")
        };
        call.polls =
            call.name == "wait" || (call.name == "write_stdin" || is_in_script()) && !writes();
        if call.polls
            && let Some(number) = regex!(r#"(?-u)session_id"?: *(\d+)"#).captures(input)
        {
            call.awaits = self.0.get(&number[1]).cloned();
        }
    }

    /// `json` is the call's output.
    fn end(&mut self, call: &mut ToolCall, json: &str, repeats: &mut Repeats) {
        let start = &json[..json.floor_char_boundary(LONGEST_HEAD)];
        let body = start.find(r"\nOutput:").unwrap_or(0);
        let head = &start[..if body > 0 { body } else { start.floor_char_boundary(100) }];
        let code = regex!(r"(?-u)(?:Process exited with code|Exit code:) (-?\d+)").captures(head);
        // Early versions answer in JSON, with the code at the end.
        let end = &json[json.floor_char_boundary(json.len().saturating_sub(80))..];
        let code =
            code.or_else(|| regex!(r#"(?-u)metadata\\":\{\\"exit_code\\":(-?\d+)"#).captures(end));
        let command = call.subject.command.as_deref();
        call.refused = regex!(r"rejected by user|aborted by user|Rejected\(").is_match(head);
        call.failed = call.refused
            || match code.as_ref().and_then(|code| code[1].parse().ok()) {
                Some(code) => is_failure(call, code),
                None => {
                    regex!(r#""(Script failed|apply_patch verification failed|failed to parse)"#)
                        .is_match(head)
                }
            };
        if let (None, Some(command)) = (&code, command)
            && let Some(number) = regex!(r"(?-u) (\d+)\\nOriginal token count").captures(head)
        {
            self.0.insert(number[1].into(), command.into());
        }
        call.polls |= call.name == "wait_agent" && json.contains(r#"\"timed_out\":true"#);
        call.repeats = repeats.answer(&call.key, &json[body..]);
    }
}

pub(super) fn is_failure(call: &ToolCall, exit_code: i64) -> bool {
    let is_question = call.subject.command.as_deref().is_some_and(|it| QUESTIONS.contains(&it));
    exit_code != 0 && !(exit_code == 1 && is_question)
}

/// The bytes of text in an output, without its escapes and images.
fn text_bytes(json: &str) -> u64 {
    let output: serde_json::Value = serde_json::from_str(json).unwrap_or_default();
    let parts = output.as_array().into_iter().flatten().map(|part| &part["text"]);
    parts.chain([&output]).filter_map(|text| Some(text.as_str()?.len() as u64)).sum()
}
