//! What agents' sessions cost, and what could be saved. It needs no network and no async runtime.
//!
//! 1. [`sessions`] finds each client's files, and makes a record of each session in them.
//! 2. Records are kept in the history (`history/`), and passed on in exports (`exports/`).
//!    `records.rs` offers them alike wherever they are, and `sieve.rs` picks those of a [`Query`].
//!    What no record can tell alone, such as its repository, comes from a look at all (`survey/`).
//! 3. [`accounting`] divides a record's prompts among what joined them, and prices the parts.
//! 4. Each session gets an account (`account.rs`), which is added to
//!    a running sum (`tally/`). That ends as the [`summary::Summary`] that reports are drawn from.

mod account;
pub mod accounting;
mod breakdown;
mod comparison;
mod contents;
mod counter;
mod deduplicator;
mod exports;
mod findings;
mod groups;
mod history;
mod ledgers;
mod packed;
mod parts;
mod period;
mod query;
mod records;
mod retention;
pub mod running;
pub mod sessions;
mod sieve;
pub mod summary;
mod survey;
mod tally;
#[cfg(test)]
mod tests;
mod waste;
mod watch;

pub use breakdown::{SubjectCall, SubjectCost};
pub use comparison::{Causes, Previous};
pub use contents::{Contents, ToolShare};
pub use exports::{ExportLine, Exported};
pub use findings::{Finding, SavingBasis, Test};
pub use groups::{By, Group, NO_GROUP};
pub use history::{Forgotten, HistoryNews, keep_quotas, status};
pub use period::Period;
pub use query::{Query, Timelines};
pub use survey::Survey;
pub use survey::windows::Window;
pub use tally::rank;
pub use waste::{WasteKind, WasteRow};
pub use watch::Watcher;
