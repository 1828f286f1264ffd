//! Our server's tools, reached over MCP and spelt as the Messages API wants them.

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::ServiceError;
use rmcp::model::ContentBlock;
use serde_json::{Value, json};

use super::{ToolUse, is_blank, text};
use crate::agents::workspace::Workspace;
use crate::agents::{Assignment, Ending};
use server::mcp::{Client, Connector};

/// The server counts with Claude's tokenizer for a client whose name begins so.
const CLIENT: &str = "claude-messages-loop";

/// The API's limits on one image: the bytes of its base64, and the pixels of a side.
const MOST_IMAGE_BYTES: usize = 10_000_000;
const LONGEST_SIDE: usize = 8000;
const IMAGE_TOO_LARGE: &str = "[The image is larger than the API takes. Ask for a smaller one.]";

pub(super) struct Tools {
    pub definitions: Vec<Value>,
    client: Client,
}

impl Tools {
    pub(super) async fn attach(
        assignment: &Assignment,
        workspace: &Workspace,
    ) -> Result<Self, Ending> {
        // Behind a gate, the server refuses to list a method that is broken. The gate itself is
        // never opened, since this loop keeps its own limits.
        let command = assignment.server.clone().arg("--gate").arg(workspace.gate());
        let attach = async {
            let connector = Connector { name: CLIENT, ..Connector::default() };
            let client = connector.start("the server", &workspace.confine(command)).await?;
            anyhow::Ok((client.tools().await.context("the server did not list its tools")?, client))
        };
        let unattached = |error| Ending::Invalid(format!("the tools did not attach: {error:#}"));
        let (tools, client) = attach.await.map_err(unattached)?;
        let definitions = tools.iter().map(|tool| {
            let description = tool.description.as_deref().unwrap_or_default();
            json!({"name": tool.name, "description": description, "input_schema": tool.input_schema})
        });
        Ok(Self { definitions: definitions.collect(), client })
    }

    /// The block that answers a call.
    pub(super) async fn call(&self, ToolUse { id, name, input }: ToolUse) -> Result<Value, Ending> {
        match self.client.call_as(Some(&id), &name, input.into()).await {
            Ok(reply) => {
                let content = reply.content.iter().map(block).filter(|block| !is_blank(block));
                Ok(result(&id, content.collect(), reply.is_error == Some(true)))
            }
            // The model's own mistake, such as a tool that does not exist.
            Err(ServiceError::McpError(error)) => Ok(failed(&id, &error.message)),
            Err(error) => Err(Ending::Invalid(format!("the tools were lost: {error}"))),
        }
    }

    pub(super) async fn shut_down(self) {
        self.client.shut_down().await;
    }
}

fn block(content: &ContentBlock) -> Value {
    match content {
        ContentBlock::Text(block) => text(&block.text),
        ContentBlock::Image(image) if is_too_large(&image.data) => text(IMAGE_TOO_LARGE),
        ContentBlock::Image(image) => {
            let source =
                json!({"type": "base64", "media_type": image.mime_type, "data": image.data});
            json!({"type": "image", "source": source})
        }
        other => text(&json!(other).to_string()),
    }
}

/// The screenshot of a whole long page can be.
fn is_too_large(base64: &str) -> bool {
    let size = imagesize::blob_size(&BASE64_STANDARD.decode(base64).unwrap_or_default());
    base64.len() > MOST_IMAGE_BYTES || size.is_ok_and(|it| it.width.max(it.height) > LONGEST_SIDE)
}

/// The API takes `is_error` only on a result that has text and nothing else. A failure's
/// screenshot goes without the mark, since our server's text before it names the failure.
fn result(call: &str, content: Vec<Value>, failed: bool) -> Value {
    let is_text = !content.is_empty() && content.iter().all(|block| block["type"] == "text");
    let is_error = failed && is_text;
    json!({"type": "tool_result", "tool_use_id": call, "content": content, "is_error": is_error})
}

pub(super) fn failed(call: &str, why: &str) -> Value {
    result(call, vec![text(why)], true)
}
