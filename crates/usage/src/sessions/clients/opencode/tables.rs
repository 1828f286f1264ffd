//! OpenCode's database. It also has the user's keys, so no table is read that is not named here.
//!
//! Version 2 copies the sessions of version 1 into tables of its own, a few at a time, and leaves the
//! old ones. The copies lack what compactions cost. So a session is its old messages, and those of
//! its new ones that are no copies.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension};
use serde::de::DeserializeOwned;

use super::messages::{Info, Message};
use crate::sessions::rows::from_javascript;
use crate::sessions::{Head, Listing, SessionFile, Stamp, database};

/// The tables of one version.
struct Layout {
    sessions: &'static str,
    messages: &'static str,
    /// Gives a session's messages in order: each one's id, type and JSON.
    message_query: &'static str,
    parts: &'static str,
    part_order: &'static str,
}

const LAYOUTS: [Layout; 2] = [
    Layout {
        sessions: "session",
        messages: "message",
        message_query: "SELECT id, NULL, data FROM message WHERE session_id = ? ORDER BY time_created, id",
        parts: "part",
        part_order: "id",
    },
    Layout {
        sessions: "session_v2",
        messages: "session_message",
        message_query: "SELECT id, type, data FROM session_message WHERE session_id = ? ORDER BY seq",
        parts: "session_part",
        part_order: "ordinal",
    },
];
/// About how much is read for each message, with its parts.
const MESSAGE_BYTES: u64 = 10_000;
/// The most subagents of subagents that are followed.
const GENERATIONS: usize = 64;

pub(super) struct Tables {
    database: Connection,
    layouts: Vec<&'static Layout>,
    /// How many rows could not be parsed.
    pub unreadable: u64,
}

impl Tables {
    pub(super) fn open(file: &Path) -> Result<Self> {
        let database = database::open(file)?;
        let names = database::tables(&database)?;
        let has = |it: &&Layout| {
            [it.sessions, it.messages, it.parts]
                .iter()
                .all(|it| names.iter().any(|name| name == it))
        };
        Ok(Self { layouts: LAYOUTS.iter().filter(has).collect(), database, unreadable: 0 })
    }

    pub(super) fn are_known(&self) -> bool {
        !self.layouts.is_empty()
    }

    /// No message is parsed for this, and no part is read.
    pub(super) fn list(&self, file: &SessionFile) -> Result<Vec<Listing>> {
        let mut found = BTreeMap::<String, (Option<String>, Option<Timestamp>, Stamp)>::new();
        for Layout { sessions, messages, parts, .. } in &self.layouts {
            let mut query = self.database.prepare(&format!(
                "SELECT s.id, s.parent_id, s.time_created, count(m.id),
                        max(s.time_updated, coalesce(max(m.time_updated), 0)),
                        s.time_updated + coalesce(sum(m.time_updated + octet_length(m.data)), 0)
                            + (SELECT count(*) FROM {parts} WHERE session_id = s.id)
                 FROM {sessions} s LEFT JOIN {messages} m ON m.session_id = s.id GROUP BY s.id"
            ))?;
            for row in query.query_map([], |row| <(_, _, i64, u32, i64, i64)>::try_from(row))? {
                let (id, parent, began, count, modified, revision) = row?;
                let modified = Timestamp::from_millisecond(modified).unwrap_or_default();
                let stamp = Stamp {
                    bytes: u64::from(count) * MESSAGE_BYTES,
                    modified,
                    revision: revision as u64,
                };
                let began = Timestamp::from_millisecond(began).ok();
                let (.., sum) = found.entry(id).or_insert((parent, began, Stamp::default()));
                *sum = sum.with(stamp);
            }
        }
        let listing = |(id, &(_, began, stamp)): (&String, &(_, _, _))| {
            let line = std::iter::successors(Some(id), |id| found.get(*id)?.0.as_ref());
            let head =
                Head { began, session: line.take(GENERATIONS).last().cloned(), subagent: None };
            Listing {
                key: Some(id.clone()),
                ..Listing::of(SessionFile { head, stamp, ..file.clone() })
            }
        };
        Ok(found.iter().map(listing).collect())
    }

    pub(super) fn session(&mut self, id: &str) -> Result<(Info, Vec<Message>)> {
        let (mut infos, mut messages) = (Vec::new(), Vec::<Message>::new());
        for layout in self.layouts.clone() {
            infos.extend(self.info(layout, id)?);
            let known = HashSet::from_iter(messages.iter().map(|message| message.time.created));
            messages.extend(
                self.messages(layout, id)?
                    .into_iter()
                    .filter(|it| !known.contains(&it.time.created)),
            );
        }
        if infos.len() > 1 {
            messages.sort_by_key(|message| message.time.created);
        }
        Ok((infos.pop().context("the session has just been deleted")?, messages))
    }

    fn info(&self, layout: &Layout, id: &str) -> Result<Option<Info>> {
        let query = format!(
            "SELECT parent_id, title, directory, version FROM {} WHERE id = ?",
            layout.sessions
        );
        let row = self
            .database
            .query_row(&query, [id], |row| <(_, _, _, Option<String>)>::try_from(row))
            .optional()?;
        Ok(row.map(|(parent, title, directory, version)| Info {
            id: id.into(),
            parent,
            title,
            directory,
            version: version.unwrap_or_default(),
            ..Info::default()
        }))
    }

    fn messages(&mut self, layout: &Layout, id: &str) -> Result<Vec<Message>> {
        let Layout { parts, part_order, .. } = layout;
        let query = format!(
            "SELECT message_id, NULL, data FROM {parts} WHERE session_id = ? ORDER BY {part_order}"
        );
        let mut parts = HashMap::<_, Vec<_>>::default();
        for (message, _, part) in self.rows(&query, id)? {
            parts.entry(message).or_default().push(part);
        }
        let whole = |(id, role, message): (String, Option<String>, Message)| Message {
            role: role.unwrap_or(message.role),
            parts: parts.remove(&id).unwrap_or(message.parts),
            ..message
        };
        Ok(self.rows(layout.message_query, id)?.into_iter().map(whole).collect())
    }

    fn rows<T: DeserializeOwned>(
        &mut self,
        query: &str,
        session: &str,
    ) -> Result<Vec<(String, Option<String>, T)>> {
        let (mut query, mut parsed) = (self.database.prepare(query)?, Vec::new());
        for row in query.query_map([session], |row| <(_, _, String)>::try_from(row))? {
            let (id, kind, json) = row?;
            match from_javascript(&json) {
                Ok(data) => parsed.push((id, kind, data)),
                Err(_) => self.unreadable += 1,
            }
        }
        Ok(parsed)
    }
}
