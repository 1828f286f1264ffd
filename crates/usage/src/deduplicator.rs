//! What sessions share. A fork or a resumed session copies requests and totals from another file,
//! and each must be counted once.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use foldhash::{HashMap, HashSet};

use crate::sessions::{Session, Totals};

/// Holds hashes alone, so that it stays small over years of sessions.
#[derive(Default)]
pub(super) struct Deduplicator {
    hasher: RandomState,
    requests: HashSet<u64>,
    checkpoints: HashMap<u64, Vec<Totals>>,
}

impl Deduplicator {
    /// Marks what an earlier session has already been charged for.
    pub(super) fn admit(&mut self, session: &mut Session) {
        let mut descends = false;
        let keys = Vec::from_iter(session.requests.iter().map(|request| session.key_of(request)));
        for (request, key) in session.requests.iter_mut().zip(keys).filter(|(it, _)| it.counts()) {
            request.inherited = key.is_some_and(|key| {
                let in_thread = |thread| self.hasher.hash_one((key, thread));
                let mut holders = session.threads.iter().map(in_thread);
                let is_in_line = holders.any(|holder| self.requests.contains(&holder));
                self.requests.extend(session.threads.first().map(in_thread));
                let is_anywhere = !self.requests.insert(key);
                if request.has_lookalikes { is_in_line } else { is_anywhere }
            });
            descends |= request.inherited;
        }
        let own = Vec::from_iter(session.checkpoints.iter().map(|it| it.totals.clone()));
        let ancestors = session.lineage.and_then(|lineage| self.checkpoints.get(&lineage));
        if descends || ancestors.is_some() {
            session.start_from(ancestors.map_or(&[], Vec::as_slice));
        }
        if let Some(lineage) = session.lineage {
            self.checkpoints.entry(lineage).or_default().extend(own);
        }
    }
}
