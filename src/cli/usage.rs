//! `usage`: what each tool cost in the sessions on this machine.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::{Exit, prices, print, show};
use crate::meter::ledger;
use crate::report;
use crate::server::session_usage::Caller;
use crate::sessions::{Arguments, FORMATS, default_folders};
use crate::usage::Query;

/// Show what each tool cost in your Claude Code and Codex sessions
#[derive(clap::Args)]
#[command(after_help = include_str!("help/usage.txt"))]
pub(super) struct Args {
    /// Session files, or folders to search [default: those of both programs]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only the session whose id begins so
    #[arg(long, value_name = "ID", conflicts_with = "latest")]
    session: Option<String>,
    /// Only the session that was written last
    #[arg(long)]
    latest: bool,
    /// Only sessions in this folder or below it, or with this text in their folder's path
    #[arg(long, value_name = "DIR")]
    project: Option<String>,
    /// Only this program's sessions
    #[arg(long, value_parser = FORMATS.map(|format| format.agent()))]
    agent: Option<String>,
    /// Only requests on this day or later, in local time
    #[arg(long, value_name = "YYYY-MM-DD")]
    since: Option<Date>,
    /// Only requests on this day or earlier
    #[arg(long, value_name = "YYYY-MM-DD")]
    until: Option<Date>,
    /// Count benchmark trials too
    #[arg(long)]
    trials: bool,
    /// Join this ledger's calls, as well as the default ledger's
    #[arg(long, value_name = "FILE")]
    ledger: Vec<PathBuf>,
    /// How many single calls and sessions to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Show each call's whole arguments, which may hold passwords and keys
    #[arg(long)]
    full_arguments: bool,
    /// Print one JSON object
    #[arg(long, group = "form")]
    json: bool,
    /// Add each session's requests to the JSON, with what joined the prompt in each
    #[arg(long, requires = "json")]
    timeline: bool,
    /// Print the tools and the other parts as CSV
    #[arg(long, group = "form")]
    csv: bool,
    /// Also write the report, with charts, to this HTML file
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "report.html")]
    html: Option<PathBuf>,
    /// Read Claude Code's status-line JSON on stdin, and print one line for that session
    #[arg(long, exclusive = true)]
    status_line: bool,
}

pub(super) fn run(args: Args) -> Result<Exit> {
    if args.status_line {
        // An error here would be shown on every keystroke, or not at all.
        let line = status_line().inspect_err(|error| tracing::debug!("{error:#}"));
        let _ = print(&format!("{}\n", line.as_deref().unwrap_or("no figures yet")));
        return Ok(Exit::Done);
    }
    let summary = args.query()?.summary(&prices()?)?;
    if summary.sessions.is_empty()
        && let Some(id) = args.session
    {
        bail!("no session whose id begins with `{id}` has requests that pass the filters");
    }
    if let Some(file) = &args.html {
        let mut document = report::usage::document(&summary, args.top);
        report::usage::illustrate(&summary, args.top, &mut document);
        crate::sys::replace_private(
            &std::path::absolute(file)?,
            report::html::render(&document)?.as_bytes(),
        )?;
    }
    if args.json {
        print(&(serde_json::to_string(&summary)? + "\n"))?;
    } else if args.csv {
        print(&report::csv::render(&report::usage::table(&summary)))?;
        report::usage::notes(&summary).iter().for_each(|note| super::note(note));
    } else {
        show(&report::usage::document(&summary, args.top))?;
    }
    Ok(Exit::Done)
}

impl Args {
    fn query(&self) -> Result<Query> {
        ensure!(
            self.since.zip(self.until).is_none_or(|(since, until)| since <= until),
            "--since is after --until"
        );
        let paths = if self.paths.is_empty() { default_folders()? } else { self.paths.clone() };
        let default_ledger = ledger::default_path().ok().filter(|path| path.exists());
        Ok(Query {
            paths,
            ledgers: default_ledger.into_iter().chain(self.ledger.clone()).collect(),
            session: self.session.clone(),
            latest: self.latest,
            project: self.project.as_deref().map(project),
            agent: self.agent.clone(),
            since: self.since.map(midnight).transpose()?,
            before: self.until.map(|day| midnight(day.tomorrow()?)).transpose()?,
            trials: self.trials,
            top: self.top,
            timelines: self.timeline || self.html.is_some(),
            arguments: if self.full_arguments { Arguments::Whole } else { Arguments::Harmless },
        })
    }
}

/// A folder that exists is meant as that folder, and anything else as text.
fn project(given: &str) -> String {
    Path::new(given).canonicalize().map_or(given.into(), |folder| folder.display().to_string())
}

fn midnight(day: Date) -> Result<Timestamp> {
    Ok(day.to_zoned_datetime(TimeZone::system())?.timestamp())
}

fn status_line() -> Result<String> {
    #[derive(Deserialize)]
    struct Status {
        transcript_path: PathBuf,
    }
    let status = Status::deserialize(&mut serde_json::Deserializer::from_reader(std::io::stdin()))?;
    ensure!(status.transcript_path.is_file(), "the session has no transcript yet");
    let query = Query { paths: vec![status.transcript_path], trials: true, ..Query::default() };
    Ok(report::usage::status_line(&query.summary(&prices()?)?))
}

/// The figures so far of the running session that made a call, in a few lines for its model.
pub(super) fn running_figures(caller: &Caller) -> Result<String> {
    let paths = crate::usage::running::files(&caller.call, caller.thread.as_deref())?;
    let query = Query { paths, trials: true, top: 3, ..Query::default() };
    Ok(report::usage::brief(&query.summary(&prices()?)?))
}
