//! Two periods side by side, and why one cost more.
//!
//! A bill is a product: prompts × requests for each prompt × tokens in each request's context × the
//! list price of the models that got them × a rest, which is the cache's hits and the output. Each
//! factor is given the share of the change that its logarithm has in the bill's. So the parts add up
//! exactly, and do not depend on an order. If the bill went from $100 to $400 because prompts and
//! contexts both doubled, each is given $150.

use jiff::Timestamp;
use serde::Serialize;

use crate::Period;
use crate::accounting::{Amount, Prices};
use crate::sessions::ClientRef;
use crate::summary::{PartRow, Summary};
use base::tokens::Usage;

/// The figures by which two periods are compared.
#[derive(Debug, Serialize)]
pub struct Previous {
    #[serde(flatten)]
    pub period: Period,
    pub total: Usage,
    #[serde(flatten)]
    pub amount: Amount,
    pub requests: u64,
    pub prompts: u64,
    pub pull_requests: u64,
    pub parts: Vec<PartRow>,
    pub cache_miss_usd: f64,
    /// `None` unless both periods are whole, and have prompts and prices.
    pub change: Option<Causes>,
    /// A client has deleted its sessions from before a time within the period, or after it.
    pub incomplete: bool,
    pub deleted_before: Option<Timestamp>,
    #[serde(skip)]
    pub deleted_by: Option<ClientRef>,
}

/// The dollars by which the later period differs, by their cause.
#[derive(Debug, Serialize)]
pub struct Causes {
    pub work_usd: f64,
    pub turns_usd: f64,
    pub context_usd: f64,
    pub models_usd: f64,
    pub rest_usd: f64,
}

impl Previous {
    pub fn of(period: Period, summary: &Summary) -> Self {
        let Summary { total, amount, requests, prompts, pull_requests, .. } = *summary;
        let extra = summary.cache_misses.iter().filter_map(|miss| miss.extra_usd);
        Self {
            period,
            total,
            amount,
            requests,
            prompts,
            pull_requests,
            parts: summary.parts(),
            cache_miss_usd: extra.fold(0.0, |sum, usd| sum + usd),
            change: None,
            incomplete: false,
            deleted_before: None,
            deleted_by: None,
        }
    }
}

impl Causes {
    pub(crate) fn between(before: &Summary, now: &Summary, prices: &Prices) -> Option<Self> {
        // Every model is priced for the same small sample of the earlier period's tokens. Not all
        // have a price for writing to the cache.
        let Usage { input, cache_read, cache_write, output } = before.total;
        let sample = Usage { input: input + cache_write, cache_read, cache_write: 0, output };
        let sample =
            base::tokens::Charge::from(sample).scaled(10_000.0 / sample.total().max(1) as f64);
        let factors = |it: &Summary| {
            let priced = it.models.iter().filter_map(|model| {
                Some((prices.cost(&model.name, &sample)?, model.amount.billed as f64))
            });
            let (usd, tokens) = priced
                .fold((0.0, 0.0), |sum, (usd, tokens)| (sum.0 + usd * tokens, sum.1 + tokens));
            let (prompts, requests) = (it.prompts as f64, it.requests as f64);
            let context = (it.total.total() - it.total.output) as f64 / requests;
            [prompts, requests / prompts, context, usd / tokens]
        };
        let (old, new) = (before.amount.usd, now.amount.usd);
        let mean = if (new - old).abs() < 1e-9 { old } else { (new - old) / (new / old).ln() };
        let (earlier, later) = (factors(before), factors(now));
        let parts: [f64; 4] =
            std::array::from_fn(|index| mean * (later[index] / earlier[index]).ln());
        let [work_usd, turns_usd, context_usd, models_usd] = parts;
        let rest_usd = new - old - parts.iter().sum::<f64>();
        rest_usd.is_finite().then_some(Self {
            work_usd,
            turns_usd,
            context_usd,
            models_usd,
            rest_usd,
        })
    }
}
