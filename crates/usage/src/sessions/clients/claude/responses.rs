//! Puts a response together. It comes as a row for each block, and other rows may lie between them.

use std::hash::BuildHasher;

use foldhash::HashMap;
use regex::regex;
use serde_json::value::RawValue;

use super::rows::{Event, Message, MessageBlock};
use super::{TranscriptReader, limits};
use crate::sessions::clients::ToolKind;
use crate::sessions::messages_api::AROUND_CALL;
use crate::sessions::rows::string;
use crate::sessions::{
    AdditionKind, CallKey, CallKeys, Labels, OwnRequest, Request, Size, ToolCall,
};

/// The model of a message that Claude Code made up, such as an error.
const SYNTHETIC: &str = "<synthetic>";
/// For a page whose size is in no row, as in a subagent's file.
const USUAL_PAGE_BYTES: u64 = 200_000;

/// The requests read so far, by what their rows have in common.
#[derive(Debug, Default)]
pub(super) struct Responses {
    /// The latest with each message id.
    by_id: HashMap<String, usize>,
    /// By the hash of a message id and the prompt's counts, with and without the request's id.
    by_counts: HashMap<u64, usize>,
    /// For each call id, the last request that used it.
    callers: HashMap<String, usize>,
    pub call_keys: CallKeys,
}

/// What a response's row says outside its message.
#[derive(Default)]
pub(super) struct Envelope<'a> {
    pub at: Option<&'a str>,
    pub request_id: Option<&'a str>,
    pub labels: Labels,
    /// Its usage is the last that will be written.
    pub is_final: bool,
    /// The same row has been read before.
    pub is_repeat: bool,
}

/// How a call ended.
pub(super) struct Ending<'a> {
    pub result: &'a str,
    /// The tool's own account of the call.
    pub account: Option<&'a str>,
    pub failed: bool,
    /// Its row says that it was denied. In older versions only the result does.
    pub denied: bool,
}

impl TranscriptReader {
    pub(super) fn response(&mut self, mut message: Message, envelope: Envelope) {
        let (Some(id), Some(model)) = (message.id, message.model.take()) else { return };
        if model == SYNTHETIC {
            let text = string(message.content.and_then(|it| it.blocks.first()?.text));
            let said = text.zip(envelope.at.and_then(|at| at.parse().ok()));
            let refusal = said.and_then(|(text, at)| limits::refusal(&text, at));
            return refusal.into_iter().for_each(|it| it.add_to(&mut self.session.quotas));
        }
        let counts = message.usage.as_ref().and_then(|usage| usage.first_prompt());
        let index = self.request_of(id, counts, envelope.request_id).unwrap_or_else(|| {
            let (added, thread) = (std::mem::take(self.pending()), self.thread.clone());
            let index = self.session.requests.len();
            self.session.reuses_ids |= self.responses.by_id.insert(id.into(), index).is_some();
            self.latest.insert(thread.clone(), Some(index));
            // Until a row says why the response ended. A row with no such field says nothing.
            let unfinished = message.stop_reason.is_some();
            let changed = self.shapes.get_mut(&thread).and_then(|shapes| shapes.changed.take());
            let mut request =
                Request { model, thread, added, unfinished, changed, ..Request::default() };
            if request.thread.is_none() {
                request.prompts = std::mem::take(&mut self.purposes.prompts);
                request.suspected = self.purposes.suspected.take();
            }
            self.hooks.clear();
            self.session.requests.push(Request {
                id: Some(id.into()),
                request_id: envelope.request_id.map(Into::into),
                ..request
            });
            index
        });
        if let Some(counts) = counts {
            let keys = self.responses.keys(id, counts, envelope.request_id);
            self.responses.by_counts.extend(keys.map(|key| (key, index)));
        }
        let request = &mut self.session.requests[index];
        request.at = request.at.or_else(|| envelope.at?.parse().ok());
        if request.labels == Labels::default() {
            request.labels = envelope.labels;
        }
        request.changed = message.stated_cause().or(request.changed);
        request.unfinished &= message.stop_reason.flatten().is_none();
        if (envelope.is_final || !request.complete)
            && let Some(usage) = message.usage
        {
            usage.update(request);
            request.complete = envelope.is_final;
        }
        for block in message.content.unwrap_or_default().blocks {
            self.block(block, index, envelope.is_repeat);
        }
    }

    /// The earlier request that a row belongs to. The message id is not enough, since some gateways
    /// give all responses the same one: the rows of one response also repeat its prompt's counts.
    fn request_of(
        &self,
        id: &str,
        counts: Option<[u32; 3]>,
        request_id: Option<&str>,
    ) -> Option<usize> {
        let latest = *self.responses.by_id.get(id)?;
        let Some(counts) = counts else { return Some(latest) };
        let requests = &self.session.requests;
        let [same, copy] = (self.responses.keys(id, counts, request_id))
            .map(|key| self.responses.by_counts.get(&key).copied());
        // A subagent's file may copy its parent's responses under new request ids.
        let copy = copy.filter(|index| requests[*index].thread != self.thread);
        // Counts can change within a response, but a new request needs something new to send.
        let is_open = self.latest_request() == Some(latest) && !self.has_pending();
        let earlier = &requests[latest];
        let is_streaming = earlier.unfinished
            && request_id.is_some()
            && earlier.request_id.as_deref() == request_id;
        let goes_on = is_open || is_streaming || earlier.charge.prompt() == 0;
        same.or(copy).or(goes_on.then_some(latest))
    }

    fn block(&mut self, block: MessageBlock, index: usize, is_repeat: bool) {
        let request = &mut self.session.requests[index];
        let json =
            |value: Option<&RawValue>| Size::of_text(value.map_or("", RawValue::get).as_bytes());
        match (block.kind, block.id, block.name) {
            (kind @ ("tool_use" | "server_tool_use"), Some(id), Some(name))
                if kind == "tool_use" || name.starts_with("web_") =>
            {
                let Some(key) = self.responses.new_call(id, index) else { return };
                if kind == "server_tool_use" {
                    // The provider runs it, and bills what it found within the same request.
                    let result = AdditionKind::Result { call: key.clone(), cut: false };
                    request.added.push(result.sized(Size::OPAQUE));
                }
                let written = json(block.input) + Size::text(AROUND_CALL);
                request.written += written;
                request.unlisted_requests += u64::from(self.labeller.client.asks_a_model(&name));
                let input = block.input.map(RawValue::get);
                let call = ToolCall::new(key, name, input, self.labeller);
                let kind = self.labeller.client.kind_of(&call.name);
                self.repeats.ask(&self.thread, &call, kind, input.unwrap_or_default());
                self.note_call(call.key.id(), kind, call.argument.as_deref());
                let call = ToolCall { written: written.weight(), ..call };
                self.session.requests[index].calls.push(call);
            }
            _ if is_repeat => {}
            ("thinking" | "redacted_thinking", ..) => {
                let stored = [block.text, block.signature].into_iter().flatten();
                request.reasoning_bytes += stored.map(|s| s.get().len() as u64).sum::<u64>();
                if request.unfinished {
                    request.thinking += json(block.text);
                }
            }
            ("text", ..) => {
                let prose = json(block.text);
                request.written += prose;
                request.prose += prose.weight();
            }
            _ => {}
        }
    }

    pub(super) fn end_call(&mut self, key: &CallKey, ending: Ending) {
        let Ending { result, account, failed, denied } = ending;
        let agent =
            || Some(regex!(r#""agentId": ?"([^"]+)""#).captures(account?)?.get(1)?.as_str());
        self.note_subagent(key.id(), agent);
        let Some(index) = self.responses.callers.get(key.id()) else { return };
        let calls = &mut self.session.requests[*index].calls;
        let Some(call) = calls.iter_mut().find(|call| call.key == *key) else { return };
        let start = &result[..result.floor_char_boundary(300)];
        let is_refusal = || {
            regex!("Permission to use|doesn't want to proceed|requested permissions")
                .is_match(start)
        };
        let is_unfinished =
            || regex!("<status>running<|<retrieval_status>(not_ready|timeout)").is_match(start);
        (call.failed, call.refused) = (failed, failed && (denied || is_refusal()));
        call.repeats = self.repeats.answer(key, result);
        call.polls =
            self.labeller.client.kind_of(&call.name) == Some(ToolKind::Wait) && is_unfinished();
        call.own_request = if failed { None } else { own_request(&call.name, account) };
    }

    /// An event of the stream, in output with partial messages.
    pub(super) fn event(&mut self, event: Event, id: Option<&str>) {
        self.has_events = true;
        match (event.kind, event.message, event.usage) {
            ("message_start", Some(message), _) => self.response(message, Envelope::default()),
            ("message_delta", _, Some(usage)) => {
                let request = match id.and_then(|id| self.responses.by_id.get(id)) {
                    Some(&index) => self.session.requests.get_mut(index),
                    None => self.session.requests.last_mut(),
                };
                let Some(request) = request else { return };
                usage.update(request);
                // Claude Code ends a response that it abandons with a delta of its own, which has
                // no stop reason.
                if event.delta.is_some_and(|delta| delta.stop_reason.is_some()) {
                    (request.complete, request.unfinished) = (true, false);
                }
            }
            _ => {}
        }
    }
}

fn own_request(tool: &str, account: Option<&str>) -> Option<OwnRequest> {
    #[derive(serde::Deserialize)]
    struct Fetched {
        code: u16,
        bytes: u64,
    }
    let page =
        account.filter(|_| tool == "WebFetch").and_then(|json| serde_json::from_str(json).ok());
    match (tool, page) {
        // WebFetch words a redirect or an error by itself.
        ("WebFetch", Some(Fetched { code: 300.., .. })) => None,
        ("WebFetch", page) => {
            Some(OwnRequest::Fetch { bytes: page.map_or(USUAL_PAGE_BYTES, |page| page.bytes) })
        }
        ("WebSearch", _) => Some(OwnRequest::Search),
        _ => None,
    }
}

impl Responses {
    /// The key of a call of the request with this index, unless the call has been read before.
    fn new_call(&mut self, id: String, index: usize) -> Option<CallKey> {
        if self.callers.get(&id).is_some_and(|last| *last >= index) {
            return None;
        }
        let key = self.call_keys.next(&id);
        self.callers.insert(id, index);
        Some(key)
    }

    fn keys(&self, id: &str, counts: [u32; 3], request_id: Option<&str>) -> [u64; 2] {
        let hasher = self.by_counts.hasher();
        [hasher.hash_one((id, counts, request_id)), hasher.hash_one((id, counts))]
    }
}
