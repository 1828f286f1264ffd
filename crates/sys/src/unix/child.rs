//! Child processes. Every tool and agent that we start runs under a supervisor, which kills it and all
//! its descendants when our end of a socket closes: on drop, on exit, or when we are killed.

use std::fs::File;
use std::io;
use std::os::unix::net::UnixStream as BlockingStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;

use command_fds::{CommandFdExt, FdMapping};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

use super::supervisor::{self, SupervisorEvent};
use crate::command::Pipes;
use crate::{Command, Signal, memory, scratch};

/// A running command. Dropping it kills the command and everything that it started.
pub struct Child {
    supervisor: tokio::process::Child,
    /// The supervisor's, by which [`memory`] finds the processes for as long as this lives.
    _id: Arc<u32>,
    events: Lines<BufReader<OwnedReadHalf>>,
    lifeline: OwnedWriteHalf,
    status: Option<ExitStatus>,
}

impl Child {
    pub async fn spawn(command: &Command) -> io::Result<(Self, Pipes)> {
        let (mut supervisor, ours) = start_supervisor(command)?;
        let pipes = Pipes::take(&mut supervisor);
        ours.set_nonblocking(true)?;
        let (events, lifeline) = UnixStream::from_std(ours)?.into_split();
        let events = BufReader::new(events).lines();
        let id = Arc::new(supervisor.id().unwrap_or_default());
        memory::note_started(&id);
        let mut child = Self { supervisor, _id: id, events, lifeline, status: None };
        match child.next_event().await? {
            SupervisorEvent::Failed(cause) => {
                let program = command.argv()[0].display();
                Err(io::Error::other(format!("cannot start {program}: {cause}")))
            }
            _ => Ok((child, pipes)),
        }
    }

    /// Waits for the command itself, not for its descendants. Cancel-safe.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = self.status {
                return Ok(status);
            }
            if let SupervisorEvent::Exited { status: raw, peak_kb } = self.next_event().await? {
                memory::note_ended(peak_kb);
                self.status = Some(ExitStatus::from_raw(raw));
            }
        }
    }

    /// Signals the command alone. Does nothing once it has ended.
    pub async fn signal(&mut self, signal: Signal) {
        let _ = self.lifeline.write_all(&[signal as u8]).await;
    }

    /// Signals the command, and all that it started in its own process group.
    pub async fn signal_group(&mut self, signal: Signal) {
        let _ = self.lifeline.write_all(&[signal as u8 | supervisor::TO_GROUP]).await;
    }

    /// Kills whatever is left, and returns when it is gone.
    pub async fn kill(mut self) {
        drop(self.lifeline);
        let _ = self.supervisor.wait().await;
    }

    async fn next_event(&mut self) -> io::Result<SupervisorEvent> {
        let line = self.events.next_line().await?;
        let line = line.ok_or_else(|| io::Error::other("the process supervisor died"))?;
        Ok(serde_json::from_str(&line)?)
    }
}

/// Gives the supervisor, and our end of its lifeline.
fn start_supervisor(command: &Command) -> io::Result<(tokio::process::Child, BlockingStream)> {
    // macOS marks a new pipe as private in a second step. A child that another thread started just
    // then would inherit the pipe, and hold it open.
    static STARTING: Mutex<()> = Mutex::new(());
    let _alone = (!cfg!(target_os = "linux")).then(|| STARTING.lock());

    let (ours, theirs) = BlockingStream::pair()?;
    let mut process = tokio::process::Command::new(super::own_executable()?);
    command.configure(process.arg(supervisor::SUPERVISE).args(command.argv()));
    let fds = vec![
        FdMapping { parent_fd: theirs.into(), child_fd: supervisor::LIFELINE_FD },
        FdMapping { parent_fd: scratch::lease()?.into(), child_fd: supervisor::LEASE_FD },
    ];
    process.fd_mappings(fds).map_err(io::Error::other)?;
    super::detach(process.as_std_mut());
    Ok((process.spawn()?, ours))
}

/// The status as a shell reports it.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

impl Pipes {
    /// Stdin, stdout and stderr, for threads that block on them.
    pub fn into_files(self) -> io::Result<[File; 3]> {
        let fds = [
            self.stdin.into_owned_fd()?,
            self.stdout.into_owned_fd()?,
            self.stderr.into_owned_fd()?,
        ];
        Ok(fds.map(File::from))
    }
}
