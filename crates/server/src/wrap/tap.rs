//! Reads the messages that pass through the relay, and pairs each call with its final answer.
//!
//! Most calls are answered at once. Two kinds of answer only put the real one off: a task, whose
//! result the client fetches later, and `input_required`, after which it repeats the request. In
//! both cases the call stays open under its first id, and gets one line when its content arrives.

use std::collections::HashMap;
use std::time::Instant;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use super::messages::{Definition, FromClient, FromServer, Params, on_line};
use super::recorder::{CallKind, OpenCall, Recorder};
use crate::meter::call_id;
use base::address;

pub(super) struct Tap {
    recorder: Recorder,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The client's open requests, by JSON-RPC id.
    pending: HashMap<String, PendingRequest>,
    /// By task id.
    tasks: HashMap<String, OpenCall>,
    /// Each with the `requestState` that its repeat will carry.
    awaiting_input: Vec<(Value, OpenCall)>,
    /// The pages so far of a list of tools that goes on.
    listed: Vec<Definition>,
    /// A client may shake hands in both ways, and its model is told once.
    has_instructions: bool,
}

enum PendingRequest {
    Handshake,
    List {
        is_first_page: bool,
    },
    Call(OpenCall),
    /// `tasks/result`, with the task's id. The answer is that of the call.
    TaskResult(String),
    /// `tasks/get` or `tasks/cancel`. The answer is the task's state.
    TaskState(String),
}

impl Tap {
    pub(super) fn new(recorder: Recorder) -> Self {
        Self { recorder, state: Mutex::default() }
    }

    pub(super) fn has_pending(&self) -> bool {
        !self.state.lock().pending.is_empty()
    }

    pub(super) fn client_sent(&self, line: &[u8]) {
        for FromClient { id, method, params } in on_line(line) {
            let params = params.unwrap_or_default();
            let named =
                params.meta.as_ref().and_then(|it| it.get("io.modelcontextprotocol/clientInfo"));
            if let Some(name) = named.unwrap_or(&params.client_info)["name"].as_str() {
                *self.recorder.client.lock() = Some(name.to_owned());
            }
            let method = method.unwrap_or_default();
            if method == "notifications/cancelled"
                && let Some(PendingRequest::Call(call)) = self.take(params.request_id.as_ref())
            {
                self.recorder.unanswered(call, "cancelled by the client");
            }
            let Some(id) = id else { continue };
            let request = match method.as_str() {
                "initialize" | "server/discover" => PendingRequest::Handshake,
                "tools/list" => PendingRequest::List { is_first_page: params.cursor.is_null() },
                "tools/call" => self.open(CallKind::Tool, &id, params),
                "resources/read" => self.open(CallKind::Resource, &id, params),
                "prompts/get" => self.open(CallKind::Prompt, &id, params),
                "tasks/result" => PendingRequest::TaskResult(params.task_id.to_string()),
                "tasks/get" | "tasks/cancel" => {
                    PendingRequest::TaskState(params.task_id.to_string())
                }
                _ => continue,
            };
            self.state.lock().pending.insert(id.to_string(), request);
        }
    }

    /// A new call, or the one that this request repeats with the input that the server wanted.
    fn open(&self, kind: CallKind, id: &Value, params: Params) -> PendingRequest {
        let (tool, url) = match kind {
            CallKind::Resource => ("resources/read", Some(params.uri)),
            _ => (params.name.as_str().unwrap_or_default(), params.arguments.and_then(|it| it.url)),
        };
        let is_repeat = params.input_responses.is_some() || !params.request_state.is_null();
        let waiting = &mut self.state.lock().awaiting_input;
        let is_repeated = |(state, call): &(Value, OpenCall)| {
            is_repeat
                && (state, call.kind, call.tool.as_str()) == (&params.request_state, kind, tool)
        };
        if let Some(place) = waiting.iter().position(is_repeated) {
            return PendingRequest::Call(waiting.remove(place).1);
        }
        let plain = || id.as_str().map_or_else(|| id.to_string(), str::to_owned);
        PendingRequest::Call(OpenCall {
            kind,
            id: params.meta.as_ref().and_then(call_id).unwrap_or_else(plain),
            tool: tool.to_owned(),
            url: url.and_then(|url| address::for_ledger(url.as_str()?)),
            started: Instant::now(),
        })
    }

    pub(super) fn server_sent(&self, line: &[u8]) {
        for FromServer { id, method, params, result, error } in on_line(line) {
            // The server's own requests have ids too, from a series of their own.
            if let Some(method) = method {
                if method.starts_with("notifications/tasks") {
                    self.task_changed(&params["taskId"].to_string(), &params);
                }
                continue;
            }
            match (self.take(id.as_ref()), error) {
                (Some(PendingRequest::Handshake), None) => self.introduced(&result),
                (Some(PendingRequest::List { is_first_page }), None) => {
                    self.listed(&result, is_first_page);
                }
                (Some(PendingRequest::Call(call)), None) => self.answered(call, &result),
                (Some(PendingRequest::Call(call)), Some(error)) => {
                    self.recorder.rejected(call, &error);
                }
                (Some(PendingRequest::TaskResult(task)), error) => {
                    match (self.take_task(&task), error) {
                        (Some(call), None) => self.recorder.answered(call, &result),
                        (Some(call), Some(error)) => self.recorder.rejected(call, &error),
                        (None, _) => {}
                    }
                }
                (Some(PendingRequest::TaskState(task)), None) => self.task_changed(&task, &result),
                _ => {}
            }
        }
    }

    fn introduced(&self, result: &Value) {
        let newer = result["_meta"].get("io.modelcontextprotocol/serverInfo");
        if let Some(name) = newer.unwrap_or(&result["serverInfo"])["name"].as_str() {
            self.recorder.name.lock().get_or_insert_with(|| name.to_owned());
        }
        if let Some(text) = result["instructions"].as_str().filter(|text| !text.is_empty())
            && !std::mem::replace(&mut self.state.lock().has_instructions, true)
        {
            self.recorder.instructions(text);
        }
    }

    fn listed(&self, result: &Value, is_first_page: bool) {
        if is_first_page {
            self.end_unfinished_list();
        }
        let page =
            result["tools"].as_array().into_iter().flatten().flat_map(Definition::deserialize);
        let mut tools = std::mem::take(&mut self.state.lock().listed);
        tools.extend(page);
        match result["nextCursor"].as_str() {
            None | Some("") => self.recorder.definitions(&tools),
            Some(_) => self.state.lock().listed = tools,
        }
    }

    /// A client that fetches no further page has only the tools so far.
    fn end_unfinished_list(&self) {
        let tools = std::mem::take(&mut self.state.lock().listed);
        if !tools.is_empty() {
            self.recorder.definitions(&tools);
        }
    }

    fn answered(&self, call: OpenCall, result: &Value) {
        // Protocol 2026-07-28 has the task in the result itself, and 2025-11-25 under `task`.
        let task = if result["resultType"] == "task" { result } else { &result["task"] };
        if task["taskId"].is_string() && result["content"].is_null() {
            self.state.lock().tasks.insert(task["taskId"].to_string(), call);
            self.task_changed(&task["taskId"].to_string(), task);
        } else if result["resultType"] == "input_required" {
            self.state.lock().awaiting_input.push((result["requestState"].clone(), call));
        } else {
            self.recorder.answered(call, result);
        }
    }

    /// In the newer protocol a task's last state holds its result, and there is no `tasks/result`.
    fn task_changed(&self, task: &str, state: &Value) {
        let (result, error) = (&state["result"], &state["error"]);
        let has_ended = result.is_object() || error.is_object() || state["status"] == "cancelled";
        match has_ended.then(|| self.take_task(task)).flatten() {
            Some(call) if result.is_object() => self.recorder.answered(call, result),
            Some(call) if error.is_object() => self.recorder.rejected(call, error),
            Some(call) => self.recorder.unanswered(call, "the task was cancelled"),
            None => {}
        }
    }

    /// Records all that is still open.
    pub(super) fn finish(&self) {
        self.end_unfinished_list();
        let State { pending, tasks, awaiting_input, .. } = std::mem::take(&mut *self.state.lock());
        for request in pending.into_values() {
            if let PendingRequest::Call(call) = request {
                self.recorder.unanswered(call, "the server ended without an answer");
            }
        }
        for call in tasks.into_values() {
            self.recorder.unanswered(call, "the task's result was never fetched");
        }
        for (_, call) in awaiting_input {
            self.recorder.unanswered(call, "the server asked for input, and got none");
        }
    }

    fn take(&self, id: Option<&Value>) -> Option<PendingRequest> {
        self.state.lock().pending.remove(&id?.to_string())
    }

    fn take_task(&self, task: &str) -> Option<OpenCall> {
        self.state.lock().tasks.remove(task)
    }
}
