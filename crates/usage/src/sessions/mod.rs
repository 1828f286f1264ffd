//! From each agent's files to session records.
//!
//! The [`Catalog`] searches folders, and hands each file to the [`SessionSource`] of the client that
//! wrote it. That lists its sessions, and loads one as a [`Session`], the record that the rest of
//! this crate works on. All else that differs by client is in its entry in [`CLIENTS`].

mod argument;
mod builder;
mod call;
mod call_key;
mod catalog;
pub mod clients;
mod cut;
pub(crate) mod database;
mod editing;
mod first_task;
mod follower;
mod git;
mod growing_file;
mod json_string;
mod labels;
mod lines;
mod messages_api;
mod outline;
mod record;
mod repeats;
mod rows;
mod search;
mod size;
mod source;
#[cfg(test)]
pub(crate) mod tests;
mod totals;
mod unread;

pub use argument::{Arguments, MORE, Subject};
pub(crate) use argument::{Labeller, harmless_url};
pub(crate) use builder::SessionBuilder;
pub(crate) use call::server_of;
pub use call::{OwnRequest, PROVIDER_SEARCH, StoredCall, ToolCall};
pub use call_key::CallKey;
pub(crate) use call_key::CallKeys;
pub(crate) use catalog::Catalog;
pub use catalog::{default_folders, usual_folders};
pub use clients::{CLIENTS, Client, ClientRef};
pub use first_task::{FirstTask, relative};
pub(crate) use follower::Follower;
pub use git::of_folder as repo_of_folder;
pub use growing_file::{FileChange, GrowingFile};
pub use labels::{Labels, Origin, PullRequest, Quota};
pub(crate) use lines::{LineReader, each_line, first_lines, stem};
pub(crate) use outline::Outline;
pub use record::{
    Addition, AdditionKind, Definitions, Iteration, MissCause, Request, Role, Session,
};
pub(crate) use search::Search;
pub(crate) use size::TOKENIZERS;
pub use size::{Basis, Size, TextSize};
pub(crate) use source::{Head, Listing, SessionFile, SessionSource, Stamp};
pub(crate) use totals::Unlisted;
pub use totals::{Checkpoint, Reported, Totals};

/// The name of the folder that a trial's agent works in, by which a trial can be told from other sessions.
pub const TRIAL_FOLDER: &str = "agent-bench-trial";
