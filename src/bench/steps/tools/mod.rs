//! The configurations that can take a scenario's steps: real tools, run as their users run them.

mod agent_browser;
pub(super) mod linked;
mod playwright_cli;
mod playwright_mcp;
mod shell;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;

use super::scenario::{Action, Step};
use crate::bench::manifest::MethodRecord;
use crate::methods::browser::BrowserEnv;
use crate::methods::{self, Setup, Spec};

const ALL: [&Configuration; 5] = [
    &playwright_cli::PLAIN,
    &playwright_cli::LEAN,
    &agent_browser::PLAIN,
    &agent_browser::BATCH,
    &playwright_mcp::PLAIN,
];

pub(crate) struct Configuration {
    pub(super) name: &'static str,
    /// The method whose programs it runs.
    pub(super) spec: &'static Spec,
    invocation: &'static str,
    departures: &'static str,
    /// Takes all the steps in one call.
    pub(super) batched: bool,
    /// Starts no process: that is part of the first step, and of its time.
    pub(super) prepare: fn(&BrowserEnv, &Setup) -> Result<Box<dyn Tool>>,
}

#[async_trait]
pub(super) trait Tool: Send {
    async fn take(&mut self, action: &Action) -> Result<Printed>;

    async fn batch(&mut self, _: &[Step]) -> Result<Printed> {
        bail!("the tool takes one step at a time")
    }

    /// The value of a JavaScript expression in the page, as JSON.
    async fn evaluate(&mut self, expression: &str) -> Result<String>;

    /// Returns when every process of the tool is gone.
    async fn stop(&mut self);
}

/// What one call gave back.
pub(super) struct Printed {
    pub command: String,
    pub stdout: String,
    /// `None` for an MCP tool.
    pub stderr: Option<String>,
    pub exit_code: Option<i32>,
    pub is_error: bool,
}

impl Printed {
    /// The line that best says what went wrong.
    pub(super) fn complaint(&self) -> &str {
        let stderr = self.stderr.as_deref().unwrap_or_default();
        let lines = || stderr.lines().chain(self.stdout.lines()).map(str::trim);
        let marked = lines().find(|line| line.starts_with('✗') || line.contains("Error:"));
        let first = || lines().find(|line| !line.is_empty() && !line.starts_with('#'));
        marked.or_else(first).unwrap_or("the tool failed with no message")
    }

    fn into_stdout(self) -> Result<String> {
        ensure!(!self.is_error, "{}", self.complaint());
        Ok(self.stdout)
    }
}

impl Configuration {
    pub(crate) async fn record(&self) -> MethodRecord {
        MethodRecord {
            name: self.name.to_owned(),
            invocation: self.invocation.to_owned(),
            departures: self.departures.to_owned(),
            skill_hash: None,
            ..MethodRecord::of(self.spec).await
        }
    }
}

/// The configurations of these names, each once, or all of them if none is named.
pub(crate) fn select(names: &[String]) -> Result<Vec<&'static Configuration>> {
    let known = ALL.map(|configuration| configuration.name);
    let names = names.iter().map(|name| name.trim().to_lowercase());
    let names: Vec<String> = names.filter(|name| !name.is_empty()).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        ensure!(
            methods::select(std::slice::from_ref(name)).is_err(),
            "`{name}` cannot take a scenario's steps; `pages` and `run` measure how it reads. Choose from {}",
            known.join(", ")
        );
        return Err(crate::config::unknown("method", name, known.into_iter()));
    }
    let is_named = |name: &str| names.is_empty() || names.iter().any(|named| named == name);
    Ok(ALL.into_iter().filter(|configuration| is_named(configuration.name)).collect())
}
