//! All that can be found out about a run of set-ups before it costs anything.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::hooks;
use super::snapshot::{self, Snapshot};
use super::{Rehearsed, Setup, Setups};
use crate::agents::setup::{Listener, Rehearsal, SetupAgent, SetupJob, login_files};
use crate::agents::{Limits, Terms, Workspace};
use crate::bench::Plan;
use crate::bench::trials::app::{App, Place};
use crate::bench::trials::task::Task;
use base::ledger::{LedgerEntry, LedgerLine};
use base::text::inert;
use results::Row;
use results::trials::RunSettings;
use sys::error_summary;
use usage::accounting::Prices;

/// For a client to start, with servers that `npx` may first have to fetch.
const LONGEST_START: Duration = Duration::from_secs(120);

impl<'a> Setups<'a> {
    /// Fails on what would spoil the whole run, such as a `prepare` that fails. A set-up that does not
    /// take hold spoils only its own trials.
    pub(crate) async fn rehearse(
        all: &'a [Setup],
        tasks: &'a [Task],
        plan: &Plan<RunSettings>,
        agent: &dyn SetupAgent,
        prices: &Prices,
    ) -> Result<Self> {
        let settings = &plan.results.manifest.settings;
        let hidden = hidden_from_agents(tasks, plan);
        let mut setups = Self { all, hidden, snapshots: HashMap::new(), rehearsed: HashMap::new() };
        let to_do: HashSet<_> = plan.slots().iter().map(|slot| (slot.task, slot.method)).collect();
        let pairs = tasks.iter().cartesian_product(all);
        let pairs =
            Vec::from_iter(pairs.filter(|(task, it)| to_do.contains(&(&task.id, &it.spec.name))));

        let mut said = HashSet::new();
        let mut warn = |warning: String| {
            if said.insert(warning.clone()) {
                tracing::warn!("{}", inert(&warning));
            }
        };
        for task in pairs.iter().map(|(task, _)| task).unique_by(|task| &task.id) {
            if let Entry::Vacant(place) = setups.snapshots.entry(task.source()) {
                let (folder, commit) = task.source();
                let taken = Snapshot::take(folder, commit, &setups.hidden).await;
                place.insert(taken.with_context(|| format!("the task `{}`", task.id))?);
            }
            let gaps =
                task.original.iter().flat_map(|it| snapshot::gaps(it, task.prepare.is_some()));
            let change = change_of_folder(task, &setups.snapshots[&task.source()], plan)?;
            gaps.chain(change).for_each(&mut warn);
        }

        // Tasks that start alike share a rehearsal. Their checks are tried once, in the copy of the
        // first set-up that takes hold.
        let deadline = Duration::from_secs_f64(settings.timeout_s);
        let mut checked = HashSet::new();
        for (task, setup) in pairs.into_iter().unique_by(|(task, it)| (task.start(), &it.spec.name))
        {
            let (name, workspace) = (setup.spec.name.as_str(), setups.copy(task).await?);
            let rehearsed = setups.rehearse_one(task, setup, &workspace, agent, deadline).await?;
            match &rehearsed {
                Err(cause) => {
                    warn(format!("{name} does not take hold, so its trials are invalid: {cause}"));
                }
                Ok(Rehearsed { model, .. }) => {
                    if settings.max_cost_usd.is_some() {
                        let priced = prices.require(model);
                        priced.with_context(|| format!("--max-cost cannot be kept with {name}"))?;
                    }
                    if checked.insert(task.start()) {
                        let alike = tasks.iter().filter(|it| it.start() == task.start());
                        let alike = alike.filter(|it| it.original.is_some());
                        for task in alike.unique_by(|it| (&it.check, &it.serve)) {
                            let doubt = doubt_about_check(task, &workspace, deadline).await?;
                            doubt.into_iter().for_each(&mut warn);
                        }
                    }
                }
            }
            setups.rehearsed.insert((task.start(), name), rehearsed);
        }
        Ok(setups)
    }

    /// The inner error says why the set-up does not take hold.
    async fn rehearse_one(
        &self,
        task: &Task,
        setup: &Setup,
        workspace: &Workspace,
        agent: &dyn SetupAgent,
        deadline: Duration,
    ) -> Result<Result<Rehearsed, String>> {
        let rehearsed = match setup.edits.apply(&workspace.working(), true).await {
            Err(error) => Err(format!("{error:#}")),
            Ok(()) => {
                let prepared = task.run_prepare(&workspace.working(), deadline).await;
                prepared
                    .with_context(|| format!("the task `{}`, with {}", task.id, setup.spec.name))?;
                self.start_client(task, setup, workspace, agent).await?
            }
        };
        Ok(rehearsed.map_err(|cause| setup.spec.secrets.hide(&cause)))
    }

    async fn start_client(
        &self,
        task: &Task,
        setup: &Setup,
        workspace: &Workspace,
        agent: &dyn SetupAgent,
    ) -> Result<Result<Rehearsed, String>> {
        if let Some(cause) = hooks::missing_program(setup, &workspace.working()) {
            return Ok(Err(cause));
        }
        let (listener, evidence) = (Listener::start().await?, workspace.folder("evidence")?);
        let terms = Terms {
            prompt: "Say hello.".into(),
            start: None,
            gateway: Arc::default(),
            limits: Limits { turns: 1, time: LONGEST_START, budget: None },
            prices: Arc::new(Prices::built_in()),
            ledger: evidence.join("ledger.jsonl"),
            evidence,
            stop: Default::default(),
        };
        let files = setup.edits.put.iter().map(|file| file.path.clone()).collect();
        let job = SetupJob {
            terms,
            change: &setup.change,
            workspace,
            original: task.original.clone(),
            hidden: self.hidden_in(workspace, task),
            app_port: None,
            rehearsal: Some(Rehearsal { url: listener.url.clone(), files }),
        };
        let request = listener.request(agent.work(&job).await?.ending);
        let lines: Vec<LedgerLine> = base::files::read_lines(&job.ledger).unwrap_or_default();
        let has_tools = |server: &&String| {
            let mut own = lines.iter().filter(|line| line.method == **server);
            own.any(|line| matches!(&line.entry, LedgerEntry::Definitions { tools } if !tools.is_empty()))
        };
        // A server's own last words say more than the client's "Connection closed".
        let silent = setup.change.servers.keys().filter(|server| !has_tools(server));
        let mut silent = silent.filter(|server| {
            request.as_ref().err().is_none_or(|it| it.contains(&format!("{server}:")))
        });
        if let Some(server) = silent.next() {
            let said =
                std::fs::read(job.server_log(server)).ok().and_then(|log| error_summary(&log));
            let said = said.or(request.err()).map(|said| format!(": {said}")).unwrap_or_default();
            return Ok(Err(format!("the server {server} listed no tools{said}")));
        }
        Ok(request.and_then(|request| {
            match setup.edits.unread_by(agent.project_files(), &request.text) {
                Some(cause) => Err(cause),
                None => Ok(Rehearsed {
                    opening: request.opening,
                    model: request.model.clone(),
                    on_demand: setup.edits.on_demand(&request.text),
                }),
            }
        }))
    }
}

/// The run's own files and the user's logins.
fn hidden_from_agents(tasks: &[Task], plan: &Plan<RunSettings>) -> Vec<PathBuf> {
    let settings = &plan.results.manifest.settings;
    let own = settings.setups.iter().map(|it| &*it.file).chain(settings.source.file.as_deref());
    let own = own.chain([plan.folder.path()]).map(Path::to_owned);
    let hidden = own.chain(login_files()).chain(tasks.iter().flat_map(Task::files_of_grading));
    hidden.flat_map(dunce::canonicalize).unique().collect()
}

/// A folder that changed between trials leaves the comparison fair only if every set-up had as many
/// on the earlier files. Otherwise the change would be counted as a set-up's effect, and this fails.
fn change_of_folder(
    task: &Task,
    now: &Snapshot,
    plan: &Plan<RunSettings>,
) -> Result<Option<String>> {
    let (id, results) = (&task.id, &plan.results);
    let rows = results.rows.iter().filter(|row| row.task == *id);
    let mut kept: HashMap<_, _> = rows.map(|row| (row.slot(), row)).collect();
    for slot in plan.slots() {
        kept.remove(&slot);
    }
    let earlier = kept.values().filter(|row| row.is_finished());
    let earlier = earlier.filter(|row| row.setup.iter().any(|it| it.files != now.id));
    let earlier = earlier.counts_by(|row| &row.method);
    let changed = format!("the folder of {id} has changed since its earlier trials");
    ensure!(
        results.manifest.methods.iter().map(|it| earlier.get(&it.name)).all_equal(),
        "{changed}, so the set-ups would be compared on different files; put it back as it was, or \
         choose another --out"
    );
    Ok((!earlier.is_empty())
        .then(|| format!("{changed}; every set-up gets the same mix of the two")))
}

/// Before any work has been done, a check should exit with 1.
async fn doubt_about_check(
    task: &Task,
    workspace: &Workspace,
    deadline: Duration,
) -> Result<Option<String>> {
    let (id, copy, place) = (&task.id, workspace.working(), Place::claim()?);
    let (task, evidence) = (task.at(&place), workspace.folder("evidence")?);
    let app = match App::start(&task, Some(&copy), deadline, &evidence).await {
        Ok(app) => app,
        Err(error) => return Ok(Some(format!("in {id}, {error:#}"))),
    };
    let ran = task.run_check(Some(&copy), "", deadline).await?;
    if let Some(app) = app {
        app.stop(&evidence).await?;
    }
    Ok(ran.and_then(|ran| match ran.code() {
        Some(1) => None,
        Some(0) if !task.expect.is_empty() => None,
        Some(0) => Some(format!("the check of {id} passes before any work is done, so an agent that does nothing will count as correct")),
        _ => Some(format!(
            "before any work is done, the check of {id} {}. A trial that ends so is invalid, and not \
             wrong; if that is how it fails, stop now and end it with `|| exit 1`",
            ran.ending()
        )),
    }))
}
