//! What findings need to know of each client.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

static CLIENTS: LazyLock<BTreeMap<String, Client>> =
    LazyLock::new(|| toml::from_str(include_str!("clients.toml")).expect("the clients are valid"));

/// `clients.toml` explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Client {
    pub name: String,
    pub cheaper_model: String,
    pub fresh_opening: u64,
    pub compacts_early_by: u64,
    pub actions: Actions,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Actions {
    pub model: String,
    pub subagent_model: String,
    pub compact: String,
    pub lifetime: Option<String>,
    pub idle_misses: String,
    pub changed_misses: String,
    pub other_misses: String,
    pub cap: BTreeMap<String, String>,
    pub thinking: String,
    pub fixed_prompt: String,
    pub remove_server: String,
    #[serde(default)]
    pub disable_server: BTreeMap<String, String>,
    pub find_server: Option<String>,
}

impl Client {
    pub(super) fn named(agent: &str) -> Option<&'static Self> {
        CLIENTS.get(agent)
    }
}
