//! Counting what a wrapped server has sent, and writing it to the ledger.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::Value;

use super::messages::{Definition, block_image, block_text};
use crate::meter::{Meter, Verdict, judge};
use base::files::Appender;
use base::ledger::{LedgerCall, LedgerEntry, LedgerLine, Metrics, Outcome, Purpose, millis};
use base::tokens::Tokenizer;
use reader::notation::Format;

/// A longer result is no block page, and is not searched for the signs of one.
const LONGEST_BLOCK_PAGE: usize = 32_000;

pub struct Recorder {
    /// `None` if it could not be opened: the relay matters more.
    ledger: Option<Appender>,
    tokenizer: Option<Tokenizer>,
    program: String,
    /// The user's name for the server, or else its own.
    pub(super) name: Mutex<Option<String>>,
    pub(super) client: Mutex<Option<String>>,
    warned: AtomicBool,
}

/// A request whose answer is meant for the model.
pub(super) struct OpenCall {
    pub kind: CallKind,
    pub id: String,
    pub tool: String,
    pub url: Option<String>,
    pub started: Instant,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CallKind {
    Tool,
    Resource,
    Prompt,
}

impl Recorder {
    /// `program` names the server until it names itself, unless the user gave a `name`.
    pub fn new(
        ledger: Option<Appender>,
        tokenizer: Option<Tokenizer>,
        name: Option<String>,
        program: String,
    ) -> Self {
        let (client, warned) = Default::default();
        Self { ledger, tokenizer, program, name: Mutex::new(name), client, warned }
    }

    pub(super) fn instructions(&self, text: &str) {
        self.append(|meter, name| meter.instructions(name, text));
    }

    pub(super) fn definitions(&self, tools: &[Definition]) {
        let tools =
            tools.iter().map(|it| (it.name.as_str(), it.description.as_deref(), &it.input_schema));
        self.append(|meter, name| meter.definitions(name, tools));
    }

    pub(super) fn answered(&self, call: OpenCall, result: &Value) {
        let failed = result["isError"] == true;
        let list = |field: &str| result[field].as_array().into_iter().flatten();
        let blocks: Vec<&Value> = match call.kind {
            CallKind::Tool => list("content").collect(),
            CallKind::Resource => list("contents").collect(),
            CallKind::Prompt => list("messages").map(|message| &message["content"]).collect(),
        };
        // Both clients give the model the structured result, compacted, in place of the text.
        let structured = &result["structuredContent"];
        let structured = (!failed && !structured.is_null()).then(|| structured.to_string());
        let texts: Vec<&str> = match &structured {
            Some(json) => vec![json],
            None => blocks.iter().copied().map(block_text).collect(),
        };
        let images: Vec<&str> = blocks.into_iter().filter_map(block_image).collect();
        let page = texts.first().filter(|text| {
            call.url.is_some() && images.is_empty() && text.len() <= LONGEST_BLOCK_PAGE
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
        self.record(call, verdict, status, &texts, &images);
    }

    pub(super) fn rejected(&self, call: OpenCall, error: &Value) {
        let reason = format!("JSON-RPC error {}", error["code"].as_i64().unwrap_or(0));
        let said = error["message"].as_str().unwrap_or_default();
        self.record(call, Verdict::new(Outcome::Error, reason), None, &[said], &[]);
    }

    pub(super) fn unanswered(&self, call: OpenCall, reason: &str) {
        self.record(call, Verdict::new(Outcome::Error, reason), None, &[], &[]);
    }

    fn record(
        &self,
        OpenCall { kind, id, tool, url, started }: OpenCall,
        Verdict { outcome, reason }: Verdict,
        status: Option<u16>,
        texts: &[&str],
        images: &[&str],
    ) {
        let call = LedgerCall {
            id,
            tool,
            purpose: if url.is_some() { Purpose::Page } else { Purpose::Other },
            url,
            outcome,
            reason,
            status,
            ms: millis(started.elapsed()),
            part: None,
            images: None,
            metrics: Metrics::default(),
        };
        self.append(|meter, name| {
            let line = meter.call(name, call, texts, images);
            let entry = match (kind, line.entry) {
                (CallKind::Resource, LedgerEntry::Call(call)) => LedgerEntry::Resource(call),
                (CallKind::Prompt, LedgerEntry::Call(call)) => LedgerEntry::Prompt(call),
                (_, entry) => entry,
            };
            LedgerLine { entry, ..line }
        });
    }

    fn append(&self, line: impl FnOnce(&Meter, &str) -> LedgerLine) {
        let Some(ledger) = &self.ledger else { return };
        let meter = Meter::for_client(self.client.lock().clone()).with(self.tokenizer);
        let name = self.name.lock().clone().unwrap_or_else(|| self.program.clone());
        if let Err(error) = ledger.append(&line(&meter, &name))
            && !self.warned.swap(true, Ordering::Relaxed)
        {
            tracing::warn!("calls are relayed but not recorded: {error:#}");
        }
    }
}
