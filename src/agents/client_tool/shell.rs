//! The shell of a `-shell` trial: its environment, and the one program that it is meant to fetch with.
//!
//! That program is reached through a small script, which points it at the trial's proxy. The rest
//! of the shell is pointed at a second proxy, so whatever passes that one was fetched by another.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::agents::workspace::Workspace;
use net::Proxy;
use server::methods::{Setup, ShellTool};

/// What the shell keeps of our environment.
const KEPT_VARIABLES: [&str; 4] = ["USER", "LOGNAME", "TZ", "LD_LIBRARY_PATH"];

pub(in crate::agents) struct Shell {
    pub program: &'static str,
    /// All of its environment but the proxy.
    pub variables: BTreeMap<String, String>,
    /// The folders that it may write to, beside the working one.
    pub writable: Vec<PathBuf>,
    /// For every program but the method's.
    pub other_proxy: Proxy,
    /// The agent sets it, if its sandbox does more or less than Codex's.
    pub confinement: Confinement,
}

/// What the client's sandbox holds the shell to.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::agents) enum Confinement {
    None,
    Files,
    FilesAndNetwork,
}

impl Shell {
    /// `script` is what runs under the program's name.
    pub(super) async fn new(
        tool: ShellTool,
        script: &str,
        writable: Option<&Path>,
        setup: &Setup,
        workspace: &Workspace,
    ) -> Result<Self> {
        let program = tool.program.name();
        let (scripts, temporary) = (workspace.folder("bin")?, workspace.folder("tmp")?);
        workspace.write_script(&format!("bin/{program}"), script)?;
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths([scripts].into_iter().chain(std::env::split_paths(&path)))?;

        let own = [
            ("PATH", PathBuf::from(path)),
            // It cannot be written to, so no start-up file can be planted there.
            ("HOME", workspace.folder("home")?),
            ("TMPDIR", temporary.clone()),
            ("LANG", "C.UTF-8".into()),
        ];
        let kept =
            KEPT_VARIABLES.iter().filter_map(|name| Some((*name, std::env::var_os(name)?.into())));
        let all = own.into_iter().chain(kept).chain(setup.gateway.trust_variables(&setup.policy));
        let variables = all.map(|(name, value)| (name.to_owned(), value.display().to_string()));
        Ok(Self {
            program,
            variables: variables.collect(),
            writable: [temporary].into_iter().chain(writable.map(Path::to_owned)).collect(),
            confinement: Confinement::Files,
            other_proxy: setup.proxy(setup.max_bytes).await?,
        })
    }
}

/// The script for a program that runs inside the sandbox.
pub(super) fn script_inside(tool: ShellTool, proxy: &Proxy) -> Result<String> {
    let program: Vec<String> = tool.program.find()?.argv().iter().map(quoted).try_collect()?;
    let script = include_str!("inside.sh").replace("@PROXY@", &proxy.url());
    Ok(script.replace("@PROGRAM@", &program.join(" ")))
}

/// A word as a shell script must spell it.
pub(in crate::agents) fn quoted(word: impl AsRef<OsStr>) -> Result<String> {
    let word = word.as_ref();
    let text = word.to_str().with_context(|| format!("{} is not UTF-8", word.display()))?;
    Ok(shlex::try_quote(text)?.into_owned())
}
