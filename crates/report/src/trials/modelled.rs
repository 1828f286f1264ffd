//! The modelled cost of a scripted run, and how it depends on the size of the context.

use itertools::Itertools;

use super::method_trials::MethodTrials;
use crate::charts::Bar;
use crate::document::{Document, Table};
use crate::figures::dollars;
use crate::modelling::Contender;
use base::text::with_commas;
use results::trials::Trial;
use usage::accounting::{ModelledSession, ToolUse};

/// The mean prompt of the published sessions that docs/accuracy.md describes.
const MEAN_REAL_CONTEXT: u64 = 115_000;
/// Changes of order are looked for up to here. Longer prompts have rates of their own.
const LARGEST_CONTEXT: u64 = 200_000;
const STEP: u64 = 1000;
/// So many of the leading methods are watched for a change of order.
const CONTENDERS: usize = 4;

pub(super) fn tool_use(row: &Trial) -> ToolUse {
    let results = row.calls.iter().map(|call| call.returned.unwrap_or(0));
    ToolUse { definitions: row.definitions.unwrap_or(0), results: results.collect() }
}

/// The methods that are right as often as the first.
pub(super) fn contenders<'a>(by_method: &[MethodTrials<'a>]) -> Vec<Contender<'a>> {
    let level = by_method.iter().take_while(|it| it.success() == by_method[0].success());
    let calls = |rows: &Vec<&Trial>| rows.iter().map(|row| tool_use(row)).collect();
    level
        .map(|it| Contender { method: it.method, tasks: it.tasks.values().map(calls).collect() })
        .collect()
}

fn cost_in(context: u64, method_trials: &MethodTrials, session: ModelledSession) -> Option<f64> {
    method_trials.mean(|row| ModelledSession { context, ..session }.cost(&tool_use(row)))
}

pub(super) fn chart(out: &mut Document, by_method: &[MethodTrials], session: ModelledSession) {
    let bar = |method_trials: &MethodTrials| {
        let split = |row: &Trial| {
            let parts = session.parts(&tool_use(row));
            let results = parts.results.usd + parts.rereads.usd;
            [results, parts.overhead.usd, parts.definitions.usd, parts.output.usd]
        };
        let segments = (0..4).map(|index| method_trials.mean(|row| Some(split(row)[index])));
        let captions = vec![
            dollars(method_trials.mean(|row| row.modelled_usd)),
            format!("({})", method_trials.right()),
        ];
        Some(Bar {
            label: method_trials.method.into(),
            segments: segments.collect::<Option<_>>()?,
            captions,
        })
    };
    // In the order of `PARTS`, so that a colour means the same in both charts.
    let legend = ["results", "re-reading the context", "definitions", "writing the calls"];
    out.bars_of(dollars, &legend, by_method.iter().filter_map(bar).collect());
}

/// A size of context at which two methods change places.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Crossing<'a> {
    context: u64,
    cheaper_below: &'a str,
    cheaper_above: &'a str,
}

fn largest(session: ModelledSession) -> u64 {
    LARGEST_CONTEXT.max(session.context)
}

/// Those of the leader with any method that is right as often, and those among the first few, from
/// the smallest context up.
pub(super) fn crossings<'a>(
    by_method: &[MethodTrials<'a>],
    session: ModelledSession,
) -> Vec<Crossing<'a>> {
    let level = by_method.iter().take_while(|it| it.success() == by_method[0].success());
    let crossing = |[a, b]: [&MethodTrials<'a>; 2]| {
        let a_is_cheaper = |context| cost_in(context, a, session) < cost_in(context, b, session);
        let context = first_change(largest(session), a_is_cheaper)?;
        let [below, above] = if a_is_cheaper(0) { [a, b] } else { [b, a] };
        Some(Crossing { context, cheaper_below: below.method, cheaper_above: above.method })
    };
    let mut crossings =
        Vec::from_iter(level.clone().take(CONTENDERS).array_combinations().filter_map(crossing));
    // Of the others, only the first to pass the leader matters.
    let others = level.skip(CONTENDERS).filter_map(|other| crossing([&by_method[0], other]));
    let first = others.filter(|it| it.cheaper_below == by_method[0].method).min();
    let is_first = |it: &Crossing| {
        crossings.iter().all(|known| known.cheaper_below != it.cheaper_below || known > it)
    };
    crossings.extend(first.filter(is_first));
    crossings.sort();
    crossings
}

/// For the conclusion: where the leader loses its place, in a larger context or else a smaller one.
pub(super) fn caveat(leader: &str, crossings: &[Crossing]) -> Option<String> {
    let above = crossings.iter().find(|it| it.cheaper_below == leader);
    let below = crossings.iter().rfind(|it| it.cheaper_above == leader);
    let above = above.map(|it| ("more", it.context, it.cheaper_above));
    let (side, context, other) =
        above.or(below.map(|it| ("fewer", it.context, it.cheaper_below)))?;
    Some(format!(
        "If the conversation already holds {side} than about {} tokens, {other} costs less.",
        with_commas(context)
    ))
}

/// Where the order changes, and in the files each method's cost at other sizes.
pub(super) fn by_context(
    out: &mut Document,
    by_method: &[MethodTrials],
    crossings: &[Crossing],
    session: ModelledSession,
) {
    let line = |Crossing { context, cheaper_below, cheaper_above }: &Crossing| {
        let context = with_commas(*context);
        format!(
            "The order changes at about {context} tokens: {cheaper_below} costs less below that, and {cheaper_above} above."
        )
    };
    let mut lines = Vec::from_iter(crossings.iter().map(line));
    if lines.is_empty() && by_method.len() > 1 {
        let (leader, largest) = (by_method[0].method, with_commas(largest(session)));
        lines.push(match by_method[0].success() == by_method[1].success() {
            true => format!("{leader} stays first in any context of up to {largest} tokens."),
            false => format!("{leader} is first whatever the context, because it solved the most."),
        });
    }
    let heading = "In a larger or smaller context";
    let has_heading = !lines.is_empty();
    out.list(Some(heading), lines);

    let mut table = Table::of(by_method).text("Method", |method_trials| method_trials.method);
    for context in [0, session.context, MEAN_REAL_CONTEXT].into_iter().sorted().dedup() {
        let title = format!("In {} tokens", with_commas(context));
        table =
            table.number(&title, |method_trials| dollars(cost_in(context, method_trials, session)));
    }
    let table = table.number("Each later turn", |method_trials| {
        dollars(method_trials.mean(|row| session.later_turn(&tool_use(row))))
    });
    out.details(|out| {
        if has_heading { out.table(table) } else { out.section(heading, table) }
        out.paragraph(format!(
            "Real sessions have {} tokens of context on average. These costs end with the answer. If the session goes on, each later turn pays for the results again, which favours the method that returns less.",
            with_commas(MEAN_REAL_CONTEXT)
        ));
    });
}

/// The smallest multiple of [`STEP`] at which `holds` differs from what it is at 0. A cost is linear
/// in the context, so two of them cross once at most.
fn first_change(largest: u64, holds: impl Fn(u64) -> bool) -> Option<u64> {
    let at_first = holds(0);
    let (mut same, mut changed) = (0, largest / STEP);
    if holds(changed * STEP) == at_first {
        return None;
    }
    while changed - same > 1 {
        let middle = same.midpoint(changed);
        *(if holds(middle * STEP) == at_first { &mut same } else { &mut changed }) = middle;
    }
    Some(changed * STEP)
}
