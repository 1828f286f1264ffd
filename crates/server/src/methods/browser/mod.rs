//! The one way to drive Chromium, whichever tool stands in between.
//!
//! A [`Browser`] starts a tool when it is first needed, and gives it to one call at a time. The
//! tool is a [`Driver`]. If it is also a [`Viewer`] it can show pages, and if it is an [`Actor`] it
//! can take the steps of a scenario.

mod action;
mod channel;
mod daemon;
mod devtools;
mod document;
mod env;
mod failures;
mod printed;
mod relay;
mod render;
mod session;
pub mod steps;
mod viewing;

pub use action::{Action, Awaited, Detail, Step};
pub use channel::Channel;
pub(super) use daemon::Daemon;
pub(super) use devtools::DevTools;
pub use document::{LoadedDocument, code};
pub use env::{BrowserEnv, CHROMIUM};
pub(super) use failures::{binary, failed, proxy_error_for};
pub use printed::Printed;
pub(super) use relay::{Unsafe, content};
pub(super) use render::render;
pub(super) use session::{Browser, BrowserSession, Driver};
pub(super) use steps::Actor;
pub use steps::Habits;
pub(super) use viewing::{Navigation, Viewer};
