//! Windows, where we read and write files and serve the built-in methods, but run no other program.

mod child;

use std::io;
use std::os::windows::io::AsHandle;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};

use super::{Signal, scratch, unsupported};

pub(super) use std::env::temp_dir as temporary_folder;
pub use std::os::windows::fs::symlink_file as symlink;

pub use child::{Child, exit_code};
/// Never opened: only `run` uses a local socket.
pub use tokio::net::{TcpListener as LocalListener, TcpStream as LocalStream};

/// Where an administrator puts settings for Claude Code.
pub const CLAUDE_MANAGED_FOLDER: &str = r"C:\Program Files\ClaudeCode";

/// Runs the helper role that the arguments name, or else `main`. That gets the 8 MB of stack that
/// it has on Unix, where Windows gives a main thread one.
pub fn start(main: fn() -> ExitCode) -> ExitCode {
    scratch::intercept().unwrap_or_else(|| {
        let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(main);
        thread.ok().and_then(|thread| thread.join().ok()).unwrap_or(ExitCode::FAILURE)
    })
}

pub fn survive_size_limit() {}

pub fn is_root() -> bool {
    false
}

/// The same for ever, so a client that has died is taken for one that waits for its last replies.
pub fn parent_id() -> u32 {
    0
}

/// Windows has no limit that we could reach.
pub fn descriptor_limit() -> usize {
    1 << 20
}

/// Takes over Ctrl-C, Ctrl-Break and the closing of the console; the future gives the first.
pub fn termination() -> io::Result<impl Future<Output = Signal>> {
    let (mut interrupt, mut terminate, mut hangup) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => Signal::Interrupt,
            _ = terminate.recv() => Signal::Terminate,
            _ = hangup.recv() => Signal::Hangup,
        }
    })
}

pub(super) fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// Without our console, a helper survives a Ctrl-C that is aimed at us.
pub(super) fn detach(helper: &mut std::process::Command) -> &mut std::process::Command {
    const DETACHED_PROCESS: u32 = 0x8;
    helper.creation_flags(DETACHED_PROCESS)
}

/// It is not measured.
pub(super) fn memory_below_kb(_supervisors: Vec<u32>) -> u64 {
    0
}

pub fn listen_local(_socket: &Path) -> io::Result<LocalListener> {
    Err(io::Error::other(unsupported("a local socket")))
}

pub async fn connect_local(_socket: &Path) -> io::Result<LocalStream> {
    Err(io::Error::other(unsupported("a local socket")))
}

/// Rust's own stdout would split each line into two writes.
pub fn unbuffered_stdout() -> io::Result<std::fs::File> {
    Ok(io::stdout().as_handle().try_clone_to_owned()?.into())
}
