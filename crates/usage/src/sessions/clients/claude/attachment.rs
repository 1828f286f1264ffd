//! Attachments: what Claude Code adds to a prompt by itself, such as a reminder or a changed file.
//!
//! Recent versions write the text that they sent as `rendered`. Older ones write only the data that
//! they made the text from, which gives a rough size.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::sessions::{Basis, Size};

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

/// The size of an attachment that has no `rendered`, if it was sent.
pub(super) fn size(attachment: &RawValue) -> Option<Size> {
    #[derive(Default, Deserialize)]
    struct Attachment<'a> {
        #[serde(rename = "type", default)]
        kind: &'a str,
        /// The text, in the kinds that have one. Other fields may repeat it.
        #[serde(alias = "addedLines", alias = "addedBlocks", alias = "snippet")]
        content: Option<&'a RawValue>,
    }
    let Attachment { kind, content } = serde_json::from_str(attachment.get()).unwrap_or_default();
    let (data, around) = match kind {
        _ if NOT_SENT.contains(&kind) => return None,
        "hook_success" => (content.filter(|text| text.get() != r#""""#)?, WRAPPING),
        "task_reminder" | "todo_reminder" => (attachment, TASK_REMINDER),
        _ => (content.unwrap_or(attachment), WRAPPING),
    };
    let size = Size::of_text(data.get().as_bytes()) + Size::text(around);
    Some(Size { basis: Basis::Rough, ..size })
}
