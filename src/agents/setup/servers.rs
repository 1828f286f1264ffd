//! A set-up's MCP servers. Either client starts each through a script that runs `agent-bench wrap`,
//! so they are metered alike, and no key has to be in a command line or in a client's settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use super::SetupJob;
use crate::agents::client_tool::quoted;

/// The folder of those scripts, in a workspace.
const FOLDER: &str = "servers";

pub(crate) struct Server {
    /// How `wrap` is told of it: its command after `--`, or its `--url` and headers.
    pub target: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl SetupJob<'_> {
    /// Writes a script for each server, and gives them by the servers' names.
    pub(in crate::agents) fn server_scripts(&self) -> Result<BTreeMap<&str, PathBuf>> {
        self.workspace.folder(FOLDER)?;
        let script = |name: &str, Server { target, env }: &Server| {
            // Codex would give a server almost none of our environment.
            let is_needed = |name: &str| {
                net::VARIABLES.contains(&name)
                    || target.iter().flat_map(|it| sys::variables_in(it)).contains(name)
            };
            let ours = super::outside(None).into_iter().filter(|(name, _)| is_needed(name));
            let all = ours.chain(self.change.env.clone()).chain(env.clone());
            let exports = all.map(|(name, value)| quoted(format!("{name}={value}")));
            let exports: Vec<String> = exports.try_collect()?;
            let wrap = sys::Command::new([std::env::current_exe()?]).args(["wrap", "--name", name]);
            let wrap = wrap.arg("--ledger").arg(&self.ledger).args(target);
            let words: Vec<String> = wrap.argv().iter().map(quoted).try_collect()?;
            // Python would leave its caches beside a server that lies in the user's folder.
            let text = format!(
                "#!/bin/sh\nexport PYTHONDONTWRITEBYTECODE=1 {}\nexec {} 2>>{}\n",
                exports.join(" "),
                words.join(" "),
                quoted(self.server_log(name))?
            );
            self.workspace.write_script(&format!("{FOLDER}/{name}"), &text)
        };
        self.change
            .servers
            .iter()
            .map(|(name, it)| Ok((name.as_str(), script(name, it)?)))
            .collect()
    }

    /// Where a server's stderr goes.
    pub(crate) fn server_log(&self, name: &str) -> PathBuf {
        self.evidence.join(format!("server-{name}.txt"))
    }

    /// All that the agent must not read, with one more file of the client's own.
    pub(in crate::agents) fn hidden_with(&self, settings: PathBuf) -> Result<Vec<String>> {
        let own = [self.workspace.folder(FOLDER)?, settings];
        Ok(self.hidden.iter().chain(&own).map(|path| path.display().to_string()).collect())
    }
}
