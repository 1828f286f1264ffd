//! What a trial keeps of the user's Claude Code set-up: how to reach the API, and no more.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

use base::files::{read_if_present, user_folder};
use sys::Command;

const CONFIG_DIR: &str = "CLAUDE_CONFIG_DIR";

const KEPT_SETTINGS: &[&str] = &[
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "forceLoginMethod",
    "forceLoginOrgUUID",
    "model",
    "modelOverrides",
    "skipWebFetchPreflight",
];

/// How the names begin of the variables for logins, providers, networks and telemetry opt-outs.
const KEPT_VARIABLES: &[&str] = &[
    "ANTHROPIC_",
    "AWS_",
    "AZURE_",
    "CLOUD_ML_",
    "GCLOUD_",
    "GOOGLE_",
    "VERTEX_",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "NODE_EXTRA_CA_CERTS",
    "API_TIMEOUT_MS",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "CLAUDE_CODE_API_KEY_",
    "CLAUDE_CODE_CERT_",
    "CLAUDE_CODE_CLIENT_",
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_OAUTH_",
    "CLAUDE_CODE_PROXY_",
    "CLAUDE_CODE_SKIP_",
    "CLAUDE_CODE_USE_",
];

/// How the names begin of the variables that change what Claude Code sends, unless kept above.
const DROPPED_VARIABLES: &[&str] =
    &["CLAUDECODE", "CLAUDE_CODE_", "MAX_MCP_OUTPUT_TOKENS", "MAX_THINKING_TOKENS", "MCP_"];

const TRIAL_VARIABLES: &[(&str, &str)] = &[
    ("DISABLE_AUTOUPDATER", "1"),
    // The default of 10 waits three minutes for an API that is down.
    ("CLAUDE_CODE_MAX_RETRIES", "4"),
];

#[derive(Default, Deserialize)]
pub(super) struct ClaudeSettings {
    #[serde(default)]
    env: Map<String, Value>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl ClaudeSettings {
    pub(super) fn of_user() -> Result<Self> {
        let path = user_folder(CONFIG_DIR, ".claude")?.join("settings.json");
        let text = read_if_present(&path)?;
        let json = if text.trim().is_empty() { "{}" } else { &text };
        serde_json::from_str(json).with_context(|| format!("cannot read {}", path.display()))
    }

    /// The addresses of the API that the settings give.
    pub(super) fn model_urls(&self) -> Vec<String> {
        let urls = self.env.iter().filter(|(name, _)| name.ends_with("_BASE_URL"));
        urls.filter_map(|(_, url)| Some(url.as_str()?.to_owned())).collect()
    }

    /// The names of all the variables that the program may be started with, but for our own.
    pub(super) fn variable_names(&self) -> impl Iterator<Item = String> {
        let ours = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        ours.chain(self.env.keys().cloned())
    }

    /// The settings file of a trial. `own` is an object with those of its method.
    pub(super) fn for_trial(&self, own: Value) -> String {
        let mut settings = self.rest.clone();
        settings.retain(|key, _| KEPT_SETTINGS.contains(&key.as_str()));
        // Memory survives every flag that removes the other settings.
        settings.insert("autoMemoryEnabled".into(), false.into());
        settings.extend(own.as_object().cloned().unwrap_or_default());
        Value::Object(settings).to_string()
    }

    pub(super) fn with_environment(&self, mut command: Command) -> Command {
        for (name, value) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if begins(&text, DROPPED_VARIABLES) && !begins(&text, KEPT_VARIABLES) {
                command = command.env_remove(name);
            } else if name == CONFIG_DIR {
                // The trial runs in another folder.
                let folder = std::path::absolute(&value).map_or(value, OsString::from);
                command = command.env(name, folder);
            }
        }
        for (name, value) in self.env.iter().filter(|(name, _)| begins(name, KEPT_VARIABLES)) {
            command =
                command.env(name, value.as_str().map_or_else(|| value.to_string(), Into::into));
        }
        TRIAL_VARIABLES.iter().fold(command, |command, (name, value)| command.env(name, value))
    }
}

/// Claude Code saves a long output among the user's projects, even where it keeps no session.
pub(super) fn forget_project(working: &Path) {
    let (Ok(home), Ok(working)) = (user_folder(CONFIG_DIR, ".claude"), working.canonicalize())
    else {
        return;
    };
    let name = working.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    // Most trials leave none.
    let _ = std::fs::remove_dir_all(home.join("projects").join(name));
}

fn begins(name: &str, prefixes: &[&str]) -> bool {
    let name = name.to_ascii_uppercase();
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}
