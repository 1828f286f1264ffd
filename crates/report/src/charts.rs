//! What charts show, before they are drawn.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::civil::Date;
use serde::Serialize;

use crate::document::PanelId;
use base::text::{inert, short_count};
use results::trials::Trial;
use usage::accounting::{Reset, Segment, SegmentKind, Timeline};

/// The names of what `Parts::summary` gives.
pub(super) const PARTS: [&str; 4] =
    ["tool results", "re-reads", "fixed overhead and definitions", "output and remainder"];

const DEFINITIONS: &str = "definitions";
/// The names of the layers that are no tool's results.
pub(super) const NOT_TOOLS: [&str; 6] = [
    "system prompt and reminders",
    DEFINITIONS,
    "user text",
    "summary and remainder",
    "side requests",
    "model output",
];

/// Stacked horizontal bars on one scale.
#[derive(Debug)]
pub struct Bars {
    /// What each segment of a bar stands for. Bars of one segment need none.
    pub legend: Vec<&'static str>,
    /// Prints the size of a segment.
    pub show: fn(Option<f64>) -> String,
    pub bars: Vec<Bar>,
}

#[derive(Debug)]
pub struct Bar {
    pub label: String,
    pub segments: Vec<f64>,
    /// What is written after it, in columns that line up from bar to bar.
    pub captions: Vec<String>,
}

/// Cost against a share, such as success or coverage.
#[derive(Debug)]
pub struct Scatter {
    pub cost: String,
    pub share: &'static str,
    /// Prints a cost.
    pub show: fn(Option<f64>) -> String,
    pub points: Vec<Point>,
}

#[derive(Debug)]
pub struct Point {
    pub label: String,
    pub cost: f64,
    pub share: f64,
    /// The interval of the share.
    pub range: [f64; 2],
}

/// Differences from a baseline, to either side of a line.
#[derive(Debug)]
pub struct Changes {
    pub baseline: String,
    pub bars: Vec<Change>,
}

#[derive(Debug)]
pub struct Change {
    pub label: String,
    pub caption: String,
    /// Of the baseline, as are the ends of the interval. Below 0 is less.
    pub share: f64,
    pub interval: Option<[f64; 2]>,
    /// It is beyond chance, and no saving by failure.
    pub is_shown: bool,
    /// It is a part of the whole change before it.
    pub is_cause: bool,
}

/// Dollars by day, in order.
#[derive(Debug)]
pub struct Days(pub Vec<(Date, f64, PanelId)>);

/// A part of a bill, with the parts that it is made of.
#[derive(Debug, Serialize)]
pub struct Branch {
    pub name: String,
    pub size: f64,
    pub caption: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Branch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub panel: Option<PanelId>,
}

/// A conversation's prompt, request by request.
#[derive(Debug, Default)]
pub struct Growth {
    pub title: String,
    pub requests: usize,
    pub layers: Vec<Layer>,
    pub events: Vec<Event>,
    /// While it is being made: the layers of the last prompt, whose requests have no end yet.
    open: Vec<Layer>,
}

/// A cache miss or a compaction.
#[derive(Debug)]
pub struct Event {
    /// The index of the request that it happened to.
    pub request: usize,
    pub is_miss: bool,
    pub label: String,
}

/// Something in the prompt, and the requests that carried it.
#[derive(Debug)]
pub struct Layer {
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
        let longest = self.bars.iter().map(Bar::total).fold(f64::MIN_POSITIVE, f64::max);
        let label_width = self.bars.iter().map(|bar| bar.label.chars().count()).max().unwrap_or(0);
        let column_width = |column: usize| {
            let cells = self.bars.iter().filter_map(|bar| bar.captions.get(column));
            cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
        };
        let line = |bar: &Bar| {
            let (mut drawn, mut sum) = (String::new(), 0.0);
            for (segment, shade) in bar.segments.iter().zip(SHADES) {
                sum += segment;
                let end =
                    (sum / longest * WIDTH).round().max(if sum > 0.0 { 1.0 } else { 0.0 }) as usize;
                drawn += &shade.repeat(end.saturating_sub(drawn.chars().count()));
            }
            let captions = bar.captions.iter().enumerate();
            let captions =
                captions.map(|(n, it)| format!("{:>1$}", inert(it), column_width(n))).join(" ");
            format!("{:label_width$}  {drawn:1$} {captions}", inert(&bar.label), WIDTH as usize)
        };
        let mut legend =
            self.legend.iter().zip(SHADES).map(|(meaning, shade)| format!("{shade} {meaning}"));
        let legend = [String::new(), legend.join("   ")];
        let legend = legend.into_iter().filter(|_| !self.legend.is_empty());
        self.bars.iter().map(line).chain(legend).collect()
    }
}

impl Growth {
    /// A picture for the main conversation, and one for each subagent.
    pub(super) fn of_timeline(title: &str, timeline: &Timeline) -> Vec<Self> {
        let calls = timeline.turns.iter().flat_map(|turn| &turn.calls);
        let arguments: BTreeMap<_, &str> =
            calls.filter_map(|call| Some((&call.key, call.argument.as_deref()?))).collect();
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
            let request = growth.requests;
            if let Some(miss) = turn.cache_miss {
                let (why, tokens) = (miss.cause.explained(), short_count(miss.tokens));
                let label = format!("a cache miss {why}, of {tokens} tokens");
                growth.events.push(Event { request, is_miss: true, label });
            } else if turn.reset == Some(Reset::Compaction) {
                growth.events.push(Event { request, is_miss: false, label: "a compaction".into() });
            }
            growth.requests += 1;
            for segment in turn.joined.iter().filter(|segment| !segment.folded) {
                let call = segment.call.as_ref().map(|key| {
                    arguments.get(key).map_or_else(|| key.to_string(), |it| (*it).to_owned())
                });
                growth.add(name(segment), call, segment.tokens, segment.estimated);
            }
        }
        threads.values_mut().for_each(|growth| growth.cut(0));
        threads.into_values().collect()
    }

    /// The prompt of a model that had made a scripted trial's calls, one to a turn.
    pub(super) fn of_script(title: String, row: &Trial) -> Self {
        let mut growth = Growth { title, requests: 1, ..Growth::default() };
        growth.add(DEFINITIONS, None, row.definitions.unwrap_or(0), false);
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
    let [system, definitions, user, summary, side, output] = NOT_TOOLS;
    match segment.kind {
        SegmentKind::Result => segment.tool.as_deref().unwrap_or("a tool"),
        SegmentKind::Definitions => definitions,
        SegmentKind::System | SegmentKind::Client => system,
        SegmentKind::User => user,
        SegmentKind::Output | SegmentKind::Reasoning => output,
        SegmentKind::Side | SegmentKind::ToolRequest => side,
        SegmentKind::Summary | SegmentKind::Unlisted | SegmentKind::Remainder => summary,
    }
}
