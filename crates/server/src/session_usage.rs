//! The opt-in tool with which an agent reads the running figures of its own session.

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool};

use crate::methods::{Failure, Method, Nothing, Reply, Spec, define};
use reader::notation::Format;

pub(super) const NAME: &str = "session";
const TOOL: &str = "session_usage";

/// The figures so far of the session that made a call, in a few lines for its model.
pub(crate) type Figures = fn(&Caller) -> anyhow::Result<String>;

/// It reads no page, but is served and metered as a method is.
pub fn spec(figures: Figures) -> Spec {
    Spec { open: TOOL.into(), ..Spec::new(NAME, Format::Plain, move |_| SessionUsage(figures)) }
}

/// Who made the call that is being served.
#[derive(Clone)]
pub struct Caller {
    pub call: String,
    /// Codex's id of the session.
    pub thread: Option<String>,
}

tokio::task_local! {
    pub(super) static CALLER: Caller;
}

struct SessionUsage(Figures);

#[async_trait]
impl Method for SessionUsage {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        Ok(vec![define::<Nothing>(TOOL, "What this session has cost so far, by tool.")])
    }

    async fn call(&self, _: &str, _: JsonObject) -> Result<Reply, Failure> {
        let (figures, caller) = (self.0, CALLER.get());
        let text = tokio::task::spawn_blocking(move || figures(&caller))
            .await
            .map_err(Failure::error)??;
        Ok(Reply { text, ..Reply::default() })
    }
}
