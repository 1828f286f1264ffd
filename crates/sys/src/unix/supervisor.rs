//! The supervisor: this binary, started again between us and one child.
//!
//! A client may SIGKILL the server, and a browser daemon may leave its process group, so cleaning
//! up cannot be the server's own job. The supervisor keeps track of [all that its child
//! starts](super::descendants), and kills it all when the lifeline, a socket to the server, closes.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{self, Pid};
use serde::{Deserialize, Serialize};

use super::descendants;

pub(super) const SUPERVISE: &str = "__supervise";
pub(super) const LIFELINE_FD: RawFd = 3;
/// Held until all descendants are dead, so that their scratch files are removed after that.
pub(super) const LEASE_FD: RawFd = 4;
/// Set in a signal's byte, to send it to the child's whole process group.
pub(super) const TO_GROUP: u8 = 0x80;

/// What the supervisor says on the lifeline, a JSON line each. The other way, a byte is a signal
/// to pass on.
#[derive(Serialize, Deserialize)]
pub(super) enum SupervisorEvent {
    Started,
    Failed(String),
    Exited {
        /// As `wait` gives it.
        status: i32,
        peak_kb: u64,
    },
}

/// Is the supervisor, if the arguments ask for that.
pub(super) fn intercept() -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    args.next().filter(|role| role == SUPERVISE)?;
    let done = supervise(args.next()?, args.collect());
    Some(if done.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn supervise(program: OsString, args: Vec<OsString>) -> io::Result<()> {
    let lifeline = UnixStream::from(inherited(LIFELINE_FD)?);
    let _lease = inherited(LEASE_FD)?;
    let orders = lifeline.try_clone()?;
    let mut command = std::process::Command::new(program);
    descendants::keep_track(&mut command)?;
    let child = match command.args(args).process_group(0).spawn() {
        Ok(child) => Pid::from_raw(child.id() as i32),
        Err(error) => return send(&lifeline, &SupervisorEvent::Failed(error.to_string())),
    };
    // From here on nothing may return early: the child must not be left unwatched.
    let _ = release_stdio();
    let _ = send(&lifeline, &SupervisorEvent::Started);

    let id_is_free = Arc::new(AtomicBool::new(false));
    let killer = std::thread::spawn({
        let id_is_free = id_is_free.clone();
        move || obey_then_kill(orders, child, &id_is_free)
    });
    // A subreaper waits for all its descendants, and is done when there are no more.
    let awaited = if descendants::has_subreaper() { None } else { Some(child) };
    while let Some((pid, status)) = reap(awaited) {
        if pid == child {
            id_is_free.store(killpg(child, None).is_err(), Ordering::Relaxed);
            let _ = send(&lifeline, &SupervisorEvent::Exited { status, peak_kb: reaped_peak_kb() });
        }
    }
    if awaited.is_some() {
        let _ = killer.join();
    }
    Ok(())
}

/// Passes signals on until the lifeline closes, and then kills everything. Once the child and its
/// process group have ended, their id is free, and may come to mean somebody else's process.
fn obey_then_kill(mut orders: UnixStream, child: Pid, id_is_free: &AtomicBool) {
    let mut number = [0];
    while orders.read_exact(&mut number).is_ok() {
        if !id_is_free.load(Ordering::Relaxed) {
            let signal = Signal::try_from(i32::from(number[0] & !TO_GROUP)).ok();
            let _ =
                if number[0] & TO_GROUP == 0 { kill(child, signal) } else { killpg(child, signal) };
        }
    }
    // A process can fork while we list them, so go on until none is left.
    loop {
        let doomed = descendants::to_kill();
        if !id_is_free.load(Ordering::Relaxed) {
            let _ = killpg(child, Signal::SIGKILL);
        }
        let killed = doomed.iter().map(|pid| kill(Pid::from_raw(*pid as i32), Signal::SIGKILL));
        // `ps` sees nothing more of what is left, or it is not ours to kill.
        if killed.filter(Result::is_ok).count() == 0 && !descendants::has_subreaper() {
            return;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Takes a descriptor that the parent mapped for us, and hides it from our own children.
#[allow(unsafe_code)]
fn inherited(fd: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: `Child::spawn` opens this descriptor for the supervisor, which claims it once,
    // before it opens anything else.
    let fd = unsafe { OwnedFd::from_raw_fd(fd) };
    fcntl(&fd, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    Ok(fd)
}

/// Lets go of the standard streams, so that they close when the child closes them.
fn release_stdio() -> io::Result<()> {
    let null = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    unistd::dup2_stdin(&null)?;
    unistd::dup2_stdout(&null)?;
    Ok(unistd::dup2_stderr(&null)?)
}

/// Waits for this child, or for any: its id and raw wait status, or `None` when there is none.
fn reap(child: Option<Pid>) -> Option<(Pid, i32)> {
    loop {
        match waitpid(child, None) {
            Ok(WaitStatus::Exited(pid, code)) => return Some((pid, code << 8)),
            Ok(WaitStatus::Signaled(pid, signal, _)) => return Some((pid, signal as i32)),
            Err(Errno::ECHILD) => return None,
            _ => {}
        }
    }
}

/// The highest resident size among the children that we have waited for.
fn reaped_peak_kb() -> u64 {
    let peak = getrusage(UsageWho::RUSAGE_CHILDREN).map_or(0, |usage| usage.max_rss() as u64);
    if cfg!(target_os = "macos") { peak / 1024 } else { peak }
}

fn send(mut lifeline: &UnixStream, event: &SupervisorEvent) -> io::Result<()> {
    lifeline.write_all(format!("{}\n", serde_json::to_string(event)?).as_bytes())
}
