//! The MCP client: of a wrapped tool's server, of a user's, and of our own.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use reqwest::header::HeaderMap;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, Implementation,
    JsonObject, ProtocolVersion, SubscriptionFilter, Tool,
};
use rmcp::service::ClientInitializeError::{ConnectionClosed, TransportError};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, NotificationContext, RunningService};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransport, StreamableHttpClientTransportConfig,
};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use base::text::redact;
use net::{root_cause, service_client};
use sys::{Child, Command, stderr_summary};

/// How long a server may take to leave by itself. Our own uses it to finish its ledger.
const GRACE: Duration = Duration::from_secs(2);

/// A client before it is connected.
#[derive(Clone)]
pub struct Connector {
    /// What the client calls itself. Our own server picks its tokenizer by it.
    pub name: &'static str,
    /// The longest message that is taken.
    pub max_bytes: usize,
    /// Notified when the server says that its tools have changed.
    pub tools_changed: Arc<Notify>,
}

pub struct Client {
    peer: RunningService<RoleClient, Connector>,
    /// `None` for a server that we reach over HTTP.
    child: Option<Child>,
    /// Ends with the server, with the summary of its stderr.
    stderr: Option<JoinHandle<Option<String>>>,
}

impl Default for Connector {
    fn default() -> Self {
        Self { name: base::NAME, max_bytes: usize::MAX, tools_changed: Arc::default() }
    }
}

impl ClientHandler for Connector {
    fn get_info(&self) -> ClientConfig {
        let identity = Implementation::new(self.name, env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), identity)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }
}

impl Connector {
    /// Starts a stdio server, which errors call `server`.
    pub async fn start(self, server: &str, command: &Command) -> Result<Client> {
        let mut first_cause = None;
        for handshake in handshakes() {
            let (child, pipes) = command.spawn().await?;
            let stderr = tokio::spawn(stderr_summary(pipes.stderr));
            let transport = AsyncRwTransport::new(pipes.stdout, pipes.stdin)
                .with_max_line_length(self.max_bytes);
            let error = match self.clone().serve_with_lifecycle(transport, handshake).await {
                Ok(peer) => return Ok(Client::new(peer, Some(child), Some(stderr))),
                Err(error) => error,
            };
            child.kill().await;
            first_cause.get_or_insert(stderr.await?.unwrap_or(error.to_string()));
            if matches!(error, ConnectionClosed(_) | TransportError { .. }) {
                break;
            }
        }
        bail!("{server} did not start: {}", first_cause.unwrap_or_default())
    }

    /// Connects to a streamable HTTP server.
    pub async fn connect(self, server: &str, url: &url::Url, headers: HeaderMap) -> Result<Client> {
        let headers = headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .custom_headers(headers)
            .max_sse_event_size(self.max_bytes)
            .max_json_response_size(self.max_bytes);
        let mut first_cause = None;
        for handshake in handshakes() {
            let transport =
                StreamableHttpClientTransport::with_client(service_client(url)?, config.clone());
            match self.clone().serve_with_lifecycle(transport, handshake).await {
                Ok(peer) => return Ok(Client::new(peer, None, None)),
                Err(error) => first_cause.get_or_insert(redact(&root_cause(&error))),
            };
        }
        bail!("cannot reach {server}: {}", first_cause.unwrap_or_default())
    }
}

/// The ways to greet a server, in the order to try them. The older goes first, since a server that
/// lacks it says so at once, while one that lacks the newer may keep silent or crash.
fn handshakes() -> [ClientLifecycleMode; 2] {
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    [ClientLifecycleMode::Initialize, ClientLifecycleMode::Discover { preferred_versions }]
}

/// In the newer protocol, a server says that its tools have changed only to those who have asked.
async fn listen_for_changes(peer: Peer<RoleClient>, changed: Arc<Notify>) -> Result<()> {
    let mut news = peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await?;
    while news.next().await?.is_some() {
        peer.clear_response_cache().await;
        changed.notify_one();
    }
    Ok(())
}

impl Client {
    fn new(
        peer: RunningService<RoleClient, Connector>,
        child: Option<Child>,
        stderr: Option<JoinHandle<Option<String>>>,
    ) -> Self {
        if let Some(info) = peer.peer_info()
            && !info.protocol_version.has_initialize()
            && info.capabilities.tools.as_ref().is_some_and(|it| it.list_changed == Some(true))
        {
            let changed = peer.service().tools_changed.clone();
            tokio::spawn(listen_for_changes(peer.peer().clone(), changed));
        }
        Self { peer, child, stderr }
    }

    pub fn server_version(&self) -> Option<String> {
        Some(self.peer.peer_info()?.server_info.as_ref()?.version.clone())
    }

    pub fn is_alive(&self) -> bool {
        !self.peer.is_transport_closed()
    }

    pub async fn tools(&self) -> Result<Vec<Tool>, ServiceError> {
        self.peer.list_all_tools().await
    }

    /// `arguments` is an object. Dropping the future passes the cancellation on.
    pub async fn call(
        &self,
        tool: &str,
        arguments: impl Into<Value>,
    ) -> Result<CallToolResult, ServiceError> {
        self.call_as(None, tool, arguments.into()).await
    }

    /// With the model's id for the call, which our server writes to its ledger.
    pub async fn call_as(
        &self,
        id: Option<&str>,
        tool: &str,
        arguments: Value,
    ) -> Result<CallToolResult, ServiceError> {
        let mut request = CallToolRequestParams::new(tool.to_owned());
        request.arguments = serde_json::from_value(arguments).ok();
        request.meta = id.map(|id| JsonObject::from_iter([("callId".into(), id.into())]).into());
        self.peer.call_tool(request).await
    }

    /// As [`Self::shut_down`], and gives the summary of the server's stderr.
    pub async fn shut_down_with_stderr(mut self) -> Option<String> {
        let stderr = self.stderr.take();
        self.shut_down().await;
        stderr?.await.ok()?
    }

    /// Hangs up, and returns when the server and all that it started are gone.
    pub async fn shut_down(self) {
        let _ = self.peer.cancel().await;
        if let Some(mut child) = self.child {
            let _ = tokio::time::timeout(GRACE, child.wait()).await;
            child.kill().await;
        }
    }
}
