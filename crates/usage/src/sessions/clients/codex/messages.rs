//! The messages that a model is sent: which the user wrote, and where Codex has the others from.

use regex::regex;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::rows::Payload;
use super::{RolloutReader, size};
use crate::sessions::{Addition, AdditionKind, Origin, Size};

/// Between the user's own AGENTS.md and the project's, in one block.
const BEFORE_PROJECTS: &str = "--- project-doc ---";

impl RolloutReader {
    pub(super) fn message(&mut self, item: &Payload, content: Option<&RawValue>) {
        let json = content.map_or("", RawValue::get);
        let is_users = item.role == Some("user") && !is_from_codex(json);
        let kind = || match is_users {
            true => AdditionKind::User,
            // Codex sends these again after a compaction, like a system prompt.
            false if self.session.requests.is_empty() => AdditionKind::System,
            false => AdditionKind::Client,
        };
        let is_hook = item.about.is_some_and(|it| it.get().contains("\"hooks."));
        let mut named = match is_hook {
            true => {
                vec![(Origin::Hook { event: self.event().into(), command: None }, size(content))]
            }
            false if is_users => Vec::new(),
            false => texts(json).flat_map(|text| self.origins(text)).collect(),
        };
        named.retain(|(_, size)| size.weight() > 0);
        let mut rest = size(content);
        named.iter().for_each(|(_, it)| rest.text = rest.text.zip(it.text, u64::saturating_sub));
        let rest = (named.is_empty() || rest.weight() > 0).then(|| kind().sized(rest));
        let named = named.into_iter().map(|(origin, size)| kind().brought_by(Some(origin), size));
        let added = Vec::from_iter(named.chain(rest));
        self.session.pending.extend(added);
        if is_users {
            self.note_prompt(json);
        }
    }

    /// A rollout does not say which hook a text is from, but its place tells what the hook was for.
    fn event(&self) -> &'static str {
        match self.session.requests.last() {
            _ if self.prompts > 0 => "UserPromptSubmit",
            Some(last) if !last.calls.is_empty() => "Pre/PostToolUse",
            _ => "SessionStart",
        }
    }

    /// A skill that a prompt names follows it in a message of its own, and lasts until the next prompt.
    fn note_prompt(&mut self, json: &str) {
        let is_tagged = |text: &str| {
            regex!(r"(?-u)^(\\n|\s)*</?[a-z_]+[ >]").is_match(text)
                && text.trim_end_matches("\\n").ends_with('>')
        };
        if let Some(name) = regex!(r#""<skill>\\n<name>([^<]+)</name>"#).captures(json) {
            self.labels.skill = Some(name[1].into());
        } else if !texts(json).all(is_tagged) {
            (self.prompts, self.labels.skill) = (self.prompts + 1, None);
            self.repeats.note_prompt();
        }
    }

    /// `text` is still escaped.
    fn origins(&self, text: &str) -> Vec<(Origin, Size)> {
        let size = |text: &str| Size::of_text(text.as_bytes());
        if text.starts_with("<skills_instructions>") {
            return vec![(Origin::Skills, size(text))];
        } else if !["# AGENTS.md", "<user_instructions>"].iter().any(|it| text.starts_with(it)) {
            return Vec::new();
        }
        let (own, projects) = text.split_once(BEFORE_PROJECTS).unwrap_or(("", text));
        let folder = self.session.project.as_deref().unwrap_or(".");
        let files = [("~/.codex/AGENTS.md".into(), own), (format!("{folder}/AGENTS.md"), projects)];
        files.map(|(path, text)| (Origin::Memory(path), size(text))).into()
    }
}

/// Those of a list of blocks, still escaped.
fn texts(json: &str) -> impl Iterator<Item = &str> {
    #[derive(Deserialize)]
    struct Block<'a> {
        #[serde(borrow)]
        text: Option<&'a RawValue>,
    }
    let blocks: Vec<Block> = serde_json::from_str(json).unwrap_or_default();
    blocks.into_iter().filter_map(|block| Some(block.text?.get().trim_matches('"')))
}

/// Whether a message in the user's name is one that Codex wrote.
pub(super) fn is_from_codex(json: &str) -> bool {
    let start = &json[..json.floor_char_boundary(80)];
    ["\"<environment_context>", "\"<user_instructions>", "\"# AGENTS.md", "\"<turn_aborted>"]
        .iter()
        .any(|opening| start.contains(opening))
}

/// A hook runs when its call ends, which may be before the response's usage is written.
pub(super) fn is_from_hook(added: &Addition) -> bool {
    matches!(added.origin.as_deref(), Some(Origin::Hook { .. }))
}
