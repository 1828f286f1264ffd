//! `calls`: a gate for any MCP server.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::remote::RemoteFlags;
use super::{Exit, Printing, absolute, benchmark, choice, time_limit, token_count};
use crate::bench::calls::task::{self, CallTask};
use crate::bench::calls::{Calls, WrappedServer};
use crate::bench::{Destination, Request};
use base::text::{Named, Secrets, plural, redact_command};
use base::tokens::Tokenizer;
use net::Gateway;
use results::Results;
use results::calls::{CallsSettings, MeasuredCall, SERVER};
use server::methods::{Mode, Registry, Spec};

/// Count the tokens in any MCP server's tool definitions and replies
#[derive(clap::Args)]
#[command(after_help = include_str!("help/calls.txt"))]
pub(super) struct Args {
    /// JSON file of the calls to make, in order [default: none; measure only the tool definitions]
    #[arg(long, value_name = "FILE", value_parser = absolute)]
    tasks: Option<PathBuf>,
    /// Exit 4 if any call returns more than this many tokens
    #[arg(long, value_name = "TOKENS", value_parser = token_count)]
    budget: Option<u64>,
    /// The results folder [default: a new one under results/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Tokenizer to count with
    #[arg(long, value_name = "NAME", default_value = "o200k", value_parser = choice::<Tokenizer>())]
    tokenizer: Tokenizer,
    /// Time limit for the server's startup, and for each call
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = time_limit)]
    timeout: Duration,
    #[command(flatten)]
    printing: Printing,
    #[command(flatten)]
    remote: RemoteFlags,
    /// The server's command, after --
    #[arg(required_unless_present = "url", last = true)]
    command: Vec<OsString>,
}

pub(super) async fn run(args: Args) -> Result<Exit> {
    let tasks = args.tasks.as_deref().map(task::load).transpose()?.unwrap_or_default();
    let destination = Destination::open(Request { out: args.out, ..Request::default() }, "calls")?;
    destination.refuse_earlier_run()?;
    let remote = args.remote.words();
    let mut server = WrappedServer::new(&remote, &args.command, args.tokenizer, args.timeout)?;
    let (server_version, definitions) = server.describe().await?;
    let (file, tokenizer, budget) = (args.tasks, args.tokenizer, args.budget);
    let settings = CallsSettings { file, tokenizer, budget, server_version, definitions };

    let command = args.command.iter().map(|word| word.display().to_string());
    let words = Vec::from_iter(command.chain(remote.iter().cloned()));
    let quoted = |word: String| if word.contains(' ') { format!("'{word}'") } else { word };
    let invocation = redact_command(&words).into_iter().map(quoted).join(" ");
    // The server is sent the values of the variables, and may repeat them.
    let sent = [words, remote.iter().flat_map(|word| sys::expand(word)).collect()].concat();
    let secrets = Secrets::of(&Vec::from_iter(tasks.iter().map(|task| &task.arguments)), &sent)?;
    let method = Spec { invocation, secrets, ..Spec::not_served(SERVER, Mode::Serve) };
    let records = tasks.iter().map(CallTask::record).collect::<Result<_>>()?;
    let gateway = Gateway::default();
    let manifest = destination.manifest(settings.clone(), &[&method], records, &gateway).await?;
    let plan = destination.claim(manifest)?;
    let (calls, registry) = (Calls::new(&settings, &tasks, server), Registry::built_in());
    let output = benchmark::Output { progress_line, printing: args.printing };
    let methods = [&method];
    let exit = benchmark::execute(&calls, &plan, &methods, &registry, gateway.into(), output);
    let exit @ Exit::Done = exit.await? else { return Ok(Exit::Interrupted) };

    let rows = Results::<CallsSettings>::read(&plan.folder)?.rows;
    if rows.iter().any(|call| call.is_over(budget)) {
        return Ok(Exit::Regressed);
    }
    ensure!(
        budget.is_none() || !tasks.is_empty(),
        "--budget limits replies, but there are no calls; list some with --tasks, or use \
         `compare` to check the size of the tool definitions"
    );
    let failed = rows.iter().filter(|call| call.has_failed()).count();
    ensure!(failed == 0, "{failed} of {} failed", plural(rows.len(), "call"));
    Ok(exit)
}

fn progress_line(row: &MeasuredCall) -> Option<String> {
    let tokens = row.tokens.map_or("no reply".into(), |tokens| plural(tokens as usize, "token"));
    Some(format!("{}: {}, {tokens}", row.task, row.outcome.name()))
}
