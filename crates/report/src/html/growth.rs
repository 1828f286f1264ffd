//! The picture of a conversation's prompt: requests across, and tokens up.
//!
//! A short conversation has a band for each result, in the order of the prompt. In a long one those
//! would be thinner than a pixel, so it has one band for each tool and each other part.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::geometry::{COLOURS, Mark, key, levels, round_step, share};
use crate::charts::{Event, Growth, Layer, NOT_TOOLS};
use base::text::{plural, short_count, with_commas};

/// With more requests than this, a conversation is long.
const MOST_DIVIDED: usize = 30;
/// A long one is drawn in at most so many columns, and names so many tools.
const MOST_COLUMNS: usize = 400;
const MOST_TOOLS: usize = 5;
const OTHER_TOOLS: &str = "other tools";
/// So many results are listed under a picture.
const MOST_LISTED: usize = 10;

pub(super) fn draw(chart: &Growth) -> Value {
    let layers = Vec::from_iter(chart.layers.iter().filter(|layer| layer.tokens > 0));
    let peak = layers.iter().map(|layer| layer.below + layer.tokens).max().unwrap_or(0);
    let (top, levels) = levels(peak as f64, |tokens| short_count(tokens as u64));
    let is_long = chart.requests > MOST_DIVIDED;
    let legend = legend(&layers, if is_long { MOST_TOOLS } else { usize::MAX });
    let band = |layer: &Layer| {
        legend.iter().position(|key| key.label == layer.name).unwrap_or(legend.len() - 1)
    };
    let across = |requests: f64| share(requests, chart.requests as f64);
    let rectangle = |layer: &&Layer| Mark {
        x: across(layer.requests.start as f64),
        y: share(top - (layer.below + layer.tokens) as f64, top),
        width: across(layer.requests.len() as f64),
        height: share(layer.tokens as f64, top),
        ..key(legend[band(layer)].class.clone(), &describe(layer))
    };
    let (mut marks, mut areas, mut dividers) = (Vec::new(), Vec::new(), Vec::new());
    if is_long {
        let outlines = outlines(&layers, chart.requests, legend.len(), band, top);
        let area = |(key, path): (&Mark, String)| context! { class => &key.class, label => &key.label, path };
        areas.extend(legend.iter().zip(outlines).rev().map(area));
    } else {
        marks.extend(layers.iter().map(rectangle));
        dividers.extend((1..chart.requests).map(|request| across(request as f64)));
    }

    let step = round_step(chart.requests as f64).max(1.0) as usize;
    let tick =
        |it: usize| Mark { x: across(it as f64 - 0.5), ..key(String::new(), &it.to_string()) };
    let event = |Event { request, is_miss, label }: &Event| {
        let class = if *is_miss { "miss" } else { "compaction" };
        let label = format!("Request {}: {label}", request + 1);
        Mark { x: across(*request as f64 + 0.5), ..key(class.into(), &label) }
    };
    let column = |event: &&Event| (event.request * MOST_COLUMNS / chart.requests, event.is_miss);
    let misses = chart.events.iter().filter(|event| event.is_miss).count();
    let calls = layers.iter().filter(|layer| layer.call.is_some());
    let calls = calls.sorted_by_key(|layer| Reverse(billed(layer))).take(MOST_LISTED);
    context! {
        title => &chart.title,
        peak => with_commas(peak),
        requests => plural(chart.requests, "request"),
        ticks => Serde(Vec::from_iter((step..=chart.requests).step_by(step).map(tick))),
        events => Serde(Vec::from_iter(chart.events.iter().unique_by(column).map(event))),
        compactions => chart.events.len() - misses,
        calls => Value::from_iter(calls.map(|layer| describe(layer))),
        legend => Serde(&legend),
        marks => Serde(marks),
        levels, areas, dividers, misses,
    }
}

/// The parts that are no tools, in greys, and then the tools that were billed most, in colours.
fn legend(layers: &[&Layer], most_tools: usize) -> Vec<Mark> {
    let mut sums = BTreeMap::<&str, u64>::new();
    layers.iter().for_each(|layer| *sums.entry(&layer.name).or_default() += billed(layer));
    let parts = NOT_TOOLS.iter().enumerate().filter(|(_, name)| sums.remove(*name).is_some());
    let mut legend = Vec::from_iter(parts.map(|(index, name)| key(format!("g{index}"), name)));
    let tools = sums.iter().sorted_by_key(|(_, sum)| Reverse(**sum)).map(|(name, _)| *name);
    let tools = tools.take(most_tools).chain((sums.len() > most_tools).then_some(OTHER_TOOLS));
    legend
        .extend(tools.enumerate().map(|(index, name)| key(format!("c{}", index % COLOURS), name)));
    legend
}

/// For each band, an SVG path around it and all the bands below it, in a box of 100 by 100. Where
/// a column stands for several requests, it shows the one with the longest prompt.
fn outlines(
    layers: &[&Layer],
    requests: usize,
    bands: usize,
    band: impl Fn(&Layer) -> usize,
    top: f64,
) -> Vec<String> {
    // First how the upper edge of each band moves with each request, and then where it is.
    let mut edges = vec![vec![0; bands]; requests + 1];
    for layer in layers {
        let (Range { start, end }, tokens) = (layer.requests.clone(), layer.tokens as i64);
        edges[start][band(layer)..].iter_mut().for_each(|edge| *edge += tokens);
        edges[end][band(layer)..].iter_mut().for_each(|edge| *edge -= tokens);
    }
    for (request, band) in (1..requests).cartesian_product(0..bands) {
        edges[request][band] += edges[request - 1][band];
    }
    let (mut paths, mut drawn) = (vec!["M0 100".to_owned(); bands], 0);
    for column in edges[..requests].chunks(requests.div_ceil(MOST_COLUMNS)) {
        drawn += column.len();
        let longest = column.iter().max_by_key(|edges| edges.last());
        for (path, edge) in paths.iter_mut().zip(longest.into_iter().flatten()) {
            let (x, y) = (share(drawn as f64, requests as f64), share(top - *edge as f64, top));
            *path += &format!("V{y:.1}H{x:.2}");
        }
    }
    paths.into_iter().map(|path| path + "V100Z").collect()
}

fn billed(layer: &Layer) -> u64 {
    layer.tokens * layer.requests.len() as u64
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
