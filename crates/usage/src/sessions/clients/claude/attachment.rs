//! Attachments: what Claude Code adds to a prompt by itself, such as a reminder, a memory file or
//! what a hook printed.
//!
//! Recent versions write the text that they sent as `rendered`. Older ones write only the data that
//! they made the text from, which gives a rough size.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::labels::is_typed;
use super::{TranscriptReader, size};
use crate::sessions::argument::hook_command;
use crate::sessions::rows::string;
use crate::sessions::{AdditionKind, Basis, MissCause, Origin, Size};

/// Kinds that are for the user or for the program's own records, and are never sent.
const NOT_SENT: [&str; 9] = [
    "command_permissions",
    "goal_status",
    "hook_cancelled",
    "hook_error_during_execution",
    "hook_non_blocking_error",
    "hook_permission_decision",
    "hook_system_message",
    "prompt_snapshot",
    "session_context",
];
/// The tokens that are sent around the data, and those of a reminder to use the task list.
const WRAPPING: u64 = 40;
const TASK_REMINDER: u64 = 140;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attachment<'a> {
    #[serde(rename = "type", default)]
    kind: &'a str,
    /// The text, in the kinds that have one. Other fields may repeat it.
    #[serde(alias = "addedLines", alias = "addedBlocks", alias = "snippet")]
    content: Option<&'a RawValue>,
    hook_name: Option<String>,
    command: Option<&'a RawValue>,
    stdout: Option<&'a RawValue>,
    path: Option<&'a RawValue>,
    files: Option<&'a RawValue>,
    /// What was sent while the model was working.
    prompt: Option<&'a RawValue>,
}

/// The texts in an attachment that have an origin.
type Texts<'a> = Vec<(Origin, Option<&'a RawValue>)>;

impl TranscriptReader {
    pub(super) fn attachment(&mut self, json: Option<&RawValue>, rendered: Option<&RawValue>) {
        let parsed = json.and_then(|json| serde_json::from_str(json.get()).ok());
        let attachment: Attachment = parsed.unwrap_or_default();
        self.renders |= rendered.is_some();
        let texts = self.texts_of(&attachment);
        let whole = match (rendered, json) {
            (Some(_), _) => size(rendered),
            (_, Some(json))
                if !self.renders
                    && let Some(size) = attachment.rough_size(json) =>
            {
                size
            }
            _ => return,
        };
        if attachment.kind == "queued_command"
            && attachment.prompt.is_some_and(|it| is_typed(it.get().trim_matches('"').as_bytes()))
        {
            self.note_prompt();
        }
        let is_divided = texts.len() > 1 || attachment.kind == "instructions";
        let weights = Vec::from_iter(
            texts.iter().map(|(_, text)| size(text.filter(|_| is_divided)).weight().max(1)),
        );
        let (sum, mut rest) = (weights.iter().sum::<u64>(), whole);
        // What is sent around memory files is the client's own. Any other text takes its wrapping along.
        let all = if attachment.kind == "instructions" { sum.max(whole.weight()) } else { sum };
        for ((origin, _), weight) in texts.into_iter().zip(weights) {
            let text = whole.text.map(|tokens| tokens * weight / all);
            rest.text = rest.text.zip(text, u64::saturating_sub);
            self.pending().push(
                AdditionKind::Client.brought_by(Some(origin), Size { text, images: 0, ..whole }),
            );
        }
        if sum == 0 || rest.weight() > 0 {
            self.add(AdditionKind::Client, rest);
        }
    }

    fn texts_of<'a>(&mut self, attachment: &Attachment<'a>) -> Texts<'a> {
        #[derive(Deserialize)]
        struct File<'a> {
            path: String,
            #[serde(borrow)]
            content: Option<&'a RawValue>,
        }
        match (attachment.kind, &attachment.hook_name) {
            (_, Some(event)) => self.texts_of_hook(attachment, event),
            ("skill_listing", _) => vec![(Origin::Skills, None)],
            ("nested_memory", _) => {
                Vec::from_iter(string(attachment.path).map(|path| (Origin::Memory(path), None)))
            }
            ("instructions", _) => {
                let files = list::<File>(attachment.files).into_iter();
                files.map(|file| (Origin::Memory(file.path), file.content)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Each hook that ran leaves a row with its command. If hooks answered in JSON, one more row
    /// follows, with their texts in the same order and no commands.
    fn texts_of_hook<'a>(&mut self, attachment: &Attachment<'a>, event: &str) -> Texts<'a> {
        let hook = |command| Origin::Hook { event: event.into(), command };
        if event == "SessionStart:resume" && self.thread.is_none() {
            self.purposes.suspected = Some(MissCause::Resume);
        }
        if attachment.kind == "hook_additional_context" {
            let texts = list::<&RawValue>(attachment.content);
            let mut commands = std::mem::take(&mut self.hooks);
            if commands.len() != texts.len() {
                commands = vec![None; texts.len()];
            }
            return commands.into_iter().map(hook).zip(texts.into_iter().map(Some)).collect();
        }
        let command = string(attachment.command).and_then(|line| hook_command(&line));
        if attachment.stdout.is_some_and(|it| it.get().contains("additionalContext")) {
            self.hooks.push(command.clone());
        }
        vec![(hook(command), None)]
    }
}

impl Attachment<'_> {
    /// The size of one that has no `rendered`, if it was sent.
    fn rough_size(&self, json: &RawValue) -> Option<Size> {
        let (data, around) = match self.kind {
            kind if NOT_SENT.contains(&kind) => return None,
            "hook_success" => (self.content.filter(|text| text.get() != r#""""#)?, WRAPPING),
            "task_reminder" | "todo_reminder" => (json, TASK_REMINDER),
            _ => (self.content.unwrap_or(json), WRAPPING),
        };
        let size = Size::of_text(data.get().as_bytes()) + Size::text(around);
        Some(Size { basis: Basis::Rough, ..size })
    }
}

fn list<'a, T: Deserialize<'a>>(json: Option<&'a RawValue>) -> Vec<T> {
    json.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default()
}
