//! `usage`: what the sessions on this machine cost, and what could be saved.

mod filters;
mod keeping;
mod running;

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use strum::VariantArray;

use super::{Exit, choice, note, prices, print, show, unless_broken_pipe};
use crate::attach::{ClientKind, SettingsFile};
use base::files::Output;
use base::ledger;
use base::text::{Named, plural};
use filters::Filters;
use report::usage::{Detail, GROUPINGS, Report};
use report::{self, terminal};
use usage::accounting::{Change, Plan, Prices};
use usage::sessions::{Arguments, Client, default_folders, usual_folders};
use usage::summary::Summary;
use usage::{By, Query, Timelines, Watcher};

pub(super) use running::running_figures;

/// How many findings a report gives, and the screen of `--watch`.
const FINDINGS: usize = 5;
const FINDINGS_WHILE_WATCHING: usize = 2;
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

/// Show what your agents' sessions cost, and what to change
#[derive(clap::Args)]
#[command(after_help = include_str!("../help/usage.txt"))]
pub(super) struct Args {
    /// Session files, exports, or folders to search [default: each agent's session folders, and the history]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Break the cost down by this field. Give it twice for two at once
    #[arg(long, value_name = "WHAT", value_parser = choice::<By>(), value_delimiter = ',')]
    by: Vec<By>,
    /// Show each window of your plan's limits: how full it got, and what filled it
    #[arg(long, conflicts_with_all = ["csv", "urls", "watch", "experiment", "export", "forget"])]
    limits: bool,
    /// Show what the sessions would have cost with a change: compact=TOKENS (compact at this context
    /// size), cap=TOKENS (truncate tool results), memory=TOKENS (shorten memory files), model=ID,
    /// cache=5m or cache=1h (cache lifetime), thinking=off, without=SERVER (drop an MCP server) or
    /// without-hook=NAME. Changes with commas between them are priced as one plan. May be repeated
    #[arg(long, value_name = "CHANGE,..", conflicts_with_all = ["csv", "urls", "watch"])]
    what_if: Vec<Plan>,
    /// Show every row and every finding, and do not truncate names
    #[arg(long)]
    all: bool,
    /// Include the sessions of benchmark trials, which are left out by default
    #[arg(long)]
    trials: bool,
    /// Also read this ledger (the call log of `serve` or `wrap`), in addition to the default one
    #[arg(long, value_name = "FILE")]
    ledger: Vec<PathBuf>,
    /// How many of the costliest calls and sessions to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Show each call's whole arguments, which may hold passwords and keys
    #[arg(long)]
    full_arguments: bool,
    /// Print one JSON object
    #[arg(long, group = "form")]
    json: bool,
    /// Include each session's requests in the JSON, with what each one added to the prompt
    #[arg(long, requires = "json")]
    timeline: bool,
    /// Print CSV: a row per tool and per other part of the bill, or with --by a row per group
    #[arg(long, group = "form")]
    csv: bool,
    /// Print the pages that the agents fetched, as a list for `pages --tasks`
    #[arg(long, group = "form", conflicts_with = "by")]
    urls: bool,
    /// Follow the current session until Ctrl-C
    #[arg(long, group = "form", conflicts_with_all = ["by", "html", "repo", "pr"])]
    watch: bool,
    /// Write a set-ups file and draft tasks into this folder, with which `run` can test a project's
    /// findings. It spends nothing
    #[arg(long, value_name = "DIR", group = "form", conflicts_with_all = ["by", "html", "what_if", "tool", "hook", "memory"])]
    experiment: Option<PathBuf>,
    /// Write the sessions that pass the filters to this file, with no text of any conversation, for a
    /// team to add up
    #[arg(long, value_name = "FILE", group = "form", conflicts_with_all = ["by", "html", "what_if", "tool", "hook", "memory", "full_arguments"])]
    export: Option<PathBuf>,
    /// Whose sessions the export holds [default: your login name]
    #[arg(long = "as", value_name = "NAME", requires = "export")]
    exported_as: Option<String>,
    /// Remove what passes the filters from the history, for good
    #[arg(long, group = "form", conflicts_with_all = ["paths", "by", "html", "what_if", "tool", "hook", "memory", "no_history"])]
    forget: bool,
    /// Neither read nor write the history. `history = false` in agent-bench.toml does so always
    #[arg(long)]
    no_history: bool,
    /// Also write the report, with charts, to this HTML file
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "report.html")]
    html: Option<PathBuf>,
    /// Read Claude Code's status-line JSON on stdin, and print one line for that session
    #[arg(long, group = "form", conflicts_with_all = [
        "paths", "Filters", "by", "limits", "what_if", "all", "trials", "ledger", "top", "full_arguments", "html",
    ])]
    status_line: bool,
    #[command(flatten)]
    filters: Filters,
}

pub(super) async fn run(args: Args, config: Option<&Path>) -> Result<Exit> {
    sys::survive_size_limit();
    if args.status_line {
        let _ = print(&(running::status_line(args.history(config)) + "\n"));
        return Ok(Exit::Done);
    }
    args.html.iter().try_for_each(|file| Output::HtmlReport.ensure_may_write(file))?;
    let prices = prices()?;
    let query = Query { history: args.history(config)?, ..args.query(&prices)? };
    if args.forget {
        return keeping::forget(&query).map(|()| Exit::Done);
    }
    if let Some(file) = &args.export {
        return keeping::export(&query, file, args.exported_as.as_deref(), &prices)
            .map(|()| Exit::Done);
    }
    if args.watch {
        return args.watch(query, &prices);
    }
    if let Some(folder) = &args.experiment {
        return show(&crate::experiment::write(folder, query, &prices).await?).map(|()| Exit::Done);
    }
    let mut summary = query.summary(&prices)?;
    keeping::tell(&summary.history, &query);
    filters::check_names(&query, &summary)?;
    if let Some(file) = &args.html {
        if !args.limits {
            summary.limits.iter_mut().for_each(|all| all.retain(|it| it.whole.requests > 0));
            summary.limits.take_if(|windows| windows.is_empty());
        }
        let report = Report { summary: &summary, query: &query, all: true };
        let page = report::html::render(&report.illustrated())?;
        base::files::replace_private(&std::path::absolute(file)?, page.as_bytes())?;
        note(&format!("Saved the report with charts as {}.", file.display()));
    }
    summary.limits.take_if(|_| !args.limits);
    let report = Report { summary: &summary, query: &query, all: args.all };
    if args.json {
        print(&(summary.to_json()? + "\n"))?;
    } else if args.csv {
        print(&report::csv::render(&report::usage::table(&summary, &args.by)))?;
        let detail = if args.all { Detail::All } else { Detail::Essential };
        report::usage::notes(&summary, detail).iter().for_each(|text| note(text));
    } else if args.urls {
        print_pages(&summary)?;
    } else {
        show(&report.document())?;
    }
    Ok(Exit::Done)
}

impl Args {
    /// A path is read as it is, and stored nowhere.
    fn history(&self, config: Option<&Path>) -> Result<Option<PathBuf>> {
        let needs_files = self.watch || self.experiment.is_some();
        let is_off = self.no_history || needs_files || !self.paths.is_empty();
        if is_off { Ok(None) } else { keeping::history(config) }
    }

    fn query(&self, prices: &Prices) -> Result<Query> {
        let filtered = self.filters.query()?;
        for change in self.what_if.iter().flat_map(|plan| &plan.0) {
            if let Change::Compact(tokens @ ..1000) = change {
                bail!(
                    "--what-if {change}: no conversation fits in so few tokens; did you mean {tokens}k?"
                );
            }
            if let Change::Model(model) = change {
                prices.require(model).with_context(|| format!("--what-if {change}"))?;
            }
            ensure!(
                !filtered.is_narrowed() || !change.needs_whole_prompts(),
                "--what-if {change} changes whole prompts, so it cannot be used with --tool, --hook or --memory"
            );
        }
        let is_change =
            |path: &&PathBuf| !path.exists() && path.to_string_lossy().parse::<Plan>().is_ok();
        if let Some(change) = self.paths.iter().find(is_change) {
            bail!(
                "{} is no file; join the changes of a --what-if with commas, and no spaces",
                change.display()
            );
        }
        match self.by[..] {
            [_, _, _, ..] => bail!("--by takes at most two fields"),
            [a, b] if a == b => bail!("--by {} is given twice", a.name()),
            [a, b]
                if !a.is_of_requests()
                    && !b.is_of_requests()
                    && (a.is_of_added_text() || b.is_of_added_text()) =>
            {
                bail!(
                    "no text has both a {} and a {}, so --by cannot combine them",
                    a.name(),
                    b.name()
                )
            }
            _ => {}
        }
        let paths = match &self.paths[..] {
            // A first session may be yet to come.
            [] if self.watch => usual_folders()?,
            [] => default_folders()?,
            paths => paths.into(),
        };
        let default_ledger = ledger::default_path().ok().filter(|path| path.exists());
        let is_report = self.html.is_some() || !(self.json || self.csv || self.urls);
        let groupings = (GROUPINGS.into_iter().filter(|_| is_report))
            .chain(self.urls.then_some(By::Page))
            .chain([By::Day, By::Branch].into_iter().filter(|_| self.html.is_some()));
        let clients = Client::with_sessions()
            .filter(|it| filtered.agent.as_ref().is_none_or(|a| a == it.agent()));
        Ok(Query {
            paths,
            retention: clients.filter_map(|it| Some((it.id, it.retention()?))).collect(),
            configured_servers: Some(configured_servers),
            ledgers: default_ledger.into_iter().chain(self.ledger.clone()).collect(),
            trials: self.trials,
            top: self.top,
            findings: if self.all { usize::MAX } else { FINDINGS },
            plans: self.what_if.clone(),
            by: self.by.clone(),
            // Finding the windows takes a pass over all sessions, which a report on one is spared.
            limits: self.limits
                || self.html.is_some() && filtered.session.is_none() && !filtered.latest,
            groupings: groupings.collect(),
            timelines: match self.html {
                _ if self.timeline => Timelines::All,
                Some(_) => Timelines::Costliest,
                None => Timelines::None,
            },
            breakdown: self.html.is_some(),
            arguments: if self.full_arguments { Arguments::Whole } else { Arguments::Harmless },
            ..filtered
        })
    }

    fn watch(&self, query: Query, prices: &Prices) -> Result<Exit> {
        for path in &self.paths {
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        }
        // A ledger would be read from its start at every change.
        let (ledgers, findings) = (Vec::new(), FINDINGS_WHILE_WATCHING);
        let query = Query { ledgers, findings, previous: None, groupings: Vec::new(), ..query };
        let (mut watcher, mut stdout) = (Watcher::new(query.clone()), std::io::stdout());
        // A terminal is drawn over; a pipe gets one screen after another.
        let (start, end) = if stdout.is_terminal() { ("\x1b[H\x1b[2J", "") } else { ("", "\n") };
        let mut summary = watcher.look(prices)?;
        if summary.is_none() {
            note(&format!(
                "Waiting for a session of {} to make a request.",
                Client::any_with_sessions()
            ));
        }
        loop {
            if let Some(summary) = &summary {
                let report = Report { summary, query: &query, all: self.all };
                let screen = terminal::render(&report::usage::watched(report, Timestamp::now()));
                if let Err(error) = write!(stdout, "{start}{screen}{end}") {
                    return unless_broken_pipe(error.into()).map(|()| Exit::Done);
                }
            }
            std::thread::sleep(BETWEEN_LOOKS);
            summary = watcher.look(prices)?;
        }
    }
}

/// Advice is given all the same for a client whose settings cannot be read.
fn configured_servers(client: &Client) -> Option<Vec<String>> {
    let kind = *ClientKind::VARIANTS.iter().find(|kind| kind.entry().id == client.id)?;
    let paths = kind.settings().into_iter().chain(kind.project_settings());
    let files = paths.filter(|path| path.exists()).flat_map(|it| SettingsFile::open(kind, it));
    files.map(|file| file.server_names()).reduce(|a, b| [a, b].concat())
}

fn print_pages(summary: &Summary) -> Result<()> {
    let (list, hidden) = report::usage::page_list(summary);
    if list.is_empty() {
        note("These sessions fetched no page.");
    } else if hidden > 0 {
        note(&format!(
            "Commented out {}. Each is on a private host, where opening it might change something, \
             or may have a secret in its URL. --full-arguments lists those with a secret too.",
            plural(hidden, "page")
        ));
    }
    print(&list)
}
