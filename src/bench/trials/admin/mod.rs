//! Admin tasks: changes to the practice site's back office, graded by its state.

mod by_api;
mod by_browser;
mod screen;
mod trial_shop;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::task::Task;
use server::methods::{Spec, Work};
use site::admin;
use site::admin::cases::Case;

pub(super) use trial_shop::TrialShop;

pub(crate) const SUITE: &str = "admin";
/// The default for one trial: a hundred turns do not fit into the time of a reading task.
pub(crate) const TIMEOUT_S: f64 = 2400.0;
pub(super) const INSTRUCTIONS: &str = include_str!("instructions.md");
/// Those of a run that names none.
pub(super) const METHODS: [&str; 4] =
    ["admin-api", "playwright-mcp", "playwright-vision", "agent-browser"];

/// Works out each admin task's case on the run's data, and fills in its goal.
pub(crate) fn fill_in_cases(
    mut tasks: Vec<Task>,
    file: Option<&Path>,
    seed: u64,
) -> Result<Vec<Task>> {
    if tasks.iter().all(|task| task.admin_case.is_none()) {
        ensure!(file.is_none(), "--admin-data is for admin tasks, and this run has none");
        return Ok(tasks);
    }
    let data = admin::load_data(file, seed)?;
    for task in &mut tasks {
        let Some(kind) = task.admin_case else { continue };
        let case = Case::new(kind, &data).with_context(|| {
            format!("the data does not suit the task `{}` (choose others with --only)", task.id)
        })?;
        for (name, value) in &case.given {
            task.goal = task.goal.replace(&format!("{{{name}}}"), value);
        }
        task.case = Some(Arc::new(case));
    }
    Ok(tasks)
}

/// Why a method is of the wrong kind for a task.
pub(super) fn mismatch(task: &Task, method: &Spec, scripted: bool) -> Option<String> {
    let why = match (method.work, task.case.is_some()) {
        (Work::Api, false) => "opens no pages; it takes only admin tasks",
        (Work::Reading, true) => "only reads pages; an admin task needs forms or the API",
        (Work::Screenshots, _) if scripted => "needs a model: a script cannot read a screenshot",
        (Work::Forms, true) if scripted && method.calls_for.is_none() => {
            "needs a model: the scripted agent does not know its tools for forms"
        }
        _ => return None,
    };
    Some(format!("{} {why}", method.name))
}
