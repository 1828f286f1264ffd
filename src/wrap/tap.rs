//! Reads the messages that pass through the relay, and writes the ledger lines that they call for.

use std::collections::HashMap;
use std::time::Instant;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::meter::ledger::{LedgerCall, LedgerLine, Metrics, Purpose, millis};
use crate::meter::{Meter, Outcome, Verdict, call_id, judge};
use crate::net::address;
use crate::notation::Format;
use crate::sys::Appender;
use crate::text::without_surrogates;
use crate::tokens::Tokenizer;

/// A longer result is no block page, and is not searched for the signs of one.
const LONGEST_BLOCK_PAGE: usize = 32_000;

pub(crate) struct Tap {
    /// `None` if it could not be opened: the relay matters more.
    ledger: Option<Appender>,
    tokenizer: Option<Tokenizer>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The user's name for the server, or else its own.
    name: Option<String>,
    program: String,
    client: Option<String>,
    /// The client's open requests, by JSON-RPC id.
    pending: HashMap<String, PendingRequest>,
    warned: bool,
}

enum PendingRequest {
    Handshake,
    List,
    Call(PendingCall),
}

struct PendingCall {
    id: String,
    tool: String,
    url: Option<String>,
    started: Instant,
}

#[derive(Deserialize)]
struct FromClient {
    id: Option<Value>,
    method: Option<String>,
    #[serde(default)]
    params: Params,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    name: Value,
    arguments: Option<Arguments>,
    #[serde(rename = "_meta")]
    meta: Option<Map<String, Value>>,
    client_info: Value,
    request_id: Option<Value>,
}

/// No other argument is kept: it could be a typed password.
#[derive(Deserialize)]
struct Arguments {
    url: Option<Value>,
}

#[derive(Deserialize)]
struct FromServer {
    id: Option<Value>,
    method: Option<serde::de::IgnoredAny>,
    result: Option<RelayedResult>,
    error: Option<Value>,
}

/// Untyped, since a field of one kind of result may mean anything in another.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RelayedResult {
    content: Value,
    structured_content: Option<Value>,
    is_error: Value,
    tools: Value,
    server_info: Value,
    #[serde(rename = "_meta")]
    meta: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Definition {
    name: String,
    description: Option<String>,
    #[serde(default)]
    input_schema: Map<String, Value>,
}

impl Tap {
    /// `program` names the server until it names itself, unless the user gave a `name`.
    pub(crate) fn new(
        ledger: Option<Appender>,
        tokenizer: Option<Tokenizer>,
        name: Option<String>,
        program: String,
    ) -> Self {
        Self { ledger, tokenizer, state: Mutex::new(State { name, program, ..State::default() }) }
    }

    pub(super) fn has_pending(&self) -> bool {
        !self.state.lock().pending.is_empty()
    }

    pub(super) fn client_sent(&self, line: &[u8]) {
        for FromClient { id, method, params } in messages(line) {
            let meta = params.meta.unwrap_or_default();
            let client =
                meta.get("io.modelcontextprotocol/clientInfo").unwrap_or(&params.client_info);
            if let Some(name) = client["name"].as_str() {
                self.state.lock().client = Some(name.to_owned());
            }
            let (id, request) = match (id, method.as_deref().unwrap_or_default()) {
                (Some(id), "initialize" | "server/discover") => (id, PendingRequest::Handshake),
                (Some(id), "tools/list") => (id, PendingRequest::List),
                (Some(id), "tools/call") => {
                    let url = params
                        .arguments
                        .and_then(|arguments| address::for_ledger(arguments.url?.as_str()?));
                    let plain = || id.as_str().map_or_else(|| id.to_string(), str::to_owned);
                    let tool = params.name.as_str().unwrap_or_default().to_owned();
                    let begun = PendingCall {
                        id: call_id(&meta).unwrap_or_else(plain),
                        tool,
                        url,
                        started: Instant::now(),
                    };
                    (id, PendingRequest::Call(begun))
                }
                (None, "notifications/cancelled") => {
                    if let Some(PendingRequest::Call(begun)) = self.take(params.request_id) {
                        self.failed(begun, "cancelled by the client", &[]);
                    }
                    continue;
                }
                _ => continue,
            };
            self.state.lock().pending.insert(id.to_string(), request);
        }
    }

    pub(super) fn server_sent(&self, line: &[u8]) {
        let mended;
        let mut replies = messages::<FromServer>(line);
        if replies.is_empty() {
            mended = without_surrogates(line);
            replies = messages(&mended);
        }
        // The server's own requests have ids too, from a series of their own.
        for reply in replies.into_iter().filter(|message| message.method.is_none()) {
            let answer = reply.result.unwrap_or_default();
            match (self.take(reply.id), reply.error) {
                (Some(PendingRequest::Handshake), None) => {
                    let info = answer
                        .meta
                        .get("io.modelcontextprotocol/serverInfo")
                        .unwrap_or(&answer.server_info);
                    let mut state = self.state.lock();
                    state.name = state.name.take().or(info["name"].as_str().map(str::to_owned));
                }
                (Some(PendingRequest::List), None) => {
                    let tools = Vec::<Definition>::deserialize(answer.tools).unwrap_or_default();
                    let tools = tools.iter().map(|tool| {
                        (tool.name.as_str(), tool.description.as_deref(), &tool.input_schema)
                    });
                    self.append(|meter, name| meter.definitions(name, tools));
                }
                (Some(PendingRequest::Call(begun)), None) => self.answered(begun, &answer),
                (Some(PendingRequest::Call(begun)), Some(error)) => {
                    let reason = format!("JSON-RPC error {}", error["code"].as_i64().unwrap_or(0));
                    self.failed(begun, &reason, &[error["message"].as_str().unwrap_or_default()]);
                }
                _ => {}
            }
        }
    }

    /// Records the calls that the server never answered.
    pub(super) fn finish(&self) {
        let pending = std::mem::take(&mut self.state.lock().pending);
        for request in pending.into_values() {
            if let PendingRequest::Call(begun) = request {
                self.failed(begun, "the server ended without an answer", &[]);
            }
        }
    }

    fn answered(&self, begun: PendingCall, answer: &RelayedResult) {
        let failed = answer.is_error == true;
        let blocks = || answer.content.as_array().into_iter().flatten();
        // Both clients give the model the structured result, compacted, in place of the text.
        let structured = match &answer.structured_content {
            Some(json) if !failed => Some(json.to_string()),
            _ => None,
        };
        let texts: Vec<&str> = match &structured {
            Some(json) => vec![json],
            None => blocks().map(block_text).collect(),
        };
        let images: Vec<&str> = blocks()
            .filter(|block| block["type"] == "image")
            .filter_map(|block| block["data"].as_str())
            .collect();
        let page = texts.first().filter(|text| {
            begun.url.is_some() && images.is_empty() && text.len() <= LONGEST_BLOCK_PAGE
        });
        // Playwright MCP, the commonest wrapped server, names a failing status in this way.
        let status =
            page.and_then(|text| text.split_once("\n- HTTP status: ")?.1.get(..3)?.parse().ok());
        let judged = page.map(|text| judge(text, Format::Source, status));
        let verdict = match judged.filter(|verdict| {
            verdict.outcome != Outcome::Ok && (!failed || verdict.outcome != Outcome::Empty)
        }) {
            Some(verdict) => verdict,
            None if failed => Verdict::new(Outcome::Error, "the tool reported an error"),
            None => Verdict::OK,
        };
        self.record(begun, verdict, status, &texts, &images);
    }

    fn failed(&self, begun: PendingCall, reason: &str, texts: &[&str]) {
        self.record(begun, Verdict::new(Outcome::Error, reason), None, texts, &[]);
    }

    fn record(
        &self,
        begun: PendingCall,
        verdict: Verdict,
        status: Option<u16>,
        texts: &[&str],
        images: &[&str],
    ) {
        let call = LedgerCall {
            id: begun.id,
            tool: begun.tool,
            purpose: if begun.url.is_some() { Purpose::Page } else { Purpose::Other },
            url: begun.url,
            outcome: verdict.outcome,
            reason: verdict.reason,
            status,
            ms: millis(begun.started.elapsed()),
            part: None,
            images: None,
            metrics: Metrics::default(),
        };
        self.append(|meter, name| meter.call(name, call, texts, images));
    }

    fn append(&self, line: impl FnOnce(&Meter, &str) -> LedgerLine) {
        let Some(ledger) = &self.ledger else { return };
        let (client, name) = {
            let state = self.state.lock();
            (state.client.clone(), state.name.clone().unwrap_or_else(|| state.program.clone()))
        };
        if let Err(error) =
            ledger.append(&line(&Meter::for_client(client).with(self.tokenizer), &name))
            && !std::mem::replace(&mut self.state.lock().warned, true)
        {
            tracing::warn!("calls are relayed but not recorded: {error:#}");
        }
    }

    fn take(&self, id: Option<Value>) -> Option<PendingRequest> {
        self.state.lock().pending.remove(&id?.to_string())
    }
}

/// What a client shows the model of a text, an embedded resource or a link to one.
pub(crate) fn block_text(block: &Value) -> &str {
    let block = block.get("resource").unwrap_or(block);
    block["text"].as_str().or(block["uri"].as_str()).unwrap_or_default()
}

/// The message on a line, or those of a batch. A line that is neither is only passed on.
fn messages<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Vec<T> {
    if line.trim_ascii_start().starts_with(b"[") {
        serde_json::from_slice(line).unwrap_or_default()
    } else {
        serde_json::from_slice(line).into_iter().collect()
    }
}
