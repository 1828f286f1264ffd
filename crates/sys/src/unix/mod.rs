//! Linux and macOS.

mod child;
mod descendants;
mod supervisor;

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use nix::sys::resource::{Resource, getrlimit};
use tokio::signal::unix::SignalKind;

use super::{Signal, scratch};

pub use std::os::unix::{fs::symlink, process::parent_id};

pub use child::{Child, exit_code};
pub(super) use descendants::memory_below_kb;
pub use tokio::net::{UnixListener as LocalListener, UnixStream as LocalStream};

/// Where an administrator puts settings for Claude Code.
pub const CLAUDE_MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// Runs the helper role that the arguments name, or else `main`.
pub fn start(main: fn() -> ExitCode) -> ExitCode {
    supervisor::intercept().or_else(scratch::intercept).unwrap_or_else(main)
}

/// Makes a write beyond `ulimit -f` an error, as on a full disk. It would otherwise end the process.
pub fn survive_size_limit() {
    let _ = tokio::signal::unix::signal((nix::sys::signal::Signal::SIGXFSZ as i32).into());
}

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

/// How many files, pipes and sockets this process may have open at once.
pub fn descriptor_limit() -> usize {
    getrlimit(Resource::RLIMIT_NOFILE).map_or(256, |(soft, _)| soft.min(1 << 20) as usize)
}

/// Takes over SIGINT, SIGTERM and SIGHUP; the future gives the first that arrives.
pub fn termination() -> io::Result<impl Future<Output = Signal>> {
    let mut interrupt = tokio::signal::unix::signal(SignalKind::interrupt())?;
    let mut terminate = tokio::signal::unix::signal(SignalKind::terminate())?;
    let mut hangup = tokio::signal::unix::signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => Signal::Interrupt,
            _ = terminate.recv() => Signal::Terminate,
            _ = hangup.recv() => Signal::Hangup,
        }
    })
}

/// This very binary. Linux can still run it after an upgrade has removed the file.
pub(super) fn own_executable() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    if path.exists() {
        Ok(path)
    } else if cfg!(target_os = "linux") {
        Ok("/proc/self/exe".into())
    } else {
        Err(io::Error::other("agent-bench was moved or removed while it ran; start it again"))
    }
}

/// In a process group of its own, a helper survives a kill that is aimed at ours.
pub(super) fn detach(helper: &mut std::process::Command) -> &mut std::process::Command {
    helper.process_group(0)
}

pub fn listen_local(socket: &Path) -> io::Result<LocalListener> {
    LocalListener::bind(socket)
}

pub async fn connect_local(socket: &Path) -> io::Result<LocalStream> {
    LocalStream::connect(socket).await
}

/// Rust's own stdout would split each line into two writes.
pub fn unbuffered_stdout() -> io::Result<std::fs::File> {
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

/// Chromium puts a socket below its TMPDIR, and a socket's path holds only about 104 bytes.
const LONGEST_TEMPORARY_FOLDER: usize = 32;

pub(super) fn temporary_folder() -> PathBuf {
    let folder = std::env::temp_dir();
    if folder.as_os_str().len() > LONGEST_TEMPORARY_FOLDER { "/tmp".into() } else { folder }
}
