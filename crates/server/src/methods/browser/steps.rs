//! A browser tool as `agent-bench steps` calls it: run as its users run it, with nothing added to
//! its output.

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::printed::linked_files;
use super::{Action, Browser, Driver, Printed, Step, proxy_error_for};
use crate::methods::{Failure, Method, Mode, Reply, Setup, Spec, Work, arguments, define};

/// The tool that takes [`Steps`]. The reply's text is the tool's output, and [`Reply::printed`]
/// has its parts.
pub const TAKE: &str = "take";
/// The tool that takes an [`Expression`]. Its value is only in [`Reply::printed`], so it counts
/// for no tokens and stays out of the ledger.
pub const EVALUATE: &str = "evaluate";
/// The reason in the ledger for a tool's own error, whose words may echo a password.
pub const TOOL_ERROR: &str = "the tool reported an error";

/// One step, or several for a method whose work is [`Work::Batch`].
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Steps {
    pub steps: Vec<Step>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Expression {
    pub expression: String,
}

/// A tool that can take the steps of a scenario.
#[async_trait]
pub(crate) trait Actor: Driver {
    async fn act(&mut self, action: &Action) -> Result<Printed, Failure>;

    async fn batch(&mut self, _: &[Step]) -> Result<Printed, Failure> {
        Err(Failure::error("the tool takes one step at a time"))
    }
}

/// The method that takes steps with `D`, which needs the programs that `served` needs.
pub(in crate::methods) fn spec<D: Actor>(name: &str, work: Work, served: Spec) -> Spec {
    let start =
        move |setup| StepTaker::<D> { browser: Setup { own_timeouts: true, ..setup }.into(), work };
    Spec { mode: Mode::Steps, work, needs: served.needs, ..Spec::new(name, served.format, start) }
}

struct StepTaker<D> {
    browser: Browser<D>,
    work: Work,
}

#[async_trait]
impl<D: Actor> Method for StepTaker<D> {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        Ok(vec![
            define::<Steps>(TAKE, "Take steps of a scenario."),
            define::<Expression>(EVALUATE, "Look at the page."),
        ])
    }

    async fn call(&self, tool: &str, given: JsonObject) -> Result<Reply, Failure> {
        match tool {
            TAKE => self.take(&arguments::<Steps>(given)?.steps).await,
            _ => self.evaluate(&arguments::<Expression>(given)?.expression).await,
        }
    }
}

impl<D: Actor> StepTaker<D> {
    async fn take(&self, steps: &[Step]) -> Result<Reply, Failure> {
        let mut browser = self.browser.lock().await?;
        let mut printed = match steps {
            // A `close` that was held back until the page had been checked is no batch.
            [step] if self.work != Work::Batch || step.action == Action::Close => {
                browser.driver.act(&step.action).await?
            }
            _ => browser.driver.batch(steps).await?,
        };
        let cap = self.browser.setup.max_bytes;
        let linked = linked_files(&printed.stdout, browser.env.folder.path(), cap);
        let traffic = browser.env.proxy.take_traffic();
        browser.keep();

        // A browser shows our proxy's refusal as it would any page, and the tool reports success.
        let mut opened = steps.iter().filter_map(|step| step.action.url());
        let refusal = opened.find_map(|url| proxy_error_for(url, &traffic.failures));
        // Whatever went wrong, the tool has printed, and that is counted.
        let reply: Reply = match (refusal, linked.map(|files| printed.linked = files)) {
            (Some(error), _) => Failure::from(error).into(),
            (None, Err(error)) => Failure::from(error).into(),
            (None, Ok(())) if printed.is_error => Failure::error(TOOL_ERROR).into(),
            (None, Ok(())) => Reply::default(),
        };
        Ok(Reply { text: printed.all(), printed: Some(printed), ..reply.with_traffic(&traffic) })
    }

    /// This fails while one page gives way to the next, which is no reason to end the browser.
    async fn evaluate(&self, expression: &str) -> Result<Reply, Failure> {
        let mut browser = self.browser.lock().await?;
        let value = browser.driver.evaluate(expression).await;
        let traffic = browser.env.proxy.take_traffic();
        browser.keep();
        let is_error = value.is_err();
        let stdout = value.unwrap_or_else(|failure| failure.reason);
        let printed = Some(Printed { stdout, is_error, ..Printed::default() });
        Ok(Reply { printed, ..Reply::default() }.with_traffic(&traffic))
    }
}
