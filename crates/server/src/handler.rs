//! The protocol side of the server: who is calling, what goes into the ledger, what is sent back.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    InitializeRequestParams, InitializeResult, ListToolsResult, MetaObject, PaginatedRequestParams,
    ProtocolVersion, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::session_usage::{CALLER, Caller};
use super::toolbox::ToolAnswer;
use super::{META_KEY, PRINTED_KEY, Toolbox, VIEWPORT_KEY};
use crate::meter::Meter;
use crate::methods::CLIENT;
use crate::methods::Mode;
use crate::methods::browser::steps;
use base::address::for_ledger;
use base::files::Appender;
use base::ledger::{LedgerCall, LedgerLine, Metrics, Outcome, Purpose, millis};
use base::tokens::Tokenizer;
use sys::{alarm, memory};

#[derive(Clone)]
pub struct Server {
    toolbox: Arc<Toolbox>,
    ledger: Arc<Appender>,
    options: Options,
    pending: TaskTracker,
    /// Fires when the server cannot wait for its calls any longer.
    pub(super) closing: CancellationToken,
}

#[derive(Clone)]
pub struct Options {
    /// The user's choice, in place of the one that fits the client.
    pub tokenizer: Option<Tokenizer>,
    /// A socket that `run` listens on, to hold a reply back when a trial is at its limit.
    pub gate: Option<PathBuf>,
    /// Measure the peak memory of each call's tools.
    pub memory: bool,
}

impl Server {
    pub fn new(toolbox: Toolbox, ledger: Appender, options: Options) -> Self {
        let toolbox = Arc::new(toolbox);
        let listing = toolbox.clone();
        tokio::spawn(async move {
            loop {
                listing.setup.tools_changed.notified().await;
                listing.list().await;
            }
        });
        let (pending, closing) = Default::default();
        Self { toolbox, ledger: Arc::new(ledger), options, pending, closing }
    }

    /// The work that still owes the ledger a line.
    pub(super) fn pending(&self) -> TaskTracker {
        self.pending.clone()
    }

    fn meter(&self, context: &RequestContext<RoleServer>) -> Meter {
        Meter::for_client(context.client_info().map(|client| client.name))
            .with(self.options.tokenizer)
    }

    /// Makes a call, counts its reply and records it. The line is an error if it was not written.
    async fn metered(
        &self,
        request: CallToolRequestParams,
        id: &str,
        context: &RequestContext<RoleServer>,
    ) -> Result<(ToolAnswer, anyhow::Result<LedgerLine>), ErrorData> {
        let started = Instant::now();
        let unknown = |error: String| ErrorData::invalid_params(error, None);
        let route = self.toolbox.route(&request.name).await.map_err(unknown)?;
        let arguments = request.arguments.unwrap_or_default();
        let asked = arguments.get("url").and_then(Value::as_str).map(str::to_owned);
        let thread = context.meta.get("threadId").and_then(Value::as_str).map(str::to_owned);
        let cancelled = async {
            tokio::select! {
                () = context.ct.cancelled() => "cancelled by the client",
                () = self.closing.cancelled() => "the client closed its input, and the server ended",
            }
        };
        let timed = async {
            let call = self.toolbox.call(&route, arguments, cancelled);
            let call = CLIENT.scope(client_key(context), call);
            let answer = CALLER.scope(Caller { call: id.to_owned(), thread }, call).await;
            (answer, millis(started.elapsed()))
        };
        let watched = async {
            if self.options.memory { memory::watch(timed).await } else { (timed.await, None) }
        };
        let ((answer, ms), memory_mb) = route.processes().during(watched).await;

        let (served, reply) = (&answer.served, &answer.rest);
        let call = LedgerCall {
            id: id.to_owned(),
            tool: request.name.to_string(),
            url: reply.url.as_deref().or(asked.as_deref()).and_then(for_ledger),
            outcome: served.verdict.outcome,
            reason: served.verdict.reason.clone(),
            status: reply.status,
            ms,
            purpose: answer.purpose,
            part: served.part,
            images: None,
            metrics: Metrics {
                memory_mb: memory_mb.or(reply.metrics.memory_mb),
                ..reply.metrics.clone()
            },
        };
        let meter = self.meter(context).pricing_images_by(route.spec().images);
        let (ledger, is_cancelled) = (self.ledger.clone(), context.ct.is_cancelled());
        let is_our_own = route.spec().mode == Mode::Steps && request.name == steps::ASK;
        // Counting takes time, and another process may hold the ledger's lock.
        let record = move || {
            let images = Vec::from_iter(answer.rest.images.iter().map(|it| it.base64.as_str()));
            // The reply to a cancelled call is thrown away, so nothing of it reaches the model.
            let texts = if is_cancelled { vec![] } else { vec![answer.served.text.as_str()] };
            let line = meter.call(&route.spec().name, call, &texts, &images);
            let saved = if is_our_own { Ok(()) } else { ledger.append(&line) };
            (answer, saved.map(|()| line))
        };
        let bug = |_| {
            ErrorData::internal_error(alarm::raise("a bug in agent-bench ended the call"), None)
        };
        tokio::task::spawn_blocking(record).await.map_err(bug)
    }

    async fn pass_gate(&self, id: &str) -> std::io::Result<()> {
        let Some(gate) = &self.options.gate else { return Ok(()) };
        let mut socket = sys::connect_local(gate).await?;
        socket.write_all(format!("{id}\n").as_bytes()).await?;
        socket.read_to_end(&mut Vec::new()).await.map(drop)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities =
            ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        let identity = Implementation::new(base::NAME, env!("CARGO_PKG_VERSION"));
        ServerConfig::new(capabilities).with_server_info(identity)
    }

    /// All but the one version that obliges a server to take batches, which rmcp cannot.
    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        let known = ProtocolVersion::KNOWN_VERSIONS.iter().cloned();
        known.filter(|version| *version != ProtocolVersion::V_2025_03_26).collect()
    }

    /// A client of that version knows the one before, and may know none after.
    async fn initialize(
        &self,
        mut request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        if request.protocol_version == ProtocolVersion::V_2025_03_26 {
            request.protocol_version = ProtocolVersion::V_2024_11_05;
        }
        context.peer.set_peer_info(request.clone());
        self.negotiate_initialize(&request)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let listed = self.toolbox.list().await;
        // In a trial, a model must not be paid to find out that it has no tools.
        if let Some(failure) = self.options.gate.as_ref().and_then(|_| self.toolbox.broken()) {
            return Err(ErrorData::internal_error(failure.to_string(), None));
        }
        let tools = listed.iter().flat_map(|(_, tools)| tools.clone()).collect();
        let (meter, ledger) = (self.meter(&context), self.ledger.clone());
        // Loading the tokenizer takes longer than the reply should.
        self.pending.spawn_blocking(move || {
            for (method, tools) in listed {
                let definitions = tools.iter().map(|tool| {
                    (tool.name.as_ref(), tool.description.as_deref(), &*tool.input_schema)
                });
                if let Err(error) = ledger.append(&meter.definitions(&method, definitions)) {
                    tracing::warn!("{error:#}");
                }
            }
        });
        Ok(ListToolsResult::with_all_items(tools))
    }

    /// The metered path: the call is made, then recorded, and only then answered.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let owed = self.pending.token();
        let id = crate::meter::call_id(&context.meta).unwrap_or_else(|| context.id.to_string());
        let (answer, line) = self.metered(request, &id, &context).await?;
        let line = match line {
            Ok(line) => line,
            Err(error) => {
                let reason = alarm::raise(format!("the call cannot be recorded: {error:#}"));
                let text = format!("[error: {reason}; its reply is withheld]");
                return Ok(CallToolResult::error(vec![ContentBlock::text(text)]).into());
            }
        };
        drop(owed);
        if let Some(Err(error)) = context.ct.run_until_cancelled(self.pass_gate(&id)).await {
            tracing::debug!("the gate is gone: {error}");
        }
        Ok(result(answer, &line).into())
    }

    /// After `initialize`, a client is told of changes unasked.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut changes = self.toolbox.changes();
        tokio::spawn(async move {
            while changes.changed().await.is_ok()
                && context.peer.notify_tool_list_changed().await.is_ok()
            {}
        });
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    /// After `server/discover`, a client subscribes to changes.
    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = self.toolbox.changes();
        loop {
            tokio::select! {
                () = context.cancelled() => return Ok(()),
                Ok(()) = changes.changed() => drop(context.sink().notify_tool_list_changed().await),
            }
        }
    }
}

/// What tells one client over HTTP from another: its session. The newer protocol has none, and
/// there we have only the client's name and the thread that Codex names. On stdio there is one.
fn client_key(context: &RequestContext<RoleServer>) -> String {
    let Some(request) = context.extensions.get::<axum::http::request::Parts>() else {
        return String::new();
    };
    match request.headers.get("mcp-session-id") {
        Some(session) => format!("{session:?}"),
        None => {
            let name = context.client_info().map(|client| (client.name, client.version));
            format!("{name:?} {:?}", context.meta.get("threadId"))
        }
    }
}

/// The reply as MCP has it. Its `_meta`, which clients keep from the model, is for our benchmarks.
fn result(ToolAnswer { served, purpose, rest }: ToolAnswer, line: &LedgerLine) -> CallToolResult {
    // A further part of a blocked page is still blocked, but fetching it has not failed.
    let is_further_part = purpose == Purpose::Paging && served.part.is_some();
    let failed = served.verdict.outcome != Outcome::Ok && !is_further_part;
    // The Messages API rejects an empty text block.
    let has_text = rest.images.is_empty() || !served.text.is_empty();
    let images =
        rest.images.into_iter().map(|image| ContentBlock::image(image.base64, image.mime_type));
    let content =
        has_text.then(|| ContentBlock::text(served.text)).into_iter().chain(images).collect();
    let mut result =
        if failed { CallToolResult::error(content) } else { CallToolResult::success(content) };
    let meta = [
        (META_KEY, json!(line)),
        (VIEWPORT_KEY, json!(rest.viewport_text)),
        (PRINTED_KEY, json!(rest.printed)),
    ];
    let meta = meta.into_iter().filter(|(_, value)| !value.is_null());
    result.meta = Some(MetaObject(meta.map(|(key, value)| (key.to_owned(), value)).collect()));
    result
}
