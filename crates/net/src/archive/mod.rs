//! Web archives: writing a WARC, and answering from a WARC, a WACZ or a HAR.
//!
//! An archive is read through once, to make an index of where each response lies. A request then
//! reads only its own records. What cannot be read in place, such as a HAR's entries or the records
//! of a file that was gzipped as a whole, is first copied to a scratch file of plain WARC records.

mod har;
mod index;
mod indexer;
mod key;
mod record;
mod recorder;
mod replay;
mod source;
mod variant;
mod zipped;

pub(super) use recorder::Recorder;
pub use recorder::WARM_UP_PATH;
pub(crate) use replay::IsBlockPage;
pub(super) use replay::{Archive, ReplayError};
