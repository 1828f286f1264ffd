//! The flags that choose what `usage` counts.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use jiff::Timestamp;

use crate::cli::times::{month, period, since, until};
use base::text::Named;
use usage::accounting::Change;
use usage::sessions::{Client, repo_of_folder};
use usage::summary::Summary;
use usage::{By, Period, Query};

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct Filters {
    /// Only the session whose id starts with this prefix
    #[arg(long, value_name = "ID", conflicts_with = "latest")]
    session: Option<String>,
    /// Only the most recently updated session
    #[arg(long)]
    latest: bool,
    /// Only sessions in this folder or below it, or with this text in their folder's path
    #[arg(long, value_name = "DIR")]
    project: Option<String>,
    /// Only this agent's sessions
    #[arg(long, value_parser = Vec::from_iter(Client::with_sessions().map(Client::agent).sorted().dedup()))]
    agent: Option<String>,
    /// Only this person's sessions, from exports
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    person: Vec<String>,
    /// Only sessions in this repository, with its clones and worktrees. Give its name, or a path in it
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    repo: Vec<String>,
    /// Only requests on this git branch
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    branch: Vec<String>,
    /// Only requests for this pull request: 65, owner/name#65 or its URL
    #[arg(long, value_name = "NUMBER", value_delimiter = ',')]
    pr: Vec<String>,
    /// Only requests made under this skill
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    skill: Vec<String>,
    /// Only the requests of this kind of subagent, or with `none` those of no subagent
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    subagent: Vec<String>,
    /// Only requests to models with this in their name
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    model: Vec<String>,
    /// Only the results of this tool or MCP server
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    tool: Vec<String>,
    /// Only the text of hooks with this in their name
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    hook: Vec<String>,
    /// Only the text of memory files, such as CLAUDE.md, with this in their path
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    memory: Vec<String>,
    /// Only requests in this calendar month, compared with the month before
    #[arg(long, value_name = "YYYY-MM", value_parser = month, conflicts_with_all = ["since", "until"])]
    month: Option<Period>,
    /// Only requests since this local date or time (2026-12-01, 2026-12-01T13:53), or in the last 12h, 7d, 2w and so on; also
    /// compares with the previous period
    #[arg(long, value_name = "YYYY-MM-DD|7d", value_parser = since)]
    since: Option<Timestamp>,
    /// Only requests up to and including this local date, before this time (2026-12-01T13:53), or older than an age such as 7d
    #[arg(long, value_name = "YYYY-MM-DD|7d", value_parser = until)]
    until: Option<Timestamp>,
    /// Compare with this period instead: a month, a day, or FROM..TO as --since and --until take them
    #[arg(long, value_name = "PERIOD", value_parser = period)]
    compare: Option<Period>,
}

impl Filters {
    pub(super) fn query(&self) -> Result<Query> {
        let period = self.month.unwrap_or(Period { since: self.since, before: self.until });
        ensure!(self.since.zip(self.until).is_none_or(|(a, b)| a < b), "--since is after --until");
        if let Some(other) = self.compare {
            ensure!(
                period.since.is_some(),
                "--compare needs a period to compare: give --since or --month"
            );
            let ends_before =
                |a: Period, b: Period| a.before.is_some_and(|end| Some(end) <= b.since);
            ensure!(
                ends_before(other, period) || ends_before(period, other),
                "--compare overlaps the period that it is compared with"
            );
        }
        let filters = [
            (By::Person, self.person.clone()),
            (By::Repo, self.repo.iter().map(|it| repo(it)).collect()),
            (By::Branch, self.branch.clone()),
            (By::Pr, self.pr.iter().map(|it| pull_request(it)).collect()),
            (By::Skill, self.skill.clone()),
            (By::Subagent, self.subagent.clone()),
            (By::Hook, self.hook.clone()),
            (By::Memory, self.memory.clone()),
        ];
        Ok(Query {
            session: self.session.clone(),
            latest: self.latest,
            project: self.project.as_deref().map(project),
            agent: self.agent.clone(),
            models: self.model.clone(),
            tools: self.tool.clone(),
            filters: filters.into_iter().filter(|(_, names)| !names.is_empty()).collect(),
            period,
            previous: self.compare.or_else(|| period.previous(Timestamp::now())),
            ..Query::default()
        })
    }
}

/// A name that nothing has is more likely a slip than a question whose answer is $0.
pub(super) fn check_names(query: &Query, summary: &Summary) -> Result<()> {
    if let (Some(id), []) = (&query.session, &summary.sessions[..]) {
        bail!("no session whose id begins with `{id}` has requests that pass the filters");
    }
    let had_any = summary.previous.as_ref().is_some_and(|it| it.requests > 0);
    if !query.filters.is_empty() && summary.sessions.is_empty() && !had_any {
        let given =
            query.filters.iter().map(|(by, names)| format!("--{} {}", by.name(), names.join(",")));
        let fields = query.filters.keys().take(2).map(|by| format!("--by {}", by.name()));
        bail!(
            "nothing passes {}; `usage {}` lists the names",
            given.format(" "),
            fields.format(" ")
        );
    }
    let is_absent = |name: &&String| !summary.tools.iter().any(|it| Query::names(name, &it.name));
    if let Some(tool) = query.tools.iter().find(is_absent).filter(|_| summary.whole.billed > 0) {
        bail!("these sessions have no call of `{tool}`; `usage --all` lists their tools");
    }
    // A hook is listed without the tool that it ran for.
    let has = |hook: &str, wanted: &str| {
        hook.to_lowercase().contains(&wanted.split(':').next().unwrap_or(wanted).to_lowercase())
    };
    let servers = || summary.servers.iter().map(|server| &server.name);
    let hooks = || summary.added.iter().filter(|it| it.kind == "hook").map(|hook| &hook.name);
    for change in query.plans.iter().flat_map(|plan| &plan.0) {
        let (what, known) = match change {
            Change::Without(name) if !servers().any(|it| Change::is_same_server(it, name)) => {
                ("server", servers().join(", "))
            }
            Change::WithoutHook(name) if !hooks().any(|hook| has(hook, name)) => {
                ("hook", hooks().join(", "))
            }
            _ => continue,
        };
        let known = if known.is_empty() { "none" } else { &known };
        let counted = if query.tools.is_empty() { "these sessions" } else { "the chosen tools" };
        bail!("--what-if {change}: {counted} have no such {what} (they have {known})");
    }
    Ok(())
}

/// A folder that exists is meant as that folder, and anything else as text.
fn project(given: &str) -> String {
    dunce::canonicalize(given).map_or(given.into(), |folder| folder.display().to_string())
}

/// A path means the repository that it lies in.
fn repo(given: &str) -> String {
    let is_path = given.starts_with('.') || Path::new(given).is_absolute();
    let found =
        dunce::canonicalize(given).ok().filter(|_| is_path).and_then(|it| repo_of_folder(&it));
    match found.as_deref().map(Path::new) {
        Some(local) if local.is_absolute() => {
            local.file_name().unwrap_or_default().display().to_string()
        }
        _ => found.unwrap_or(given.into()),
    }
}

fn pull_request(given: &str) -> String {
    regex::regex!(r"^https?://[^/]+/(.+?)/pull/(\d+).*").replace(given, "$1#$2").into()
}
