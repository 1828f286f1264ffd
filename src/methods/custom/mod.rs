//! Methods that a user defines in `agent-bench.toml`: a command, an HTTP service or an MCP server.

mod command;
mod entry;
mod http;
mod mcp;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Spec;
use crate::config;
use crate::files::{self, read_text};

pub(super) use entry::Custom;
pub(super) use mcp::server_version;

const FILE_NAME: &str = "agent-bench.toml";

/// The user's methods, read once.
#[derive(Default)]
pub(crate) struct Defined {
    /// The file that they come from, which a server that we start must be given too.
    pub file: Option<PathBuf>,
    pub(super) specs: Vec<Spec>,
    /// The methods that call a model of their own.
    pub(super) with_model: Vec<&'static str>,
}

static DEFINED: OnceLock<Defined> = OnceLock::new();

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ConfigFile {
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, entry::MethodTable>")]
    methods: BTreeMap<String, Value>,
}

/// Reads the named file, or else the one in our own folder. One that merely lies in the working
/// folder is never read: it may have come with a repository, and it can run commands.
pub(crate) fn load(named: Option<&Path>) -> Result<()> {
    let own = || files::home().ok().map(|home| home.join(FILE_NAME)).filter(|path| path.exists());
    if let Some(path) = named.map(Path::to_owned).or_else(own) {
        let path = std::path::absolute(path)?;
        let defined =
            parse(&read_text(&path)?, &path).with_context(|| path.display().to_string())?;
        DEFINED.get_or_init(|| Defined { file: Some(path), ..defined });
    }
    Ok(())
}

pub(crate) fn defined() -> &'static Defined {
    DEFINED.get_or_init(Defined::default)
}

/// What to tell the user of a file in the working folder that was not read.
pub(crate) fn ignored_file() -> Option<String> {
    let here = Path::new(FILE_NAME).canonicalize().ok()?;
    (Some(here) != defined().file.as_ref().and_then(|file| file.canonicalize().ok())).then(|| {
        format!("./{FILE_NAME} can run commands, so it is read only with --config {FILE_NAME}")
    })
}

fn parse(text: &str, path: &Path) -> Result<Defined> {
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let line = error.span().map_or(0, |span| text[..span.start].matches('\n').count() + 1);
        anyhow::anyhow!("line {line}: {}", error.message())
    })?;
    let file: ConfigFile = config::record(serde_json::to_value(table)?, &["methods"])?;
    let mut defined = Defined::default();
    for (name, value) in file.methods {
        let name = name.to_lowercase();
        let plain = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        ensure!(
            plain && name.len() <= 32,
            "`{name}`: a method's name is up to 32 letters, digits and dashes"
        );
        ensure!(
            !super::ALL.iter().any(|spec| spec.is_called(&name)),
            "`{name}` is the name of a built-in method"
        );
        let place = format!("methods.{name}");
        let custom = entry::Custom::parse(name, value, path.parent().unwrap_or(Path::new("")))
            .context(place.clone())?;
        defined.specs.push(custom.spec().context(place)?);
        defined.with_model.extend(custom.entry.own_model.then_some(custom.name));
    }
    Ok(defined)
}

/// A method lives as long as the process, like the built-in ones.
fn keep<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
