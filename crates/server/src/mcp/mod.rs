//! The parts of MCP that both sides use: a client, and long output in parts.

mod client;
pub mod paging;

pub use client::{Client, Connector};
