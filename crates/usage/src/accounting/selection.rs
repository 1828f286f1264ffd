//! Follows some chosen tokens through a timeline, and says what each request was charged for them.
//!
//! A prompt's reads lie first, then its writes, then plain input. So with a running sum of the
//! chosen tokens along the prompt, a request takes only a search for each of those borders.

use foldhash::HashMap;

use super::Uncounted;
use super::timeline::{Segment, SegmentKind, Timeline, Turn};
use crate::sessions::Origin;
use base::tokens::{Charge, Usage};

/// `choose` is given each segment and where it starts, and says how many of its tokens are chosen.
pub(super) struct Selection<'a, F> {
    choose: F,
    threads: HashMap<Option<&'a str>, RunningSum>,
}

/// Where each segment of a prompt ends, and how many tokens are chosen up to there.
#[derive(Default)]
struct RunningSum(Vec<(u64, u64)>);

impl<'a, F: Fn(&Segment, u64) -> u64> Selection<'a, F> {
    pub(super) fn new(choose: F) -> Self {
        Self { choose, threads: HashMap::default() }
    }

    /// The chosen tokens in the timeline's next turn.
    pub(super) fn next(&mut self, turn: &'a Turn) -> Charge {
        let sum = self.threads.entry(turn.thread.as_deref()).or_default();
        if turn.reset.is_some() {
            sum.truncate(turn.folded_tokens());
        }
        for segment in turn.joined.iter().filter(|segment| !segment.folded) {
            let (start, before) = sum.0.last().copied().unwrap_or_default();
            let chosen = (self.choose)(segment, start).min(segment.tokens);
            sum.0.push((start + segment.tokens, before + chosen));
        }
        let Usage { cache_read, cache_write, .. } = turn.charge.usage;
        let for_an_hour = turn.charge.cache_write_1h.min(cache_write);
        let borders =
            [cache_read, cache_read + for_an_hour, cache_read + cache_write, turn.charge.prompt()];
        let [read, hour, written, all] = borders.map(|border| sum.below(border));
        let usage = Usage {
            cache_read: read,
            cache_write: written - read,
            input: all - written,
            output: 0,
        };
        Charge { usage, cache_write_1h: hour - read, searches: 0, ..turn.charge }
    }
}

impl RunningSum {
    /// The chosen tokens before a place. Within a segment they are taken to be spread evenly.
    fn below(&self, place: u64) -> u64 {
        let whole = self.0.partition_point(|(end, _)| *end <= place);
        let (start, before) = self.0[..whole].last().copied().unwrap_or_default();
        let inside = self.0.get(whole).map_or(0, |(end, after)| {
            u128::from(after - before) * u128::from(place - start) / u128::from(end - start)
        });
        before + inside as u64
    }

    fn truncate(&mut self, length: u64) {
        let chosen = self.below(length);
        self.0.truncate(self.0.partition_point(|(end, _)| *end < length));
        self.0.push((length, chosen));
    }
}

impl Timeline {
    /// The same requests, with nothing in them but the calls and results of the `wanted` tools, and
    /// the texts of the wanted `origins`.
    pub fn only<'a>(
        &'a self,
        wanted: impl Fn(&str) -> bool,
        origins: impl Fn(&Origin) -> bool,
    ) -> Self {
        let is_wanted = |segment: &Segment| {
            segment.origin.as_deref().is_some_and(&origins)
                || segment.kind == SegmentKind::Result
                    && segment.tool.as_deref().is_some_and(&wanted)
        };
        let mut selection = Selection::new(
            |segment: &Segment, _| if is_wanted(segment) { segment.tokens } else { 0 },
        );
        let narrow = |turn: &'a Turn| {
            let charge = selection.next(turn);
            if turn.made_by_tool().is_some_and(&wanted) {
                return turn.clone();
            }
            let listed = turn.joined.iter().filter(|it| !it.folded && is_wanted(it));
            let mut joined = Vec::from_iter(listed.cloned());
            if turn.folded_tokens() > 0 {
                let staying = charge.prompt() - joined.iter().map(|it| it.tokens).sum::<u64>();
                let sum = Segment::new(SegmentKind::Result, staying);
                joined.insert(0, Segment { kept: true, folded: true, ..sum });
            }
            Turn {
                charge,
                joined,
                calls: turn.calls.iter().filter(|call| wanted(&call.name)).cloned().collect(),
                left_out: turn.charge.prompt() - charge.prompt(),
                uncounted: Uncounted::default(),
                cache_miss: None,
                response: None,
                ..turn.clone()
            }
        };
        Self { turns: self.turns.iter().map(narrow).collect(), ..*self }
    }
}
