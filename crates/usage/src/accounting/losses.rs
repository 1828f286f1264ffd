//! Takes out of a prompt what its next request no longer holds.
//!
//! The provider tells only how much is gone. The causes are tried from the best known to the least:
//! what the session marks, a change of tokenizer, what models are known to drop, and last a loss
//! that nothing explains. A known cause is taken only if it brings the prompt nearer to its count.
//!
//! Say that the last prompt held 50,000 tokens, 6,000 of them reasoning, and that a response of 100
//! and a user's message of 20 join it. The new count is 44,150, so 5,970 are gone. Without the
//! reasoning we are 30 off rather than 5,970, so it is the reasoning that went. Had the count been
//! 49,500, the reasoning would stay, and the 620 would be spread over the newest segments.

use foldhash::HashSet;

use super::growth::{MOST_BELOW, expected};
use super::prompt::{Prompt, reduce, share, total};
use super::timeline::{Segment, SegmentKind};
use crate::sessions::{Basis, CallKey, PROVIDER_SEARCH};
use base::tokens::Charge;

/// A cache holds whole blocks, so it may end this far before the end of the last prompt.
pub(super) const CACHE_BLOCK: u64 = 256;
/// A loss of less than one part in this many is small.
const SMALL_LOSS: u64 = 10;
/// A small loss is spread over so many of the newest segments.
const NEWEST: usize = 32;
/// The most that two tokenizers' counts of one prompt differ by.
const TOKENIZERS_APART: f64 = 1.8;

/// What the session says has happened to a thread since its last request.
#[derive(Default)]
pub(super) struct Changes<'a> {
    pub rewind: Option<Rewind>,
    /// The calls whose results were cleared.
    pub cleared: HashSet<&'a CallKey>,
    pub new_model: bool,
    pub new_tokenizer: bool,
    /// How much the last request left in the cache.
    pub cached: u64,
}

impl Changes<'_> {
    /// Whether a request read less from the cache than the last one left there.
    pub(super) fn broke_cache(&self, charge: Charge) -> bool {
        charge.usage.cache_read + CACHE_BLOCK < self.cached
    }
}

#[derive(Clone, Copy)]
pub(super) struct Rewind {
    /// The request whose response the user went back to.
    pub to: Option<usize>,
    /// How many of the joining segments came before the user did so.
    pub abandoned: usize,
}

/// A thread's last prompt, and what is to join it in the request with this `charge`.
pub(super) struct Losses<'a> {
    pub prompt: &'a mut Prompt,
    pub joining: &'a mut Vec<Segment>,
    pub charge: Charge,
}

impl Losses<'_> {
    /// Leaves the last prompt no longer than the new one.
    pub(super) fn apply(mut self, changes: &Changes) {
        let (counted, before) = (self.charge.prompt(), self.prompt.total());
        let cached = self.charge.usage.cache_read;
        // The cache holds all of the last prompt, which proves that none of it is gone.
        let is_proven_whole = counted >= before && cached + CACHE_BLOCK >= before && cached > 0;
        if let Some(rewind) = changes.rewind {
            self.rewind(rewind);
        }
        if !changes.cleared.is_empty() {
            self.clear(&changes.cleared);
        }
        if changes.new_tokenizer {
            self.rescale();
        }
        if !is_proven_whole {
            self.drop_reasoning();
        }
        // Without a sign of a change, a shortfall is rather that of what joins the prompt: a client
        // may store more of a result than it sends.
        let text = expected(self.joining, Basis::Text);
        let shows_change = changes.broke_cache(self.charge) || self.prompt.is_changed();
        let least = if shows_change { text.saturating_sub(MOST_BELOW.of(text)) } else { 0 };
        if !is_proven_whole && self.excess() > MOST_BELOW.of(text) {
            self.drop_searches();
        }
        if counted < self.prompt.total() + least {
            self.shrink();
        }
    }

    /// By how much the prompt and all that surely joins it exceed the new count.
    fn excess(&self) -> u64 {
        let sure = total(self.joining.iter().filter(|segment| segment.basis <= Basis::Text));
        (self.prompt.total() + sure).saturating_sub(self.charge.prompt())
    }

    /// Removes the segments that are `gone`, in the prompt from an index on and among the first so many
    /// of those joining.
    fn remove(&mut self, from: usize, first: usize, gone: impl Fn(&Segment) -> bool) {
        let first = first.min(self.joining.len());
        let in_prompt =
            total(self.prompt.segments()[from..].iter().filter(|segment| gone(segment)));
        let joining = self.joining[..first].iter().filter(|it| gone(it) && it.basis <= Basis::Text);
        if self.excess() > (in_prompt + total(joining)) / 2 {
            self.joining.extract_if(..first, |segment| gone(segment)).for_each(drop);
            if in_prompt > 0 {
                self.prompt.edit(from, |tail| _ = reduce(tail, in_prompt, &gone));
            }
        }
    }

    fn rewind(&mut self, Rewind { to, abandoned }: Rewind) {
        // A response and its results join the prompt together with the user's next message.
        let gone = |segment: &Segment| {
            !segment.is_fixed()
                && (segment.follows > to
                    || (segment.follows == to && segment.kind == SegmentKind::User))
        };
        let from = self.prompt.segments().partition_point(|segment| segment.follows < to);
        self.remove(from, abandoned, gone);
    }

    fn clear(&mut self, calls: &HashSet<&CallKey>) {
        let gone = |segment: &Segment| segment.call.as_ref().is_some_and(|it| calls.contains(it));
        let segments = self.prompt.segments();
        let found = segments.iter().enumerate().rev().filter(|(_, segment)| gone(segment));
        let first = found.take(calls.len()).last().map_or(segments.len(), |(index, _)| index);
        self.remove(first, usize::MAX, gone);
    }

    /// Gives the whole prompt the size that it has in the new model's tokenizer.
    fn rescale(&mut self) {
        let is_counted = |segment: &Segment| segment.basis == Basis::Counted;
        let (before, counted) = (self.prompt.total(), expected(self.joining, Basis::Counted));
        let room = self.charge.prompt().saturating_sub(total(&*self.joining) - counted);
        let factor = room as f64 / (before + counted).max(1) as f64;
        let factor = factor.clamp(1.0 / TOKENIZERS_APART, TOKENIZERS_APART);
        self.prompt.edit(0, |all| share(all, (before as f64 * factor) as u64, |_| true));
        share(self.joining, (counted as f64 * factor) as u64, is_counted);
    }

    /// Older models drop all their reasoning when the user speaks again.
    fn drop_reasoning(&mut self) {
        let is_reasoning = |segment: &Segment| segment.kind == SegmentKind::Reasoning;
        let held = self.prompt.sum(|kind, _| kind == SegmentKind::Reasoning);
        let user_speaks = self.joining.iter().any(|segment| segment.kind == SegmentKind::User);
        if user_speaks && held > 0 && self.excess() > held / 2 {
            self.remove(self.prompt.start_of_last(held, is_reasoning), usize::MAX, is_reasoning);
        }
    }

    /// OpenAI takes what its search found out of the prompt again.
    fn drop_searches(&mut self) {
        let is_search = |segment: &Segment| segment.tool.as_deref() == Some(PROVIDER_SEARCH);
        let held = self.prompt.sum(|_, tool| tool == Some(PROVIDER_SEARCH));
        let loss = self.excess().min(held);
        if loss > held / SMALL_LOSS {
            let from = self.prompt.start_of_last(loss, is_search);
            self.prompt.edit(from, |tail| _ = reduce(tail, loss, is_search));
        }
    }

    /// Spreads a loss that nothing explains over the end of the prompt. What the request read from the
    /// cache is still there, and so is the system prompt, for as long as the rest can bear the loss.
    fn shrink(&mut self) {
        let fixed = self.prompt.sum(|kind, _| kind.is_fixed());
        let movable = self.prompt.total() - fixed;
        let loss = self.excess().min(movable) + fixed.saturating_sub(self.charge.prompt());
        if loss == 0 {
            return;
        }
        let is_small = loss < movable / SMALL_LOSS;
        let newest = if is_small { self.prompt.segments().len().saturating_sub(NEWEST) } else { 0 };
        let uncached = self.prompt.index_at(self.charge.usage.cache_read);
        let from = self.prompt.start_of_last(loss, |it| !it.is_fixed()).min(uncached.max(newest));
        self.prompt.edit(from, |tail| {
            // Clients rewrite their own notes and the model's reasoning more often than results.
            let is_loose = |segment: &Segment| {
                matches!(
                    segment.kind,
                    SegmentKind::Client | SegmentKind::Reasoning | SegmentKind::Output
                )
            };
            let loss = if is_small { reduce(tail, loss, is_loose) } else { loss };
            let loss = reduce(tail, loss, |segment| !segment.is_fixed());
            reduce(tail, loss, |_| true);
        });
    }
}
