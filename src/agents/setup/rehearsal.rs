//! Seeing a client's first request without paying for it.
//!
//! What a client reads of a project depends on its version, its settings and the other files there.
//! So we do not guess: we point it at a listener on loopback, which keeps the request and refuses it.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::agents::Ending;
use base::tokens::Provider;
use results::trials::Opening;

const REFUSAL: &str = "this was only a rehearsal";

pub(crate) struct Listener {
    pub url: String,
    request: Arc<OnceLock<Value>>,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

pub(crate) struct FirstRequest {
    /// All of it but the tools' definitions.
    pub text: String,
    pub opening: Opening,
    pub model: String,
}

impl Listener {
    pub(crate) async fn start() -> Result<Self> {
        let request = Arc::<OnceLock<Value>>::default();
        let kept = request.clone();
        let refuse = post(async move |Json(body): Json<Value>| {
            let _ = kept.set(body);
            let error = json!({"type": "invalid_request_error", "message": REFUSAL});
            (StatusCode::BAD_REQUEST, Json(json!({"type": "error", "error": error})))
        });
        let routes =
            Router::new().route("/v1/messages", refuse.clone()).route("/v1/responses", refuse);
        let routes = routes.layer(DefaultBodyLimit::disable());
        let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", socket.local_addr()?);
        let serving = tokio::spawn(axum::serve(socket, routes).into_future());
        Ok(Self { url, request, _serving: AbortOnDropHandle::new(serving) })
    }

    /// The request, if the client came as far as our refusal. Otherwise why it did not.
    pub(crate) fn request(&self, ending: Ending) -> Result<FirstRequest, String> {
        match (self.request.get(), ending) {
            (Some(body), Ending::Invalid(why)) if why.contains(REFUSAL) => {
                Ok(FirstRequest::of(body))
            }
            (_, Ending::Invalid(why) | Ending::Fatal(why)) => Err(why),
            _ => Err("the client did not send its first request to our address, so the change \
                      could not be checked"
                .into()),
        }
    }
}

impl FirstRequest {
    fn of(body: &Value) -> Self {
        let (mut text, mut tools) = (String::new(), String::new());
        divide(body, &mut text, &mut tools);
        let model = body["model"].as_str().unwrap_or_default().to_owned();
        let tokenizer = Provider::of_model(&model).tokenizer;
        let [definitions, instructions] = [&tools, &text].map(|part| tokenizer.count(part));
        Self { text, model, opening: Opening { definitions, instructions } }
    }
}

/// Both APIs have the definitions in lists named `tools`. One that is deferred is not in the prompt.
fn divide(value: &Value, text: &mut String, tools: &mut String) {
    match value {
        Value::String(words) => {
            for line in words.lines() {
                // All that a prompt has of a deferred tool is a line with its name.
                let part = if line.starts_with("mcp__") { &mut *tools } else { &mut *text };
                part.extend([line, "\n"]);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| divide(item, text, tools)),
        Value::Object(fields) => {
            let offered = value["tools"].as_array().into_iter().flatten();
            tools.extend(offered.filter(|it| it["defer_loading"] != true).map(Value::to_string));
            let holds_text = |key: &str| {
                ["system", "instructions", "messages", "input", "content", "text"].contains(&key)
            };
            let parts = fields.iter().filter(|(key, _)| holds_text(key));
            parts.for_each(|(_, part)| divide(part, text, tools));
        }
        _ => {}
    }
}
