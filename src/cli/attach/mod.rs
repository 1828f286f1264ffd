//! `attach`: registering the server with a client.

mod own_server;
mod remove;
mod wrapping;

use anyhow::{Context, Result};

use super::gateway::LoginFlags;
use super::{Exit, Methods, choice, note, print};
use crate::attach::{
    ClientKind, Edit, HeaderFile, Notes, OwnCommand, OwnProgram, SettingsFile, SettingsLock,
};
use base::ledger;
use base::text::Named;
use net::AllowedHost;
use server::methods::Registry;

const SERVER_OPTIONS: [&str; 6] =
    ["names", "allow_host", "usage_tool", "no_render", "cookies", "header"];

/// Add agent-bench's MCP server to Claude Code or Codex, for all your projects
#[derive(clap::Args)]
#[command(after_help = include_str!("../help/attach.txt"))]
pub(super) struct Args {
    #[arg(ignore_case = true, value_parser = choice::<ClientKind>())]
    client: ClientKind,
    #[command(flatten)]
    methods: Methods,
    /// Let tools reach this private or loopback host
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',')]
    allow_host: Vec<AllowedHost>,
    /// Also meter your existing stdio MCP servers: the named ones, or all if none is named
    #[arg(long, value_name = "NAME", num_args = 0..=1, value_delimiter = ',')]
    wrap: Option<Vec<String>>,
    /// With --wrap: also edit the servers of the project in this folder (.mcp.json, .codex/config.toml)
    #[arg(long, requires = "wrap")]
    project: bool,
    /// With --wrap: only wrap existing servers, and do not add agent-bench's own
    #[arg(long, requires = "wrap", conflicts_with_all = SERVER_OPTIONS)]
    no_server: bool,
    /// Also offer a tool that tells the agent what its session has cost so far
    #[arg(long)]
    usage_tool: bool,
    /// Do not let the reader use Chromium for pages that need JavaScript
    #[arg(long)]
    no_render: bool,
    /// Print the settings, and change nothing
    #[arg(long)]
    print: bool,
    /// Remove agent-bench's server, and undo --wrap
    #[arg(long, conflicts_with = "wrap", conflicts_with_all = SERVER_OPTIONS)]
    remove: bool,
    #[command(flatten)]
    logins: LoginFlags,
}

impl Args {
    pub(super) fn wraps(&self) -> bool {
        self.wrap.is_some()
    }
}

/// What is to be done to one file, and what to tell the user of it.
struct Plan<'a> {
    file: &'a SettingsFile,
    edits: Vec<Edit>,
    changes: Vec<String>,
}

/// The settings of agent-bench itself are read late, since `--remove` must work when they are broken.
pub(super) fn run(args: Args, registry: impl FnOnce() -> Result<Registry>) -> Result<Exit> {
    let (client, path) = (args.client, args.client.settings()?);
    // The file is read inside the lock, or what the client writes meanwhile would be lost.
    let may_write = !args.print && (!args.remove || path.exists());
    let _lock = may_write.then(|| SettingsLock::take(&path)).transpose()?;
    let mut notes = Notes::read(client)?;
    if args.remove {
        return remove::remove(&args, path, &mut notes).map(|()| Exit::Done);
    }
    let program = OwnProgram::find()?;
    let ours = ours(&program)?;
    let own = SettingsFile::open(client, path)?;
    let project = args.wrap.as_ref().and_then(|_| client.project_settings());
    let project = match project.map(|path| SettingsFile::open(client, path)).transpose() {
        Err(error) if !args.project => {
            tracing::warn!("{error:#}");
            None
        }
        project => project?,
    };
    let plan = |file| Plan { file, edits: Vec::new(), changes: Vec::new() };
    let mut plans = Vec::from_iter([&own].into_iter().chain(&project).map(plan));
    let headers = args.plan_server(&mut plans[0], &ours, &registry()?)?;
    let left = args.plan_wrapping(&mut plans, &ours)?;

    let copy = program.path().display();
    if args.print && program.needs_copy() {
        note(&format!("Without --print, agent-bench is copied to {copy}."));
    } else if plans.iter().any(|plan| !plan.edits.is_empty()) && program.install()? {
        note(&format!(
            "Copied agent-bench to {copy}, so that the settings outlast this package's folder. \
             After an upgrade, run this same command again to renew the copy."
        ));
    }
    // Wherever we are killed, the settings must not name a file that is not there.
    let header_file = HeaderFile::of(client)?;
    match &headers {
        Some(headers) if !headers.is_empty() && args.print => {
            note("Without --print, the headers are saved in the file that --header names below.");
        }
        Some(headers) if !headers.is_empty() && header_file.save(headers)? => {
            note("Saved the headers.");
        }
        _ => {}
    }
    let mut changed = false;
    for Plan { file, edits, changes } in plans.iter().filter(|plan| !plan.edits.is_empty()) {
        let place = file.path.display();
        if args.print {
            note(&format!("For {place}:"));
            print(&format!("{}\n", file.preview(edits)?.trim()))?;
            continue;
        }
        let is_new = file.apply(edits, &mut notes)?;
        note(&format!("{} in {place}:", if is_new { "Attached" } else { "Already attached" }));
        changes.iter().for_each(|change| note(&format!("- {change}")));
        changed |= is_new;
    }
    if !args.print && headers.is_some_and(|it| it.is_empty()) && header_file.save(&[])? {
        note("Removed the saved headers.");
    }
    left.iter().for_each(|line| note(line));
    if changed {
        note(&format!(
            "New sessions will have it, and `agent-bench usage` shows the figures. To undo it: agent-bench attach {} --remove",
            client.name()
        ));
    }
    Ok(Exit::Done)
}

fn ours(program: &OwnProgram) -> Result<OwnCommand> {
    let text = |path: std::path::PathBuf| {
        path.into_os_string()
            .into_string()
            .ok()
            .context("the path of the agent-bench executable is not UTF-8")
    };
    // The client may not have this variable, or may hide it from its servers.
    let moved = std::env::var_os("AGENT_BENCH_HOME").is_some();
    let flags = if moved {
        vec!["--ledger".to_owned(), text(std::path::absolute(ledger::default_path()?)?)?]
    } else {
        vec![]
    };
    Ok(OwnCommand { program: text(program.path().to_owned())?, flags })
}
