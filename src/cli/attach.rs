//! `attach`: registering the server with a client.

use anyhow::{Context, Result};

use super::gateway::LoginFlags;
use super::{Exit, Methods, choice, note, print};
use crate::attach::{ClientConfig, ClientKind, HeaderFile, OwnCommand};
use crate::meter::ledger;
use crate::methods::Registry;
use crate::net::AllowedHost;

/// Register the server with Claude Code or Codex, for all your projects
#[derive(clap::Args)]
#[command(after_help = include_str!("help/attach.txt"))]
pub(super) struct Args {
    #[arg(ignore_case = true, value_parser = choice::<ClientKind>())]
    client: ClientKind,
    #[command(flatten)]
    methods: Methods,
    /// A private or loopback host that tools may reach
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',')]
    allow_host: Vec<AllowedHost>,
    /// Also meter the stdio servers that you already have: these, or all
    #[arg(long, value_name = "NAME", num_args = 0..=1, value_delimiter = ',')]
    wrap: Option<Vec<String>>,
    /// Also offer a tool that tells the agent its own session's figures
    #[arg(long)]
    usage_tool: bool,
    /// Keep the reader from rendering in Chromium a page that needs scripts
    #[arg(long)]
    no_render: bool,
    /// Print the settings, and change nothing
    #[arg(long)]
    print: bool,
    /// Take the server out, and every wrap
    #[arg(long, conflicts_with_all = ["names", "allow_host", "wrap", "usage_tool", "no_render", "cookies", "header"])]
    remove: bool,
    #[command(flatten)]
    logins: LoginFlags,
}

pub(super) fn run(args: Args, registry: &Registry) -> Result<Exit> {
    let config = ClientConfig::open(args.client)?;
    let place = config.path.display();
    let header_file = HeaderFile::of(args.client)?;
    if args.remove {
        let edits = config.withdraw();
        match (edits.is_empty(), args.print) {
            (true, _) => note(&format!("agent-bench is not in {place}.")),
            (false, true) => print(&format!("agent-bench would be taken out of {place}.\n"))?,
            (false, false) => {
                config.apply(&edits)?;
                header_file.save(&[])?;
                note(&format!("Took agent-bench out of {place}."));
            }
        }
        return Ok(Exit::Done);
    }

    let methods = args.methods.to_serve(registry)?;
    super::warn_if_missing(&methods);
    let names: Vec<&str> = methods.iter().map(|spec| spec.name.as_str()).collect();
    let mut flags = Vec::new();
    if !args.methods.names.is_empty() {
        flags.extend(["--method".to_owned(), names.join(",")]);
    }
    flags.extend(
        args.allow_host.iter().flat_map(|host| ["--allow-host".to_owned(), host.to_string()]),
    );
    let file = registry.config.iter();
    flags.extend(file.flat_map(|file| ["--config".to_owned(), file.display().to_string()]));
    flags.extend(args.usage_tool.then(|| "--usage-tool".to_owned()));
    flags.extend(args.no_render.then(|| "--no-render".to_owned()));
    let logins = args.logins.sources()?;
    logins.check()?;
    flags.extend(header_file.flags(&logins)?);
    let variables = logins.clone().over(&registry.logins).variables();
    let ours = ours()?;
    let mut edits = config.register(&ours, &methods, &flags, &variables);
    let mut summary = names.join(", ");
    if let Some(names) = &args.wrap {
        let (wrapping, wrapped) = config.wrap(&ours, names)?;
        edits.extend(wrapping);
        let wrapped = if wrapped.is_empty() { "none found".into() } else { wrapped.join(", ") };
        summary += &format!("; wrapped: {wrapped}");
    }
    if args.print {
        note(&format!("For {place}:"));
        print(&format!("{}\n", config.preview(&edits)?.trim()))?;
        if !logins.headers.is_empty() {
            note("Without --print, the headers are saved in the file that --header names there.");
        }
    } else if header_file.save(&logins.headers)? | config.apply(&edits)? {
        note(&format!(
            "Attached in {place} ({summary}). New sessions will have it; `agent-bench usage` shows the figures."
        ));
    } else {
        note(&format!("Already attached in {place} ({summary})."));
    }
    Ok(Exit::Done)
}

fn ours() -> Result<OwnCommand> {
    let text = |path: std::path::PathBuf| {
        path.into_os_string().into_string().ok().context("our path is not UTF-8")
    };
    // The client may not have this variable, or may hide it from its servers.
    let moved = std::env::var_os("AGENT_BENCH_HOME").is_some();
    let flags = if moved {
        vec!["--ledger".to_owned(), text(std::path::absolute(ledger::default_path()?)?)?]
    } else {
        vec![]
    };
    Ok(OwnCommand { program: text(std::env::current_exe()?)?, flags })
}
