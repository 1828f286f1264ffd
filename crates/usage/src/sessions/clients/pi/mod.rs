//! Reads the sessions of pi and oh-my-pi. A file is a tree of rows, in the order in which they were
//! made. A fork is a new file that begins with a copy of them.

mod client;
mod rows;

use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::HashMap;
use jiff::Timestamp;
use regex::regex;
use serde_json::Value;

use crate::sessions::lines::{self, LineReader};
use crate::sessions::rows::{from_javascript, server_tool};
use crate::sessions::{
    AdditionKind, Arguments, CallKey, Catalog, Head, Listing, Request, Session, SessionBuilder,
    SessionSource, Size, server_of,
};
use base::files::user_folder;
use rows::{Message, ROWS, Row, Tokens};

pub(super) use client::{CLIENT, OH_MY_PI};

#[derive(PartialEq)]
enum Trees {
    Pi,
    OhMyPi,
}

impl SessionSource for Trees {
    fn folders(&self) -> Result<Vec<PathBuf>> {
        if *self == Self::OhMyPi {
            let data = user_folder("XDG_DATA_HOME", ".local/share")?;
            return Ok(vec![
                user_folder("PI_CODING_AGENT_DIR", ".omp/agent")?.join("sessions"),
                data.join("omp/sessions"),
            ]);
        }
        let mut folders = vec![user_folder("PI_CODING_AGENT_DIR", ".pi/agent")?.join("sessions")];
        let named = std::env::var_os("PI_CODING_AGENT_SESSION_DIR");
        folders.extend(named.and_then(|folder| std::path::absolute(folder).ok()));
        Ok(folders)
    }

    fn recognise(&self, file: &Path, start: &str) -> Option<Head> {
        // oh-my-pi puts a title before the header, though its older versions did not.
        let rows = Vec::from_iter(
            start.lines().take(2).filter_map(|line| from_javascript::<Row>(line).ok()),
        );
        let is_fork = rows.first()?.kind == "title" || file.iter().any(|name| name == ".omp");
        (is_fork == (*self == Self::OhMyPi)).then_some(())?;
        let header = rows.into_iter().find(|row| row.kind == "session" && row.cwd.is_some())?;
        let session = parent_of(file).map(str::to_owned).or(header.id);
        Some(Head { began: header.timestamp, session, subagent: None })
    }

    fn load(&self, listing: &Listing, _: &Catalog, show: Arguments) -> Result<Session> {
        Ok(lines::load(listing, TreeReader::of(listing, show)))
    }

    fn line_reader(
        &self,
        listing: &Listing,
        _: &Catalog,
        show: Arguments,
    ) -> Option<Box<dyn LineReader>> {
        Some(Box::new(TreeReader::of(listing, show)))
    }

    fn companions(&self, file: &Path) -> Vec<PathBuf> {
        let folder = file.with_extension("");
        Vec::from_iter((folder.is_dir() && session_in(&folder).is_some()).then_some(folder))
    }
}

/// oh-my-pi keeps the subagents of `<time>_<id>.jsonl` below the folder `<time>_<id>`.
fn parent_of(file: &Path) -> Option<&str> {
    file.ancestors().skip(1).filter_map(session_in).last()
}

fn session_in(folder: &Path) -> Option<&str> {
    let (time, id) = folder.file_name()?.to_str()?.split_once("Z_")?;
    regex!(r"(?-u)^\d{4}-\d\d-\d\dT[\d-]+$").is_match(time).then_some(id)
}

struct TreeReader {
    builder: SessionBuilder,
    /// The last request of the conversation, on the branch that is being read.
    latest: Option<usize>,
    /// For each row, the last request on its branch, and the call whose result it is.
    rows: HashMap<String, (Option<usize>, Option<CallKey>)>,
}

impl TreeReader {
    fn of(listing: &Listing, show: Arguments) -> Self {
        let mut builder = SessionBuilder::new(listing.client(), show);
        builder.session.id.clone_from(&listing.family);
        builder.session.is_subagent = parent_of(listing.path()).is_some();
        Self { builder, latest: None, rows: HashMap::default() }
    }

    fn row(&mut self, row: Row) {
        let parent = row.parent_id.as_ref().and_then(|id| self.rows.get(id));
        if let Some(&(to, _)) = parent.filter(|(request, _)| *request < self.latest) {
            self.latest = to;
            self.builder.mark(AdditionKind::Rewind { to });
        }
        let (session, at, mut call) = (&mut self.builder.session, row.timestamp, None);
        match (&*row.kind, row.message) {
            ("message", Some(message)) => call = self.message(message, at),
            ("session", _) => {
                session.project = row.cwd;
                session.title = session.title.take().or(row.title);
            }
            ("session_info" | "title" | "title_change", _) => {
                session.title = row.title.filter(|it| !it.is_empty()).or(session.title.take());
            }
            ("session_init", _) => session.is_subagent = true,
            ("custom_message", _) => self.builder.add(AdditionKind::Client, &row.content),
            ("usage" | "model_usage", _) => self.side_request(row.model, row.usage, at),
            ("compaction", _) => {
                self.side_request(row.model, row.usage, at);
                self.builder.mark(AdditionKind::Compaction {
                    listed: row.usage.is_some(),
                    keeps_last: true,
                });
                self.builder.add(AdditionKind::Summary, &row.summary);
            }
            ("branch_summary", _) => {
                self.side_request(row.model, row.usage, at);
                self.builder.add(AdditionKind::Summary, &row.summary);
            }
            ("context_edit", _) => {
                let call = row.target_id.and_then(|id| self.rows.get(&id)?.1.clone());
                self.builder.mark(AdditionKind::Cleared { calls: Vec::from_iter(call) });
            }
            ("thinking_level_change", _) => {}
            (kind, _) => session.pass(kind, &ROWS),
        }
        self.rows.extend(row.id.map(|id| (id, (self.latest, call))));
    }

    /// Gives the call whose result it is, if it is one.
    fn message(&mut self, message: Message, at: Option<Timestamp>) -> Option<CallKey> {
        match &*message.role {
            "user" => self.builder.add_prompt(&message.content),
            "assistant" => self.response(message, at),
            "system" => self.opening(&message),
            "bashExecution" if message.exclude_from_context => {}
            "bashExecution" => {
                self.builder.add_all(AdditionKind::User, [&message.command, &message.output])
            }
            "toolResult" => {
                self.side_request(message.model, message.usage, at);
                self.builder.add_result(&message.tool_call_id?, &message.content, message.is_error);
                return self.builder.session.pending.last()?.call().cloned();
            }
            _ => self.builder.add(AdditionKind::Client, &message.content),
        }
        None
    }

    fn response(&mut self, message: Message, at: Option<Timestamp>) {
        let tokens = message.usage.unwrap_or_default();
        self.latest = Some(self.builder.session.requests.len());
        self.builder.add_response(Request {
            id: Some(message.response_id.unwrap_or_else(|| message.timestamp.to_string())),
            at,
            model: message.model.unwrap_or_default(),
            charge: tokens.charge(),
            reasoning: tokens.reasoning,
            ..Request::default()
        });
        self.builder.require_usage();
        for block in message.content.as_array().into_iter().flatten() {
            let text = |key| block[key].as_str().unwrap_or_default();
            match text("type") {
                "text" => self.builder.add_prose(&block["text"]),
                "toolCall" => {
                    self.builder.add_call(text("id"), &tool_name(text("name")), &block["arguments"])
                }
                _ => ["thinking", "thinkingSignature"]
                    .into_iter()
                    .for_each(|key| self.builder.add_reasoning(text(key))),
            }
        }
    }

    /// One that names no model was made by that of the conversation.
    fn side_request(
        &mut self,
        model: Option<String>,
        tokens: Option<Tokens>,
        at: Option<Timestamp>,
    ) {
        let Some(charge) = tokens.map(Tokens::charge) else { return };
        let model =
            model.or_else(|| Some(self.builder.session.requests[self.latest?].model.clone()));
        let id = Some(format!("side-{}", charge.usage.total()));
        self.builder.add_side_request(Request {
            id,
            at,
            model: model.unwrap_or_default(),
            charge,
            ..Request::default()
        });
    }

    /// The system prompt and the tools, or what has been added to them.
    fn opening(&mut self, message: &Message) {
        let session = &mut self.builder.session;
        let size = |value: &Value| Size::of_text(value.to_string().as_bytes());
        let system: Size = message.sections.values().chain([&message.content]).map(size).sum();
        let known = session.definitions.entry(None).or_default();
        known.system += system.weight();
        session.pending.push(AdditionKind::System.sized(system));
        for tool in &message.tools_added {
            let whole = Size::of_text(tool.name.as_bytes())
                + size(&tool.description)
                + size(&tool.parameters);
            let server =
                server_of(&tool.name).map(|it| AdditionKind::Definitions { server: it.into() });
            session.pending.push(server.unwrap_or(AdditionKind::System).sized(whole));
            known.tools.insert(tool.name.clone(), whole.weight());
        }
    }
}

/// oh-my-pi has one `_` between a server and its tool.
fn tool_name(name: &str) -> String {
    let short = name.strip_prefix("mcp__").filter(|rest| !rest.contains("__"));
    short.and_then(server_tool).unwrap_or_else(|| name.into())
}

impl LineReader for TreeReader {
    fn line(&mut self, line: &str) {
        let line = base::text::without_surrogates(line.as_bytes());
        if let Some(row) = self.builder.session.parse(&String::from_utf8_lossy(&line), &ROWS) {
            self.row(row);
        }
    }

    fn session(&mut self) -> &mut Session {
        &mut self.builder.session
    }
}
