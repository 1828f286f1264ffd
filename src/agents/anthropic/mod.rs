//! A plain tool loop on the Messages API: what a method costs with no agent's program around it.

mod tools;

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::api_session::{ApiSession, DEFAULT_MODEL, in_time, login};
use super::workspace::Workspace;
use super::{Agent, Assignment, Attempt, Ending};
use net::anthropic::VERSION;
use tools::{Tools, failed};

/// Within what the API gives without streaming.
const MAX_TOKENS: u32 = 16_000;
const CUT_OFF: &str = include_str!("cut-off.md");

pub(crate) struct Anthropic {
    model: String,
}

#[derive(Deserialize)]
struct Response {
    content: Vec<ResponseBlock>,
    stop_reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ResponseBlock {
    Text {
        text: String,
    },
    ToolUse(ToolUse),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct ToolUse {
    id: String,
    name: String,
    #[serde(default)]
    input: Map<String, Value>,
}

impl Anthropic {
    pub(crate) fn new(model: Option<String>) -> Result<Self> {
        Ok(Self { model: model.unwrap_or_else(|| DEFAULT_MODEL.into()) })
    }

    /// Takes turns until the model answers.
    async fn converse(
        &self,
        assignment: &Assignment,
        tools: &Tools,
        api: &mut ApiSession<'_>,
    ) -> Result<String, Ending> {
        // The tools lie before the system prompt, so this mark caches both for later trials.
        let system = json!([marked(text(&assignment.instructions))]);
        api.note_shape(&system, &tools.definitions)?;
        let (mut messages, mut said) = (Vec::new(), String::new());
        let mut next = vec![text(&assignment.prompt)];
        loop {
            let message = json!({"role": "user", "content": std::mem::take(&mut next)});
            api.note_message(&message)?;
            messages.push(message);
            let body = json!({
                "model": self.model,
                "max_tokens": MAX_TOKENS,
                "system": system,
                "tools": tools.definitions,
                "messages": with_breakpoints(messages.clone()),
            });
            let raw = api.ask(&body).await?;
            let response = Response::deserialize(&raw)
                .map_err(|error| Ending::Invalid(format!("a response cannot be read: {error}")))?;
            messages.extend(sent_back(&raw));

            let is_cut = response.stop_reason.as_deref() == Some("max_tokens");
            for block in response.content {
                match block {
                    ResponseBlock::Text { text } => said += &text,
                    // Its arguments may lack their end.
                    ResponseBlock::ToolUse(call) if is_cut => next.push(failed(&call.id, CUT_OFF)),
                    // One after another, since a click may need the typing before it.
                    ResponseBlock::ToolUse(call) => next.push(tools.call(call).await?),
                    ResponseBlock::Other => {}
                }
            }
            if !next.is_empty() {
                said.clear();
            } else if is_cut {
                next.push(text(CUT_OFF));
            } else {
                return Ok(said);
            }
        }
    }
}

#[async_trait]
impl Agent for Anthropic {
    async fn version(&self) -> Result<Option<String>> {
        Ok(Some(format!("Messages API {VERSION}")))
    }

    async fn login(&self) -> Result<String> {
        login(&self.model)
    }

    async fn attempt(&self, assignment: &Assignment) -> Result<Attempt> {
        let workspace = Workspace::create()?;
        let mut api = ApiSession::open(&self.model, assignment)?;
        let (mut tools, mut answer) = (None, None);
        let work = async {
            let tools = tools.insert(Tools::attach(assignment, &workspace).await?);
            answer = Some(self.converse(assignment, tools, &mut api).await?);
            Ok(())
        };
        let ending = in_time(assignment, work).await;
        if let Some(tools) = tools {
            tools.shut_down().await;
        }
        let (ending, bill) = api.close(ending)?;
        let answer = answer.filter(|answer| !answer.trim().is_empty());
        Ok(Attempt { ending, answer, bill: Some(bill) })
    }
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// The API refuses a text block that is blank, also one that it wrote itself.
fn is_blank(block: &Value) -> bool {
    block["text"].as_str().is_some_and(|text| text.trim().is_empty())
}

/// A response as a message of the conversation. Reasoning must go back as it came.
fn sent_back(response: &Value) -> Option<Value> {
    let blocks = response["content"].as_array()?.iter();
    let content: Vec<_> = blocks.filter(|block| !is_blank(block)).collect();
    (!content.is_empty()).then(|| json!({"role": "assistant", "content": content}))
}

fn marked(mut block: Value) -> Value {
    block["cache_control"] = json!({"type": "ephemeral"});
    block
}

/// Marks the end of the prompt, to write it to the cache, and the end of the prompt before, to
/// read that: the API looks back only twenty blocks from a mark, and one turn may add more.
fn with_breakpoints(mut messages: Vec<Value>) -> Vec<Value> {
    let ours = messages.iter_mut().rev().filter(|message| message["role"] == "user");
    for last in ours.take(2).filter_map(|message| message["content"].as_array_mut()?.last_mut()) {
        *last = marked(last.take());
    }
    messages
}
