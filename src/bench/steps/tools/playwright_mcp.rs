//! Steps with Playwright's MCP server, a tool call for each.

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Action, BrowserEnv, Configuration, Printed, Setup, Tool};
use crate::mcp::Client;
use crate::methods::browser::content;
use crate::methods::playwright::{CONFIG, configure};
use crate::methods::playwright_mcp::{PLAYWRIGHT_MCP, SPEC};
use crate::sys::Command;

pub(super) const PLAIN: Configuration = Configuration {
    name: "playwright-mcp",
    spec: &SPEC,
    invocation: "playwright-mcp --headless --isolated --no-webmcp, a tool call for each step",
    departures: "a CSS selector stands where an agent would give a snapshot's reference",
    batched: false,
    prepare,
};

struct PlaywrightMcp {
    command: Command,
    setup: Setup,
    server: Option<Client>,
}

fn prepare(env: &BrowserEnv, setup: &Setup) -> Result<Box<dyn Tool>> {
    configure(env)?;
    let flags = ["--headless", "--isolated", "--no-webmcp", "--config", CONFIG];
    let command = env.confine(PLAYWRIGHT_MCP.find()?).args(flags);
    Ok(Box::new(PlaywrightMcp { command, setup: setup.clone(), server: None }))
}

impl PlaywrightMcp {
    async fn call(&mut self, tool: &str, arguments: Value) -> Result<Printed> {
        let server = match self.server.take() {
            Some(server) => server,
            None => self.setup.connector().start(SPEC.name, &self.command).await?,
        };
        let command = format!("{tool} {arguments}");
        let result = self.server.insert(server).call(tool, arguments).await?;
        let is_error = result.is_error == Some(true);
        Ok(Printed {
            command,
            stdout: content(result).text,
            stderr: None,
            exit_code: None,
            is_error,
        })
    }
}

#[async_trait]
impl Tool for PlaywrightMcp {
    async fn take(&mut self, action: &Action) -> Result<Printed> {
        let (tool, arguments) = match action {
            Action::Open { url } => ("browser_navigate", json!({ "url": url })),
            Action::Fill { selector, text, .. } => {
                ("browser_type", json!({ "target": selector, "text": text }))
            }
            Action::Click { selector } => ("browser_click", json!({ "target": selector })),
            Action::Select { selector, value } => {
                ("browser_select_option", json!({ "target": selector, "values": [value] }))
            }
            Action::Press { key } => ("browser_press_key", json!({ "key": key })),
            Action::Snapshot => ("browser_snapshot", json!({})),
            Action::Close => ("browser_close", json!({})),
        };
        self.call(tool, arguments).await
    }

    async fn evaluate(&mut self, expression: &str) -> Result<String> {
        let arguments = json!({ "function": format!("() => {expression}") });
        let reply = self.call("browser_evaluate", arguments).await?.into_stdout()?;
        let value = reply.lines().skip_while(|line| *line != "### Result").nth(1);
        value.map(str::to_owned).context("playwright-mcp gave no value")
    }

    async fn stop(&mut self) {
        self.server = None;
    }
}
