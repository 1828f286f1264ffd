//! `run`: an agent on every task with every method.

pub(crate) mod admin;
mod attempt;
mod billing;
mod budget;
mod expect_from;
mod grading;
mod jobs;
mod scripted;
pub(crate) mod selection;
mod sites;
mod skipping;
pub(crate) mod task;

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{Mutex, OwnedMutexGuard};
use url::Url;

use super::{Benchmark, Halt, Plan, Runner};
use crate::accounting::Prices;
use crate::agents::{Agent, Ending, Limits};
use crate::methods::Spec;
use crate::net::{address, is_private_host};
use crate::results::Slot;
use crate::results::trials::{Grade, RunSettings, Trial};
use crate::text::Named;
use attempt::Conditions;
use budget::Budget;
use skipping::SkipReasons;
use task::Task;

pub(crate) use jobs::Jobs;
pub(crate) use sites::Sites;

/// The pause between trials on public hosts, unless the user sets one.
const POLITE_PAUSE: Duration = Duration::from_secs(2);

pub(crate) struct Trials<'a> {
    settings: &'a RunSettings,
    /// `None` for the scripted agent.
    agent: Option<Box<dyn Agent>>,
    tasks: HashMap<&'a str, &'a Task>,
    sites: Sites,
    prices: Arc<Prices>,
    jobs: Jobs,
    budget: RefCell<Budget>,
    skip_reasons: SkipReasons,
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
    ) -> Self {
        let settings = &plan.results.manifest.settings;
        let spent: f64 = plan.resumed_rows().iter().filter_map(|row| row.cost_usd).sum();
        Self {
            settings,
            agent,
            tasks: tasks.iter().map(|task| (task.id.as_str(), task)).collect(),
            sites,
            prices: Arc::new(prices),
            budget: RefCell::new(Budget::new(
                settings.max_cost_usd.map(|cap| cap - spent),
                jobs.count,
            )),
            jobs,
            skip_reasons: SkipReasons::default(),
            hosts: RefCell::default(),
        }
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
        let task = self.tasks[slot.task];
        let url = self.sites.start(task);
        let mut row = self.skipped_row(slot, task);
        row.reason = match admin::mismatch(task, method, self.agent.is_none()) {
            None => self.skip_reasons.find(task, method, &self.sites, runner).await?,
            mismatch => mismatch,
        };
        if row.reason.is_some() {
            return Ok(Some(row));
        }
        let _turn =
            self.jobs.wait(method, self.sites.serve(task) || runner.gateway.is_replay()).await;
        let _host = self.wait_for_host(url, runner).await;
        row.side_by_side = self.jobs.count > 1;
        if runner.is_halted() {
            return Ok(None);
        }
        let dollars = self.budget.borrow_mut().set_aside();
        if self.agent.is_some() && dollars.is_some_and(|left| left <= 0.0) {
            runner.halt(Halt::CapReached);
            return Ok(None);
        }
        let conditions = Conditions {
            task,
            method,
            agent: self.agent.as_deref(),
            policy: self.sites.policy(task, runner),
            url,
            limits: Limits {
                turns: task.max_turns.unwrap_or(self.settings.max_turns),
                time: Duration::from_secs_f64(self.settings.timeout_s),
                dollars,
            },
            prices: self.prices.clone(),
            runner,
        };
        let ending = conditions.attempt(&mut row).await?;
        self.budget.borrow_mut().settle(dollars, row.cost_usd.unwrap_or(0.0));
        if let Ending::Skipped(reason) = &ending {
            self.skip_reasons.learn(method, url, reason).await;
        }
        if let Some(why) = reason_to_halt(ending, &row, dollars.is_some()) {
            runner.halt(why);
        }
        Ok(Some(row))
    }
}

impl Trials<'_> {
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
        Ending::Fatal(reason) => Some(Halt::Fatal(reason)),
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
