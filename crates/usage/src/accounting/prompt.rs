//! A prompt as a row of segments, and arithmetic on segments.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use compact_str::CompactString;

use super::timeline::{Segment, SegmentKind};
use crate::sessions::Origin;
use base::tokens::apportion;

/// After a change, at most so many unchanged segments are listed again one by one.
const MOST_REPEATED: usize = 32;
/// A change near the start lists the whole row again. A thread may do so for this many segments,
/// and for some more with each request. Beyond that, all but the largest are merged.
const RELISTED_AT_FIRST: usize = 4000;
const RELISTED_PER_REQUEST: usize = 8;
const NEVER_MERGED: usize = 48;

/// What segments must have in common to be summed as one.
type Class = (SegmentKind, Option<CompactString>, Option<Box<Origin>>);

fn class(segment: &Segment) -> Class {
    (segment.kind, segment.tool.clone(), segment.origin.clone())
}

/// The present prompt of a thread. Whatever changes it takes time for the changed end alone.
#[derive(Default)]
pub(super) struct Prompt {
    segments: Vec<Segment>,
    /// Where each segment ends.
    ends: Vec<u64>,
    sums: BTreeMap<Class, u64>,
    /// How many segments at the start the timeline has as they are now.
    listed: usize,
    /// A segment that the timeline has is changed or gone.
    changed: bool,
    /// The segments that were listed again, less [`RELISTED_PER_REQUEST`] for each request since.
    relisted: usize,
}

impl Prompt {
    pub(super) fn segments(&self) -> &[Segment] {
        &self.segments
    }

    pub(super) fn total(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    pub(super) fn is_changed(&self) -> bool {
        self.changed
    }

    /// The tokens of the kinds and tools that are `wanted`.
    pub(super) fn sum(&self, wanted: impl Fn(SegmentKind, Option<&str>) -> bool) -> u64 {
        let sums = self.sums.iter().filter(|((kind, tool, _), _)| wanted(*kind, tool.as_deref()));
        sums.map(|(_, tokens)| tokens).sum()
    }

    /// The index of the first segment that reaches beyond so many tokens.
    pub(super) fn index_at(&self, tokens: u64) -> usize {
        self.ends.partition_point(|end| *end <= tokens)
    }

    /// The index from which on the `wanted` segments hold so many tokens, or 0.
    pub(super) fn start_of_last(&self, tokens: u64, wanted: impl Fn(&Segment) -> bool) -> usize {
        let mut found = 0;
        let is_enough = |segment: &Segment| {
            found += if wanted(segment) { segment.tokens } else { 0 };
            found >= tokens
        };
        self.segments.iter().rposition(is_enough).unwrap_or(0)
    }

    /// Leaves out what is empty, but for a new result: that says that the call was delivered.
    pub(super) fn extend(&mut self, segments: Vec<Segment>) {
        for segment in segments {
            if segment.tokens > 0 || (segment.call.is_some() && !segment.kept) {
                *self.sums.entry(class(&segment)).or_default() += segment.tokens;
                self.ends.push(self.total() + segment.tokens);
                self.segments.push(segment);
            }
        }
    }

    /// Changes the sizes of the segments from an index on.
    pub(super) fn edit(&mut self, from: usize, change: impl FnOnce(&mut [Segment])) {
        let mut tail = self.split_off(from);
        change(&mut tail);
        self.changed |= from < self.listed;
        self.listed = self.listed.min(from);
        self.extend(tail);
    }

    fn split_off(&mut self, from: usize) -> Vec<Segment> {
        self.ends.truncate(from);
        let tail = self.segments.split_off(from);
        for segment in &tail {
            *self.sums.entry(class(segment)).or_default() -= segment.tokens;
        }
        tail
    }

    /// What the next turn lists: the new segments, or after a change the whole prompt. A long
    /// unchanged start is then folded into its sums, or the timeline would grow quadratically.
    pub(super) fn list(&mut self) -> Vec<Segment> {
        let mut tail = self.split_off(self.listed);
        self.relisted = self.relisted.saturating_sub(RELISTED_PER_REQUEST);
        if self.changed && tail.len() > NEVER_MERGED {
            if self.relisted + tail.len() > RELISTED_AT_FIRST {
                tail = merged(tail);
            }
            self.relisted += tail.len();
        }
        let mut list = match self.changed {
            false => Vec::new(),
            true if self.listed <= MOST_REPEATED => self.segments.clone(),
            true => self.folded(),
        };
        list.extend(tail.iter().cloned());
        self.extend(tail.into_iter().map(|segment| Segment { kept: true, ..segment }).collect());
        (self.listed, self.changed) = (self.segments.len(), false);
        list
    }

    fn folded(&self) -> Vec<Segment> {
        let sums = self.sums.iter().filter(|(_, tokens)| **tokens > 0);
        let fold = |((kind, tool, origin), tokens): (&Class, &u64)| {
            let (tool, origin) = (tool.clone(), origin.clone());
            Segment { tool, origin, kept: true, folded: true, ..Segment::new(*kind, *tokens) }
        };
        sums.map(fold).collect()
    }
}

/// Joins all but the largest and the new segments to the first of their kind and tool. A tool is
/// still billed for them, though its single calls no longer are.
fn merged(segments: Vec<Segment>) -> Vec<Segment> {
    let mut largest = Vec::from_iter(0..segments.len());
    largest.sort_by_key(|index| Reverse(segments[*index].tokens));
    largest.truncate(NEVER_MERGED);
    let (mut merged, mut firsts) = (Vec::<Segment>::new(), BTreeMap::new());
    for (index, segment) in segments.into_iter().enumerate() {
        if !segment.kept || largest.contains(&index) {
            merged.push(segment);
            continue;
        }
        let first = *firsts.entry(class(&segment)).or_insert(merged.len());
        match merged.get_mut(first) {
            Some(sum) => sum.tokens += segment.tokens,
            None => merged.push(Segment { call: None, estimated: true, ..segment }),
        }
    }
    merged
}

pub(super) fn total<'a>(segments: impl IntoIterator<Item = &'a Segment>) -> u64 {
    segments.into_iter().map(|segment| segment.tokens).sum()
}

/// Divides `tokens` among the `chosen` segments by their present sizes, which makes them estimates.
pub(super) fn share(segments: &mut [Segment], tokens: u64, chosen: impl Fn(&Segment) -> bool) {
    let segments = Vec::from_iter(segments.iter_mut().filter(|segment| chosen(segment)));
    let sizes = Vec::from_iter(segments.iter().map(|segment| segment.tokens));
    for (segment, share) in segments.into_iter().zip(apportion(tokens, &sizes)) {
        (segment.tokens, segment.estimated) = (share, true);
    }
}

/// Takes up to `loss` from the `chosen` segments, in proportion. Gives what is left of the loss.
pub(super) fn reduce(
    segments: &mut [Segment],
    loss: u64,
    chosen: impl Fn(&Segment) -> bool,
) -> u64 {
    let held = total(segments.iter().filter(|segment| chosen(segment)));
    if loss > 0 {
        share(segments, held.saturating_sub(loss), chosen);
    }
    loss.saturating_sub(held)
}

/// Marks segments as estimates, and scales them down if they hold more than `room`.
pub(super) fn fit(segments: &mut [Segment], room: u64) {
    share(segments, total(&*segments).min(room), |_| true);
}
