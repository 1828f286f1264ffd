//! The report of `steps`.

use itertools::Itertools;

use super::charts::{Bar, Point};
use super::document::{Document, Table, TableBuilder};
use super::figures::{NONE, Show, counted_with, dollars, seconds, spread, tenths, tokens};
use super::modelling::{self, Contender};
use super::stats::mean;
use base::text::{Named, plural, shortened};
use results::steps::{Cost, StepsOutcome, StepsSettings, StepsTrial};
use results::{Results, Row};
use usage::accounting::{ModelledSession, ToolUse};

/// One method's trials, failed ones too.
struct MethodTrials<'a> {
    method: &'a str,
    rows: Vec<&'a StepsTrial>,
}

type Figure = fn(&Cost) -> Option<f64>;
const BYTES: Figure = |cost| Some(cost.bytes? as f64);
const TOKENS: Figure = |cost| Some(cost.tokens? as f64);
const LINKED_BYTES: Figure = |cost| Some(cost.linked_bytes? as f64);
const LINKED_TOKENS: Figure = |cost| Some(cost.linked_tokens? as f64);
const ALL_TOKENS: Figure = |cost| Some(TOKENS(cost)? + LINKED_TOKENS(cost)?);
const MS: Figure = |cost| cost.ms;

impl MethodTrials<'_> {
    fn values(&self, figure: Figure) -> Vec<f64> {
        self.rows.iter().filter_map(|row| figure(&row.cost)).collect()
    }

    fn mean(&self, figure: Figure) -> Option<f64> {
        mean(self.values(figure))
    }

    fn count(&self, outcome: StepsOutcome) -> usize {
        self.rows.iter().filter(|row| row.outcome == outcome).count()
    }

    fn failed(&self) -> bool {
        self.count(StepsOutcome::Wrong) > 0
    }

    fn definitions(&self) -> Option<f64> {
        mean(self.rows.iter().filter_map(|row| Some(row.definitions? as f64)))
    }

    fn contender(&self) -> Contender<'_> {
        Contender {
            method: self.method,
            tasks: vec![self.rows.iter().map(|row| tool_use(row)).collect()],
        }
    }

    fn label(&self) -> String {
        format!("{}{}", self.method, if self.failed() { " (failed)" } else { "" })
    }
}

/// The files that an output links to are left out, since a script needs none of them.
fn tool_use(row: &StepsTrial) -> ToolUse {
    let o200k = |tokens: Option<u64>| {
        (tokens.unwrap_or(0) as f64 / row.tokenizer.per_o200k()).round() as u64
    };
    ToolUse {
        definitions: o200k(row.definitions),
        results: row.calls().map(|call| o200k(call.cost.tokens)).collect(),
    }
}

pub(super) fn document(results: &Results<StepsSettings>, session: ModelledSession) -> Document {
    let (manifest, scenario) = (&results.manifest, &results.manifest.settings.scenario);
    let (ran, skipped): (Vec<&StepsTrial>, Vec<&StepsTrial>) =
        results.counted().into_iter().partition(|row| row.has_result());
    let methods = ran.iter().copied().into_group_map_by(|row| row.method.as_str());
    let mut summaries =
        Vec::from_iter(methods.into_iter().map(|(method, rows)| MethodTrials { method, rows }));
    // To stop early is cheap, so a method that failed comes last whatever it printed.
    summaries.sort_by_key(|it| {
        let cost = it.contender().cost(session, 0);
        (it.failed(), cost.map_or(u64::MAX, |usd| (usd * 1e9) as u64), it.method)
    });
    let is_graded = !scenario.expect.is_empty();
    let is_ranked = |it: &&MethodTrials| is_graded && !it.failed() && it.definitions().is_some();
    let ranked = Vec::from_iter(summaries.iter().filter(is_ranked).map(MethodTrials::contender));

    let mut out = Document::new("agent-bench steps");
    out.paragraph(super::so_far(results, conclusion(&summaries, is_graded)));
    if let Some(reversal) = modelling::what_would_reverse(&ranked, session, "trial") {
        out.paragraph(format!("By modelled cost, {} comes first. {reversal} A model would also need snapshots to find each element, which the script gets only for a tool that takes no selector.", ranked[0].method));
    }
    out.paragraph(scope(&manifest.settings));
    super::completeness(&mut out, results);
    super::recordings::write(&mut out, results);
    if !summaries.is_empty() {
        averages(&mut out, &summaries, is_graded);
        costs(&mut out, &summaries, session);
        out.list(Some(modelling::MARGINS), modelling::margins(&ranked, session));
        if is_graded {
            scatter(&mut out, &summaries);
        }
    }
    let wrong = Vec::from_iter(ran.iter().copied().filter(|it| it.outcome == StepsOutcome::Wrong));
    out.short_list("Failed", super::by_reason(&wrong, "trial"));
    let (invalid, skipped): (Vec<_>, Vec<_>) =
        skipped.into_iter().partition(|row| row.outcome == StepsOutcome::Invalid);
    let line = |row: &&StepsTrial| {
        format!("{}: {}", row.slot(), row.reason.as_deref().unwrap_or_default())
    };
    out.list(Some("Invalid, and not counted"), invalid.iter().map(line).collect());
    out.list(Some("Skipped"), super::by_reason(&skipped, "trial"));
    out.details(|out| {
        if !summaries.is_empty() {
            per_trial(out, &summaries);
            per_step(out, &summaries, &scenario.steps);
        }
        super::methods_used(out, &manifest.methods, &ran);
    });
    out
}

fn scatter(out: &mut Document, summaries: &[MethodTrials]) {
    let point = |summary: &MethodTrials| {
        let share = summary.count(StepsOutcome::Correct) as f64 / summary.rows.len() as f64;
        Some(Point::new(summary.method, summary.mean(ALL_TOKENS)?, share))
    };
    let points = summaries.iter().filter_map(point);
    out.scatter("Tokens per trial, linked files included", "Success", tokens, points);
}

fn conclusion(summaries: &[MethodTrials], is_graded: bool) -> String {
    if summaries.is_empty() {
        return "No trial was run, so nothing was measured.".into();
    }
    let (failed, passed): (Vec<&MethodTrials>, Vec<&MethodTrials>) =
        summaries.iter().partition(|summary| summary.failed());
    let mut text = match (passed.len(), is_graded) {
        (0, _) => "No method got through the scenario in every trial.".to_owned(),
        (count, true) => {
            format!("{} reached the expected state in every trial.", plural(count, "method"))
        }
        (count, false) => format!(
            "Nothing was verified: the scenario has no `expect`, and a tool can report success \
             for a step that did nothing. {} reported no error.",
            plural(count, "method")
        ),
    };
    if let (Some(output), Some(all)) = (range(&passed, TOKENS), range(&passed, ALL_TOKENS)) {
        text += &format!(" A trial printed {output}.");
        if all != output {
            text += &format!(" With the files that the output links to, it came to {all}.");
        }
    }
    for summary in failed {
        let (wrong, all) =
            (summary.count(StepsOutcome::Wrong), plural(summary.rows.len(), "trial"));
        text += &format!(" {} failed {wrong} of {all}, and is not ranked.", summary.method);
    }
    text
}

/// The least and the most of the methods' means, in words.
fn range(summaries: &[&MethodTrials], figure: Figure) -> Option<String> {
    let mut means: Vec<(f64, &str)> =
        summaries.iter().filter_map(|one| Some((one.mean(figure)?, one.method))).collect();
    means.sort_by(|a, b| a.0.total_cmp(&b.0));
    let say =
        |(mean, method): &(f64, &str)| format!("{} tokens with {method}", tokens(Some(*mean)));
    match &means[..] {
        [] => None,
        [only] => Some(say(only)),
        [least, .., most] => Some(format!("between {} and {}", say(least), say(most))),
    }
}

fn scope(settings: &StepsSettings) -> String {
    let scenario = &settings.scenario;
    let mut text = format!(
        "Scenario: {}, in {}. {} of each method, each from a cold start. No model took part. \
         Tokens are {}.",
        scenario.name,
        plural(scenario.steps.len(), "step"),
        plural(settings.trials as usize, "trial"),
        counted_with(settings.tokenizer)
    );
    if !scenario.expect.is_empty() {
        text += &format!(" It expects {}.", scenario.expect.join("; "));
    }
    text
}

fn costs(out: &mut Document, summaries: &[MethodTrials], session: ModelledSession) {
    let table = Table::of(summaries)
        .text("Method", MethodTrials::label)
        .number("Modelled cost", |summary| {
            let at_least = if summary.definitions().is_none() { "≥" } else { "" };
            format!("{at_least}{}", dollars(summary.contender().cost(session, 0)))
        })
        .number("Calls", |summary| tenths(Some(summary.contender().calls())))
        .number("Tokens", |summary| tokens(summary.mean(TOKENS)))
        .number("Definitions", |summary| tokens(summary.definitions()));
    out.section("What a trial would cost", table);
    out.paragraph(format!(
        "{} Definitions is the tokens of an MCP server's tool definitions, or of the skill that comes with a program. Every request carries them.",
        modelling::explanation(session)
    ));
}

fn averages(out: &mut Document, summaries: &[MethodTrials], is_graded: bool) {
    out.heading("Per trial: mean ± sample standard deviation (min to max)");
    let cell = |figure, show| move |summary: &MethodTrials| spread(&summary.values(figure), show);
    let output = Table::of(summaries)
        .text("Method", MethodTrials::label)
        .number("n", |summary| summary.values(TOKENS).len())
        .number("Correct", |summary| match is_graded {
            true => format!("{}/{}", summary.count(StepsOutcome::Correct), summary.rows.len()),
            false => NONE.into(),
        })
        .number("Bytes", cell(BYTES, tokens as Show))
        .number("Tokens", cell(TOKENS, tokens));
    out.table(output);
    let rest = Table::of(summaries)
        .text("Method", MethodTrials::label)
        .number("Linked bytes", cell(LINKED_BYTES, tokens))
        .number("Linked tokens", cell(LINKED_TOKENS, tokens))
        .number("Time", cell(MS, seconds));
    out.table(rest);
    out.paragraph(
        "Bytes and tokens are of stdout and stderr, or of an MCP reply's text. Linked files are \
         the snapshots and log lines that the output points to: they cost an agent only if it \
         reads them. A failed trial is included, with what it printed before it stopped.",
    );
    let bar = |summary: &MethodTrials| {
        let (output, linked) = (summary.mean(TOKENS)?, summary.mean(LINKED_TOKENS)?);
        let caption = format!("{} + {}", tokens(Some(output)), tokens(Some(linked)));
        Some(Bar {
            label: summary.label(),
            segments: vec![output, linked],
            captions: vec![caption],
        })
    };
    let bars = summaries.iter().filter_map(bar).collect();
    out.bars(&["tokens of output", "tokens of linked files"], bars);
}

fn per_trial(out: &mut Document, summaries: &[MethodTrials]) {
    let rows: Vec<&StepsTrial> =
        summaries.iter().flat_map(|summary| summary.rows.clone()).collect();
    let table = Table::of(&rows)
        .text("Method", |row| &row.method)
        .number("Trial", |row| row.trial)
        .text("Outcome", |row| row.outcome.name());
    out.heading("Trials");
    out.table(with_costs(table, |row, figure| figure(&row.cost)));
    let wrong = rows.iter().filter(|row| row.outcome == StepsOutcome::Wrong);
    let faults = wrong.filter_map(|row| Some(format!("{}: {}", row.slot(), row.reason.as_ref()?)));
    out.list(None, faults.collect());
}

fn per_step(out: &mut Document, summaries: &[MethodTrials], steps: &[String]) {
    struct Line<'a> {
        step: String,
        method: &'a str,
        costs: Vec<Cost>,
    }
    let mut lines = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let mut step = shortened(&format!("{}. {step}", index + 1), 40);
        for MethodTrials { method, rows } in summaries {
            let costs = rows.iter().filter_map(|row| {
                row.steps.get(index)?.calls().map(|call| call.cost).reduce(|mut sum, cost| {
                    sum.add(cost);
                    sum
                })
            });
            let costs: Vec<Cost> = costs.collect();
            if !costs.is_empty() {
                lines.push(Line { step: std::mem::take(&mut step), method, costs });
            }
        }
    }
    out.heading("Steps: mean over the trials that reached them");
    let table = Table::of(&lines)
        .text("Step", |line| &line.step)
        .text("Method", |line| line.method)
        .number("n", |line| line.costs.len());
    let figure = |line: &Line, figure: Figure| mean(line.costs.iter().filter_map(figure));
    out.table(with_costs(table, figure));
    for summary in summaries.iter().filter(|one| one.rows.iter().any(|row| row.batch.is_some())) {
        out.paragraph(format!("{} has no figures for the steps in its batch.", summary.method));
    }
}

fn with_costs<T>(
    table: TableBuilder<'_, T>,
    value: impl Fn(&T, Figure) -> Option<f64>,
) -> TableBuilder<'_, T> {
    let columns = [
        ("Bytes", BYTES),
        ("Tokens", TOKENS),
        ("Linked bytes", LINKED_BYTES),
        ("Linked tokens", LINKED_TOKENS),
        ("ms", MS),
    ];
    columns.into_iter().fold(table, |table, (title, figure)| {
        table.number(title, |item| tokens(value(item, figure)))
    })
}
