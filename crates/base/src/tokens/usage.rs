//! The four kinds of token that a provider bills.

use std::ops::Not;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::text::Named;

/// `input` excludes cached tokens, for every agent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.input + self.cache_read + self.cache_write + self.output
    }
}

/// A usage with all that its price depends on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Charge {
    pub usage: Usage,
    /// The part of `usage.cache_write` that is kept for an hour, at a higher rate.
    pub cache_write_1h: u64,
    /// Web searches that the provider ran, each for a fee.
    #[serde(default, skip_serializing_if = "is_default")]
    pub searches: u64,
    /// `None` for the standard one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<Service>,
    /// Inference was kept within the US, at a surcharge.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub us_only: bool,
}

/// A speed or a service tier that has rates of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum Service {
    Fast,
    Priority,
    Ultrafast,
    Flex,
    Batch,
}

impl Named for Service {}

impl Service {
    /// `None` for `standard`, `default` and whatever else a gateway may say.
    pub fn named(name: &str) -> Option<Self> {
        Self::VARIANTS.iter().copied().find(|service| service.name() == name)
    }
}

impl From<Usage> for Charge {
    fn from(usage: Usage) -> Self {
        Self { usage, ..Self::default() }
    }
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Charge {
    /// The size of the prompt, cached or not.
    pub fn prompt(&self) -> u64 {
        self.usage.total() - self.usage.output
    }

    pub fn plus(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }

    /// How much more this holds than `other`, in each kind of token.
    pub fn beyond(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }

    /// The smaller count in each kind of token.
    pub fn capped_at(self, other: Self) -> Self {
        self.zip(other, u64::min)
    }

    /// `part` in `whole` of each kind of token.
    pub fn fraction(self, part: u64, whole: u64) -> Self {
        self.zip(self, |tokens, _| apportion(tokens, &[part, whole.saturating_sub(part)])[0])
    }

    /// With each kind of token multiplied by `factor`.
    pub fn scaled(self, factor: f64) -> Self {
        let scaled = self.zip(self, |tokens, _| (tokens as f64 * factor).round() as u64);
        Self { searches: self.searches, ..scaled }
    }

    /// Rounded down in each kind of token.
    pub fn divided(self, ways: u64) -> Self {
        self.zip(self, |tokens, _| tokens / ways)
    }

    /// Combines the counts, and keeps the terms of `self`.
    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        let (ours, theirs) = (self.usage, other.usage);
        let usage = Usage {
            input: combine(ours.input, theirs.input),
            cache_read: combine(ours.cache_read, theirs.cache_read),
            cache_write: combine(ours.cache_write, theirs.cache_write),
            output: combine(ours.output, theirs.output),
        };
        let cache_write_1h = combine(self.cache_write_1h, other.cache_write_1h);
        Self { usage, cache_write_1h, searches: combine(self.searches, other.searches), ..self }
    }
}

impl std::iter::Sum for Charge {
    fn sum<I: Iterator<Item = Self>>(charges: I) -> Self {
        charges.fold(Self::default(), Self::plus)
    }
}

/// Divides `total` in proportion to `weights`, or equally if all are 0. The shares add up exactly.
pub fn apportion(total: u64, weights: &[u64]) -> Vec<u64> {
    let floor = u128::from(weights.iter().all(|weight| *weight == 0));
    let weights = || weights.iter().map(|weight| u128::from(*weight).max(floor));
    let whole: u128 = weights().sum();
    let (mut reached, mut given) = (0, 0);
    let share = |weight| {
        reached += weight;
        let due = ((u128::from(total) * reached + whole / 2) / whole) as u64;
        due - std::mem::replace(&mut given, due)
    };
    weights().map(share).collect()
}
