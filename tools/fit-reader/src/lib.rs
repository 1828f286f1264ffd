//! The reader's side of fitting and measuring its scorer. docs/reader-quality.md has the commands.

pub mod answers;
pub mod export;
pub mod measure;
mod questions;
pub mod wcxb;
