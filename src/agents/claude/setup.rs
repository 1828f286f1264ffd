//! Claude Code in a set-up: its usual prompt and tools, the project's own files, and its sandbox.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use itertools::Itertools;
use regex::regex;
use serde_json::{Map, Value, json};

use super::monitor::{Stream, Tools};
use super::{CACHE, Claude, SETTINGS, settings, shell};
use crate::agents::Attempt;
use crate::agents::client_tool::quoted;
use crate::agents::setup::{ProjectFiles, Rehearsal, SCRIPTS, SetupAgent, SetupJob};
use crate::agents::watch::watch;
use base::files::{read_if_present, user_folder};
use sys::Command;

const SERVERS: &str = ".mcp.json";
const PROJECT_SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

/// The sandbox puts a device in the place of each of these that a project lacks, so that none is planted.
const PLACEHOLDERS: &str = ".bash_profile .bashrc .claude .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc .vscode .zprofile .zshrc";

static FILES: ProjectFiles = ProjectFiles {
    client: "Claude Code",
    instructions: &["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"],
    skills: ".claude/skills",
    settings: &[".claude", SERVERS],
};

/// What Claude Code must say that it has, before it is given the task.
#[derive(Default)]
pub(super) struct Expected {
    pub servers: Vec<String>,
    pub tools: Vec<String>,
    /// Each must be among the settings that it took. It drops a malformed one without a word.
    pub settings: Vec<Value>,
}

#[async_trait]
impl SetupAgent for Claude {
    fn project_files(&self) -> &'static ProjectFiles {
        &FILES
    }

    async fn work(&self, job: &SetupJob) -> Result<Attempt> {
        let (change, workspace) = (job.change, job.workspace);
        let servers = servers(job)?;
        let mut settings = confinement(job, &servers)?;
        if let Some(port) = job.app_port {
            let app = ["127.0.0.1", "localhost"].map(|host| format!("{host}:{port}"));
            merge(&mut settings, json!({"sandbox": {"network": {"allowedDomains": app}}}));
        }
        merge(&mut settings, Value::Object(change.settings.clone()));
        // Here, so that they outrank those in the project's settings.
        merge(&mut settings, json!({"env": change.env}));
        let is_sandboxed = settings["sandbox"]["enabled"] == true;
        let mut expected = Expected {
            servers: change.servers.keys().cloned().collect(),
            tools: change.tools.clone().unwrap_or_default(),
            settings: Vec::new(),
        };
        if let Some(rehearsal) = &job.rehearsal {
            ensure!(
                !is_sandboxed || shell::sandbox_works().await,
                "Claude Code's sandbox cannot run here; run `apt install bubblewrap socat`, or see \
                 docs/setups.md if this is a container"
            );
            merge(&mut settings, json!({"env": redirection(rehearsal)}));
            expected.settings = [vec![settings.clone()], settings_files(job, rehearsal)].concat();
        }

        // Or `git add -A` would fail on them.
        let exclude = workspace.working().join(".git/info/exclude");
        let patterns = read_if_present(&exclude)?
            + &String::from_iter(PLACEHOLDERS.split(' ').map(|it| format!("/{it}\n")));
        base::files::replace_private(&exclude, patterns.as_bytes())?;

        let command = self.with_settings(workspace, "project,local", settings)?;
        let command = change.env.iter().fold(command, |it, (name, value)| it.env(name, value));
        let command = self
            .trial(self.with_keyless_shell(command, job)?, job, workspace, change.model.as_ref())
            // Only the transcript has the requests of subagents, and the text that hooks add.
            .args(["--session-mirror", "--mcp-config"])
            .arg(workspace.write("servers.json", &json!({"mcpServers": servers}).to_string())?)
            .args(change.tools.iter().map(|tools| format!("--tools={}", tools.join(","))));
        let monitor = |input| Stream::new(&job.prompt, Tools::Usual(expected), input);
        let attempt = watch(command, monitor, job, workspace, None).await;
        settings::forget_project(&workspace.working());
        let mut attempt = attempt?;
        attempt.bill.iter_mut().for_each(|bill| bill.unsandboxed = !is_sandboxed);
        Ok(attempt)
    }
}

impl Claude {
    fn with_keyless_shell(&self, command: Command, job: &SetupJob) -> Result<Command> {
        let variables = job.shell_variables()?;
        let names = self.settings.variable_names().chain(job.change.env.keys().cloned());
        // The sandbox sets these for its own folder and its own proxy.
        let set_by_sandbox = regex!("^TMPDIR$|^(?i:all|https?|no)_(?i:proxy)$");
        let unset = names.filter(|name| !set_by_sandbox.is_match(name)).chain([CACHE.into()]);
        // The sandbox has a loopback of its own, so the way to the task's app is through that proxy.
        let unset = unset.chain(
            job.app_port.into_iter().flat_map(|_| ["no_proxy", "NO_PROXY"].map(String::from)),
        );
        let set = variables.iter().map(|(name, value)| format!("{name}={value}"));
        let words = unset.flat_map(|name| ["-u".into(), name]).chain(set).map(quoted);
        let script = include_str!("keyless.sh")
            .replace("@VARIABLES@", &words.process_results(|mut all| all.join(" "))?);
        let path = variables.get("PATH").map_or("/usr/bin:/bin", String::as_str);
        shell::through_script(command, &script, path, "", job.workspace)
    }
}

/// The variables that send its requests to the rehearsal, whichever provider the user has.
fn redirection(rehearsal: &Rehearsal) -> Map<String, Value> {
    let providers = ["BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS"];
    let off = providers.map(|name| (format!("CLAUDE_CODE_USE_{name}"), ""));
    let own = [
        ("ANTHROPIC_BASE_URL", rehearsal.url.as_str()),
        ("ANTHROPIC_API_KEY", "rehearsal"),
        ("NO_PROXY", "127.0.0.1"),
        ("no_proxy", "127.0.0.1"),
    ];
    let own = own.map(|(name, value)| (name.to_owned(), value));
    off.into_iter().chain(own).map(|(name, value)| (name, value.into())).collect()
}

/// The project's own servers, but for those that are switched off, and the set-up's.
fn servers(job: &SetupJob) -> Result<Map<String, Value>> {
    let text = read_if_present(&job.workspace.working().join(SERVERS))?;
    let own = (!text.trim().is_empty()).then(|| base::config::parse_json(&text));
    let own = own.transpose().context("the project's .mcp.json")?.unwrap_or_default();
    let mut servers = own["mcpServers"].as_object().cloned().unwrap_or_default();
    let settings = PROJECT_SETTINGS.iter().filter_map(|name| project_settings(job, name));
    for settings in settings.chain([job.change.settings.clone().into()]) {
        let off = settings["disabledMcpjsonServers"].as_array().into_iter().flatten();
        off.filter_map(Value::as_str).for_each(|name| _ = servers.remove(name));
    }
    // Claude Code gets a cache of its own. A server needs the user's, where `npx` may have put it.
    let env = json!({CACHE: user_folder(CACHE, ".cache")?});
    for (name, script) in job.server_scripts()? {
        servers.insert(name.into(), json!({"command": script, "env": env}));
    }
    Ok(servers)
}

/// Nobody is there to ask, so what is not allowed here is denied. Any command may run, but only in
/// the sandbox, which has no network but the task's app, and can write only to the copy.
fn confinement(job: &SetupJob, servers: &Map<String, Value>) -> Result<Value> {
    let own = [SETTINGS, SCRIPTS].map(|name| job.workspace.root().join(name));
    let hidden = Vec::from_iter(job.hidden.iter().chain(&own).map(|it| it.display().to_string()));
    let site = job.start.iter().filter_map(|url| url.host_str());
    let allowed = (["Bash", "Edit(./**)", "Skill", "WebSearch"].map(String::from).into_iter())
        .chain(site.map(|host| format!("WebFetch(domain:{host})")))
        .chain(
            servers.keys().map(|name| format!("mcp__{}", regex!(r"[^\w-]").replace_all(name, "_"))),
        );
    let denied = hidden.iter().map(|path| format!("Read(/{})", escaped(path.as_ref())));
    // It would read the instructions in every folder above the copy, which may be the user's home.
    let above = job
        .workspace
        .root()
        .ancestors()
        .map(|folder| escaped(folder).trim_end_matches('/').to_owned());
    let above = above.flat_map(|folder| [format!("{folder}/*.md"), format!("{folder}/.claude/**")]);
    Ok(json!({
        "claudeMdExcludes": Vec::from_iter(above),
        "permissions": {"allow": Vec::from_iter(allowed), "deny": Vec::from_iter(denied)},
        "sandbox": {
            "enabled": true,
            "failIfUnavailable": true,
            "allowUnsandboxedCommands": false,
            "filesystem": {
                "allowWrite": [job.shell_home()?],
                "allowRead": [job.workspace.root()],
                "denyRead": ([hidden.clone(), vec![job.other_trials()]].concat()),
            },
        },
    }))
}

fn escaped(folder: &Path) -> String {
    regex!(r"[\[\]{}()*?!+@]").replace_all(&folder.to_string_lossy(), r"\$0").into_owned()
}

/// The settings that the set-up puts into the project. A file that is not JSON matches nothing.
fn settings_files(job: &SetupJob, rehearsal: &Rehearsal) -> Vec<Value> {
    let own = PROJECT_SETTINGS
        .iter()
        .filter(|name| rehearsal.files.iter().any(|it| it == Path::new(name)));
    own.map(|name| project_settings(job, name).unwrap_or(json!({*name: true}))).collect()
}

fn project_settings(job: &SetupJob, name: &str) -> Option<Value> {
    base::config::parse_json(&read_if_present(&job.workspace.working().join(name)).ok()?).ok()
}

/// As Claude Code merges its settings: lists are joined.
fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter()
                .for_each(|(key, it)| merge(base.entry(key).or_insert(Value::Null), it));
        }
        (Value::Array(base), Value::Array(over)) => base.extend(over),
        (base, over) => *base = over,
    }
}

impl Expected {
    /// The first setting that is missing from Claude Code's answer to `get_settings`.
    pub(super) fn dropped_setting(&self, answer: &Value) -> Option<String> {
        let sources = answer["sources"].as_array()?;
        self.settings.iter().find_map(|given| {
            let missing = sources.iter().map(|source| missing(given, &source["settings"]));
            // The source that it was meant for is the one that has the most of it.
            missing.min_by_key(Vec::len)?.into_iter().next()
        })
    }

    /// What is wrong with the tools that Claude Code lists as it starts.
    pub(super) fn lack(&self, offered: &[String]) -> Option<String> {
        let has_tools =
            |server: &&String| offered.iter().any(|it| it.starts_with(&format!("mcp__{server}__")));
        // It lists its `Agent` tool under an older name.
        let is_offered = |tool: &&String| {
            offered.iter().any(|it| it == *tool || it == "Task" && *tool == "Agent")
        };
        let server = self.servers.iter().find(|it| !has_tools(it));
        let tool = self.tools.iter().find(|it| !is_offered(it));
        (server.map(|name| format!("Claude Code offers no tool of the server {name}")))
            .or(tool.map(|name| format!("Claude Code has no tool `{name}`")))
    }
}

/// The paths of the values in `given` that `taken` lacks.
fn missing(given: &Value, taken: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let has_item =
        |item| taken.as_array().into_iter().flatten().any(|it| missing(item, it).is_empty());
    match given {
        Value::Object(fields) => {
            let within = |(key, field): (&String, &Value)| {
                let below = missing(field, &taken[key]).into_iter();
                Vec::from_iter(
                    below.map(|rest| format!("{key}.{rest}").trim_end_matches('.').to_owned()),
                )
            };
            fields.iter().flat_map(within).collect()
        }
        Value::Array(items) if items.iter().all(has_item) => Vec::new(),
        _ if text(given) == text(taken) => Vec::new(),
        _ => vec![String::new()],
    }
}
