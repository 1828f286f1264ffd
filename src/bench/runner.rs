//! Running a plan: each trial in its turn, and each row on the disk as soon as it is known.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use futures::StreamExt;
use itertools::Itertools;
use tokio_util::sync::CancellationToken;

use super::Plan;
use base::text::Named;
use base::tokens::Tokenizer;
use net::{AllowedHost, Gateway, Policy};
use results::{Folder, Manifest, Recording, Row, Settings, Slot};
use server::methods::{Mode, Registry, Spec};
use sys::Command;
use sys::alarm::Alarm;

/// What is particular to one benchmark.
pub(crate) trait Benchmark {
    type Settings: Settings<Row = Self::Row>;
    type Row: Row;

    /// Makes one attempt. `None` if the run ended first. A failure of the method belongs in the
    /// row: an error is one of our own, and ends the run.
    async fn measure(
        &self,
        slot: Slot<'_>,
        method: &Spec,
        runner: &Runner,
    ) -> Result<Option<Self::Row>>;

    /// How many trials may run side by side. They take turns on one thread.
    fn jobs(&self) -> usize {
        1
    }

    /// Whether rows are saved in the order in which their trials began, and not as they end. A kill
    /// may then lose a finished trial, so it is for trials that are free.
    fn keeps_order(&self) -> bool {
        false
    }

    /// May change the order of the trials.
    fn arrange(&self, _: &mut [Slot]) {}

    /// Ends whatever was kept running between trials.
    async fn finish(&self) {}
}

/// What the trials of a run share.
pub(crate) struct Runner<'a> {
    pub(super) folder: &'a Folder,
    pub(super) registry: &'a Registry,
    pub(super) gateway: Arc<Gateway>,
    /// Fires when the user stops the run.
    pub(super) stop: CancellationToken,
    allowed: Vec<AllowedHost>,
    no_render: bool,
    halt: RefCell<Option<Halt>>,
    alarm: Alarm,
}

/// Why a run ended before its last trial.
#[derive(Debug, PartialEq)]
pub(crate) enum Halt {
    Stopped,
    CapReached,
    Fatal(String),
}

impl<'a> Runner<'a> {
    pub(crate) fn new<S: Settings>(
        plan: &'a Plan<S>,
        registry: &'a Registry,
        gateway: Arc<Gateway>,
        stop: CancellationToken,
    ) -> Result<Self> {
        let allowed = plan.results.manifest.allow_hosts.iter().filter_map(|host| host.parse().ok());
        Ok(Self {
            folder: &plan.folder,
            registry,
            gateway,
            stop,
            allowed: allowed.collect(),
            no_render: plan.results.manifest.no_render,
            halt: RefCell::default(),
            alarm: Alarm::create()?,
        })
    }

    /// Runs the plan's trials with these methods, and shows each row to `progress`.
    pub(crate) async fn execute<B: Benchmark>(
        self,
        benchmark: &B,
        plan: &Plan<B::Settings>,
        methods: &[&Spec],
        progress: impl Fn(&B::Row),
    ) -> Result<Option<Halt>> {
        self.folder.save_manifest(&plan.results.manifest)?;
        let rows = self.folder.appender(B::Settings::KIND)?;
        let attempts = plan.results.rows.iter().counts_by(Row::slot);
        let save = |mut row: B::Row| {
            let attempt = attempts.get(&row.slot()).map_or(1, |earlier| *earlier as u32 + 1);
            row.set_attempt(attempt);
            rows.append(&row).inspect(|()| progress(&row))
        };
        // After a halt no trial starts, but those that run have been paid for, and may finish.
        let attempt = async |(place, slot): (usize, Slot)| {
            if self.is_halted() {
                return (place, None);
            }
            let method = methods.iter().find(|spec| spec.name == slot.method);
            let method = method.expect("the plan has only methods that were chosen");
            let row = self.or_halt(benchmark.measure(slot, method, &self).await).flatten();
            // Any trial that was running may have met the failure.
            let Some(reason) = self.alarm.reason() else { return (place, row) };
            self.halt.replace(Some(Halt::Fatal(reason.clone())));
            (place, row.and_then(|row| row.spoilt_by(reason)))
        };
        let mut slots = plan.slots();
        benchmark.arrange(&mut slots);
        let trials = futures::stream::iter(slots).enumerate().map(attempt);
        let mut ended = std::pin::pin!(trials.buffer_unordered(benchmark.jobs()));
        let (mut waiting, mut saved) = (HashMap::new(), 0);
        while let Some((place, row)) = ended.next().await {
            waiting.insert(if benchmark.keeps_order() { place } else { saved }, row);
            while let Some(row) = waiting.remove(&saved) {
                self.or_halt(row.map_or(Ok(()), save));
                saved += 1;
            }
        }
        benchmark.finish().await;
        if let Some(file) = self.gateway.recorded_file() {
            let saved = Recording::finished(file).and_then(|recording| {
                let manifest = plan.results.manifest.clone();
                self.folder.save_manifest(&Manifest { record: Some(recording), ..manifest })
            });
            // What stopped the run, such as a full disk, may be why this fails too.
            if !matches!(*self.halt.borrow(), Some(Halt::Fatal(_))) {
                saved?;
            }
        }
        Ok(self.halt.take().or(self.stop.is_cancelled().then_some(Halt::Stopped)))
    }

    /// Lets no further trial start. The first reason is the one that is reported.
    pub(super) fn halt(&self, why: Halt) {
        self.halt.borrow_mut().get_or_insert(why);
    }

    /// An error of our own ends the run.
    fn or_halt<T>(&self, result: Result<T>) -> Option<T> {
        result
            .inspect_err(|error| _ = self.halt.replace(Some(Halt::Fatal(format!("{error:#}")))))
            .ok()
    }

    pub(super) fn is_halted(&self) -> bool {
        self.stop.is_cancelled() || self.halt.borrow().is_some()
    }

    /// Allows the hosts of `--allow-host`, and those that a benchmark's own tasks name.
    pub(super) fn policy(
        &self,
        named: impl IntoIterator<Item = AllowedHost>,
        allowed_only: bool,
    ) -> Policy {
        Policy {
            allowed: self.allowed.iter().cloned().chain(named).unique().collect(),
            allowed_only,
            ..Policy::default()
        }
    }

    /// The command of a server that writes to the folder's own ledger.
    pub(super) fn server(
        &self,
        method: &Spec,
        policy: &Policy,
        tokenizer: Tokenizer,
    ) -> Result<Command> {
        let command = self.server_with_ledger(method, policy, &self.folder.ledger()?)?;
        Ok(command.args(["--tokenizer", tokenizer.name()]))
    }

    /// The command that serves one method.
    pub(super) fn server_with_ledger(
        &self,
        method: &Spec,
        policy: &Policy,
        ledger: &Path,
    ) -> Result<Command> {
        let mut command =
            Command::new([std::env::current_exe()?]).args(["serve", "--method", &method.name]);
        for host in &policy.allowed {
            command = command.args(["--allow-host", &host.to_string()]);
        }
        if let Some(file) = &self.registry.config {
            command = command.arg("--config").arg(file);
        }
        if let Some(file) = self.gateway.handover() {
            command = command.arg("--gateway").arg(file);
            for site in &policy.own_sites {
                command = command.args(["--own-site", &site.to_string()]);
            }
        }
        // A tool with a model of its own must be able to reach it.
        let allowed_only = policy.allowed_only && !method.own_model;
        let command = command.args(allowed_only.then_some("--allowed-only"));
        Ok(command
            .args(self.no_render.then_some("--no-render"))
            .args((method.mode == Mode::Steps).then_some("--steps"))
            .arg("--alarm")
            .arg(self.alarm.file())
            .arg("--ledger")
            .arg(ledger))
    }
}
