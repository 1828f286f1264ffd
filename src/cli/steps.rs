//! `steps`: the benchmark of forms and clicks.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::benchmark::{self, Common};
use super::{Exit, absolute, choice, gateway, one_or_more, time_limit};
use crate::bench::Destination;
use crate::bench::steps::Steps;
use crate::bench::steps::scenario::Scenario;
use base::text::Named;
use base::tokens::Tokenizer;
use report::figures;
use results::steps::{StepsOutcome, StepsSettings, StepsTrial};
use server::methods::{Mode, Registry};

/// Run a scenario of forms and clicks in each browser tool, and measure its output
#[derive(clap::Args)]
#[command(after_help = include_str!("help/steps.txt"))]
pub(super) struct Args {
    /// A scenario file [default: ten steps on the practice site]
    #[arg(long, value_name = "FILE", value_parser = absolute)]
    scenario: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
    /// Trials per method, each from a cold start [default: 3]
    #[arg(long, value_name = "N",  value_parser = one_or_more::<u32>)]
    trials: Option<u32>,
    /// Tokenizer to count with [default: o200k]
    #[arg(long, value_name = "NAME",  value_parser = choice::<Tokenizer>())]
    tokenizer: Option<Tokenizer>,
    /// Block every host, even a public one, that no step opens and --allow-host does not name;
    /// always on for the practice site
    #[arg(long)]
    allowed_only: bool,
    /// Time limit per step [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = time_limit)]
    step_timeout: Option<Duration>,
}

pub(super) async fn run(args: Args, registry: &Registry) -> Result<Exit> {
    let destination = Destination::open(args.common.request(), "steps")?;
    destination.refuse_redo("")?;
    let mut methods = registry.select(Mode::Steps, &destination.method_names())?;
    if methods.is_empty() {
        methods.extend(registry.all(Mode::Steps));
    }
    let base: StepsSettings = destination.earlier_settings().unwrap_or_default();
    let scenario_file = args.scenario.or(base.scenario_file);
    let mut scenario = Scenario::load(scenario_file.as_deref())?;
    let mut options = args.common.gateway_options(registry, &destination)?;
    options.secrets = scenario.hide_passwords()?;
    let gateway = gateway::open(options)?;
    let settings = StepsSettings {
        trials: args.trials.unwrap_or(base.trials),
        tokenizer: args.tokenizer.unwrap_or(base.tokenizer),
        scenario: scenario.record(),
        scenario_file,
        allowed_only: args.allowed_only || base.allowed_only,
        step_timeout_s: args.step_timeout.map_or(base.step_timeout_s, |time| time.as_secs_f64()),
    };

    let steps = Steps { settings: &settings, scenario: &scenario, seed: destination.seed() };
    let manifest = destination.manifest(settings.clone(), &methods, Vec::new(), &gateway).await?;
    let output = benchmark::Output { progress_line, printing: args.common.printing };
    let plan = destination.claim(manifest)?;
    benchmark::execute(&steps, &plan, &methods, registry, gateway, output).await
}

fn progress_line(row: &StepsTrial) -> Option<String> {
    let tokens = figures::tokens(row.cost.tokens.map(|tokens| tokens as f64));
    (row.outcome != StepsOutcome::Skipped).then(|| {
        format!("{}, trial {}: {}, {tokens} tokens", row.method, row.trial, row.outcome.name())
    })
}
