//! `steps`: the benchmark of forms and clicks.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::progress::Progress;
use super::{Exit, Methods, choice, note, one_or_more, show, stop_on_signal, time_limit};
use crate::bench::folder::{BenchmarkKind, Folder};
use crate::bench::manifest::MethodRecord;
use crate::bench::practice::DEFAULT_SEED;
use crate::bench::steps::row::{StepsOutcome, StepsTrial};
use crate::bench::steps::scenario::Scenario;
use crate::bench::steps::{Manifest, Steps, StepsSettings};
use crate::files::Version;
use crate::methods::{Mode, Registry};
use crate::net::{AllowedHost, Policy};
use crate::report::figures;
use crate::text::Named;
use crate::tokens::Tokenizer;

/// Take a scenario of forms and clicks with each browser tool, and report what the tools printed
#[derive(clap::Args)]
#[command(after_help = include_str!("help/steps.txt"))]
pub(super) struct Args {
    /// A scenario file [default: ten steps on the practice site]
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    #[command(flatten)]
    methods: Methods,
    /// Trials of each method, each from cold
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = one_or_more::<u32>)]
    trials: u32,
    /// The seed of the order of trials and of the practice site
    #[arg(long, value_name = "N", default_value_t = DEFAULT_SEED)]
    seed: u64,
    /// How tokens are counted
    #[arg(long, value_name = "NAME", default_value = "o200k", value_parser = choice::<Tokenizer>())]
    tokenizer: Tokenizer,
    /// The results folder [default: a new one under results/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// A private host that browsers may reach, beside those that the scenario opens
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',')]
    allow_host: Vec<AllowedHost>,
    /// Refuse other public hosts too, as is always done on the practice site
    #[arg(long)]
    allowed_only: bool,
    /// The longest that a step may take
    #[arg(long, value_name = "SECONDS", value_parser = time_limit, default_value = "60")]
    step_timeout: Duration,
}

pub(super) async fn run(args: Args, registry: &Registry) -> Result<Exit> {
    let mut methods = registry.select(Mode::Steps, &args.methods.names)?;
    if methods.is_empty() {
        methods.extend(registry.all(Mode::Steps));
    }
    let scenario = Scenario::load(args.scenario.as_deref())?;
    let folder = args.out.map_or_else(|| Folder::fresh("steps"), Folder::at);
    let _claim = folder.claim()?;
    ensure!(
        folder.kind()?.is_none(),
        "{} already holds a run; choose another --out",
        folder.path().display()
    );

    let settings =
        StepsSettings { seed: args.seed, trials: args.trials, tokenizer: args.tokenizer };
    folder.save_manifest(&Manifest {
        v: Version,
        kind: BenchmarkKind::Steps,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        started: jiff::Timestamp::now(),
        settings,
        methods: MethodRecord::of_all(&methods).await,
        scenario: scenario.record(),
    })?;
    let steps = Steps {
        settings,
        registry,
        scenario: &scenario,
        folder: &folder,
        policy: Policy { allowed: args.allow_host, allowed_only: args.allowed_only },
        step_timeout: args.step_timeout,
        stop: stop_on_signal()?,
    };
    let progress = Progress::new(methods.len() * args.trials as usize);
    let done = steps.execute(&methods, |row| progress.advance(progress_line(row))).await;
    drop(progress);
    let report = crate::report::publish(&folder, &folder);
    done?;
    show(&report?)?;
    note(&format!("Saved in {}", folder.path().display()));
    Ok(if steps.stop.is_cancelled() { Exit::Interrupted } else { Exit::Done })
}

fn progress_line(row: &StepsTrial) -> Option<String> {
    let tokens = figures::tokens(row.cost.tokens.map(|tokens| tokens as f64));
    (row.outcome != StepsOutcome::Skipped).then(|| {
        format!("{}, trial {}: {}, {tokens} tokens", row.method, row.trial, row.outcome.name())
    })
}
