//! What agents' sessions cost, and what could be saved. It needs no network and no async runtime.
//!
//! 1. [`sessions`] finds each client's files, and makes a record of each session in them.
//! 2. [`accounting`] divides a record's prompts among what joined them, and prices the parts.
//! 3. The rest answers a [`Query`]: each session gets an account (`account.rs`), which is added to
//!    a running sum (`tally/`). That ends as the [`summary::Summary`] that reports are drawn from.

mod account;
pub mod accounting;
mod breakdown;
mod counter;
mod deduplicator;
mod findings;
mod groups;
mod ledgers;
mod query;
mod retention;
pub mod running;
pub mod sessions;
pub mod summary;
mod tally;
#[cfg(test)]
mod tests;
mod watch;

pub use breakdown::SubjectCost;
pub use findings::{Finding, SavingBasis, Test};
pub use groups::{By, Group};
pub use query::{Period, Query};
pub use tally::rank;
pub use watch::Watcher;
