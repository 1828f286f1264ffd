//! What a group of requests, such as a day or a branch, was made of: its sessions and its tools.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;

use crate::account::Account;
use crate::accounting::{Amount, SegmentKind, Statement, Written};
use crate::{By, rank};

/// The contents of at least so many sessions are kept, the costliest.
const MOST_SESSIONS: usize = 1000;

#[derive(Debug, Default)]
pub struct Contents {
    /// By id: the group's requests in each, and their cost.
    pub sessions: HashMap<String, (u64, Amount)>,
    pub tools: HashMap<String, ToolShare>,
    /// The system prompt with the tools' definitions, and the output that is no tool's arguments.
    pub fixed: Amount,
    pub thinking: Amount,
    pub prose: Amount,
}

/// The calls that the group's requests made, and what those requests paid for any call of the tool.
#[derive(Debug, Default, Clone, Copy)]
pub struct ToolShare {
    pub calls: u64,
    pub results: Amount,
    pub arguments: Amount,
}

impl Contents {
    /// `statement` is of the session's requests that are in the group. Without `has_output` it is of
    /// some tools' results alone.
    pub(crate) fn add(&mut self, account: &Account, statement: &Statement, has_output: bool) {
        let (requests, amount) = self.sessions.entry(account.row.id.clone()).or_default();
        for request in &statement.requests {
            *requests += u64::from(!request.turn.unlisted && !request.turn.continues);
            *amount += request.amount;
        }
        for call in statement.requests.iter().flat_map(|request| &request.turn.calls) {
            self.tool(&call.name).calls += 1;
        }
        for item in statement.items.iter().filter(|item| item.amount().billed > 0) {
            match (item.segment.kind, &item.segment.tool) {
                (SegmentKind::Result | SegmentKind::ToolRequest, Some(tool)) => {
                    self.tool(tool).results += item.amount();
                }
                (SegmentKind::System | SegmentKind::Definitions, _) => self.fixed += item.amount(),
                _ => {}
            }
        }
        let output = has_output.then(|| statement.divide_output(account.timeline));
        for (part, cost) in output.into_iter().flatten() {
            match part {
                Written::Arguments(tool) => self.tool(tool).arguments += cost.amount(),
                Written::Thinking => self.thinking += cost.amount(),
                Written::Prose => self.prose += cost.amount(),
            }
        }
    }

    pub fn amount(&self) -> Amount {
        self.sessions.iter().sorted_by_key(|(id, _)| *id).map(|(_, (_, amount))| *amount).sum()
    }

    fn tool(&mut self, name: &str) -> &mut ToolShare {
        self.tools.entry(name.into()).or_default()
    }
}

/// A session that is dropped may come again with another of its files, and is then known in part.
pub(crate) fn drop_cheap_sessions(all: &mut BTreeMap<(By, String), Contents>) {
    let sessions = all.iter().filter(|((by, _), _)| *by == By::Session);
    let ranked = sessions.sorted_by_cached_key(|(_, contents)| rank(contents.amount()));
    for key in Vec::from_iter(ranked.skip(MOST_SESSIONS).map(|(key, _)| key.clone())) {
        all.remove(&key);
    }
}
