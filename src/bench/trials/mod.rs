//! `run`: an agent on every task with every method, or with every set-up.

pub(crate) mod actions;
pub(crate) mod admin;
mod app;
mod attempt;
mod billing;
mod commands;
mod evidence;
mod expect_from;
mod forwarding;
mod grading;
mod jobs;
pub(crate) mod replies;
mod scripted;
pub(crate) mod selection;
pub(crate) mod setups;
mod sites;
mod skipping;
mod start_check;
pub(crate) mod task;
mod task_file;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{Mutex, OwnedMutexGuard};
use url::Url;

use super::{Benchmark, Halt, Plan, Runner};
use crate::agents::{Agent, Budget, Ending, Limits};
use app::Place;
use attempt::Conditions;
use base::address::{self, is_private_host};
use base::expect::Fact;
use base::text::{Named, Secrets, inert};
use results::trials::{Grade, RunSettings, Trial};
use results::{Row, Slot};
use server::methods::{Mode, Spec};
use setups::Setups;
use skipping::SkipReasons;
use start_check::StartFailures;
use task::Task;
use usage::accounting::Prices;

pub(crate) use jobs::Jobs;
pub(crate) use sites::Sites;

/// The pause between trials on public hosts, unless the user sets one.
const POLITE_PAUSE: Duration = Duration::from_secs(2);

pub(crate) struct Trials<'a> {
    settings: &'a RunSettings,
    /// `None` for the scripted agent.
    agent: Option<Box<dyn Agent>>,
    /// `None` in a run of methods.
    setups: Option<Setups<'a>>,
    tasks: HashMap<&'a str, &'a Task>,
    sites: Sites,
    prices: Arc<Prices>,
    jobs: Jobs,
    /// `None` without a cap, and for the scripted agent.
    budget: Option<Arc<Budget>>,
    /// Pay also for a trial that is known to have no right answer to be graded against.
    allow_ungraded: bool,
    /// The tasks of which the user has been told so.
    warned_of: RefCell<HashSet<&'a str>>,
    skip_reasons: SkipReasons,
    start_failures: StartFailures,
    /// A lock for each host, which holds whether a trial has been there before.
    hosts: RefCell<HashMap<String, Arc<Mutex<bool>>>>,
}

impl<'a> Trials<'a> {
    pub(crate) fn new(
        plan: &'a Plan<RunSettings>,
        tasks: &'a [Task],
        agent: Option<Box<dyn Agent>>,
        sites: Sites,
        prices: Prices,
        jobs: Jobs,
        allow_ungraded: bool,
    ) -> Self {
        let (settings, earlier) = (&plan.results.manifest.settings, plan.resumed_rows());
        let spent = earlier.iter().filter_map(|row| row.cost_usd).sum();
        let whole = earlier.iter().filter(|row| row.has_result());
        let dearest = whole.filter_map(|row| row.cost_usd).reduce(f64::max);
        let cap = agent.as_ref().and(settings.max_cost_usd);
        Self {
            settings,
            agent,
            setups: None,
            tasks: tasks.iter().map(|task| (task.id.as_str(), task)).collect(),
            sites,
            prices: Arc::new(prices),
            jobs,
            budget: cap.map(|cap| Budget::new(cap, spent, dearest)),
            allow_ungraded,
            warned_of: RefCell::default(),
            skip_reasons: SkipReasons::default(),
            start_failures: StartFailures::default(),
            hosts: RefCell::default(),
        }
    }

    pub(crate) fn with_setups(self, setups: Option<Setups<'a>>) -> Self {
        Self { setups, ..self }
    }
}

impl Benchmark for Trials<'_> {
    type Settings = RunSettings;
    type Row = Trial;

    fn jobs(&self) -> usize {
        self.jobs.count
    }

    fn keeps_order(&self) -> bool {
        self.jobs.is_our_choice()
    }

    async fn measure(
        &self,
        slot: Slot<'_>,
        method: &Spec,
        runner: &Runner<'_>,
    ) -> Result<Option<Trial>> {
        let written = self.tasks[slot.task];
        let mut row = self.skipped_row(slot, written);
        let place = written.serve.as_ref().map(|_| Place::claim()).transpose()?;
        let own = place.as_ref().map(|place| written.at(place));
        let task = own.as_ref().unwrap_or(written);
        let url = self.sites.start(task);
        let url = url.as_ref();
        // A script runs a tool as its users do, and an agent gets it through our server.
        let takes_steps = self.agent.is_none() && !task.steps.is_empty();
        let method =
            runner.registry.step_taker(&method.name).filter(|_| takes_steps).unwrap_or(method);
        if let Some(setups) = &self.setups {
            if let Some(fault) = setups.fault(written, slot.method) {
                return Ok(Some(Trial { outcome: Grade::Invalid, reason: Some(fault), ..row }));
            }
        } else if let Some(mismatch) = admin::mismatch(task, method, self.agent.is_none()) {
            row.reason = Some(mismatch);
        } else if takes_steps && method.mode != Mode::Steps {
            row.reason = Some(format!(
                "the scripted agent cannot take a task's `actions` with {}",
                method.name
            ));
        } else {
            row.reason = self.skip_reasons.find(task, method, &self.sites, runner).await?;
        }
        if row.reason.is_some() {
            return Ok(Some(row));
        }
        let _turn =
            self.jobs.wait(method, self.sites.serve(task) || runner.gateway.is_replay()).await;
        let _host = self.wait_for_host(url, runner).await;
        row.side_by_side = self.jobs.count > 1;
        let budget = match &self.budget {
            None => None,
            Some(budget) if let Some(admitted) = budget.admit().await => Some(Arc::new(admitted)),
            Some(_) => {
                runner.halt(Halt::CapReached);
                None
            }
        };
        if runner.is_halted() {
            return Ok(None);
        }
        if let Some(reason) = self.start_failures.known(method).await {
            return Ok(Some(Trial { outcome: Grade::Invalid, reason: Some(reason), ..row }));
        }
        let conditions = Conditions {
            task,
            method,
            agent: self.agent.as_deref(),
            setups: self.setups.as_ref(),
            policy: self.sites.policy(task, runner),
            url,
            secrets: Secrets::of(&(task, url), &[])?,
            limits: Limits {
                turns: task.max_turns.unwrap_or(self.settings.max_turns),
                time: Duration::from_secs_f64(self.settings.timeout_s),
                budget: budget.clone(),
            },
            prices: self.prices.clone(),
            runner,
        };
        let expected = conditions.expected().await;
        if let Some(reason) = self.not_worth_paying(written, &expected, &conditions).await {
            return Ok(Some(Trial { reason: Some(reason), ungradable: true, ..row }));
        }
        let ending = conditions.attempt(&mut row, expected).await?;
        if self.setups.is_none() {
            self.start_failures.explain(&mut row, method, runner).await;
        }
        budget.inspect(|budget| budget.settle(row.cost_usd.unwrap_or(0.0), row.has_result()));
        if let Ending::Skipped(reason) = &ending {
            self.skip_reasons.learn(method, url, reason).await;
        }
        if let Some(why) = reason_to_halt(ending, &row, self.budget.is_some()) {
            runner.halt(why);
        }
        Ok(Some(row))
    }
}

impl<'a> Trials<'a> {
    /// Why a real agent is not put on a task: its author meant it to be graded, and it cannot be.
    async fn not_worth_paying(
        &self,
        task: &'a Task,
        expected: &Result<Vec<Fact>>,
        conditions: &Conditions<'_>,
    ) -> Option<String> {
        if self.agent.is_none() || self.allow_ungraded {
            return None;
        }
        let cause = match expected {
            Err(error) => conditions.secrets.hide(&format!("expect_from failed: {error:#}")),
            Ok(_) if conditions.starts_at_a_miss().await => {
                "its first page is not in the recording".into()
            }
            Ok(_) => format!("it has `{}` in place of `expect`", task.misnamed_expect()?),
        };
        let reason =
            format!("it could not be graded, since {cause}; --allow-ungraded runs it anyway");
        if self.warned_of.borrow_mut().insert(&task.id) {
            tracing::warn!("{}", inert(&format!("{} is skipped: {reason}", task.id)));
        }
        Some(reason)
    }

    fn skipped_row(&self, slot: Slot, task: &Task) -> Trial {
        Trial {
            task: task.id.clone(),
            task_hash: Some(task.fingerprint()),
            tier: task.tier.clone(),
            method: slot.method.to_owned(),
            agent: self.settings.agent.name().to_owned(),
            model: self.settings.model.clone(),
            trial: slot.trial,
            at: Some(jiff::Timestamp::now()),
            outcome: Grade::Skipped,
            ..Trial::default()
        }
    }

    /// A public host gets one trial at a time, and a pause between them. So does any host if the
    /// user has set a pause, and none in a replay. The next trial waits until the guard is dropped.
    async fn wait_for_host(
        &self,
        url: Option<&Url>,
        runner: &Runner<'_>,
    ) -> Option<OwnedMutexGuard<bool>> {
        let url = url.filter(|_| !runner.gateway.is_replay())?;
        let pause = match self.settings.pause_s.map(Duration::from_secs_f64) {
            None | Some(Duration::ZERO) if is_private_host(url) => return None,
            pause => pause.unwrap_or(POLITE_PAUSE),
        };
        let host = self.hosts.borrow_mut().entry(address::authority(url)).or_default().clone();
        let mut was_visited = host.lock_owned().await;
        if std::mem::replace(&mut *was_visited, true) {
            runner.stop.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
        Some(was_visited)
    }
}

/// Why no trial should start after this one, if none should.
fn reason_to_halt(ending: Ending, row: &Trial, has_cap: bool) -> Option<Halt> {
    match ending {
        Ending::Fatal(reason) => Some(Halt::Fatal(row.reason.clone().unwrap_or(reason))),
        _ if has_cap && row.requests.is_some() && row.cost_usd.is_none() => {
            let model = row.model.as_deref().unwrap_or("the model");
            Some(Halt::Fatal(format!(
                "{model} has no known price or told no usage, so --max-cost cannot be kept; add it to prices.toml (docs/prices.md)"
            )))
        }
        Ending::SpendingLimit => Some(Halt::CapReached),
        _ => None,
    }
}
