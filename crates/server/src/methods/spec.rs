//! All that is known of a method without starting it.

use std::sync::Arc;

use serde_json::Value;
use url::Url;

use super::browser::{Action, Habits};
use super::tools::{NoTools, OneTool};
use super::{ClientTool, Failure, Method, Need, Open, Reply, Setup, define};
use base::text::Secrets;
use base::tokens::ImageFormula;
use net::Gateway;
use reader::notation::Format;

#[derive(Clone)]
pub struct Spec {
    pub name: String,
    pub aliases: &'static [&'static str],
    pub mode: Mode,
    /// How the tool is run, for reports.
    pub invocation: String,
    /// Where we depart from the tool's defaults, for reports.
    pub departures: &'static str,
    /// Those of a user's command, which its tool may repeat in an error.
    pub secrets: Secrets,
    pub route: Route,
    /// It is a user's program, which is told of the proxy and may pay no heed.
    pub may_bypass_proxy: bool,
    pub needs: Vec<Need>,
    /// The environment variables that it reads, beside those of `needs`.
    pub variables: Vec<String>,
    pub format: Format,
    /// For a method that stands for one vendor's model: the formula that prices its images.
    pub images: Option<ImageFormula>,
    /// The tool calls a model of its own, whose spend we cannot see.
    pub own_model: bool,
    pub work: Work,
    /// Set in [`Mode::Client`].
    pub client_tool: Option<ClientTool>,
    /// The tool that opens a page. It takes `url`, unless the work is [`Work::Api`].
    pub open: String,
    /// The tool that follows a link. It takes `n`, the link's number.
    pub follow: Option<&'static str>,
    /// For a method that shows a page a view at a time.
    pub read_on: Option<ReadOn>,
    /// For a method whose forms the scripted agent can fill in: the calls that take these actions.
    pub calls_for: Option<CallsFor>,
    /// Read in [`Mode::Steps`].
    pub habits: Habits,
    /// `None` for a method that only shows pages, and that `run` gives to no agent.
    pub skill: Option<String>,
    pub start: Arc<Start>,
}

type Start = dyn Fn(Setup) -> Box<dyn Method> + Send + Sync;

pub type CallsFor = fn(&[Action]) -> Vec<ToolUse>;

/// A tool's name and its arguments.
pub(crate) type ToolUse = (&'static str, Value);

/// What a spec is for. One name can stand for the same program in several modes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    /// Its tools are served to an agent, and to `pages`.
    Serve,
    /// It takes the steps of a scenario, and its output is left as the tool printed it.
    Steps,
    /// It is a setting of an agent that brings its own browser, so nothing is served.
    OwnBrowser,
    /// It is a tool of Claude Code or Codex, so nothing is served either.
    Client,
}

/// How a method's requests reach a site.
#[derive(Debug, Clone, PartialEq)]
pub enum Route {
    /// Through our proxy, under our address rules.
    Proxied,
    /// By itself, under its own guard against private addresses.
    Own,
    /// Through the named third party, which learns every URL.
    Hosted(String),
}

/// What a method's tools can do.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Work {
    Reading,
    /// Reading, clicking and filling in forms.
    Forms,
    /// Clicking and typing by screenshots, with no text of the page.
    Screenshots,
    /// All the steps of a scenario in one call.
    Batch,
    /// The admin's API, and no pages.
    Api,
}

#[derive(Clone)]
pub struct ReadOn {
    pub tool: &'static str,
    /// Those of its next call, if this view says that the page goes on.
    pub arguments: fn(&str) -> Option<Value>,
    /// The content comes in views. Otherwise it comes at once, and only the rest is read on.
    pub is_first_view: bool,
}

impl Spec {
    /// A method that reads pages through our proxy, needs nothing, and opens with `NAME_open`.
    pub fn new<M: Method + 'static>(
        name: &str,
        format: Format,
        start: impl Fn(Setup) -> M + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.to_owned(),
            aliases: &[],
            mode: Mode::Serve,
            invocation: String::new(),
            departures: "none",
            secrets: Secrets::default(),
            route: Route::Proxied,
            may_bypass_proxy: false,
            needs: Vec::new(),
            variables: Vec::new(),
            format,
            images: None,
            own_model: false,
            work: Work::Reading,
            client_tool: None,
            open: own_tool(name, "open"),
            follow: None,
            read_on: None,
            calls_for: None,
            habits: Habits::USUAL,
            skill: None,
            start: Arc::new(move |setup| Box::new(start(setup))),
        }
    }

    /// As [`Self::new`], for a method whose only tool is `NAME_open`, and calls `open`. That is given
    /// the [`Setup`], or a state that was made from it when the server started.
    pub(super) fn opener<S, F>(
        name: &str,
        format: Format,
        description: &str,
        open: impl Fn(Arc<S>, Url) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        S: From<Setup> + Send + Sync + 'static,
        F: Future<Output = Result<Reply, Failure>> + Send,
    {
        let tool = define::<Open>(own_tool(name, "open"), description);
        Self::new(name, format, move |setup| OneTool {
            tool: tool.clone(),
            state: Arc::new(setup.into()),
            open: open.clone(),
        })
    }

    /// A method whose tools are another program's own.
    pub fn not_served(name: &str, mode: Mode) -> Self {
        Self { mode, ..Self::new(name, Format::Markdown, |_| NoTools) }
    }

    pub fn installed(&self) -> Result<(), Failure> {
        self.needs.iter().try_for_each(Need::find)
    }

    /// Starts each of its programs once, and fails with the cause if one cannot start.
    pub async fn starts(&self) -> Result<(), Failure> {
        futures::future::try_join_all(self.needs.iter().map(Need::start)).await.map(drop)
    }

    /// Why it cannot be given this page, or any, under a replay or a login.
    pub fn barred_by(&self, gateway: &Gateway, page: Option<&Url>) -> Option<String> {
        let name = &self.name;
        if self.route == Route::Proxied {
            return gateway.lost_login(page?);
        }
        if gateway.is_replay() {
            return Some(format!("{name} does not go through the proxy, so it cannot replay"));
        }
        let host = page.filter(|page| gateway.logs_in_to(page))?.host_str()?;
        Some(format!("{name} does not go through the proxy, so it cannot be logged in to {host}"))
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        self.name == name || self.aliases.contains(&name)
    }

    /// Whether it is a way of reading pages, and so among the defaults for that.
    pub fn reads(&self) -> bool {
        matches!(self.work, Work::Reading | Work::Forms)
    }

    /// The name of our own tool for further parts of this method's long outputs.
    pub fn paging_tool(&self) -> String {
        own_tool(&self.name, "next_part")
    }

    pub fn all_variables(&self) -> impl Iterator<Item = &str> {
        self.needs.iter().flat_map(Need::variables).chain(self.variables.iter().map(String::as_str))
    }
}

/// `raw_fetch_open`, for the method `raw-fetch` and the verb `open`.
pub(crate) fn own_tool(method: &str, verb: &str) -> String {
    format!("{}_{verb}", method.replace('-', "_"))
}
