//! Where a chart's marks go. Positions are percentages, so a chart fits any width and its text
//! keeps its size.

use minijinja::value::Serde;
use minijinja::{Value, context};
use serde::Serialize;

use crate::report::charts::{self, Layer};
use crate::report::figures::percent;
use crate::text::{plural, with_commas};

/// The style sheet's `c0` and up, for tools, and `g0` and up, for the rest of a prompt.
const COLOURS: usize = 8;
const GREYS: usize = 4;
/// So many results are listed under a picture; each has a tooltip in it.
const MOST_LISTED: usize = 25;
/// With more requests than this, lines between them would hide the picture.
const MOST_DIVIDED: usize = 60;

#[derive(Default, Serialize)]
pub(super) struct Mark {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
    class: String,
    label: String,
}

fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole * 100_000.0).round() / 1000.0 } else { 0.0 }
}

fn key(class: String, label: &str) -> Mark {
    Mark { class, label: label.into(), ..Mark::default() }
}

pub(super) fn bars(chart: &charts::Bars) -> Value {
    let longest = chart.bars.iter().map(charts::Bar::total).fold(0.0, f64::max);
    let legend =
        || chart.legend.iter().zip(0..).map(|(name, index)| key(format!("c{index}"), name));
    let bar = |bar: &charts::Bar| {
        let mut start = 0.0;
        let mark = |(key, size): (Mark, &f64)| {
            start += size;
            let label = format!("{}: {}", key.label, with_commas(size.round() as u64));
            Mark { x: share(start - size, longest), width: share(*size, longest), label, ..key }
        };
        let marks = Vec::from_iter(legend().zip(&bar.segments).map(mark));
        context! { label => &bar.label, caption => &bar.caption, marks => Serde(marks) }
    };
    let bars: Value = chart.bars.iter().map(bar).collect();
    context! { kind => "bars", legend => Serde(Vec::from_iter(legend())), bars }
}

/// Costs differ by orders of magnitude, so their scale is logarithmic.
pub(super) fn scatter(chart: &charts::Scatter) -> Option<Value> {
    let points = || chart.points.iter().filter(|point| point.cost > 0.0);
    let logs = || points().map(|point| point.cost.log10());
    let (low, high) = (logs().reduce(f64::min)? - 0.2, logs().reduce(f64::max)? + 0.2);
    let x = |cost: f64| share(cost.log10() - low, high - low);
    let y = |value: f64| share(1.0 - value, 1.0);
    let steps: &[f64] = if high - low > 1.7 { &[1.0] } else { &[1.0, 2.0, 5.0] };
    let costs = (low.floor() as i32..=high.ceil() as i32)
        .flat_map(|power| steps.iter().map(move |step| step * 10f64.powi(power)));
    let ticks = costs
        .filter(|cost| (0.0..=100.0).contains(&x(*cost)))
        .map(|cost| Mark { x: x(cost), ..key(String::new(), &(chart.show)(Some(cost))) });
    let point = |(point, index): (&charts::Point, usize)| {
        let (cost, [least, most]) = ((chart.show)(Some(point.cost)), point.range);
        let label = format!("{}: {cost}, {}", point.label, percent(Some(point.share)));
        let key = key(format!("c{}", index % COLOURS), &label);
        // The width and the height stand for the upper and lower ends of the interval.
        Mark { x: x(point.cost), y: y(point.share), width: y(most), height: y(least), ..key }
    };
    let ticks = Serde(Vec::from_iter(ticks));
    let points = Serde(Vec::from_iter(points().zip(0..).map(point)));
    Some(context! { kind => "scatter", cost => &chart.cost, share => chart.share, ticks, points })
}

pub(super) fn growth(chart: &charts::Growth) -> Value {
    let layers = || chart.layers.iter().filter(|layer| layer.tokens > 0);
    let peak = layers().map(|layer| layer.below + layer.tokens).max().unwrap_or(0);
    let mut legend: Vec<Mark> = Vec::new();
    let mut class = |layer: &Layer| {
        let name = layer.name.as_str();
        if legend.iter().all(|key| key.label != name) {
            let (letter, kinds) = if layer.call.is_some() { ('c', COLOURS) } else { ('g', GREYS) };
            let taken = legend.iter().filter(|key| key.class.starts_with(letter)).count();
            legend.push(key(format!("{letter}{}", taken % kinds), name));
        }
        legend.iter().find(|key| key.label == name).map(|key| key.class.clone()).unwrap_or_default()
    };
    let across = |requests: usize| share(requests as f64, chart.requests as f64);
    let mark = |layer: &Layer| Mark {
        x: across(layer.requests.start),
        y: share((peak - layer.below - layer.tokens) as f64, peak as f64),
        width: across(layer.requests.len()),
        height: share(layer.tokens as f64, peak as f64),
        ..key(class(layer), &describe(layer))
    };
    let marks = Vec::from_iter(layers().map(mark));
    let mut calls: Vec<&Layer> = layers().filter(|layer| layer.call.is_some()).collect();
    calls.sort_by_key(|layer| std::cmp::Reverse(layer.tokens * layer.requests.len() as u64));
    let divided = if chart.requests <= MOST_DIVIDED { chart.requests } else { 0 };
    context! {
        title => &chart.title,
        peak => with_commas(peak),
        requests => plural(chart.requests, "request"),
        legend => Serde(legend),
        marks => Serde(marks),
        dividers => Value::from_iter((1..divided).map(across)),
        calls => Value::from_iter(calls.into_iter().take(MOST_LISTED).map(describe)),
    }
}

fn describe(layer: &Layer) -> String {
    let call = layer.call.as_ref().map(|call| format!(" ({call})")).unwrap_or_default();
    let about = if layer.estimated { "about " } else { "" };
    format!(
        "{}{call}: {about}{} tokens, carried by {}",
        layer.name,
        with_commas(layer.tokens),
        plural(layer.requests.len(), "request")
    )
}
