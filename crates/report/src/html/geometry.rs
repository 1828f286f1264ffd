//! Where a chart's marks go. Positions are percentages, so a chart fits any width and its text
//! keeps its size.

use jiff::SignedDuration;
use jiff::civil::Date;
use minijinja::value::Serde;
use minijinja::{Value, context};
use serde::Serialize;

use crate::charts;
use crate::document::PanelId;
use crate::figures::percent;
use base::text::money;

/// The style sheet's `c0` and up.
pub(super) const COLOURS: usize = 8;

#[derive(Default, Serialize)]
pub(super) struct Mark {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    pub class: String,
    pub label: String,
}

pub(super) fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole * 100_000.0).round() / 1000.0 } else { 0.0 }
}

pub(super) fn key(class: String, label: &str) -> Mark {
    Mark { class, label: label.into(), ..Mark::default() }
}

pub(super) fn bars(chart: &charts::Bars) -> Value {
    let longest = chart.bars.iter().map(charts::Bar::total).fold(0.0, f64::max);
    let legend =
        || chart.legend.iter().zip(0..).map(|(name, index)| key(format!("c{index}"), name));
    let bar = |bar: &charts::Bar| {
        let (caption, mut start) = (bar.captions.join(" "), 0.0);
        let mark = |(index, size): (usize, &f64)| {
            start += size;
            let (x, width) = (share(start - size, longest), share(*size, longest));
            Mark { x, width, ..key(format!("c{index}"), "") }
        };
        let sizes = chart.legend.iter().zip(&bar.segments);
        let sizes = sizes.map(|(name, size)| format!("; {name} {}", (chart.show)(Some(*size))));
        let title = format!("{}: {caption}{}", bar.label, String::from_iter(sizes));
        let marks = Vec::from_iter(bar.segments.iter().enumerate().map(mark));
        context! { label => &bar.label, title, caption, marks => Serde(marks) }
    };
    let bars: Value = chart.bars.iter().map(bar).collect();
    context! { kind => "bars", legend => Serde(Vec::from_iter(legend())), bars }
}

/// No change is in the middle, and all bars have one scale.
pub(super) fn changes(chart: &charts::Changes) -> Value {
    let ends = |bar: &charts::Change| bar.interval.into_iter().flatten().chain([bar.share]);
    let reach = chart.bars.iter().flat_map(ends).map(f64::abs).fold(0.01, f64::max) * 1.02;
    let x = |change: f64| share(change + reach, 2.0 * reach);
    let bar = |bar: &charts::Change| {
        let class = match bar.is_shown {
            true if bar.share < 0.0 => "c2",
            true => "c4",
            false => "g1",
        };
        let width = share(bar.share.abs(), 2.0 * reach);
        context! {
            label => &bar.label,
            caption => &bar.caption,
            role => if bar.is_cause { "cause" } else { "whole" },
            mark => Serde(Mark { x: x(bar.share.min(0.0)), width, ..key(class.into(), "") }),
            interval => Serde(bar.interval.map(|ends| ends.map(x))),
        }
    };
    let bars = Value::from_iter(chart.bars.iter().map(bar));
    context! { kind => "changes", baseline => &chart.baseline, bars }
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

/// A column for each day, on a calendar.
pub(super) fn days(charts::Days(days): &charts::Days) -> Option<Value> {
    let (first, last) = (days.first()?.0, days.last()?.0);
    let place = |day: Date| day.duration_since(first).as_hours() as f64 / 24.0;
    let length = place(last) + 1.0;
    let peak = days.iter().map(|(_, usd, _)| *usd).fold(0.0, f64::max);
    let (top, levels) = levels(peak, |usd| money(usd).replace(".00", ""));
    let column = |(day, usd, panel): &(Date, f64, PanelId)| {
        let mark = Mark {
            x: share(place(*day) + 0.1, length),
            y: share(top - usd, top),
            width: share(0.8, length),
            height: share(*usd, top),
            ..key("c0".into(), &format!("{day}: {}", money(*usd)))
        };
        context! { mark => Serde(mark), href => format!("#{panel}") }
    };
    let ticks = (0..length as i64).step_by((length / 4.0).ceil() as usize).map(|number| {
        let day = first.saturating_add(SignedDuration::from_hours(24 * number));
        Mark { x: share(number as f64 + 0.5, length), ..key(String::new(), &day.to_string()) }
    });
    Some(context! {
        kind => "days",
        heading => "Cost by day",
        peak => column(days.iter().find(|(_, usd, _)| *usd == peak)?),
        days => Value::from_iter(days.iter().map(column)),
        ticks => Serde(Vec::from_iter(ticks)),
        levels,
    })
}

/// The top of a vertical axis that holds `peak`, and the lines across it.
pub(super) fn levels(peak: f64, show: impl Fn(f64) -> String) -> (f64, Value) {
    let step = round_step(peak);
    let steps = (peak / step).ceil().max(1.0);
    let level = |number: u32| Mark {
        y: share(steps - f64::from(number), steps),
        ..key(String::new(), &show(f64::from(number) * step))
    };
    (steps * step, Value::from(Serde(Vec::from_iter((0..=steps as u32).map(level)))))
}

/// 1, 2 or 5 times a power of ten, which divides `length` into at most five steps.
pub(super) fn round_step(length: f64) -> f64 {
    let least = length.max(1e-3) / 5.0;
    let power = 10f64.powf(least.log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|step| step * power);
    steps.find(|step| *step >= least).unwrap_or(10.0 * power)
}
