//! `steps`: what a fixed sequence of forms and clicks costs in each browser tool, with no model.

mod check;
pub(crate) mod scenario;
mod trial;

use anyhow::Result;

use super::{Benchmark, Runner};
use results::Slot;
use results::steps::{StepsSettings, StepsTrial};
use scenario::Scenario;
use server::methods::Spec;

pub(crate) struct Steps<'a> {
    pub settings: &'a StepsSettings,
    pub scenario: &'a Scenario,
    /// Of the practice site.
    pub seed: u64,
}

impl Benchmark for Steps<'_> {
    type Settings = StepsSettings;
    type Row = StepsTrial;

    async fn measure(
        &self,
        slot: Slot<'_>,
        method: &Spec,
        runner: &Runner<'_>,
    ) -> Result<Option<StepsTrial>> {
        let trial = trial::run(self, method, slot.trial, runner);
        runner.stop.run_until_cancelled(trial).await.transpose()
    }
}
