//! Which tasks, and which methods or set-ups, a run takes.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::admin;
use super::setups::{self, Setup};
use super::task::Task;
use super::task_file;
use crate::agents::{has_tool, modes_for};
use crate::bench::Destination;
use crate::bench::task_source::sample;
use base::config;
use base::text::Named;
use results::trials::{AgentKind, RunSettings};
use server::methods::{ClientTool, Mode, Registry, Spec, Work};
use site::Site;

/// The tasks with the ids in `only`; without any, those of the earlier run, or a sample, or all.
pub(crate) fn tasks(
    settings: &RunSettings,
    only: &[String],
    sample_size: Option<usize>,
    destination: &Destination<RunSettings>,
) -> Result<Vec<Task>> {
    let only: Vec<&str> = only.iter().map(|id| id.trim()).collect();
    let wants = [only.clone(), destination.earlier_task_ids()].concat();
    let mut tasks =
        task_file::load(&settings.source, &wants, &Site::new(destination.seed()).facts())?;
    if let Some(id) = only.iter().find(|id| tasks.iter().all(|task| task.id != **id)) {
        return Err(config::unknown("task", id, tasks.iter().map(|task| task.id.as_str())));
    }
    if only.is_empty() {
        tasks = sample(tasks, sample_size, destination.seed());
        let earlier = destination.earlier_task_ids();
        ensure!(
            sample_size.is_none()
                || earlier.is_empty()
                || tasks.iter().map(|task| &task.id).eq(earlier),
            "the earlier run had another sample; leave out --sample to go on with that one, or choose another --out"
        );
        destination.keep_earlier_tasks(&mut tasks, |task| &task.id)?;
    } else {
        tasks.retain(|task| only.contains(&task.id.as_str()));
    }
    admin::fill_in_cases(tasks, settings.source.admin_data.as_deref(), destination.seed())
}

/// The set-ups with these names; without any, all. Empty for a run of methods.
pub(crate) fn setups(
    settings: &mut RunSettings,
    names: &[&str],
    tasks: &[Task],
) -> Result<Vec<Setup>> {
    let Some(source) = &mut settings.setups else { return Ok(Vec::new()) };
    let (setups, names) = setups::file::load(&source.file, names)?;
    source.names = names;
    ensure!(settings.source.file.is_some(), "set-ups need tasks of your own: pass --tasks FILE");
    for task in tasks {
        ensure!(
            task.admin_case.is_none(),
            "the task `{}` is an admin task, which only a method can take",
            task.id
        );
        task.ensure_no_slip().with_context(|| format!("the task `{}`", task.id))?;
    }
    Ok(setups)
}

/// The methods with these names; without any, all that suit the agent and the tasks.
pub(crate) fn methods<'a>(
    registry: &'a Registry,
    agent: AgentKind,
    names: &[&str],
    tasks: &[Task],
) -> Result<Vec<&'a Spec>> {
    if let Some(task) = tasks.iter().find(|task| task.folder.is_some()) {
        bail!(
            "the task `{}` has a `folder`, and only a set-up can work in one; pass --setups FILE",
            task.id
        );
    }
    let chosen = registry.select_among(modes_for(agent), names)?;
    let lacks_tool = |spec: &Spec| spec.client_tool.is_some_and(|tool| !has_tool(agent, tool));
    for spec in &chosen {
        let name = &spec.name;
        let has_skill = spec.skill.is_some() || spec.mode == Mode::OwnBrowser;
        ensure!(
            has_skill,
            "{name} has no skill (the instructions that teach an agent to use it), so no agent \
             can be given it"
        );
        ensure!(!lacks_tool(spec), "{} has no {name}; use --agent claude", agent.name());
    }
    let is_default = |spec: &&Spec| match spec.client_tool {
        // Nobody's model gets a shell unasked.
        Some(ClientTool::Shell(_)) => false,
        _ => {
            spec.mode == Mode::OwnBrowser
                || !lacks_tool(spec) && suits(spec, tasks, agent, registry)
        }
    };
    let all = modes_for(agent).iter().flat_map(|mode| registry.all(*mode));
    let defaults = all.filter(is_default).unique_by(|spec| &spec.name);
    let methods: Vec<&Spec> = if chosen.is_empty() { defaults.collect() } else { chosen };
    let can_search =
        methods.iter().any(|spec| matches!(spec.client_tool, Some(ClientTool::Search)));
    if let Some(task) = tasks.iter().find(|task| task.url.is_none() && task.path.is_none()) {
        ensure!(
            can_search,
            "the task `{}` has no `url` or `file`, so only websearch could take it; give it one, \
             or leave it out with --only",
            task.id
        );
    }
    Ok(methods)
}

/// Whether a run that names no method tries this one.
fn suits(method: &Spec, tasks: &[Task], agent: AgentKind, registry: &Registry) -> bool {
    let is_a_job = |task: &Task| !task.steps.is_empty() || task.is_graded_by_state();
    let has_jobs = tasks.iter().any(is_a_job);
    tasks.iter().any(|task| match task.case {
        Some(_) => admin::METHODS.contains(&method.name.as_str()),
        None if agent == AgentKind::Scripted && is_a_job(task) => {
            registry.step_taker(&method.name).is_some()
        }
        // A model would be paid to fail at the jobs with a tool that only reads.
        None if agent != AgentKind::Scripted && has_jobs => {
            method.skill.is_some() && method.work == Work::Forms
        }
        None => method.skill.is_some() && method.reads(),
    })
}
