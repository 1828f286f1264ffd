//! A run: every task with every method, so many times, in a seeded order.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::client::{MeteredClient, server_command};
use super::folder::{Folder, TRIALS};
use super::manifest::{Manifest, RunSettings};
use super::practice::Practice;
use super::row::{Grade, Key, Limit, Trial};
use super::task::Task;
use super::trial::Conditions;
use crate::accounting::Prices;
use crate::agents::{Agent, Limits};
use crate::meter::Outcome;
use crate::methods::{Registry, Route, Spec};
use crate::net::{AllowedHost, Policy, address, is_private_host};
use crate::sys::{Appender, scratch};
use crate::text::{Named, Secrets};

/// The pause between trials on public hosts, unless the user sets one.
const POLITE_PAUSE: Duration = Duration::from_secs(2);

/// One trial to be run.
#[derive(Clone, Copy)]
pub(crate) struct Slot<'a> {
    pub task: &'a Task,
    pub method: &'a Spec,
    pub trial: u32,
}

pub(crate) struct Run<'a> {
    pub settings: &'a RunSettings,
    /// `None` for the scripted agent.
    pub agent: Option<&'a dyn Agent>,
    pub registry: &'a Registry,
    pub site: &'a Practice,
    pub folder: &'a Folder,
    pub allowed: Vec<AllowedHost>,
    pub prices: Arc<Prices>,
    pub jobs: usize,
    /// What may still be spent.
    pub dollars: Option<f64>,
    pub stop: CancellationToken,
}

/// Why a run ended before its last trial.
#[derive(Debug, PartialEq)]
pub(crate) enum Halt {
    Stopped,
    CapReached,
    Fatal(String),
}

/// The run's money, when it has a cap.
struct Budget {
    /// What is neither spent nor set aside for a trial that is running.
    left: Option<f64>,
    running: usize,
}

/// What the trials of a run share while they run side by side, on one task of the runtime.
struct Shared<'a> {
    rows: Appender,
    /// The number of the last attempt at each trial.
    attempts: HashMap<Key<'a>, u32>,
    budget: RefCell<Budget>,
    halt: RefCell<Option<Halt>>,
    /// By method and host.
    obstacles: Mutex<HashMap<(String, String), Option<String>>>,
    /// Each host's turn, and whether a trial has been there before.
    hosts: RefCell<HashMap<String, Rc<Mutex<bool>>>>,
}

/// The manifest's trials of these tasks and methods, in its order, but for those in `finished`.
pub(crate) fn slots<'a>(
    manifest: &Manifest,
    tasks: &'a [Task],
    methods: &[&'a Spec],
    finished: &[Trial],
) -> Vec<Slot<'a>> {
    let last: HashMap<Key, &Trial> = finished.iter().map(|row| (row.key(), row)).collect();
    let tasks: HashMap<&str, &Task> = tasks.iter().map(|task| (task.id.as_str(), task)).collect();
    let open = manifest
        .plan()
        .into_iter()
        .filter(|key| last.get(key).is_none_or(|row| !row.is_finished()));
    let slot = |(task, method, trial): Key| {
        Some(Slot {
            task: tasks.get(task)?,
            method: methods.iter().find(|spec| spec.name == method)?,
            trial,
        })
    };
    open.filter_map(slot).collect()
}

impl Run<'_> {
    /// Starts the slots in order, `jobs` at a time, appending each row as it finishes and showing
    /// it to `progress`. `earlier` are the rows that the folder has already.
    pub(crate) async fn execute(
        &self,
        slots: &[Slot<'_>],
        earlier: &[Trial],
        progress: impl Fn(&Trial),
    ) -> Result<Option<Halt>> {
        let shared = Shared {
            rows: self.folder.appender(TRIALS)?,
            attempts: earlier.iter().map(|row| (row.key(), row.attempt)).collect(),
            budget: RefCell::new(Budget { left: self.dollars, running: 0 }),
            halt: RefCell::default(),
            obstacles: Mutex::default(),
            hosts: RefCell::default(),
        };
        // After an error no trial starts, but those that run have been paid for, and may finish.
        let trial = async |slot| match self.trial(slot, &shared).await {
            Ok(row) => row.iter().for_each(&progress),
            Err(error) => drop(shared.halt.replace(Some(Halt::Fatal(format!("{error:#}"))))),
        };
        futures::stream::iter(slots).for_each_concurrent(self.jobs, trial).await;
        Ok(shared.halt.take().or(self.stop.is_cancelled().then_some(Halt::Stopped)))
    }

    /// `None` if the run ended before the trial's turn.
    async fn trial(&self, slot: &Slot<'_>, shared: &Shared<'_>) -> Result<Option<Trial>> {
        let halted = || self.stop.is_cancelled() || shared.halt.borrow().is_some();
        let halt = |why| {
            shared.halt.borrow_mut().get_or_insert(why);
        };
        if halted() {
            return Ok(None);
        }
        let url = self.site.locate(&slot.task.url)?;
        let mut row = self.blank_row(slot);
        row.attempt = shared.attempts.get(&row.key()).map_or(1, |last| last + 1);
        let place = (slot.method.name.clone(), address::authority(&url));
        let obstacle = match shared.obstacles.lock().await.entry(place) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(unknown) => unknown.insert(self.obstacle(slot, &url).await?).clone(),
        };
        row.reason =
            super::admin::mismatch(slot.task, slot.method, self.agent.is_none()).or(obstacle);
        if row.reason.is_none() {
            // A public host gets one trial at a time, and a pause between them.
            let pause =
                self.settings.pause_s.map(Duration::from_secs_f64).filter(|pause| !pause.is_zero());
            let pause = if is_private_host(&url) {
                pause
            } else {
                Some(self.settings.pause_s.map_or(POLITE_PAUSE, Duration::from_secs_f64))
            };
            let host =
                shared.hosts.borrow_mut().entry(address::authority(&url)).or_default().clone();
            let mut turn = None;
            if let Some(pause) = pause
                && std::mem::replace(&mut **turn.insert(host.lock().await), true)
            {
                self.stop.run_until_cancelled(tokio::time::sleep(pause)).await;
            }
            if halted() {
                return Ok(None);
            }
            let dollars = shared.budget.borrow_mut().set_aside(self.jobs);
            if self.agent.is_some() && dollars.is_some_and(|left| left <= 0.0) {
                halt(Halt::CapReached);
                return Ok(None);
            }
            let fatal = self.attempt(slot, url, dollars, &mut row).await?;
            shared.budget.borrow_mut().settle(dollars, row.cost_usd.unwrap_or(0.0));
            let unpriced = (dollars.is_some() && row.requests.is_some() && row.cost_usd.is_none()).then(|| {
                let model = row.model.as_deref().unwrap_or("the model");
                format!("{model} has no known price or told no usage, so --max-cost cannot be kept; add it to prices.toml (docs/prices.md)")
            });
            let capped = (row.limit == Some(Limit::Spending)).then_some(Halt::CapReached);
            fatal.or(unpriced).map(Halt::Fatal).or(capped).into_iter().for_each(halt);
        }
        shared.rows.append(&row)?;
        Ok(Some(row))
    }

    fn blank_row(&self, slot: &Slot) -> Trial {
        Trial {
            task: slot.task.id.clone(),
            task_hash: Some(slot.task.fingerprint()),
            tier: slot.task.tier.clone(),
            method: slot.method.name.to_owned(),
            agent: self.settings.agent.name().to_owned(),
            model: self.settings.model.clone(),
            trial: slot.trial,
            at: Some(jiff::Timestamp::now()),
            outcome: Grade::Skipped,
            ..Trial::default()
        }
    }

    async fn attempt(
        &self,
        slot: &Slot<'_>,
        url: Url,
        dollars: Option<f64>,
        row: &mut Trial,
    ) -> Result<Option<String>> {
        let evidence =
            self.folder.evidence(&format!("{}--{}--{}", row.method, row.trial, row.task))?;
        let limits = Limits {
            turns: slot.task.max_turns.unwrap_or(self.settings.max_turns),
            time: Duration::from_secs_f64(self.settings.timeout_s),
            dollars,
        };
        let policy = self.policy(slot.task, &url);
        let conditions = Conditions {
            task: slot.task,
            url,
            method: slot.method,
            registry: self.registry,
            agent: self.agent,
            policy,
            limits,
            prices: self.prices.clone(),
        };
        let path = self.folder.path().join(&evidence);
        row.evidence = Some(evidence);
        row.at = Some(jiff::Timestamp::now());
        let Some(secrets) = Secrets::in_url(&conditions.url)? else {
            return conditions.run(row, &path, &self.stop).await;
        };
        let unscrubbed = scratch::folder()?;
        let fatal = conditions.run(row, unscrubbed.path(), &self.stop).await?;
        copy_evidence(&secrets, unscrubbed.path(), &path)?;
        let Trial { task, task_hash, method, evidence, .. } = row.clone();
        *row = Trial { task, task_hash, method, evidence, ..secrets.hide_in(row)? };
        Ok(fatal)
    }

    /// On our own copy of the practice site, nothing else can be reached.
    fn policy(&self, task: &Task, url: &Url) -> Policy {
        let mut allowed = self.allowed.clone();
        allowed.extend(AllowedHost::of(url).filter(|host| !self.allowed.contains(host)));
        Policy { allowed, allowed_only: task.on_practice_site() && self.site.is_local() }
    }

    /// Why a method cannot take tasks on this host, found out before anything is spent.
    async fn obstacle(&self, slot: &Slot<'_>, url: &Url) -> Result<Option<String>> {
        if let Err(missing) = slot.method.installed() {
            return Ok(Some(missing.to_string()));
        }
        if slot.method.route == Route::Proxied || !is_private_host(url) {
            return Ok(None);
        }
        // The tool has a guard of its own, and only the tool knows what that lets through.
        let scratch = scratch::folder()?;
        let server = server_command(
            self.registry,
            slot.method,
            &self.policy(slot.task, url),
            &scratch.path().join("ledger"),
        )?;
        let client = MeteredClient::start(slot.method, &server).await?;
        let visit = client.open(url).await;
        client.leave().await;
        let advice = if slot.task.on_practice_site() {
            "; publish the site with `site --export` and pass --site-url"
        } else {
            ""
        };
        Ok((visit?.call.outcome == Outcome::Refused)
            .then(|| format!("{} does not open private addresses{advice}", slot.method.name)))
    }
}

impl Budget {
    /// A starting trial's share, such that `jobs` trials together cannot spend more than is left.
    fn set_aside(&mut self, jobs: usize) -> Option<f64> {
        let share = self.left? / jobs.saturating_sub(self.running).max(1) as f64;
        self.left = self.left.map(|left| left - share);
        self.running += 1;
        Some(share)
    }

    fn settle(&mut self, share: Option<f64>, spent: f64) {
        self.left = self.left.zip(share).map(|(left, share)| left + share - spent);
        self.running = self.running.saturating_sub(1);
    }
}

/// Copies a folder without its secrets, and without the streamed fragments, which cut a secret in two.
fn copy_evidence(secrets: &Secrets, from: &Path, to: &Path) -> Result<()> {
    for file in std::fs::read_dir(from)?.flatten().filter(|file| file.path().is_file()) {
        let text = String::from_utf8_lossy(&std::fs::read(file.path())?).into_owned();
        let whole: String = text
            .split_inclusive('\n')
            .filter(|line| !line.contains("\"content_block_delta\""))
            .collect();
        crate::sys::replace_private(&to.join(file.file_name()), secrets.hide(&whole).as_bytes())?;
    }
    Ok(())
}
