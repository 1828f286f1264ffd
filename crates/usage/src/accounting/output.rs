//! Divides the model's output into thinking, prose and each tool's arguments.
//!
//! Each is paid for twice over: once as it is written, and again in every later prompt that sends
//! it back. The provider counts a response as a whole, and sometimes its thinking. The rest is
//! shared by the sizes of the texts.

use std::collections::BTreeMap;

use derive_more::AddAssign;
use foldhash::HashMap;

use super::calibration::Calibration;
use super::timeline::{Reset, SegmentKind, Timeline, Turn};
use super::{Amount, Statement};
use crate::sessions::Request;

/// What a turn's response held beside its calls.
#[derive(Debug, Clone, Copy)]
pub(super) struct Response {
    /// The index of its request, by which segments refer to it.
    request: usize,
    /// The part of the output count.
    pub thinking: u64,
    /// A size, to be weighed against those of the calls.
    prose: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Written<'a> {
    Thinking,
    Prose,
    /// Of the calls of this tool.
    Arguments(&'a str),
}

#[derive(Debug, Clone, Copy, Default, AddAssign)]
pub(crate) struct OutputCost {
    pub written: Amount,
    pub sent_back: Amount,
}

impl Response {
    pub(super) fn of(request: &Request, index: usize, output: u64, sizes: Calibration) -> Self {
        let visible = match sizes.tokens(request.written) {
            0 => request.prose + request.calls.iter().map(|call| call.written).sum::<u64>(),
            tokens => tokens,
        };
        let thinking = match request.reasoning {
            // The provider did not count it apart, and the file may hold only a summary of it.
            0 if request.reasoning_bytes > 0 => output.saturating_sub(visible),
            counted => counted.min(output),
        };
        Self { request: index, thinking, prose: request.prose }
    }
}

impl OutputCost {
    pub(crate) fn amount(self) -> Amount {
        [self.written, self.sent_back].into_iter().sum()
    }
}

impl<'a> Statement<'a> {
    /// The parts add up to [`Self::output`] and the segments of output and reasoning.
    pub(crate) fn divide_output(
        &self,
        timeline: &'a Timeline,
    ) -> BTreeMap<Written<'a>, OutputCost> {
        let mut parts = BTreeMap::<_, OutputCost>::new();
        let is_apart = |turn: &Turn| matches!(turn.reset, Some(Reset::Side | Reset::Unlisted));
        for request in self.requests.iter().filter(|request| !is_apart(request.turn)) {
            let thinking = request.turn.response.map_or(0, |response| response.thinking);
            let weights = [thinking, request.output.billed - thinking];
            let mut halves = request.output.split(&weights);
            let [thinking, visible] = [(); 2].map(|()| halves.next().unwrap_or_default());
            parts.entry(Written::Thinking).or_default().written += thinking;
            for (part, amount) in divide(visible, Some(request.turn)) {
                parts.entry(part).or_default().written += amount;
            }
        }
        let turns = timeline.turns.iter();
        let writers: HashMap<_, _> =
            turns.filter_map(|turn| Some((turn.response?.request, turn))).collect();
        for item in self.items.iter().filter(|item| item.amount().billed > 0) {
            if item.segment.kind == SegmentKind::Reasoning {
                parts.entry(Written::Thinking).or_default().sent_back += item.amount();
            } else if item.segment.kind == SegmentKind::Output {
                let writer = item.segment.follows.and_then(|index| writers.get(&index).copied());
                for (part, amount) in divide(item.amount(), writer) {
                    parts.entry(part).or_default().sent_back += amount;
                }
            }
        }
        parts
    }
}

/// Among the prose and the calls of a turn's response.
fn divide(amount: Amount, turn: Option<&Turn>) -> impl Iterator<Item = (Written<'_>, Amount)> {
    let prose = turn.and_then(|turn| turn.response).map_or(0, |response| response.prose);
    let calls = turn.into_iter().flat_map(|turn| &turn.calls).filter(|call| call.written > 0);
    let calls = calls.map(|call| (Written::Arguments(&call.name), call.written));
    let (parts, weights): (Vec<_>, Vec<_>) =
        [(Written::Prose, prose)].into_iter().chain(calls).unzip();
    parts.into_iter().zip(amount.split(&weights))
}
