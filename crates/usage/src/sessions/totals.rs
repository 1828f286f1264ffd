//! A program's own running totals, and what they hold beyond the requests that it lists.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Request, Session};
use base::tokens::Charge;
use base::tokens::model_names::base_name;

/// By model.
pub type Totals = BTreeMap<String, Reported>;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reported {
    pub charge: Charge,
    /// `None` where the program gave no cost, or guessed it.
    pub cost_usd: Option<f64>,
}

/// The totals as one run of a session left them. A later run or a fork goes on from there.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Checkpoint {
    pub totals: Totals,
    /// How many requests had been read by then.
    requests: usize,
    /// The part of the totals that stands for responses that broke off.
    broken: Charge,
}

/// Requests of which only the sum is known: compactions, titles.
#[derive(Debug, Clone, Copy)]
pub struct Unlisted<'a> {
    pub model: &'a str,
    pub charge: Charge,
    /// The time of the last listed request before the checkpoint that first held them.
    pub at: Option<Timestamp>,
}

/// The completed requests that a checkpoint covers.
#[derive(Default, Clone)]
struct Listed<'a> {
    models: BTreeMap<&'a str, Charge>,
    last: Option<Timestamp>,
}

impl Checkpoint {
    pub fn tokens(&self) -> u64 {
        sum(&self.totals).usage.total()
    }
}

impl Session {
    pub fn checkpoint(&mut self, totals: Totals, broken: Charge) {
        self.checkpoints.push(Checkpoint { totals, requests: self.requests.len(), broken });
    }

    /// The cost in the latest totals, if the program knew it for every model.
    pub fn reported_cost(&self) -> Option<f64> {
        let costs = self.checkpoints.last()?.totals.values().map(|total| total.cost_usd);
        costs.reduce(|a, b| Some(a? + b?))?
    }

    /// Whether the program wrote its totals after this request.
    pub(crate) fn is_totalled(&self, index: usize) -> bool {
        self.checkpoints
            .last()
            .is_some_and(|last| self.precedes(index, &self.requests[index], last))
    }

    /// What each checkpoint newly holds beyond the requests before it. A run that was killed is in
    /// no checkpoint, so the difference can fall; what has once been seen stays.
    pub fn unlisted(&self) -> Vec<Unlisted<'_>> {
        let (mut unlisted, mut seen) = (Vec::new(), BTreeMap::<&str, Charge>::new());
        for (checkpoint, Listed { models, last }) in self.checkpoints.iter().zip(self.listed()) {
            // A gateway may answer under another name than was asked for. Capping by the difference
            // over all models keeps such requests from being counted twice.
            let known = models.values().chain(seen.values()).copied().sum();
            let mut left = sum(&checkpoint.totals).beyond(known).beyond(checkpoint.broken);
            for (name, total) in &checkpoint.totals {
                let same = || models.iter().filter(|(it, _)| base_name(it) == base_name(name));
                let seen = seen.entry(name).or_default();
                let known = same().map(|(_, charge)| *charge).sum::<Charge>().plus(*seen);
                let charge = total.charge.beyond(known).capped_at(left);
                // Output without a prompt is no request, but an estimate for one that broke off.
                if charge.prompt() > 0 {
                    let model = same().next().map_or(name.as_str(), |(model, _)| model);
                    unlisted.push(Unlisted { model, charge, at: last });
                    (left, *seen) = (left.beyond(charge), seen.plus(charge));
                }
            }
        }
        unlisted
    }

    /// Takes out of a fork's totals what it began with: the largest of its ancestors' totals that
    /// leaves room for its own requests. With none, only listed requests can be trusted.
    pub(crate) fn start_from(&mut self, ancestors: &[Totals]) {
        let Some((last, own)) = self.checkpoints.last().zip(self.listed().pop()) else { return };
        let room = sum(&last.totals).beyond(own.models.into_values().sum());
        let fitting = ancestors.iter().filter(|totals| sum(totals).beyond(room).usage.total() == 0);
        let Some(start) = fitting.max_by_key(|totals| sum(totals).usage.total()) else {
            return self.checkpoints.clear();
        };
        for (model, total) in self.checkpoints.iter_mut().flat_map(|it| &mut it.totals) {
            total.charge =
                total.charge.beyond(start.get(model).map(|it| it.charge).unwrap_or_default());
        }
    }

    /// For each checkpoint.
    fn listed<'a>(&'a self) -> Vec<Listed<'a>> {
        let mut runs = vec![Vec::new(); self.checkpoints.len() + 1];
        for (index, request) in self.requests.iter().enumerate() {
            let run = self.checkpoints.partition_point(|it| !self.precedes(index, request, it));
            runs[run].extend(Some(request).filter(|it| it.complete && !it.inherited));
        }
        let mut listed = Listed::default();
        let add = |run: Vec<&'a Request>| {
            for request in run {
                listed.last = listed.last.max(request.at);
                for (model, charge, _) in request.runs() {
                    let total = listed.models.entry(model).or_default();
                    *total = total.plus(charge);
                }
            }
            listed.clone()
        };
        runs.into_iter().take(self.checkpoints.len()).map(add).collect()
    }

    /// Subagents' files are read last, so their requests are placed by time.
    fn precedes(&self, index: usize, request: &Request, checkpoint: &Checkpoint) -> bool {
        let next = self.requests.get(checkpoint.requests).filter(|next| next.thread.is_none());
        let resumed = next.and_then(|next| next.at);
        index < checkpoint.requests
            || request.thread.is_some() && resumed.is_none_or(|at| request.at <= Some(at))
    }
}

fn sum(totals: &Totals) -> Charge {
    totals.values().map(|total| total.charge).sum()
}
