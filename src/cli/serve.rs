//! `serve`: the MCP server.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::gateway::{self, GatewayFlags};
use super::{Exit, Methods, choice, print, time_limit};
use base::tokens::Tokenizer;
use base::{address, ledger};
use net::{AllowedHost, Gateway, Policy};
use server::mcp::paging;
use server::methods::{self, DEFAULT_MAX_BYTES, Mode, Registry, Setup};
use server::{self, Options, Server, Toolbox};

/// Serve methods as MCP tools on stdio or HTTP, and record each call's tokens
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  agent-bench serve --method lynx,playwright-mcp --allow-host localhost:3000"
)]
pub(super) struct Args {
    #[command(flatten)]
    methods: Methods,
    /// Serve streamable HTTP and print its URL; on loopback unless an address is given. With
    /// logins, or on another address, the URL holds a token that clients must send
    #[arg(long, value_name = "[ADDRESS:]PORT", num_args = 0..=1, default_missing_value = "0", value_parser = listening_address)]
    http: Option<SocketAddr>,
    /// Let tools reach this private or loopback host
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',')]
    allow_host: Vec<AllowedHost>,
    /// Block every host, even a public one, that is not allowed with --allow-host
    #[arg(long)]
    allowed_only: bool,
    /// Where calls are recorded [default: ~/.agent-bench/ledger.jsonl]
    #[arg(long, value_name = "FILE")]
    ledger: Option<PathBuf>,
    /// Tokenizer to count with [default: claude for Claude Code, else o200k]
    #[arg(long, value_name = "NAME", value_parser = choice::<Tokenizer>())]
    tokenizer: Option<Tokenizer>,
    /// Time limit per call [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = time_limit)]
    call_timeout: Option<Duration>,
    /// Maximum size of one call's download, or of one tool's output
    #[arg(long, value_name = "BYTES", default_value_t = DEFAULT_MAX_BYTES)]
    max_bytes: usize,
    /// Maximum memory growth of a tool's processes during one call
    #[arg(long, value_name = "MB", default_value_t = methods::DEFAULT_MAX_MEMORY_MB)]
    max_memory: u64,
    /// Split long output into parts of this size
    #[arg(long, value_name = "BYTES", default_value_t = paging::DEFAULT_PART_BYTES as u32, value_parser = clap::value_parser!(u32).range(1000..))]
    part_bytes: u32,
    /// Do not let the reader use Chromium for pages that need JavaScript
    #[arg(long)]
    no_render: bool,
    /// Make Jina and Firecrawl bypass their caches
    #[arg(long)]
    no_cache: bool,
    /// Also offer the browser tools that run arbitrary code or touch files
    #[arg(long)]
    unsafe_tools: bool,
    /// Also offer a tool that tells the agent what its session has cost so far
    #[arg(long)]
    usage_tool: bool,
    /// Record the peak memory of each call's tools
    #[arg(long)]
    memory: bool,
    /// The /admin/ URL of `agent-bench site`, for the admin-api method; also allows its host
    #[arg(long, value_name = "URL", value_parser = address::parse)]
    admin_url: Option<url::Url>,
    #[command(flatten)]
    gateway_flags: GatewayFlags,
    /// For a benchmark: its recording and its logins, in place of those flags and the settings.
    #[arg(long, hide = true)]
    gateway: Option<PathBuf>,
    /// For a benchmark: a site that it serves itself, and that is not replayed.
    #[arg(long, hide = true)]
    own_site: Vec<AllowedHost>,
    /// For a benchmark: the file by which it learns of a failure of the server itself.
    #[arg(long, hide = true)]
    alarm: Option<PathBuf>,
    /// For `run`: the socket that holds a reply back when a trial is at its limit.
    #[arg(long, hide = true)]
    gate: Option<PathBuf>,
    /// For `steps`: the methods are those that take a scenario's steps.
    #[arg(long, hide = true)]
    steps: bool,
}

pub(super) async fn run(mut args: Args, registry: &Registry) -> Result<Exit> {
    args.alarm.take().into_iter().for_each(sys::alarm::connect);
    args.allow_host.extend(args.admin_url.as_ref().and_then(AllowedHost::of));
    let mut specs = if args.steps {
        registry.select(Mode::Steps, &args.methods.names)?
    } else {
        args.methods.to_serve(registry)?
    };
    let session_usage = server::session_usage::spec(super::usage::running_figures);
    specs.extend(args.usage_tool.then_some(&session_usage));
    super::warn_if_missing(&specs);
    let gateway = match &args.gateway {
        Some(file) => Arc::new(Gateway::take_over(file, methods::is_block_page)?),
        None => gateway::open(args.gateway_flags.options(registry)?)?,
    };
    let policy = Policy {
        allowed: args.allow_host,
        allowed_only: args.allowed_only,
        own_sites: args.own_site,
        ..Policy::default()
    };
    let has_logins = gateway.has_logins();
    let usual = Setup::new(policy, gateway);
    let deadline = args.call_timeout.unwrap_or(usual.deadline);
    let setup = Setup {
        max_bytes: args.max_bytes,
        max_memory_mb: args.max_memory,
        deadline,
        unsafe_tools: args.unsafe_tools,
        render: !args.no_render,
        no_cache: args.no_cache,
        admin_url: args.admin_url,
        ..usual
    };
    let ledger = ledger::open(args.ledger.as_deref())?;
    let options = Options { tokenizer: args.tokenizer, gate: args.gate, memory: args.memory };
    let server =
        Server::new(Toolbox::new(&specs, setup, args.part_bytes as usize), ledger, options);
    match args.http {
        Some(address) => {
            server::http::serve(server, address, has_logins, |url| print(&(url + "\n"))).await?
        }
        None => server::serve(server).await?,
    }
    Ok(Exit::Done)
}

fn listening_address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback =
        || Some((Ipv4Addr::LOCALHOST, text.trim_start_matches("localhost:").parse().ok()?).into());
    text.parse()
        .ok()
        .or_else(on_loopback)
        .ok_or("expected a port, or an address such as 127.0.0.1:8931")
}
