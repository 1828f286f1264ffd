//! The parts of MCP that both sides use: a client, and long output in parts.

mod client;
pub(crate) mod paging;

pub(crate) use client::{Client, Connector};
