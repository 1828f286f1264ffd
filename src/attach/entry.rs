//! Our own server's entry in a client's settings.

use itertools::Itertools;
use serde_json::{Value, json};

use super::file::{Change, Edit, SettingsFile};
use super::notes::FileNotes;
use super::{ClientKind, NAME};
use server::methods::Spec;

/// Codex goes ahead without any server that has not listed its tools after a second, unless this
/// key, which is one for all servers, gives it longer.
pub(super) const CODEX_GRACE: &str = "mcp_optional_startup_grace_ms";
const CODEX_GRACE_MS: u64 = 10_000;

/// The entry as it stands.
pub(crate) struct Entry {
    pub program: String,
    pub args: Vec<String>,
    /// Codex does not start without it.
    pub is_required: bool,
}

impl Entry {
    /// What follows each use of a flag.
    pub(crate) fn values_of(&self, flag: &str) -> Vec<String> {
        let pairs = self.args.iter().tuple_windows().filter(|(name, _)| *name == flag);
        pairs.map(|(_, value)| value.clone()).collect()
    }
}

impl SettingsFile {
    pub(crate) fn entry(&self) -> Option<Entry> {
        let entry = self.value(&self.entry_path())?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let args = entry["args"].as_array().into_iter().flatten().map(text).collect();
        Some(Entry {
            program: text(&entry["command"]),
            args,
            is_required: entry["required"] == true,
        })
    }

    /// Has the entry start this program, and leaves the rest of it as it is.
    pub(crate) fn point_to(&self, program: &str) -> Vec<Edit> {
        let entry = self.entry_path();
        let command = Edit::at(&entry, &["command"], Change::Set(json!(program)));
        // The first release set this, and Codex then no longer started once we were uninstalled.
        let mut edits = vec![command, Edit::at(&entry, &["required"], Change::Remove)];
        if self.client == ClientKind::Codex && self.content.get(CODEX_GRACE).is_none() {
            edits.push(Edit::at(&[], &[CODEX_GRACE], Change::Set(json!(CODEX_GRACE_MS))));
        }
        edits
    }

    /// Registers a server with these arguments, which name these methods and these variables.
    pub(crate) fn register(
        &self,
        program: &str,
        args: &[String],
        methods: &[&Spec],
        variables: &[String],
    ) -> Vec<Edit> {
        let entry = self.entry_path();
        let set = |keys: &[&str], value| Edit::at(&entry, keys, Change::Set(value));
        let mut edits = self.point_to(program);
        edits.push(set(&["args"], json!(args)));
        if self.client == ClientKind::Claude {
            // Otherwise the model spends a turn searching for the tools.
            edits.push(set(&["alwaysLoad"], json!(true)));
            return edits;
        }
        // examples/codex.config.toml gives the reason for each.
        let named = self.value(&entry).and_then(|entry| entry["env_vars"].as_array());
        let needed = methods
            .iter()
            .flat_map(|spec| spec.all_variables())
            .chain(variables.iter().map(String::as_str))
            .chain(net::VARIABLES.iter().copied())
            .chain(["CODEX_HOME"]);
        let variables = named.into_iter().flatten().cloned().chain(needed.map(Value::from));
        edits.extend([
            set(&["default_tools_approval_mode"], json!("approve")),
            set(&["omit_tools_from"], json!(["code_mode", "deferred"])),
            set(&["env_vars"], variables.unique().collect()),
        ]);
        // For a model that it does not know, Codex would cut our parts at 12,000 bytes.
        let long = methods.iter().flat_map(|spec| [spec.open.to_owned(), spec.paging_tool()]);
        edits.extend(long.map(|tool| set(&["tools", &tool, "output_token_limit"], json!(10_000))));
        edits
    }

    /// A table that holds only our server goes with it, unless the user had it before.
    pub(super) fn removal(&self, noted: &FileNotes) -> Option<Edit> {
        let [table, _] = self.entry_path();
        let servers = self.content[&table].as_object().filter(|all| all.contains_key(NAME))?;
        let is_ours = servers.len() == 1 && noted.existed(&[table]) != Some(true);
        let path = self.entry_path()[..if is_ours { 1 } else { 2 }].to_vec();
        Some(Edit { path, change: Change::Remove })
    }

    /// The wait goes only if we set it, and the user has not changed it since.
    pub(super) fn removal_of_grace(&self, noted: &FileNotes) -> Option<Edit> {
        let is_ours = noted.existed(&[CODEX_GRACE.into()]) == Some(false);
        (is_ours && self.content[CODEX_GRACE] == CODEX_GRACE_MS)
            .then(|| Edit::at(&[], &[CODEX_GRACE], Change::Remove))
    }

    fn entry_path(&self) -> [String; 2] {
        [self.client.table(), NAME].map(str::to_owned)
    }
}
