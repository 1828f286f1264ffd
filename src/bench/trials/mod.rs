//! `run`: an agent on every task with every method.

pub(crate) mod admin;
mod attempt;
mod billing;
mod budget;
mod expect_from;
mod grading;
mod scripted;
pub(crate) mod selection;
pub(crate) mod task;

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{Mutex, OwnedMutexGuard};
use url::Url;

use super::client::MeteredClient;
use super::practice::ServedSite;
use super::{Benchmark, Halt, Plan, Runner};
use crate::accounting::Prices;
use crate::agents::{Agent, Ending, Limits};
use crate::meter::Outcome;
use crate::methods::{Route, Spec};
use crate::net::{AllowedHost, Policy, address, is_private_host};
use crate::results::Slot;
use crate::results::trials::{Grade, RunSettings, Trial};
use crate::server::BYPASSES_PROXY;
use crate::sys::scratch;
use crate::text::Named;
use attempt::Conditions;
use budget::Budget;
use task::Task;

/// The pause between trials on public hosts, unless the user sets one.
const POLITE_PAUSE: Duration = Duration::from_secs(2);

pub(crate) struct Trials<'a> {
    settings: &'a RunSettings,
    /// `None` for the scripted agent.
    agent: Option<Box<dyn Agent>>,
    tasks: HashMap<&'a str, &'a Task>,
    /// The hosts of the tasks' own addresses.
    named_hosts: Vec<AllowedHost>,
    site: ServedSite,
    prices: Arc<Prices>,
    jobs: usize,
    budget: RefCell<Budget>,
    /// By method and host: why the method cannot take tasks there, if it cannot.
    skip_reasons: Mutex<HashMap<(String, String), Option<String>>>,
    /// A lock for each host, which holds whether a trial has been there before.
    hosts: RefCell<HashMap<String, Arc<Mutex<bool>>>>,
}

impl<'a> Trials<'a> {
    pub(crate) fn new(
        plan: &'a Plan<RunSettings>,
        tasks: &'a [Task],
        agent: Option<Box<dyn Agent>>,
        site: ServedSite,
        prices: Prices,
        jobs: usize,
    ) -> Self {
        let settings = &plan.results.manifest.settings;
        let spent: f64 = plan.resumed_rows().iter().filter_map(|row| row.cost_usd).sum();
        let host = |task: &Task| AllowedHost::of(&address::parse(&task.url).ok()?);
        Self {
            settings,
            agent,
            tasks: tasks.iter().map(|task| (task.id.as_str(), task)).collect(),
            named_hosts: tasks.iter().filter_map(host).collect(),
            site,
            prices: Arc::new(prices),
            jobs,
            budget: RefCell::new(Budget::new(settings.max_cost_usd.map(|cap| cap - spent), jobs)),
            skip_reasons: Mutex::default(),
            hosts: RefCell::default(),
        }
    }
}

impl Benchmark for Trials<'_> {
    type Settings = RunSettings;
    type Row = Trial;

    fn jobs(&self) -> usize {
        self.jobs
    }

    async fn measure(
        &self,
        slot: Slot<'_>,
        method: &Spec,
        runner: &Runner<'_>,
    ) -> Result<Option<Trial>> {
        let task = self.tasks[slot.task];
        let url = self.site.locate(&task.url)?;
        let mut row = self.skipped_row(slot, task);
        row.reason = match admin::mismatch(task, method, self.agent.is_none()) {
            None => self.skip_reason(task, method, &url, runner).await?,
            mismatch => mismatch,
        };
        if row.reason.is_some() {
            return Ok(Some(row));
        }
        let _host = self.wait_for_host(&url, runner).await;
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
            policy: self.policy(task, &url, runner),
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
    async fn wait_for_host(&self, url: &Url, runner: &Runner<'_>) -> Option<OwnedMutexGuard<bool>> {
        if runner.gateway.is_replay() {
            return None;
        }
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

    /// On our own copy of the practice site, nothing else can be reached.
    fn policy(&self, task: &Task, url: &Url, runner: &Runner) -> Policy {
        let named = self.named_hosts.iter().cloned().chain(AllowedHost::of(url));
        let policy = runner.policy(named, task.on_practice_site() && self.site.is_local());
        Policy { own_sites: Vec::from_iter(self.site.own_host()), ..policy }
    }

    /// Why a method cannot take tasks on this host, found out once and before anything is spent.
    async fn skip_reason(
        &self,
        task: &Task,
        method: &Spec,
        url: &Url,
        runner: &Runner<'_>,
    ) -> Result<Option<String>> {
        let mut known = self.skip_reasons.lock().await;
        let unknown = match known.entry((method.name.clone(), address::authority(url))) {
            Entry::Occupied(known) => return Ok(known.get().clone()),
            Entry::Vacant(unknown) => unknown,
        };
        let missing = || method.installed().err().map(|missing| missing.to_string());
        let reason = match method.barred_by(&runner.gateway, Some(url)).or_else(missing) {
            None => self.refusal(task, method, url, runner).await?,
            reason => reason,
        };
        Ok(unknown.insert(reason).clone())
    }

    /// Tries the page with a tool whose ways only a try can show: what its own guard lets through,
    /// or whether it heeds the proxy.
    async fn refusal(
        &self,
        task: &Task,
        method: &Spec,
        url: &Url,
        runner: &Runner<'_>,
    ) -> Result<Option<String>> {
        let has_own_guard = method.route != Route::Proxied && is_private_host(url);
        if !(has_own_guard || method.may_bypass_proxy && runner.gateway.is_replay()) {
            return Ok(None);
        }
        let (scratch, policy) = (scratch::folder()?, self.policy(task, url, runner));
        let server = runner.server_with_ledger(method, &policy, &scratch.path().join("ledger"))?;
        let client = MeteredClient::start(method, &server).await?;
        let reply = client.open(url).await;
        client.shut_down().await;
        let call = reply?.call;
        if !has_own_guard {
            return Ok(call.reason.filter(|reason| reason == BYPASSES_PROXY));
        }
        let advice = if task.on_practice_site() {
            "; publish the site with `site --export` and pass --site-url"
        } else {
            ""
        };
        Ok((call.outcome == Outcome::Refused)
            .then(|| format!("{} does not open private addresses{advice}", method.name)))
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
