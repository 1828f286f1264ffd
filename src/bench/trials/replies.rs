//! What each call of an agent returned, from its own records into a text file among the evidence.

use std::collections::{HashMap, VecDeque};
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use base::text::{redact, without_surrogates};
use results::trials::{TrialCall, reply_file};

/// Texts by their calls' ids, in the order in which they came, since some providers reuse an id.
#[derive(Default)]
struct Replies(HashMap<String, VecDeque<String>>);

/// The texts are as the agent's client cut them for the model. A trial has been paid for, and is
/// worth keeping without them.
pub(super) fn keep(calls: &[TrialCall], evidence: &Path) {
    if let Err(error) = Replies::recorded_in(evidence).and_then(|it| it.save(calls, evidence)) {
        tracing::warn!("the tools' replies were not saved: {error:#}");
    }
}

/// As the ledger is, it is kept from other users, and without the logins and keys of URLs.
pub(crate) fn save(evidence: &Path, number: usize, text: &str) -> Result<()> {
    base::files::replace_private(&evidence.join(reply_file(number)), redact(text).as_bytes())
}

impl Replies {
    fn recorded_in(evidence: &Path) -> Result<Self> {
        let (mut given, mut in_scripts) = (Self::default(), Self::default());
        let files = std::fs::read_dir(evidence)?.flatten().map(|file| file.path()).sorted();
        for file in files.filter(|file| file.extension().is_some_and(|it| it == "jsonl")) {
            for line in std::fs::read(file)?.split(|byte| *byte == b'\n') {
                let row: Value =
                    serde_json::from_slice(&without_surrogates(line)).unwrap_or_default();
                let (payload, item) = (&row["payload"], &row["payload"]["item"]);
                let blocks = row["message"]["content"].as_array().into_iter().flatten();
                // The Messages API's, and Codex's.
                blocks.for_each(|block| given.note(&block["tool_use_id"], &block["content"]));
                given.note(&payload["call_id"], &payload["output"]);
                // In Codex's code mode, a call's result goes to a script and not to the model.
                in_scripts.note(&item["id"], &item["result"]["content"]);
            }
        }
        in_scripts.0.extend(given.0);
        Ok(in_scripts)
    }

    fn note(&mut self, id: &Value, content: &Value) {
        let text = match content {
            Value::String(text) => text.clone(),
            Value::Array(blocks) => blocks.iter().filter_map(|it| it["text"].as_str()).join("\n"),
            _ => return,
        };
        if let Some(id) = id.as_str() {
            self.0.entry(id.into()).or_default().push_back(text);
        }
    }

    fn save(mut self, calls: &[TrialCall], evidence: &Path) -> Result<()> {
        for (call, number) in calls.iter().zip(1..) {
            if let Some(text) = self.0.get_mut(call.key.id()).and_then(VecDeque::pop_front) {
                save(evidence, number, &text)?;
            }
        }
        Ok(())
    }
}
