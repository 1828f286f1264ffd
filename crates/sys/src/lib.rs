//! Processes, signals and sockets. A [`Command`] runs under a supervisor, which ends all that it
//! started when we are gone.
//!
//! `unix/` and `windows/` offer the same items, as `os`. The files beside them are written once,
//! on top of those.

pub mod alarm;
mod command;
pub mod memory;
mod program;
pub mod scratch;
mod shared_file;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use unix as os;
#[cfg(windows)]
use windows as os;

pub use command::{Command, Output, error_summary, stderr_summary};
pub use os::{
    CLAUDE_MANAGED_FOLDER, Child, LocalListener, LocalStream, connect_local, descriptor_limit,
    exit_code, is_root, listen_local, parent_id, start, survive_size_limit, symlink, termination,
    unbuffered_stdout,
};
pub use program::{Missing, Program, apt_or_brew, expand, setting, variables_in};
pub use shared_file::{SharedFile, finished_length};

/// `usage` makes many small strings on every core, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The signals that we catch or send. Every Unix gives them these numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Signal {
    Hangup = 1,
    Interrupt = 2,
    Kill = 9,
    Terminate = 15,
}

/// Fails on Windows, in one line that names a feature which runs other programs. Nothing there would
/// end those programs, or the browsers that they start, if we were killed.
pub fn require_unix(feature: &str) -> Result<(), Missing> {
    if cfg!(unix) { Ok(()) } else { Err(unsupported(feature)) }
}

fn unsupported(feature: &str) -> Missing {
    Missing(format!("{feature} is not supported on Windows; run agent-bench in WSL for it"))
}
