//! `wrap --url`: stdio to the client, streamable HTTP to the server.
//!
//! Each line from the client is one POST, and each message in its answer is one line back. As with
//! a stdio server, messages pass as they are, so the two sides agree on the protocol by themselves.

mod endpoint;
mod headers;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, Write};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::StreamExt;
use futures::future::OptionFuture;
use parking_lot::Mutex;
use reqwest::{Response, StatusCode};
use serde_json::{Value, json};
use sse_stream::SseStream;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::tap::Tap;
use super::{GRACE, Recorder};
use base::text::without_surrogates;
use net::root_cause;
use sys::{parent_id, termination};

pub use endpoint::Endpoint;

const METHOD_NOT_FOUND: i64 = -32601;
const INTERNAL_ERROR: i64 = -32603;
/// The errors that only a server of protocol 2026-07-28 gives.
const NEWER_ERRORS: std::ops::RangeInclusive<i64> = -32029..=-32020;
const BEFORE_RECONNECTING: Duration = Duration::from_secs(1);

struct Bridge {
    endpoint: Endpoint,
    tap: Tap,
    to_client: Mutex<File>,
    /// The server has answered something. Until then a failure ends the relay, as the failure of a
    /// stdio server to start would.
    is_connected: AtomicBool,
}

/// A line from the client.
struct Message {
    line: Vec<u8>,
    json: Value,
}

impl Message {
    fn new(line: Vec<u8>) -> Self {
        Self { json: parsed(&line), line }
    }

    fn method(&self) -> &str {
        self.json["method"].as_str().unwrap_or_default()
    }

    /// `None` unless it awaits an answer.
    fn id(&self) -> Option<&Value> {
        self.json.get("method").and(self.json.get("id"))
    }
}

fn parsed(json: &[u8]) -> Value {
    serde_json::from_slice(&without_surrogates(json)).unwrap_or_default()
}

pub async fn relay_to(endpoint: Endpoint, recorder: Recorder) -> Result<()> {
    let (tap, to_client) = (Tap::new(recorder), Mutex::new(sys::unbuffered_stdout()?));
    let bridge = Arc::new(Bridge { endpoint, tap, to_client, is_connected: false.into() });
    let ended = tokio::select! {
        ended = bridge.clone().relay() => ended,
        _ = termination()? => Ok(()),
    };
    bridge.tap.finish();
    let _ = timeout(GRACE, bridge.endpoint.end_session()).await;
    ended
}

impl Bridge {
    async fn relay(self: Arc<Self>) -> Result<()> {
        let (client, mut lines) = (parent_id(), lines_of_stdin());
        let mut exchanges = JoinSet::<Result<()>>::new();
        // It fires once the last step of a handshake is through.
        let mut handshake = CancellationToken::new();
        handshake.cancel();
        let mut open: HashMap<String, AbortHandle> = HashMap::new();
        loop {
            let line = tokio::select! {
                line = lines.recv() => line,
                Some(ended) = exchanges.join_next() => {
                    ended.unwrap_or(Ok(()))?;
                    open.retain(|_, exchange| !exchange.is_finished());
                    continue;
                }
            };
            let Some(line) = line else { break };
            self.tap.client_sent(&line);
            let (message, bridge) = (Message::new(line), self.clone());
            let id = message.id().map(Value::to_string);
            if message.method() == "notifications/cancelled" {
                let cancelled = open.remove(&message.json["params"]["requestId"].to_string());
                cancelled.inspect(|exchange| exchange.abort());
                // The newer protocol has no such message over HTTP: hanging up says it.
                if !self.endpoint.has_handshake() {
                    continue;
                }
            }
            // Nothing overtakes the handshake, but for a reply that the server may be waiting for.
            let before = (!message.method().is_empty()).then(|| handshake.clone());
            let is_ready = message.method() == "notifications/initialized";
            let holding = (is_ready || message.method() == "initialize").then(|| {
                handshake = CancellationToken::new();
                handshake.clone().drop_guard()
            });
            let exchange = exchanges.spawn(async move {
                OptionFuture::from(before.map(CancellationToken::cancelled_owned)).await;
                bridge.exchange(message).await?;
                drop(holding);
                if is_ready {
                    bridge.listen().await;
                }
                Ok(())
            });
            open.extend(id.zip(Some(exchange)));
        }
        // A client that has closed our input but lives may be waiting for a slow last answer.
        while self.tap.has_pending() && parent_id() == client {
            sleep(Duration::from_millis(20)).await;
        }
        while !self.is_connected.load(Ordering::Relaxed)
            && let Ok(Some(ended)) = timeout(GRACE, exchanges.join_next()).await
        {
            ended.unwrap_or(Ok(()))?;
        }
        Ok(())
    }

    /// Sends a message, and passes on all that comes of it. A request always gets an answer.
    async fn exchange(&self, message: Message) -> Result<()> {
        let Err(error) = self.try_exchange(&message).await else { return Ok(()) };
        self.reject(&message, json!({"code": INTERNAL_ERROR, "message": format!("{error:#}")}));
        if !self.is_connected.load(Ordering::Relaxed) {
            return Err(error);
        }
        tracing::warn!("{error:#}");
        Ok(())
    }

    async fn try_exchange(&self, message: &Message) -> Result<()> {
        let mut response = self.endpoint.post(message).await?;
        let status = response.status();
        if !status.is_success() {
            let error = parsed(&response.bytes().await.unwrap_or_default())["error"].clone();
            return self.refused(message, status, error);
        }
        self.is_connected.store(true, Ordering::Relaxed);
        if message.id().is_none() && !message.json.is_array() {
            return Ok(());
        }
        // A server may close a stream early, and go on with it when asked for what followed.
        let mut last_event = None;
        while !self.pass_on(response, Some(message), &mut last_event).await? {
            let cut_off = || anyhow!("the server ended its reply without an answer");
            let last = last_event.as_deref().ok_or_else(cut_off)?;
            sleep(BEFORE_RECONNECTING).await;
            response = self.endpoint.stream(Some(last)).await.ok_or_else(cut_off)?;
        }
        Ok(())
    }

    /// Takes an HTTP error, and the JSON-RPC `error` in its body if it has one.
    fn refused(&self, message: &Message, status: StatusCode, error: Value) -> Result<()> {
        let code = error["code"].as_i64().filter(|_| !endpoint::wants_login(status));
        let is_older = status.is_client_error()
            && !endpoint::wants_login(status)
            && !code.is_some_and(|code| NEWER_ERRORS.contains(&code));
        if message.method() == "server/discover" && is_older {
            // On this a client goes on with the older handshake.
            self.reject(message, json!({"code": METHOD_NOT_FOUND, "message": "Method not found"}));
        } else if code.is_some() {
            self.reject(message, error);
        } else {
            return Err(self.endpoint.refusal(status));
        }
        Ok(())
    }

    /// In the older protocol, what a server says unasked comes on a stream of its own, if it has one.
    async fn listen(&self) {
        let mut last_event = None;
        while let Some(response) = self.endpoint.stream(last_event.as_deref()).await {
            let _ = self.pass_on(response, None, &mut last_event).await;
            sleep(BEFORE_RECONNECTING).await;
        }
    }

    /// Passes on the messages of a response, and tells whether `asked` needs no further one.
    async fn pass_on(
        &self,
        response: Response,
        asked: Option<&Message>,
        last_event: &mut Option<String>,
    ) -> Result<bool> {
        let is_answer = |reply: &[u8]| {
            let json = parsed(reply);
            let answered =
                asked.filter(|it| json.get("method").is_none() && json.get("id") == it.id());
            answered.inspect(|request| self.endpoint.learn(request, &json["result"]));
            if !json.is_null() {
                self.send(reply);
            }
            answered.is_some()
        };
        let mut is_done = false;
        if headers::is_event_stream(response.headers()) {
            let mut events = pin!(SseStream::from_bytes_stream(response.bytes_stream()));
            while !is_done && let Some(Ok(event)) = events.next().await {
                *last_event = event.id.or(last_event.take());
                is_done = event.data.is_some_and(|data| is_answer(data.as_bytes()));
            }
        } else {
            let body = response.bytes().await;
            is_done = is_answer(&body.map_err(|error| anyhow!(root_cause(&error)))?);
        }
        Ok(is_done || asked.and_then(Message::id).is_none())
    }

    fn reject(&self, message: &Message, error: Value) {
        if let Some(id) = message.id() {
            self.send(json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string().as_bytes());
        }
    }

    /// JSON has line breaks only between its values, where a space does as well.
    fn send(&self, json: &[u8]) {
        let unbroken =
            json.trim_ascii().iter().map(|it| if b"\r\n".contains(it) { b' ' } else { *it });
        let line = Vec::from_iter(unbroken.chain([b'\n']));
        let mut to_client = self.to_client.lock();
        self.tap.server_sent(&line);
        // A client that no longer reads has gone, and our input ends too.
        let _ = to_client.write_all(&line);
    }
}

fn lines_of_stdin() -> mpsc::Receiver<Vec<u8>> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        let all = io::stdin().lock().split(b'\n').map_while(Result::ok);
        all.filter(|line| !line.trim_ascii().is_empty()).try_for_each(|it| sender.blocking_send(it))
    });
    lines
}
