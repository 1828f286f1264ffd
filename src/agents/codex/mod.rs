//! Codex, as `codex exec` in a private home. For a method it has our server's tools or one of its
//! own, and no other way to the web. `setup.rs` gives it all its usual ones.

mod calls;
mod config;
mod monitor;
mod rollouts;
mod setup;

use std::ffi::OsString;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use toml::{Table, Value};

use super::client_tool::ToolWatch;
use super::setup::SetupAgent;
use super::watch::{ask, watch};
use super::workspace::Workspace;
use super::{Agent, Assignment, Attempt, Terms};
use config::CodexConfig;
use monitor::{Events, Tools};
use rollouts::Rollouts;
use sys::{Command, Program, setting};

static PROGRAM: Program =
    Program { names: &["codex"], variable: "CODEX_BIN", install: "npm install -g @openai/codex" };

const HOW_TO_LOG_IN: &str = "run `codex login`, or set CODEX_API_KEY";

pub(crate) struct Codex {
    program: Command,
    model: Option<String>,
    config: CodexConfig,
}

impl Codex {
    pub(crate) fn new(model: Option<String>) -> Result<Self> {
        let mut words = PROGRAM.find()?.argv().to_vec();
        let config = CodexConfig::of_user(take_profile(&mut words).as_deref())?;
        Ok(Self { program: Command::new(words), model, config })
    }

    fn isolated(&self, workspace: &Workspace, settings: Table) -> Result<Command> {
        let home = self.config.home(workspace, settings)?;
        Ok(workspace.confine(self.program.clone()).env(config::HOME, home))
    }

    /// Runs a `codex exec` command on a task. `model` is a set-up's own.
    async fn exec(
        &self,
        command: Command,
        terms: &Terms,
        workspace: &Workspace,
        model: Option<&String>,
        (tools, tool): (Tools, Option<ToolWatch>),
    ) -> Result<Attempt> {
        let command = command
            .args(["--json", "--skip-git-repo-check"])
            .args(model.or(self.model.as_ref()).map(|model| format!("--model={model}")))
            .arg("-");
        let rollouts =
            Rollouts::new(config::private_home(workspace).join("sessions"), &terms.evidence)?;
        let monitor = |input| Events::new(&terms.prompt, tools, &input, rollouts);
        watch(command, monitor, terms, workspace, tool).await
    }
}

/// Takes `--profile NAME` out of a command. A profile may hold instructions and servers, so we
/// read it ourselves.
fn take_profile(words: &mut Vec<OsString>) -> Option<String> {
    let at = words.windows(2).position(|pair| pair[0] == "--profile")?;
    words.drain(at..at + 2).next_back()?.into_string().ok()
}

#[async_trait]
impl Agent for Codex {
    async fn version(&self) -> Result<Option<String>> {
        Ok(PROGRAM.version().await?)
    }

    async fn login(&self) -> Result<String> {
        if let Some((name, provider)) = self.config.provider() {
            let option = |key| provider?.get(key);
            if let Some(key) = option("env_key").and_then(Value::as_str) {
                let found = setting(key).is_some() || self.config.has_env_file();
                ensure!(found, "codex's model provider {name} needs {key} to be set");
            }
            if option("requires_openai_auth").and_then(Value::as_bool) != Some(true) {
                return Ok(format!("model provider {name}"));
            }
        }
        if setting("CODEX_API_KEY").is_some() {
            return Ok("api key".into());
        }
        let workspace = Workspace::create()?;
        let output =
            ask(&self.isolated(&workspace, Table::new())?.args(["login", "status"])).await?;
        ensure!(
            output.status.success(),
            "codex is not logged in, or keeps its login in a keyring: {HOW_TO_LOG_IN}"
        );
        // What it prints may hold part of a key.
        let chatgpt = String::from_utf8_lossy(&output.stderr).contains("ChatGPT");
        Ok(if chatgpt { "ChatGPT" } else { "stored key" }.into())
    }

    async fn attempt(&self, assignment: &Assignment) -> Result<Attempt> {
        let workspace = Workspace::create()?;
        let tool = ToolWatch::start(assignment, &workspace, "codex", &[]).await?;
        let command =
            self.isolated(&workspace, config::trial(assignment, tool.as_ref(), &workspace)?)?;
        let tools = assignment.method.client_tool.map_or(Tools::Server, Tools::Own);
        self.exec(command.arg("exec"), assignment, &workspace, None, (tools, tool)).await
    }

    fn for_setups(&self) -> Option<&dyn SetupAgent> {
        Some(self)
    }
}
