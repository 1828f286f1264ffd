//! `wrap`: metering any stdio MCP server.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Exit, choice};
use base::ledger;
use base::tokens::Tokenizer;
use server::wrap::{Recorder, relay};
use sys::Command;

/// Proxy another stdio MCP server unchanged, and record each call's tokens
#[derive(clap::Args)]
#[command(after_help = "Example:\n  agent-bench wrap --name playwright -- npx @playwright/mcp")]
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
    /// The server's command
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub(super) async fn run(args: Args) -> Result<Exit> {
    // The tokenizer loads while the server starts.
    std::thread::spawn(|| Tokenizer::O200k.count("warm"));
    let ledger = ledger::open(args.ledger.as_deref());
    let ledger = ledger
        .inspect_err(|error| tracing::warn!("calls are relayed but not recorded: {error:#}"))
        .ok();
    let program =
        Path::new(&args.command[0]).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let status = relay(
        &Command::new(args.command),
        Recorder::new(ledger, args.tokenizer, args.name, program),
    )
    .await?;
    Ok(Exit::Passed(sys::exit_code(status)))
}
