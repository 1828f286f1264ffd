//! Follows the session that is running now.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use super::summary::Summary;
use crate::Query;
use crate::accounting::Prices;
use crate::sessions::{Catalog, FileChange, Follower, Listing, Search, Stamp};

/// Follows the session that was written last.
pub struct Watcher {
    query: Query,
    /// The stamp of each file at the last look.
    known: Option<BTreeMap<PathBuf, Stamp>>,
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
        let sessions = self.followed.iter_mut().map(Follower::session);
        let sessions = sessions.filter(|it| Some(it.name()) == self.current.as_deref());
        query.summary_of(sessions.collect(), prices).map(Some)
    }

    fn follow_changed_files(&mut self) -> Result<()> {
        let existing = Vec::from_iter(self.query.paths.iter().filter(|it| it.exists()).cloned());
        let files = Search::of(&existing)?.files.into_iter().filter(|file| file.stamp.bytes > 0);
        let stamps = BTreeMap::from_iter(files.map(|file| (file.path, file.stamp)));
        let is_news = |file: &PathBuf| {
            self.known.as_ref().is_none_or(|known| known.get(file) != stamps.get(file))
                && !self.followed.iter().any(|follower| follower.watches(file))
        };
        // Listing the sessions opens every file, so it waits until a stamp has changed.
        if stamps.keys().any(is_news) {
            self.follow_changed_sessions(&Catalog::find(&existing)?);
        }
        self.known = Some(stamps);
        Ok(())
    }

    fn follow_changed_sessions(&mut self, catalog: &Catalog) {
        let has_changed = |it: &&Listing| self.stamps.get(&it.place()) != Some(&it.stamp());
        let is_shown =
            |it: &&Listing| self.query.shows(&mut catalog.load(it, self.query.arguments));
        let wanted = match self.known {
            Some(_) => Vec::from_iter(catalog.listings.iter().filter(has_changed)),
            None => Vec::from_iter(catalog.newest_first().find(is_shown)),
        };
        for listing in catalog.listings.iter().filter(|it| wanted.iter().any(|one| is_kin(one, it)))
        {
            match self.followed.iter_mut().find(|follower| follower.follows(listing)) {
                Some(follower) => follower.renew(listing, catalog),
                None => self.followed.push(Follower::new(listing, catalog, self.query.arguments)),
            }
        }
        self.stamps = catalog.listings.iter().map(|it| (it.place(), it.stamp())).collect();
    }
}

/// Whether two listings of one catalog are the same session, or subagents of one.
fn is_kin(a: &Listing, b: &Listing) -> bool {
    std::ptr::eq(a, b) || (a.family.is_some() && a.family == b.family)
}
