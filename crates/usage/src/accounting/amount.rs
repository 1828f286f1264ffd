//! Billed tokens together with their price.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize};

use base::tokens::apportion;

/// Billed tokens and their price.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(from = "Stored")]
pub struct Amount {
    pub billed: u64,
    /// The price of those that have one.
    pub usd: f64,
    pub unpriced: u64,
    /// More was paid than this, by a sum that is not known.
    pub lower_bound: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Stored {
    billed: u64,
    cost_usd: Option<f64>,
    /// More was paid than this, by a sum that is not known.
    #[serde(default)]
    lower_bound: bool,
}

impl From<Stored> for Amount {
    fn from(Stored { billed, cost_usd, lower_bound }: Stored) -> Self {
        let unpriced = if cost_usd.is_some() { 0 } else { billed };
        Self { billed, usd: cost_usd.unwrap_or(0.0), unpriced, lower_bound }
    }
}

impl Serialize for Amount {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Amount", 4)?;
        fields.serialize_field("billed", &self.billed)?;
        self.end_with_cost(fields)
    }
}

impl Amount {
    /// The dollars alone, for where the tokens say nothing.
    pub(crate) fn serialize_cost<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.end_with_cost(to.serialize_struct("Amount", 3)?)
    }

    fn end_with_cost<F: SerializeStruct>(&self, mut fields: F) -> Result<F::Ok, F::Error> {
        fields.serialize_field("cost_usd", &self.cost_usd())?;
        if self.is_partly_priced() {
            fields.serialize_field("priced_usd", &self.usd)?;
        }
        if self.lower_bound {
            fields.serialize_field("lower_bound", &true)?;
        }
        fields.end()
    }
}

impl Amount {
    /// No tokens and no dollars, but something was paid.
    pub(super) const UNKNOWN: Self = Self { billed: 0, usd: 0.0, unpriced: 0, lower_bound: true };

    pub(super) fn at(tokens: u64, per_million: Option<f64>, lower_bound: bool) -> Self {
        let cost_usd = per_million.map(|rate| tokens as f64 * rate / 1e6);
        Stored { billed: tokens, cost_usd, lower_bound: lower_bound && tokens > 0 }.into()
    }

    /// `None` if any of the tokens has no price.
    pub fn cost_usd(&self) -> Option<f64> {
        (self.unpriced == 0).then_some(self.usd)
    }

    /// Divides it in proportion to `weights`, or equally if all are 0. The parts add up exactly.
    pub fn split(self, weights: &[u64]) -> impl Iterator<Item = Self> + use<> {
        let billed = apportion(self.billed, weights);
        let unpriced = apportion(self.unpriced, &billed);
        billed.into_iter().zip(unpriced).map(move |(billed, unpriced)| {
            let usd = self.usd * billed as f64 / self.billed.max(1) as f64;
            Self { billed, usd, unpriced, ..self }
        })
    }

    /// A share of it, to the nearest token.
    pub(super) fn times(self, share: f64) -> Self {
        let [billed, unpriced] =
            [self.billed, self.unpriced].map(|it| (it as f64 * share).round() as u64);
        Self { billed, usd: self.usd * share, unpriced, ..self }
    }

    /// What is left when a `part` of it is taken out.
    pub fn without(self, part: Self) -> Self {
        let (billed, unpriced) =
            (self.billed - part.billed, self.unpriced.saturating_sub(part.unpriced));
        Self { billed, usd: (self.usd - part.usd).max(0.0), unpriced, ..self }
    }

    pub fn is_partly_priced(&self) -> bool {
        (1..self.billed).contains(&self.unpriced)
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.billed += other.billed;
        self.usd += other.usd;
        self.unpriced += other.unpriced;
        self.lower_bound |= other.lower_bound;
    }
}

impl std::iter::Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        let mut sum = Self::default();
        amounts.for_each(|amount| sum += amount);
        sum
    }
}
