//! What is worth changing, and what that would save.
//!
//! Each session is priced under a few likely changes (`probes.rs`), the effects are summed for each
//! client (`evidence.rs`), and a rule for each kind of finding reads those sums (`rules.rs`). What
//! the user is told to do is in each client's entry in the table of clients.

mod evidence;
mod probes;
mod rules;

use std::collections::BTreeMap;

use serde::Serialize;

use super::Query;
use base::text::Named;

pub(super) use evidence::Evidence;
pub(super) use probes::{Probe, probe};

/// Less than this share of the bill is not worth a person's attention.
const LEAST_SHARE: f64 = 0.01;

#[derive(Debug, Serialize)]
pub struct Finding {
    /// The client and the kind, as in `claude.cache-misses`.
    pub id: String,
    pub title: String,
    /// What could be saved, net of what the change costs.
    pub cost_usd: f64,
    pub share: f64,
    pub basis: SavingBasis,
    pub evidence: String,
    pub action: String,
    #[serde(skip)]
    pub test: Test,
}

/// How a finding's action is put to the test with a set-up.
#[derive(Debug, Default, PartialEq)]
pub enum Test {
    /// It is a habit, or needs the user's judgement.
    #[default]
    None,
    /// By these lines in a set-ups file.
    Lines(String),
    /// With and without these servers.
    Servers(Vec<String>),
    /// With shorter instructions, which only the user can write.
    Instructions,
}

/// How far a saving can be relied on.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SavingBasis {
    /// It does not depend on what the agent would do.
    Measured,
    /// It assumes that the agent would do the same work after the change.
    Ceiling,
}

impl Named for SavingBasis {}

/// As many as the query asks for, the largest first.
pub(super) fn of(clients: &BTreeMap<&str, Evidence>, bill: f64, query: &Query) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (agent, evidence) in clients {
        let client = *evidence.client;
        for (kind, draft) in rules::apply(client, evidence, query.configured_servers) {
            findings.push(Finding {
                id: format!("{agent}.{kind}"),
                title: format!("{} in {}", draft.title, client.name),
                cost_usd: draft.usd,
                share: draft.usd / bill,
                basis: draft.basis,
                evidence: draft.evidence,
                action: draft.action.advice,
                // `run` starts only the clients for which a set-up can choose a model.
                test: client.advice.actions.model.setup.map_or(Test::None, |_| draft.action.test),
            });
        }
    }
    findings.retain(|finding| finding.share >= LEAST_SHARE);
    findings.sort_by(|a, b| b.cost_usd.total_cmp(&a.cost_usd));
    findings.truncate(query.findings);
    findings
}
