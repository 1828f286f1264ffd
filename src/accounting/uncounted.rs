//! What was paid for and cannot be counted. Any of it makes a cost a lower bound.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::prices::Quote;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Uncounted {
    /// Requests with a surcharge of unknown size.
    pub surcharges: u64,
    /// Requests with searches of unknown price.
    pub fees: u64,
}

impl Uncounted {
    pub(super) fn of(quote: &Quote) -> Self {
        Self { surcharges: quote.lacks_surcharge.into(), fees: quote.fees.is_none().into() }
    }
}

impl AddAssign for Uncounted {
    fn add_assign(&mut self, other: Self) {
        self.surcharges += other.surcharges;
        self.fees += other.fees;
    }
}
