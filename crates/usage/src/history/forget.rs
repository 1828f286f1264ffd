//! Taking sessions out of the history for good.
//!
//! Their files may still be on disk, and their forks have copies of their requests. So a hash of each
//! forgotten request stays behind, and keeps that request out of every record that is stored.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;

use super::{Entry, History, READER, id_of};
use crate::Query;
use crate::packed::{pack, unpack};
use crate::sessions::ClientRef;
use crate::sessions::clients::claude;
use crate::sessions::{Outline, Session};
use crate::sieve::Sieve;

#[derive(Debug, Default)]
pub struct Forgotten {
    pub requests: usize,
    pub sessions: usize,
    /// How many of those sessions have other requests, which are kept.
    pub in_part: usize,
    /// How many still have their files.
    pub on_disk: usize,
    pub projects: BTreeSet<String>,
}

/// What a query has chosen.
#[derive(Default)]
struct Choice {
    requests: usize,
    /// Of its requests, of its whole records, and of the names of those that it takes a part of.
    fingerprints: HashSet<u64>,
    ties: HashSet<u32>,
    /// The files and names of its whole records. The history may have an earlier reading of them.
    whole: HashSet<(String, String)>,
    /// By name, as [`Forgotten`] counts them.
    sessions: HashSet<String>,
    in_part: HashSet<String>,
    on_disk: HashSet<String>,
    projects: BTreeSet<String>,
}

impl Query {
    /// Removes from the history all that this query would count. It stores nothing.
    pub fn forget(&self) -> Result<Forgotten> {
        let path = self.history.as_ref().context("there is no history")?;
        let forget = || {
            let mut history = History::open(path)?;
            let (records, _) = history.update(self)?;
            let (query, mut choice) = (self.resolved(&records)?, Choice::default());
            Sieve::run(&query, &records, |all| {
                all.iter().try_for_each(|it| choice.add(it, &query))
            })?;
            history.write(|history| {
                // The percentages are of the whole account, so only a period can choose them.
                if query.takes_all_sessions() && query.has_holder(ClientRef(&claude::CLIENT), None)
                {
                    super::quotas::forget(&history.database, query.period)?;
                }
                history.forget(&choice)
            })?;
            // The log still has the pages as they were.
            let is_busy: bool =
                history
                    .database
                    .query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
            ensure!(
                !is_busy,
                "another process is reading it, so its log could not be emptied; run this again"
            );
            let Choice { requests, sessions, in_part, on_disk, projects, .. } = choice;
            Ok(Forgotten {
                requests,
                sessions: sessions.len(),
                in_part: in_part.len(),
                on_disk: on_disk.len(),
                projects,
            })
        };
        forget().with_context(|| format!("cannot change the history, {}", path.display()))
    }
}

impl Choice {
    fn add(&mut self, session: &Session, query: &Query) -> Result<()> {
        query.ensure_can_divide(session)?;
        let (chosen, others): (Vec<_>, Vec<_>) =
            session.completed().partition(|it| query.wants(it));
        if chosen.is_empty() && !query.wants_whole_sessions() {
            return Ok(());
        }
        let name = session.name().to_owned();
        self.requests += chosen.len();
        self.fingerprints.extend(chosen.iter().map(|request| session.fingerprint_of(request)));
        self.ties.extend(session.ties());
        if others.is_empty() {
            self.fingerprints.insert(session.fingerprint());
            self.whole.insert((session.file.clone(), name.clone()));
        } else {
            self.fingerprints.insert(session.hash_of_name());
            self.in_part.insert(name.clone());
        }
        if !chosen.is_empty() {
            self.on_disk.extend(Path::new(&session.file).exists().then(|| name.clone()));
            self.sessions.insert(name);
            self.projects.extend(session.project.clone());
        }
        Ok(())
    }
}

impl History {
    pub(super) fn forgotten(&self) -> Result<HashSet<u64>> {
        let mut query = self.database.prepare("SELECT fingerprint FROM forgotten")?;
        Ok(query
            .query_map([], |row| row.get(0).map(i64::cast_unsigned))?
            .collect::<Result<_, _>>()?)
    }

    fn forget(&self, choice: &Choice) -> Result<()> {
        let mut insert = self.database.prepare("INSERT OR IGNORE INTO forgotten VALUES (?)")?;
        choice
            .fingerprints
            .iter()
            .try_for_each(|it| insert.execute([it.cast_signed()]).map(drop))?;
        for row in self.rows("", [])? {
            let Outline { file, name, .. } = row.entry.outline.clone();
            // A database has a session's subagents under the same file and name.
            if choice.whole.contains(&(file, name)) && row.entry.listing.key.is_none() {
                self.remove(row.id)?;
            } else if row.entry.ties.iter().any(|tie| choice.ties.contains(tie)) {
                let reader = if row.is_current { READER } else { "" };
                self.put_without(&choice.fingerprints, row.entry, &self.record(row.id)?, reader)?;
            }
        }
        Ok(())
    }

    /// Stores what is left of a record without the `forgotten` requests, if anything is.
    pub(super) fn put_without(
        &self,
        forgotten: &HashSet<u64>,
        entry: Entry,
        record: &[u8],
        reader: &str,
    ) -> Result<()> {
        let mut session: Session = unpack(record)?;
        if forgotten.contains(&session.fingerprint()) {
            return self.remove(id_of(&entry.listing));
        }
        let is_forgotten = |request| forgotten.contains(&session.fingerprint_of(request));
        let marks = Vec::from_iter(session.requests.iter().map(is_forgotten));
        if !marks.contains(&true) {
            return self.put(&entry, record, reader);
        }
        session
            .requests
            .iter_mut()
            .zip(marks)
            .filter(|(_, it)| *it)
            .for_each(|(it, _)| it.exclude());
        session.drop_excluded_links();
        session.title = None;
        // The totals of a fork, or of a session that was resumed, hold all that was forgotten.
        if !forgotten.contains(&session.hash_of_name()) {
            session.checkpoints.clear();
        }
        let entry = Entry { outline: session.outline(), is_partial: true, ..entry };
        match session.completed().next() {
            Some(_) => self.put(&entry, &pack(&session)?, reader),
            None => self.remove(id_of(&entry.listing)),
        }
    }
}
