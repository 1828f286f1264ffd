//! `steps`: what a fixed sequence of forms and clicks costs in each browser tool, with no model.

mod check;
pub(crate) mod row;
pub(crate) mod scenario;

mod trial;

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::folder::{BenchmarkKind, Folder, STEPS};
use super::manifest::MethodRecord;
use crate::files::Version;
use crate::methods::{Registry, Spec};
use crate::net::Policy;
use crate::tokens::Tokenizer;
use row::StepsTrial;
use scenario::Scenario;

/// The `run.json` of `steps`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub v: Version,
    pub kind: BenchmarkKind,
    pub version: String,
    pub started: Timestamp,
    #[serde(flatten)]
    pub settings: StepsSettings,
    pub methods: Vec<MethodRecord>,
    pub scenario: scenario::ScenarioRecord,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct StepsSettings {
    pub seed: u64,
    pub trials: u32,
    pub tokenizer: Tokenizer,
}

pub(crate) struct Steps<'a> {
    pub settings: StepsSettings,
    pub scenario: &'a Scenario,
    pub registry: &'a Registry,
    pub folder: &'a Folder,
    /// What may be reached beside the hosts that the scenario names.
    pub policy: Policy,
    pub step_timeout: Duration,
    pub stop: CancellationToken,
}

impl Steps<'_> {
    /// Runs one trial at a time, in rounds whose order the seed shuffles.
    pub(crate) async fn execute(
        &self,
        methods: &[&Spec],
        mut progress: impl FnMut(&StepsTrial),
    ) -> Result<()> {
        let rows = self.folder.appender(STEPS)?;
        let mut dice = rand_chacha::ChaCha8Rng::seed_from_u64(self.settings.seed);
        let mut order = methods.to_vec();
        for number in 1..=self.settings.trials {
            order.shuffle(&mut dice);
            for method in &order {
                let trial = trial::run(self, method, number);
                let Some(row) = self.stop.run_until_cancelled(trial).await.transpose()? else {
                    return Ok(());
                };
                rows.append(&row)?;
                progress(&row);
            }
        }
        Ok(())
    }
}
