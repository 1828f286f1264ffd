//! The ways of reading the web. A new method is one file, one line in the [`Registry`] and one skill.

mod admin_api;
mod agent_browser;
pub mod browser;
pub mod browser_use;
mod chrome_devtools_mcp;
mod client_tools;
mod clients;
mod computer_use;
mod convert;
mod converters;
mod curl;
pub mod custom;
mod fetch;
mod firecrawl;
mod hosted;
mod jina;
mod lightpanda;
mod lynx;
mod mcp_fetch;
mod needs;
pub mod oc;
mod playwright;
mod playwright_cli;
mod playwright_mcp;
mod playwright_vision;
mod python;
mod raw_fetch;
mod reader;
mod registry;
mod rendered_html;
mod reply;
mod second_look;
mod spec;
mod tools;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool};
use tokio::sync::Notify;

use crate::mcp::Connector;
use net::{Gateway, Policy, Proxy};
use sys::{Command, alarm};

pub use client_tools::{ClientTool, ShellTool, UnsandboxedProgram};
pub(crate) use clients::{CLIENT, PerClient};
pub use fetch::{get, is_block_page};
pub use needs::Need;
pub use reader::pdf::intercept as intercept_pdf;
pub use reader::ranker;
pub use registry::{DEFAULT_METHOD, Registry};
pub use reply::{Failure, Image, Reply};
pub use spec::{CallsFor, Mode, ReadOn, Route, Spec, Work};
pub(crate) use spec::{ToolUse, own_tool};
pub(crate) use tools::{Nothing, Open, arguments, define};

pub const DEFAULT_MAX_BYTES: usize = 20_000_000;
pub const DEFAULT_MAX_MEMORY_MB: u64 = 2048;

/// A method at work. The server adds the deadline, the paging and the metering.
#[async_trait]
pub trait Method: Send + Sync {
    async fn tools(&self) -> Result<Vec<Tool>, Failure>;

    /// Must be safe to drop at any point: that is how a call is cancelled or timed out.
    async fn call(&self, tool: &str, arguments: JsonObject) -> Result<Reply, Failure>;
}

/// What a method is started with.
#[derive(Clone)]
pub struct Setup {
    pub policy: Arc<Policy>,
    pub gateway: Arc<Gateway>,
    /// The most that a call may download, or a tool print.
    pub max_bytes: usize,
    /// The most that the memory of the tools may grow during a call.
    pub max_memory_mb: u64,
    pub deadline: Duration,
    /// Leave a tool its own time limits, and do not fit them to the deadline.
    pub own_timeouts: bool,
    /// Offer tools that run arbitrary code or touch files.
    pub unsafe_tools: bool,
    /// Let the reader render in Chromium a page that needs scripts.
    pub render: bool,
    /// Ask a hosted service to fetch each page anew.
    pub no_cache: bool,
    /// The back office that `admin-api` works on.
    pub admin_url: Option<url::Url>,
    /// To be notified when the method's tools have changed.
    pub tools_changed: Arc<Notify>,
}

impl Setup {
    pub fn new(policy: Policy, gateway: Arc<Gateway>) -> Self {
        let deadline = Duration::from_secs(60);
        Self {
            policy: Arc::new(policy),
            gateway,
            max_bytes: DEFAULT_MAX_BYTES,
            max_memory_mb: DEFAULT_MAX_MEMORY_MB,
            deadline,
            own_timeouts: false,
            unsafe_tools: false,
            render: true,
            no_cache: false,
            admin_url: None,
            tools_changed: Arc::default(),
        }
    }

    /// Starts a proxy that lets `cap` bytes through in one call.
    pub async fn proxy(&self, cap: usize) -> std::io::Result<Proxy> {
        let started = Proxy::start(self.policy.clone(), self.gateway.clone(), cap).await;
        started.inspect_err(|error| _ = alarm::raise(format!("the proxy cannot start: {error}")))
    }

    /// Makes a program trust the proxy, where that opens HTTPS.
    fn trusting(&self, command: Command) -> Command {
        self.gateway.trusted_by(command, &self.policy)
    }

    /// For a tool that is an MCP server itself.
    pub(crate) fn connector(&self) -> Connector {
        let (max_bytes, tools_changed) = (self.max_bytes, self.tools_changed.clone());
        Connector { max_bytes, tools_changed, ..Connector::default() }
    }
}
