//! Each tool's results by what they were about, down to the costliest calls.

use std::collections::BTreeMap;

use super::By;
use super::account::{Account, CallResult};
use super::tally::rank;
use crate::accounting::Amount;

/// How many calls of each source are kept.
const MOST_CALLS: usize = 10;

/// By tool, and then by the name of the source.
pub(crate) type Breakdown = BTreeMap<String, BTreeMap<String, SubjectCost>>;

/// The results of one tool for one command, file or host.
#[derive(Debug, Default)]
pub struct SubjectCost {
    pub amount: Amount,
    /// The costliest first.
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

pub(super) fn add(breakdown: &mut Breakdown, account: &Account) {
    for result in &account.results {
        let (delivery, project) = (result.delivery, account.row.project.as_deref());
        let name = result.source(project).map(|(_, name)| name).unwrap_or_default();
        let source = breakdown.entry(delivery.tool.into()).or_default().entry(name).or_default();
        source.amount += delivery.amount;
        let place = source.calls.partition_point(|call| rank(call.amount) <= rank(delivery.amount));
        if place < MOST_CALLS {
            let call = SubjectCall {
                argument: result.call.and_then(|call| call.argument.clone()),
                session: account.row.id.clone(),
                delivered: delivery.delivered,
                estimated: delivery.estimated,
                amount: delivery.amount,
            };
            source.calls.insert(place, call);
            source.calls.truncate(MOST_CALLS);
        }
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
