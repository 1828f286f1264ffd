//! The user's other servers, and putting `wrap` in front of them.

use std::path::Path;

use serde_json::{Value, json};

use super::file::{Change, Edit, SettingsFile};
use super::notes::FileNotes;
use super::{AllowList, ClientKind, NAME, OwnCommand};

pub(crate) struct UsersServer<'a> {
    client: ClientKind,
    pub name: &'a str,
    path: Vec<String>,
    pub entry: &'a Value,
    /// Empty for a server that the client reaches over HTTP.
    argv: Vec<&'a str>,
    /// The folder of the one project that has it.
    project: Option<&'a Path>,
}

impl SettingsFile {
    /// With those that Claude Code keeps here for single projects.
    pub(crate) fn servers(&self) -> Vec<UsersServer<'_>> {
        let mut servers = self.all_servers();
        servers.retain(|server| server.name != NAME && !server.runs_our("serve"));
        servers
    }

    /// Of every server, our own too.
    pub(crate) fn server_names(&self) -> Vec<String> {
        self.all_servers().iter().map(|server| server.name.to_owned()).collect()
    }

    fn all_servers(&self) -> Vec<UsersServer<'_>> {
        let (client, table) = (self.client, self.client.table());
        let projects = self.content["projects"].as_object().into_iter().flatten();
        let scopes = projects.map(|(folder, project)| (vec!["projects", folder], project));
        let mut servers = Vec::new();
        for (scope, content) in [(vec![], &self.content)].into_iter().chain(scopes) {
            for (name, entry) in content[table].as_object().into_iter().flatten() {
                let args = entry["args"].as_array().into_iter().flatten();
                let words = [&entry["command"]].into_iter().chain(args).map(Value::as_str);
                let has_odd_args = entry.get("args").is_some_and(|args| !args.is_array());
                let argv =
                    words.collect::<Option<_>>().filter(|_| !has_odd_args).unwrap_or_default();
                let path =
                    scope.iter().chain(&[table, name]).map(|key| (*key).to_owned()).collect();
                let project = scope.get(1).map(|folder| Path::new(*folder));
                servers.push(UsersServer { client, name, path, entry, argv, project });
            }
        }
        servers
    }
}

impl UsersServer<'_> {
    /// Its own command, without any `wrap` in front.
    pub(crate) fn command(&self) -> &[&str] {
        let start = self.argv.iter().position(|word| *word == "--").filter(|_| self.is_wrapped());
        &self.argv[start.map_or(0, |place| place + 1)..]
    }

    /// Whether a session in this folder has it.
    pub(crate) fn is_for(&self, folder: &Path) -> bool {
        self.project.is_none_or(|own| folder.starts_with(own))
    }

    pub(crate) fn is_wrapped(&self) -> bool {
        self.runs_our("wrap")
    }

    /// Whether `--remove` would unwrap it: a `wrap` that the user wrote stays theirs.
    pub(crate) fn is_wrapped_by_us(&self) -> bool {
        self.own_command_at().is_some()
    }

    /// Codex does not start without it.
    pub(crate) fn is_required(&self) -> bool {
        self.client == ClientKind::Codex && self.entry["required"] == true
    }

    pub(crate) fn program(&self) -> &str {
        self.argv.first().copied().unwrap_or_default()
    }

    /// The edit that wraps it, or why it must be left alone.
    pub(crate) fn wrapping(&self, ours: &OwnCommand) -> Result<Edit, String> {
        if self.argv.is_empty() {
            let is_http = self.entry.get("url").is_some();
            return Err(if is_http {
                "it is an HTTP server, and `wrap` relays only stdio"
            } else {
                "its command cannot be read"
            }
            .into());
        }
        if self.name.starts_with('-') {
            return Err("its name would be taken for a flag".into());
        }
        let own = self.argv.iter().map(|word| (*word).to_owned());
        // The flags of a server that is wrapped already may be the user's own.
        let (edit, after): (_, Vec<String>) = if self.is_wrapped() {
            let edit = Edit::at(&self.path, &["command"], Change::Set(json!(ours.program)));
            (edit, [ours.program.clone()].into_iter().chain(own.skip(1)).collect())
        } else {
            let start = ["wrap", "--name", self.name].map(str::to_owned);
            let words = [&start[..], &ours.flags, &["--".to_owned()]].concat();
            let after =
                [ours.program.clone()].into_iter().chain(words.clone()).chain(own).collect();
            (Edit::at(&self.path, &[], Change::Prepend(ours.program.clone(), words)), after)
        };
        let rules = AllowList::of(self.client, self.project);
        // Wrapping would hide a denied command from the rule that denies it.
        let objection =
            rules.denial(self.name, &self.argv).or_else(|| rules.objection(self.name, &after));
        objection.map_or(Ok(edit), Err)
    }

    pub(super) fn unwrapping(&self, noted: &FileNotes) -> Vec<Edit> {
        let Some(at) = self.own_command_at() else { return Vec::new() };
        let no_args = Edit::at(&self.path, &["args"], Change::Remove);
        // Without a note, it is left as the client's own `mcp add` would have written it.
        let had_args = noted.existed(&no_args.path).unwrap_or(self.client == ClientKind::Claude);
        let no_args = (!had_args && at + 1 == self.argv.len()).then_some(no_args);
        [Edit::at(&self.path, &[], Change::Strip(at - 1))].into_iter().chain(no_args).collect()
    }

    fn runs_our(&self, subcommand: &str) -> bool {
        let program = self.program().trim_end_matches(std::env::consts::EXE_SUFFIX);
        Path::new(program).ends_with(NAME) && self.argv.get(1) == Some(&subcommand)
    }

    /// Where in `argv` the server's own command starts, if it is wrapped as we do it.
    fn own_command_at(&self) -> Option<usize> {
        let is_ours = self.is_wrapped() && self.argv[2..].starts_with(&["--name", self.name]);
        let at = self.argv.iter().position(|word| *word == "--")? + 1;
        (is_ours && at < self.argv.len()).then_some(at)
    }
}
