//! Reads Claude Code's transcripts and its `stream-json` output, which share their row shapes.

mod rows;

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::value::RawValue;

use super::cut::is_cut;
use super::{Addition, Arguments, Call, Request, Rows, Session, Size, Source, server_of, string};
use crate::meter::ImageFormula;
use rows::{Content, Event, Message, Row, Shape};

const ROWS: Rows = Rows {
    read: &[
        "api-request-shape",
        "assistant",
        "attachment",
        "cost-state",
        "result",
        "stream_event",
        "system",
        "user",
    ],
    passed: &[
        "api-request",
        "api-request-blob",
        "api-request-route",
        "atis-latch",
        "call-started",
        "control_response",
        "custom-title",
        "file-history-snapshot",
        "last-prompt",
        "mode",
        "progress",
        "queue-operation",
        "summary",
        "tool_progress",
        "tools-used",
    ],
};
/// The model of a message that Claude Code made up, such as an error.
const SYNTHETIC: &str = "<synthetic>";

#[derive(Debug, Default)]
pub(crate) struct Reader {
    pub session: Session,
    pub arguments: Arguments,
    /// The subagent whose own file is being read.
    pub subagent: Option<String>,
    /// The subagent of the current row.
    thread: Option<String>,
    /// What awaits each subagent's next request.
    pending: HashMap<String, Vec<Addition>>,
    /// A response comes as a row per block, and other rows may lie between them.
    by_id: HashMap<String, usize>,
    /// The calls whose result has been read. A resumed session may write its history again.
    answered: HashSet<String>,
    /// The size of each server's definitions in each thread; the system prompt has no server.
    shapes: HashMap<Option<String>, BTreeMap<Option<String>, u64>>,
    /// The output has partial messages, so a response that is not complete did break off.
    has_events: bool,
}

impl Reader {
    pub(crate) fn read(&mut self, line: &str) {
        let Some(mut row) = self.session.parse::<Row>(line, &ROWS) else { return };
        let session = &mut self.session;
        if session.id.is_none() {
            session.is_stream = row.session_id.is_none() && row.stream_id.is_some();
        }
        session.id = session.id.take().or_else(|| row.session_id.or(row.stream_id).map(Into::into));
        session.project = session.project.take().or_else(|| string(row.cwd));
        let named = row.agent_id.or(row.is_sidechain.then_some("subagent"));
        self.thread = self.subagent.as_deref().or(named).map(str::to_owned);
        match (row.kind, row.message.take(), row.event.take()) {
            ("assistant", Some(message), _) => {
                // In the stream, a block's row has only a placeholder for the output count.
                let is_final = row.stream_id.is_none()
                    || row.session_id.is_some()
                    || message.stop_reason.is_some();
                self.response(message, row.timestamp, is_final);
            }
            ("user", Some(message), _) => self.user(message.content.unwrap_or_default(), row),
            ("stream_event", _, Some(event)) => self.event(event, row.api_message_id),
            ("attachment", ..) if row.rendered.is_some() => {
                self.add(Source::Client, size(row.rendered))
            }
            ("api-request-shape", ..) => row.shape.into_iter().for_each(|shape| self.shape(&shape)),
            ("system", ..) if row.subtype == Some("compact_boundary") => {
                let keeps_last =
                    row.compact_metadata.is_some_and(|c| c.preserved_segment.is_some());
                self.add(Source::Compaction { listed: false, keeps_last }, Size::default());
            }
            ("result" | "cost-state", ..) if self.subagent.is_none() => self.totals(row),
            (kind, ..) => self.session.pass(kind, &ROWS),
        }
    }

    fn totals(&mut self, row: Row) {
        let session = &mut self.session;
        let totals = row.model_usage.into_iter();
        let guessed = row.has_unknown_model_cost;
        let totals = totals.map(|(model, total)| (model, total.reported(guessed))).collect();
        let broken = session.requests.iter().filter(|r| self.has_events && !r.complete);
        session.checkpoint(totals, broken.map(|request| request.charge).sum());
        session.lineage = row.start_time;
    }

    fn response(&mut self, message: Message, at: Option<&str>, is_final: bool) {
        let (Some(id), Some(model)) = (message.id, message.model) else { return };
        if model == SYNTHETIC {
            return;
        }
        let index = self.by_id.get(id).copied().unwrap_or_else(|| {
            let (added, thread) = (std::mem::take(self.pending()), self.thread.clone());
            let index = self.session.requests.len();
            self.by_id.insert(id.to_owned(), index);
            let id = Some(id.to_owned());
            self.session.requests.push(Request { id, model, thread, added, ..Request::default() });
            index
        });
        let request = &mut self.session.requests[index];
        request.at = request.at.or_else(|| at?.parse().ok());
        if let Some(usage) = message.usage.as_ref().filter(|_| is_final || !request.complete) {
            usage.update(request);
            request.complete = is_final;
        }
        for block in message.content.unwrap_or_default().blocks {
            match (block.kind, block.id, block.name) {
                ("tool_use", Some(id), Some(name)) if request.calls.iter().all(|c| c.id != id) => {
                    let input = block.input.map(RawValue::get);
                    request.calls.push(Call::new(id, name, input, self.arguments));
                }
                ("thinking" | "redacted_thinking", ..) => {
                    let stored = [block.text, block.signature].into_iter().flatten();
                    request.reasoning_bytes += stored.map(|s| s.get().len() as u64).sum::<u64>();
                }
                _ => {}
            }
        }
    }

    fn event(&mut self, event: Event, id: Option<&str>) {
        self.has_events = true;
        match (event.kind, event.message, event.usage) {
            ("message_start", Some(message), _) => self.response(message, None, false),
            ("message_delta", _, Some(usage)) => {
                let request = match id.and_then(|id| self.by_id.get(id)) {
                    Some(&index) => self.session.requests.get_mut(index),
                    None => self.session.requests.last_mut(),
                };
                if let Some(request) = request {
                    usage.update(request);
                    // Claude Code ends a response that it abandons with a delta of its own, which
                    // has no stop reason.
                    request.complete |=
                        event.delta.is_some_and(|delta| delta.stop_reason.is_some());
                }
            }
            _ => {}
        }
    }

    fn user(&mut self, content: Content, row: Row) {
        let mut rest = vec![content.text];
        for block in content.blocks {
            match (block.tool_use_id, block.source) {
                (Some(call), _) if self.answered.insert(call.clone()) => {
                    let cut = block.content.is_some_and(|content| is_cut(content.get()));
                    self.add(Source::Result { call, cut }, size(block.content));
                }
                (None, Some(image)) => rest.push(Size::of_image(image, ImageFormula::Claude)),
                _ => rest.push(size(block.text)),
            }
        }
        let source = match row.source_call {
            Some(call) => Source::Result { call, cut: false },
            None if row.is_compact_summary => Source::Summary,
            None if row.is_meta => Source::Client,
            None => Source::User,
        };
        let rest = rest.into_iter().sum();
        if rest != Size::default() {
            self.add(source, rest);
        }
    }

    /// Adds what a shape holds beyond those before it.
    fn shape(&mut self, shape: &Shape) {
        let mut sizes = BTreeMap::from([(None, size(shape.system).text)]);
        for tool in shape.tools.iter().filter(|tool| !tool.defer_loading) {
            let name = Size::of_text(tool.name.as_bytes());
            let whole: Size =
                [name, size(tool.description), size(tool.input_schema)].into_iter().sum();
            *sizes.entry(server_of(tool.name)).or_default() += whole.text;
        }
        // A fork copies its parent's requests without their shape, so the first one holds for them.
        let is_first = !self.shapes.contains_key(&self.thread);
        for (server, tokens) in sizes {
            let server = server.map(str::to_owned);
            let known = self.shapes.entry(self.thread.clone()).or_default();
            let before = known.insert(server.clone(), tokens).unwrap_or(0);
            if tokens > before {
                let source = server.map_or(Source::System, |server| Source::Definitions { server });
                let mut requests = self.session.requests.iter_mut().filter(|_| is_first);
                match requests.find(|request| request.thread == self.thread) {
                    Some(request) => request.added.push(source.sized(Size::text(tokens))),
                    None => self.add(source, Size::text(tokens - before)),
                }
            }
        }
    }

    fn add(&mut self, source: Source, size: Size) {
        self.pending().push(source.sized(size));
    }

    fn pending(&mut self) -> &mut Vec<Addition> {
        match &self.thread {
            Some(thread) => self.pending.entry(thread.clone()).or_default(),
            None => &mut self.session.pending,
        }
    }
}

fn size(content: Option<&RawValue>) -> Size {
    Size::of_content(content, ImageFormula::Claude)
}
