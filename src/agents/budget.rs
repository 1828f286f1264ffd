//! The money of a run that has a cap: one sum, from which all running trials spend.
//!
//! A trial that the cap cuts short has been paid for and tells nothing. So a trial starts beside
//! others only if the money should see all of them to their end. Take a cap of $0.05, trials of
//! $0.019 and eight jobs. Started together, all eight would be cut at a third of their way. Here
//! the first runs alone, and shows what a trial costs. The $0.031 that is left is too little for
//! two at once, so the others follow one by one, just as with one job.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{Mutex, watch};

/// An agent's cost varies about twofold from trial to trial, so each running trial is expected to
/// need this many times the cost of the dearest so far.
const MARGIN: f64 = 2.0;

pub(crate) struct Budget {
    spending: watch::Sender<Spending>,
    /// Trials start in the order in which they asked. It holds how many have started.
    queue: Mutex<u64>,
}

/// One running trial's access to the budget.
pub(crate) struct TrialBudget {
    budget: Arc<Budget>,
    id: u64,
}

struct Spending {
    cap: f64,
    /// By the trials that have ended.
    settled: f64,
    /// By each running trial, so far.
    running: HashMap<u64, f64>,
    /// Of the trials that ran to their end.
    dearest: Option<f64>,
}

impl Budget {
    /// `spent` and `dearest` are those of the run that is resumed.
    pub(crate) fn new(cap: f64, spent: f64, dearest: Option<f64>) -> Arc<Self> {
        let spending = Spending { cap, settled: spent, running: HashMap::new(), dearest };
        Arc::new(Self { spending: watch::Sender::new(spending), queue: Mutex::new(0) })
    }

    /// Waits until one more trial may start. `None` once the whole is spent.
    pub(crate) async fn admit(self: &Arc<Self>) -> Option<TrialBudget> {
        let (mut started, mut changes) = (self.queue.lock().await, self.spending.subscribe());
        let is_decided = |now: &Spending| now.is_spent() || now.has_room();
        if changes.wait_for(is_decided).await.ok()?.is_spent() {
            return None;
        }
        *started += 1;
        self.spending.send_modify(|now| _ = now.running.insert(*started, 0.0));
        Some(TrialBudget { budget: self.clone(), id: *started })
    }
}

impl TrialBudget {
    /// Takes all that the trial has cost so far, and tells whether the run has money left.
    pub(super) fn lasts_after(&self, spent: f64) -> bool {
        let spending = &self.budget.spending;
        spending.send_if_modified(|now| now.running.insert(self.id, spent) != Some(spent));
        !spending.borrow().is_spent()
    }

    /// Takes the trial's final cost. One that was not `whole` is no guide to what others will cost.
    pub(crate) fn settle(&self, cost: f64, whole: bool) {
        self.budget.spending.send_modify(|now| {
            now.running.insert(self.id, cost);
            if whole && now.dearest < Some(cost) {
                now.dearest = Some(cost);
            }
        });
    }
}

impl Drop for TrialBudget {
    fn drop(&mut self) {
        let close = |now: &mut Spending| now.settled += now.running.remove(&self.id).unwrap_or(0.0);
        self.budget.spending.send_modify(close);
    }
}

impl Spending {
    fn is_spent(&self) -> bool {
        self.settled + self.running.values().sum::<f64>() >= self.cap
    }

    fn has_room(&self) -> bool {
        let covers_all = |dearest: f64| {
            let each = MARGIN * self.running.values().copied().fold(dearest, f64::max);
            self.settled + each * (self.running.len() + 1) as f64 <= self.cap
        };
        self.running.is_empty() || self.dearest.is_some_and(covers_all)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use proptest::prelude::*;

    use super::*;

    /// Runs trials of four equal requests in step, and gives how many finished and what was spent.
    fn simulate(cap: f64, request: f64, jobs: usize) -> (usize, f64) {
        let (budget, mut running) = (Budget::new(cap, 0.0, None), Vec::new());
        let (mut finished, mut spent) = (0, 0.0);
        loop {
            while running.len() < jobs
                && let Some(Some(trial)) = budget.admit().now_or_never()
            {
                running.push((trial, 0.0));
            }
            if running.is_empty() {
                return (finished, spent);
            }
            running.retain(|(trial, requests)| trial.lasts_after(requests * request));
            running.retain_mut(|(trial, requests)| {
                (*requests, spent) = (*requests + 1.0, spent + request);
                let is_done = *requests == 4.0;
                trial.settle(*requests * request, is_done);
                finished += usize::from(is_done);
                !is_done
            });
        }
    }

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn any_number_of_jobs_finishes_as_many_trials_as_one(cap in 1..900u32, request in 1..9u32, jobs in 2..20usize) {
            let (cap, request) = (f64::from(cap), f64::from(request));
            let (finished, spent) = simulate(cap, request, jobs);
            prop_assert_eq!(finished, simulate(cap, request, 1).0);
            prop_assert!(cap <= spent && spent < cap + request);
        }
    }

    #[test]
    fn trials_run_side_by_side_while_there_is_plenty() {
        let budget = Budget::new(10.0, 0.0, Some(1.0));
        let admitted = std::iter::from_fn(|| budget.admit().now_or_never().flatten());
        assert_eq!(admitted.collect::<Vec<_>>().len(), 5);
    }
}
