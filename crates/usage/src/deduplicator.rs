//! What sessions share. A fork or a resumed session copies requests and totals from another file,
//! and each must be counted once.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use foldhash::{HashMap, HashSet};

use crate::accounting::Timeline;
use crate::sessions::{CallKey, Session, Totals};

/// Holds hashes alone, so that it stays small over years of sessions.
#[derive(Default)]
pub(super) struct Deduplicator {
    hasher: RandomState,
    requests: HashSet<u64>,
    checkpoints: HashMap<u64, Vec<Totals>>,
    /// The delivered tokens of calls, by session and call.
    results: HashMap<u64, u64>,
}

impl Deduplicator {
    /// Marks what an earlier session has already been charged for.
    pub(super) fn admit(&mut self, session: &mut Session) {
        let mut descends = false;
        for request in session.requests.iter_mut().filter(|r| r.complete && !r.inherited) {
            // Some gateways number their responses afresh, so an id alone is not enough.
            let at = if session.reuses_ids { request.at } else { None };
            let key = (request.id.as_ref())
                .map(|id| self.hasher.hash_one((id, request.charge.prompt(), at)));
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

    /// A Codex subagent begins with a copy of its parent's results, which were measured there.
    pub(super) fn share_sizes(&mut self, session: &str, timeline: &mut Timeline) {
        let key = |call: &CallKey| self.hasher.hash_one((session, call));
        timeline.adopt_sizes(|call| self.results.get(&key(call)).copied());
        let segments = timeline.turns.iter().flat_map(|turn| &turn.joined).filter(|s| !s.kept);
        self.results.extend(segments.filter_map(|s| Some((key(s.call.as_ref()?), s.tokens))));
    }
}
