//! Sets what a method costs apart from what the agent costs with any method.

use super::method_trials::MethodTrials;
use crate::charts::{Bar, PARTS};
use crate::document::{Document, Table};
use crate::figures::{dollars, tokens};
use results::trials::Trial;
use usage::accounting::{Amount, Parts};

const EXPLANATION: &str = "The tool's part of the cost covers its results when first sent to the model, the same \
     results resent in later requests, and its definitions (an estimate). A tool's own model \
     requests and fees count as results. Overhead is the agent's own prompt, the task, and the \
     definition of any tool built into the agent. Costs are as billed.";

pub(super) fn write(out: &mut Document, by_method: &[MethodTrials]) {
    let scripted = by_method.iter().flat_map(MethodTrials::trials).all(|row| row.parts.is_none());
    let bar = |method_trials: &MethodTrials| {
        let part = |index: usize| method_trials.mean(|row| Some(split(row)?[index] as f64));
        let segments: Vec<f64> = (0..4).map(part).collect::<Option<_>>()?;
        let caption = format!("{} tokens", tokens(Some(segments.iter().sum())));
        Some(Bar { label: method_trials.method.into(), segments, captions: vec![caption] })
    };
    let mut legend = PARTS.to_vec();
    if scripted {
        legend.splice(2.., ["definitions"]);
    }
    let bars: Vec<Bar> = by_method.iter().filter_map(bar).collect();
    if bars.is_empty() {
        return;
    }
    out.heading(if scripted {
        "What these calls would add to a model's bill, mean per task"
    } else {
        "What the tokens were for, mean per task"
    });
    out.bars(&legend, bars);
    if !scripted {
        table(out, by_method);
        out.paragraph(EXPLANATION);
    } else {
        out.paragraph("These re-reads are of the results alone, without the rest of the context.");
    }
}

/// A trial's tokens as the bars show them. Without a model, each call would have been a turn.
fn split(row: &Trial) -> Option<[u64; 4]> {
    let scripted = || {
        Some([
            row.returned(),
            row.floor?.checked_sub(row.returned())?,
            row.definitions? * (row.calls.len() as u64 + 1),
            0,
        ])
    };
    row.parts.map(Parts::summary).or_else(scripted)
}

fn table(out: &mut Document, by_method: &[MethodTrials]) {
    let billed = |part: fn(Parts) -> Amount| {
        move |method_trials: &MethodTrials| {
            tokens(method_trials.mean(|row| Some(part(row.parts?).billed as f64)))
        }
    };
    let cost = |parts: fn(Parts) -> [Amount; 3]| {
        move |method_trials: &MethodTrials| {
            dollars(
                method_trials.mean(|row| parts(row.parts?).into_iter().sum::<Amount>().cost_usd()),
            )
        }
    };
    let table = Table::of(by_method)
        .text("Method", |method_trials| method_trials.method)
        .number("Results", billed(|parts| parts.results))
        .number("Re-reads", billed(|parts| parts.rereads))
        .number("Definitions", |method_trials| {
            tokens(
                method_trials
                    .mean(|row| row.definitions.and(Some(row.parts?.definitions.billed as f64))),
            )
        })
        .number("Tool's cost", cost(|parts| [parts.results, parts.rereads, parts.definitions]))
        .number("Overhead", billed(|parts| parts.overhead))
        .number("Output", billed(|parts| parts.output))
        .number("Remainder", billed(|parts| parts.remainder))
        .number("Agent's cost", cost(|parts| [parts.overhead, parts.output, parts.remainder]));
    out.table(table);
}
