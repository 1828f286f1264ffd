//! Taking sessions out of the history for good.
//!
//! Their files may still be on disk, and their forks have copies of their requests. So a hash of each
//! forgotten request stays behind, and keeps that request out of every record that is stored.

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;

use super::{Entry, History, READER, id_of};
use crate::Query;
use crate::packed::{pack, unpack};
use crate::sessions::{Session, Subject};
use crate::sieve::Sieve;

#[derive(Debug, Default)]
pub struct Forgotten {
    pub requests: usize,
    pub sessions: usize,
    /// How many of those sessions have other requests, which are kept.
    pub in_part: usize,
    /// How many still have their files.
    pub on_disk: usize,
}

/// What a query has chosen.
#[derive(Default)]
struct Choice {
    requests: usize,
    fingerprints: HashSet<u64>,
    ties: HashSet<u32>,
    /// The names of the sessions, and of those among them that [`Forgotten`] counts apart.
    names: [HashSet<String>; 3],
}

impl Query {
    /// Removes from the history all that this query would count.
    pub fn forget(&self) -> Result<Forgotten> {
        let path = self.history.as_ref().context("there is no history")?;
        let forget = || {
            let mut history = History::open(path)?;
            let (records, changes) = history.update(self)?;
            let (query, mut choice) = (self.resolved(&records)?, Choice::default());
            Sieve::run(&query, &records, |sessions| {
                sessions.iter().for_each(|session| choice.add(session, &query));
                Ok(())
            })?;
            history
                .write(|history| history.apply(changes).and_then(|()| history.forget(&choice)))?;
            // The log still has the pages as they were.
            let is_busy: bool =
                history
                    .database
                    .query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
            ensure!(
                !is_busy,
                "another process is reading it, so its log could not be emptied; run this again"
            );
            let [sessions, in_part, on_disk] = choice.names.map(|names| names.len());
            Ok(Forgotten { requests: choice.requests, sessions, in_part, on_disk })
        };
        forget().with_context(|| format!("cannot change the history, {}", path.display()))
    }
}

impl Choice {
    fn add(&mut self, session: &Session, query: &Query) {
        let (chosen, others): (Vec<_>, Vec<_>) =
            session.completed().partition(|it| query.wants(it));
        if chosen.is_empty() && !query.wants_whole_sessions() {
            return;
        }
        self.requests += chosen.len();
        self.fingerprints.extend(chosen.iter().map(|request| session.fingerprint_of(request)));
        self.fingerprints.extend(others.is_empty().then(|| session.fingerprint()));
        self.ties.extend(session.ties());
        let is_on_disk = std::path::Path::new(&session.file).exists();
        for (names, is_one) in self.names.iter_mut().zip([true, !others.is_empty(), is_on_disk]) {
            names.extend((is_one && !chosen.is_empty()).then(|| session.name().to_owned()));
        }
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
            if row.entry.ties.iter().any(|tie| choice.ties.contains(tie)) {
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
        // Later requests carried these, so their sizes stay. What they were about does not.
        for (request, _) in session.requests.iter_mut().zip(marks).filter(|(_, mark)| *mark) {
            request.excluded = true;
            for call in &mut request.calls {
                (call.argument, call.subject) = (None, Subject::default());
            }
        }
        let entry = Entry { outline: session.outline(), is_partial: true, ..entry };
        match session.completed().next() {
            Some(_) => self.put(&entry, &pack(&session)?, reader),
            None => self.remove(id_of(&entry.listing)),
        }
    }
}
