//! Each tool's results by what they were about, down to the calls.

use std::collections::BTreeMap;

use super::By;
use super::account::{Account, CallResult};
use super::tally::rank;
use crate::accounting::Amount;

/// How many calls are kept, of all tools together. The cheapest are dropped.
const MOST_CALLS: usize = 20_000;

#[derive(Debug, Default)]
pub struct Breakdown {
    /// By tool, and then by the name of the source.
    pub tools: BTreeMap<String, BTreeMap<String, SubjectCost>>,
    kept: usize,
}

/// The results of one tool for one command, file or host.
#[derive(Debug, Default)]
pub struct SubjectCost {
    pub amount: Amount,
    pub calls: Vec<SubjectCall>,
}

#[derive(Debug)]
pub struct SubjectCall {
    pub argument: Option<String>,
    pub session: String,
    pub delivered: Option<u64>,
    pub estimated: bool,
    pub amount: Amount,
}

impl Breakdown {
    pub(super) fn add(&mut self, account: &Account) {
        for result in &account.results {
            let (delivery, project) = (result.delivery, account.row.project.as_deref());
            let name = result.source(project).map(|(_, name)| name).unwrap_or_default();
            let source =
                self.tools.entry(delivery.tool.into()).or_default().entry(name).or_default();
            source.amount += delivery.amount;
            source.calls.push(SubjectCall {
                argument: result.call.and_then(|call| call.argument.clone()),
                session: account.row.id.clone(),
                delivered: delivery.delivered,
                estimated: delivery.estimated,
                amount: delivery.amount,
            });
        }
        self.kept += account.results.len();
        if self.kept > 2 * MOST_CALLS {
            self.prune();
        }
    }

    pub(super) fn prune(&mut self) {
        let mut sources = Vec::from_iter(self.tools.values_mut().flat_map(BTreeMap::values_mut));
        let mut calls = Vec::with_capacity(self.kept);
        for (at, source) in sources.iter_mut().enumerate() {
            calls.extend(std::mem::take(&mut source.calls).into_iter().map(|call| (at, call)));
        }
        calls.sort_by_key(|(_, call)| rank(call.amount));
        calls.truncate(MOST_CALLS);
        self.kept = calls.len();
        calls.into_iter().for_each(|(at, call)| sources[at].calls.push(call));
    }
}

impl CallResult<'_> {
    /// Its command, or else its host or its file.
    pub(super) fn source(&self, project: Option<&str>) -> Option<(By, String)> {
        let subject = &self.call?.subject;
        let named = |by: By| Some((by, by.of_call(subject, project).into_iter().next()?));
        [By::Command, By::Host, By::File].into_iter().find_map(named)
    }
}
