//! What a session's tokens were for, and what they cost. Nothing here reads a file or a clock.
//!
//! The provider counts each prompt only as a whole. We divide it in two passes. Take this session:
//!
//! | request | prompt | read from the cache | output | what came next                    |
//! |--------:|-------:|--------------------:|-------:|-----------------------------------|
//! |       1 | 20,000 |                   0 |     80 | `Read` returned a file            |
//! |       2 | 25,092 |              20,000 |     80 | `Bash` returned `ok`; a reminder  |
//! |       3 | 29,185 |              25,092 |      5 |                                   |
//!
//! **[`Timeline::of`] finds what each prompt was made of** (`attribution.rs`). Prompt 2 grew by
//! 5,092 tokens, of which 80 are the first response. The other 5,012 are what `Read` *delivered*,
//! exactly, since nothing else joined. Prompt 3 grew by 4,013 beyond the response, but `ok` is only
//! about 14 tokens long, so the other 3,999 are the client's. The prompt is now a row of segments:
//!
//! ```text
//! | system, user 20,000 | output 80 | Read 5,012 | output 80 | Bash ~14 | client ~3,999 |
//! |<----------- read from the cache: 25,092 ---->|<------------- written: 4,093 ------->|
//! ```
//!
//! **A [`Statement`] follows each segment through the requests that carried it** (`statement.rs`).
//! `Read`'s result lay in the written part of prompt 2 and in the read part of prompt 3, so it was
//! *billed* 10,024 tokens, half at each rate.
//!
//! Every token of every prompt lies in one segment, so the parts add up to the bill.
//!
//! **[`Timeline::what_if`] prices the same requests under a plan of changes** (`what_if/`). With results
//! capped at 1,000 tokens, prompt 2 writes 4,012 tokens fewer and prompt 3 reads as many fewer.

mod amount;
mod attribution;
mod cache;
mod calibration;
mod cost_parts;
mod growth;
mod losses;
mod modelled;
mod next_prompt;
mod output;
mod prices;
mod prompt;
mod rereads;
mod selection;
mod statement;
#[cfg(test)]
pub(crate) mod tests;
mod timeline;
mod tool_requests;
mod turns;
mod uncounted;
mod unlisted;
mod what_if;

pub use amount::Amount;
pub use cache::NextTurn;
pub use cost_parts::{CostKind, CostPart};
pub use modelled::{ModelledSession, ToolUse};
pub(crate) use output::{OutputCost, Written};
pub use prices::Prices;
pub use statement::{CountedTurn, Delivery, Parts, Statement};
pub use timeline::{Reset, Segment, SegmentKind, Timeline, Turn};
pub use turns::Turns;
pub use uncounted::Uncounted;
pub use what_if::{Change, Effect, Plan, parse_tokens};
