//! A command-line tool whose commands leave a daemon behind for the later ones.

use anyhow::Result;

use super::Printed;
use crate::methods::{Failure, Setup};
use crate::sys::{Child, Command};

pub(super) struct Shell {
    tool: Command,
    cap: usize,
    /// Every command so far: any of them may have started a daemon.
    children: Vec<Child>,
}

impl Shell {
    pub(super) fn new(tool: Command, setup: &Setup) -> Self {
        Self { tool, cap: setup.max_bytes, children: Vec::new() }
    }

    pub(super) async fn run(&mut self, arguments: &[&str], input: &str) -> Result<Printed> {
        let command = self.tool.clone().args(arguments);
        let output = command.output(input.as_bytes(), self.cap).await.map_err(Failure::from)?;
        self.children.push(output.child);
        let stdin = if input.is_empty() { String::new() } else { format!(" < {input}") };
        Ok(Printed {
            command: arguments.join(" ") + &stdin,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: Some(String::from_utf8_lossy(&output.stderr).into_owned()),
            exit_code: output.status.code(),
            is_error: !output.status.success(),
        })
    }

    pub(super) async fn stop(&mut self) {
        futures::future::join_all(self.children.drain(..).map(Child::kill)).await;
    }
}
