//! Our own agents, which call the Messages API and so have each message in hand.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Actions, Advice, Client, Compaction, HidesText};
use crate::sessions::cut::CutMarks;
use crate::sessions::messages_api::ApiUsage;
use crate::sessions::{AdditionKind, Arguments, ClientRef, Request, Session, SessionBuilder};

pub static CLIENT: Client = Client {
    id: "api",
    name: "the Messages API",
    source: None,
    // A gateway may add text of its own.
    hides_text: HidesText::Often,
    shares_results: false,
    stores_sent_reasoning: true,
    asking_tools: &[],
    compaction: Compaction::PLAIN,
    tools: &[],
    cut_marks: CutMarks::NONE,
    advice: Advice {
        cheaper_model: "claude-sonnet-5-6",
        fresh_opening: None,
        actions: Actions::GENERAL,
    },
};

/// The record of a conversation that is going on.
pub struct Conversation(SessionBuilder);

impl Conversation {
    pub fn begin() -> Self {
        Self(SessionBuilder::new(ClientRef(&CLIENT), Arguments::Harmless))
    }

    pub fn session(&self) -> &Session {
        &self.0.session
    }

    pub fn session_mut(&mut self) -> &mut Session {
        &mut self.0.session
    }

    /// Notes the system prompt and the tools.
    pub fn add_opening(&mut self, system: &Value, tools: &[Value]) {
        let keys = ["name", "description", "input_schema"];
        let parts = tools.iter().flat_map(|tool| keys.map(|key| &tool[key])).chain([system]);
        self.0.add_all(AdditionKind::System, parts);
    }

    /// Notes a message that the next request will carry.
    pub fn add_message(&mut self, message: &Value) {
        let Some(blocks) = message["content"].as_array() else {
            return self.0.add(AdditionKind::User, &message["content"]);
        };
        for block in blocks {
            match block["tool_use_id"].as_str() {
                Some(id) => self.0.add_result(id, &block["content"], block["is_error"] == true),
                None => self.0.add(AdditionKind::User, &json!([block])),
            }
        }
    }

    /// One whose usage cannot be read still counts as a request, with no tokens.
    pub fn add_response(&mut self, response: &Value, at: Timestamp) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (id, model) = (Some(text(&response["id"])), text(&response["model"]));
        let mut request = Request { id, model, at: Some(at), ..Request::default() };
        ApiUsage::deserialize(&response["usage"])
            .iter()
            .for_each(|usage| usage.update(&mut request));
        let blocks = || response["content"].as_array().into_iter().flatten();
        let reasoning =
            blocks().flat_map(|block| ["thinking", "signature", "data"].map(|key| &block[key]));
        let stored = reasoning.filter(|it| it.is_string()).map(|it| it.to_string().len() as u64);
        request.reasoning_bytes = stored.sum();
        self.0.add_response(request);
        for block in blocks() {
            match block["type"].as_str() {
                Some("text") => self.0.add_prose(&block["text"]),
                Some("tool_use") => {
                    self.0.add_call(&text(&block["id"]), &text(&block["name"]), &block["input"])
                }
                _ => {}
            }
        }
    }
}
