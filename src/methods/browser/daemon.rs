//! A command-line tool whose first command leaves a daemon, with its browser, for the later ones.

use crate::methods::{Failure, Setup};
use crate::sys::{Child, Command};

pub(crate) struct Daemon {
    name: &'static str,
    /// The tool, with all that every command needs.
    tool: Command,
    cap: usize,
    /// The first command. The daemon is its descendant, and ends when this is dropped.
    first: Option<Child>,
}

/// What one command printed.
pub(crate) struct Printed {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Daemon {
    pub(crate) fn new(name: &'static str, tool: Command, setup: &Setup) -> Self {
        Self { name, tool, cap: setup.max_bytes, first: None }
    }

    pub(crate) async fn run(
        &mut self,
        arguments: &[&str],
        input: &str,
    ) -> Result<Printed, Failure> {
        let output = self.tool.clone().args(arguments).output(input.as_bytes(), self.cap).await?;
        self.first.get_or_insert(output.child);
        Ok(Printed {
            succeeded: output.status.success(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        })
    }

    /// The stdout of a command that must succeed.
    pub(crate) async fn stdout(
        &mut self,
        arguments: &[&str],
        input: &str,
    ) -> Result<String, Failure> {
        let printed = self.run(arguments, input).await?;
        if printed.succeeded {
            return Ok(printed.stdout);
        }
        let all = printed.all();
        let mut lines =
            all.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
        let first = lines.clone().next().unwrap_or("no message");
        let cause = lines.find(|line| line.contains("Error:")).unwrap_or(first);
        Err(Failure::error(format!("{} failed: {:.300}", self.name, cause.trim())))
    }
}

impl Printed {
    pub(crate) fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}
