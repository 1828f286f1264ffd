//! Which tasks, and which methods or set-ups, a run takes.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::admin;
use super::setups::{self, Setup};
use super::task::{self, Task};
use crate::agents::{has_tool, modes_for};
use crate::bench::Destination;
use base::config;
use base::text::Named;
use results::trials::{AgentKind, RunSettings};
use server::methods::{ClientTool, Mode, Registry, Spec};
use site::Site;

/// The tasks with the ids in `only`; without any, those of the earlier run, or all.
pub(crate) fn tasks(
    settings: &RunSettings,
    only: &[String],
    destination: &Destination<RunSettings>,
) -> Result<Vec<Task>> {
    let only: Vec<&str> = only.iter().map(|id| id.trim()).collect();
    let wants = [only.clone(), destination.earlier_task_ids()].concat();
    let mut tasks = task::load(&settings.source, &wants, &Site::new(destination.seed()).facts())?;
    if let Some(id) = only.iter().find(|id| tasks.iter().all(|task| task.id != **id)) {
        return Err(config::unknown("task", id, tasks.iter().map(|task| task.id.as_str())));
    }
    if only.is_empty() {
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
        _ => spec.mode == Mode::OwnBrowser || !lacks_tool(spec) && admin::is_default(spec, tasks),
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
