//! Reads Claude Code's transcripts and its `stream-json` output, which share their row shapes.

mod attachment;
mod chain;
mod client;
mod files;
mod first_task;
mod labels;
mod limits;
mod responses;
mod results;
mod rows;
mod shapes;
mod status;

use foldhash::{HashMap, HashSet};
use serde_json::value::RawValue;

use crate::sessions::cut::CutFinder;
use crate::sessions::repeats::Repeats;
use crate::sessions::rows::{RowTypes, string};
use crate::sessions::{
    Addition, AdditionKind, Arguments, CallKey, ClientRef, Labeller, Session, Size,
};
use base::tokens::ImageFormula;
use chain::{Chain, Link};
use labels::{Purposes, is_typed};
use responses::{Ending, Envelope, Responses};
use results::Results;
use rows::{Content, Progress, TranscriptRow};
use shapes::Shapes;

pub use client::CLIENT;
pub use status::Status;

const ROWS: RowTypes = RowTypes {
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
    sifted: &["ai-title", "custom-title", "pr-link", "progress", "summary"],
    passed: &[
        "agent-name",
        "api-request",
        "api-request-blob",
        "api-request-route",
        "atis-latch",
        "bridge-session",
        "call-started",
        "control_response",
        "file-history-delta",
        "file-history-snapshot",
        "last-prompt",
        "mode",
        "permission-mode",
        "permission_denied",
        "queue-operation",
        "tool_progress",
        "tools-used",
    ],
};
/// The rows that name a session. The user's own name for it counts most.
const TITLES: [&str; 3] = ["summary", "ai-title", "custom-title"];
/// How the ids of the subagents that write a summary begin.
const COMPACTING_AGENT: &str = "acompact";

pub struct TranscriptReader {
    pub session: Session,
    labeller: Labeller,
    cuts: CutFinder,
    /// The subagent whose own file is being read.
    subagent: Option<String>,
    /// The ids of the subagents that have a file. Others are known from `progress` rows alone.
    filed_agents: HashSet<String>,
    /// The subagent of the current row.
    thread: Option<String>,
    /// What awaits each subagent's next request.
    pending: HashMap<String, Vec<Addition>>,
    /// The request that each thread goes on from.
    latest: HashMap<Option<String>, Option<usize>>,
    responses: Responses,
    purposes: Purposes,
    repeats: Repeats,
    /// The commands of the hooks whose texts are still to come.
    hooks: Vec<Option<String>>,
    chain: Chain,
    /// How many subagents without an id have begun.
    unnamed_agents: usize,
    /// The calls whose result has been read. A resumed session may write its history again.
    answered: HashSet<CallKey>,
    shapes: HashMap<Option<String>, Shapes>,
    /// The place in [`TITLES`] of the row that gave the session its title.
    title_rank: usize,
    /// This version writes the text of every attachment that it sends.
    renders: bool,
    /// The output has partial messages, so a response that is not complete did break off.
    has_events: bool,
}

impl TranscriptReader {
    pub fn new(show: Arguments) -> Self {
        let client = ClientRef(&CLIENT);
        Self {
            session: Session::of(client),
            labeller: Labeller { client, show },
            cuts: CLIENT.cut_marks.finder(),
            subagent: None,
            filed_agents: HashSet::default(),
            thread: None,
            pending: HashMap::default(),
            latest: HashMap::default(),
            responses: Responses::default(),
            purposes: Purposes::default(),
            repeats: Repeats::default(),
            hooks: Vec::new(),
            chain: Chain::default(),
            unnamed_agents: 0,
            answered: HashSet::default(),
            shapes: HashMap::default(),
            title_rank: 0,
            renders: false,
            has_events: false,
        }
    }

    pub fn read(&mut self, line: &str) {
        let (line, results) = Results::take_from(line);
        let Some(mut row) = self.session.parse::<TranscriptRow>(&line, &ROWS) else { return };
        let session = &mut self.session;
        if session.id.is_none() {
            session.is_stream = row.session_id.is_none() && row.stream_id.is_some();
        }
        session.id = session.id.take().or_else(|| row.session_id.or(row.stream_id).map(Into::into));
        session.project = session.project.take().or_else(|| string(row.cwd));

        let progress = if row.kind == "progress" { row.data.take() } else { None };
        let (uuid, at) = (row.uuid, row.timestamp);
        if let Some((call, progress)) = row.parent_call.zip(progress.as_ref()) {
            self.note_subagent(call, || progress.agent);
        }
        self.place(&row);
        if self.thread.is_none() && ["user", "assistant"].contains(&row.kind) {
            self.note_settings(&row);
        }
        self.row(row, &results);
        if let Some(uuid) = uuid {
            let link = Link { thread: self.thread.clone(), request: self.latest_request() };
            self.chain.add(uuid, link);
        }
        if let Some(progress) = progress {
            self.progress(progress, at);
        }
    }

    /// Finds a row's thread, and notes if the row does not follow the one before it there.
    fn place(&mut self, row: &TranscriptRow) {
        let parent = self.chain.find(row.parent_uuid).cloned();
        self.thread = self.subagent.as_deref().or(row.agent_id).map(str::to_owned);
        if self.thread.is_none() && row.is_sidechain {
            // Version 1 mixes its subagents' rows into one file, and names none of them.
            let begins = row.uuid.is_some() && row.parent_uuid.is_none() && row.kind == "user";
            self.unnamed_agents += usize::from(begins);
            let known = parent.as_ref().and_then(|parent| parent.thread.clone());
            self.thread = known.or_else(|| match self.unnamed_agents {
                0 | 1 => Some("subagent".into()),
                number => Some(format!("subagent {number}")),
            });
        }
        let (Some(parent), "user") = (parent, row.kind) else { return };
        let latest = self.latest_request();
        let is_copy = self.chain.find(row.uuid).is_some();
        let has_results = row.message.iter().flat_map(|it| &it.content).any(Content::has_results);
        if parent.thread == self.thread && parent.request < latest && !is_copy && !has_results {
            self.latest.insert(self.thread.clone(), parent.request);
            self.add(AdditionKind::Rewind { to: parent.request }, Size::default());
        } else if parent.thread != self.thread && self.subagent.is_some() && latest.is_none() {
            let compacts = row.agent_id.is_some_and(|id| id.starts_with(COMPACTING_AGENT));
            self.add(AdditionKind::Branch { compacts }, Size::default());
        }
    }

    fn row(&mut self, mut row: TranscriptRow, results: &Results) {
        match (row.kind, row.message.take(), row.event.take()) {
            ("assistant", Some(message), _) => {
                // In the stream, a block's row has only a placeholder for the output count.
                let is_final = row.stream_id.is_none()
                    || row.session_id.is_some()
                    || message.stop_reason.flatten().is_some();
                let is_repeat = self.chain.find(row.uuid).is_some();
                let (at, request_id) = (row.timestamp, row.request_id);
                let labels = self.labels(&row);
                self.response(message, Envelope { at, request_id, labels, is_final, is_repeat });
            }
            ("user", Some(message), _) => {
                self.user(message.content.unwrap_or_default(), row, results)
            }
            ("stream_event", _, Some(event)) => self.event(*event, row.api_message_id),
            ("attachment", ..) => self.attachment(row.attachment, row.rendered),
            ("pr-link", ..) => _ = self.note_pull_request(&row),
            ("api-request-shape", ..) => row.shape.into_iter().for_each(|shape| self.shape(&shape)),
            ("system", ..) if row.subtype == Some("compact_boundary") => {
                let keeps_last =
                    row.compact_metadata.is_some_and(|c| c.preserved_segment.is_some());
                self.add(AdditionKind::Compaction { listed: false, keeps_last }, Size::default());
            }
            ("system", ..) if let Some(cleared) = row.microcompact_metadata.take() => {
                let calls = cleared.calls.iter().map(|id| self.responses.call_keys.latest(id));
                self.add(AdditionKind::Cleared { calls: calls.collect() }, Size::default());
            }
            ("result" | "cost-state", ..) if self.subagent.is_none() => self.totals(row),
            (kind, ..) if let Some(rank) = TITLES.iter().position(|title| *title == kind) => {
                if let Some(title) = string(row.title).filter(|_| rank >= self.title_rank) {
                    (self.session.title, self.title_rank) = (Some(title), rank);
                }
            }
            (kind, ..) => self.session.pass(kind, &ROWS),
        }
    }

    /// Reads the copy of a subagent's row, unless the subagent's own file will be read.
    fn progress(&mut self, progress: Progress, at: Option<&str>) {
        let agent = progress.agent.unwrap_or("subagent");
        if !self.filed_agents.contains(agent)
            && let Some(copy) = progress.message
            && let Ok(row @ TranscriptRow { kind: "assistant" | "user", .. }) =
                serde_json::from_str(copy.get())
        {
            self.thread = Some(agent.to_owned());
            self.row(TranscriptRow { timestamp: row.timestamp.or(at), ..row }, &Results::default());
        }
    }

    fn totals(&mut self, row: TranscriptRow) {
        let session = &mut self.session;
        let totals = row.model_usage.into_iter();
        let guessed = row.has_unknown_model_cost;
        let totals = totals.map(|(model, total)| (model, total.reported(guessed))).collect();
        let broken = session.requests.iter().filter(|r| self.has_events && !r.complete);
        session.checkpoint(totals, broken.map(|request| request.charge).sum());
        session.lineage = row.start_time;
    }

    fn user(&mut self, content: Content, row: TranscriptRow, results: &Results) {
        let account = row.tool_use_result.map(|it| results.restore(it));
        let mut texts = content.blocks.iter().filter_map(|block| block.text);
        let is_prompt = (content.is_typed
            || texts.any(|it| is_typed(it.get().trim_matches('"').as_bytes())))
            && !content.has_results()
            && self.chain.find(row.uuid).is_none();
        let mut rest = vec![content.text];
        for block in content.blocks {
            match (block.tool_use_id.map(|id| self.responses.call_keys.latest(&id)), block.source) {
                (Some(call), _) if self.answered.insert(call.clone()) => {
                    let json = block.content.map_or("", |it| results.restore(it));
                    let (failed, denied) =
                        (block.is_error == Some(true), row.tool_denial_kind.is_some());
                    self.end_call(&call, Ending { result: json, account, failed, denied });
                    let size = Size::of_json(json, ImageFormula::Claude);
                    self.add(AdditionKind::Result { call, cut: self.cuts.is_cut(json) }, size);
                }
                (None, Some(image)) => rest.push(Size::of_image(image, ImageFormula::Claude)),
                _ => rest.push(size(block.text)),
            }
        }
        let kind = match row.source_call {
            Some(id) => {
                AdditionKind::Result { call: self.responses.call_keys.latest(&id), cut: false }
            }
            None if row.is_compact_summary => AdditionKind::Summary,
            None if row.is_meta => AdditionKind::Client,
            None => AdditionKind::User,
        };
        if is_prompt && kind == AdditionKind::User {
            self.note_prompt();
        }
        let rest = rest.into_iter().sum();
        if rest != Size::default() {
            self.add(kind, rest);
        }
    }

    fn latest_request(&self) -> Option<usize> {
        *self.latest.get(&self.thread)?
    }

    fn has_pending(&self) -> bool {
        match &self.thread {
            Some(thread) => self.pending.get(thread).is_some_and(|added| !added.is_empty()),
            None => !self.session.pending.is_empty(),
        }
    }

    fn add(&mut self, kind: AdditionKind, size: Size) {
        if kind.is_loss() {
            self.repeats.note_loss(&self.thread);
        }
        self.pending().push(kind.sized(size));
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
