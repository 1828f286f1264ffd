//! A stand-in for the Anthropic, OpenAI and Gemini APIs, on loopback. It bills by counting each
//! request that it receives and keeps what it issued, so a test knows the true figures. What it
//! answers is up to a script, which sees only what the agent really sent. It refuses what the real
//! ones refuse, and a test in which it had to fails.

mod anthropic;
mod billing;
mod gemini;
mod openai;
mod rules;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

pub(crate) use billing::Usage;
use billing::{Cache, Kind, Part};

/// A real API takes a moment between a response's last block and its usage, and both agents start
/// their tools in that moment.
const BEFORE_USAGE: Duration = Duration::from_millis(150);

/// What Codex's own search tool finds.
pub(crate) const FOUND: &str = "The notes say that the door code is 4817.";

/// What the model does with a request.
#[derive(Debug, Clone)]
pub(crate) enum Reply {
    Say(String),
    /// Calls these tools of our server, with these arguments, all at once. One of the agent's own
    /// is `<namespace>__<tool>`, where the namespace may be empty.
    Call(Vec<(String, Value)>),
    /// Runs this JavaScript in Codex's code mode.
    Script(String),
    /// Runs the provider's own search once, and says this.
    Search(String),
    /// Begins a response and never ends it.
    Stall,
    /// Fails with this HTTP status.
    Refuse(u16),
    /// Fails with a 429 that asks for a wait of so many seconds.
    Busy(u64),
    /// Fails with this HTTP status and this `error` object.
    Error(u16, Value),
    /// This response, with this stop reason in place of the usual one.
    Stop(&'static str, Box<Reply>),
}

impl Reply {
    /// This response, ended by the output limit.
    pub(crate) fn cut(self) -> Self {
        Self::Stop("max_tokens", self.into())
    }

    pub(crate) fn call(tool: &str, arguments: Value) -> Self {
        Self::Call(vec![(tool.to_owned(), arguments)])
    }
}

/// A request, as the model sees it.
#[derive(Debug, Clone)]
pub(crate) struct Prompt {
    pub model: String,
    /// The tools on offer; those of an MCP server are `mcp__<server>__<tool>`.
    pub tools: Vec<Tool>,
    parts: Vec<Part>,
}

#[derive(Debug, Clone)]
pub(crate) struct Tool {
    pub name: String,
    pub schema: Value,
}

impl Prompt {
    /// The user's last message.
    pub(crate) fn task(&self) -> &str {
        let last = self.parts.iter().rfind(|part| part.kind == Kind::User);
        &last.expect("a request has a user message").text
    }

    /// Every block of the user's messages.
    pub(crate) fn user_blocks(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter(|part| part.kind == Kind::User).map(|part| part.text.as_str())
    }

    /// Each tool result in the prompt: its call's id, and its text.
    pub(crate) fn results(&self) -> Vec<(&str, &str)> {
        let results = self.parts.iter().filter_map(|part| match &part.kind {
            Kind::Result { call } => Some((call.as_str(), part.text.as_str())),
            _ => None,
        });
        results.collect()
    }

    pub(crate) fn ends_with_result(&self) -> bool {
        self.parts.last().is_some_and(|part| matches!(part.kind, Kind::Result { .. }))
    }

    pub(crate) fn text(&self) -> String {
        self.parts.iter().map(|part| part.text.as_str()).collect()
    }

    /// Whether `text` is anywhere in the prompt.
    pub(crate) fn contains(&self, text: &str) -> bool {
        self.parts.iter().any(|part| part.text.contains(text))
    }
}

/// A request and what was issued for it.
#[derive(Debug, Clone)]
pub(crate) struct Exchange {
    pub prompt: Prompt,
    pub body: Value,
    pub at: Instant,
    /// The key or token that the request came with.
    pub credential: String,
    /// `None` unless the response was sent to its end.
    pub usage: Option<Usage>,
    /// The ids of the calls in the response.
    pub calls: Vec<String>,
}

/// A block of a response.
enum Block {
    Text(String),
    Call { id: String, tool: String, arguments: Value },
    Script { id: String, code: String },
    Search { id: String },
}

/// A tool's namespace and its own name.
fn qualified(tool: &str) -> (&str, &str) {
    tool.rsplit_once("__").unwrap_or(("mcp__bench", tool))
}

/// How one vendor's API spells requests and responses.
trait Dialect {
    /// Why the real API would refuse this request, if it would.
    const CHECK: fn(&Value) -> Result<(), String>;
    /// The response that these events spell out, for a client that does not stream.
    const WHOLE: fn(&[Value]) -> String = anthropic::whole;

    fn prompt(body: &Value) -> Prompt;

    /// Changes the event that has a response's final usage.
    fn stop(event: &mut Value, reason: &str);

    /// The server-sent events of a response: those before its final usage, and the rest.
    fn events(id: &str, body: &Value, blocks: &[Block], usage: Usage) -> [Vec<Value>; 2];
}

type Script = Box<dyn Fn(&Prompt) -> Reply + Send + Sync>;

struct Provider {
    script: Script,
    /// It numbers the calls of each response from 0, as some gateways do.
    numbers_afresh: AtomicBool,
    cache: Mutex<Cache>,
    exchanges: Mutex<Vec<Exchange>>,
    broken_rules: Mutex<Vec<String>>,
}

/// A running stand-in, which stops when dropped.
pub(crate) struct Api {
    pub url: String,
    provider: Arc<Provider>,
    _runtime: tokio::runtime::Runtime,
}

impl Api {
    pub(crate) fn start(script: impl Fn(&Prompt) -> Reply + Send + Sync + 'static) -> Self {
        let (numbers_afresh, cache, exchanges, broken_rules) = Default::default();
        let provider = Arc::new(Provider {
            script: Box::new(script),
            numbers_afresh,
            cache,
            exchanges,
            broken_rules,
        });
        let routes = Router::new()
            .route("/v1/messages", post(respond::<anthropic::Messages>))
            .route("/v1/responses", post(respond::<openai::Responses>))
            .route("/v1beta/models/{address}", post(gemini::respond))
            .route("/v1/alpha/search", post(async || Json(json!({"output": FOUND}))))
            .layer(DefaultBodyLimit::max(32 << 20))
            .with_state(provider.clone());
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(async { axum::serve(listener, routes).await });
        Self { url, provider, _runtime: runtime }
    }

    pub(crate) fn number_calls_afresh(&self) {
        self.provider.numbers_afresh.store(true, Ordering::Relaxed);
    }

    /// Every request so far, answered or not.
    pub(crate) fn exchanges(&self) -> Vec<Exchange> {
        self.provider.exchanges.lock().unwrap().clone()
    }

    /// For each call, the tokens of its result in the first request that carried it, and in all.
    pub(crate) fn billed_by_call(&self) -> BTreeMap<String, [u64; 2]> {
        let mut calls = BTreeMap::new();
        for exchange in self.exchanges().iter().filter(|exchange| exchange.usage.is_some()) {
            for (call, text) in exchange.prompt.results() {
                let tokens = billing::tokens(text);
                calls.entry(call.to_owned()).or_insert([tokens, 0])[1] += tokens;
            }
        }
        calls
    }

    /// The sum over all completed responses.
    pub(crate) fn issued(&self) -> Usage {
        self.exchanges().iter().filter_map(|exchange| exchange.usage).sum()
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        let broken = self.provider.broken_rules.lock().unwrap();
        assert!(broken.is_empty() || std::thread::panicking(), "the real API refuses: {broken:?}");
    }
}

async fn respond<D: Dialect>(
    State(provider): State<Arc<Provider>>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    if let Err(message) = D::CHECK(&body) {
        provider.broken_rules.lock().unwrap().push(message.clone());
        return failure(400, json!({"type": "invalid_request_error", "message": message}));
    }
    let prompt = D::prompt(&body);
    let streams = body["stream"] == true;
    let reply = (provider.script)(&prompt);
    let mut exchanges = provider.exchanges.lock().unwrap();
    let number = exchanges.len();
    let credential = credential(&headers);
    exchanges.push(Exchange {
        prompt: prompt.clone(),
        body: body.clone(),
        at: Instant::now(),
        credential,
        usage: None,
        calls: Vec::new(),
    });

    let (reply, stop_reason) = match reply {
        Reply::Stop(reason, reply) => (*reply, Some(reason)),
        reply => (reply, None),
    };
    let stalls = matches!(reply, Reply::Stall);
    let blocks = match reply {
        Reply::Refuse(status) => return refusal(status),
        Reply::Busy(seconds) => {
            return ([(header::RETRY_AFTER, seconds.to_string())], refusal(429)).into_response();
        }
        Reply::Error(status, error) => return failure(status, error),
        Reply::Stop(..) => panic!("a response stops once"),
        Reply::Stall => vec![Block::Text("Let me see.".into())],
        Reply::Say(text) => vec![Block::Text(text)],
        Reply::Search(text) => {
            vec![Block::Search { id: format!("search_{number}") }, Block::Text(text)]
        }
        Reply::Script(code) => vec![Block::Script { id: format!("call_{number}_0"), code }],
        Reply::Call(calls) => {
            let block = |((tool, arguments), place): (_, u32)| {
                let id = if provider.numbers_afresh.load(Ordering::Relaxed) {
                    format!("call_{place}")
                } else {
                    format!("call_{number}_{place}")
                };
                exchanges[number].calls.push(id.clone());
                Block::Call { id, tool, arguments }
            };
            calls.into_iter().zip(0..).map(block).collect()
        }
    };
    drop(exchanges);

    let usage = provider.cache.lock().unwrap().bill(&prompt, &blocks);
    let [start, mut end] = D::events(&format!("resp_{number}"), &body, &blocks, usage);
    if let Some(reason) = stop_reason {
        D::stop(&mut end[0], reason);
    }
    let end = async move {
        if stalls {
            std::future::pending::<()>().await;
        }
        tokio::time::sleep(BEFORE_USAGE).await;
        provider.exchanges.lock().unwrap()[number].usage = Some(usage);
        end
    };
    if !streams {
        let body = async move { Ok::<_, Infallible>(D::WHOLE(&[start, end.await].concat())) };
        let body = Body::from_stream(stream::once(body));
        return ([(header::CONTENT_TYPE, "application/json")], body).into_response();
    }
    let chunks = stream::iter([start]).chain(stream::once(end)).map(|events| {
        let event = |data: &Value| match data["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {data}\n\n"),
            None => format!("data: {data}\n\n"),
        };
        Ok::<String, Infallible>(events.iter().map(event).collect())
    });
    let headers =
        [("content-type", "text/event-stream".into()), ("request-id", format!("req_{number}"))];
    (headers, Body::from_stream(chunks)).into_response()
}

fn credential(headers: &HeaderMap) -> String {
    let value = headers.get("x-api-key").or(headers.get(header::AUTHORIZATION));
    value.map_or("", |value| value.to_str().unwrap()).trim_start_matches("Bearer ").to_owned()
}

fn refusal(status: u16) -> Response {
    let kind = if status == 401 { "authentication_error" } else { "api_error" };
    failure(status, json!({"type": kind, "message": "the stand-in refuses"}))
}

fn failure(status: u16, error: Value) -> Response {
    let body = json!({"type": "error", "error": error});
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a string or of a list of blocks. Whatever is not text stands as its JSON.
fn text(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks.iter().map(text).collect::<Vec<_>>().join("\n"),
        block => block["text"].as_str().map_or_else(|| block.to_string(), str::to_owned),
    }
}
