//! A user of one of these agents: how it is set up and started, and what its tools are called.

use serde_json::{Value, json};

use crate::api::{Exchange, Prompt, Reply};
use crate::usage::user::{PROSE, User, prose};
use Agent::*;

const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/peers");
/// The model waits until it is offered our server, which OpenCode 2 connects to in the background.
pub const WITH_SERVER: &str = "Browse.";
const VARIABLES: [(&str, &str); 10] = [
    ("GEMINI_API_KEY", "dummy"),
    ("GEMINI_CLI_NO_RELAUNCH", "true"),
    ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
    ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
    ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
    ("PI_OFFLINE", "1"),
    ("PI_SKIP_VERSION_CHECK", "1"),
    ("PI_TELEMETRY", "0"),
    ("npm_config_offline", "true"),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Agent {
    Pi,
    OpenCode1,
    OpenCode2,
    Gemini,
}

pub struct Rig {
    pub agent: Agent,
    pub user: User,
}

impl Agent {
    pub fn client(self) -> &'static usage::sessions::Client {
        let id = match self {
            Pi => "pi",
            OpenCode1 | OpenCode2 => "opencode",
            Gemini => "gemini",
        };
        usage::sessions::CLIENTS.iter().find(|client| client.id == id).unwrap()
    }

    /// What it is set up with, which is dearer than the one that findings advise.
    pub fn model(self) -> &'static str {
        if self == Gemini { "gemini-3.1-pro-preview" } else { "claude-opus-5-5" }
    }

    pub fn settings_file(self) -> &'static str {
        match self {
            Pi => ".pi/agent/settings.json",
            OpenCode1 | OpenCode2 => ".config/opencode/opencode.json",
            Gemini => ".gemini/settings.json",
        }
    }

    pub fn shell_tool(self) -> &'static str {
        match self {
            Pi | OpenCode1 => "bash",
            OpenCode2 => "shell",
            Gemini => "run_shell_command",
        }
    }

    /// Runs these commands all at once.
    pub fn shell(self, commands: &[&str]) -> Reply {
        let call = |command| (format!("__{}", self.shell_tool()), json!({"command": command}));
        Reply::Call(commands.iter().map(call).collect())
    }

    /// A subagent that does this and ends. pi has none.
    pub fn delegate(self, work: Reply) -> Vec<Reply> {
        let task = |kind: &str| json!({kind: "general", "description": "Read", "prompt": "Help."});
        let report = Reply::Say(PROSE.into());
        match self {
            Pi => Vec::new(),
            OpenCode1 => vec![Reply::call("__task", task("subagent_type")), work, report],
            OpenCode2 => vec![Reply::call("__subagent", task("agent")), work, report],
            Gemini => vec![
                Reply::call(
                    "__invoke_agent",
                    json!({"agent_name": "generalist", "prompt": "Help."}),
                ),
                work,
                Reply::call("__complete_task", json!({"result": {"response": PROSE}})),
            ],
        }
    }

    pub fn resume(self) -> &'static str {
        if self == Gemini { "--resume latest" } else { "--continue" }
    }

    fn program(self) -> String {
        let modules = format!("{PEERS}/node_modules");
        match self {
            Pi => format!("'{PEERS}/node22/bin/node' '{modules}/.bin/pi'"),
            OpenCode1 => format!("'{modules}/opencode-ai/bin/opencode.exe'"),
            OpenCode2 => format!("'{modules}/@opencode/cli/bin/opencode.exe'"),
            Gemini => format!("'{modules}/.bin/gemini'"),
        }
    }
}

impl Rig {
    pub fn new(agent: Agent) -> Self {
        let mut user = User::answering(move |prompt| unscripted(agent, prompt));
        user.home = user.home.with("GOOGLE_GEMINI_BASE_URL", &user.api.url);
        for (name, value) in VARIABLES {
            user.home = user.home.with(name, value);
        }
        let numbers = user.home.read("numbers.txt");
        user.home.write("project/numbers.txt", &numbers);
        user.home.write("project/prose.txt", PROSE.repeat(8));
        user.home.write("project/markup.txt", numbers.replace("row", "<td class=\"row\">"));
        user.home.write("project/large.txt", PROSE.repeat(80));
        let rig = Self { agent, user };
        rig.set_up();
        rig
    }

    /// Each version of OpenCode gets its own spelling of the settings.
    pub fn set_up(&self) {
        let (Self { agent, user }, url) = (self, &self.user.api.url);
        let (command, args) = user.server();
        let line = [&[command], &args[..]].concat();
        let (model, address) = (format!("anthropic/{}", agent.model()), format!("{url}/v1"));
        let settings = match agent {
            Pi => {
                let server = json!({"command": command, "args": args, "exposure": "direct"});
                self.set(".pi/agent/mcp.json", json!({"mcpServers": {"bench": server}}));
                self.set(
                    ".pi/agent/models.json",
                    json!({"providers": {"anthropic": {"baseUrl": url}}}),
                );
                json!({"defaultModel": agent.model(), "defaultProvider": "anthropic", "enableInstallTelemetry": false})
            }
            OpenCode1 => json!({
                "model": model, "autoupdate": false, "share": "disabled",
                "provider": {"anthropic": {"options": {"baseURL": address}}},
                "mcp": {"bench": {"type": "local", "command": line}},
            }),
            OpenCode2 => json!({
                "model": model,
                "providers": {"anthropic": {"settings": {"baseURL": address}}},
                "mcp": {"servers": {"bench": {"type": "local", "command": line, "codemode": false}}},
            }),
            Gemini => json!({
                "model": {"name": agent.model()},
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": false},
                "telemetry": {"enabled": false},
                "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
                "mcpServers": {"bench": {"command": command, "args": args, "trust": true}},
            }),
        };
        user.home.write(agent.settings_file(), settings.to_string());
    }

    /// Adds these settings to those in a file.
    pub fn set(&self, file: &str, settings: Value) {
        let text = std::fs::read_to_string(self.user.home.path(file)).unwrap_or("{}".into());
        let mut all = serde_json::from_str(&text).unwrap();
        merge(&mut all, settings);
        self.user.home.write(file, all.to_string());
    }

    /// Any of the agent's commands, in the folder `project`.
    pub fn command(&self, arguments: &str, replies: Vec<Reply>) -> String {
        let arguments = format!("-C project timeout 120 {} {arguments}", self.agent.program());
        self.user.run("env", &arguments, replies)
    }

    pub fn run(&self, flags: &str, task: &str, replies: Vec<Reply>) {
        let arguments = match self.agent {
            Pi => format!("{flags} -p {task}"),
            OpenCode1 => format!("run --auto {flags} {task}"),
            OpenCode2 => format!("run --standalone --auto {flags} {task}"),
            Gemini => format!("--skip-trust --approval-mode yolo {flags} -p {task}"),
        };
        self.command(&arguments, replies);
    }

    /// Opens a page through our server.
    pub fn open(&self, page: &str) -> Reply {
        let tool = match self.agent {
            Pi => "raw_fetch_open",
            OpenCode1 | OpenCode2 => "__bench_raw_fetch_open",
            Gemini => "__mcp_bench_raw_fetch_open",
        };
        Reply::call(tool, json!({"url": self.user.site.url(page)}))
    }

    /// The requests that the agent keeps a record of.
    pub fn saved(&self) -> Vec<Exchange> {
        let is_lost =
            |it: &Prompt| asks_for_title(it) || self.agent == Gemini && it.tools.is_empty();
        self.user.answered().into_iter().filter(|it| !is_lost(&it.prompt)).collect()
    }
}

pub fn offers_server(prompt: &Prompt) -> bool {
    prompt.tools.iter().any(|tool| tool.name.ends_with("raw_fetch_open"))
}

pub fn asks_for_summary(prompt: &Prompt) -> bool {
    ["You are a context summarization", "You MUST summarize", "distilling chat history"]
        .iter()
        .any(|words| prompt.contains(words))
}

fn asks_for_title(prompt: &Prompt) -> bool {
    ["You are a title generator", "You name conversations"].iter().any(|it| prompt.contains(it))
}

fn unscripted(agent: Agent, prompt: &Prompt) -> Option<Reply> {
    if asks_for_title(prompt) {
        Some(Reply::Say("Reading".into()))
    } else if asks_for_summary(prompt) {
        Some(Reply::Say(format!("## Objective\n{}", prose(3500))))
    } else if prompt.tools.is_empty() {
        // Gemini CLI asks which model should answer.
        Some(Reply::Say(
            json!({"complexity_reasoning": "Hard.", "complexity_score": 90}).to_string(),
        ))
    } else {
        let waits = prompt.task() == WITH_SERVER && !offers_server(prompt);
        // OpenCode 2 may have taken over from version 1.
        let agent =
            if prompt.tools.iter().any(|it| it.name == "shell") { OpenCode2 } else { agent };
        (waits && prompt.results().len() < 20).then(|| agent.shell(&["sleep 1"]))
    }
}

fn merge(old: &mut Value, new: Value) {
    match new {
        Value::Object(fields) => fields.into_iter().for_each(|(key, it)| merge(&mut old[key], it)),
        other => *old = other,
    }
}
