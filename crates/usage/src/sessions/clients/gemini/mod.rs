//! Reads the chats of Gemini CLI: `<project>/chats/session-*.jsonl`, or `.json` from older versions.
//! A subagent's is in the folder `chats/<id of its parent>`.

mod client;
mod journal;

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use regex::regex;
use serde_json::{Value, json};

use crate::sessions::lines::each_line;
use crate::sessions::rows::{from_javascript, server_tool};
use crate::sessions::{
    AdditionKind, Arguments, Catalog, Head, Listing, Request, Session, SessionBuilder,
    SessionSource,
};
use base::files::{read_text, user_folder};
use base::tokens::Usage;
use journal::{Call, Event, Journal, Message, Tokens};

pub(super) use client::CLIENT;

/// The default of `sessionRetention.maxAge`.
const KEPT: SignedDuration = SignedDuration::from_hours(30 * 24);
/// What the client has the model answer to a summary. Nothing else marks a compaction.
const AFTER_SUMMARY: &str = "Got it. Thanks for the additional context!";
/// How the client's own first message begins.
const CONTEXT: &str = "<session_context>";

struct Chats;

fn home() -> Result<PathBuf> {
    Ok(user_folder("GEMINI_CLI_HOME", "")?.join(".gemini"))
}

impl SessionSource for Chats {
    fn folders(&self) -> Result<Vec<PathBuf>> {
        Ok(vec![home()?.join("tmp")])
    }

    fn endings(&self) -> &[&str] {
        &[".jsonl", ".json"]
    }

    fn retention(&self) -> Option<SignedDuration> {
        let text = home().and_then(|home| read_text(&home.join("settings.json")));
        let settings = text.and_then(|text| base::config::parse_json(&text)).unwrap_or_default();
        let setting = &settings["general"]["sessionRetention"];
        let age = || {
            // Its `m` is a month of 30 days.
            let text = setting["maxAge"].as_str()?;
            let (text, times) =
                text.strip_suffix('m').map_or((text.into(), 1), |it| (format!("{it}d"), 30));
            text.parse::<Span>()
                .ok()?
                .to_duration(SpanRelativeTo::days_are_24_hours())
                .ok()?
                .checked_mul(times)
        };
        (setting["enabled"] != false).then(|| age().unwrap_or(KEPT))
    }

    fn recognise(&self, file: &Path, start: &str) -> Option<Head> {
        start.contains("\"projectHash\"").then_some(())?;
        let field = |name: &str| {
            let fields =
                regex!(r#"(?-u)"(sessionId|startTime)"\s*:\s*"([\w:.+-]+)""#).captures_iter(start);
            fields.map(|it| it.extract().1).find(|[key, _]| *key == name).map(|[_, value]| value)
        };
        let session = parent_of(file).unwrap_or(field("sessionId")?).to_owned();
        Some(Head {
            began: field("startTime")?.parse().ok(),
            session: Some(session),
            subagent: None,
        })
    }

    fn companions(&self, file: &Path) -> Vec<PathBuf> {
        let start = crate::sessions::lines::start_of(file, 1024).unwrap_or_default();
        let id = self.recognise(file, &start).and_then(|head| head.session);
        Vec::from_iter(id.map(|id| file.with_file_name(id)).filter(|folder| folder.is_dir()))
    }

    fn load(&self, listing: &Listing, _: &Catalog, show: Arguments) -> Result<Session> {
        let (file, mut journal) = (listing.path(), Journal::default());
        let mut builder = SessionBuilder::new(listing.client(), show);
        if file.extension() == Some("json".as_ref()) {
            journal.add(from_javascript(&read_text(file)?)?);
        } else {
            each_line(file, u64::MAX, |line| match from_javascript(line) {
                Ok(row) => journal.add(row),
                Err(_) => builder.session.unreadable += u64::from(!line.trim().is_empty()),
            })?;
        }
        replay(&journal.events, &mut builder);
        Ok(Session {
            id: listing.family.clone(),
            project: project_of(file),
            title: journal.title,
            is_subagent: parent_of(file).is_some(),
            unknown: journal.unknown_rows,
            ..builder.session
        })
    }
}

fn parent_of(file: &Path) -> Option<&str> {
    let folder = file.parent().filter(|it| it.parent().is_some_and(|it| it.ends_with("chats")))?;
    folder.file_name()?.to_str().filter(|name| regex!(r"(?-u)^[0-9a-f-]{36}$").is_match(name))
}

/// Older versions know a project only by a hash of its path.
fn project_of(file: &Path) -> Option<String> {
    let folder = file.ancestors().find(|folder| folder.ends_with("chats"))?.parent()?;
    let root = read_text(&folder.join(".project_root")).ok().map(|path| path.trim().to_owned());
    root.or_else(|| Some(format!("{:.16}", folder.file_name()?.to_str()?)))
}

fn replay(events: &[Event], builder: &mut SessionBuilder) {
    // The place among the events and the index of each request that is still in the conversation.
    let mut requests: Vec<(usize, usize)> = Vec::new();
    // After a summary, the client writes the messages that it keeps once more.
    let mut is_copying = false;
    for (place, event) in events.iter().enumerate() {
        match event {
            Event::Message(it) if it.tokens.is_some() || !it.tool_calls.is_empty() => {
                is_copying = false;
                requests.push((place, builder.session.requests.len()));
                response(it, builder);
            }
            Event::Message(it) if text_of(&it.content) == AFTER_SUMMARY => {
                is_copying = true;
                let pending = &mut builder.session.pending;
                let summary = pending.pop_if(|last| last.kind == AdditionKind::User);
                pending.push(
                    AdditionKind::Compaction { listed: false, keeps_last: true }
                        .sized(Default::default()),
                );
                pending.extend(summary.map(|it| AdditionKind::Summary.sized(it.size)));
            }
            Event::Message(it) if it.kind == "user" && !is_copying => {
                if text_of(&it.content).starts_with(CONTEXT) {
                    builder.add(AdditionKind::Client, &blocks(&it.content));
                } else if matches!(events.get(place + 1), Some(Event::Message(next)) if text_of(&next.content) == AFTER_SUMMARY)
                {
                    builder.add(AdditionKind::User, &blocks(&it.content));
                } else {
                    builder.add_prompt(&blocks(&it.content));
                }
            }
            Event::Message(_) => {}
            Event::Removal(gone) => {
                let last = requests.last().copied();
                requests.retain(|(place, _)| gone.binary_search(place).is_err());
                if !std::mem::take(&mut is_copying) && requests.last().copied() != last {
                    builder.mark(AdditionKind::Rewind {
                        to: requests.last().map(|(_, index)| *index),
                    });
                }
            }
        }
    }
}

fn response(message: &Message, builder: &mut SessionBuilder) {
    let Tokens { input, cached, output, thoughts, tool } = message.tokens.unwrap_or_default();
    let (input, output) = (input.saturating_sub(cached) + tool, output + thoughts);
    builder.add_response(Request {
        id: message.id.clone(),
        at: message.timestamp,
        model: message.model.clone().unwrap_or_default(),
        charge: Usage { input, cache_read: cached, cache_write: 0, output }.into(),
        reasoning: thoughts,
        ..Request::default()
    });
    builder.require_usage();
    builder.add_prose(&text_of(&message.content).into());
    for call in &message.tool_calls {
        builder.add_call(&call.id, &tool_name(call), &call.args);
    }
    for call in message.tool_calls.iter().filter(|call| !call.result.is_null()) {
        builder.add_result(
            &call.id,
            &blocks(&call.result),
            ["error", "cancelled"].contains(&&*call.status),
        );
    }
}

fn tool_name(call: &Call) -> String {
    let shown = call
        .display_name
        .as_deref()
        .and_then(|it| it.strip_suffix(" MCP Server)")?.split_once(" ("));
    let named = shown.map(|(tool, server)| format!("mcp__{server}__{tool}"));
    named
        .or_else(|| server_tool(call.name.strip_prefix("mcp_")?))
        .unwrap_or_else(|| call.name.clone())
}

/// The first text of a content that is not a thought.
fn text_of(content: &Value) -> &str {
    let mut parts = content.as_array().into_iter().flatten().filter(|part| part["thought"] != true);
    content.as_str().or_else(|| parts.find_map(|part| part["text"].as_str())).unwrap_or_default()
}

/// Gemini's parts as blocks of text and images.
fn blocks(content: &Value) -> Value {
    let of_part = |part: &Value| {
        let (result, mut blocks) = (&part["functionResponse"], Vec::new());
        let response = &result["response"];
        let text = [&part["text"], &response["output"], &response["error"], response]
            .into_iter()
            .find(|it| !it.is_null());
        blocks.extend(text.map(|text| json!({"type": "text", "text": text})));
        let files = result["parts"].as_array().into_iter().flatten().chain([part]);
        blocks.extend(
            files
                .filter_map(|it| it.get("inlineData"))
                .map(|it| json!({"type": "image", "data": it["data"]})),
        );
        blocks
    };
    content.as_array().map_or(content.clone(), |parts| parts.iter().flat_map(of_part).collect())
}
