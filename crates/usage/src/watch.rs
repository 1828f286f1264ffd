//! Follows the session that is running now.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use super::summary::Summary;
use super::{Counter, Query, id_of, newest_first};
use crate::accounting::Prices;
use crate::sessions::{FileChange, Follower, SessionFiles, Store};

/// Follows the session that was written last.
pub struct Watcher {
    query: Query,
    /// The length of each file at the last look.
    known: Option<BTreeMap<PathBuf, u64>>,
    current: Option<String>,
    /// The first session with its subagents, and all that have been written to since.
    followed: Vec<Follower>,
}

impl Watcher {
    pub fn new(query: Query) -> Self {
        Self { query, known: None, current: None, followed: Vec::new() }
    }

    /// The figures of the current session, if they have changed since the last call.
    pub fn look(&mut self, prices: &Prices) -> Result<Option<Summary>> {
        self.follow_changed_files()?;
        let mut has_grown = false;
        for follower in &mut self.followed {
            let change = follower.read_on();
            if change == FileChange::Replaced {
                *self = Self::new(self.query.clone());
                return self.look(prices);
            }
            if change == FileChange::Grown
                && let Some(id) = shown_id(&self.query, follower)
            {
                (self.current, has_grown) = (Some(id), true);
            }
        }
        if !has_grown {
            return Ok(None);
        }
        let query = Query { session: self.current.clone(), ..self.query.clone() };
        let mut counter = Counter::new(&query, prices);
        let sessions = self.followed.iter_mut().map(Follower::read_so_far);
        counter.add(sessions.filter(|(source, it)| Some(id_of(source, it)) == self.current));
        counter.finish().map(Some)
    }

    fn follow_changed_files(&mut self) -> Result<()> {
        let existing = Vec::from_iter(self.query.paths.iter().filter(|it| it.exists()).cloned());
        let lengths = Store::lengths(&existing)?;
        let is_news = |file: &PathBuf| {
            self.known.as_ref().is_none_or(|known| known.get(file) != lengths.get(file))
                && !self.followed.iter().any(|it| it.source.files.contains(file))
        };
        if !lengths.keys().any(is_news) {
            self.known = Some(lengths);
            return Ok(());
        }
        let store = Store::find(&existing)?;
        let wanted = match self.known {
            Some(_) => store.sessions.iter().filter(|it| it.files.iter().any(is_news)).collect(),
            None => self.newest(&store),
        };
        let with_subagents =
            store.sessions.iter().filter(|it| wanted.iter().any(|one| is_same(one, it)));
        for source in with_subagents {
            match self.followed.iter_mut().find(|it| it.source.files[0] == source.files[0]) {
                Some(follower) => follower.source = source.clone(),
                None => self.followed.push(Follower::new(source, &store, self.query.arguments)),
            }
        }
        self.known = Some(lengths);
        Ok(())
    }

    /// The session that was written last, of those that would be shown.
    fn newest<'a>(&self, store: &'a Store) -> Vec<&'a SessionFiles> {
        let is_shown = |source: &&SessionFiles| {
            let (session, _) = source.read(store, self.query.arguments);
            self.query.shows(&id_of(source, &session), source.format.agent(), &session)
        };
        newest_first(store).find(is_shown).into_iter().collect()
    }
}

/// Codex gives each subagent a file, with its parent's id.
fn is_same(a: &SessionFiles, b: &SessionFiles) -> bool {
    a.files == b.files || (a.shared_id.is_some() && a.shared_id == b.shared_id)
}

/// A session's id, once it has a request and if it passes the filters.
fn shown_id(query: &Query, follower: &mut Follower) -> Option<String> {
    let (source, session) = follower.read_so_far();
    let id = id_of(source, session);
    query.shows(&id, source.format.agent(), session).then_some(id)
}
