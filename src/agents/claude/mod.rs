//! Claude Code, as `claude -p` with our server's tools and nothing else.

mod monitor;
mod settings;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::watch::{ask, watch};
use super::workspace::Workspace;
use super::{Agent, Assignment, Attempt, SERVER_NAME};
use crate::files::user_folder;
use crate::sys::{Command, Program};
use monitor::Stream;
use settings::ClaudeSettings;

static PROGRAM: Program = Program {
    names: &["claude"],
    variable: "CLAUDE_BIN",
    install: "npm install -g @anthropic-ai/claude-code",
};

const CACHE: &str = "XDG_CACHE_HOME";
const HOW_TO_LOG_IN: &str = "run `claude auth login`, or set ANTHROPIC_API_KEY";

pub(crate) struct Claude {
    program: Command,
    model: Option<String>,
    settings: ClaudeSettings,
}

impl Claude {
    pub(crate) fn new(model: Option<String>) -> Result<Self> {
        let program = PROGRAM.find()?;
        Ok(Self { program, model, settings: ClaudeSettings::of_user()? })
    }

    /// The program with the user's login and none of their other settings.
    fn isolated(&self, workspace: &Workspace) -> Result<Command> {
        let settings = workspace.write("settings.json", &self.settings.for_trial())?;
        let command = self.settings.with_environment(self.program.clone());
        let command = command.args(["--setting-sources", "", "--settings"]).arg(settings);
        Ok(workspace.confine(command))
    }

    fn command(&self, assignment: &Assignment, workspace: &Workspace) -> Result<Command> {
        let (program, args) = workspace.server(assignment)?;
        // Claude Code would leave a folder of logs per trial in the user's cache, so it gets
        // another. The server needs the real one, where a browser may be installed.
        let cache = user_folder(CACHE, ".cache")?;

        let server = json!({"command": program, "args": args, "env": {CACHE: cache}});
        let servers = json!({"mcpServers": {SERVER_NAME: server}}).to_string();
        Ok(self
            .isolated(workspace)?
            .env(CACHE, workspace.root())
            .args(["-p", "--input-format", "stream-json", "--output-format", "stream-json"])
            // Only the partial messages hold each response's output count.
            .args(["--verbose", "--include-partial-messages", "--no-session-persistence"])
            .args(["--tools", "", "--disable-slash-commands", "--strict-mcp-config"])
            .arg("--mcp-config")
            .arg(workspace.write("servers.json", &servers)?)
            .args([
                "--allowedTools",
                &format!("mcp__{SERVER_NAME}"),
                "--permission-mode",
                "dontAsk",
            ])
            .arg("--system-prompt-file")
            .arg(workspace.write("instructions.md", &assignment.instructions)?)
            .args(["--max-turns", &assignment.limits.turns.to_string()])
            .args(self.model.iter().map(|model| format!("--model={model}"))))
    }
}

#[async_trait]
impl Agent for Claude {
    async fn version(&self) -> Result<Option<String>> {
        Ok(PROGRAM.version().await)
    }

    async fn login(&self) -> Result<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Login {
            logged_in: bool,
            auth_method: String,
        }
        let workspace = Workspace::create()?;
        let output = ask(&self.isolated(&workspace)?.args(["auth", "status"])).await?;
        let login: Login = serde_json::from_slice(&output.stdout).with_context(|| {
            format!(
                "`claude auth status` failed: {}",
                String::from_utf8_lossy(&output.stderr).trim()
            )
        })?;
        ensure!(login.logged_in, "claude is not logged in: {HOW_TO_LOG_IN}");
        Ok(login.auth_method.replace('_', " "))
    }

    async fn attempt(&self, assignment: &Assignment) -> Result<Attempt> {
        let workspace = Workspace::create()?;
        let command = self.command(assignment, &workspace)?;
        let monitor = |input| Stream::new(&assignment.prompt, input);
        watch(command, monitor, assignment, &workspace).await
    }
}
