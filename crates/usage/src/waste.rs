//! Requests that brought the work no further: all their calls failed, repeated earlier ones, waited,
//! or kept a to-do list.

use std::collections::BTreeMap;

use serde::Serialize;
use strum::VariantArray;

use crate::accounting::{Amount, Prices, Statement};
use crate::sessions::clients::ToolKind;
use crate::sessions::{Client, ToolCall};
use crate::{Query, rank};
use base::text::Named;

/// So many commands or tools are named for each kind.
const MOST_SOURCES: usize = 10;

/// A request with calls of several kinds has the first of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum WasteKind {
    Failed,
    Repeated,
    Polling,
    Bookkeeping,
}

impl Named for WasteKind {}

/// Some wasted requests.
#[derive(Debug, Clone, Copy, Default, derive_more::AddAssign, Serialize)]
pub struct Wasted {
    pub requests: u64,
    /// All that they were billed.
    #[serde(flatten)]
    pub amount: Amount,
    /// The part of that which other requests would not have paid in their place.
    pub avoidable_usd: f64,
}

#[derive(Debug, Serialize)]
pub struct WasteRow {
    pub kind: WasteKind,
    #[serde(flatten)]
    pub wasted: Wasted,
    /// The costliest.
    pub sources: Vec<WasteSource>,
}

#[derive(Debug, Serialize)]
pub struct WasteSource {
    /// A command, or else a tool.
    pub name: String,
    #[serde(flatten)]
    pub wasted: Wasted,
}

pub(crate) struct WastedRequest<'a> {
    pub kind: WasteKind,
    /// Its first call of that kind.
    pub call: &'a ToolCall,
    pub wasted: Wasted,
}

#[derive(Default)]
pub(crate) struct Waste(BTreeMap<WasteKind, BTreeMap<String, Wasted>>);

impl WasteKind {
    fn of(call: &ToolCall, client: &Client) -> Option<Self> {
        match client.kind_of(&call.name) {
            // A poll fails when the command that it waited for does.
            _ if call.polls || call.subject.command.as_deref() == Some("sleep") => {
                Some(Self::Polling)
            }
            _ if call.failed => Some(Self::Failed),
            Some(ToolKind::Todo) => Some(Self::Bookkeeping),
            Some(ToolKind::Wait) if call.repeats => Some(Self::Polling),
            _ => call.repeats.then_some(Self::Repeated),
        }
    }
}

pub(crate) fn find<'a>(
    statement: &Statement<'a>,
    client: &Client,
    query: &Query,
    prices: &Prices,
) -> Vec<WastedRequest<'a>> {
    let requests = statement.requests.iter().filter_map(|request| {
        let calls =
            request.turn.working_calls().map(|call| Some((WasteKind::of(call, client)?, call)));
        let (kind, call) =
            calls.collect::<Option<Vec<_>>>()?.into_iter().min_by_key(|(kind, _)| *kind)?;
        let wasted = Wasted {
            requests: 1,
            amount: request.amount,
            avoidable_usd: request.avoidable_usd(prices),
        };
        query.has_tool(&call.name).then_some(WastedRequest { kind, call, wasted })
    });
    requests.collect()
}

impl WastedRequest<'_> {
    /// The command that it ran or waited for, or else the tool.
    pub(crate) fn source(&self) -> &str {
        let ToolCall { subject, awaits, name, .. } = self.call;
        subject.command.as_deref().or(awaits.as_deref()).unwrap_or(name)
    }
}

impl Waste {
    pub(crate) fn add(&mut self, request: &WastedRequest) {
        *self.0.entry(request.kind).or_default().entry(request.source().into()).or_default() +=
            request.wasted;
    }

    /// One for each kind, even if nothing was wasted so.
    pub(crate) fn rows(mut self) -> Vec<WasteRow> {
        let row = |&kind| {
            let (mut wasted, mut sources) = (Wasted::default(), Vec::new());
            for (name, own) in self.0.remove(&kind).unwrap_or_default() {
                wasted += own;
                sources.push(WasteSource { name, wasted: own });
            }
            sources.sort_by_key(|source| rank(source.wasted.amount));
            sources.truncate(MOST_SOURCES);
            WasteRow { kind, wasted, sources }
        };
        WasteKind::VARIANTS.iter().map(row).collect()
    }
}
