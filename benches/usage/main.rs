//! `usage`, attribution included: beside `ccusage claude daily --offline` from PATH, and as a session
//! or the ledger grows tenfold.
//!
//! `cargo bench --bench usage -- MEGABYTES` sets the size of the generated transcripts, 500 by
//! default. With `-- FOLDER`, the two programs read the `projects` in that folder instead.
//! `-- history`, `-- status` and `-- team` measure those.

mod history;
mod homes;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use homes::{Results, Shape};

const ROUNDS: usize = 5;
/// The first argument of the copy of this program that measures one run, since the system gives
/// peak memory only over all of a process's children.
const MEASURE: &str = "--measure";
const BINARY: &str = env!("CARGO_BIN_EXE_agent-bench");
const OURS: &[&str] = &[BINARY, "usage", "--no-history", "--json"];
const WITH_HISTORY: &[&str] = &[BINARY, "usage", "--json"];
const THEIRS: &[&str] = &["ccusage", "claude", "daily", "--offline", "--json"];
const WITH_HTML: &[&str] = &[BINARY, "usage", "--no-history", "--json", "--html"];

#[derive(Serialize, Deserialize)]
struct Run {
    seconds: f64,
    cpu_seconds: f64,
    megabytes: f64,
    /// The total that the program printed.
    tokens: Option<u64>,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments.first().is_some_and(|first| first == MEASURE) {
        return measure(&arguments[1..]);
    }
    if let Some(folder) = arguments.iter().map(Path::new).find(|path| path.is_dir()) {
        return real_sessions(folder);
    }
    println!("Medians of {ROUNDS} runs");
    match arguments.first().map(String::as_str) {
        Some("history") => return history::many_files(),
        Some("status") => return history::status_line(),
        Some("team") => return history::team(),
        _ => {}
    }
    generated_sessions(arguments.iter().find_map(|word| word.parse().ok()).unwrap_or(500))?;
    long_session()?;
    long_ledger()
}

fn real_sessions(folder: &Path) -> Result<()> {
    let home = tempfile::tempdir()?;
    std::os::unix::fs::symlink(folder.canonicalize()?, home.path().join(".claude"))?;
    let [theirs, ours] = against_ccusage(OURS, home.path())?;
    println!("tokens: {:?} by ccusage, {:?} by usage", theirs.tokens, ours.tokens);
    println!("\nA second look, with the history");
    run(WITH_HISTORY, home.path())?;
    let [_, again] = against_ccusage(WITH_HISTORY, home.path())?;
    ensure!(again.tokens == ours.tokens, "the totals differ");
    history::print_size(home.path())
}

fn generated_sessions(megabytes: u64) -> Result<()> {
    for results in [Results::Long, Results::Short] {
        let small = homes::sessions(megabytes / 10, Shape::usual(results))?;
        let large = homes::sessions(megabytes, Shape::usual(results))?;
        println!("\n{megabytes} MB of sessions; results: {results:?}");
        let [theirs, ours] = against_ccusage(OURS, large.path())?;
        ensure!(ours.tokens.is_some() && ours.tokens == theirs.tokens, "the totals differ");
        race([("a tenth of them", OURS, small.path()), ("all", OURS, large.path())])?;
    }
    Ok(())
}

/// Races the reports for people, and then the JSON, whose runs it gives.
fn against_ccusage(json: &[&str], home: &Path) -> Result<[Run; 2]> {
    let [theirs, ours] = [THEIRS, json].map(|command| &command[..command.len() - 1]);
    race([("ccusage", theirs, home), ("usage", ours, home)])?;
    race([("ccusage --json", THEIRS, home), ("usage --json", json, home)])
}

fn long_session() -> Result<()> {
    let (short, long) = (homes::shrinking_session(2000, 0)?, homes::shrinking_session(20_000, 0)?);
    println!("\nA session whose prompt keeps shrinking, with --html");
    race([("2,000 requests", WITH_HTML, short.path()), ("20,000", WITH_HTML, long.path())])?;
    let megabytes =
        |home: &Path| anyhow::Ok(home.join("report.html").metadata()?.len() as f64 / 1e6);
    println!("{:.1} and {:.1} MB of HTML", megabytes(short.path())?, megabytes(long.path())?);
    Ok(())
}

fn long_ledger() -> Result<()> {
    let (short, long) = (homes::shrinking_session(20, 10)?, homes::shrinking_session(20, 100)?);
    println!("\nA session of 20 requests");
    race([("a 10 MB ledger", OURS, short.path()), ("100 MB", OURS, long.path())])?;
    Ok(())
}

/// Runs two commands in turns, each in its home, and prints their medians and how they compare.
fn race(sides: [(&str, &[&str], &Path); 2]) -> Result<[Run; 2]> {
    let mut runs: [Vec<Run>; 2] = Default::default();
    for _ in 0..ROUNDS {
        for (runs, (_, command, home)) in runs.iter_mut().zip(sides) {
            runs.push(run(command, home)?);
        }
    }
    let runs = runs.map(median);
    sides.iter().zip(&runs).for_each(|((name, ..), run)| run.print(name));
    let [first, second] = &runs;
    let (time, cpu) = (second.seconds / first.seconds, second.cpu_seconds / first.cpu_seconds);
    println!("{:16}{time:7.2} x{cpu:7.2} x{:13.2} x", "", second.megabytes / first.megabytes);
    Ok(runs)
}

impl Run {
    fn print(&self, name: &str) {
        let Self { seconds, cpu_seconds, megabytes, .. } = self;
        println!("{name:16}{seconds:7.3} s{cpu_seconds:7.3} s of CPU{megabytes:6.0} MB at peak");
    }
}

fn median(runs: Vec<Run>) -> Run {
    let of = |figure: fn(&Run) -> f64| {
        let mut figures: Vec<f64> = runs.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    };
    Run {
        seconds: of(|r| r.seconds),
        cpu_seconds: of(|r| r.cpu_seconds),
        megabytes: of(|r| r.megabytes),
        ..runs[0]
    }
}

fn run(command: &[&str], home: &Path) -> Result<Run> {
    let mut measurer = Command::new(std::env::current_exe()?);
    measurer.arg(MEASURE).args(command).current_dir(home).env_clear().env("HOME", home);
    let output = measurer.env("PATH", std::env::var_os("PATH").unwrap_or_default()).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn measure(command: &[String]) -> Result<()> {
    let started = Instant::now();
    let output = Command::new(&command[0]).args(&command[1..]).output();
    let seconds = started.elapsed().as_secs_f64();
    let output = output.with_context(|| format!("cannot run {}", command[0]))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let used = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let times = [used.user_time(), used.system_time()];
    let unit = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
    let run = Run {
        seconds,
        cpu_seconds: times
            .iter()
            .map(|time| time.tv_sec() as f64 + time.tv_usec() as f64 / 1e6)
            .sum(),
        megabytes: used.max_rss() as f64 * unit / 1e6,
        tokens: report["billed"].as_u64().or(report["totals"]["totalTokens"].as_u64()),
    };
    Ok(serde_json::to_writer(std::io::stdout(), &run)?)
}
