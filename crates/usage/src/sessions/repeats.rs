//! Finding the calls that told a model what it had been told before.
//!
//! That is a call with the arguments and the result of an earlier one. Running the tests again
//! after any other action is no repeat, though, even if they print the same: that they do is the news.

use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet};

use super::clients::ToolKind;
use super::{CallKey, ToolCall};

/// Holds hashes alone, and none of them reaches the record.
#[derive(Default)]
pub(super) struct Repeats {
    threads: HashMap<Option<String>, Age>,
    /// Of the calls that await their results.
    asked: HashMap<CallKey, u64>,
    answered: HashSet<u64>,
}

#[derive(Default)]
struct Age {
    /// How often the conversation has lost earlier results.
    losses: u32,
    /// How often something may have changed what a command prints.
    changes: u32,
    /// The last call that may have changed something. Making it again at once is still a repeat.
    last_action: u64,
}

impl Repeats {
    pub(super) fn ask(
        &mut self,
        thread: &Option<String>,
        call: &ToolCall,
        kind: Option<ToolKind>,
        input: &str,
    ) {
        let age = self.threads.entry(thread.clone()).or_default();
        // A model describes the same command in new words each time.
        let described = input.rfind(r#","description":"#).filter(|_| kind == Some(ToolKind::Shell));
        let hasher = self.asked.hasher();
        let asked = hasher.hash_one((&call.name, &input[..described.unwrap_or(input.len())]));
        let is_lookup = call.is_lookup(kind);
        if !is_lookup && !matches!(kind, Some(ToolKind::Todo | ToolKind::Wait)) {
            age.changes += u32::from(std::mem::replace(&mut age.last_action, asked) != asked);
        }
        let is_reading =
            is_lookup && (call.subject.file.is_some() || !call.subject.urls.is_empty());
        let hash =
            hasher.hash_one((thread, age.losses, if is_reading { 0 } else { age.changes }, asked));
        self.asked.insert(call.key.clone(), hash);
    }

    /// Whether this result makes the call a repeat.
    pub(super) fn answer(&mut self, call: &CallKey, result: &str) -> bool {
        let asked = self.asked.remove(call);
        asked.is_some_and(|it| !self.answered.insert(self.asked.hasher().hash_one((it, result))))
    }

    /// The user may have changed anything before writing.
    pub(super) fn note_prompt(&mut self) {
        self.threads.entry(None).or_default().changes += 1;
    }

    /// After a compaction or the like, a model has to ask again.
    pub(super) fn note_loss(&mut self, thread: &Option<String>) {
        self.threads.entry(thread.clone()).or_default().losses += 1;
    }
}
