//! Claude Code's `allowedMcpServers` and `deniedMcpServers`. It leaves out, without a word, a server
//! that these do not let through, and they may know a server by its exact command line.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::ClientKind;
use base::{config, files};

const ALLOWED: &str = "allowedMcpServers";
const DENIED: &str = "deniedMcpServers";

/// Each settings file with its content. Claude Code merges their lists.
pub(crate) struct AllowList(Vec<(PathBuf, Value)>);

impl AllowList {
    /// The rules that hold in a project's folder, or else in the working one. Codex has none here.
    pub(crate) fn of(client: ClientKind, project: Option<&Path>) -> Self {
        if client != ClientKind::Claude {
            return Self(Vec::new());
        }
        let (managed, project) =
            (Path::new(sys::CLAUDE_MANAGED_FOLDER), project.unwrap_or(Path::new("")));
        let parts = managed.join("managed-settings.d").read_dir().into_iter().flatten().flatten();
        let user = files::user_folder("CLAUDE_CONFIG_DIR", ".claude");
        let paths = parts
            .map(|part| part.path())
            .chain([managed.join("managed-settings.json")])
            .chain(user.map(|folder| folder.join("settings.json")))
            .chain(
                [".claude/settings.json", ".claude/settings.local.json"].map(|it| project.join(it)),
            );
        let read = |path: &Path| config::parse_json(&files::read_text(path)?);
        Self(paths.filter_map(|path| Some((path.clone(), read(&path).ok()?))).collect())
    }

    /// Why Claude Code would not start a server with this name and command line.
    pub(crate) fn objection(&self, name: &str, argv: &[impl AsRef<str>]) -> Option<String> {
        if let Some(denial) = self.denial(name, argv) {
            return Some(denial);
        }
        // One rule that names a command makes names count for nothing.
        let by_command = self.rules(ALLOWED).find(|(_, rule)| rule.get("serverCommand").is_some());
        let (file, key, value) = match by_command {
            Some((file, _)) => (file, "serverCommand", command_line(argv)),
            None => (
                &self.0.iter().find(|(_, it)| it[ALLOWED].is_array())?.0,
                "serverName",
                json!(name),
            ),
        };
        let is_listed = self.rules(ALLOWED).any(|(_, rule)| rule[key] == value);
        (!is_listed).then(|| {
            format!(
                "`{ALLOWED}` in {} has no such `{key}`, so Claude Code would not start it",
                file.display()
            )
        })
    }

    pub(super) fn denial(&self, name: &str, argv: &[impl AsRef<str>]) -> Option<String> {
        let names_it = |rule: &Value| {
            rule["serverName"] == name || rule["serverCommand"] == command_line(argv)
        };
        let (file, _) = self.rules(DENIED).find(|(_, rule)| names_it(rule))?;
        Some(format!("`{DENIED}` in {} forbids it", file.display()))
    }

    fn rules(&self, list: &str) -> impl Iterator<Item = (&PathBuf, &Value)> {
        self.0.iter().flat_map(move |(file, settings)| {
            settings[list].as_array().into_iter().flatten().map(move |rule| (file, rule))
        })
    }
}

fn command_line(argv: &[impl AsRef<str>]) -> Value {
    argv.iter().map(AsRef::as_ref).collect()
}
