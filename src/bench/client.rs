//! A client of our own server. Through it every benchmark takes the path that an agent takes.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use serde_json::{Value, json};

use super::trials::replies;
use base::ledger::{LedgerCall, LedgerEntry, LedgerLine, Outcome};
use base::tokens::Tokenizer;
use server::mcp::{Client, Connector, paging};
use server::meter::Meter;
use server::methods::browser::{Printed, steps};
use server::methods::{Mode, Spec};
use server::{META_KEY, PRINTED_KEY, VIEWPORT_KEY};
use sys::Command;

pub(super) struct MeteredClient {
    pub spec: Spec,
    client: Client,
    tools: Vec<rmcp::model::Tool>,
    /// The folder that each reply is saved in, and how many are there.
    replies: Option<(PathBuf, AtomicUsize)>,
}

/// Our own server gave no reply to a call of this tool, which says nothing of the tool.
#[derive(Debug, derive_more::Display)]
#[display("agent-bench's server failed in {_0}")]
pub(super) struct ServerFailed(String);

/// A page, as far as it has been read.
pub(super) struct MeteredReply {
    pub text: String,
    /// The ledger's record of the call that opened it.
    pub call: Box<LedgerCall>,
    /// How many calls the text came in.
    pub calls: usize,
    /// A screenshot in base64, and the text that it shows.
    pub image: Option<String>,
    pub viewport_text: Option<String>,
    /// The parts of the output, for a scenario's step.
    pub printed: Option<Printed>,
    cursor: Option<String>,
    /// Where in `text` the method's latest view starts.
    view_start: usize,
}

impl MeteredClient {
    pub(super) async fn start(spec: &Spec, server: &Command) -> Result<Self> {
        let client = Connector::default().start("the server", server).await?;
        // Listing puts definitions in the ledger, and those of `steps` are none that an agent gets.
        let tools = if spec.mode == Mode::Steps { Vec::new() } else { client.tools().await? };
        Ok(Self { spec: spec.clone(), tools, client, replies: None })
    }

    pub(super) fn keeping_replies_in(self, evidence: &Path) -> Self {
        Self { replies: Some((evidence.into(), 0.into())), ..self }
    }

    /// The tokens of the tool definitions.
    pub(super) fn definitions(&self, tokenizer: Tokenizer) -> u64 {
        let tools = self
            .tools
            .iter()
            .map(|tool| (tool.name.as_ref(), tool.description.as_deref(), &*tool.input_schema));
        Meter::for_client(None).with(Some(tokenizer)).definitions(&self.spec.name, tools).tokens
    }

    pub(super) async fn open(&self, url: &url::Url) -> Result<MeteredReply> {
        self.call(&self.spec.open, json!({ "url": url })).await
    }

    pub(super) async fn follow(&self, number: u32) -> Result<MeteredReply> {
        let tool = self.spec.follow.context("the method cannot follow a link by number")?;
        self.call(tool, json!({ "n": number })).await
    }

    /// Adds the next part of the current output to a reply. False if there is none.
    pub(super) async fn next_part(&self, reply: &mut MeteredReply) -> Result<bool> {
        let Some(cursor) = reply.cursor.take() else { return Ok(false) };
        reply.extend(self.call(&self.spec.paging_tool(), json!({ "cursor": cursor })).await?);
        Ok(true)
    }

    /// Adds the next part, or else the method's next view. False at the end of the page.
    pub(super) async fn read_on(&self, reply: &mut MeteredReply) -> Result<bool> {
        if self.next_part(reply).await? {
            return Ok(true);
        }
        let view = &reply.text[reply.view_start..];
        let Some(read_on) = &self.spec.read_on else { return Ok(false) };
        let Some(arguments) = (read_on.arguments)(view) else { return Ok(false) };
        let more = self.call(read_on.tool, arguments).await?;
        let arrived = more.call.outcome == Outcome::Ok;
        reply.text.push('\n');
        reply.view_start = reply.text.len();
        reply.extend(more);
        Ok(arrived)
    }

    /// Calls any tool, and reads its reply to the end.
    pub(super) async fn whole(&self, tool: &str, arguments: Value) -> Result<MeteredReply> {
        let mut reply = self.call(tool, arguments).await?;
        while self.next_part(&mut reply).await? {}
        Ok(reply)
    }

    pub(super) async fn shut_down(self) {
        self.client.shut_down().await;
    }

    pub(super) async fn call(&self, tool: &str, arguments: Value) -> Result<MeteredReply> {
        let result =
            self.client.call(tool, arguments).await.with_context(|| ServerFailed(tool.into()))?;
        let text =
            result.content.iter().find_map(|block| block.as_text()).map_or("", |block| &block.text);
        let image = result.content.iter().find_map(|block| block.as_image());
        let meta = |key| result.meta.as_ref().and_then(|meta| meta.get(key));
        let line = meta(META_KEY).with_context(|| text.to_owned())?;
        let LedgerEntry::Call(call) = serde_json::from_value::<LedgerLine>(line.clone())?.entry
        else {
            return Err(anyhow!("{tool} was not recorded as a call"));
        };
        // Our own questions to a browser are no calls of the trial's.
        if let Some((folder, count)) = self.replies.as_ref().filter(|_| tool != steps::ASK) {
            let number = count.fetch_add(1, Ordering::Relaxed) + 1;
            replies::save(folder, number, text).with_context(|| ServerFailed(tool.into()))?;
        }
        let (text, cursor) =
            if call.part.is_some() { paging::split_footer(text) } else { (text, None) };
        Ok(MeteredReply {
            text: text.to_owned(),
            call,
            calls: 1,
            image: image.map(|image| image.data.clone()),
            viewport_text: meta(VIEWPORT_KEY).and_then(Value::as_str).map(str::to_owned),
            printed: meta(PRINTED_KEY).map(Printed::deserialize).transpose()?,
            cursor: cursor.map(str::to_owned),
            view_start: 0,
        })
    }
}

impl MeteredReply {
    fn extend(&mut self, more: MeteredReply) {
        self.text += &more.text;
        self.calls += 1;
        self.cursor = more.cursor;
    }
}
