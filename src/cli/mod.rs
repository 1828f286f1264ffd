//! The command line. A file per subcommand: parse, call the library, print.

mod attach;
mod benchmark;
mod calls;
mod compare;
mod count;
mod doctor;
mod gateway;
mod pages;
mod progress;
mod ranker;
mod remote;
mod report;
mod run;
mod schema;
mod serve;
mod site;
mod steps;
mod times;
mod usage;
mod wrap;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::{PossibleValue, PossibleValuesParser, Resettable, TypedValueParser};
use clap::{CommandFactory, Parser, Subcommand};
use strum::{EnumMessage, VariantArray};
use tokio_util::sync::CancellationToken;

use ::report::document::Document;
use ::usage::accounting::Prices;
use base::files;
use base::text::{Named, inert};
use results::LONGEST_SECONDS;
use server::methods::{DEFAULT_METHOD, Mode, Registry, Spec, custom};

#[derive(Parser)]
#[command(about, version, after_help = include_str!("help/main.txt"))]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// TOML file with your own methods and settings [default: ~/.agent-bench/agent-bench.toml]
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "AGENT_BENCH_CONFIG",
        display_order = 100
    )]
    config: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Pages(pages::Args),
    Steps(steps::Args),
    Calls(calls::Args),
    Report(report::Args),
    Compare(compare::Args),
    Usage(usage::Args),
    Attach(attach::Args),
    Serve(serve::Args),
    Count(count::Args),
    Wrap(wrap::Args),
    Site(site::Args),
    Ranker(ranker::Args),
    Doctor(doctor::Args),
    Schema(schema::Args),
    /// Print a shell completion script
    #[command(
        after_help = "Example:\n  agent-bench completions bash > ~/.local/share/bash-completion/completions/agent-bench"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// Its name, if it is of no use without starting other programs.
    fn that_runs_other_programs(&self) -> Option<&'static str> {
        match self {
            Command::Run(_) => Some("run"),
            Command::Pages(_) => Some("pages"),
            Command::Steps(_) => Some("steps"),
            Command::Calls(_) => Some("calls"),
            Command::Wrap(_) => Some("wrap"),
            Command::Attach(args) if args.wraps() => Some("attach --wrap"),
            _ => None,
        }
    }
}

/// Every exit code but clap's 2 for a bad command line. `help/main.txt` tells them to users.
#[derive(Debug, Clone, Copy)]
enum Exit {
    Done,
    Failed,
    CapReached,
    Regressed,
    Interrupted,
    /// The status of a wrapped server.
    Passed(u8),
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Done => 0,
            Exit::Failed => 1,
            Exit::CapReached => 3,
            Exit::Regressed => 4,
            Exit::Interrupted => 130,
            Exit::Passed(code) => code,
        })
    }
}

pub(crate) fn main() -> ExitCode {
    let cli = Cli::parse();
    log_to_stderr();
    let exit = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let exit = runtime.block_on(dispatch(cli));
        // A pending read of stdin would keep an orderly shutdown waiting for ever.
        runtime.shutdown_background();
        exit
    });
    let exit = exit.unwrap_or_else(|error| {
        note(&format!("error: {error:#}"));
        Exit::Failed
    });
    exit.into()
}

async fn dispatch(Cli { command, config }: Cli) -> Result<Exit> {
    if let Some(name) = command.that_runs_other_programs() {
        sys::require_unix(&format!("`agent-bench {name}`"))?;
    }
    let registry = || registry(config.as_deref());
    match command {
        Command::Run(args) => run::run(args, &registry()?).await,
        Command::Pages(args) => pages::run(args, &registry()?).await,
        Command::Compare(args) => compare::run(args),
        Command::Steps(args) => steps::run(args, &registry()?).await,
        Command::Calls(args) => calls::run(args).await,
        Command::Report(args) => report::run(args),
        Command::Serve(args) => serve::run(args, &registry()?).await,
        Command::Count(args) => count::run(args).await,
        Command::Wrap(args) => wrap::run(args).await,
        Command::Usage(args) => usage::run(args, config.as_deref()).await,
        Command::Attach(args) => attach::run(args, registry),
        Command::Site(args) => site::run(args).await,
        Command::Ranker(args) => ranker::run(args).await,
        Command::Doctor(args) => doctor::run(args, &registry()?).await,
        Command::Schema(args) => schema::run(args),
        Command::Completions { shell } => {
            let (mut script, name) = (Vec::new(), base::NAME);
            clap_complete::generate(shell, &mut Cli::command(), name, &mut script);
            print(&String::from_utf8(script)?).map(|()| Exit::Done)
        }
    }
}

/// Our own warnings, or with `AGENT_BENCH_LOG=debug` our own details. Never those of our crates,
/// which log whole messages.
fn log_to_stderr() {
    use tracing_subscriber::prelude::*;
    let level = std::env::var("AGENT_BENCH_LOG").ok().and_then(|level| level.parse().ok());
    let ours = tracing_subscriber::filter::Targets::new()
        .with_target("agent_bench", level.unwrap_or(tracing::Level::WARN));
    let lines = tracing_subscriber::fmt::layer()
        .without_time()
        .with_target(false)
        .with_writer(std::io::stderr);
    tracing_subscriber::registry().with(lines).with(ours).init();
}

/// The one that was named, or else the one in our own folder, if it is there.
fn config_file(named: Option<&Path>) -> Option<PathBuf> {
    let own = || Some(files::home().ok()?.join(custom::FILE_NAME)).filter(|path| path.exists());
    named.map(Path::to_owned).or_else(own)
}

/// The built-in methods, with those of the named file or else of the one in our own folder. A file
/// that merely lies in the working folder is never read: it may have come with a repository, and
/// it can run commands.
fn registry(named: Option<&Path>) -> Result<Registry> {
    let (name, config) = (custom::FILE_NAME, config_file(named));
    if let Ok(here) = Path::new(name).canonicalize()
        && config.as_ref().and_then(|path| path.canonicalize().ok()) != Some(here)
    {
        tracing::warn!(
            "ignoring ./{name}, since it can run commands; to use it, pass --config {name}"
        );
    }
    config.iter().try_fold(crate::skills::registry(), |registry, path| registry.with_config(path))
}

/// The built-in prices, under the user's own.
fn prices() -> Result<Prices> {
    let path = files::home()?.join("prices.toml");
    let own = files::read_if_present(&path)?;
    Prices::built_in().with_own(&own).with_context(|| format!("cannot read {}", path.display()))
}

/// Writes data to stdout.
fn print(text: &str) -> Result<()> {
    std::io::stdout().write_all(text.as_bytes()).map_err(Into::into).or_else(unless_broken_pipe)
}

/// A reader that has had enough, such as `head`, is no error.
fn unless_broken_pipe(error: anyhow::Error) -> Result<()> {
    let cause = match error.downcast_ref::<csv::Error>().map(csv::Error::kind) {
        Some(csv::ErrorKind::Io(cause)) => Some(cause),
        _ => error.downcast_ref(),
    };
    if cause.is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe) {
        Ok(())
    } else {
        Err(error)
    }
}

fn show(document: &Document) -> Result<()> {
    print(&::report::terminal::render(document))
}

/// Writes a line for a person to stderr.
fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", inert(text));
}

fn stop_on_signal() -> Result<CancellationToken> {
    let (stop, signal) = (CancellationToken::new(), sys::termination()?);
    let trigger = stop.clone();
    tokio::spawn(async move {
        signal.await;
        trigger.cancel();
    });
    Ok(stop)
}

/// Parses one of an enum's variants by name. Their doc comments are their help.
fn choice<T: Choice>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices::<T>())
        .map(|name| chosen(&name).expect("clap has checked it"))
}

fn choices<T: Choice>() -> impl Iterator<Item = PossibleValue> {
    T::VARIANTS.iter().map(|one| {
        PossibleValue::new(one.name())
            .help(Resettable::from(one.get_documentation().map(Into::into)))
    })
}

fn chosen<T: Choice>(name: &str) -> Option<T> {
    T::VARIANTS.iter().copied().find(|one| one.name().eq_ignore_ascii_case(name))
}

trait Choice: VariantArray + EnumMessage + Named + Copy + Send + Sync {}
impl<T: VariantArray + EnumMessage + Named + Copy + Send + Sync> Choice for T {}

/// For a path that `run.json` keeps, since a run may be resumed from another folder.
fn absolute(text: &str) -> std::io::Result<PathBuf> {
    std::path::absolute(text)
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds =
        text.trim_end_matches('s').parse().ok().filter(|seconds| *seconds <= LONGEST_SECONDS);
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or_else(|| "expected a number of seconds".into())
}

fn time_limit(text: &str) -> Result<Duration, &'static str> {
    seconds(text).ok().filter(|time| !time.is_zero()).ok_or("expected a number of seconds above 0")
}

fn token_count(text: &str) -> Result<u64, &'static str> {
    if text == "0" { Ok(0) } else { ::usage::accounting::parse_tokens(text) }
}

fn one_or_more<N: std::str::FromStr + From<u8> + Ord>(text: &str) -> Result<N, &'static str> {
    text.parse().ok().filter(|number| *number >= N::from(1)).ok_or("expected a whole number from 1")
}

/// How much of a report goes to the terminal.
#[derive(clap::Args, Clone, Copy)]
struct Printing {
    /// Print the full report, as in report.md, with a row for each trial
    #[arg(long)]
    details: bool,
}

impl Printing {
    fn show(self, document: Document) -> Result<()> {
        show(&if self.details { document.unfolded() } else { document })
    }
}

/// `--method`, which every subcommand spells the same way.
#[derive(clap::Args)]
struct Methods {
    /// Methods (web-reading tools) to use, comma-separated or repeated; `doctor` lists them
    #[arg(long = "method", alias = "tools", value_name = "M", value_delimiter = ',')]
    names: Vec<String>,
}

impl Methods {
    /// The methods for a server to offer.
    fn to_serve<'a>(&self, registry: &'a Registry) -> Result<Vec<&'a Spec>> {
        let mut specs = registry.select(Mode::Serve, &self.names)?;
        if specs.is_empty() {
            specs = registry.select(Mode::Serve, &[DEFAULT_METHOD])?;
        }
        Ok(specs)
    }
}

fn warn_if_missing(specs: &[&Spec]) {
    for missing in specs.iter().filter_map(|spec| spec.installed().err()) {
        tracing::warn!("{missing}");
    }
}
