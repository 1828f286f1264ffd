//! A user's MCP server. Its tools are offered as they are, but for the one that opens a page.

use std::sync::Arc;

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool};
use serde_json::Value;
use tokio::sync::Mutex;

use super::entry::Custom;
use crate::mcp::Client;
use crate::meter::Verdict;
use crate::methods::browser::{content, proxy_error_for};
use crate::methods::{Failure, Method, Reply, Setup, hosted};
use base::address;
use base::ledger::Outcome;
use net::{Policy, Proxy};
use sys::expand;

pub(super) struct CustomServer {
    custom: Arc<Custom>,
    setup: Setup,
    session: Mutex<Option<ServerSession>>,
}

struct ServerSession {
    upstream: Client,
    /// The server's own name for the tool that opens a page.
    open: String,
    proxy: Proxy,
}

#[async_trait]
impl Method for CustomServer {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        let mut session = self.session.lock().await;
        let session = self.running(&mut session).await?;
        let mut tools = session.upstream.tools().await?;
        for tool in &mut tools {
            // We pass on content alone, so there is no structured result to describe.
            tool.output_schema = None;
            if tool.name == session.open {
                tool.name = self.custom.open_tool().into();
            }
        }
        Ok(tools)
    }

    async fn call(&self, tool: &str, mut arguments: JsonObject) -> Result<Reply, Failure> {
        let mut asked = None;
        if let Some(Value::String(typed)) = arguments.get_mut("url") {
            let url = address::parse(typed)?;
            match &self.custom.service {
                Some(service) => {
                    let service = address::parse(&expand(service)?)?;
                    hosted::may_tell(&self.custom.name, &service, &self.setup, &url)?
                }
                None => self.setup.gateway.admit(&url, &self.setup.policy).await?,
            }
            *typed = url.to_string();
            asked = Some(url);
        }
        let mut session = self.session.lock().await;
        let ServerSession { upstream, open, proxy } = self.running(&mut session).await?;
        let opens = tool == self.custom.open_tool();
        proxy.take_traffic();
        let mut result = upstream.call(if opens { open } else { tool }, arguments).await?;
        if opens
            && result.is_error != Some(true)
            && let Some(then) = &self.custom.entry.then
        {
            let more = upstream.call(then, JsonObject::new()).await?;
            result.content.extend(more.content);
            result.is_error = more.is_error;
        }
        let mut traffic = proxy.take_traffic();
        let (failed, structured) =
            (result.is_error == Some(true), result.structured_content.take());
        let mut reply = content(result);
        if reply.text.is_empty()
            && let Some(structured) = structured
        {
            reply.text = structured.to_string();
        }
        traffic.excuse_side_misses(asked.as_ref(), &reply.text);
        let error = asked.and_then(|url| proxy_error_for(url.as_str(), &traffic.failures));
        if let Some(error) = error.or(traffic.missed_page()) {
            return Err(error.into());
        }
        let mut reply = reply.with_traffic(&traffic);
        reply.is_page = opens && (reply.images.is_empty() || !reply.text.is_empty());
        reply.status = if opens { traffic.status } else { None };
        reply.metrics.wire_bytes.take_if(|bytes| *bytes == 0);
        if failed && reply.status.is_none_or(|status| status < 400) {
            reply.verdict = Some(Verdict::new(Outcome::Error, "the tool reported an error"));
        }
        Ok(reply)
    }
}

pub(crate) async fn server_version(custom: &Arc<Custom>) -> Result<Option<String>, Failure> {
    let setup = Setup::new(Policy::default(), Arc::default());
    let (deadline, server, mut session) =
        (setup.deadline, CustomServer::new(custom.clone(), setup), None);
    let session = tokio::time::timeout(deadline, server.running(&mut session)).await;
    let silent = |_| Failure::error(format!("{} did not answer", custom.name));
    Ok(session.map_err(silent)??.upstream.server_version())
}

impl CustomServer {
    pub(super) fn new(custom: Arc<Custom>, setup: Setup) -> Self {
        Self { custom, setup, session: Mutex::default() }
    }

    async fn running<'a>(
        &self,
        session: &'a mut Option<ServerSession>,
    ) -> Result<&'a mut ServerSession, Failure> {
        if let Some(alive) = session.take().filter(|session| session.upstream.is_alive()) {
            return Ok(session.insert(alive));
        }
        let custom = &self.custom;
        let proxy = self.setup.proxy(self.setup.max_bytes).await?;
        let (name, connector) = (&custom.name, self.setup.connector());
        let upstream = match custom.service.as_deref().map(expand).transpose()? {
            Some(url) => connector.connect(name, &address::parse(&url)?, custom.headers()?).await?,
            None => {
                let command = self.setup.trusting(custom.command("", Some(&proxy.url()))?);
                connector.start(name, &command).await?
            }
        };
        let tools = upstream.tools().await?;
        let names = || tools.iter().map(|tool| tool.name.as_ref());
        let mut configured = custom.entry.open.iter().chain(&custom.entry.then);
        if let Some(name) = configured.find(|name| !names().any(|known| known == *name)) {
            return Err(Failure::error(base::config::unknown("tool", name, names())));
        }
        let takes_url = |tool: &&Tool| {
            tool.input_schema.get("properties").is_some_and(|it| it.get("url").is_some())
        };
        let first = || Some(tools.iter().find(takes_url)?.name.to_string());
        let open = custom.entry.open.clone().or_else(first);
        let open =
            open.ok_or_else(|| Failure::error(format!("no tool of {} takes `url`", custom.name)))?;
        Ok(session.insert(ServerSession { upstream, open, proxy }))
    }
}
