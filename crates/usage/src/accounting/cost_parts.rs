//! A trial's cold cost, in the parts by which two set-ups' costs are told apart.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::statement::StatementItem;
use super::{Amount, Prices, SegmentKind, Statement, Timeline};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CostPart {
    #[serde(flatten)]
    pub kind: CostKind,
    /// When its tokens were written, or first sent.
    pub first: Amount,
    /// In every later request.
    pub again: Amount,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "part", rename_all = "snake_case")]
pub enum CostKind {
    /// The first prompt: definitions, instructions and the task.
    Opening,
    /// Definitions that were loaded later.
    Definitions,
    /// What hooks and the client added along the way.
    Notes,
    Results {
        tool: String,
    },
    /// The responses, as they were written.
    Output,
    /// The same, in later prompts.
    OutputSentBack,
    /// The first prompt of each subagent.
    Subagents,
    /// Compactions, side requests, fees and the remainder.
    Other,
}

impl Timeline {
    /// They add up to [`Self::cold_cost`].
    pub fn cold_parts(&self, prices: &Prices) -> Vec<CostPart> {
        let cold = self.cold(prices);
        let statement = Statement::of(&cold, prices, |turn| !turn.inherited);
        let other = [statement.side_output, statement.unlisted_output, statement.fees];
        let mut parts = BTreeMap::from([
            (CostKind::Output, [statement.output, Amount::default()]),
            (CostKind::Other, [other.into_iter().sum(), Amount::default()]),
        ]);
        for item in &statement.items {
            let [first, again] = parts.entry(kind_of(item)).or_default();
            *first += item.first;
            *again += item.again;
        }
        parts.into_iter().map(|(kind, [first, again])| CostPart { kind, first, again }).collect()
    }
}

fn kind_of(StatementItem { segment, thread, .. }: &StatementItem) -> CostKind {
    use SegmentKind::{Client, Definitions, Output, Reasoning, Result, System, ToolRequest, User};
    let is_first = segment.follows.is_none();
    match segment.kind {
        System | Definitions | User | Client if is_first && thread.is_some() => CostKind::Subagents,
        System | Definitions | User | Client if is_first => CostKind::Opening,
        System | Definitions => CostKind::Definitions,
        User | Client => CostKind::Notes,
        Result | ToolRequest => {
            CostKind::Results { tool: segment.tool.as_deref().unwrap_or("a tool").into() }
        }
        Output | Reasoning => CostKind::OutputSentBack,
        _ => CostKind::Other,
    }
}
