//! Token usage, what it costs, and what it was for. Pure functions, but for loading the prices.

mod amount;
mod attribution;
mod calibration;
mod growth;
mod losses;
mod prices;
mod prompt;
mod rereads;
mod statement;
#[cfg(test)]
mod tests;
mod timeline;
mod uncounted;
mod unlisted;

pub(crate) use amount::Amount;
pub(crate) use prices::Prices;
pub(crate) use statement::{Parts, Statement};
pub(crate) use timeline::{Segment, SegmentKind, Timeline, Turn};
pub(crate) use uncounted::Uncounted;
