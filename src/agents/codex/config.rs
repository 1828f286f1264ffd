//! The private home of a Codex trial. Of the user's own it keeps how to reach the API, and no more.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml::{Table, Value};
use walkdir::WalkDir;

use crate::agents::client_tool::{Shell, ToolWatch};
use crate::agents::workspace::Workspace;
use crate::agents::{Assignment, SERVER_NAME};
use base::files::{read_if_present, user_folder};

pub(super) const HOME: &str = "CODEX_HOME";

const KEPT_SETTINGS: &[&str] = &[
    "model",
    "model_provider",
    "model_providers",
    "model_context_window",
    "openai_base_url",
    "chatgpt_base_url",
    "oss_provider",
    "forced_login_method",
    "forced_chatgpt_workspace_id",
];

/// A token refresh writes through a link, where a copy would leave the user with a spent token.
const LINKED_FILES: &[&str] = &["auth.json", ".env"];

pub(super) struct CodexConfig {
    user_home: PathBuf,
    kept: Table,
}

impl CodexConfig {
    pub(super) fn of_user(profile: Option<&str>) -> Result<Self> {
        let user_home = user_folder(HOME, ".codex")?;
        let read = |name: &str| {
            let path = user_home.join(name);
            read_if_present(&path)?
                .parse::<Table>()
                .with_context(|| format!("cannot read {}", path.display()))
        };
        let mut kept = read("config.toml")?;
        if let Some(profile) = profile {
            let name = format!("{profile}.config.toml");
            anyhow::ensure!(
                user_home.join(&name).exists(),
                "{} has no {name}",
                user_home.display()
            );
            merge(&mut kept, read(&name)?);
        }
        kept.retain(|key, _| KEPT_SETTINGS.contains(&key));
        Ok(Self { user_home, kept })
    }

    /// The name and the settings of the user's own model provider, if one is in use.
    pub(super) fn provider(&self) -> Option<(&str, Option<&Value>)> {
        let name = self.kept.get("model_provider")?.as_str().filter(|name| *name != "openai")?;
        Some((name, self.kept.get("model_providers").and_then(|all| all.get(name))))
    }

    /// Whether Codex has a file of variables, which may hold a key.
    pub(super) fn has_env_file(&self) -> bool {
        self.user_home.join(".env").exists()
    }

    /// Makes a home that holds the user's login and provider, with `extra` over them.
    pub(super) fn home(&self, workspace: &Workspace, extra: Table) -> Result<PathBuf> {
        let home = private_home(workspace);
        std::fs::create_dir_all(&home)?;
        for name in LINKED_FILES.iter().filter(|name| self.user_home.join(name).exists()) {
            sys::symlink(self.user_home.join(name), home.join(name))?;
        }
        let mut config = self.kept.clone();
        merge(&mut config, extra);
        base::files::replace(&home.join("config.toml"), toml::to_string(&config)?.as_bytes())?;
        Ok(home)
    }
}

pub(super) fn private_home(workspace: &Workspace) -> PathBuf {
    workspace.root().join("codex")
}

/// The settings that make a trial of an assignment.
pub(super) fn trial(
    assignment: &Assignment,
    tool: Option<&ToolWatch>,
    workspace: &Workspace,
) -> Result<Table> {
    let mut config: Table = include_str!("isolation.toml").parse()?;
    let (instructions, skills) = (&*assignment.instructions, shared_skills());
    let common = toml::toml! {
        developer_instructions = instructions
        skills = { config = skills }
    };
    merge(&mut config, common);
    let tools = match tool.map(|tool| &tool.shell) {
        None => server(assignment, workspace)?,
        Some(Some(shell)) => with_shell(shell)?,
        Some(None) => toml::toml! { web_search = "live" },
    };
    merge(&mut config, tools);
    Ok(config)
}

fn server(assignment: &Assignment, workspace: &Workspace) -> Result<Table> {
    let (command, args) = workspace.server(assignment)?;
    let variables = assignment.server_variables.clone();
    let server = toml::toml! {
        command = command
        args = args
        env_vars = variables
        // Or a server that fails to start is left out in silence.
        required = true
        default_tools_approval_mode = "approve"
        // The model calls the tools directly and reads their whole results, as under Claude Code.
        omit_tools_from = ["code_mode", "deferred"]
    };
    let servers = Table::from_iter([(SERVER_NAME.to_owned(), server.into())]);
    Ok(toml::toml! { mcp_servers = servers })
}

fn with_shell(shell: &Shell) -> Result<Table> {
    let mut config: Table = include_str!("shell.toml").parse()?;
    let proxies = ["http_proxy", "https_proxy"].map(|name| (name.into(), shell.other_proxy.url()));
    let variables =
        Value::try_from(BTreeMap::from_iter(shell.variables.clone().into_iter().chain(proxies)))?;
    let writable = Value::try_from(&shell.writable)?;
    let own = toml::toml! {
        shell_environment_policy = { set = variables }
        sandbox_workspace_write = { writable_roots = writable }
    };
    merge(&mut config, own);
    Ok(config)
}

/// Switches off each skill that Codex finds outside its home, since `$name` in a task would bring
/// it into the prompt.
pub(super) fn shared_skills() -> Vec<Table> {
    let user = std::env::home_dir().map(|home| home.join(".agents/skills"));
    let roots = user.into_iter().chain([Path::new("/etc/codex/skills").to_owned()]);
    let files = roots.flat_map(|root| WalkDir::new(root).follow_links(true).max_depth(8)).flatten();
    let skills = files.filter(|file| file.file_name() == "SKILL.md");
    let paths = skills.filter_map(|file| file.path().to_str().map(str::to_owned));
    let off = |path: String| {
        toml::toml! {
            path = path
            enabled = false
        }
    };
    paths.map(off).collect()
}

pub(super) fn merge(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge(base, over),
            (_, value) => _ = base.insert(key, value),
        }
    }
}
