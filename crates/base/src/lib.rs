//! What every other crate stands on: safe [`text`], [`files`], web [`address`]es, counting
//! [`tokens`], and the lines of the [`ledger`]. Nothing here starts a process or opens a socket.

pub mod address;
pub mod config;
pub mod expect;
pub mod files;
pub mod ledger;
pub mod method_names;
pub mod text;
pub mod tokens;

/// The name that we give to clients, servers and sites.
pub const NAME: &str = "agent-bench";
