//! Telling a method that reads badly from one that never started. The first is `wrong`; the second
//! has not been measured, and no further trial of it is paid for.

use std::collections::HashMap;

use tokio::sync::Mutex;

use crate::bench::{Runner, try_out};
use base::ledger::Outcome;
use results::Row;
use results::trials::{Grade, Trial, TrialCall};
use server::methods::Spec;

/// For each method that has been looked into: why it cannot start, or `None` if it can.
#[derive(Default)]
pub(super) struct StartFailures(Mutex<HashMap<String, Option<String>>>);

impl StartFailures {
    pub(super) async fn known(&self, method: &Spec) -> Option<String> {
        self.0.lock().await.get(&method.name).cloned().flatten()
    }

    /// Makes a trial `invalid` if all its calls failed because its method cannot start.
    pub(super) async fn explain(&self, row: &mut Trial, method: &Spec, runner: &Runner<'_>) {
        let reached_nothing = |call: &TrialCall| {
            call.status.is_none() && call.outcome.is_none_or(|it| it == Outcome::Error)
        };
        if !row.has_result() || row.calls.is_empty() || runner.stop.is_cancelled() {
            return;
        }
        let mut known = self.0.lock().await;
        if !row.calls.iter().all(reached_nothing) {
            known.insert(method.name.clone(), None);
        } else if !known.contains_key(&method.name) {
            let failure = runner.stop.run_until_cancelled(try_out(method)).await;
            let reason =
                |error| method.secrets.hide(&format!("{} cannot start: {error:#}", method.name));
            known.insert(method.name.clone(), failure.and_then(Result::err).map(reason));
        }
        if let Some(reason) = &known[&method.name] {
            (row.outcome, row.reason, row.limit) = (Grade::Invalid, Some(reason.clone()), None);
        }
    }
}
