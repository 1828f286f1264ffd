//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Block, Dialect, Kind, Part, Prompt, Tool, Usage, list, qualified, text};

pub(super) struct Messages;

impl Dialect for Messages {
    const CHECK: fn(&Value) -> Result<(), String> = super::rules::messages;

    fn stop(event: &mut Value, reason: &str) {
        event["delta"]["stop_reason"] = reason.into();
    }

    fn prompt(body: &Value) -> Prompt {
        let tools: Vec<_> = list(&body["tools"]).iter().collect();
        let definition = |tool: &&Value| {
            json!([tool["name"], tool["description"], tool["input_schema"]]).to_string()
        };
        let system = tools.iter().map(definition).chain(blocks(&body["system"]).iter().map(text));
        let mut parts: Vec<_> = system.map(|text| Part { kind: Kind::System, text }).collect();
        for message in list(&body["messages"]) {
            let content = blocks(&message["content"]);
            parts.extend(content.iter().map(|block| part(&message["role"], block)));
        }
        let tool =
            |tool: &Value| Tool { name: text(&tool["name"]), schema: tool["input_schema"].clone() };
        Prompt { model: text(&body["model"]), tools: tools.into_iter().map(tool).collect(), parts }
    }

    fn events(id: &str, body: &Value, blocks: &[Block], usage: Usage) -> [Vec<Value>; 2] {
        let model = &body["model"];
        // Unless an hour is asked for, some of each lifetime, so that tests tell the prices apart.
        // Only Anthropic's models have two.
        let has_two = model.as_str().is_some_and(|name| name.contains("claude"));
        let unasked = if has_two { usage.cache_write / 3 } else { 0 };
        let is_asked = list(&body["system"]).iter().any(|it| it["cache_control"]["ttl"] == "1h");
        let for_an_hour = if is_asked { usage.cache_write } else { unasked };
        let mut start = vec![json!({"type": "message_start", "message": {
            "id": id, "type": "message", "role": "assistant", "model": model, "content": [],
            "stop_reason": null,
            "usage": {
                "input_tokens": usage.input,
                "cache_read_input_tokens": usage.cache_read,
                "cache_creation_input_tokens": usage.cache_write,
                "cache_creation": {
                    "ephemeral_5m_input_tokens": usage.cache_write - for_an_hour,
                    "ephemeral_1h_input_tokens": for_an_hour,
                },
                "output_tokens": 1,
            },
        }})];
        let mut stop_reason = "end_turn";
        for (index, block) in blocks.iter().enumerate() {
            let (empty, delta) = match block {
                Block::Text(text) => (
                    json!({"type": "text", "text": ""}),
                    json!({"type": "text_delta", "text": text}),
                ),
                Block::Script { .. } => panic!("only Codex runs scripts"),
                Block::Search { id } => (
                    json!({"type": "server_tool_use", "id": id, "name": "web_search", "input": {}}),
                    json!({"type": "input_json_delta", "partial_json": "{}"}),
                ),
                Block::Call { id, tool, arguments } => {
                    stop_reason = "tool_use";
                    let name = match qualified(tool) {
                        ("", name) => name.to_owned(),
                        (namespace, name) => format!("{namespace}__{name}"),
                    };
                    (
                        json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                        json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
                    )
                }
            };
            start.extend([
                json!({"type": "content_block_start", "index": index, "content_block": empty}),
                json!({"type": "content_block_delta", "index": index, "delta": delta}),
                json!({"type": "content_block_stop", "index": index}),
            ]);
        }
        let (delta, mut usage) =
            (json!({"stop_reason": stop_reason}), json!({"output_tokens": usage.output}));
        if let [Block::Search { id }, ..] = blocks {
            let found = json!([{"type": "web_search_result", "title": "Notes", "url": "https://a.example/"}]);
            let block =
                json!({"type": "web_search_tool_result", "tool_use_id": id, "content": found});
            start.extend([
                json!({"type": "content_block_start", "index": blocks.len(), "content_block": block}),
                json!({"type": "content_block_stop", "index": blocks.len()}),
            ]);
            usage["server_tool_use"] = json!({"web_search_requests": 1});
        }
        let end = json!({"type": "message_delta", "delta": delta, "usage": usage});
        [start, vec![end, json!({"type": "message_stop"})]]
    }
}

/// The message that these events spell out, as a client that does not stream gets it.
pub(super) fn whole(events: &[Value]) -> String {
    let mut message = events[0]["message"].clone();
    let mut content: Vec<Value> = Vec::new();
    for event in events {
        let delta = &event["delta"];
        match (text(&event["type"]).as_str(), content.last_mut()) {
            ("content_block_start", _) => content.push(event["content_block"].clone()),
            ("content_block_delta", Some(block)) => match delta["partial_json"].as_str() {
                Some(json) => block["input"] = serde_json::from_str(json).unwrap(),
                None => block["text"] = delta["text"].clone(),
            },
            ("message_delta", _) => {
                message["stop_reason"] = delta["stop_reason"].clone();
                message["usage"]["output_tokens"] = event["usage"]["output_tokens"].clone();
            }
            _ => {}
        }
    }
    message["content"] = content.into();
    message.to_string()
}

/// A string stands for one block.
fn blocks(content: &Value) -> &[Value] {
    if content.is_string() { std::slice::from_ref(content) } else { list(content) }
}

fn part(role: &Value, block: &Value) -> Part {
    let (kind, content) = match (role.as_str(), block["type"].as_str()) {
        (_, Some("tool_use")) => return Part::call(&text(&block["name"]), &block["input"]),
        (_, Some("tool_result")) => {
            (Kind::Result { call: text(&block["tool_use_id"]) }, &block["content"])
        }
        (Some("user"), _) => (Kind::User, block),
        (Some("assistant"), _) => (Kind::Model, block),
        _ => (Kind::System, block),
    };
    Part { kind, text: text(content) }
}
