//! The one child that we start on Windows: our own binary, which reads a PDF and starts nothing.

use std::fs::File;
use std::io;
use std::process::ExitStatus;
use std::sync::Arc;

use crate::command::Pipes;
use crate::{Command, Signal, memory, unsupported};

/// A running command. Dropping it kills the command.
pub struct Child {
    process: tokio::process::Child,
    /// By which [`memory`] knows of the process for as long as this lives.
    _id: Arc<u32>,
}

impl Child {
    pub async fn spawn(command: &Command) -> io::Result<(Self, Pipes)> {
        let (program, args) = command.argv().split_first().expect("a command has a program");
        if super::own_executable()? != *program {
            return Err(io::Error::other(unsupported(&format!("running {}", program.display()))));
        }
        let mut process = tokio::process::Command::new(program);
        command.configure(process.args(args).kill_on_drop(true));
        let mut process = process.spawn()?;
        let (pipes, id) = (Pipes::take(&mut process), Arc::new(process.id().unwrap_or_default()));
        memory::note_started(&id);
        Ok((Self { process, _id: id }, pipes))
    }

    /// Cancel-safe.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.process.wait().await
    }

    /// Windows has no signals, so any of them kills the command.
    pub async fn signal(&mut self, _signal: Signal) {
        let _ = self.process.start_kill();
    }

    /// The command starts nothing, so it is all of its group.
    pub async fn signal_group(&mut self, signal: Signal) {
        self.signal(signal).await;
    }

    /// Returns when the command is gone.
    pub async fn kill(mut self) {
        let _ = self.process.kill().await;
    }
}

/// The status as a shell reports it.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}

impl Pipes {
    /// Stdin, stdout and stderr, for threads that block on them.
    pub fn into_files(self) -> io::Result<[File; 3]> {
        let handles = [
            self.stdin.into_owned_handle()?,
            self.stdout.into_owned_handle()?,
            self.stderr.into_owned_handle()?,
        ];
        Ok(handles.map(File::from))
    }
}
