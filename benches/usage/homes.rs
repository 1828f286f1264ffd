//! Home folders with generated transcripts and ledgers.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

const LONGEST_PROMPT: usize = 900_000;
const TOOLS: [(&str, &str); 3] = [
    ("Read", include_str!("../../crates/site/src/tests.rs")),
    ("mcp__web__open", include_str!("../../crates/site/src/templates/repos.html")),
    ("Bash", include_str!("../../docs/method.md")),
];

/// What the results are like, and so how many requests there are to a megabyte.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Results {
    /// From 200 bytes to 50 kB, and each written twice over, as Claude Code does.
    Long,
    /// Up to 8 kB, and written once.
    Short,
}

/// The sessions of a generated home.
pub(crate) struct Shape {
    pub results: Results,
    /// How many requests each has.
    pub requests: Range<u32>,
    /// They are spread over so many days up to now.
    pub days: i64,
    /// Homes with different seeds share no id.
    pub seed: u64,
}

impl Shape {
    pub(crate) fn usual(results: Results) -> Self {
        Self { results, requests: 5..150, days: 28, seed: 1 }
    }
}

/// A home with so many megabytes of transcripts.
pub(crate) fn sessions(megabytes: u64, shape: Shape) -> Result<tempfile::TempDir> {
    let home = tempfile::tempdir()?;
    let mut dice = ChaCha8Rng::seed_from_u64(shape.seed);
    let (mut bytes, mut number) = (0, 0);
    while bytes < megabytes * 1_000_000 {
        let folder = home.path().join(format!(".claude/projects/-project-{}", number % 12));
        std::fs::create_dir_all(&folder)?;
        let id = format!("{number:08}-{:04}-4111-8111-111111111111", shape.seed);
        let path = folder.join(format!("{id}.jsonl"));
        transcript(&id, &shape, &mut dice, BufWriter::new(File::create(&path)?))?;
        (bytes, number) = (bytes + path.metadata()?.len(), number + 1);
    }
    Ok(home)
}

/// Rows as Claude Code writes them, one for each block of a response. A quarter of the responses make
/// parallel calls.
fn transcript(id: &str, shape: &Shape, dice: &mut ChaCha8Rng, mut file: impl Write) -> Result<()> {
    let age = SignedDuration::from_secs(dice.random_range(0..shape.days * 86_400));
    let (began, results) = (Timestamp::now() - age, shape.results);
    let mut rows = 0;
    let mut write = |mut row: Value| {
        rows += 1;
        let at = format!("{:.3}", began + SignedDuration::from_millis(rows));
        let [parent, uuid] = [rows - 1, rows].map(|row| format!("{id:.24}{row:012}"));
        let common = json!({"uuid": uuid, "parentUuid": parent, "isSidechain": false, "timestamp": at, "cwd": "/project", "sessionId": id, "version": "2.1.358"});
        row.as_object_mut().expect("a row").extend(common.as_object().cloned().unwrap_or_default());
        writeln!(file, "{row}")
    };
    write(json!({"type": "user", "message": {"role": "user", "content": "Look into it."}}))?;
    let (mut read, mut written) = (0, 15_000);
    for turn in 0..dice.random_range(shape.requests.clone()) {
        if read > LONGEST_PROMPT {
            write(json!({"type": "system", "subtype": "compact_boundary"}))?;
            (read, written) = (15_000, 9000);
        }
        let calls = if dice.random_range(0..4) == 0 { 3 } else { 1 };
        let tools: Vec<_> = (0..calls)
            .map(|n| (format!("toolu_{id}_{turn}_{n}"), TOOLS[dice.random_range(0..3usize)]))
            .collect();
        let uses = tools.iter().map(|(id, (name, _))| json!({"type": "tool_use", "id": id, "name": name, "input": {"url": format!("https://example.test/{turn}")}}));
        for block in [json!({"type": "text", "text": "Let me see."})].into_iter().chain(uses) {
            let usage = json!({"input_tokens": 3, "cache_creation_input_tokens": written, "cache_read_input_tokens": read, "output_tokens": 90});
            let message = json!({"id": format!("msg_{id}_{turn}"), "type": "message", "role": "assistant", "model": "claude-opus-5-6", "content": [block], "usage": usage});
            write(
                json!({"message": message, "requestId": format!("req_{id}_{turn}"), "type": "assistant"}),
            )?;
        }
        (read, written) = (read + written, 90);
        for (call, (_, page)) in tools {
            let size = match results {
                Results::Long => (200.0 * 250_f64.powf(dice.random())) as usize,
                Results::Short => dice.random_range(200..8000),
            };
            let text = page.repeat(size / page.len() + 1);
            let content = json!([{"type": "text", "text": text[..text.floor_char_boundary(size)]}]);
            let result = json!({"tool_use_id": call, "type": "tool_result", "content": content});
            let copy = (results == Results::Long).then_some(&content);
            write(
                json!({"type": "user", "message": {"role": "user", "content": [result]}, "toolUseResult": copy}),
            )?;
            written += size / 3;
        }
    }
    Ok(file.flush()?)
}

/// A home with one session, in which every tenth prompt is a little smaller than the one before and
/// reads nothing from the cache, and with a ledger of so many megabytes.
pub(crate) fn shrinking_session(requests: u64, ledger_megabytes: u64) -> Result<tempfile::TempDir> {
    let home = tempfile::tempdir()?;
    let create = |folder: &str, name: &str| -> Result<_> {
        std::fs::create_dir_all(home.path().join(folder))?;
        Ok(BufWriter::new(File::create(home.path().join(folder).join(name))?))
    };
    let (mut transcript, mut prompt) = (create(".claude/projects/-project", "long.jsonl")?, 15_000);
    for turn in 0..requests {
        let read = if turn % 10 == 9 { 0 } else { prompt };
        prompt = if turn % 10 == 9 { prompt - 5 } else { prompt + 70 };
        let call = format!("call-{turn}");
        let usage = json!({"cache_read_input_tokens": read, "cache_creation_input_tokens": prompt - read, "output_tokens": 20});
        let used = json!({"type": "tool_use", "id": call, "name": TOOLS[turn as usize % 3].0, "input": {}});
        let response = json!({"id": format!("msg-{turn}"), "model": "claude-opus-5-6", "content": [used], "usage": usage});
        let result = json!({"type": "tool_result", "tool_use_id": call, "content": "a few words ".repeat(10)});
        for (kind, message) in [("assistant", response), ("user", json!({"content": [result]}))] {
            writeln!(
                transcript,
                "{}",
                json!({"type": kind, "sessionId": "long", "message": message})
            )?;
        }
    }
    let (mut ledger, mut bytes, mut number) = (create(".agent-bench", "ledger.jsonl")?, 0, 0);
    while bytes < ledger_megabytes * 1_000_000 {
        let line = json!({"v": 1, "at": "2026-03-01T12:00:00Z", "method": "web", "kind": "call", "id": format!("call-{number}"), "tool": "open",
            "url": "https://example.test/page", "outcome": "ok", "ms": 1, "purpose": "page", "bytes": 120, "tokens": 30, "tokenizer": "o200k"});
        let line = format!("{line}\n");
        ledger.write_all(line.as_bytes())?;
        (bytes, number) = (bytes + line.len() as u64, number + 1);
    }
    transcript.flush()?;
    ledger.flush()?;
    Ok(home)
}
