//! Reads Codex rollouts. Each request's usage has one source: its `token_usage_record` where the
//! rollout has those, else a `token_count` event.

mod client;
mod counts;
mod files;
mod first_task;
mod messages;
mod outputs;
mod rows;
mod scripts;

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::sessions::cut::CutFinder;
use crate::sessions::repeats::Repeats;
use crate::sessions::rows::{RowTypes, string};
use crate::sessions::{
    AdditionKind, Arguments, Basis, CallKeys, ClientRef, Labeller, Labels, MissCause,
    PROVIDER_SEARCH, Request, Session, Size, ToolCall, git,
};
use base::tokens::{Charge, ImageFormula, Service};
use outputs::Processes;
use rows::{Named, Payload, RolloutRow};
use scripts::Scripts;

pub use client::CLIENT;
pub use rows::ApiUsage;

const ROWS: RowTypes = RowTypes {
    read: &["compacted", "response_item", "session_meta", "token_usage_record", "turn_context"],
    sifted: &["event_msg"],
    passed: &["inter_agent_communication_metadata", "world_state"],
};
/// About the size of Codex's request for a summary, which is in no rollout.
const ASKING_FOR_SUMMARY: u64 = 90;
/// About the tokens that a call takes beyond its arguments.
const AROUND_CALL: u64 = 10;
/// The earliest version, 0.77, that is known to write a response's count after its items.
const COUNTS_LAST_SINCE: u32 = 77;

pub struct RolloutReader {
    pub session: Session,
    labeller: Labeller,
    cuts: CutFinder,
    /// The model of the current turn.
    pub model: Option<String>,
    /// Whether the last turn has been written to its end.
    pub turn_ended: bool,
    service: Option<Service>,
    /// The reasoning effort of the current turn, once there has been one.
    effort: Option<Option<String>>,
    /// What the next request is given.
    labels: Labels,
    prompts: u64,
    suspected: Option<MissCause>,
    repeats: Repeats,
    processes: Processes,
    thread: Option<String>,
    /// The oldest thread that this one is known to descend from.
    ancestor: Option<String>,
    began: Option<Timestamp>,
    /// The rows before this ordinal are a copy of the parent's.
    own_from: u64,
    /// The file repeats its parent's rows without saying where they end.
    replays: bool,
    /// It began as a copy of another thread, and not just as its subagent.
    is_fork: bool,
    responses: HashSet<String>,
    call_keys: CallKeys,
    has_records: bool,
    /// The running total of the last `token_count` event.
    counted: Charge,
    /// The requests that seem to be the parent's.
    replayed: Vec<usize>,
    /// The last count came before its response's items, as all did until December 2025.
    counts_first: bool,
    /// The file is known to be of the later kind.
    counts_last: bool,
    /// How many web searches there have been. Older ones have no id.
    searches: u64,
    scripts: Scripts,
}

impl RolloutReader {
    pub fn new(show: Arguments) -> Self {
        let client = ClientRef(&CLIENT);
        Self {
            session: Session::of(client),
            labeller: Labeller { client, show },
            cuts: CLIENT.cut_marks.finder(),
            model: None,
            turn_ended: false,
            service: None,
            effort: None,
            labels: Labels::default(),
            prompts: 0,
            suspected: None,
            repeats: Repeats::default(),
            processes: Processes::default(),
            thread: None,
            ancestor: None,
            began: None,
            own_from: 0,
            replays: false,
            is_fork: false,
            responses: HashSet::new(),
            call_keys: CallKeys::default(),
            has_records: false,
            counted: Charge::default(),
            replayed: Vec::new(),
            counts_first: false,
            counts_last: false,
            searches: 0,
            scripts: Scripts::default(),
        }
    }

    pub fn read(&mut self, line: &str) {
        let Some(row) = self.session.parse::<RolloutRow>(line, &ROWS) else { return };
        let at = || row.timestamp?.parse().ok();
        let is_own = row.ordinal.is_none_or(|ordinal| ordinal >= self.own_from);
        let payload = row.payload;
        // A copy of the parent's row has the time of the copying.
        if let Some(limits) = payload.rate_limits.filter(|_| is_own && !self.is_replaying(at())) {
            rows::quotas(limits, at())
                .into_iter()
                .for_each(|it| it.add_to(&mut self.session.quotas));
        }
        match (row.kind, payload.kind) {
            ("session_meta", _) => self.meta(payload, at()),
            ("turn_context", _) => {
                self.model = payload.model;
                let effort = string(payload.effort);
                if self.effort.replace(effort.clone()).is_some_and(|last| last != effort) {
                    self.suspected = Some(MissCause::Settings);
                }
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
            (
                "event_msg",
                "item_completed" | "mcp_tool_call_end" | "patch_apply_end" | "web_search_end",
            ) => {
                self.scripts.note_event(payload, self.labeller, &mut self.repeats);
            }
            ("event_msg", "thread_name_updated") => {
                self.session.title = string(payload.thread_name);
            }
            ("event_msg", "task_started") => self.turn_ended = false,
            ("event_msg", "task_complete" | "turn_aborted") => self.turn_ended = true,
            (kind, _) => self.session.pass(kind, &ROWS),
        }
    }

    /// Takes all that was read so far as the history of a fork, whose own rollout comes next.
    fn fork(&mut self) {
        self.session.requests.iter_mut().for_each(|request| request.inherited = true);
        (self.thread, self.session.unreadable, self.session.unknown) = (None, 0, 0);
        self.session.quotas.clear();
    }

    fn meta(&mut self, meta: Payload, at: Option<Timestamp>) {
        let minor = |version: &str| version.strip_prefix("0.")?.split('.').next()?.parse().ok();
        self.counts_last |= meta.cli_version.and_then(minor) >= Some(COUNTS_LAST_SINCE);
        let named = [meta.id.as_deref(), meta.forked_from_id, meta.parent_thread_id];
        let place = if self.thread.is_none() { 0 } else { self.session.threads.len() };
        self.session.threads.splice(place..place, named.into_iter().flatten().map(str::to_owned));
        if self.thread.is_none() {
            self.is_fork = meta.forked_from_id.is_some();
            self.session.id = meta.session_id.map(str::to_owned).or(meta.id.clone());
            self.session.project = string(meta.cwd);
            self.session.is_subagent =
                meta.source.is_some_and(|it| it.get().contains("\"subagent\""));
            let [source, git]: [Value; 2] = [meta.source, meta.git].map(|json| {
                serde_json::from_str(json.map_or("", RawValue::get)).unwrap_or_default()
            });
            let subagent = &source["subagent"];
            let kinds = [subagent, &subagent["thread_spawn"]["agent_role"], &subagent["other"]];
            self.labels.subagent = kinds.into_iter().find_map(Value::as_str).map(Into::into);
            self.labels.branch = git["branch"].as_str().map(Into::into);
            self.session.repo = git["repository_url"].as_str().and_then(git::of_remote);
            self.ancestor = meta.forked_from_id.or(meta.parent_thread_id).map(str::to_owned);
            self.own_from = meta.subagent_history_start_ordinal.unwrap_or(0);
            (self.thread, self.began, self.replays) = (meta.id, at, false);
        } else if meta.id != self.thread {
            (self.ancestor, self.replays) = (meta.id, self.own_from == 0);
        }
    }

    fn record(&mut self, record: Payload, at: Option<Timestamp>) {
        let Some(usage) = record.usage else { return };
        if record.response_id.clone().is_some_and(|id| !self.responses.insert(id)) {
            return;
        }
        let inherited = self.thread.as_deref().zip(record.thread_id).is_some_and(|(a, b)| a != b);
        self.counts_first = false;
        let first = !std::mem::replace(&mut self.has_records, true);
        let requests = &mut self.session.requests;
        let (reasoning, usage) = (usage.reasoning_output_tokens, Charge::from(usage).usage);
        let counted = first && requests.last().is_some_and(|last| last.charge.usage == usage);
        if first && self.ancestor.is_some() {
            // The events before a fork's first record are its parent's.
            requests.iter_mut().for_each(|request| request.inherited = request.complete);
        }
        let is_root = self.ancestor.is_none();
        let request = match requests.last_mut() {
            Some(last) if counted => last,
            _ => self.open_request(),
        };
        (request.id, request.at) = (record.response_id, at);
        (request.charge.usage, request.reasoning) = (usage, reasoning);
        (request.complete, request.inherited) = (true, inherited);
        request.has_lookalikes = is_root;
        if let Some(model) = record.model {
            request.model = model;
        }
    }

    fn item(&mut self, item: Payload, token_limit: Option<u64>) {
        let content = item.content.or(item.output).or(item.tools);
        match (item.kind, item.role, item.call_id.clone()) {
            (kind, _, Some(call)) if kind.ends_with("_output") => {
                self.output(self.call_keys.latest(&call), content, token_limit)
            }
            (kind, _, Some(id)) => {
                let key = self.call_keys.next(&id);
                let name = item.name.unwrap_or_else(|| kind.to_owned());
                let name = match item.namespace.filter(|space| space.starts_with("mcp__")) {
                    Some(server) => format!("{}__{name}", server.trim_end_matches("__")),
                    None => name,
                };
                let input = string(item.arguments);
                let input = input.as_deref().or(item.arguments.or(item.action).map(RawValue::get));
                let call = match (name.as_str(), input) {
                    ("exec", Some(script)) => self.scripts.begin(key, script, self.labeller),
                    _ => ToolCall::new(key, name.into(), input, self.labeller),
                };
                let written = size(item.arguments.or(item.action)).weight() + AROUND_CALL;
                let runs_script = ["exec", "wait"].contains(&&*call.name);
                let (mut call, input) =
                    (ToolCall { written, runs_script, ..call }, input.unwrap_or_default());
                self.processes.begin(&mut call, input);
                self.repeats.ask(&None, &call, self.labeller.client.kind_of(&call.name), input);
                let skill = skill_read_by(&call).filter(|_| self.labels.skill.is_none());
                self.open_request().calls.push(call);
                self.labels.skill = skill.map(Into::into).or(self.labels.skill.take());
            }
            // The provider runs it, and bills what it found within the same request.
            ("web_search_call", ..) => {
                self.searches += 1;
                let thread = self.thread.as_deref().unwrap_or_default();
                let id = item.id.unwrap_or_else(|| format!("search-{thread}-{}", self.searches));
                let (key, action) = (self.call_keys.next(&id), item.action.map(RawValue::get));
                let call =
                    ToolCall::new(key.clone(), PROVIDER_SEARCH.into(), action, self.labeller);
                let request = self.open_request();
                request.charge.searches += u64::from(has_fee(item.action));
                let result = AdditionKind::Result { call: key, cut: false };
                request.added.push(result.sized(Size::OPAQUE));
                request.calls.push(ToolCall { written: size(item.action).weight(), ..call });
            }
            ("reasoning", ..) => {
                let stored = [item.encrypted_content, content].into_iter().flatten();
                self.open_request().reasoning_bytes +=
                    stored.map(|s| s.get().len() as u64).sum::<u64>();
            }
            ("additional_tools", ..) => self.tools(content),
            (_, Some("assistant"), _) => self.open_request().prose += size(content).weight(),
            (_, Some(_), _) => self.message(&item, content),
            // What one agent tells another may be stored encrypted.
            ("agent_message", ..) => {
                let is_plain =
                    !content.is_some_and(|it| it.get().contains("\"encrypted_content\""));
                let basis = if is_plain { Basis::Text } else { Basis::Opaque };
                self.add(AdditionKind::Client, Size { basis, ..size(content) });
            }
            _ => {}
        }
    }

    fn tools(&mut self, list: Option<&RawValue>) {
        let list = list.and_then(|list| serde_json::from_str::<Vec<&RawValue>>(list.get()).ok());
        for entry in list.unwrap_or_default() {
            let kind = match serde_json::from_str::<Named>(entry.get()) {
                Ok(Named { name, tools }) if let Some(server) = name.strip_prefix("mcp__") => {
                    let sized = |tool: &RawValue| {
                        let own = serde_json::from_str::<Named>(tool.get()).ok()?.name;
                        Some((format!("{name}__{own}"), size(Some(tool)).weight()))
                    };
                    let known = &mut self.session.definitions.entry(None).or_default().tools;
                    known.extend(tools.into_iter().filter_map(sized));
                    AdditionKind::Definitions { server: server.into() }
                }
                _ => AdditionKind::System,
            };
            self.add(kind, size(Some(entry)));
        }
    }

    fn compacted(&mut self, row: &Payload) {
        let wrote_summary = row.message.is_some_and(|summary| summary.get() != r#""""#);
        let asking = self.session.requests.last_mut().filter(|last| last.id == row.response_id);
        if let Some(request) = asking {
            request.summarizes = true;
            let question = AdditionKind::Client.sized(Size::text(ASKING_FOR_SUMMARY));
            request.added.extend(wrote_summary.then_some(question));
        }
        // Up to 0.147, a compaction by the provider left no usage in the rollout. One by the model
        // was a response like any other, and stands right before this row.
        let Session { requests, pending, .. } = &self.session;
        let follows_summary =
            pending.is_empty() && requests.last().is_some_and(|last| last.calls.is_empty());
        let listed = row.response_id.is_some() || (wrote_summary && follows_summary);
        self.repeats.note_loss(&None);
        self.add(AdditionKind::Compaction { listed, keeps_last: false }, Size::default());
    }

    fn add(&mut self, kind: AdditionKind, size: Size) {
        self.session.pending.push(kind.sized(size));
    }

    /// The request whose response is being written. Its usage comes last, unless `counts_first`.
    fn open_request(&mut self) -> &mut Request {
        let Session { requests, pending, .. } = &mut self.session;
        self.counts_first &= pending.iter().all(|added| added.call().is_some());
        let is_open = pending.iter().all(messages::is_from_hook)
            && requests.last().is_some_and(|last| !last.complete);
        if !is_open && !self.counts_first {
            let (model, added) = (self.model.clone().unwrap_or_default(), std::mem::take(pending));
            let charge = Charge { service: self.service, ..Charge::default() };
            let (labels, prompts) = (self.labels.clone(), std::mem::take(&mut self.prompts));
            let request =
                Request { labels, prompts, suspected: self.suspected.take(), ..Request::default() };
            requests.push(Request { model, charge, added, ..request });
        }
        requests.last_mut().expect("a request is open")
    }
}

/// The model takes up a skill by reading its file.
fn skill_read_by(call: &ToolCall) -> Option<String> {
    let folder = call
        .subject
        .file
        .as_ref()
        .filter(|_| call.subject.command.is_some())?
        .strip_suffix("/SKILL.md")?;
    folder.rsplit('/').next().map(Into::into)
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

fn size(content: Option<&RawValue>) -> Size {
    Size::of_content(content, ImageFormula::OpenAi)
}
