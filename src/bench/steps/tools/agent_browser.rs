//! Steps with `agent-browser`, a process for each or one for all.

use anyhow::Result;
use async_trait::async_trait;

use super::shell::Shell;
use super::{Action, BrowserEnv, Configuration, Printed, Setup, Step, Tool};
use crate::methods::agent_browser::{SPEC, program};

pub(super) const PLAIN: Configuration = Configuration {
    name: "agent-browser",
    spec: &SPEC,
    invocation: "agent-browser COMMAND, a process for each step",
    departures: "a text that is secret or starts with a dash goes on the stdin of a batch of one",
    batched: false,
    prepare,
};

pub(super) const BATCH: Configuration = Configuration {
    name: "agent-browser-batch",
    invocation: "agent-browser batch --bail, with all the steps on stdin",
    departures: "`wait --text` follows a step that has `until`; `close` is a second process if the page is to be checked",
    batched: true,
    ..PLAIN
};

struct AgentBrowser(Shell);

fn prepare(env: &BrowserEnv, setup: &Setup) -> Result<Box<dyn Tool>> {
    Ok(Box::new(AgentBrowser(Shell::new(program(env)?, setup))))
}

fn command(action: &Action) -> Vec<&str> {
    [vec![action.name()], action.operands()].concat()
}

impl AgentBrowser {
    async fn run_all(&mut self, commands: &[Vec<&str>]) -> Result<Printed> {
        self.0.run(&["batch", "--bail"], &serde_json::to_string(commands)?).await
    }
}

#[async_trait]
impl Tool for AgentBrowser {
    async fn take(&mut self, action: &Action) -> Result<Printed> {
        let command = command(action);
        // It finds flags anywhere on its command line, and types `--` as text.
        if action.secret().is_some() || command.iter().any(|word| word.starts_with('-')) {
            self.run_all(&[command]).await
        } else {
            self.0.run(&command, "").await
        }
    }

    async fn batch(&mut self, steps: &[Step]) -> Result<Printed> {
        let mut commands = Vec::new();
        for step in steps {
            commands.push(command(&step.action));
            // `click` returns before the next page has loaded, and the next `open` would abort it.
            commands.extend(step.until.as_deref().map(|text| vec!["wait", "--text", text]));
        }
        self.run_all(&commands).await
    }

    async fn evaluate(&mut self, expression: &str) -> Result<String> {
        self.0.run(&["eval", "--stdin"], expression).await?.into_stdout()
    }

    async fn stop(&mut self) {
        self.0.stop().await;
    }
}
