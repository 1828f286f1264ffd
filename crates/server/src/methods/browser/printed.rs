//! What a browser's tool gave back for one command, unaltered.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use regex::{Captures, regex};
use serde::{Deserialize, Serialize};

use crate::methods::Failure;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Printed {
    /// The arguments, or the MCP tool with its arguments.
    pub command: String,
    /// For an MCP tool, the text of its reply.
    pub stdout: String,
    /// `None` for an MCP tool, as is the exit code.
    pub stderr: Option<String>,
    pub exit_code: Option<i32>,
    /// Whether the tool itself reported a failure.
    pub is_error: bool,
    /// The tool added a snapshot to its reply to an action.
    pub has_snapshot: bool,
    /// The files that `stdout` links to. They are read only for a scenario's steps.
    pub linked: Vec<LinkedFile>,
}

impl Printed {
    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr.as_deref().unwrap_or_default())
    }

    /// The line that best says what went wrong.
    pub fn error_summary(&self) -> &str {
        let stderr = self.stderr.as_deref().unwrap_or_default();
        let lines = || stderr.lines().chain(self.stdout.lines()).map(str::trim);
        let marked = lines().find(|line| line.starts_with('✗') || line.contains("Error:"));
        let first = || lines().find(|line| !line.is_empty() && !line.starts_with('#'));
        marked.or_else(first).unwrap_or("no message")
    }

    /// The stdout of a command that `tool` must not fail on.
    pub(in crate::methods) fn or_failure(self, tool: &str) -> Result<String, Failure> {
        if self.is_error {
            return Err(Failure::error(format!("{tool} failed: {:.300}", self.error_summary())));
        }
        Ok(self.stdout)
    }
}

/// A file that Playwright's output links to, which an agent must read to see the page.
#[derive(Debug, Serialize, Deserialize)]
pub struct LinkedFile {
    /// The extension of its name.
    pub kind: String,
    pub text: String,
}

/// Each linked snapshot, and the linked lines of the console's log.
pub(super) fn linked_files(output: &str, folder: &Path, cap: usize) -> Result<Vec<LinkedFile>> {
    // No dot in the name but the extension's, so a link cannot lead out of the folder.
    let links = regex!(
        r"(?mx) ^-\ (?: \[Snapshot\]\( | New\ console\ entries:\ )
        (?<path> \.playwright-(?:cli|mcp)/[\w-]+\.(?<kind> yml | log ) )
        (?: \#L(?<from>\d+) (?: -L(?<to>\d+) )? )? \)?$"
    );
    let read = |link: Captures| {
        let (name, path) = (&link["path"], folder.join(&link["path"]));
        let unreadable = || format!("cannot read {name}, which the output links to");
        let size = path.metadata().with_context(unreadable)?.len();
        ensure!(size <= cap as u64, "{name} is larger than the limit of {cap} bytes");
        let content = std::fs::read(&path).with_context(unreadable)?;
        let line = |name| link.name(name)?.as_str().parse::<usize>().ok();
        let last = line("to").or(line("from")).unwrap_or(usize::MAX);
        let before = line("from").unwrap_or(1).saturating_sub(1);
        let content = String::from_utf8_lossy(&content);
        let text = content.split_inclusive('\n').take(last).skip(before).collect();
        Ok(LinkedFile { kind: link["kind"].to_owned(), text })
    };
    links.captures_iter(output).map(read).collect()
}
