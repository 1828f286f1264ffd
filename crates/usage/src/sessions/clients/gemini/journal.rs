//! Puts a chat together from its journal.
//!
//! A message is written again each time it gains its counts, its calls or their results, and other
//! rows take messages out. Gemini CLI replays them to find what is left. We want what was paid for,
//! so every message stays, and its removal becomes an event. An older `.json` file is one row that
//! has all the messages.

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::sessions::rows::token_count;

#[derive(Default)]
pub(super) struct Journal {
    pub events: Vec<Event>,
    pub title: Option<String>,
    pub unknown_rows: u64,
    /// Where each message is among the events.
    places: HashMap<String, usize>,
    /// The ids of the messages that have not been taken out, in order.
    left: Vec<String>,
    /// The place of the last message that made a call with each id.
    callers: HashMap<String, usize>,
}

pub(super) enum Event {
    Message(Box<Message>),
    /// The messages at these places left the conversation.
    Removal(Vec<usize>),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Row {
    session_id: Option<String>,
    summary: Option<String>,
    messages: Option<Vec<Message>>,
    #[serde(rename = "$set")]
    set: Option<Box<Row>>,
    #[serde(rename = "$rewindTo")]
    rewind_to: Option<String>,
    #[serde(rename = "$patch")]
    patch: Option<Patch>,
    #[serde(flatten)]
    message: Message,
}

/// Its other changes shorten or reword what has been sent already.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Patch {
    remove_ids: HashSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Message {
    pub id: Option<String>,
    pub timestamp: Option<Timestamp>,
    #[serde(rename = "type")]
    pub kind: String,
    /// A text, or a list of parts.
    pub content: Value,
    pub model: Option<String>,
    pub tokens: Option<Tokens>,
    pub tool_calls: Vec<Call>,
}

/// `input` includes `cached`, and `output` lacks `thoughts`.
#[serde_with::apply(u64 => #[serde(deserialize_with = "token_count")])]
#[derive(Default, Clone, Copy, Deserialize)]
#[serde(default)]
pub(super) struct Tokens {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub thoughts: u64,
    /// What the provider's own tools added to the prompt.
    pub tool: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Call {
    pub id: String,
    pub name: String,
    /// For an MCP tool, `<tool> (<server> MCP Server)`.
    pub display_name: Option<String>,
    pub args: Value,
    pub status: String,
    /// A list of parts.
    pub result: Value,
}

impl Journal {
    pub(super) fn add(&mut self, row: Row) {
        let Row { session_id, summary, messages, set, rewind_to, patch, message } = row;
        self.title = summary.or(self.title.take());
        if let Some(messages) = messages {
            let listed = HashSet::from_iter(messages.iter().filter_map(|it| it.id.clone()));
            messages.into_iter().for_each(|message| self.message(message));
            self.remove(|id| !listed.contains(id));
        } else if let Some(set) = set {
            self.add(Row { session_id: Some(String::new()), ..*set });
        } else if let Some(first) = rewind_to {
            let from = self.left.iter().position(|id| *id == first).unwrap_or(0);
            let later = HashSet::from_iter(self.left[from..].to_vec());
            self.remove(|id| later.contains(id));
        } else if let Some(Patch { remove_ids }) = patch {
            self.remove(|id| remove_ids.contains(id));
        } else if message.id.is_some() {
            self.message(message);
        } else {
            self.unknown_rows += u64::from(session_id.is_none());
        }
    }

    fn message(&mut self, mut message: Message) {
        let id = message.id.clone().unwrap_or_else(|| self.events.len().to_string());
        let place = *self.places.entry(id.clone()).or_insert(self.events.len());
        self.callers.extend(message.tool_calls.iter().map(|call| (call.id.clone(), place)));
        let Some(Event::Message(known)) = self.events.get_mut(place) else {
            self.take_results(&mut message);
            self.left.push(id);
            return self.events.push(Event::Message(message.into()));
        };
        if message.tool_calls.is_empty() {
            message.tool_calls = std::mem::take(&mut known.tool_calls);
        }
        // A later version may have a result cut down, which was sent whole at first.
        let mut sent =
            HashMap::from_iter(known.tool_calls.iter_mut().map(|it| (&it.id, it.result.take())));
        for call in &mut message.tool_calls {
            call.result =
                sent.remove(&call.id).filter(|it| !it.is_null()).unwrap_or(call.result.take());
        }
        known.tokens = message.tokens.or(known.tokens);
        known.model = message.model.or(known.model.take());
        known.tool_calls = message.tool_calls;
    }

    /// Newer versions repeat each result in a message of the user's.
    fn take_results(&mut self, message: &mut Message) {
        let Some(parts) = message.content.as_array_mut() else { return };
        if !parts.iter().any(|part| part.get("functionResponse").is_some()) {
            return;
        }
        // Its other parts are what the same tools gave beside those, such as an image.
        for part in std::mem::take(parts) {
            let Some(id) = part["functionResponse"]["id"].as_str() else { continue };
            if let Some(Event::Message(caller)) =
                self.callers.get(id).map(|place| &mut self.events[*place])
                && let Some(call) =
                    caller.tool_calls.iter_mut().find(|it| it.id == id && it.result.is_null())
            {
                call.result = Value::Array(vec![part.clone()]);
            }
        }
    }

    fn remove(&mut self, is_gone: impl Fn(&String) -> bool) {
        let gone =
            Vec::from_iter(self.left.extract_if(.., |id| is_gone(id)).map(|id| self.places[&id]));
        self.events.extend((!gone.is_empty()).then_some(Event::Removal(gone)));
    }
}
