//! What the methods that drive Chromium have in common.

mod channel;
mod daemon;
mod env;
mod failures;
mod relay;
mod session;

pub(crate) use channel::Channel;
pub(super) use daemon::Daemon;
pub(crate) use env::{BrowserEnv, CHROMIUM};
pub(crate) use failures::{binary, failed, proxy_error_for};
pub(crate) use relay::{Unsafe, content};
pub(crate) use session::LoadedDocument;
pub(super) use session::{Browser, Driver, Navigation, Viewer};
