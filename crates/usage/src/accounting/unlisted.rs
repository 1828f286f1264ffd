//! Places the requests that only Claude Code's own totals hold. Those that wrote a summary carried
//! the whole conversation, so they are given back to it. Those that a tool made go to its calls.
//! The rest stay a sum for each model.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::Timestamp;

use super::timeline::{Reset, Segment, SegmentKind, Turn};
use crate::sessions::{Addition, AdditionKind, Session, Unlisted};
use base::tokens::Charge;

/// A summary that does not satisfy Claude Code is asked for again.
const MOST_ATTEMPTS: u64 = 2;

pub(super) struct UnlistedCharges<'a> {
    sums: Vec<Unlisted<'a>>,
    /// What is left of them, for each model.
    left: BTreeMap<&'a str, Charge>,
    /// The prompts that went before the compactions still to come.
    compacted: u64,
}

impl<'a> UnlistedCharges<'a> {
    pub(super) fn of(session: &'a Session) -> Self {
        let (sums, mut left) = (session.unlisted(), BTreeMap::<_, Charge>::new());
        for sum in &sums {
            let pool = left.entry(sum.model).or_default();
            *pool = pool.plus(sum.charge);
        }
        Self { sums, left, compacted: compacted(session) }
    }

    /// Takes out the requests of a compaction, if the totals hold them. Each carried a prompt of
    /// `before` tokens, and about `joining` more.
    pub(super) fn compaction(&mut self, model: &str, before: u64, joining: u64) -> Vec<Charge> {
        let Some(pool) = self.left.get_mut(model) else { return Vec::new() };
        // Its share among the compactions, but no more than it can have been: titles and
        // suggestions are in the same sum.
        let due = pool.fraction(before, self.compacted).prompt();
        let expected = before + joining;
        let attempts = ((due + expected / 4) / expected).clamp(1, MOST_ATTEMPTS);
        let prompts = due.min(attempts * (expected + joining));
        self.compacted = self.compacted.saturating_sub(before);
        let charge = pool.fraction(prompts, pool.prompt()).divided(attempts);
        if charge.prompt() < before {
            return Vec::new();
        }
        *pool = (0..attempts).fold(*pool, |pool, _| pool.beyond(charge));
        vec![charge; attempts as usize]
    }

    /// What the compactions and the tools have left goes back to the dates of its sums, or else to `last`.
    pub(super) fn rest(mut self, session: &Session, last: Option<Timestamp>) -> Vec<Turn> {
        let mut turns = super::tool_requests::take(session, &mut self.left);
        for (index, Unlisted { model, charge, at }) in self.sums.iter().enumerate() {
            let rest = self.sums[index..].iter().filter(|sum| sum.model == *model);
            let pool = self.left.get_mut(model).expect("every sum was pooled");
            let charge = pool.fraction(charge.prompt(), rest.map(|sum| sum.charge.prompt()).sum());
            *pool = pool.beyond(charge);
            turns.extend((charge != Charge::default()).then(|| Turn {
                at: at.or(last),
                thread: Some("unlisted".into()),
                unlisted: true,
                reset: Some(Reset::Unlisted),
                joined: vec![Segment::new(SegmentKind::Unlisted, charge.prompt())],
                ..Turn::new(model, charge)
            }));
        }
        turns
    }
}

/// The sum of the prompts that went before the session's own unlisted compactions.
fn compacted(session: &Session) -> u64 {
    let compacts = |added: &[Addition]| {
        added.iter().any(|a| matches!(a.kind, AdditionKind::Compaction { listed: false, .. }))
    };
    let (mut prompts, mut sum) = (HashMap::default(), 0);
    for request in session.requests.iter().filter(|request| request.complete) {
        let before = prompts.insert(request.thread.as_deref(), request.charge.prompt());
        if !request.inherited && compacts(&request.added) {
            sum += before.unwrap_or(0);
        }
    }
    if compacts(&session.pending) {
        sum += prompts.get(&None).unwrap_or(&0);
    }
    sum
}
