//! Codex in a set-up: its usual prompt and tools, the project's own files, and its sandbox.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use toml::{Table, Value, toml};

use super::Codex;
use super::config::{merge, shared_skills};
use super::monitor::Tools;
use crate::agents::setup::{ProjectFiles, SetupAgent, SetupJob};
use crate::agents::watch::ask;
use crate::agents::{Attempt, Ending};
use base::config;
use base::files::read_if_present;

static FILES: ProjectFiles = ProjectFiles {
    client: "Codex",
    instructions: &["AGENTS.md", "AGENTS.override.md"],
    skills: ".agents/skills",
    settings: &[".agents", ".codex"],
};

/// The name of our permission profile.
const PROFILE: &str = "trial";
/// The built-in tools that can be left out, each with the setting that does it.
const SWITCHES: [(&str, &str); 4] = [
    ("shell", "features.shell_tool = false"),
    ("view_image", "features.view_image = false"),
    ("web_search", "web_search = 'disabled'"),
    ("agents", "agents.enabled = false"),
];

#[async_trait]
impl SetupAgent for Codex {
    fn project_files(&self) -> &'static ProjectFiles {
        &FILES
    }

    async fn work(&self, job: &SetupJob) -> Result<Attempt> {
        let overrides = match overrides(job) {
            Ok(overrides) => overrides,
            Err(error) => {
                return Ok(Attempt {
                    ending: Ending::Invalid(error.to_string()),
                    answer: None,
                    bill: None,
                });
            }
        };
        let is_sandboxed = overrides["default_permissions"].as_str() != Some(":danger-full-access");
        let command = self.isolated(job.workspace, home_config(job)?)?;
        let mut command =
            job.change.env.iter().fold(command, |it, (name, value)| it.env(name, value));
        if job.rehearsal.is_some() {
            command = command.env("NO_PROXY", "127.0.0.1").env("no_proxy", "127.0.0.1");
        }
        if job.rehearsal.is_some() && is_sandboxed {
            let probe = command.clone().dir(job.workspace.root()).args([
                "sandbox",
                "-c",
                &format!("default_permissions='{PROFILE}'"),
            ]);
            let tried = ask(&probe.args(["--", "/bin/sh", "-c", ":"])).await?;
            ensure!(
                tried.status.success(),
                "Codex's sandbox cannot run here ({}); see docs/setups.md if this is a container",
                tried.failure()
            );
        }
        let flags =
            overrides.iter().flat_map(|(key, value)| ["-c".into(), format!("{key}={value}")]);
        // Codex runs only the hooks that a person has approved in its home, and this one is new.
        let trust = has_hooks(job)?.then_some("--dangerously-bypass-hook-trust");
        let command = command.arg("exec").args(flags).args(trust);
        let model = job.change.model.as_ref();
        let mut attempt =
            self.exec(command, job, job.workspace, model, (Tools::Usual, None)).await?;
        attempt.bill.iter_mut().for_each(|bill| bill.unsandboxed = !is_sandboxed);
        Ok(attempt)
    }
}

fn home_config(job: &SetupJob) -> Result<Table> {
    let text = |path: std::path::PathBuf| path.display().to_string();
    let (working, temporary) = (job.workspace.working(), text(job.workspace.folder("tmp")?));
    let mut variables = job.shell_variables()?;
    variables.insert("TMPDIR".into(), temporary.clone());
    let variables = Value::try_from(variables)?;

    let writable =
        [text(working.join(".git")), text(working.clone()), text(job.shell_home()?), temporary];
    // Codex cannot hide a file within what it shows of a hidden folder, so it shows only these.
    let skills = text(job.workspace.folder("codex/skills")?);
    let hidden = job.hidden.iter().cloned().map(text).chain([job.other_trials()]);
    let rules = ([":root".to_owned(), skills].map(|path| (path, "read")).into_iter())
        .chain(writable.map(|path| (path, "write")))
        .chain(hidden.map(|path| (path, "none")));
    let filesystem = Table::from_iter(rules.map(|(path, access)| (path, access.into())));
    let has_site = job.start.is_some();
    let profile = toml! {
        filesystem = filesystem
        network = { enabled = has_site }
    };
    let server = |(name, script): (&str, _)| {
        let command = text(script);
        let server = toml! {
            command = command
            // Or a server that fails to start is left out in silence.
            required = true
            default_tools_approval_mode = "approve"
        };
        (name.to_owned(), server.into())
    };
    let servers = Table::from_iter(job.server_scripts()?.into_iter().map(server));
    let permissions = Table::from_iter([(PROFILE.into(), profile.into())]);
    // Or Codex would not read the project's own configuration.
    let projects = Table::from_iter([(text(working), toml! { trust_level = "trusted" }.into())]);
    let skills = shared_skills();
    let mut config: Table = include_str!("usual.toml").parse()?;
    let own = toml! {
        default_permissions = PROFILE
        permissions = permissions
        projects = projects
        mcp_servers = servers
        skills = { config = skills }
        shell_environment_policy = { set = variables }
    };
    merge(&mut config, own);
    Ok(config)
}

/// What must outrank the project's configuration, and so goes on the command line. There Codex also
/// refuses a key that it does not know.
fn overrides(job: &SetupJob) -> Result<Table> {
    let mut overrides = toml! {
        default_permissions = PROFILE
        approval_policy = "never"
        allow_login_shell = false
        shell_environment_policy = { inherit = "none" }
    };
    if let Some(kept) = &job.change.tools {
        let names = SWITCHES.map(|(name, _)| name);
        if let Some(tool) = kept.iter().find(|tool| !names.contains(&tool.as_str())) {
            return Err(config::unknown("tool of Codex", tool, names.into_iter()));
        }
        for (_, off) in SWITCHES.iter().filter(|(name, _)| !kept.iter().any(|it| it == name)) {
            merge(&mut overrides, off.parse()?);
        }
    }
    merge(&mut overrides, Table::try_from(&job.change.settings)?);
    if let Some(rehearsal) = &job.rehearsal {
        let url = format!("{}/v1", rehearsal.url);
        let provider = toml! {
            model_provider = "rehearsal"
            model_providers = { rehearsal = { name = "rehearsal", base_url = url, wire_api = "responses" } }
        };
        merge(&mut overrides, provider);
    }
    Ok(overrides)
}

fn has_hooks(job: &SetupJob) -> Result<bool> {
    let folder = job.workspace.working().join(".codex");
    let config = read_if_present(&folder.join("config.toml"))?.parse::<Table>().unwrap_or_default();
    Ok(folder.join("hooks.json").exists()
        || config.contains_key("hooks")
        || job.change.settings.contains_key("hooks"))
}
