//! Our own server as a child process, and an MCP client of it.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, Tool};
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceExt};

use crate::process::{Child, Command, stderr_summary};

/// How long a server may take to finish its ledger.
const GRACE: Duration = Duration::from_secs(2);

pub(crate) struct Client {
    pub tools: Vec<Tool>,
    pub peer: RunningService<RoleClient, ClientConfig>,
    server: Child,
}

impl Client {
    /// The server picks its tokenizer by the client's `name`, unless the command names one.
    pub(crate) async fn start(name: &str, server: &Command) -> Result<Self> {
        let (server, pipes) = server.spawn().await?;
        let stderr = tokio::spawn(stderr_summary(pipes.stderr));
        let identity = Implementation::new(name, env!("CARGO_PKG_VERSION"));
        let config = ClientConfig::new(ClientCapabilities::default(), identity);
        let peer = match config.serve((pipes.stdout, pipes.stdin)).await {
            Ok(peer) => peer,
            Err(error) => {
                server.kill().await;
                bail!("the server did not start: {}", stderr.await?.unwrap_or(error.to_string()));
            }
        };
        let tools = peer.list_all_tools().await.context("the server did not list its tools")?;
        Ok(Self { tools, peer, server })
    }

    /// Hangs up, and waits until the server has finished its ledger.
    pub(crate) async fn leave(mut self) {
        let _ = self.peer.cancel().await;
        let _ = tokio::time::timeout(GRACE, self.server.wait()).await;
        self.server.kill().await;
    }
}
