//! Replays a conversation that is compacted whenever its prompt would pass a limit.
//!
//! Take a limit of 100,000, an opening of 20,000 and a request of 104,000 tokens, of which 6,000
//! are new. Three things are paid for:
//!
//! 1. A request for the summary. It carries the 98,000 tokens so far, and writes the summary.
//! 2. A cold cache. The request now has the opening, what stands for the history (9,000) and the
//!    new 6,000, and it can read only the opening from the cache.
//! 3. That same 9,000 in every later prompt.
//!
//! In return, this prompt and all later ones are 69,000 tokens shorter: 104,000 less 35,000.
//!
//! An agent that fetches again has the results that it lost back after each compaction, up to half
//! of the room below the limit, and takes a request for every 5,000 tokens of them.

use foldhash::HashMap;

use super::replay::Reaction;
use crate::accounting::{Reset, Segment, SegmentKind, Turn};
use crate::sessions::MissCause;
use crate::sessions::clients::Compaction;
use base::tokens::Charge;

/// The question that asks for a summary.
const QUESTION: u64 = 1400;
/// The summary as it is written: the median of real compactions. See docs/findings.md.
const SUMMARY: u64 = 3500;
const ONE_READ: u64 = 5000;

pub(super) struct Compactions<'a> {
    limit: u64,
    /// It compacts only before a pause that the cache does not outlast, while that is still warm. The
    /// saving is then that of the miss alone: what a shorter context saves later is another finding's.
    before_pauses: bool,
    client: Compaction,
    reaction: Reaction,
    threads: HashMap<Option<&'a str>, Thread>,
}

#[derive(Default)]
struct Thread {
    /// What every conversation begins with, and the part of that which stays in the cache.
    opening: u64,
    fixed: u64,
    user_text: u64,
    /// The results since the real conversation last began anew.
    results: u64,
    /// How much shorter the replayed prompt is than the real one.
    dropped: u64,
}

pub(super) struct Step {
    pub charge: Charge,
    /// The request for a summary, if one comes before it.
    pub summary: Option<Charge>,
    /// How many requests then read again what was lost.
    pub reads: u64,
}

impl<'a> Compactions<'a> {
    pub(super) fn at(
        limit: u64,
        before_pauses: bool,
        client: Compaction,
        reaction: Reaction,
    ) -> Self {
        Self { limit, before_pauses, client, reaction, threads: HashMap::default() }
    }

    /// `charge` and `left`, the size of a segment, are what the plan's other changes leave. The
    /// limit is in the tokens of its model, which are `scale` times the turn's.
    pub(super) fn next(
        &mut self,
        turn: &'a Turn,
        charge: Charge,
        scale: f64,
        left: impl Fn(&Segment) -> u64,
    ) -> Step {
        let alone = |charge| Step { charge, summary: None, reads: 0 };
        let sum = |wanted: &dyn Fn(&Segment) -> bool| {
            turn.joined.iter().filter(|it| wanted(it)).map(&left).sum::<u64>()
        };
        let Some(thread) = self.threads.get_mut(&turn.thread.as_deref()) else {
            if turn.response.is_some() {
                let (opening, fixed) = (sum(&Segment::is_opening), sum(&Segment::is_fixed));
                let thread = Thread {
                    opening,
                    fixed,
                    user_text: sum(&|it| it.kind == SegmentKind::User),
                    ..Thread::default()
                };
                self.threads.insert(turn.thread.as_deref(), thread);
            }
            return alone(charge);
        };
        let mut joined = 0;
        for segment in turn.joined.iter().filter(|segment| !segment.kept) {
            let tokens = left(segment);
            joined += tokens;
            thread.user_text += if segment.kind == SegmentKind::User { tokens } else { 0 };
            thread.results += if segment.kind == SegmentKind::Result { tokens } else { 0 };
        }
        if turn.reset == Some(Reset::Compaction) {
            // The real conversation was compacted here, and the replay goes on from that.
            (thread.dropped, thread.results) = (0, 0);
            return alone(charge);
        }
        let (real, read, limit) =
            (charge.prompt(), charge.usage.cache_read, (self.limit as f64 / scale) as u64);
        let restart = self.client.restart + thread.user_text.min(self.client.user_text);
        let aside = if self.client.keeps_last || self.before_pauses { joined } else { 0 };
        let restarted = thread.opening + restart;
        // After a rewind, less may be left than we had dropped.
        let dropped = thread.dropped.min(real.saturating_sub(restarted));
        let still_cached = read.min(thread.fixed);
        let (prompt, mut read) = (real - dropped, read.saturating_sub(dropped).max(still_cached));
        let paused =
            turn.cache_miss.is_some_and(|miss| miss.cause == MissCause::Idle) && !turn.by_subagent;
        if prompt <= limit.max(restarted + aside)
            || turn.unlisted
            || (self.before_pauses && !paused)
        {
            return alone(if dropped > 0 {
                turn.with_prompt(charge, prompt, read)
            } else {
                charge
            });
        }
        if self.before_pauses {
            read = prompt;
        }
        let mut asking =
            turn.with_prompt(charge, prompt - aside + QUESTION, read.min(prompt - aside));
        (asking.usage.output, asking.searches) = (SUMMARY, 0);
        let again = match self.reaction {
            Reaction::None => 0,
            Reaction::FetchesAgain => {
                thread.results.min(limit.saturating_sub(restarted + aside) / 2)
            }
        };
        let after = restarted + aside + again;
        if !self.before_pauses {
            thread.dropped = real - after;
        }
        let charge = turn.with_prompt(charge, after, still_cached);
        Step { charge, summary: Some(asking), reads: again.div_ceil(ONE_READ) }
    }
}
