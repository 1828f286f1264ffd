//! Steps with `playwright-cli`, as it comes and with its output cut down.

use anyhow::Result;
use async_trait::async_trait;

use super::shell::Shell;
use super::{Action, BrowserEnv, Configuration, Printed, Setup, Tool};
use crate::methods::playwright::{CONFIG, configure};
use crate::methods::playwright_cli::{PLAYWRIGHT_CLI, SPEC};

pub(super) const PLAIN: Configuration = Configuration {
    name: "playwright-cli",
    spec: &SPEC,
    invocation: "playwright-cli COMMAND, a process for each step",
    departures: "none",
    batched: false,
    prepare: |env, setup| prepare(env, setup, false),
};

pub(super) const LEAN: Configuration = Configuration {
    name: "playwright-cli-lean",
    invocation: "playwright-cli --raw COMMAND, a process for each step",
    departures: "--raw on every command, and snapshot --depth 6",
    prepare: |env, setup| prepare(env, setup, true),
    ..PLAIN
};

struct PlaywrightCli {
    shell: Shell,
    lean: bool,
    is_open: bool,
}

fn prepare(env: &BrowserEnv, setup: &Setup, lean: bool) -> Result<Box<dyn Tool>> {
    configure(env)?;
    let tool = env.confine(PLAYWRIGHT_CLI.find()?).env("NO_UPDATE_NOTIFIER", "1");
    Ok(Box::new(PlaywrightCli { shell: Shell::new(tool, setup), lean, is_open: false }))
}

#[async_trait]
impl Tool for PlaywrightCli {
    async fn take(&mut self, action: &Action) -> Result<Printed> {
        let mut arguments = if self.lean { vec!["--raw"] } else { Vec::new() };
        match action {
            Action::Open { url } if self.is_open => arguments.extend(["goto", url]),
            Action::Open { url } => arguments.extend(["open", url, "--config", CONFIG]),
            Action::Snapshot if self.lean => arguments.extend(["snapshot", "--depth", "6"]),
            Action::Snapshot | Action::Close => arguments.push(action.name()),
            // After `--` nothing is read as a flag.
            _ => arguments.extend([action.name(), "--"].into_iter().chain(action.operands())),
        }
        self.is_open = true;
        self.shell.run(&arguments, "").await
    }

    async fn evaluate(&mut self, expression: &str) -> Result<String> {
        self.shell.run(&["--raw", "eval", &format!("() => {expression}")], "").await?.into_stdout()
    }

    async fn stop(&mut self) {
        self.shell.stop().await;
    }
}
