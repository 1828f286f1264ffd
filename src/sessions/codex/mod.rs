//! Reads Codex rollouts. Each request's usage has one source: its `token_usage_record` where the
//! rollout has those, else a `token_count` event.

mod counts;
mod rows;

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::cut::is_cut;
use super::{Arguments, Call, Request, Rows, Session, Size, Source, string};
use crate::accounting::{Charge, Service, apportion};
use crate::meter::ImageFormula;
pub(crate) use rows::{ApiUsage, HistoryBase};
use rows::{Item, Named, Payload, Row};

const ROWS: Rows = Rows {
    read: &["compacted", "response_item", "session_meta", "token_usage_record", "turn_context"],
    passed: &["event_msg", "inter_agent_communication_metadata", "world_state"],
};
/// About the size of Codex's request for a summary, which is in no rollout.
const ASKING_FOR_SUMMARY: u64 = 90;

#[derive(Debug, Default)]
pub(crate) struct Reader {
    pub session: Session,
    pub arguments: Arguments,
    /// The model of the current turn.
    pub model: Option<String>,
    /// Whether the last turn has been written to its end.
    pub turn_ended: bool,
    service: Option<Service>,
    thread: Option<String>,
    /// The oldest thread that this one is known to descend from.
    ancestor: Option<String>,
    began: Option<Timestamp>,
    /// The rows before this ordinal are a copy of the parent's.
    own_from: u64,
    /// The file repeats its parent's rows without saying where they end.
    replays: bool,
    responses: HashSet<String>,
    has_records: bool,
    /// The running total of the last `token_count` event.
    counted: Charge,
    /// The requests that seem to be the parent's.
    replayed: Vec<usize>,
    /// The calls that scripts have made since one last gave output, with the sizes of their results.
    scripted: Vec<(Call, u64)>,
}

/// Whether a line is a row of a rollout, and if it opens that of a fork, where its history lies.
pub(crate) fn recognise(line: &str) -> Option<Option<HistoryBase>> {
    serde_json::from_str::<Row>(line).ok().map(|row| row.payload.history_base)
}

impl Reader {
    pub(crate) fn read(&mut self, line: &str) {
        let Some(row) = self.session.parse::<Row>(line, &ROWS) else { return };
        let at = || row.timestamp?.parse().ok();
        let is_own = row.ordinal.is_none_or(|ordinal| ordinal >= self.own_from);
        let payload = row.payload;
        match (row.kind, payload.kind) {
            ("session_meta", _) => self.meta(payload, at()),
            ("turn_context", _) => {
                self.model = payload.model;
                self.service = payload.service_tier.map_or(self.service, service);
            }
            ("event_msg", "thread_settings_applied") => {
                self.service = payload.thread_settings.and_then(|it| service(it.service_tier?));
            }
            ("token_usage_record", _) => self.record(payload, at()),
            ("response_item", _) => {
                self.item(payload, row.metadata.and_then(|m| m.fallback_token_limit_override));
            }
            ("compacted", _) => self.compacted(&payload),
            ("event_msg", "token_count") if is_own && !self.has_records => {
                payload.info.into_iter().for_each(|counts| self.count(counts, at()));
            }
            ("event_msg", "item_completed") => {
                self.scripted.extend(payload.item.and_then(|item| scripted(item, self.arguments)))
            }
            ("event_msg", "task_started") => self.turn_ended = false,
            ("event_msg", "task_complete" | "turn_aborted") => self.turn_ended = true,
            (kind, _) => self.session.pass(kind, &ROWS),
        }
    }

    /// Takes all that was read so far as the history of a fork, whose own rollout comes next.
    pub(crate) fn fork(&mut self) {
        self.session.requests.iter_mut().for_each(|request| request.inherited = true);
        (self.thread, self.session.unreadable, self.session.unknown) = (None, 0, 0);
    }

    fn meta(&mut self, meta: Payload, at: Option<Timestamp>) {
        if self.thread.is_none() {
            self.session.id = meta.session_id.map(str::to_owned).or(meta.id.clone());
            self.session.project = string(meta.cwd);
            self.ancestor = meta.forked_from_id.or(meta.parent_thread_id).map(str::to_owned);
            self.own_from = meta.subagent_history_start_ordinal.unwrap_or(0);
            (self.thread, self.began, self.replays) = (meta.id, at, false);
        } else if meta.id != self.thread {
            (self.ancestor, self.replays) = (meta.id, self.own_from == 0);
        }
        self.session.is_root = self.ancestor.is_none();
    }

    fn record(&mut self, record: Payload, at: Option<Timestamp>) {
        let Some(usage) = record.usage else { return };
        if record.response_id.clone().is_some_and(|id| !self.responses.insert(id)) {
            return;
        }
        let inherited = self.thread.as_deref().zip(record.thread_id).is_some_and(|(a, b)| a != b);
        let first = !std::mem::replace(&mut self.has_records, true);
        let requests = &mut self.session.requests;
        let (reasoning, usage) = (usage.reasoning_output_tokens, Charge::from(usage).usage);
        let counted = first && requests.last().is_some_and(|last| last.charge.usage == usage);
        if first && self.ancestor.is_some() {
            // The events before a fork's first record are its parent's.
            requests.iter_mut().for_each(|request| request.inherited = request.complete);
        }
        let request = match requests.last_mut() {
            Some(last) if counted => last,
            _ => self.open_request(),
        };
        (request.id, request.at) = (record.response_id, at);
        (request.charge.usage, request.reasoning) = (usage, reasoning);
        (request.complete, request.inherited) = (true, inherited);
        if let Some(model) = record.model {
            request.model = model;
        }
    }

    fn item(&mut self, item: Payload, token_limit: Option<u64>) {
        let content = item.content.or(item.output).or(item.tools);
        match (item.kind, item.role, item.call_id) {
            (kind, _, Some(call)) if kind.ends_with("_output") => {
                self.output(call, content, token_limit)
            }
            (kind, _, Some(id)) => {
                let name = item.name.unwrap_or_else(|| kind.to_owned());
                let name = match item.namespace.filter(|space| space.starts_with("mcp__")) {
                    Some(server) => format!("{}__{name}", server.trim_end_matches("__")),
                    None => name,
                };
                let input = string(item.arguments);
                let input = input.as_deref().or(item.arguments.or(item.action).map(RawValue::get));
                let call = Call::new(id, name, input, self.arguments);
                self.open_request().calls.push(call);
            }
            // The provider runs it, and bills what it found within the same request.
            ("web_search_call", ..) => {
                let id =
                    item.id.unwrap_or_else(|| format!("search-{}", self.session.requests.len()));
                let action = item.action.map(RawValue::get);
                let call = Call::new(id.clone(), "web_search".into(), action, self.arguments);
                let request = self.open_request();
                request.charge.searches += u64::from(has_fee(item.action));
                let result = Source::Result { call: id, cut: false };
                request.added.push(result.sized(Size::OPAQUE));
                request.calls.push(call);
            }
            ("reasoning", ..) => {
                let stored = [item.encrypted_content, content].into_iter().flatten();
                self.open_request().reasoning_bytes +=
                    stored.map(|s| s.get().len() as u64).sum::<u64>();
            }
            ("additional_tools", ..) => self.tools(content),
            (_, Some("assistant"), _) => _ = self.open_request(),
            (_, Some("user"), _) if !content.is_some_and(is_from_codex) => {
                self.add(Source::User, size(content))
            }
            // Codex sends these again after a compaction, like a system prompt.
            (_, Some(_), _) if self.session.requests.is_empty() => {
                self.add(Source::System, size(content))
            }
            (_, Some(_), _) | ("agent_message", ..) => self.add(Source::Client, size(content)),
            _ => {}
        }
    }

    fn tools(&mut self, list: Option<&RawValue>) {
        let list = list.and_then(|list| serde_json::from_str::<Vec<&RawValue>>(list.get()).ok());
        for entry in list.unwrap_or_default() {
            let named = serde_json::from_str::<Named>(entry.get()).ok();
            let server = named.and_then(|entry| entry.name.strip_prefix("mcp__")).map(Into::into);
            let source = server.map_or(Source::System, |server| Source::Definitions { server });
            self.add(source, size(Some(entry)));
        }
    }

    fn output(&mut self, call: String, output: Option<&RawValue>, token_limit: Option<u64>) {
        let (json, mut size) = (output.map_or("", RawValue::get), size(output));
        let most = token_limit.map_or(u64::MAX, |tokens| tokens.saturating_mul(4));
        let stored = if json.len() as u64 > most { text_bytes(json) } else { 0 };
        let cut = stored > most || is_cut(json);
        if stored > most {
            size.text = size.text * most / stored;
        }
        let requests = self.session.requests.iter_mut().rev();
        let runs_script = |made: &Call| made.id == call && ["exec", "wait"].contains(&&*made.name);
        let mut requests = requests.take(if self.scripted.is_empty() { 0 } else { 2 });
        let Some(request) = requests.find(|request| request.calls.iter().any(runs_script)) else {
            return self.add(Source::Result { call, cut }, size);
        };
        // What a script printed is put down to its calls, by the sizes of what they gave it.
        let weights: Vec<u64> = self.scripted.iter().map(|(_, weight)| *weight).collect();
        let shares =
            apportion(size.text, &weights).into_iter().zip(apportion(size.images, &weights));
        for ((inner, _), (text, images)) in self.scripted.drain(..).zip(shares) {
            let source = Source::Result { call: inner.id.clone(), cut };
            self.session.pending.push(source.sized(Size { text: text.max(1), images, ..size }));
            request.calls.push(Call { script: Some(call.clone()), ..inner });
        }
        self.add(Source::Result { call, cut: false }, Size::default());
    }

    fn compacted(&mut self, row: &Payload) {
        let wrote_summary = row.message.is_some_and(|summary| summary.get() != r#""""#);
        let asking = self.session.requests.last_mut().filter(|last| last.id == row.response_id);
        if let Some(request) = asking.filter(|_| wrote_summary) {
            request.added.push(Source::Client.sized(Size::text(ASKING_FOR_SUMMARY)));
        }
        self.add(Source::Compaction { listed: true, keeps_last: false }, Size::default());
    }

    fn add(&mut self, source: Source, size: Size) {
        self.session.pending.push(source.sized(size));
    }

    /// The request whose response is being written. Its items come first and its usage last.
    fn open_request(&mut self) -> &mut Request {
        let Session { requests, pending, .. } = &mut self.session;
        if !pending.is_empty() || requests.last().is_none_or(|last| last.complete) {
            let (model, added) = (self.model.clone().unwrap_or_default(), std::mem::take(pending));
            let charge = Charge { service: self.service, ..Charge::default() };
            requests.push(Request { model, charge, added, ..Request::default() });
        }
        requests.last_mut().expect("a request is open")
    }
}

/// The call that an item stands for, if a script made it, and the size of its result.
fn scripted(item: Item, show: Arguments) -> Option<(Call, u64)> {
    #[derive(Deserialize)]
    struct McpResult<'a> {
        #[serde(borrow)]
        content: Option<&'a RawValue>,
    }
    if !item.id.starts_with("exec-") {
        return None;
    }
    let (name, input, result) = match item.kind {
        "McpToolCall" => {
            let name = format!("mcp__{}__{}", item.server?.replace('-', "_"), item.tool?);
            let result = item.result.and_then(|r| serde_json::from_str::<McpResult>(r.get()).ok());
            (
                name,
                item.arguments.map(RawValue::to_string),
                result.and_then(|result| result.content),
            )
        }
        "CommandExecution" => {
            let input = format!(r#"{{"cmd":{}}}"#, item.command?);
            ("exec_command".into(), Some(input), item.aggregated_output)
        }
        "FileChange" => ("apply_patch".into(), None, None),
        _ => return None,
    };
    let call = Call::new(item.id.to_owned(), name, input.as_deref(), show);
    Some((call, size(result).tokens(1.0).max(1)))
}

/// Codex's `fast` is the API's `priority`.
fn service(tier: &str) -> Option<Service> {
    Service::named(if tier == "fast" { "priority" } else { tier })
}

/// Whether an action of the web search tool is a search. Opening a page or looking in it is free.
fn has_fee(action: Option<&RawValue>) -> bool {
    #[derive(Deserialize)]
    struct Action<'a> {
        #[serde(rename = "type")]
        kind: &'a str,
    }
    let action = action.and_then(|action| serde_json::from_str::<Action>(action.get()).ok());
    action.is_some_and(|action| action.kind == "search")
}

/// Whether a message in the user's name is one that Codex wrote.
fn is_from_codex(content: &RawValue) -> bool {
    let start = &content.get()[..content.get().floor_char_boundary(80)];
    ["\"<environment_context>", "\"<user_instructions>", "\"# AGENTS.md", "\"<turn_aborted>"]
        .iter()
        .any(|opening| start.contains(opening))
}

/// The bytes of text in an output, without its escapes and images.
fn text_bytes(json: &str) -> u64 {
    let output: serde_json::Value = serde_json::from_str(json).unwrap_or_default();
    let parts = output.as_array().into_iter().flatten().map(|part| &part["text"]);
    parts.chain([&output]).filter_map(|text| Some(text.as_str()?.len() as u64)).sum()
}

fn size(content: Option<&RawValue>) -> Size {
    Size::of_content(content, ImageFormula::OpenAi)
}
