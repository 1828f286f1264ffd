//! `run`: the agent benchmark.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::benchmark::{self, Common};
use super::{
    Exit, absolute, choice, gateway, note, one_or_more, print, seconds, time_limit, token_count,
};
use crate::agents::driver;
use crate::bench::trials::setups::{self, Setups};
use crate::bench::trials::task::Task;
use crate::bench::trials::{Jobs, Sites, Trials, actions, admin, selection};
use crate::bench::{Destination, Plan};
use base::text::secrets::{Found, in_address};
use base::text::{Named, inert, plural, with_commas};
use net::Gateway;
use report::figures;
use results::trials::{AgentKind, Grade, RunSettings, SetupSource, Trial};
use results::{TaskSource, TypedUrl};
use server::methods::{Registry, Spec};

/// Benchmark an agent on each task with each method or set-up, and report the cost
#[derive(clap::Args)]
#[command(after_help = include_str!("help/run.txt"))]
pub(super) struct Args {
    /// The agent that does the tasks; `scripted` uses no model and is free [default: scripted]
    #[arg(long, env = "AGENT_CLI", ignore_case = true, value_parser = choice::<AgentKind>())]
    agent: Option<AgentKind>,
    /// The agent's model; for a scripted run, the model whose prices are used [default: the agent's
    /// own]
    #[arg(long, env = "AGENT_MODEL", value_name = "ID")]
    model: Option<String>,
    /// Context size to assume when modelling a scripted run's cost [default: 30000]
    #[arg(long, value_name = "TOKENS", value_parser = token_count)]
    context: Option<u64>,
    #[command(flatten)]
    common: Common,
    /// Read tasks from this file instead of using the built-in ones
    #[arg(long, value_name = "FILE", value_parser = absolute)]
    tasks: Option<PathBuf>,
    /// Compare the set-ups in this TOML file, in place of methods; exit 4 if one is dearer or worse
    /// than the first
    #[arg(long, value_name = "FILE", value_parser = absolute, conflicts_with = "names")]
    setups: Option<PathBuf>,
    /// Only the set-ups with these names
    #[arg(long, value_name = "NAME", value_delimiter = ',', conflicts_with = "names")]
    setup: Vec<String>,
    /// The suite to take tasks from: site (the default), live or admin
    #[arg(long)]
    suite: Option<String>,
    /// Load the admin suite's records from this file instead of generating them
    #[arg(long, value_name = "FILE", value_parser = absolute)]
    admin_data: Option<PathBuf>,
    /// Only the tasks with these ids
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    only: Vec<String>,
    /// Use a random sample of this many tasks, chosen by --seed
    #[arg(long, value_name = "N", value_parser = one_or_more::<usize>, conflicts_with = "only")]
    sample: Option<usize>,
    /// Trials of each task with each method [default: 1]
    #[arg(long, value_name = "N", value_parser = one_or_more::<u32>)]
    trials: Option<u32>,
    /// Use the practice site published at this URL (from `site --export`, with the same seed)
    #[arg(long, value_name = "URL")]
    site_url: Option<String>,

    /// Trials to run in parallel; a public host still gets one at a time [default: 1; for a
    /// scripted run on local or replayed pages, one per core, up to 8]
    #[arg(long, value_name = "N", value_parser = one_or_more::<usize>, help_heading = "Scale")]
    jobs: Option<usize>,
    /// List the trials that would run, and write nothing
    #[arg(long, help_heading = "Scale")]
    dry_run: bool,

    /// Maximum model requests per trial, unless the task sets maxTurns [default: 12; 200 for set-ups]
    #[arg(long, value_name = "N", value_parser = one_or_more::<u32>, help_heading = "Limits")]
    max_turns: Option<u32>,
    /// Time limit per trial, and for each of its `prepare`, `serve` and `check` [default: 600; 1800 for set-ups; 2400 in the admin suite]
    #[arg(long, value_name = "SECONDS", value_parser = time_limit, help_heading = "Limits")]
    timeout: Option<Duration>,
    /// Stop the run once it has cost this much
    #[arg(long, value_name = "USD", value_parser = dollars, help_heading = "Limits")]
    max_cost: Option<f64>,
    /// Run and pay for trials that would be skipped because they cannot be graded, such as when a
    /// task's expect_from lookup fails
    #[arg(long, help_heading = "Limits")]
    allow_ungraded: bool,
    /// Delay between trials [default: 2 on public hosts, else 0]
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
    let label = args.agent.unwrap_or(AgentKind::Scripted).name();
    let mut request = args.common.request();
    request.methods.extend(args.setup.iter().map(|name| name.trim().to_owned()));
    let is_redo = !args.only.is_empty() || !request.methods.is_empty();
    let destination = Destination::open(request, label)?;
    if !is_redo {
        let flag = if args.setups.is_some() { "--setup" } else { "--method" };
        destination.refuse_redo(&format!("redo some of its rows with --only or {flag}, "))?;
    }
    let mut settings = args.settings(destination.earlier_settings());
    ensure!(args.setup.is_empty() || settings.setups.is_some(), "--setup needs --setups FILE");
    let (tasks, names) = (
        selection::tasks(&settings, &args.only, args.sample, &destination)?,
        destination.method_names(),
    );
    let setups = selection::setups(&mut settings, &names, &tasks)?;
    let methods = match &setups[..] {
        [] => selection::methods(registry, settings.agent, &names, &tasks)?,
        setups => setups.iter().map(|setup| &setup.spec).collect(),
    };
    let sites = Sites::open(destination.seed(), settings.site_url.as_ref(), &tasks).await?;

    let agent = if args.dry_run { None } else { driver(settings.agent, settings.model.clone())? };
    let for_setups = agent.as_ref().and_then(|agent| agent.for_setups());
    ensure!(
        setups.is_empty() || for_setups.is_some() || args.dry_run,
        "a set-up changes a real client, so it needs --agent claude or --agent codex"
    );
    let prices = super::prices()?;
    if let Some(agent) = &agent {
        settings.agent_version = agent.version().await?;
        warn_if_ungraded(&tasks);
    }
    // AGENT_MODEL may be set for the real agents, to a name that only they know.
    if let Some(Err(error)) = settings.priced_as.as_ref().map(|it| prices.require_cache_rates(it)) {
        tracing::warn!("{error}; the cost is modelled at the default prices");
        settings.priced_as = None;
    }
    if args.context.is_some() && settings.agent != AgentKind::Scripted {
        tracing::warn!("--context is not used: a real agent's cost is measured, not modelled");
    }
    let records = tasks.iter().map(Task::record).collect::<Result<_>>()?;
    let mut options = args.common.gateway_options(registry, &destination)?;
    options.record.take_if(|_| args.dry_run);
    options.secrets =
        tasks.iter().filter_map(|task| task.url.as_deref()).flat_map(in_address).collect();
    options.secrets.extend(tasks.iter().flat_map(Task::typed_secrets).map(Found::password));
    let gateway = gateway::open(options)?;
    ensure!(
        setups.is_empty() || !(gateway.is_replay() || gateway.recorded_file().is_some()),
        "a set-up's tools do not go through our proxy, so they cannot be recorded or replayed"
    );
    let mut manifest = destination.manifest(settings, &methods, records, &gateway).await?;
    if manifest.settings.agent == AgentKind::Scripted && setups.is_empty() {
        actions::describe(&mut manifest.methods, &tasks, registry);
        warn_if_idle(&tasks);
    }
    if args.dry_run {
        return list(&destination.preview(manifest)?, &methods, &gateway);
    }
    let plan = destination.claim(manifest)?;
    let jobs = Jobs::new(args.jobs, agent.is_none(), &tasks, &gateway);
    let rehearsed = match for_setups.filter(|_| !setups.is_empty()) {
        Some(agent) => Some(Setups::rehearse(&setups, &tasks, &plan, agent, &prices).await?),
        None => None,
    };
    let trials = Trials::new(&plan, &tasks, agent, sites, prices, jobs, args.allow_ungraded)
        .with_setups(rehearsed);
    let output = benchmark::Output { progress_line, printing: args.common.printing };
    benchmark::execute(&trials, &plan, &methods, registry, gateway, output).await
}

fn warn_if_ungraded(tasks: &[Task]) {
    let ungraded: Vec<&Task> = tasks.iter().filter(|task| !task.can_be_graded()).collect();
    if let Some(task) = ungraded.first() {
        let count = plural(ungraded.len(), "task");
        tracing::warn!(
            "{count} cannot be graded, such as {:?}: add `expect` or `check` to each",
            task.id
        );
    }
}

fn warn_if_idle(tasks: &[Task]) {
    let idle = tasks.iter().filter(|task| task.is_left_undone_by_a_script()).count();
    if idle > 0 {
        tracing::warn!(
            "in {} the script only opens the app, for want of `actions`; to have a model do the work, pass --agent",
            plural(idle, "task")
        );
    }
}

fn list(plan: &Plan<RunSettings>, methods: &[&Spec], gateway: &Gateway) -> Result<Exit> {
    let why_skipped = |spec: &Spec| {
        spec.barred_by(gateway, None).or_else(|| Some(spec.installed().err()?.to_string()))
    };
    let missing: HashMap<&str, _> =
        methods.iter().filter_map(|spec| Some((spec.name.as_str(), why_skipped(spec)?))).collect();
    let mut runnable = 0;
    for slot in plan.slots() {
        let skipped = missing.get(slot.method).map(|why| format!(" (skipped: {why})"));
        runnable += usize::from(skipped.is_none());
        print(&(inert(&format!("{slot}{}", skipped.unwrap_or_default())) + "\n"))?;
    }
    let agent = match &plan.results.manifest.settings {
        RunSettings { agent: AgentKind::Scripted, setups: Some(_), .. } => "claude or codex",
        settings => settings.agent.name(),
    };
    note(&format!("{} would run, with the {agent} agent.", plural(runnable, "trial")));
    Ok(Exit::Done)
}

impl Args {
    /// The flags, over the earlier run's settings or else the defaults.
    fn settings(&self, earlier: Option<RunSettings>) -> RunSettings {
        let (file, admin_data) = (self.tasks.clone(), self.admin_data.clone());
        let implied = (admin_data.is_some() && file.is_none()).then(|| admin::SUITE.to_owned());
        let source = TaskSource { file, suite: self.suite.clone().or(implied), admin_data };
        let base = earlier.unwrap_or_else(|| match source.suite.as_deref() {
            Some(admin::SUITE) => {
                RunSettings { timeout_s: admin::TIMEOUT_S, ..RunSettings::default() }
            }
            _ if self.setups.is_some() => RunSettings {
                max_turns: setups::MAX_TURNS,
                timeout_s: setups::TIMEOUT_S,
                ..RunSettings::default()
            },
            _ => RunSettings::default(),
        });
        // Nobody spends money without naming an agent, or asking to resume.
        let agent =
            self.agent.unwrap_or(if self.common.resume { base.agent } else { AgentKind::Scripted });
        let named = self.model.clone().filter(|model| !model.is_empty());
        let (model, priced_as, context) = match agent {
            AgentKind::Scripted => (None, named.or(base.priced_as), self.context.or(base.context)),
            _ => (named.or(base.model), None, None),
        };
        RunSettings {
            agent,
            agent_version: None,
            model,
            priced_as,
            context,
            trials: self.trials.unwrap_or(base.trials),
            max_turns: self.max_turns.unwrap_or(base.max_turns),
            timeout_s: self.timeout.map_or(base.timeout_s, |time| time.as_secs_f64()),
            source: if source == TaskSource::default() { base.source } else { source },
            site_url: self.site_url.clone().map(TypedUrl).or(base.site_url),
            pause_s: self.pause.map(|time| time.as_secs_f64()).or(base.pause_s),
            max_cost_usd: self.max_cost.or(base.max_cost_usd),
            setups: self
                .setups
                .clone()
                .map(|file| SetupSource { file, names: Vec::new() })
                .or(base.setups),
        }
    }
}

fn progress_line(row: &Trial) -> Option<String> {
    let spent = match row.usage {
        Some(usage) => {
            format!("{} tokens, {}", with_commas(usage.total()), figures::dollars(row.cost_usd))
        }
        None => format!("{} tokens returned", with_commas(row.returned())),
    };
    let (outcome, time) = (row.outcome.name(), figures::seconds(row.ms));
    let line = format!("{} with {}: {outcome}, {spent}, {time}", row.task, row.method);
    (row.outcome != Grade::Skipped).then_some(line)
}
