//! Starting an agent on one task under one condition. A file per agent.

mod anthropic;
mod api_session;
mod bill;
mod browser_use;
mod budget;
mod claude;
mod client_tool;
mod codex;
mod ending;
mod gate;
mod kind;
mod requests_file;
pub(crate) mod setup;
mod watch;
mod workspace;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use base::ledger::{Misses, Outcome};
use net::{Gateway, Policy};
use results::trials::{ModelBill, OpenedPage};
use server::methods::Spec;
use sys::Command;
use usage::accounting::{Prices, Timeline};
use usage::sessions::CallKey;

pub(crate) use budget::{Budget, TrialBudget};
pub(crate) use ending::Ending;
pub(crate) use kind::{driver, has_tool, modes_for};
pub(crate) use workspace::Workspace;

/// The name under which an agent knows our server.
pub(crate) const SERVER_NAME: &str = "bench";

#[async_trait]
pub(crate) trait Agent: Send + Sync {
    /// The installed version, or why the agent cannot run at all.
    async fn version(&self) -> anyhow::Result<Option<String>>;

    /// How the agent is logged in, without calling a model; an error says how to log in.
    async fn login(&self) -> anyhow::Result<String>;

    async fn attempt(&self, assignment: &Assignment) -> anyhow::Result<Attempt>;

    /// `None` for an agent that has no usual prompt and tools of its own to be changed.
    fn for_setups(&self) -> Option<&dyn setup::SetupAgent> {
        None
    }
}

/// One trial of a method, as an agent gets it.
#[derive(derive_more::Deref)]
pub(crate) struct Assignment {
    #[deref]
    pub terms: Terms,
    /// The common instructions and the method's skill.
    pub instructions: String,
    /// Starts `agent-bench serve` with the one method, unless that uses a tool of the client.
    pub server: Command,
    /// The variables that the server needs from our environment.
    pub server_variables: Vec<String>,
    pub method: Spec,
    /// What the server may reach, for an agent that brings its own browser.
    pub policy: Policy,
}

/// What a trial of a method and one of a set-up have in common.
pub(crate) struct Terms {
    /// The task, as the user's message.
    pub prompt: String,
    /// The page that it names, if it names one.
    pub start: Option<url::Url>,
    pub gateway: Arc<Gateway>,
    pub limits: Limits,
    pub prices: Arc<Prices>,
    /// An existing folder for the agent's raw output.
    pub evidence: PathBuf,
    /// The file in it that the calls are written to.
    pub ledger: PathBuf,
    /// Fires when the user stops the run.
    pub stop: CancellationToken,
}

#[derive(Clone)]
pub(crate) struct Limits {
    /// The most model requests.
    pub turns: u32,
    pub time: Duration,
    /// `None` in a run with no spending cap.
    pub budget: Option<Arc<TrialBudget>>,
}

/// What came of an assignment.
#[derive(Debug)]
pub(crate) struct Attempt {
    pub ending: Ending,
    pub answer: Option<String>,
    /// `None` where no model took part.
    pub bill: Option<Bill>,
}

/// What the provider charged for an attempt, over its completed responses.
#[derive(Debug, Clone, Default)]
pub(crate) struct Bill {
    /// The model that the agent ran on.
    pub model: Option<String>,
    pub models: BTreeMap<String, ModelBill>,
    pub requests: u32,
    /// The cost as the agent's own program gave it, as a cross-check.
    pub reported_cost_usd: Option<f64>,
    /// A request was cut off, so the provider may have charged more than this.
    pub incomplete: bool,
    /// The tool calls that the model made, in order.
    pub calls: Vec<ModelCall>,
    pub timeline: Timeline,
    /// From an agent with its own browser, in place of calls: what it showed its model.
    pub pages: Option<Vec<OpenedPage>>,
    /// What that browser asked for in a replay, and did not get.
    pub misses: Misses,
    /// Every page that a tool of the client went to, of which one call may have several.
    pub watched: Option<Vec<OpenedPage>>,
    /// The agent had a shell, and no sandbox around it.
    pub unsandboxed: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct ModelCall {
    pub key: CallKey,
    pub tool: String,
    /// The outcome of a call that has no line in the ledger, since we never see its result.
    pub unmetered: Option<Outcome>,
}
