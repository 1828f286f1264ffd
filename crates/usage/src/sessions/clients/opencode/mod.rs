//! Reads OpenCode 1 and 2: their database, and the JSON that they export of a session.

mod client;
mod conversation;
mod messages;
mod tables;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use regex::regex;
use serde::Deserialize;

use crate::sessions::rows::from_javascript;
use crate::sessions::{
    Arguments, Catalog, Head, Listing, Session, SessionBuilder, SessionFile, SessionSource,
    database,
};
use base::files::{read_text, user_folder};
use conversation::Conversation;
use messages::{Info, Message, Part};
use tables::Tables;

pub(super) use client::CLIENT;

struct Stores;

#[derive(Deserialize)]
struct Exported<Messages> {
    info: Info,
    messages: Messages,
}

/// Version 1 has a message's fields in `info`.
#[derive(Deserialize)]
struct ExportedMessage {
    info: Option<Message>,
    parts: Option<Vec<Part>>,
    #[serde(flatten)]
    own: Message,
}

impl SessionSource for Stores {
    /// The databases alone: beside them are the user's keys, and copies of whole projects.
    fn folders(&self) -> Result<Vec<PathBuf>> {
        let folder = user_folder("XDG_DATA_HOME", ".local/share")?.join("opencode");
        let is_database = |name: &str| name.starts_with("opencode") && name.ends_with(".db");
        let names =
            folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        let mut names = Vec::from_iter(names.filter(|name| name.to_str().is_some_and(is_database)));
        names.extend(std::env::var_os("OPENCODE_DB").filter(|name| !name.is_empty()));
        if names.is_empty() {
            // The second is where the earliest versions kept messages. They are named as not read.
            names.extend(["opencode.db".into(), "storage/message".into()]);
        }
        Ok(names.into_iter().map(|name| folder.join(name)).collect())
    }

    fn endings(&self) -> &[&str] {
        &[".json", database::ENDINGS[0], database::ENDINGS[1]]
    }

    /// A database has no head of its own, and so is told from an export by that.
    fn recognise(&self, file: &Path, start: &str) -> Option<Head> {
        if database::is_database(start) {
            return Tables::open(file).is_ok_and(|it| it.are_known()).then(Head::default);
        }
        regex!(r#"(?s)\A\s*\{\s*"info"\s*:\s*\{.*"ses_"#).is_match(start).then_some(())?;
        // If it cannot be parsed, loading says why.
        let exported = exported::<serde::de::IgnoredAny>(file);
        let Info { id, parent, time, .. } = exported.map(|it| it.info).unwrap_or_default();
        let began = time.created.and_then(|it| Timestamp::from_millisecond(it).ok());
        Some(Head { began, session: parent.or(Some(id)), subagent: None })
    }

    fn list(&self, files: Vec<SessionFile>) -> Vec<Result<Listing>> {
        let of_file = |file: SessionFile| match file.head.session {
            Some(_) => Ok(vec![Listing::of(file)]),
            None => Tables::open(&file.path)
                .and_then(|it| it.list(&file))
                .with_context(|| file.path.display().to_string()),
        };
        itertools::Itertools::flatten_ok(files.into_iter().map(of_file)).collect()
    }

    fn load(&self, listing: &Listing, _: &Catalog, show: Arguments) -> Result<Session> {
        let mut builder = SessionBuilder::new(listing.client(), show);
        let (info, messages) = if let Some(id) = &listing.key {
            let mut tables = Tables::open(listing.path())?;
            let session = tables.session(id)?;
            builder.session.unreadable = tables.unreadable;
            session
        } else {
            let Exported { info, messages } = exported::<Vec<ExportedMessage>>(listing.path())?;
            (info, messages.into_iter().map(ExportedMessage::whole).collect())
        };
        builder.session.is_subagent = info.parent.is_some();
        let mut conversation = Conversation::new(&mut builder, &info.version);
        messages.iter().for_each(|message| conversation.add(message));
        Ok(Session {
            id: listing.family.clone(),
            project: info.directory.or(info.location["directory"].as_str().map(Into::into)),
            title: info.title,
            is_subagent: info.parent.is_some(),
            ..builder.session
        })
    }
}

fn exported<Messages: serde::de::DeserializeOwned>(file: &Path) -> Result<Exported<Messages>> {
    Ok(from_javascript(&read_text(file)?)?)
}

impl ExportedMessage {
    fn whole(self) -> Message {
        let message = self.info.unwrap_or(self.own);
        Message { parts: self.parts.unwrap_or(message.parts), ..message }
    }
}
