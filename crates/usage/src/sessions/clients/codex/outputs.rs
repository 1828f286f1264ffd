//! How a call ended. Codex has no field for that, but puts a few lines before a command's output:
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

use crate::sessions::ToolCall;
use crate::sessions::repeats::Repeats;

/// The lines before the output are within so many bytes, unless they repeat a very long command.
const LONGEST_HEAD: usize = 2000;
/// For these, the exit code 1 is an answer.
const QUESTIONS: [&str; 7] = ["cmp", "diff", "git diff", "git grep", "grep", "rg", "test"];

/// The command of each process that outlasted its call, by its number.
#[derive(Default)]
pub(super) struct Processes(HashMap<String, String>);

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
            call.argument = call.argument.take().or(self.0.get(&number[1]).cloned());
        }
    }

    /// `json` is the call's output.
    pub(super) fn end(&mut self, call: &mut ToolCall, json: &str, repeats: &mut Repeats) {
        let start = &json[..json.floor_char_boundary(LONGEST_HEAD)];
        let body = start.find(r"\nOutput:").unwrap_or(0);
        let head = &start[..if body > 0 { body } else { start.floor_char_boundary(100) }];
        let code = regex!(r"(?-u)(?:Process exited with code|Exit code:) (-?\d+)").captures(head);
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
