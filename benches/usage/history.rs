//! What the history saves, and what a team's exports take.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use walkdir::WalkDir;

use super::homes::{self, Results, Shape};
use super::{BINARY, ROUNDS, WITH_HISTORY, median, run};

/// 5 GB in about 20,000 files, of three months.
pub(super) fn many_files() -> Result<()> {
    let shape = Shape { requests: 5..54, days: 90, ..Shape::usual(Results::Short) };
    let home = homes::sessions(5000, shape)?;
    let first = run(WITH_HISTORY, home.path())?;
    first.print("a first look");
    for flags in ["", "--latest", "--since 7d", "--latest --html", "--since 7d --html", "--html"] {
        let command = Vec::from_iter([BINARY, "usage"].into_iter().chain(flags.split_whitespace()));
        let later = median((0..ROUNDS).map(|_| run(&command, home.path())).collect::<Result<_>>()?);
        later.print(&format!("{:.3} x  {flags:18}", later.seconds / first.seconds));
    }
    print_size(home.path())
}

pub(super) fn print_size(home: &Path) -> Result<()> {
    let (count, sessions) = files_in(&home.join(".claude"));
    let (_, history) = files_in(&home.join(".agent-bench"));
    println!(
        "{history:.1} MB of history for {sessions:.0} MB in {count} files: {:.3} x",
        history / sessions
    );
    Ok(())
}

/// How many, and their megabytes.
fn files_in(folder: &Path) -> (usize, f64) {
    let entries = WalkDir::new(folder).follow_links(true).into_iter().flatten();
    let sizes = Vec::from_iter(
        entries.flat_map(|it| it.metadata()).filter(|it| it.is_file()).map(|it| it.len()),
    );
    (sizes.len(), sizes.iter().sum::<u64>() as f64 / 1e6)
}

/// A session of 500 MB gains its last rows one by one, and the line is drawn after each.
pub(super) fn status_line() -> Result<()> {
    const REFRESHES: usize = 600;
    let home =
        homes::sessions(1, Shape { requests: 59_000..59_001, ..Shape::usual(Results::Short) })?;
    let files = WalkDir::new(home.path()).into_iter().flatten();
    let path = files.last().context("there is no session")?.into_path();
    let text = std::fs::read_to_string(&path)?;
    let rows = Vec::from_iter(text.split_inclusive('\n'));
    let (start, rest) = rows.split_at(rows.len() - REFRESHES);
    std::fs::write(&path, start.concat())?;

    let draw = |flags: &[&str]| {
        let (started, mut command) = (Instant::now(), Command::new(BINARY));
        command.args(["usage", "--status-line"]).args(flags).env_clear().env("HOME", home.path());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        write!(child.stdin.take().context("no stdin")?, "{}", json!({"transcript_path": path}))?;
        anyhow::Ok((child.wait_with_output()?.stdout, started.elapsed().as_secs_f64()))
    };
    println!("{} MB; the first line took {:.3} s", text.len() / 1_000_000, draw(&[])?.1);
    let (mut file, mut with, mut without) =
        (std::fs::File::options().append(true).open(&path)?, Vec::new(), Vec::new());
    for (index, row) in rest.iter().enumerate() {
        file.write_all(row.as_bytes())?;
        let (line, seconds) = draw(&[])?;
        with.push(seconds);
        if index % 60 == 59 {
            let (full, seconds) = draw(&["--no-history"])?;
            ensure!(line == full, "the lines differ");
            without.push(seconds);
        }
    }
    for (name, mut times) in [("--no-history", without), ("a refresh", with)] {
        times.sort_by(f64::total_cmp);
        let (mean, count) = (times.iter().sum::<f64>() / times.len() as f64, times.len());
        println!(
            "{name:14}median {:.3} s, mean {mean:.3} s, longest {:.3} s, of {count}",
            times[count / 2],
            times[count - 1]
        );
    }
    Ok(())
}

/// 100 people, each with about 20,000 requests in a year.
pub(super) fn team() -> Result<()> {
    let (team, mut tokens, mut exporting) = (tempfile::tempdir()?, 0, Vec::new());
    let folder = team.path().to_str().context("the folder's name is not UTF-8")?;
    for seed in 0..100 {
        let home = homes::sessions(170, Shape { days: 365, seed, ..Shape::usual(Results::Short) })?;
        tokens += run(WITH_HISTORY, home.path())?.tokens.unwrap_or(0);
        let (person, file) = (format!("person-{seed}"), format!("{folder}/{seed}.jsonl"));
        exporting.push(run(&[BINARY, "usage", "--export", &file, "--as", &person], home.path())?);
    }
    median(exporting).print("one export");
    println!("{:.0} MB of exports", files_in(team.path()).1);
    let all = run(&[BINARY, "usage", folder, "--by", "person", "--json"], team.path())?;
    all.print("usage");
    ensure!(all.tokens == Some(tokens), "the totals differ");
    let query = concat!(".read ", env!("CARGO_MANIFEST_DIR"), "/examples/team_costs.sql");
    run(&["duckdb", "-c", query], team.path())?.print("DuckDB");
    Ok(())
}
