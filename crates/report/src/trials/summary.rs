//! How the methods compare under one agent and one model.

use std::collections::BTreeSet;

use super::standings::{self, Measure, Standing, is_capability};
use super::verdict::Comparison;
use super::{conclusion, modelled, parts, twins};
use crate::charts::{Bar, Point};
use crate::document::{Document, Table};
use crate::figures::{NONE, dollars, percent, seconds, spread, tenths, tokens};
use crate::stats;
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
    let standings =
        standings::ranked(rows.iter().copied().filter(|row| !is_capability(row)), measure);
    let comparison = Comparison::of(&standings, measure, with_model);
    let crossings = session.map(|it| modelled::crossings(&standings, it)).unwrap_or_default();
    if let Some(first) = standings.first() {
        out.heading(format!(
            "Summary, mean per task over the {} that every method attempted",
            plural(first.tasks.len(), "task")
        ));
        out.details(|out| match session {
            Some(session) => modelled::chart(out, &standings, session),
            None => chart(out, &standings, measure),
        });
        means(out, &standings, measure, comparison.best());
        twins::write(out, &standings, measure);
        session
            .into_iter()
            .for_each(|session| modelled::by_context(out, &standings, &crossings, session));
    }
    out.details(|out| {
        parts::write(out, &standings);
        reliability(out, &standings, measure);
        // With one rate of success, it would be a row of dots above an empty field.
        if standings.iter().any(|it| it.success() != standings[0].success()) {
            scatter(out, &standings, measure);
        }
        if standings.len() > 1 {
            let heading = format!("Methods in pairs: {}", measure.title().to_lowercase());
            out.section(heading, comparison.table());
            out.paragraph("A ratio is the geometric mean over tasks. Its 95% t interval is widened by Holm's method for the number of pairs.");
        }
        tiers(out, rows, measure);
    });
    conclusion::of(&standings, measure, &comparison, &crossings, with_model)
}

/// Each method's cost, with the part of it that bought no right answer.
fn chart(out: &mut Document, standings: &[Standing], measure: Measure) {
    let bar = |standing: &Standing| {
        let all = standing.mean(|row| measure.of(row))?;
        let failed = |row: &Trial| f64::from(row.is_graded() && row.outcome != Grade::Correct);
        let wasted = standing.mean(|row| Some(measure.of(row)? * failed(row)))?;
        let captions = vec![measure.show()(Some(all)), format!("({})", standing.right())];
        Some(Bar { label: standing.method.into(), segments: vec![all - wasted, wasted], captions })
    };
    let legend = [measure.title(), "of which on failed trials"];
    out.bars_of(measure.show(), &legend, standings.iter().filter_map(bar).collect());
}

fn means(out: &mut Document, standings: &[Standing], measure: Measure, best: Option<&str>) {
    let scripted = measure.is_scripted();
    let is_timed =
        !scripted || standings.iter().flat_map(Standing::trials).all(|it| !it.side_by_side);
    let paging =
        |row: &Trial| row.calls.iter().filter(|call| call.purpose == Some(Purpose::Paging)).count();
    let usage = |part: fn(Usage) -> u64| {
        move |standing: &Standing| tokens(standing.mean(|row| Some(part(row.usage?) as f64)))
    };
    let table = Table::of(standings)
        .text("Method", |standing| {
            let mark = if best == Some(standing.method) { " (best)" } else { "" };
            format!("{}{mark}", standing.method)
        })
        .number("Correct", Standing::score)
        .number(measure.title(), |standing| dollars(standing.mean(|row| measure.of(row))))
        .only_if(matches!(measure, Measure::Modelled | Measure::ColdCost))
        .number("Calls", |standing| {
            tenths(standing.mean(|row| row.metered((row.tool_calls() - paging(row)) as u64)))
        })
        .number("Paging", |standing| tenths(standing.mean(|row| row.metered(paging(row) as u64))))
        .number("Returned", |standing| tokens(standing.mean(|row| Measure::Returned.of(row))))
        .number("Floor", |standing| tokens(standing.mean(|row| Some(row.floor? as f64))))
        .only_if(scripted)
        .number("Definitions", |standing| {
            tokens(standing.mean(|row| Some(row.definitions? as f64)))
        })
        .number("Input", usage(|usage| usage.input))
        .only_if(!scripted)
        .number("Cache read", usage(|usage| usage.cache_read))
        .only_if(!scripted)
        .number("Cache write", usage(|usage| usage.cache_write))
        .only_if(!scripted)
        .number("Output", usage(|usage| usage.output))
        .only_if(!scripted)
        .number("Cost", |standing| dollars(standing.mean(|row| row.cost_usd)))
        .only_if(!scripted)
        .number("Time", |standing| seconds(standing.mean(|row| row.ms)))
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
         Definitions is the tokens of the tool definitions, which are sent with every request. \
         {note}"
    ));
}

fn scatter(out: &mut Document, standings: &[Standing], measure: Measure) {
    let point = |standing: &Standing| {
        let (share, range) = stats::success(&standing.scores())?;
        Some(Point {
            range,
            ..Point::new(standing.method, standing.mean(|row| measure.of(row))?, share)
        })
    };
    let (cost, points) =
        (format!("{} per task", measure.title()), standings.iter().filter_map(point));
    out.scatter(&cost, "Success", measure.show(), points);
}

fn reliability(out: &mut Document, standings: &[Standing], measure: Measure) {
    let k =
        standings.iter().flat_map(Standing::scores).map(|(_, trials)| trials).min().unwrap_or(1);
    let per_correct = |standing: &Standing, figure: Option<f64>| {
        Some(figure? / standing.success().filter(|rate| *rate > 0.0)?)
    };
    let in_tokens = |row: &Trial| measure.in_tokens().of(row);
    let table = Table::of(standings)
        .text("Method", |standing| standing.method)
        .number("Success (95% interval)", |standing| match stats::success(&standing.scores()) {
            Some((rate, ends)) => format!(
                "{} ({})",
                percent(Some(rate)),
                ends.map(|end| percent(Some(end))).join(" to ")
            ),
            None => NONE.into(),
        })
        .number(&format!("pass^{k}"), |standing| percent(stats::pass_all(&standing.scores(), k)))
        .number("Tokens per correct", |standing| {
            tokens(per_correct(standing, standing.mean(in_tokens)))
        })
        .number("Cold cost per correct", |standing| {
            dollars(per_correct(standing, standing.mean(|row| row.cold_cost_usd)))
        })
        .only_if(!measure.is_scripted())
        .number("n", |standing| standing.trials().count())
        .number("Tokens per trial: mean ± sd (min to max)", |standing| {
            spread(&Vec::from_iter(standing.trials().filter_map(in_tokens)), tokens)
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
        lines.extend(standings::ranked(rows, measure).into_iter().map(|standing| (tier, standing)));
    }
    let table = Table::of(&lines)
        .text("Tier", |(tier, _)| tier.unwrap_or(NONE))
        .text("Method", |(_, standing)| standing.method)
        .number("Correct", |(_, standing)| standing.score())
        .number(measure.in_tokens().title(), |(_, standing)| {
            tokens(standing.mean(|row| measure.in_tokens().of(row)))
        })
        .number("Cold cost", |(_, standing)| dollars(standing.mean(|row| row.cold_cost_usd)))
        .only_if(!measure.is_scripted());
    out.section("By tier, mean per task", table);
}
