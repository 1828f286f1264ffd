//! Any MCP server, reached through `wrap` so that its calls are metered as a client's are.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::future::OptionFuture;
use itertools::Itertools;
use rmcp::ServiceError;
use rmcp::model::CallToolResult;
use serde_json::{Map, Value};
use tempfile::TempDir;
use tokio::time::timeout;

use base::ledger::{LedgerEntry, LedgerLine};
use base::text::Named;
use base::tokens::Tokenizer;
use results::calls::SERVER;
use server::mcp::{Client, Connector};
use sys::{Command, scratch};

pub(crate) struct WrappedServer {
    command: Command,
    /// For the start, and for each call.
    time_limit: Duration,
    /// `None` after the server has ended or hung. The next call starts it again.
    client: Option<Client>,
    /// Holds the ledger that `wrap` writes.
    folder: TempDir,
}

/// The text of a reply, or why none came.
pub(super) type Answer = Result<String, String>;

impl WrappedServer {
    /// The server is given by `wrap`'s flags for a `remote` one, or else by its `command`.
    pub(crate) fn new(
        remote: &[String],
        command: &[OsString],
        tokenizer: Tokenizer,
        time_limit: Duration,
    ) -> Result<Self> {
        let folder = scratch::folder()?;
        let command = Command::new([std::env::current_exe()?])
            .args(["wrap", "--name", SERVER, "--tokenizer", tokenizer.name(), "--ledger"])
            .arg(ledger(&folder))
            .args(remote)
            .arg("--")
            .args(command);
        Ok(Self { command, time_limit, client: None, folder })
    }

    /// Starts the server. Gives its version, and the tokens of each tool's definition.
    pub(crate) async fn describe(&mut self) -> Result<(Option<String>, BTreeMap<String, u64>)> {
        let limit = self.time_limit;
        let client = self.client().await?;
        let listed = timeout(limit, client.tools()).await.map_err(|_| anyhow!(silence(limit)));
        listed.and_then(|tools| Ok(tools?)).context("the server did not list its tools")?;
        let version = client.server_version();
        let mut definitions = BTreeMap::new();
        for line in self.take_ledger()? {
            if let LedgerEntry::Definitions { tools } = line.entry {
                definitions.extend(tools);
            }
        }
        Ok((version, definitions))
    }

    /// Makes a call, and gives its line in the ledger.
    pub(super) async fn call(
        &mut self,
        tool: &str,
        arguments: &Map<String, Value>,
    ) -> Result<(Option<LedgerLine>, Answer)> {
        let limit = self.time_limit;
        let reply = timeout(limit, self.client().await?.call(tool, arguments.clone())).await;
        let answer = match reply {
            Ok(Ok(result)) => Ok(text_of(&result)),
            Ok(Err(ServiceError::McpError(error))) => Ok(error.message.into_owned()),
            Ok(Err(ServiceError::TransportClosed | ServiceError::TransportSend(_))) => {
                let stderr =
                    OptionFuture::from(self.client.take().map(Client::shut_down_with_stderr));
                let cause = stderr.await.flatten().map(|said| format!(": {said}"));
                Err(format!("the server ended without an answer{}", cause.unwrap_or_default()))
            }
            Ok(Err(error)) => Err(format!("the reply cannot be read: {error}")),
            Err(_) => Err(silence(limit)),
        };
        if answer.is_err() {
            self.shut_down().await;
        }
        Ok((self.take_ledger()?.into_iter().rfind(|line| line.call().is_some()), answer))
    }

    pub(super) async fn shut_down(&mut self) {
        if let Some(client) = self.client.take() {
            client.shut_down().await;
        }
    }

    async fn client(&mut self) -> Result<&Client> {
        let client = match self.client.take().filter(Client::is_alive) {
            Some(client) => client,
            None => {
                let starting = Connector::default().start("the server", &self.command);
                let late = |_| anyhow!("the server did not start: {}", silence(self.time_limit));
                timeout(self.time_limit, starting).await.map_err(late)??
            }
        };
        Ok(self.client.insert(client))
    }

    /// The lines since the last look. `wrap` writes a call's line before it passes the reply on.
    fn take_ledger(&self) -> Result<Vec<LedgerLine>> {
        let lines = base::files::read_lines(&ledger(&self.folder))?;
        std::fs::write(ledger(&self.folder), "")?;
        Ok(lines)
    }
}

fn ledger(folder: &TempDir) -> PathBuf {
    folder.path().join("ledger.jsonl")
}

fn silence(limit: Duration) -> String {
    format!("no answer within {} s; --timeout allows more", limit.as_secs_f64())
}

/// As a model would get it: both clients put a structured result in place of the text.
fn text_of(result: &CallToolResult) -> String {
    match &result.structured_content {
        Some(json) if result.is_error != Some(true) => json.to_string(),
        _ => {
            let blocks = result.content.iter().flat_map(serde_json::to_value);
            blocks.map(|block| server::wrap::block_text(&block).to_owned()).join("\n")
        }
    }
}
