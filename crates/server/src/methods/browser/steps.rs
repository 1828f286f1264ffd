//! A browser tool as a script calls it: run as its users run it, with nothing added to its output.

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::document::code;
use super::printed::linked_files;
use super::{Action, Browser, Detail, Driver, Printed, Step, proxy_error_for};
use crate::methods::{Failure, Method, Mode, Nothing, Reply, Setup, Spec, Work, arguments, define};

/// Each verb is a tool that takes [`Take`], and so is this one, for several steps at once. The
/// reply's text is the tool's output, and [`Reply::printed`] has its parts.
pub const BATCH: &str = "batch";
/// The tool that takes a [`Question`]. The answer is only in [`Reply::printed`], so it counts for
/// no tokens, and the call stays out of the ledger.
pub const ASK: &str = "ask";
/// The reason in the ledger for a tool's own error, whose words may echo a password.
pub const TOOL_ERROR: &str = "the tool reported an error";

#[derive(Serialize, Deserialize)]
pub struct Take {
    /// One, unless the tool is [`BATCH`].
    pub steps: Vec<Step>,
    /// Put a snapshot into the reply, if the tool can.
    pub with_snapshot: bool,
}

/// What a script must know, and a model would not ask.
#[derive(Serialize, Deserialize)]
pub enum Question {
    /// Of a JavaScript expression that gives a string.
    Value(String),
    /// What the last snapshot calls the element of this selector. Empty if it does not show it.
    Reference(String),
    /// The text that teaches a model the tool: its definitions, or its maker's skill.
    Definitions {},
}

/// How the tools differ for a script that drives them.
#[derive(Clone, Copy)]
pub struct Habits {
    /// The snapshots in which to seek an element, in the order that the tool's manual advises.
    pub snapshots: &'static [Detail],
    /// Otherwise it acts only on the references of a snapshot.
    pub takes_selectors: bool,
    /// Otherwise its click on an element that is out of view hits nothing, and reports success.
    pub scrolls_by_itself: bool,
    /// It hands over a file once a click has opened the chooser.
    pub uploads_after_click: bool,
    /// It accepts an alert by itself. An action that opens any other dialog fails after half a
    /// minute, and the dialog can then be answered.
    pub stalls_on_dialog: bool,
    pub can_close: bool,
}

impl Habits {
    pub const USUAL: Self = Self {
        snapshots: &[Detail::Usual],
        takes_selectors: true,
        scrolls_by_itself: true,
        uploads_after_click: false,
        stalls_on_dialog: false,
        can_close: true,
    };
}

/// A tool that can take the steps of a scenario.
#[async_trait]
pub(crate) trait Actor: Driver {
    const HABITS: Habits;

    /// Makes one call of the tool. See [`Take::with_snapshot`].
    async fn act(&mut self, action: &Action, with_snapshot: bool) -> Result<Printed, Failure>;

    async fn batch(&mut self, _: &[Step]) -> Result<Printed, Failure> {
        Err(Failure::error("the tool takes one step at a time"))
    }

    /// See [`Question::Reference`]. Playwright's snapshot shows all that is visible, and it does the
    /// same with a selector as with a reference.
    async fn reference(&mut self, selector: &str) -> Result<Option<String>, Failure> {
        Ok(Some(selector.to_owned()))
    }

    async fn definitions(&mut self) -> Result<String, Failure>;
}

/// A JavaScript expression for the elements that can stand in for this selector's, best first. A
/// snapshot may give a reference only to a button's text, or only to the button around an icon.
pub(in crate::methods) fn stand_ins(selector: &str) -> String {
    format!("{}({})", code(include_str!("stand_ins.js")), json!(selector))
}

/// An MCP server's tools, as a client puts them to its model.
pub(in crate::methods) fn as_sent(tools: &[Tool]) -> String {
    let sent = |tool: &Tool| {
        crate::meter::as_sent(&tool.name, tool.description.as_deref(), &tool.input_schema)
    };
    tools.iter().map(sent).collect()
}

/// The method that takes steps with `D`, which needs the programs that `served` needs.
pub(in crate::methods) fn spec<D: Actor>(name: &str, work: Work, served: Spec) -> Spec {
    let start = |setup| StepTaker::<D>(Setup { own_timeouts: true, ..setup }.into());
    let spec = Spec::new(name, served.format, start);
    Spec { mode: Mode::Steps, work, needs: served.needs, habits: D::HABITS, ..spec }
}

struct StepTaker<D>(Browser<D>);

#[async_trait]
impl<D: Actor> Method for StepTaker<D> {
    /// No model sees these.
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        Ok(Action::VERBS
            .iter()
            .chain(&[BATCH, ASK])
            .map(|name| define::<Nothing>(*name, ""))
            .collect())
    }

    async fn call(&self, tool: &str, given: JsonObject) -> Result<Reply, Failure> {
        match tool {
            ASK => self.answer(arguments(given)?).await,
            _ => self.take(arguments(given)?, tool == BATCH).await,
        }
    }
}

impl<D: Actor> StepTaker<D> {
    async fn take(
        &self,
        Take { mut steps, with_snapshot }: Take,
        is_batch: bool,
    ) -> Result<Reply, Failure> {
        let mut browser = self.0.lock().await?;
        for step in &mut steps {
            // Playwright takes no file from outside its working folder.
            if let Action::Upload { file, .. } = &mut step.action {
                let folder = browser.env.folder.path().join("uploads");
                let copy = folder.join(file.file_name().unwrap_or_default());
                std::fs::create_dir_all(folder)?;
                std::fs::write(&copy, std::fs::read(&file)?)?;
                *file = copy;
            }
        }
        let mut printed = match &steps[..] {
            [step] if !is_batch => browser.driver.act(&step.action, with_snapshot).await?,
            _ => browser.driver.batch(&steps).await?,
        };
        let linked =
            linked_files(&printed.stdout, browser.env.folder.path(), self.0.setup.max_bytes);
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
    async fn answer(&self, question: Question) -> Result<Reply, Failure> {
        let mut browser = self.0.lock().await?;
        let driver = &mut browser.driver;
        let value = match question {
            Question::Value(expression) => driver.evaluate(&expression).await,
            Question::Reference(selector) => {
                driver.reference(&selector).await.map(Option::unwrap_or_default)
            }
            Question::Definitions {} => driver.definitions().await,
        };
        let traffic = browser.env.proxy.take_traffic();
        browser.keep();
        let is_error = value.is_err();
        let stdout = value.unwrap_or_else(|failure| failure.reason);
        let printed = Some(Printed { stdout, is_error, ..Printed::default() });
        Ok(Reply { printed, ..Reply::default() }.with_traffic(&traffic))
    }
}
