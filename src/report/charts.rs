//! What charts show, before they are drawn.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::accounting::{Segment, SegmentKind, Timeline};
use crate::results::trials::Trial;
use crate::text::inert;

/// The names of what `Parts::summary` gives.
pub(super) const PARTS: [&str; 4] =
    ["tool results", "re-reads", "fixed overhead and definitions", "output and remainder"];

/// Stacked horizontal bars on one scale.
#[derive(Debug)]
pub(crate) struct Bars {
    /// What each segment of a bar stands for.
    pub legend: Vec<&'static str>,
    pub bars: Vec<Bar>,
}

#[derive(Debug)]
pub(crate) struct Bar {
    pub label: String,
    pub segments: Vec<f64>,
    pub caption: String,
}

/// Cost against a share, such as success or coverage.
#[derive(Debug)]
pub(crate) struct Scatter {
    pub cost: String,
    pub share: &'static str,
    /// Prints a cost.
    pub show: fn(Option<f64>) -> String,
    pub points: Vec<Point>,
}

#[derive(Debug)]
pub(crate) struct Point {
    pub label: String,
    pub cost: f64,
    pub share: f64,
    /// The interval of the share.
    pub range: [f64; 2],
}

/// A conversation's prompt, request by request.
#[derive(Debug, Default)]
pub(crate) struct Growth {
    pub title: String,
    pub requests: usize,
    pub layers: Vec<Layer>,
    /// While it is being made: the layers of the last prompt, whose requests have no end yet.
    open: Vec<Layer>,
}

/// Something in the prompt, and the requests that carried it.
#[derive(Debug)]
pub(crate) struct Layer {
    /// A tool's name, or a name for another part of the prompt.
    pub name: String,
    /// For a tool's result: what it was a call for.
    pub call: Option<String>,
    pub requests: std::ops::Range<usize>,
    /// The tokens that come before it in the prompt.
    pub below: u64,
    pub tokens: u64,
    pub estimated: bool,
}

impl Point {
    pub(super) fn new(label: impl Into<String>, cost: f64, share: f64) -> Self {
        Self { label: label.into(), cost, share, range: [share; 2] }
    }
}

impl Bar {
    pub(super) fn total(&self) -> f64 {
        self.segments.iter().sum()
    }
}

impl Bars {
    /// The chart in block characters, for the forms that have only text.
    pub(super) fn lines(&self) -> Vec<String> {
        const WIDTH: f64 = 40.0;
        const SHADES: [&str; 4] = ["█", "░", "▒", "▓"];
        let longest =
            self.bars.iter().map(|bar| bar.segments.iter().sum()).fold(f64::MIN_POSITIVE, f64::max);
        let label_width = self.bars.iter().map(|bar| bar.label.chars().count()).max().unwrap_or(0);
        let line = |bar: &Bar| {
            let (mut drawn, mut sum) = (String::new(), 0.0);
            for (segment, shade) in bar.segments.iter().zip(SHADES) {
                sum += segment;
                let end =
                    (sum / longest * WIDTH).round().max(if sum > 0.0 { 1.0 } else { 0.0 }) as usize;
                drawn += &shade.repeat(end.saturating_sub(drawn.chars().count()));
            }
            format!("{:label_width$}  {drawn} {}", inert(&bar.label), inert(&bar.caption))
        };
        let mut legend =
            self.legend.iter().zip(SHADES).map(|(meaning, shade)| format!("{shade} {meaning}"));
        let legend = [String::new(), legend.join("   ")];
        self.bars.iter().map(line).chain(legend).collect()
    }
}

impl Growth {
    /// A picture for the main conversation, and one for each subagent.
    pub(super) fn of_timeline(title: &str, timeline: &Timeline) -> Vec<Self> {
        let calls = timeline.turns.iter().flat_map(|turn| &turn.calls);
        let arguments: BTreeMap<&str, &str> =
            calls.filter_map(|call| Some((call.id.as_str(), call.argument.as_deref()?))).collect();
        let mut threads: BTreeMap<Option<&str>, Growth> = BTreeMap::new();
        for turn in timeline.turns.iter().filter(|turn| turn.is_in_conversation()) {
            let title = || {
                turn.thread
                    .as_ref()
                    .map_or(title.to_owned(), |thread| format!("{title}, subagent {thread}"))
            };
            let growth = threads
                .entry(turn.thread.as_deref())
                .or_insert_with(|| Growth { title: title(), ..Growth::default() });
            if turn.reset.is_some() {
                growth.cut(turn.folded_tokens());
            }
            growth.requests += 1;
            for segment in turn.joined.iter().filter(|segment| !segment.folded) {
                let call = segment
                    .call
                    .as_deref()
                    .map(|id| arguments.get(id).map_or(id, |argument| argument).to_owned());
                growth.add(name(segment), call, segment.tokens, segment.estimated);
            }
        }
        threads.values_mut().for_each(|growth| growth.cut(0));
        threads.into_values().collect()
    }

    /// The prompt of a model that had made a scripted trial's calls, one to a turn.
    pub(super) fn of_script(title: String, row: &Trial) -> Self {
        let mut growth = Growth { title, requests: 1, ..Growth::default() };
        growth.add("definitions", None, row.definitions.unwrap_or(0), false);
        for (call, number) in row.calls.iter().zip(1..) {
            growth.requests += 1;
            let returned = call.returned.unwrap_or(0);
            growth.add(&call.tool, Some(format!("call {number}")), returned, false);
        }
        growth.cut(0);
        growth
    }

    /// Ends the layers that reach beyond so many tokens, with the present request.
    fn cut(&mut self, tokens: u64) {
        let staying =
            self.open.partition_point(|layer| layer.below + layer.tokens.max(1) <= tokens);
        for mut layer in self.open.drain(staying..) {
            layer.requests.end = self.requests;
            self.layers.push(layer);
        }
    }

    fn add(&mut self, name: &str, call: Option<String>, tokens: u64, estimated: bool) {
        let below = self.open.last().map_or(0, |layer| layer.below + layer.tokens);
        self.open.push(Layer {
            name: name.into(),
            call,
            requests: self.requests - 1..self.requests,
            below,
            tokens,
            estimated,
        });
    }
}

fn name(segment: &Segment) -> &str {
    match segment.kind {
        SegmentKind::Result => segment.tool.as_deref().unwrap_or("a tool"),
        SegmentKind::Definitions => "definitions",
        SegmentKind::System | SegmentKind::Client => "system prompt and reminders",
        SegmentKind::User => "user text",
        SegmentKind::Output | SegmentKind::Reasoning => "model output",
        SegmentKind::Side => "side requests",
        SegmentKind::Summary | SegmentKind::Unlisted | SegmentKind::Remainder => {
            "summary and remainder"
        }
    }
}
