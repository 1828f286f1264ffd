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

use foldhash::HashMap;

use crate::accounting::prompt::total;
use crate::accounting::{Reset, SegmentKind, Turn};
use crate::sessions::clients::Compaction;
use base::tokens::Charge;

/// The question that asks for a summary.
const QUESTION: u64 = 1400;
/// The summary as it is written: the median of real compactions. See docs/what-if.md.
const SUMMARY: u64 = 3500;

pub(super) struct Compactions<'a> {
    limit: u64,
    client: Compaction,
    threads: HashMap<Option<&'a str>, Thread>,
}

struct Thread {
    /// What every conversation begins with, and the part of that which stays in the cache.
    opening: u64,
    fixed: u64,
    user_text: u64,
    /// How much shorter the replayed prompt is than the real one.
    dropped: u64,
}

impl<'a> Compactions<'a> {
    pub(super) fn at(limit: u64, client: Compaction) -> Self {
        Self { limit, client, threads: HashMap::default() }
    }

    /// The next turn's charge, and that of the request for a summary if one comes before it.
    pub(super) fn next(&mut self, turn: &'a Turn) -> (Charge, Option<Charge>) {
        let (real, read) = (turn.charge.prompt(), turn.charge.usage.cache_read);
        let Some(thread) = self.threads.get_mut(&turn.thread.as_deref()) else {
            if turn.response.is_some() {
                self.threads.insert(turn.thread.as_deref(), Thread::starting_with(turn));
            }
            return (turn.charge, None);
        };
        thread.user_text += user_text(turn);
        if turn.reset == Some(Reset::Compaction) {
            // The real conversation was compacted here, and the replay goes on from that.
            thread.dropped = 0;
            return (turn.charge, None);
        }
        let restart = self.client.restart + thread.user_text.min(self.client.user_text);
        let aside = if self.client.keeps_last { turn.new_tokens() } else { 0 };
        let restarted = thread.opening + restart;
        // After a rewind, less may be left than we had dropped.
        let dropped = thread.dropped.min(real.saturating_sub(restarted));
        let still_cached = read.min(thread.fixed);
        let (prompt, read) = (real - dropped, read.saturating_sub(dropped).max(still_cached));
        if prompt <= self.limit.max(restarted + aside) || turn.unlisted {
            return (if dropped > 0 { turn.with_prompt(prompt, read) } else { turn.charge }, None);
        }
        let mut asking = turn.with_prompt(prompt - aside + QUESTION, read.min(prompt - aside));
        (asking.usage.output, asking.searches) = (SUMMARY, 0);
        thread.dropped = real - (restarted + aside);
        (turn.with_prompt(restarted + aside, still_cached), Some(asking))
    }
}

impl Thread {
    fn starting_with(turn: &Turn) -> Self {
        let opening = total(turn.joined.iter().filter(|segment| segment.is_opening()));
        let fixed = total(turn.joined.iter().filter(|segment| segment.is_fixed()));
        Self { opening, fixed, user_text: user_text(turn), dropped: 0 }
    }
}

/// What the user added in a turn.
fn user_text(turn: &Turn) -> u64 {
    total(turn.joined.iter().filter(|segment| segment.kind == SegmentKind::User && !segment.kept))
}
