//! What the benchmarks have in common: some flags, and all that follows the plan.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::gateway::{GatewayFlags, warn_of_unused_logins};
use super::progress::Progress;
use super::{Exit, Methods, Printing, note, stop_on_signal};
use crate::bench::{Benchmark, Destination, Halt, Plan, Request, Runner};
use net::{AllowedHost, Gateway, GatewayOptions};
use report::{Modelling, Report};
use results::{Settings, Shard};
use server::methods::{Registry, Spec};

#[derive(clap::Args)]
pub(super) struct Common {
    #[command(flatten)]
    pub methods: Methods,
    /// The results folder [default: a new one under results/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Seed for all random choices, and for the practice site's generated content [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Let tools reach this private host, in addition to the hosts that the tasks name
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',')]
    allow_host: Vec<AllowedHost>,
    /// Do not let the reader use Chromium for pages that need JavaScript
    #[arg(long)]
    no_render: bool,
    #[command(flatten)]
    gateway: GatewayFlags,
    /// Split the trials into N shards and run only shard I (1 to N); `report` merges shards
    #[arg(long, value_name = "I/N", help_heading = "Scale")]
    shard: Option<Shard>,
    /// Resume the run in --out, or else the latest run, skipping finished trials
    #[arg(long, help_heading = "Scale")]
    pub resume: bool,
    #[command(flatten)]
    pub printing: Printing,
}

/// What a benchmark shows while it runs, and afterwards.
pub(super) struct Output<R> {
    pub progress_line: fn(&R) -> Option<String>,
    pub printing: Printing,
}

impl Common {
    pub(super) fn request(&self) -> Request {
        Request {
            out: self.out.clone(),
            resume: self.resume,
            methods: self.methods.names.clone(),
            seed: self.seed,
            shard: self.shard,
            no_render: self.no_render,
            allow_hosts: self.allow_host.iter().map(ToString::to_string).collect(),
        }
    }

    pub(super) fn gateway_options<S: Settings>(
        &self,
        registry: &Registry,
        destination: &Destination<S>,
    ) -> Result<GatewayOptions> {
        let mut options = self.gateway.options(registry)?;
        destination.keep_earlier_recording(&mut options);
        Ok(options)
    }
}

/// Runs a plan with a line of progress for each row, then saves and prints the report.
pub(super) async fn execute<B: Benchmark>(
    benchmark: &B,
    plan: &Plan<B::Settings>,
    methods: &[&Spec],
    registry: &Registry,
    gateway: Arc<Gateway>,
    Output { progress_line, printing }: Output<B::Row>,
) -> Result<Exit> {
    warn_of_unused_logins(&gateway, &plan.results.manifest.tasks);
    let runner = Runner::new(plan, registry, gateway, stop_on_signal()?)?;
    let progress = Progress::new(plan.slots().len());
    let advance = |row: &B::Row| progress.advance(progress_line(row));
    let halt = runner.execute(benchmark, plan, methods, advance).await?;
    drop(progress);

    let modelling = Modelling { prices: super::prices, model: None, context: None };
    let measured = match report::publish(&plan.folder, &plan.folder, &modelling) {
        // The reason why the run stopped may be why the report cannot be written either.
        Err(error) if matches!(halt, Some(Halt::Fatal(_))) => {
            tracing::warn!("{error:#}");
            Ok(Exit::Done)
        }
        Err(error) => return Err(error),
        Ok(Report { document, measured, regressed }) => {
            printing.show(document)?;
            measured.map(|()| if regressed { Exit::Regressed } else { Exit::Done })
        }
    };
    let folder = plan.folder.path().display();
    note(&format!("Saved in {folder}. Its report.html and report.md have every row."));
    match halt {
        None => measured,
        Some(Halt::Stopped) => Ok(Exit::Interrupted),
        Some(Halt::CapReached) => {
            note(
                "The spending cap ended the run early; to continue, use --resume with a higher \
                 --max-cost.",
            );
            Ok(Exit::CapReached)
        }
        Some(Halt::Fatal(reason)) => bail!("the run was stopped: {reason}"),
    }
}
