//! Methods that a user defines in `agent-bench.toml`: a command, an HTTP service or an MCP server.

mod command;
mod entry;
mod http;
mod launch;
mod mcp;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Spec;
use base::config;
use net::LoginSources;

pub(super) use entry::Custom;
pub(super) use launch::Launch;
pub(super) use mcp::server_version;

pub const FILE_NAME: &str = "agent-bench.toml";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfigFile {
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, entry::MethodTable>")]
    methods: BTreeMap<String, Value>,
    /// What the proxy logs every tool in with.
    #[serde(default)]
    login: LoginSources,
    /// Whether `usage` keeps a history of sessions. It does by default.
    #[serde(default = "yes", deserialize_with = "config::flag")]
    pub history: bool,
}

fn yes() -> bool {
    true
}

impl ConfigFile {
    pub fn parse(text: &str) -> Result<Self> {
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let line = error.span().map_or(0, |span| text[..span.start].matches('\n').count() + 1);
            anyhow::anyhow!("line {line}: {}", error.message())
        })?;
        config::record(serde_json::to_value(table)?)
    }
}

/// The methods and the logins in a configuration's text. Its files are looked for from `folder`.
pub(super) fn parse(text: &str, folder: &Path) -> Result<(Vec<Spec>, LoginSources)> {
    let file = ConfigFile::parse(text)?;
    let spec = |(name, value): (String, Value)| {
        let name = name.to_lowercase();
        let plain = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        ensure!(
            plain && name.len() <= 32,
            "`{name}`: a method's name is up to 32 letters, digits and dashes"
        );
        let place = format!("methods.{name}");
        Custom::parse(name, value, folder).and_then(|custom| Arc::new(custom).spec()).context(place)
    };
    let specs = file.methods.into_iter().map(spec).collect::<Result<_>>()?;
    Ok((specs, LoginSources { folder: folder.to_owned(), ..file.login }))
}
