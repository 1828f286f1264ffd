//! What a browser's tool gave back for one command, unaltered.

use serde::{Deserialize, Serialize};

use super::linked::LinkedFile;
use crate::methods::Failure;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Printed {
    /// The arguments, or the MCP tool with its arguments.
    pub command: String,
    /// For an MCP tool, the text of its reply.
    pub stdout: String,
    /// `None` for an MCP tool, as is the exit code.
    pub stderr: Option<String>,
    pub exit_code: Option<i32>,
    /// Whether the tool itself reported a failure.
    pub is_error: bool,
    /// The files that `stdout` links to. They are read only for a scenario's steps.
    pub linked: Vec<LinkedFile>,
}

impl Printed {
    pub(crate) fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr.as_deref().unwrap_or_default())
    }

    /// The line that best says what went wrong.
    pub(crate) fn complaint(&self) -> &str {
        let stderr = self.stderr.as_deref().unwrap_or_default();
        let lines = || stderr.lines().chain(self.stdout.lines()).map(str::trim);
        let marked = lines().find(|line| line.starts_with('✗') || line.contains("Error:"));
        let first = || lines().find(|line| !line.is_empty() && !line.starts_with('#'));
        marked.or_else(first).unwrap_or("no message")
    }

    /// The stdout of a command that `tool` must not fail on.
    pub(in crate::methods) fn or_failure(self, tool: &str) -> Result<String, Failure> {
        if self.is_error {
            return Err(Failure::error(format!("{tool} failed: {:.300}", self.complaint())));
        }
        Ok(self.stdout)
    }
}
