//! Registering our server with a client, and putting `wrap` in front of the client's other servers.
//!
//! The clients' own `mcp add` cannot set all that we need, and Codex's drops keys that the user
//! added, so we edit the configuration, and change only the keys that we own.

mod json;
mod logins;
mod toml;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};
use strum::{EnumMessage, VariantArray};

use crate::files;
use crate::methods::Spec;
use crate::text::Named;

pub(crate) use logins::HeaderFile;

const NAME: &str = "agent-bench";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, VariantArray, EnumMessage)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ClientKind {
    Claude,
    Codex,
}

impl Named for ClientKind {}

/// A change to a configuration: a value for the key at `path`, or its removal.
#[derive(Debug)]
pub(crate) struct Edit {
    path: Vec<String>,
    value: Option<Value>,
}

/// A client's user-level configuration file.
pub(crate) struct ClientConfig {
    client: ClientKind,
    pub path: PathBuf,
    text: String,
    content: Value,
}

/// Another server in the configuration that the client starts itself.
struct StdioServer<'a> {
    path: Vec<String>,
    name: &'a str,
    argv: Vec<&'a str>,
}

/// Our own command, as a client must give it.
pub(crate) struct OwnCommand {
    pub program: String,
    /// What `serve` and `wrap` both need, such as a ledger in an unusual place.
    pub flags: Vec<String>,
}

impl ClientConfig {
    pub(crate) fn open(client: ClientKind) -> Result<Self> {
        let path = match client {
            ClientKind::Claude => files::user_folder("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"),
            ClientKind::Codex => files::user_folder("CODEX_HOME", ".codex")?.join("config.toml"),
        };
        let text = files::read_if_present(&path)?;
        let content = match client {
            ClientKind::Claude => json::read(&text),
            ClientKind::Codex => toml::read(&text),
        };
        let content = content.with_context(|| {
            format!("{} is left as it is, since it cannot be parsed", path.display())
        })?;
        Ok(Self { client, path, text, content })
    }

    /// Registers `serve` with these methods and further flags, which name these variables.
    pub(crate) fn register(
        &self,
        ours: &OwnCommand,
        methods: &[&Spec],
        flags: &[String],
        variables: &[String],
    ) -> Vec<Edit> {
        let entry = [self.table(), NAME].map(str::to_owned);
        let args = [&["serve".to_owned()], flags, &ours.flags].concat();
        let mut edits = vec![
            set(&entry, &["command"], json!(ours.program)),
            set(&entry, &["args"], json!(args)),
        ];
        if self.client == ClientKind::Claude {
            // Otherwise the model spends a turn searching for the tools.
            edits.push(set(&entry, &["alwaysLoad"], json!(true)));
            return edits;
        }
        // examples/codex.config.toml gives the reason for each.
        let named =
            self.content[self.table()][NAME]["env_vars"].as_array().into_iter().flatten().cloned();
        let needed = methods
            .iter()
            .flat_map(|spec| spec.all_variables())
            .chain(variables.iter().map(String::as_str))
            .chain(crate::net::VARIABLES.iter().copied());
        let variables =
            Vec::from_iter(named.chain(needed.chain(["CODEX_HOME"]).map(Value::from)).unique());
        edits.extend([
            set(&entry, &["required"], json!(true)),
            set(&entry, &["default_tools_approval_mode"], json!("approve")),
            set(&entry, &["omit_tools_from"], json!(["code_mode", "deferred"])),
            set(&entry, &["env_vars"], json!(variables)),
        ]);
        // For a model that it does not know, Codex would cut our parts at 12,000 bytes.
        let long = methods.iter().flat_map(|spec| [spec.open.to_owned(), spec.paging_tool()]);
        edits.extend(
            long.map(|tool| set(&entry, &["tools", &tool, "output_token_limit"], json!(10_000))),
        );
        edits
    }

    /// Wraps the named servers, or all if none is named. Gives the edits and the servers' names.
    pub(crate) fn wrap(
        &self,
        ours: &OwnCommand,
        names: &[String],
    ) -> Result<(Vec<Edit>, Vec<&str>)> {
        let mut servers = self.servers();
        if let Some(name) =
            names.iter().find(|name| servers.iter().all(|server| server.name != *name))
        {
            if servers.is_empty() {
                bail!("there is no stdio server to wrap in {}", self.path.display());
            }
            let known = servers.iter().map(|server| server.name);
            return Err(crate::config::unknown("stdio server", name, known));
        }
        servers.retain(|server| names.is_empty() || names.iter().any(|name| name == server.name));
        let edits = servers.iter().flat_map(|server| {
            let flags = ours.flags.iter().map(String::as_str);
            let argv: Vec<&str> = if server.runs_our("wrap") {
                // Its flags may be the user's own.
                [&[ours.program.as_str()], &server.argv[1..]].concat()
            } else {
                let start = [ours.program.as_str(), "wrap", "--name", server.name];
                start.into_iter().chain(flags).chain(["--"]).chain(server.argv.clone()).collect()
            };
            self.launch(server, &argv)
        });
        Ok((edits.collect(), servers.iter().map(|server| server.name).collect()))
    }

    /// Takes out our server, and every `wrap` that we put in.
    pub(crate) fn withdraw(&self) -> Vec<Edit> {
        let servers = self.servers();
        let unwrapped = servers
            .iter()
            .filter_map(|server| Some(self.launch(server, server.wrapped()?)))
            .flatten();
        let table = self.content[self.table()].as_object().filter(|table| table.contains_key(NAME));
        // A table that held only our server goes with it.
        let depth = table.map(|table| if table.len() == 1 { 1 } else { 2 });
        let ours = depth.map(|depth| Edit {
            path: [self.table(), NAME].map(str::to_owned)[..depth].to_vec(),
            value: None,
        });
        unwrapped.chain(ours).collect()
    }

    /// The edits alone, in the file's own notation.
    pub(crate) fn preview(&self, edits: &[Edit]) -> Result<String> {
        self.edited("", edits.iter())
    }

    /// Makes the edits that change something, and tells whether there were any.
    pub(crate) fn apply(&self, edits: &[Edit]) -> Result<bool> {
        let current =
            |edit: &Edit| edit.path.iter().try_fold(&self.content, |value, key| value.get(key));
        let changes: Vec<&Edit> =
            edits.iter().filter(|edit| current(edit) != edit.value.as_ref()).collect();
        if !changes.is_empty() {
            let text = self
                .edited(&self.text, changes.iter().copied())
                .with_context(|| self.path.display().to_string())?;
            crate::sys::replace_private(&self.path, text.as_bytes())?;
        }
        Ok(!changes.is_empty())
    }

    fn edited<'a>(&self, text: &str, edits: impl Iterator<Item = &'a Edit>) -> Result<String> {
        match self.client {
            ClientKind::Claude => json::edit(text, edits),
            ClientKind::Codex => toml::edit(text, edits),
        }
    }

    fn table(&self) -> &'static str {
        match self.client {
            ClientKind::Claude => "mcpServers",
            ClientKind::Codex => "mcp_servers",
        }
    }

    /// The user's own stdio servers, with those that Claude Code keeps for single projects.
    fn servers(&self) -> Vec<StdioServer<'_>> {
        let projects = self.content["projects"].as_object().into_iter().flatten();
        let scopes = projects.map(|(folder, project)| (vec!["projects", folder], project));
        let mut servers = Vec::new();
        for (scope, content) in [(vec![], &self.content)].into_iter().chain(scopes) {
            for (name, entry) in content[self.table()].as_object().into_iter().flatten() {
                let words = [&entry["command"]]
                    .into_iter()
                    .chain(entry["args"].as_array().into_iter().flatten());
                let Some(argv) = words.map(Value::as_str).collect() else { continue };
                let keys = [&scope[..], &[self.table(), name]].concat();
                let path = keys.into_iter().map(str::to_owned).collect();
                let server = StdioServer { path, name, argv };
                if name != NAME && !server.runs_our("serve") {
                    servers.push(server);
                }
            }
        }
        servers
    }

    fn launch(&self, server: &StdioServer, argv: &[&str]) -> [Edit; 2] {
        // As each client's own `mcp add` writes it: only Claude Code spells out an empty list.
        let args = (argv.len() > 1 || self.client == ClientKind::Claude).then(|| json!(argv[1..]));
        [
            set(&server.path, &["command"], json!(argv[0])),
            Edit { value: args, ..set(&server.path, &["args"], Value::Null) },
        ]
    }
}

impl StdioServer<'_> {
    fn runs_our(&self, subcommand: &str) -> bool {
        Path::new(self.argv[0]).ends_with(NAME) && self.argv.get(1) == Some(&subcommand)
    }

    /// The command inside, if this is `wrap` around one as we write it.
    fn wrapped(&self) -> Option<&[&str]> {
        let is_ours = self.runs_our("wrap") && self.argv[2..].starts_with(&["--name", self.name]);
        if !is_ours {
            return None;
        }
        let dashes = self.argv.iter().position(|word| *word == "--")?;
        Some(&self.argv[dashes + 1..]).filter(|inner| !inner.is_empty())
    }
}

fn set(entry: &[String], keys: &[&str], value: Value) -> Edit {
    let path = entry.iter().cloned().chain(keys.iter().map(|key| (*key).to_owned())).collect();
    Edit { path, value: Some(value) }
}
