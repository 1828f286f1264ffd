//! `wrap`: metering any MCP server.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::remote::RemoteFlags;
use super::{Exit, choice};
use base::ledger;
use base::tokens::Tokenizer;
use server::wrap::{Endpoint, Recorder, relay, relay_to};
use sys::Command;

/// Proxy another MCP server unchanged, and record each call's tokens
#[derive(clap::Args)]
#[command(after_help = include_str!("help/wrap.txt"))]
pub(super) struct Args {
    /// The server's name in the ledger [default: the name that the server reports]
    #[arg(long)]
    name: Option<String>,
    /// Where calls are recorded [default: ~/.agent-bench/ledger.jsonl]
    #[arg(long, value_name = "FILE")]
    ledger: Option<PathBuf>,
    /// Tokenizer to count with [default: chosen to match the MCP client]
    #[arg(long, value_parser = choice::<Tokenizer>())]
    tokenizer: Option<Tokenizer>,
    #[command(flatten)]
    remote: RemoteFlags,
    /// The server's command
    #[arg(required_unless_present = "url", trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub(super) async fn run(args: Args) -> Result<Exit> {
    // The tokenizer loads while the server starts.
    std::thread::spawn(|| Tokenizer::O200k.count("warm"));
    let ledger = ledger::open(args.ledger.as_deref());
    let ledger = ledger
        .inspect_err(|error| tracing::warn!("calls are relayed but not recorded: {error:#}"))
        .ok();
    let recorder = |name: &str| Recorder::new(ledger, args.tokenizer, args.name, name.to_owned());
    if let Some(url) = &args.remote.url {
        let endpoint = Endpoint::new(url, &args.remote.headers)?;
        let recorder = recorder(endpoint.host());
        return relay_to(endpoint, recorder).await.map(|()| Exit::Done);
    }
    let recorder =
        recorder(&Path::new(&args.command[0]).file_name().unwrap_or_default().to_string_lossy());
    let status = relay(&Command::new(args.command), recorder).await?;
    Ok(Exit::Passed(sys::exit_code(status)))
}
