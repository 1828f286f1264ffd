//! The opt-in tool with which an agent reads the running figures of its own session.

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool};

use crate::methods::{Controls, Failure, Method, Nothing, Reply, Route, Spec, define};
use crate::notation::Format;

const TOOL: &str = "session_usage";

/// It reads no page, but is served and metered as a method is.
pub(crate) const SPEC: Spec = Spec {
    name: "session",
    aliases: &[],
    invocation: "",
    departures: "",
    route: Route::Own,
    needs: &[],
    variables: &[],
    format: Format::Plain,
    images: None,
    controls: Controls::open(TOOL),
    skill: None,
    start: &|_| Box::new(SessionUsage),
};

/// Who made the call that is being served.
#[derive(Clone)]
pub(super) struct Caller {
    pub call: String,
    /// Codex's id of the session.
    pub thread: Option<String>,
}

tokio::task_local! {
    pub(super) static CALLER: Caller;
}

struct SessionUsage;

#[async_trait]
impl Method for SessionUsage {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        Ok(vec![define::<Nothing>(TOOL, "What this session has cost so far, by tool.")])
    }

    async fn call(&self, _: &str, _: JsonObject) -> Result<Reply, Failure> {
        let Caller { call, thread } = CALLER.get();
        let figures = tokio::task::spawn_blocking(move || {
            crate::cli::usage::running_figures(&call, thread.as_deref())
        });
        let text = figures
            .await
            .map_err(Failure::error)?
            .map_err(|error| Failure::error(format!("{error:#}")))?;
        Ok(Reply { text, ..Reply::default() })
    }
}
