//! `report`: saved results, drawn again, merged or exported.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::{Exit, Printing, note, token_count};
use base::text::plural;
use report::{Modelling, Report, export, publish};
use results::{BenchmarkKind, Folder, merge};

/// Regenerate a report from saved results, merge shards, or export the results
#[derive(clap::Args)]
#[command(after_help = include_str!("help/report.txt"))]
pub(super) struct Args {
    /// Results folders [default: the latest under results/]
    #[arg(value_name = "DIR")]
    dirs: Vec<PathBuf>,
    /// Write to this folder, leaving the input folders unchanged; several runs are merged into one
    /// complete results folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the result rows as CSV instead of the report
    #[arg(long)]
    csv: bool,
    /// Also write each trial as an ATIF trajectory, under atif/
    #[arg(long)]
    atif: bool,
    /// Context size to assume when modelling a scripted run's cost [default: the run's own]
    #[arg(long, value_name = "TOKENS", value_parser = token_count)]
    context: Option<u64>,
    /// Use this model's prices for a scripted run's cost [default: the run's own]
    #[arg(long, value_name = "ID")]
    model: Option<String>,
    #[command(flatten)]
    printing: Printing,
}

pub(super) fn run(args: Args) -> Result<Exit> {
    let mut folders: Vec<Folder> = args.dirs.into_iter().map(Folder::at).collect();
    if folders.is_empty() {
        folders.push(Folder::latest(None)?);
    }
    let kinds = folders.iter().map(Folder::required_kind).collect::<Result<Vec<_>>>()?;
    let is_modelled = matches!(kinds[0], BenchmarkKind::Run | BenchmarkKind::Steps);
    if !is_modelled && (args.context.is_some() || args.model.is_some()) {
        note(
            "--context and --model change nothing here: only the results of `run` and `steps` have a modelled cost.",
        );
    }
    let out = args.out.map(Folder::at).filter(|out| folders.len() > 1 || !out.is(&folders[0]));
    let _claim = out.as_ref().map(Folder::claim).transpose()?;
    let (source, out) = match (&folders[..], &out) {
        ([folder], None) => (folder, folder),
        (_, None) => bail!("merging several folders needs --out DIR"),
        // One folder of `pages` or `steps` can hold a great many saved pages, which stay where they are.
        ([folder], Some(out)) if kinds[0] != BenchmarkKind::Run => (folder, out),
        (_, Some(out)) => {
            merge(&folders, out)?;
            (out, out)
        }
    };
    let modelling = Modelling { prices: super::prices, model: args.model, context: args.context };
    let Report { document, measured, .. } = publish(source, out, &modelling)?;
    if args.csv {
        export::csv(source, std::io::stdout().lock()).or_else(super::unless_broken_pipe)?;
    } else {
        args.printing.show(document)?;
    }
    if args.atif {
        let trials = plural(export::atif(source, out)?, "trial");
        note(&format!("Wrote {trials} to {}", out.path().join("atif").display()));
    }
    measured.map(|()| Exit::Done)
}
