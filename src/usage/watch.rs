//! Follows the session that is running now.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::summary::Summary;
use super::{Counter, Query, id_of, newest_first};
use crate::accounting::Prices;
use crate::sessions::{Follower, SessionFiles, Store};

/// Begins with the session that was written last, and moves on when a new one makes a request.
pub(crate) struct Watcher {
    query: Query,
    /// The files that have been seen. Others are looked into only when a new one appears.
    known: Option<BTreeSet<PathBuf>>,
    current: Option<String>,
    /// The current session with its subagents, and new sessions that have no request yet.
    followed: Vec<Follower>,
}

impl Watcher {
    pub(crate) fn new(query: Query) -> Self {
        Self { query, known: None, current: None, followed: Vec::new() }
    }

    /// The figures of the current session, if they have changed since the last call.
    pub(crate) fn look(&mut self, prices: &Prices) -> Result<Option<Summary>> {
        self.find_new_files()?;
        let mut has_grown = false;
        for follower in &mut self.followed {
            // A file that has gone, as when Codex archives a thread, keeps its last figures.
            let grew = follower.read_on().unwrap_or(false);
            if grew && let Some(id) = shown_id(&self.query, follower) {
                (self.current, has_grown) = (Some(id), true);
            }
        }
        let current = self.current.clone();
        self.followed
            .retain_mut(|it| shown_id(&self.query, it).is_none_or(|id| Some(id) == current));
        if !has_grown {
            return Ok(None);
        }
        let query = Query { session: current, ..self.query.clone() };
        let mut counter = Counter::new(&query, prices);
        counter.add(self.followed.iter_mut().map(Follower::read_so_far));
        counter.finish().map(Some)
    }

    fn find_new_files(&mut self) -> Result<()> {
        let existing = Vec::from_iter(self.query.paths.iter().filter(|it| it.exists()).cloned());
        let names = Store::names(&existing)?;
        if self.known.as_ref().is_some_and(|known| names.is_subset(known)) {
            return Ok(());
        }
        let store = Store::find(&existing)?;
        let wanted = match &self.known {
            Some(known) => {
                let is_new = |file| names.contains(file) && !known.contains(file);
                store.sessions.iter().filter(|source| source.files.iter().any(is_new)).collect()
            }
            None => self.newest(&store),
        };
        for source in wanted {
            match self.followed.iter_mut().find(|it| it.source.files[0] == source.files[0]) {
                Some(follower) => follower.source = source.clone(),
                None => self.followed.push(Follower::new(source, &store, self.query.arguments)),
            }
        }
        self.known = Some(names);
        Ok(())
    }

    /// The session that was written last, with its subagents, and before them any newer ones that
    /// have made no request yet.
    fn newest<'a>(&self, store: &'a Store) -> Vec<&'a SessionFiles> {
        let mut wanted = Vec::new();
        for source in newest_first(store) {
            let (session, _) = source.read(store, self.query.arguments);
            if self.query.shows(&id_of(source, &session), source.format.agent(), &session) {
                let is_same = |other: &&SessionFiles| {
                    other.files == source.files
                        || (other.shared_id.is_some() && other.shared_id == source.shared_id)
                };
                wanted.extend(store.sessions.iter().filter(is_same));
                break;
            } else if session.requests.is_empty() {
                wanted.push(source);
            }
        }
        wanted
    }
}

/// A session's id, once it has a request and if it passes the filters.
fn shown_id(query: &Query, follower: &mut Follower) -> Option<String> {
    let (source, session) = follower.read_so_far();
    let id = id_of(source, session);
    query.shows(&id, source.format.agent(), session).then_some(id)
}
