//! A made-up client, for tests and to copy from. It keeps all its sessions in one JSON document.
//!
//! If each session is a `.jsonl` file, leave out `endings` and `list`. `recognise` then looks at the
//! file's start, and `lines::each_line` serves `load`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{Actions, Advice, Client, Compaction, HidesText, ToolKind};
use crate::sessions::cut::CutMarks;
use crate::sessions::{
    Arguments, Catalog, Head, Listing, Request, Session, SessionBuilder, SessionFile,
    SessionSource, Stamp,
};
use base::files::{read_text, user_folder};
use base::tokens::Usage;

pub(super) static CLIENT: Client = Client {
    id: "example",
    name: "Example",
    source: Some(&Documents),
    hides_text: HidesText::Never,
    shares_results: false,
    stores_sent_reasoning: true,
    asking_tools: &[],
    compaction: Compaction::PLAIN,
    tools: &[("sh", ToolKind::Shell)],
    cut_marks: CutMarks { end: &["(cut)"], ..CutMarks::NONE },
    advice: Advice {
        cheaper_model: "claude-sonnet-5-6",
        fresh_opening: None,
        actions: Actions::GENERAL,
    },
};

struct Documents;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Event {
    Start { project: String, title: String },
    User(Value),
    Response { id: String, at: Timestamp, model: String, usage: Usage },
    Prose(Value),
    Call { id: String, tool: String, arguments: Value },
    Result { id: String, content: Value },
}

/// The events of each session, by its id.
fn parse(file: &Path) -> Result<BTreeMap<String, Vec<Event>>> {
    serde_json::from_str(&read_text(file)?).with_context(|| file.display().to_string())
}

impl SessionSource for Documents {
    fn folders(&self) -> Result<Vec<PathBuf>> {
        Ok(vec![user_folder("EXAMPLE_HOME", ".example")?])
    }

    fn endings(&self) -> &[&str] {
        &[".example.json"]
    }

    fn recognise(&self, file: &Path, _: &str) -> Option<Head> {
        file.to_string_lossy().ends_with(".example.json").then(Head::default)
    }

    fn list(&self, files: Vec<SessionFile>) -> Vec<Result<Listing>> {
        let of_file = |file: SessionFile| match parse(&file.path) {
            Ok(sessions) => Vec::from_iter(sessions.into_iter().map(|(id, events)| {
                // The file's own length and date would change with any of its sessions.
                let stamp = Stamp { bytes: events.len() as u64, ..Stamp::default() };
                Ok(Listing { key: Some(id), ..Listing::of(SessionFile { stamp, ..file.clone() }) })
            })),
            Err(error) => vec![Err(error)],
        };
        files.into_iter().flat_map(of_file).collect()
    }

    fn load(&self, listing: &Listing, _: &Catalog, show: Arguments) -> Result<Session> {
        let mut sessions = parse(listing.path())?;
        let events =
            listing.key.as_ref().and_then(|id| sessions.remove(id)).context("it is gone")?;
        let mut builder = SessionBuilder::new(listing.client(), show);
        builder.session.id.clone_from(&listing.key);
        for event in events {
            match event {
                Event::Start { project, title } => {
                    (builder.session.project, builder.session.title) = (Some(project), Some(title));
                }
                Event::User(text) => builder.add_prompt(&text),
                Event::Response { id, at, model, usage } => {
                    let (id, at, charge) = (Some(id), Some(at), usage.into());
                    builder.add_response(Request { id, at, model, charge, ..Request::default() });
                }
                Event::Prose(text) => builder.add_prose(&text),
                Event::Call { id, tool, arguments } => builder.add_call(&id, &tool, &arguments),
                Event::Result { id, content } => builder.add_result(&id, &content, false),
            }
        }
        Ok(builder.session)
    }
}
