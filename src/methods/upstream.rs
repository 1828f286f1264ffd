//! Another MCP server: our child, or one at an address.

use std::sync::Arc;

use reqwest::header::HeaderMap;
use rmcp::model::{CallToolRequestParams, CallToolResult, JsonObject, Tool};
use rmcp::service::{NotificationContext, RunningService};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransport, StreamableHttpClientTransportConfig,
};
use rmcp::{ClientHandler, RoleClient, ServiceError, ServiceExt};
use tokio::sync::Notify;

use super::{Failure, Setup};
use crate::process::{Child, Command, stderr_summary};

pub(crate) struct Upstream {
    client: RunningService<RoleClient, Listener>,
    /// `None` for a server that we reach over HTTP.
    pub child: Option<Child>,
}

struct Listener(Arc<Notify>);

impl ClientHandler for Listener {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.notify_one();
    }
}

impl Upstream {
    pub(crate) async fn start(
        name: &str,
        command: &Command,
        setup: &Setup,
    ) -> Result<Self, Failure> {
        let (child, pipes) = command.spawn().await?;
        let stderr = tokio::spawn(stderr_summary(pipes.stderr));
        let transport =
            AsyncRwTransport::new(pipes.stdout, pipes.stdin).with_max_line_length(setup.max_bytes);
        match Listener(setup.tools_changed.clone()).serve(transport).await {
            Ok(client) => Ok(Self { client, child: Some(child) }),
            Err(error) => {
                child.kill().await;
                let cause = stderr.await.ok().flatten().unwrap_or_else(|| error.to_string());
                Err(Failure::error(format!("{name} did not start: {cause}")))
            }
        }
    }

    pub(super) async fn connect(
        name: &str,
        url: &url::Url,
        headers: HeaderMap,
        setup: &Setup,
    ) -> Result<Self, Failure> {
        let headers = headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .custom_headers(headers)
            .max_sse_event_size(setup.max_bytes)
            .max_json_response_size(setup.max_bytes);
        let transport =
            StreamableHttpClientTransport::with_client(crate::net::service_client(url)?, config);
        let client = Listener(setup.tools_changed.clone()).serve(transport).await;
        let unreachable = |error| {
            Failure::error(crate::net::address::redact(&format!(
                "cannot reach {name}: {}",
                crate::net::root_cause(&error)
            )))
        };
        Ok(Self { client: client.map_err(unreachable)?, child: None })
    }

    pub(super) fn version(&self) -> Option<String> {
        Some(self.client.peer_info()?.server_info.as_ref()?.version.clone())
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.client.is_transport_closed()
    }

    pub(super) async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        self.client.list_all_tools().await.map_err(failure)
    }

    /// Dropping the future passes the cancellation on.
    pub(crate) async fn call(
        &self,
        tool: &str,
        arguments: JsonObject,
    ) -> Result<CallToolResult, Failure> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        self.client.call_tool(request).await.map_err(failure)
    }
}

fn failure(error: ServiceError) -> Failure {
    match error {
        ServiceError::TransportClosed | ServiceError::TransportSend(_) => {
            Failure::error("the tool's server stopped; the next call starts a new one")
        }
        other => Failure::error(other),
    }
}
