//! What filled a window of a plan's limit, from a summary of its requests.
//!
//! A point of a limit is no fixed number of tokens, so these are shares of what we can see.

use super::rank;
use crate::accounting::Amount;
use crate::summary::{Filling, PartRow, SessionShare, Summary};
use crate::{By, Group};

impl Filling {
    /// It lists every session, and the `top` tools.
    pub(crate) fn of(summary: &Summary, top: usize) -> Self {
        let files = summary.sessions_by_id();
        let session = |Group { name, count, amount, .. }: &Group| SessionShare {
            id: name.clone(),
            title: files[&**name].label(),
            requests: *count,
            amount: *amount,
        };
        let part = |name: &str, amount| PartRow { name: name.into(), amount };
        let mut tools =
            Vec::from_iter(summary.tools.iter().map(|it| part(&it.name, it.own_cost())));
        tools.sort_by_key(|tool| rank(tool.amount));
        tools.truncate(top);

        let mut causes = summary.named_parts();
        causes.sort_by_key(|cause| rank(cause.amount));
        let miss = |tokens, usd: Option<f64>| Amount {
            billed: tokens,
            usd: usd.unwrap_or(0.0),
            unpriced: usd.map_or(tokens, |_| 0),
            lower_bound: false,
        };
        causes.push(part(
            "cache misses",
            summary.cache_misses.iter().map(|it| miss(it.tokens, it.extra_usd)).sum(),
        ));
        causes.push(part("wasted requests", summary.waste.iter().map(|it| it.wasted.amount).sum()));
        causes.retain(|cause| cause.amount.billed > 0);
        Self {
            requests: summary.requests,
            amount: summary.amount,
            sessions: summary.grouped(By::Session).iter().map(session).collect(),
            tools,
            causes,
        }
    }
}
