//! Follows the session that is running now.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use super::summary::Summary;
use crate::Query;
use crate::accounting::Prices;
use crate::counter::Counter;
use crate::sessions::{Catalog, FileChange, Follower, Listing, Stamp};

/// Follows the session that was written last.
pub struct Watcher {
    query: Query,
    /// The length of each file at the last look.
    known: Option<BTreeMap<PathBuf, u64>>,
    /// That of each session when they were last listed, by its place.
    stamps: BTreeMap<(PathBuf, Option<String>), Stamp>,
    current: Option<String>,
    /// The first session with its subagents, and all that have been written to since.
    followed: Vec<Follower>,
}

impl Watcher {
    pub fn new(query: Query) -> Self {
        Self { query, known: None, stamps: BTreeMap::new(), current: None, followed: Vec::new() }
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
            if change == FileChange::Grown && self.query.shows(follower.session()) {
                (self.current, has_grown) = (Some(follower.session().name().into()), true);
            }
        }
        if !has_grown {
            return Ok(None);
        }
        let query = Query { session: self.current.clone(), ..self.query.clone() };
        let mut counter = Counter::new(&query, prices);
        let sessions = self.followed.iter_mut().map(Follower::session);
        counter.add(sessions.filter(|it| Some(it.name()) == self.current.as_deref()).collect());
        counter.finish().map(Some)
    }

    fn follow_changed_files(&mut self) -> Result<()> {
        let existing = Vec::from_iter(self.query.paths.iter().filter(|it| it.exists()).cloned());
        let lengths = Catalog::lengths(&existing)?;
        let is_news = |file: &PathBuf| {
            self.known.as_ref().is_none_or(|known| known.get(file) != lengths.get(file))
                && !self.followed.iter().any(|follower| follower.watches(file))
        };
        // Listing the sessions opens every file, so it waits until a length has changed.
        if lengths.keys().any(is_news) {
            self.follow_changed_sessions(&Catalog::find(&existing)?);
        }
        self.known = Some(lengths);
        Ok(())
    }

    fn follow_changed_sessions(&mut self, catalog: &Catalog) {
        let has_changed = |it: &&Listing| self.stamps.get(&it.place()) != Some(&it.stamp);
        let wanted = match self.known {
            Some(_) => Vec::from_iter(catalog.listings.iter().filter(has_changed)),
            None => Vec::from_iter(self.query.newest(catalog).map(|(listing, _)| listing)),
        };
        for listing in catalog.listings.iter().filter(|it| wanted.iter().any(|one| is_kin(one, it)))
        {
            match self.followed.iter_mut().find(|follower| follower.follows(listing)) {
                Some(follower) => follower.renew(listing, catalog),
                None => self.followed.push(Follower::new(listing, catalog, self.query.arguments)),
            }
        }
        self.stamps = catalog.listings.iter().map(|it| (it.place(), it.stamp)).collect();
    }
}

/// Whether two listings of one catalog are the same session, or subagents of one.
fn is_kin(a: &Listing, b: &Listing) -> bool {
    std::ptr::eq(a, b) || (a.family.is_some() && a.family == b.family)
}
