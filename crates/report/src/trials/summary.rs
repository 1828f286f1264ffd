//! How the methods compare under one agent and one model.

use std::collections::BTreeSet;

use super::method_trials::{self, Measure, MethodTrials, is_capability};
use super::verdict::Comparison;
use super::{conclusion, evidence, modelled, parts, twins};
use crate::charts::{Bar, Point};
use crate::document::{Document, Table};
use crate::figures::{NONE, dollars, percent, seconds, spread, tenths, tokens};
use crate::{modelling, stats};
use base::ledger::Purpose;
use base::text::plural;
use base::tokens::Usage;
use results::trials::{Grade, Trial};
use usage::accounting::ModelledSession;

/// Writes the sections, and gives the conclusion.
pub(super) fn write(
    out: &mut Document,
    rows: &[&Trial],
    with_model: &[&str],
    session: Option<ModelledSession>,
) -> String {
    let measure = Measure::for_rows(rows);
    let mut by_method =
        method_trials::ranked(rows.iter().copied().filter(|row| !is_capability(row)), measure);
    // To fail cheaply is no merit.
    let is_ranked = by_method.first().is_some_and(|leader| leader.success() != Some(0.0));
    if !is_ranked {
        by_method.sort_by_key(|it| it.method);
    }
    let comparison = Comparison::of(&by_method, measure, with_model);
    let crossings = session.map(|it| modelled::crossings(&by_method, it)).unwrap_or_default();
    let contenders = modelled::contenders(&by_method);
    if let Some(first) = by_method.first() {
        out.heading(format!(
            "Summary, mean per task over the {} that every method attempted",
            plural(first.tasks.len(), "task")
        ));
        out.details(|out| match session {
            Some(session) => modelled::chart(out, &by_method, session),
            None => chart(out, &by_method, measure),
        });
        means(out, &by_method, measure, comparison.best());
        twins::write(out, &by_method, measure);
        if let Some(session) = session.filter(|_| is_ranked) {
            out.list(Some(modelling::MARGINS), modelling::margins(&contenders, session));
            modelled::by_context(out, &by_method, &crossings, session);
        }
    }
    out.details(|out| {
        parts::write(out, &by_method);
        reliability(out, &by_method, measure);
        // With one rate of success, it would be a row of dots above an empty field.
        if by_method.iter().any(|it| it.success() != by_method[0].success()) {
            scatter(out, &by_method, measure);
        }
        if is_ranked && by_method.len() > 1 && comparison.has_enough_tasks() {
            let heading = format!("Methods in pairs: {}", measure.title().to_lowercase());
            out.section(heading, comparison.table());
            out.paragraph("A ratio is the geometric mean over tasks. Its 95% t interval is widened by Holm's method for the number of pairs.");
        }
        tiers(out, rows, measure);
    });
    let reversal = session.and_then(|it| modelling::what_would_reverse(&contenders, it, "task"));
    let caveats = by_method.first().and_then(|it| modelled::caveat(it.method, &crossings));
    conclusion::of(
        &by_method,
        measure,
        &comparison,
        caveats.into_iter().chain(reversal),
        with_model,
    )
}

/// Each method's cost, with the part of it that bought no right answer.
fn chart(out: &mut Document, by_method: &[MethodTrials], measure: Measure) {
    let bar = |method_trials: &MethodTrials| {
        let all = method_trials.mean(|row| measure.of(row))?;
        let failed = |row: &Trial| f64::from(row.is_graded() && row.outcome != Grade::Correct);
        let wasted = method_trials.mean(|row| Some(measure.of(row)? * failed(row)))?;
        let captions = vec![measure.show()(Some(all)), format!("({})", method_trials.right())];
        Some(Bar {
            label: method_trials.method.into(),
            segments: vec![all - wasted, wasted],
            captions,
        })
    };
    let legend = [measure.title(), "of which on failed trials"];
    out.bars_of(measure.show(), &legend, by_method.iter().filter_map(bar).collect());
}

fn means(out: &mut Document, by_method: &[MethodTrials], measure: Measure, best: Option<&str>) {
    let scripted = measure.is_scripted();
    let is_timed =
        !scripted || by_method.iter().flat_map(MethodTrials::trials).all(|it| !it.side_by_side);
    let paging =
        |row: &Trial| row.calls.iter().filter(|call| call.purpose == Some(Purpose::Paging)).count();
    let usage = |part: fn(Usage) -> u64| {
        move |method_trials: &MethodTrials| {
            tokens(method_trials.mean(|row| Some(part(row.usage?) as f64)))
        }
    };
    let table = Table::of(by_method)
        .text("Method", |method_trials| {
            let mark = if best == Some(method_trials.method) { " (best)" } else { "" };
            format!("{}{mark}", method_trials.method)
        })
        .number("Correct", MethodTrials::score)
        .linked(|it| it.trials().find(|row| evidence::has_failed(row)).map(evidence::panel_of))
        .number(measure.title(), |method_trials| dollars(method_trials.mean(|row| measure.of(row))))
        .only_if(matches!(measure, Measure::Modelled | Measure::ColdCost))
        .number("Calls", |method_trials| {
            tenths(method_trials.mean(|row| row.metered((row.tool_calls() - paging(row)) as u64)))
        })
        .number("Paging", |method_trials| {
            tenths(method_trials.mean(|row| row.metered(paging(row) as u64)))
        })
        .number("Returned", |method_trials| {
            tokens(method_trials.mean(|row| Measure::Returned.of(row)))
        })
        .number("Floor", |method_trials| tokens(method_trials.mean(|row| Some(row.floor? as f64))))
        .only_if(scripted)
        .number("Definitions", |method_trials| {
            tokens(method_trials.mean(|row| Some(row.definitions? as f64)))
        })
        .number("Input", usage(|usage| usage.input))
        .only_if(!scripted)
        .number("Cache read", usage(|usage| usage.cache_read))
        .only_if(!scripted)
        .number("Cache write", usage(|usage| usage.cache_write))
        .only_if(!scripted)
        .number("Output", usage(|usage| usage.output))
        .only_if(!scripted)
        .number("Cost", |method_trials| dollars(method_trials.mean(|row| row.cost_usd)))
        .only_if(!scripted)
        .number("Time", |method_trials| seconds(method_trials.mean(|row| row.ms)))
        .only_if(is_timed);
    out.table(table);
    let note = if scripted {
        "Floor is a lower bound on the tokens billed for results: each result's tokens times the \
         number of requests that would include it."
    } else {
        "Cold cost is what a trial would have cost if no earlier trial had warmed the prompt \
         cache."
    };
    out.paragraph(format!(
        "Paging is the extra calls needed because agent-bench splits long output into parts. \
         Definitions is the tokens of the tool definitions, or of a program's skill, which are sent \
         with every request. \
         {note}"
    ));
}

fn scatter(out: &mut Document, by_method: &[MethodTrials], measure: Measure) {
    let point = |method_trials: &MethodTrials| {
        let (share, range) = stats::success(&method_trials.scores())?;
        Some(Point {
            range,
            ..Point::new(method_trials.method, method_trials.mean(|row| measure.of(row))?, share)
        })
    };
    let (cost, points) =
        (format!("{} per task", measure.title()), by_method.iter().filter_map(point));
    out.scatter(&cost, "Success", measure.show(), points);
}

fn reliability(out: &mut Document, by_method: &[MethodTrials], measure: Measure) {
    let k = by_method
        .iter()
        .flat_map(MethodTrials::scores)
        .map(|(_, trials)| trials)
        .min()
        .unwrap_or(1);
    let per_correct = |method_trials: &MethodTrials, figure: Option<f64>| {
        Some(figure? / method_trials.success().filter(|rate| *rate > 0.0)?)
    };
    let in_tokens = |row: &Trial| measure.in_tokens().of(row);
    let table = Table::of(by_method)
        .text("Method", |method_trials| method_trials.method)
        .number("Success (95% interval)", |method_trials| {
            match stats::success(&method_trials.scores()) {
                Some((rate, ends)) => format!(
                    "{} ({})",
                    percent(Some(rate)),
                    ends.map(|end| percent(Some(end))).join(" to ")
                ),
                None => NONE.into(),
            }
        })
        .number(&format!("pass^{k}"), |method_trials| {
            percent(stats::pass_all(&method_trials.scores(), k))
        })
        .number("Tokens per correct", |method_trials| {
            tokens(per_correct(method_trials, method_trials.mean(in_tokens)))
        })
        .number("Cold cost per correct", |method_trials| {
            dollars(per_correct(method_trials, method_trials.mean(|row| row.cold_cost_usd)))
        })
        .only_if(!measure.is_scripted())
        .number("n", |method_trials| method_trials.trials().count())
        .number("Tokens per trial: mean ± sd (min to max)", |method_trials| {
            spread(&Vec::from_iter(method_trials.trials().filter_map(in_tokens)), tokens)
        });
    out.section("Success and spread", table);
}

fn tiers(out: &mut Document, rows: &[&Trial], measure: Measure) {
    let tiers: BTreeSet<Option<&str>> = rows.iter().map(|row| row.tier.as_deref()).collect();
    if tiers.iter().all(Option::is_none) {
        return;
    }
    let mut lines = Vec::new();
    for tier in tiers.into_iter().rev() {
        let rows = rows.iter().copied().filter(|row| row.tier.as_deref() == tier);
        lines.extend(
            method_trials::ranked(rows, measure)
                .into_iter()
                .map(|method_trials| (tier, method_trials)),
        );
    }
    let table = Table::of(&lines)
        .text("Tier", |(tier, _)| tier.unwrap_or(NONE))
        .text("Method", |(_, method_trials)| method_trials.method)
        .number("Correct", |(_, method_trials)| method_trials.score())
        .number(measure.in_tokens().title(), |(_, method_trials)| {
            tokens(method_trials.mean(|row| measure.in_tokens().of(row)))
        })
        .number("Cold cost", |(_, method_trials)| {
            dollars(method_trials.mean(|row| row.cold_cost_usd))
        })
        .only_if(!measure.is_scripted());
    out.section("By tier, mean per task", table);
}
