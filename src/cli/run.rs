//! `run`: the agent benchmark.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::progress::Progress;
use super::{
    Exit, Methods, choice, note, one_or_more, print, seconds, show, stop_on_signal, time_limit,
};
use crate::accounting::Prices;
use crate::agents::AgentKind;
use crate::bench::admin;
use crate::bench::folder::{BenchmarkKind, Folder, TRIALS};
use crate::bench::manifest::{Manifest, RunSettings, Shard};
use crate::bench::practice::{DEFAULT_SEED, Practice};
use crate::bench::row::{Grade, Trial, describe};
use crate::bench::run::{self, Halt, Run, Slot};
use crate::bench::task::{Task, TaskSource};
use crate::methods::{Mode, Registry, Spec};
use crate::net::{AllowedHost, address};
use crate::report::figures;
use crate::site::Site;
use crate::text::{Named, inert, plural, with_commas};

/// Put an agent on each task with each method, and report what it cost
#[derive(clap::Args)]
#[command(after_help = include_str!("help/run.txt"))]
pub(super) struct Args {
    /// Who does the tasks [default: scripted]
    #[arg(long, env = "AGENT_CLI", ignore_case = true, value_parser = choice::<AgentKind>())]
    agent: Option<AgentKind>,
    /// The agent's model [default: the agent's own]
    #[arg(long, env = "AGENT_MODEL", value_name = "ID")]
    model: Option<String>,
    #[command(flatten)]
    methods: Methods,
    /// A task file, in place of the built-in tasks
    #[arg(long, value_name = "FILE")]
    tasks: Option<PathBuf>,
    /// The suite to take tasks from: site (the default), live or admin
    #[arg(long)]
    suite: Option<String>,
    /// The admin suite's records, in place of generated ones
    #[arg(long, value_name = "FILE")]
    admin_data: Option<PathBuf>,
    /// Only the tasks with these ids
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    only: Vec<String>,
    /// Trials of each task with each method [default: 1]
    #[arg(long, value_name = "N", value_parser = one_or_more::<u32>)]
    trials: Option<u32>,
    /// The results folder [default: a new one under results/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The seed of the trials' order and of the practice site's facts [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Where an export of the practice site, made with the same seed, is published
    #[arg(long, value_name = "URL")]
    site_url: Option<String>,
    /// A private host that tools may reach, beside those in the tasks' URLs
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',')]
    allow_host: Vec<AllowedHost>,

    /// Trials to run side by side; a public host still gets one at a time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = one_or_more::<usize>, help_heading = "Scale")]
    jobs: usize,
    /// Run only this share of the trials, from 1; `report` merges the shares
    #[arg(long, value_name = "I/N", help_heading = "Scale")]
    shard: Option<Shard>,
    /// Finish the run in --out, or the latest, and pay for no finished trial again
    #[arg(long, help_heading = "Scale")]
    resume: bool,
    /// List the trials that would run, and write nothing
    #[arg(long, help_heading = "Scale")]
    dry_run: bool,

    /// The most model requests in a trial whose task sets no maxTurns [default: 12]
    #[arg(long, value_name = "N", value_parser = one_or_more::<u32>, help_heading = "Limits")]
    max_turns: Option<u32>,
    /// The most time for one trial [default: 600; 2400 in the admin suite]
    #[arg(long, value_name = "SECONDS", value_parser = time_limit, help_heading = "Limits")]
    timeout: Option<Duration>,
    /// Stop the run once it has cost this much
    #[arg(long, value_name = "USD", value_parser = dollars, help_heading = "Limits")]
    max_cost: Option<f64>,
    /// The wait between trials [default: 2 on public hosts, else 0]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Limits")]
    pause: Option<Duration>,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse().ok();
    amount
        .filter(|amount: &f64| *amount > 0.0 && amount.is_finite())
        .ok_or("expected an amount above 0")
}

pub(super) async fn run(args: Args, registry: &Registry) -> Result<Exit> {
    let folder = match &args.out {
        Some(path) => Folder::at(path),
        None if args.resume => Folder::latest()?,
        None => Folder::fresh(args.agent.unwrap_or(AgentKind::Scripted).name()),
    };
    let place = folder.path().display().to_string();
    ensure!(
        folder.kind()?.is_none_or(|kind| kind == BenchmarkKind::Run),
        "{place} holds another command's results; choose another --out"
    );
    let earlier: Option<Manifest> = folder.manifest()?;
    ensure!(
        earlier.is_none() || args.resume || !args.only.is_empty() || !args.methods.names.is_empty(),
        "{place} already holds a run; finish it with --resume, redo some of its rows with --only or --method, or choose another --out"
    );
    if args.resume && earlier.is_none() {
        tracing::warn!("{place} holds no run to resume, so a new one starts there");
    }
    let settings = args.settings(earlier.as_ref().map(|manifest| &manifest.settings))?;
    let site = Site::new(settings.seed);
    let tasks = args.tasks(settings.source.load(&site.facts())?, earlier.as_ref())?;
    let tasks = admin::pose(tasks, &settings)?;
    let methods = args.methods(registry, settings.agent, &tasks, earlier.as_ref())?;
    let site = Practice::open(&site, settings.site_url.as_deref()).await?;
    let agent = if args.dry_run { None } else { settings.agent.driver(settings.model.clone())? };
    let agent_version = match &agent {
        Some(agent) => agent.version().await?,
        None => None,
    };

    let ungraded = tasks.iter().filter(|task| {
        task.expect.is_empty() && task.expect_from.is_empty() && task.case.is_none()
    });
    if let Some(task) = ungraded.clone().next().filter(|_| agent.is_some()) {
        tracing::warn!(
            "{} cannot be graded, such as {:?}: give them `expect`",
            plural(ungraded.count(), "task"),
            task.id
        );
    }

    let mut manifest = Manifest::new(settings.clone(), agent_version, &tasks, &methods).await?;
    let _claim = (!args.dry_run).then(|| folder.claim()).transpose()?;
    if let Some(mut earlier) = folder.manifest::<Manifest>()? {
        ensure!(
            earlier.settings.shard == settings.shard,
            "{place} holds another shard; give each its own --out"
        );
        earlier.absorb(manifest).with_context(|| format!("cannot add to {place}"))?;
        manifest = earlier;
    }
    let rows: Vec<Trial> = folder.rows(TRIALS)?;
    let finished = if args.resume { &rows[..] } else { &[] };
    let mut slots = run::slots(&manifest, &tasks, &methods, finished);
    slots.retain(|slot| slot.trial <= settings.trials);
    if args.dry_run {
        return list(&slots, &settings);
    }
    folder.save_manifest(&manifest)?;

    let named = tasks.iter().filter_map(|task| AllowedHost::of(&address::parse(&task.url).ok()?));
    let run = Run {
        settings: &settings,
        agent: agent.as_deref(),
        registry,
        site: &site,
        folder: &folder,
        allowed: settings
            .allow_hosts
            .iter()
            .filter_map(|host| host.parse().ok())
            .chain(named)
            .collect(),
        jobs: args.jobs,
        prices: Arc::new(if agent.is_some() { super::prices()? } else { Prices::built_in() }),
        dollars: settings
            .max_cost_usd
            .map(|cap| cap - finished.iter().filter_map(|row| row.cost_usd).sum::<f64>()),
        stop: stop_on_signal()?,
    };
    let progress = Progress::new(slots.len());
    let halt = run.execute(&slots, &rows, |row| progress.advance(progress_line(row))).await;
    drop(progress);
    let report = crate::report::publish(&folder, &folder);
    let halt = halt?;
    match report {
        // The reason why the run stopped may be why the report cannot be written either.
        Err(error) if matches!(halt, Some(Halt::Fatal(_))) => tracing::warn!("{error:#}"),
        report => show(&report?)?,
    }
    note(&format!("Saved in {place}"));
    match halt {
        None => Ok(Exit::Done),
        Some(Halt::Stopped) => Ok(Exit::Interrupted),
        Some(Halt::CapReached) => {
            note(
                "The spending cap ended the run early; --resume with a higher --max-cost goes on.",
            );
            Ok(Exit::CapReached)
        }
        Some(Halt::Fatal(reason)) => bail!("the run was stopped: {reason}"),
    }
}

fn list(slots: &[Slot], settings: &RunSettings) -> Result<Exit> {
    let mut obstacles = HashMap::new();
    let mut runnable = 0;
    for Slot { task, method, trial } in slots {
        let missing = obstacles.entry(&method.name).or_insert_with(|| method.installed().err());
        runnable += usize::from(missing.is_none());
        let skipped =
            missing.as_ref().map(|missing| format!(" (skipped: {missing})")).unwrap_or_default();
        print(
            &(inert(&format!("{}{skipped}", describe((&task.id, &method.name, *trial)))) + "\n"),
        )?;
    }
    note(&format!(
        "{} would run, with the {} agent.",
        plural(runnable, "trial"),
        settings.agent.name()
    ));
    Ok(Exit::Done)
}

impl Args {
    /// A redo takes from the earlier run whatever the command line leaves open, but for the agent:
    /// nobody spends money without naming one, or asking to resume.
    fn settings(&self, earlier: Option<&RunSettings>) -> Result<RunSettings> {
        let file = self.tasks.as_ref().map(std::path::absolute).transpose()?;
        let admin_data = self.admin_data.as_ref().map(std::path::absolute).transpose()?;
        let implied = (admin_data.is_some() && file.is_none()).then(|| admin::SUITE.to_owned());
        let suite = self.suite.clone().or(implied);
        let timeout_s =
            if suite.as_deref() == Some(admin::SUITE) { admin::TIMEOUT_S } else { 600.0 };
        let source = Some(TaskSource { file, suite, admin_data })
            .filter(|source| *source != TaskSource::default());
        let model = self
            .model
            .clone()
            .filter(|model| !model.is_empty())
            .or(earlier.and_then(|run| run.model.clone()));
        let resumed = earlier.filter(|_| self.resume);
        let agent = self.agent.or(resumed.map(|run| run.agent)).unwrap_or(AgentKind::Scripted);
        let allowed = earlier.iter().flat_map(|run| run.allow_hosts.clone());
        let allowed: BTreeSet<String> =
            allowed.chain(self.allow_host.iter().map(ToString::to_string)).collect();
        Ok(RunSettings {
            agent,
            allow_hosts: allowed.into_iter().collect(),
            pause_s: self
                .pause
                .map(|time| time.as_secs_f64())
                .or(earlier.and_then(|run| run.pause_s)),
            max_cost_usd: self.max_cost.or(earlier.and_then(|run| run.max_cost_usd)),
            shard: self.shard.or(earlier.and_then(|run| run.shard)),
            model: model.filter(|_| agent != AgentKind::Scripted),
            seed: self.seed.or(earlier.map(|run| run.seed)).unwrap_or(DEFAULT_SEED),
            trials: self.trials.or(earlier.map(|run| run.trials)).unwrap_or(1),
            max_turns: self.max_turns.or(earlier.map(|run| run.max_turns)).unwrap_or(12),
            timeout_s: self
                .timeout
                .map(|time| time.as_secs_f64())
                .or(earlier.map(|run| run.timeout_s))
                .unwrap_or(timeout_s),
            source: source.or(earlier.map(|run| run.source.clone())).unwrap_or_default(),
            site_url: self.site_url.clone().or(earlier.and_then(|run| run.site_url.clone())),
        })
    }

    fn tasks(&self, mut tasks: Vec<Task>, earlier: Option<&Manifest>) -> Result<Vec<Task>> {
        let only: Vec<&str> = self.only.iter().map(|id| id.trim()).collect();
        if let Some(id) = only.iter().find(|id| tasks.iter().all(|task| task.id != **id)) {
            return Err(crate::config::unknown(
                "task",
                id,
                tasks.iter().map(|task| task.id.as_str()),
            ));
        }
        if !only.is_empty() {
            tasks.retain(|task| only.contains(&task.id.as_str()));
        } else if let Some(earlier) = earlier {
            tasks.retain(|task| earlier.tasks.iter().any(|record| record.id == task.id));
            if tasks.len() < earlier.tasks.len() {
                let others = plural(earlier.tasks.len() - tasks.len(), "task");
                tracing::warn!(
                    "leaving out {others} from another file or suite; name that with --tasks or --suite"
                );
            }
            ensure!(
                !tasks.is_empty(),
                "none of these tasks was in the earlier run; choose another --out"
            );
        }
        Ok(tasks)
    }

    fn methods<'a>(
        &self,
        registry: &'a Registry,
        agent: AgentKind,
        tasks: &[Task],
        earlier: Option<&Manifest>,
    ) -> Result<Vec<&'a Spec>> {
        let before = earlier.iter().flat_map(|run| &run.methods).map(|method| method.name.clone());
        let before = Vec::from_iter(before);
        let names = if self.methods.names.is_empty() { &before } else { &self.methods.names };
        let chosen = registry.select(agent.mode(), names)?;
        if agent.mode() == Mode::Serve
            && let Some(spec) = chosen.iter().find(|spec| spec.skill.is_none())
        {
            bail!("{} has no skill, so no agent can be given it", spec.name);
        }
        let defaults = registry
            .all(agent.mode())
            .filter(|spec| spec.mode != Mode::Serve || admin::is_default(spec, tasks));
        Ok(if chosen.is_empty() { defaults.collect() } else { chosen })
    }
}

fn progress_line(row: &Trial) -> Option<String> {
    let spent = match row.usage {
        Some(usage) => {
            format!("{} tokens, {}", with_commas(usage.total()), figures::dollars(row.cost_usd))
        }
        None => format!("{} tokens returned", with_commas(row.returned())),
    };
    let line = format!(
        "{} with {}: {}, {spent}, {}",
        row.task,
        row.method,
        row.outcome.name(),
        figures::seconds(row.ms)
    );
    (row.outcome != Grade::Skipped).then_some(line)
}
