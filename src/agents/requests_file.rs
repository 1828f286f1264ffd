//! `requests.jsonl` in a trial's evidence: each request, with its usage and its calls.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use base::files::Appender;
use base::tokens::{Charge, Tokenizer};
use usage::sessions::{Addition, AdditionKind, Iteration, Request, Session, StoredCall};

#[derive(Serialize)]
struct RequestRow<'a> {
    id: &'a Option<String>,
    at: Option<Timestamp>,
    model: &'a str,
    thread: &'a Option<String>,
    #[serde(flatten)]
    charge: Charge,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    iterations: &'a [Iteration],
    reasoning: u64,
    reasoning_bytes: u64,
    complete: bool,
    inherited: bool,
    added: Vec<AdditionRow<'a>>,
    calls: Vec<StoredCall>,
}

#[derive(Serialize)]
struct AdditionRow<'a> {
    #[serde(flatten)]
    kind: &'a AdditionKind,
    size: SizeRow,
}

#[derive(Serialize)]
struct SizeRow {
    /// In o200k.
    text: u64,
    images: u64,
}

pub(super) fn save(sessions: &[&Session], evidence: &Path) -> Result<()> {
    let file = Appender::open(&evidence.join("requests.jsonl"))?;
    sessions.iter().flat_map(|it| &it.requests).try_for_each(|request| file.append(&row(request)))
}

fn row(request: &Request) -> RequestRow<'_> {
    RequestRow {
        id: &request.id,
        at: request.at,
        model: &request.model,
        thread: &request.thread,
        charge: request.charge,
        iterations: &request.iterations,
        reasoning: request.reasoning,
        reasoning_bytes: request.reasoning_bytes,
        complete: request.complete,
        inherited: request.inherited,
        added: request.added.iter().map(addition_row).collect(),
        calls: request.calls.iter().map(StoredCall::from).collect(),
    }
}

fn addition_row(Addition { kind, size, .. }: &Addition) -> AdditionRow<'_> {
    let size = SizeRow { text: size.text.tokens(Tokenizer::O200k), images: size.images };
    AdditionRow { kind, size }
}
