//! The supervisor: this binary, started again between us and one child.
//!
//! A client may SIGKILL the server, and a browser daemon may leave its process group, so cleaning
//! up cannot be the server's own job. The supervisor adopts every orphan below it and kills them
//! all when the lifeline, a socket to the server, closes.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::RawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{scratch, unix};

pub(super) const SUPERVISE: &str = "__supervise";
pub(super) const SWEEP: &str = "__sweep";
pub(super) const LIFELINE_FD: RawFd = 3;
/// Held until all descendants are dead, so that their scratch files are removed after that.
pub(super) const LEASE_FD: RawFd = 4;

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

/// Runs the helper role that the arguments name, if they name one.
pub(crate) fn intercept() -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    let done = match args.next()?.to_str()? {
        SUPERVISE => supervise(args.next()?, args.collect()),
        SWEEP => scratch::sweep(args.next()?.as_ref()),
        _ => return None,
    };
    Some(if done.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn supervise(program: OsString, args: Vec<OsString>) -> io::Result<()> {
    let lifeline = UnixStream::from(unix::inherited(LIFELINE_FD)?);
    let _lease = unix::inherited(LEASE_FD)?;
    unix::adopt_orphans()?;
    let child = match std::process::Command::new(program).args(args).process_group(0).spawn() {
        Ok(child) => child.id(),
        Err(error) => return send(&lifeline, &SupervisorEvent::Failed(error.to_string())),
    };
    // From here on nothing may return early: the child must not be left unwatched.
    let _ = unix::release_stdio();
    let _ = send(&lifeline, &SupervisorEvent::Started);

    let orders = lifeline.try_clone();
    std::thread::spawn(move || {
        if let Ok(mut orders) = orders {
            let mut signal = [0];
            while orders.read_exact(&mut signal).is_ok() {
                unix::signal(child, signal[0].into());
            }
        }
        // A process can fork while we list them, so go on until the main thread finds none left.
        loop {
            unix::kill_descendants(child);
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    while let Some((pid, status)) = unix::reap() {
        if pid == child {
            let peak_kb = unix::reaped_peak_kb();
            let _ = send(&lifeline, &SupervisorEvent::Exited { status, peak_kb });
        }
    }
    Ok(())
}

fn send(mut lifeline: &UnixStream, event: &SupervisorEvent) -> io::Result<()> {
    lifeline.write_all(format!("{}\n", serde_json::to_string(event)?).as_bytes())
}
