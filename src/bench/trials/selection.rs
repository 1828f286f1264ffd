//! Which tasks and methods a run takes.

use anyhow::{Result, bail};

use super::admin;
use super::task::{self, Task};
use crate::bench::Destination;
use crate::config;
use crate::methods::{Mode, Registry, Spec};
use crate::results::trials::RunSettings;
use crate::site::Site;

/// The tasks with the ids in `only`; without any, those of the earlier run, or all.
pub(crate) fn tasks(
    settings: &RunSettings,
    only: &[String],
    destination: &Destination<RunSettings>,
) -> Result<Vec<Task>> {
    let mut tasks = task::load(&settings.source, &Site::new(destination.seed()).facts())?;
    let only: Vec<&str> = only.iter().map(|id| id.trim()).collect();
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

/// The methods with these names; without any, all that suit the agent and the tasks.
pub(crate) fn methods<'a>(
    registry: &'a Registry,
    mode: Mode,
    names: &[&str],
    tasks: &[Task],
) -> Result<Vec<&'a Spec>> {
    let chosen = registry.select(mode, names)?;
    let is_served = mode == Mode::Serve;
    if is_served && let Some(spec) = chosen.iter().find(|spec| spec.skill.is_none()) {
        bail!("{} has no skill, so no agent can be given it", spec.name);
    }
    let suited = registry.all(mode).filter(|spec| !is_served || admin::is_default(spec, tasks));
    Ok(if chosen.is_empty() { suited.collect() } else { chosen })
}
