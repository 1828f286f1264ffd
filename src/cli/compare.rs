//! `compare`: a regression gate between two results folders.

use std::path::PathBuf;

use anyhow::Result;

use super::{Exit, show};
use report::compare::{self, Thresholds};
use results::Folder;

/// Show what changed between two results folders, and exit 4 on a regression
#[derive(clap::Args)]
#[command(after_help = "Example:\n  agent-bench compare results/main results/branch --threshold 5")]
pub(super) struct Args {
    /// The baseline results folder
    a: PathBuf,
    /// The results folder to check against the baseline
    b: PathBuf,
    /// A rise in tokens of more than this percentage is a regression
    #[arg(long, value_name = "PERCENT", default_value = "10", value_parser = share)]
    threshold: f64,
    /// A drop in a page's coverage of more than this many percentage points is a regression
    #[arg(long, value_name = "POINTS", default_value = "5", value_parser = share)]
    coverage_threshold: f64,
    /// Allow comparing runs of different agents, although each adds its own prompt to the tokens
    #[arg(long)]
    across_agents: bool,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok().filter(|percent: &f64| *percent >= 0.0);
    percent.map(|percent| percent / 100.0).ok_or("expected a percentage, such as 10")
}

pub(super) fn run(args: Args) -> Result<Exit> {
    let thresholds = Thresholds {
        tokens: args.threshold,
        coverage: args.coverage_threshold,
        across_agents: args.across_agents,
    };
    let (document, regressed) =
        compare::document([&Folder::at(args.a), &Folder::at(args.b)], &thresholds)?;
    show(&document)?;
    Ok(if regressed { Exit::Regressed } else { Exit::Done })
}
