//! Claude Code, as `claude -p`. For a method it has our server's tools or one of its own, and nothing
//! else. `setup.rs` gives it all its usual ones.

mod calls;
mod monitor;
mod settings;
mod setup;
mod shell;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client_tool::{Confinement, ToolWatch};
use super::setup::SetupAgent;
use super::watch::{ask, watch};
use super::workspace::Workspace;
use super::{Agent, Assignment, Attempt, SERVER_NAME, Terms};
use base::files::user_folder;
use monitor::{Stream, Tools};
use server::methods::ClientTool;
use settings::ClaudeSettings;
use sys::{Command, Program};

static PROGRAM: Program = Program {
    names: &["claude"],
    variable: "CLAUDE_BIN",
    install: "npm install -g @anthropic-ai/claude-code",
};

const SETTINGS: &str = "settings.json";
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

    /// The program with the user's login, these `settings`, and none of their other ones. `sources`
    /// are the project's own that it may read.
    fn with_settings(
        &self,
        workspace: &Workspace,
        sources: &str,
        settings: Value,
    ) -> Result<Command> {
        let settings = workspace.write(SETTINGS, &self.settings.for_trial(settings))?;
        let command = self.settings.with_environment(self.program.clone());
        let command = command.args(["--setting-sources", sources, "--settings"]).arg(settings);
        Ok(workspace.confine(command))
    }

    fn isolated(&self, workspace: &Workspace, settings: Value) -> Result<Command> {
        let command =
            self.with_settings(workspace, "", settings)?.env("ENABLE_TOOL_SEARCH", "false");
        // Or `@path` in a task would bring that file into the prompt.
        Ok(command.env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"))
    }

    fn with_server(&self, assignment: &Assignment, workspace: &Workspace) -> Result<Command> {
        let (program, args) = workspace.server(assignment)?;
        // Claude Code gets a cache of its own. The server needs the user's, where a browser may be
        // installed.
        let cache = user_folder(CACHE, ".cache")?;
        let server = json!({"command": program, "args": args, "env": {CACHE: cache}});
        let servers = json!({"mcpServers": {SERVER_NAME: server}}).to_string();
        Ok(self
            .isolated(workspace, json!({}))?
            .arg("--mcp-config")
            .arg(workspace.write("servers.json", &servers)?)
            .args(["--tools", "", "--allowedTools", &format!("mcp__{SERVER_NAME}")]))
    }

    async fn with_own_tool(&self, watch: &mut ToolWatch, workspace: &Workspace) -> Result<Command> {
        let (name, port) = (tool_name(watch.tool), watch.proxy().port());
        let Some(shell) = &mut watch.shell else {
            let command = self.isolated(workspace, json!({}))?;
            let command = command.args(["--tools", name, "--allowedTools", name]);
            let is_proxied = matches!(watch.tool, ClientTool::Fetch);
            return Ok(if is_proxied { watch.proxying(command) } else { command });
        };
        let mut settings = json!({"includeGitInstructions": false});
        shell.confinement = Confinement::None;
        if shell::has_sandbox().await {
            settings["sandbox"] = shell::sandbox(shell, port);
            shell.confinement = Confinement::FilesAndNetwork;
        }
        let command =
            shell::with_environment(self.isolated(workspace, settings)?, shell, workspace)?;
        Ok(command.args(["--tools", name, "--allowedTools"]).args(shell::allow_rules(shell)))
    }

    /// Adds what every trial has in common. `model` is a set-up's own.
    fn trial(
        &self,
        command: Command,
        terms: &Terms,
        workspace: &Workspace,
        model: Option<&String>,
    ) -> Command {
        command
            // Or it would leave a folder of logs per trial in the user's cache.
            .env(CACHE, workspace.root())
            .args(["-p", "--input-format", "stream-json", "--output-format", "stream-json"])
            // Only the partial messages hold each response's output count.
            .args(["--verbose", "--include-partial-messages"])
            .args(["--strict-mcp-config", "--permission-mode", "dontAsk"])
            .args(["--max-turns", &terms.limits.turns.to_string()])
            .args(model.or(self.model.as_ref()).map(|model| format!("--model={model}")))
    }
}

fn tool_name(tool: ClientTool) -> &'static str {
    match tool {
        ClientTool::Fetch => "WebFetch",
        ClientTool::Search => "WebSearch",
        ClientTool::Shell(_) => "Bash",
    }
}

#[async_trait]
impl Agent for Claude {
    async fn version(&self) -> Result<Option<String>> {
        Ok(PROGRAM.version().await?)
    }

    async fn login(&self) -> Result<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Login {
            logged_in: bool,
            auth_method: String,
        }
        let workspace = Workspace::create()?;
        let output = ask(&self.isolated(&workspace, json!({}))?.args(["auth", "status"])).await?;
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
        let model_urls = self.settings.model_urls();
        let mut tool = ToolWatch::start(assignment, &workspace, "claude-code", &model_urls).await?;
        let command = match &mut tool {
            Some(tool) => self.with_own_tool(tool, &workspace).await?,
            None => self.with_server(assignment, &workspace)?,
        };
        let command = self
            .trial(command, assignment, &workspace, None)
            .args(["--no-session-persistence", "--disable-slash-commands", "--system-prompt-file"])
            .arg(workspace.write("instructions.md", &assignment.instructions)?);
        let tools = assignment.method.client_tool.map_or(Tools::Server, Tools::Own);
        let monitor = |input| Stream::new(&assignment.prompt, tools, input);
        let attempt = watch(command, monitor, assignment, &workspace, tool).await;
        settings::forget_project(&workspace.working());
        attempt
    }

    fn for_setups(&self) -> Option<&dyn SetupAgent> {
        Some(self)
    }
}
