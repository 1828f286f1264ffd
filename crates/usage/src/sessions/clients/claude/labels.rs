//! What a transcript says of the purpose of its requests: prompts, branches, skills, subagents and
//! pull requests. And what it says of changes that can break the cache.

use std::hash::BuildHasher;

use compact_str::CompactString;
use foldhash::HashMap;
use regex::bytes::regex;
use serde_json::value::RawValue;

use super::TranscriptReader;
use super::rows::TranscriptRow;
use crate::sessions::clients::ToolKind;
use crate::sessions::rows::string;
use crate::sessions::{Labels, MissCause, PullRequest};

/// The kind of subagent that a call gets if it names none.
const USUAL_KIND: &str = "general-purpose";

#[derive(Default)]
pub(super) struct Purposes {
    /// The user's prompts that await a request of the main conversation.
    pub prompts: u64,
    /// What has happened to the main conversation since its last request.
    pub suspected: Option<MissCause>,
    /// The kind of each subagent, by its id and by the id of the call that started it.
    kinds: HashMap<String, CompactString>,
    /// That of the last call. In version 1, nothing else ties a subagent to its call.
    last_kind: Option<CompactString>,
    /// Hashes of the version and the settings, as rows last gave them.
    settings: [Option<u64>; 4],
}

/// Whether a text in the user's name was typed. Claude Code writes its own in tags: the output of a
/// local command, a notice from a task. Only a slash command that goes to the model begins with its message.
pub(super) fn is_typed(text: &[u8]) -> bool {
    let is_own =
        regex!(r"(?-u)^\s*(<[a-z]+[-_][\w-]+>|\[Request interrupted|Caveat: The messages|$)");
    !is_own.is_match(text) || text.starts_with(b"<command-message>")
}

impl TranscriptReader {
    /// Those of a response's row.
    pub(super) fn labels(&self, row: &TranscriptRow) -> Labels {
        let name = |json: Option<&RawValue>| {
            serde_json::from_str(json?.get()).ok().filter(|it: &CompactString| !it.is_empty())
        };
        let of_call = |thread: &String| match thread.strip_prefix("subagent") {
            Some(_) => self.purposes.last_kind.clone(),
            None => self.purposes.kinds.get(thread.trim_start_matches("agent-")).cloned(),
        };
        let subagent = |thread| name(row.attribution_agent).or_else(|| of_call(thread));
        Labels {
            branch: name(row.git_branch),
            skill: name(row.attribution_skill),
            subagent: self.thread.as_ref().and_then(subagent),
            pr: None,
        }
    }

    pub(super) fn note_prompt(&mut self) {
        if self.thread.is_none() {
            self.purposes.prompts += 1;
            self.repeats.note_prompt();
        }
    }

    pub(super) fn note_settings(&mut self, row: &TranscriptRow) {
        let Purposes { settings, suspected, kinds, .. } = &mut self.purposes;
        let given = [
            (row.permission_mode, MissCause::Settings),
            (row.thinking_metadata, MissCause::Settings),
            (row.effort, MissCause::Settings),
            (row.version, MissCause::Resume),
        ];
        for (last, (now, cause)) in settings.iter_mut().zip(given) {
            let Some(now) = now.map(|json| kinds.hasher().hash_one(json.get())) else { continue };
            if last.replace(now).is_some_and(|last| last != now) {
                *suspected = Some(cause);
            }
        }
    }

    pub(super) fn note_call(&mut self, id: &str, kind: Option<ToolKind>, argument: Option<&str>) {
        if kind == Some(ToolKind::Delegation) {
            let subagent = CompactString::from(argument.unwrap_or(USUAL_KIND));
            self.purposes.kinds.insert(id.into(), subagent.clone());
            self.purposes.last_kind = Some(subagent);
        }
    }

    /// Gives a subagent the kind that its call asked for. `agent` finds the subagent's id.
    pub(super) fn note_subagent<'a>(
        &mut self,
        call: &str,
        agent: impl FnOnce() -> Option<&'a str>,
    ) {
        if let Some(kind) = self.purposes.kinds.get(call).cloned() {
            self.purposes.kinds.extend(agent().map(|id| (id.into(), kind)));
        }
    }

    /// The row is written again and again while the session goes on.
    pub(super) fn note_pull_request(&mut self, row: &TranscriptRow) -> Option<()> {
        let (repo, number) = (string(row.pr_repository)?, row.pr_number?.get().parse().ok()?);
        let request = self.latest.get(&None).copied().flatten().unwrap_or(0);
        let known = &mut self.session.pull_requests;
        let is_new = known.iter().all(|it| (&it.repo, it.number) != (&repo, number));
        is_new.then(|| known.push(PullRequest { repo, number, request }))
    }
}
