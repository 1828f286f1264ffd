//! Makes a record of a session's messages. Each of the assistant's is one request, and holds its calls
//! together with their results.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::messages::{Message, Part};
use crate::sessions::rows::server_tool;
use crate::sessions::{AdditionKind, CallKey, Request, SessionBuilder, Size};

/// Any other tool with a `_` in its name is taken for a server's.
const OWN_TOOLS: [&str; 5] =
    ["apply_patch", "lsp_diagnostics", "lsp_hover", "plan_enter", "plan_exit"];

pub(super) struct Conversation<'a> {
    builder: &'a mut SessionBuilder,
    version: &'a str,
    /// The results that will be taken out of the conversation, each with the time of that.
    to_clear: Vec<(i64, CallKey)>,
    /// The compaction that was last asked for keeps the latest messages.
    keeps_last: bool,
}

impl<'a> Conversation<'a> {
    pub(super) fn new(builder: &'a mut SessionBuilder, version: &'a str) -> Self {
        Self { builder, version, to_clear: Vec::new(), keeps_last: false }
    }

    pub(super) fn add(&mut self, message: &Message) {
        let texts = || message.parts.iter().filter(|part| part.kind == "text").map(|it| &it.text);
        match &*message.role {
            // Version 1 asks for a summary with a prompt of its own.
            "assistant" if message.summary == true => {
                self.builder.add_side_request(self.request(message));
                if message.time.completed.is_some() && texts().next().is_some() {
                    self.builder.mark(AdditionKind::Compaction {
                        listed: true,
                        keeps_last: self.keeps_last,
                    });
                    self.builder.add_all(AdditionKind::Summary, texts());
                }
            }
            "assistant" => self.response(message),
            // Version 2 sends the conversation as it is, and then keeps only a short form of its end.
            "compaction" => {
                let request = Request { summarizes: true, ..self.request(message) };
                let listed = request.charge.prompt() > 0;
                if listed {
                    // The question that asks for the summary is in no row.
                    self.builder.session.pending.push(AdditionKind::Client.sized(Size::OPAQUE));
                    self.builder.add_response(request);
                }
                if message.summary.as_str().is_some_and(|summary| !summary.is_empty()) {
                    self.builder.mark(AdditionKind::Compaction { listed, keeps_last: false });
                    self.builder.add(AdditionKind::Summary, &message.summary);
                }
            }
            "user" if message.text.is_null() => {
                let is_typed =
                    |part: &Part| part.kind == "text" && !part.synthetic && !part.ignored;
                if message.parts.iter().any(is_typed) {
                    self.builder.begin_prompt();
                }
                message.parts.iter().for_each(|it| self.user_part(it))
            }
            "user" => self.builder.add_prompt(&message.text),
            "shell" => self.builder.add(AdditionKind::User, &message.output),
            "skill" | "synthetic" | "system" => {
                self.builder.add(AdditionKind::Client, &message.text)
            }
            "agent-switched" | "idle" | "location-switched" | "model-switched" => {}
            _ => self.builder.session.unknown += 1,
        }
    }

    fn user_part(&mut self, part: &Part) {
        match &*part.kind {
            "text" if part.ignored => {}
            "text" if part.synthetic => self.builder.add(AdditionKind::Client, &part.text),
            "text" => self.builder.add(AdditionKind::User, &part.text),
            "file" if let Some(image) = image(part) => {
                self.builder.add(AdditionKind::User, &json!([image]))
            }
            "compaction" => self.keeps_last = part.tail_start_id.is_some(),
            _ => {}
        }
    }

    fn request(&self, message: &Message) -> Request {
        let usage = message.tokens.usage(self.version);
        Request {
            // A fork gives its copies new ids, and leaves their times and counts.
            id: Some(format!("{}-{}", message.time.completed.unwrap_or(0), usage.total())),
            at: message.time.created.and_then(|it| Timestamp::from_millisecond(it).ok()),
            model: message.model().unwrap_or_default().into(),
            charge: usage.into(),
            reasoning: message.tokens.reasoning,
            ..Request::default()
        }
    }

    fn response(&mut self, message: &Message) {
        let cleared = self.to_clear.extract_if(.., |(at, _)| Some(*at) <= message.time.created);
        let calls = Vec::from_iter(cleared.map(|(_, call)| call));
        if !calls.is_empty() {
            self.builder.mark(AdditionKind::Cleared { calls });
        }
        if self.builder.session.is_subagent {
            self.builder.labels.subagent = message.agent.as_str().map(Into::into);
        }
        self.builder.add_response(self.request(message));
        self.builder.require_usage();
        for part in &message.parts {
            match &*part.kind {
                "text" => self.builder.add_prose(&part.text),
                "reasoning" => self.builder.add_reasoning(part.text.as_str().unwrap_or_default()),
                "tool" => {
                    self.builder.add_call(part.call_id(), &tool_name(part), &part.state.input)
                }
                _ => {}
            }
        }
        message.parts.iter().filter(|part| part.kind == "tool").for_each(|part| self.result(part));
    }

    fn result(&mut self, part: &Part) {
        let (id, state) = (part.call_id(), &part.state);
        let images = Vec::from_iter(state.attachments.iter().filter_map(image));
        match &*state.status {
            "error" => self.builder.add_result(
                id,
                state.error.get("message").unwrap_or(&state.error),
                true,
            ),
            "completed" if images.is_empty() => self.builder.add_result(id, &state.output, false),
            "completed" => {
                let text = json!({"type": "text", "text": state.output});
                self.builder.add_result(id, &[text].into_iter().chain(images).collect(), false);
            }
            _ => return,
        }
        let key = self.builder.session.pending.last().and_then(|result| result.call().cloned());
        self.to_clear.extend(state.time.compacted.zip(key));
    }
}

/// The text of any other file follows in a part of its own.
fn image(file: &Part) -> Option<Value> {
    let is_whole = file.url.starts_with("data:") && !file.url.starts_with("data:text/");
    is_whole.then(|| json!({"type": "image", "image_url": file.url}))
}

fn tool_name(part: &Part) -> String {
    let name = part.tool.as_deref().unwrap_or(&part.name);
    server_tool(name).filter(|_| !OWN_TOOLS.contains(&name)).unwrap_or_else(|| name.into())
}
