//! What a group of requests, such as a day or a branch, was made of: its sessions and its tools.

use std::collections::BTreeMap;

use crate::account::Account;
use crate::accounting::{Amount, SegmentKind, Statement, Written};

#[derive(Debug, Default)]
pub struct Contents {
    /// By id: the group's requests in each, and their cost.
    pub sessions: BTreeMap<String, (u64, Amount)>,
    pub tools: BTreeMap<String, ToolShare>,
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

    fn tool(&mut self, name: &str) -> &mut ToolShare {
        self.tools.entry(name.into()).or_default()
    }
}
