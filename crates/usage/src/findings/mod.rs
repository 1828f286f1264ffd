//! What is worth changing, and what that would save.
//!
//! A finding names something of the user's, and its saving is that of its own action. Each session is
//! priced under a few likely changes (`probes.rs`), the effects are summed for each client
//! (`evidence.rs`), and a rule for each kind of finding reads those sums: `context.rs` has those
//! about long prompts and the cache, `additions.rs` those about what the client adds to a prompt,
//! and `habits.rs` those about what the agent does. What the user is told to do is in each client's
//! entry in the table of clients.

mod additions;
mod context;
mod draft;
mod evidence;
mod habits;
mod probes;

use std::collections::BTreeMap;

use serde::Serialize;

use super::Query;
use base::text::Named;

pub(super) use evidence::Evidence;
pub(super) use probes::{Probe, probe};

/// Less than this share of the bill is not worth a person's attention, unless they ask for all.
const LEAST_SHARE: f64 = 0.01;
const LEAST_SHARE_OF_ALL: f64 = 0.001;

#[derive(Debug, Serialize)]
pub struct Finding {
    /// The client and the kind, as in `claude.cache-misses`.
    pub id: String,
    /// The hook, file, command or the like that it is about. Findings of one kind differ in this.
    pub subject: Option<String>,
    pub title: String,
    /// What could be saved, net of what the change costs.
    pub cost_usd: f64,
    /// What is left of that if the agent fetches again what it was denied. Below 0 it is a loss.
    pub least_usd: Option<f64>,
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
    /// With other instructions, which only the user can write.
    Instructions,
}

/// How far a saving can be relied on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SavingBasis {
    /// It does not depend on what the agent would do.
    Measured,
    /// It assumes that the agent would do the same work after the change.
    #[default]
    Ceiling,
}

impl Named for SavingBasis {}

/// As many as the query asks for, the largest first.
pub(super) fn of(clients: &BTreeMap<&str, Evidence>, bill: f64, query: &Query) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (agent, seen) in clients {
        let drafts = [
            context::drafts(seen),
            additions::drafts(seen, query.configured_servers),
            habits::drafts(seen),
        ];
        // `run` starts only the clients for which a set-up can choose when to compact.
        let can_be_run = seen.client.advice.actions.compact.setup.is_some();
        findings.extend(drafts.into_iter().flatten().map(|draft| Finding {
            id: format!("{agent}.{}", draft.kind),
            subject: draft.subject,
            title: format!("{} in {}", draft.title, seen.client.name),
            cost_usd: draft.usd,
            least_usd: draft.least_usd,
            share: draft.usd / bill,
            basis: draft.basis,
            evidence: draft.evidence,
            action: draft.action.advice,
            test: if can_be_run { draft.action.test } else { Test::None },
        }));
    }
    let least = if query.findings == usize::MAX { LEAST_SHARE_OF_ALL } else { LEAST_SHARE };
    findings.retain(|finding| finding.share >= least);
    findings.sort_by(|a, b| b.cost_usd.total_cmp(&a.cost_usd));
    findings.truncate(query.findings);
    findings
}
