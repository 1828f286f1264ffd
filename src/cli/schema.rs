//! `schema`: the JSON Schemas of the files that users write, and of the rows that we do.

use anyhow::Result;
use schemars::schema_for;

use super::{Exit, print};
use crate::bench::calls::task::CallTask;
use crate::bench::pages::task::PageTask;
use crate::bench::steps;
use crate::bench::trials::setups::file::SetupsFile;
use crate::bench::trials::task::Task;
use base::ledger::LedgerLine;
use results::calls::MeasuredCall;
use results::pages::View;
use results::steps::StepsTrial;
use results::trials::Trial;
use server::methods::custom;

/// Print the JSON Schema of an input file, or of a row of results, the ledger or an export
#[derive(clap::Args)]
#[command(after_help = "Example:\n  agent-bench schema agent-tasks > tasks.schema.json")]
pub(super) struct Args {
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    AgentTasks,
    PageTasks,
    Scenario,
    Config,
    Setups,
    Ledger,
    Trials,
    Views,
    Steps,
    CallTasks,
    Calls,
    Export,
}

pub(super) fn run(args: Args) -> Result<Exit> {
    let schema = match args.format {
        Format::AgentTasks => schema_for!(Vec<Task>),
        Format::PageTasks => schema_for!(Vec<PageTask>),
        Format::Scenario => schema_for!(steps::scenario::ScenarioFile),
        Format::Steps => schema_for!(StepsTrial),
        Format::Config => schema_for!(custom::ConfigFile),
        Format::Setups => schema_for!(SetupsFile),
        Format::Ledger => schema_for!(LedgerLine),
        Format::Trials => schema_for!(Trial),
        Format::CallTasks => schema_for!(Vec<CallTask>),
        Format::Calls => schema_for!(MeasuredCall),
        Format::Export => schema_for!(usage::ExportLine),
        Format::Views => schema_for!(View),
    };
    print(&(serde_json::to_string_pretty(&schema)? + "\n"))?;
    Ok(Exit::Done)
}
