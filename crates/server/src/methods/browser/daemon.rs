//! A command-line tool whose first command leaves a daemon, with its browser, for the later ones.

use super::Printed;
use crate::methods::{Failure, Setup};
use sys::{Child, Command};

pub(crate) struct Daemon {
    name: &'static str,
    /// The tool, with all that every command needs.
    tool: Command,
    cap: usize,
    /// The first command. The daemon is its descendant, and ends when this is dropped.
    first: Option<Child>,
}

impl Daemon {
    pub(crate) fn new(name: &'static str, tool: Command, setup: &Setup) -> Self {
        Self { name, tool, cap: setup.max_bytes, first: None }
    }

    pub(crate) fn is_started(&self) -> bool {
        self.first.is_some()
    }

    pub(crate) async fn run(
        &mut self,
        arguments: &[&str],
        input: &str,
    ) -> Result<Printed, Failure> {
        let output = self.tool.clone().args(arguments).output(input.as_bytes(), self.cap).await?;
        self.first.get_or_insert(output.child);
        let stdin = if input.is_empty() { String::new() } else { format!(" < {input}") };
        Ok(Printed {
            command: arguments.join(" ") + &stdin,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: Some(String::from_utf8_lossy(&output.stderr).into_owned()),
            exit_code: output.status.code(),
            is_error: !output.status.success(),
            ..Printed::default()
        })
    }

    /// The stdout of a command that must succeed.
    pub(crate) async fn stdout(
        &mut self,
        arguments: &[&str],
        input: &str,
    ) -> Result<String, Failure> {
        self.run(arguments, input).await?.or_failure(self.name)
    }
}
