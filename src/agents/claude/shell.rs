//! Claude Code's Bash tool in a trial: its sandbox, its allow rules and its environment.

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::agents::client_tool::{Confinement, Shell, quoted};
use crate::agents::watch::ask;
use crate::agents::workspace::Workspace;
use sys::Command;

/// Whether Claude Code's sandbox can run on this machine.
pub(super) async fn sandbox_works() -> bool {
    let bwrap = Command::new(["bwrap", "--ro-bind", "/", "/", "--unshare-net", "--unshare-pid"]);
    let bwrap = bwrap.args(["--proc", "/proc", "socat", "-V"]);
    std::env::consts::OS == "macos" || ask(&bwrap).await.is_ok_and(|output| output.status.success())
}

/// The same, with one warning if not.
pub(super) async fn has_sandbox() -> bool {
    static WORKS: OnceCell<bool> = OnceCell::const_new();
    let probe = async || {
        let works = sandbox_works().await;
        if !works {
            tracing::warn!(
                "Claude Code's sandbox cannot run here, so only its allow rules confine the shell; \
                 run `apt install bubblewrap socat`, and see docs/agents.md"
            );
        }
        works
    };
    *WORKS.get_or_init(probe).await
}

/// Claude Code allows simple uses of `grep`, `head` and the like by itself. `Edit` is for
/// `> page.html`.
pub(super) fn allow_rules(shell: &Shell) -> Vec<String> {
    // `sed` and `awk` can write files and run programs, so they need the sandbox.
    let filters = if shell.confinement == Confinement::None { "tr" } else { "tr sed awk sort" };
    let programs = filters.split(' ').chain([shell.program]);
    programs.map(|program| format!("Bash({program}:*)")).chain(["Edit(./**)".into()]).collect()
}

/// The sandbox's one way out is the proxy at `port`.
pub(super) fn sandbox(shell: &Shell, port: u16) -> Value {
    json!({
        "enabled": true,
        "failIfUnavailable": true,
        "autoAllowBashIfSandboxed": false,
        "allowUnsandboxedCommands": false,
        "filesystem": {"allowWrite": shell.writable},
        "network": {"httpProxyPort": port},
    })
}

pub(super) fn with_environment(
    command: Command,
    shell: &Shell,
    workspace: &Workspace,
) -> Result<Command> {
    let variables = shell.variables.iter().map(|(name, value)| quoted(format!("{name}={value}")));
    let script = include_str!("bash.sh")
        .replace("@PROXY@", &shell.other_proxy.url())
        .replace("@VARIABLES@", &variables.process_results(|mut all| all.join(" "))?);
    let afterwards = format!("unset -f {}\n", shell.program);
    let command =
        through_script(command, &script, &shell.variables["PATH"], &afterwards, workspace)?;
    Ok(command.env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"))
}

/// Has Claude Code start its shell by a `script`, in which `@BASH@` stands for the real one.
pub(super) fn through_script(
    command: Command,
    script: &str,
    path: &str,
    afterwards: &str,
    workspace: &Workspace,
) -> Result<Command> {
    let bash = which::which("bash").context("Claude Code's shell needs bash")?;
    let script = script.replace("@BASH@", &quoted(bash)?);
    // Before each command, Claude Code restores its own PATH and the user's aliases.
    let afterwards = format!("export PATH={}\nunalias -a\n{afterwards}", quoted(path)?);
    Ok(command
        .env("CLAUDE_CODE_SHELL", workspace.write_script("bash", &script)?)
        .env("CLAUDE_ENV_FILE", workspace.write("environment.sh", &afterwards)?)
        .env("CLAUDE_CODE_TMPDIR", workspace.root())
        .env_remove("SANDBOX_RUNTIME"))
}
