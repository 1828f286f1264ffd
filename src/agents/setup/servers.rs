//! A set-up's MCP servers. Either client starts each through a script that runs `agent-bench wrap`,
//! so they are metered alike, and no key has to be in a command line or in a client's settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use super::SetupJob;
use crate::agents::client_tool::quoted;

/// The folder of those scripts, in a workspace.
pub(in crate::agents) const FOLDER: &str = "servers";

pub(crate) struct Server {
    /// How `wrap` is told of it: its command after `--`, or its `--url` and headers.
    pub target: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl Server {
    /// The full paths of its programs, as against the files that it works on.
    pub(crate) fn programs(&self) -> impl Iterator<Item = &String> {
        let is_script = regex::regex!(r"\.([cm]?[jt]s|jar|php|py|rb|sh)$");
        let words = self
            .target
            .iter()
            .enumerate()
            .filter(|(place, word)| *place == 1 || is_script.is_match(word));
        words.map(|(_, word)| word).filter(|word| word.starts_with('/'))
    }
}

impl SetupJob<'_> {
    /// Writes a script for each server, and gives them by the servers' names.
    pub(in crate::agents) fn server_scripts(&self) -> Result<BTreeMap<&str, PathBuf>> {
        self.workspace.folder(FOLDER)?;
        let script = |name: &str, server @ Server { target, env }: &Server| {
            // It may write to what it is pointed at, so that must be the copy's.
            let in_copy = |word: &String| {
                let real = dunce::canonicalize(word)
                    .ok()
                    .filter(|_| word.starts_with('/') && !server.programs().contains(word));
                let rest = real
                    .as_ref()
                    .zip(self.original.as_ref())
                    .and_then(|(it, of)| it.strip_prefix(of).ok());
                rest.map_or(word.into(), |rest| self.workspace.working().join(rest))
            };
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
            let wrap = wrap.arg("--ledger").arg(&self.ledger).args(target.iter().map(in_copy));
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

    /// The folder of all workspaces and snapshots. The others hold keys, and may hold the solution.
    pub(in crate::agents) fn other_trials(&self) -> String {
        self.workspace.root().parent().unwrap_or(self.workspace.root()).display().to_string()
    }
}
