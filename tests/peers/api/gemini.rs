//! Google's Gemini API.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{Block, Dialect, Kind, Part, Prompt, Provider, Tool, Usage, list, qualified, text};

struct Contents;

/// Its address is `<model>:<method>`, where the others have both in the body.
pub(super) async fn respond(
    provider: State<Arc<Provider>>,
    Path(address): Path<String>,
    headers: HeaderMap,
    Json(mut body): Json<Value>,
) -> Response {
    let Some((model, method @ ("generateContent" | "streamGenerateContent"))) =
        address.split_once(':')
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    body["model"] = model.into();
    body["stream"] = method.starts_with("stream").into();
    super::respond::<Contents>(provider, headers, Json(body)).await
}

impl Dialect for Contents {
    const CHECK: fn(&Value) -> Result<(), String> = super::rules::contents;
    const WHOLE: fn(&[Value]) -> String = |events| events[0].to_string();

    fn stop(event: &mut Value, reason: &str) {
        event["candidates"][0]["finishReason"] = reason.to_uppercase().into();
    }

    fn prompt(body: &Value) -> Prompt {
        let tools = || list(&body["tools"]).iter().flat_map(|it| list(&it["functionDeclarations"]));
        let system = tools().chain(list(&body["systemInstruction"]["parts"]));
        let mut parts =
            Vec::from_iter(system.map(|it| Part { kind: Kind::System, text: text(it) }));
        for content in list(&body["contents"]) {
            parts.extend(list(&content["parts"]).iter().map(|it| part(&content["role"], it)));
        }
        let tool = |it: &Value| Tool {
            name: text(&it["name"]),
            schema: it["parametersJsonSchema"].clone(),
        };
        Prompt { model: text(&body["model"]), tools: tools().map(tool).collect(), parts }
    }

    fn events(id: &str, body: &Value, blocks: &[Block], usage: Usage) -> [Vec<Value>; 2] {
        let parts = blocks.iter().map(|block| match block {
            Block::Text(text) => json!({"text": text}),
            Block::Call { id, tool, arguments } => json!({
                "functionCall": {"id": id, "name": qualified(tool).1, "args": arguments},
                "thoughtSignature": "c2ln",
            }),
            Block::Script { .. } | Block::Search { .. } => panic!("Gemini only talks and calls"),
        });
        // What it writes to its cache is plain input.
        let prompt = usage.input + usage.cache_read + usage.cache_write;
        let content = json!({"role": "model", "parts": Value::from_iter(parts)});
        let response = json!({
            "responseId": id,
            "modelVersion": body["model"],
            "candidates": [{"content": content, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": prompt,
                "cachedContentTokenCount": usage.cache_read,
                "candidatesTokenCount": usage.output,
                "totalTokenCount": prompt + usage.output,
            },
        });
        [Vec::new(), vec![response]]
    }
}

fn part(role: &Value, part: &Value) -> Part {
    if let Some(call) = part.get("functionCall") {
        return Part::call(&text(&call["name"]), &call["args"]);
    }
    if let Some(result) = part.get("functionResponse") {
        let response = &result["response"];
        let content = response.get("output").or(response.get("error")).unwrap_or(response);
        return Part { kind: Kind::Result { call: text(&result["id"]) }, text: text(content) };
    }
    Part { kind: if role == "model" { Kind::Model } else { Kind::User }, text: text(part) }
}
