//! The ways of reading the web. A new method is one file, one line in [`ALL`] and one skill.

mod admin_api;
pub(crate) mod agent_browser;
pub(crate) mod browser;
pub(crate) mod browser_use;
mod chrome_devtools_mcp;
mod computer_use;
mod convert;
mod curl;
pub(crate) mod custom;
mod fetch;
mod firecrawl;
mod hosted;
mod jina;
mod links;
mod lynx;
mod needs;
mod oc;
pub(crate) mod playwright;
pub(crate) mod playwright_cli;
pub(crate) mod playwright_mcp;
mod playwright_vision;
mod python;
mod raw_fetch;
mod readability;
mod reader;
mod rendered_html;
mod reply;
mod tools;
mod trafilatura;

mod w3m;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool};
use tokio::sync::Notify;

use crate::mcp::Connector;
use crate::net::Policy;
use crate::notation::Format;
use crate::tokens::ImageFormula;

pub(crate) use fetch::get;
pub(crate) use needs::Need;
pub(crate) use reply::{Failure, Image, Reply};
pub(crate) use tools::{Nothing, Open, arguments, define};

const ALL: &[&Spec] = &[
    &reader::SPEC,
    &reader::FULL,
    &raw_fetch::SPEC,
    &curl::SPEC,
    &lynx::SPEC,
    &w3m::SPEC,
    &links::SPEC,
    &oc::SPEC,
    &oc::RAW,
    &jina::SPEC,
    &firecrawl::SPEC,
    &trafilatura::SPEC,
    &readability::SPEC,
    &playwright_mcp::SPEC,
    &playwright_vision::SPEC,
    &chrome_devtools_mcp::SPEC,
    &playwright_cli::SPEC,
    &agent_browser::SPEC,
    &browser_use::SPEC,
    &rendered_html::PLAYWRIGHT,
    &rendered_html::SELENIUM,
    &computer_use::CLAUDE,
    &computer_use::OPENAI,
    &admin_api::SPEC,
];

/// What `serve` offers when no method is named.
pub(crate) const DEFAULT: &Spec = &reader::SPEC;

pub(crate) const DEFAULT_MAX_BYTES: usize = 20_000_000;
pub(crate) const DEFAULT_MAX_MEMORY_MB: u64 = 2048;

/// A method at work. The server adds the deadline, the paging and the metering.
#[async_trait]
pub(crate) trait Method: Send + Sync {
    async fn tools(&self) -> Result<Vec<Tool>, Failure>;

    /// Must be safe to drop at any point: that is how a call is cancelled or timed out.
    async fn call(&self, tool: &str, arguments: JsonObject) -> Result<Reply, Failure>;
}

/// All that is known of a method without starting it.
pub(crate) struct Spec {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// How the tool is run, for reports.
    pub invocation: &'static str,
    /// Where we depart from the tool's defaults, for reports.
    pub departures: &'static str,
    pub route: Route,
    pub needs: &'static [Need],
    /// The environment variables that it reads, beside those of `needs`.
    pub variables: &'static [&'static str],
    pub format: Format,
    /// For a method that stands for one vendor's model: the formula that prices its images.
    pub images: Option<ImageFormula>,
    pub controls: Controls,
    /// `None` for a method that only shows pages, and that `run` gives to no agent.
    pub skill: Option<&'static str>,
    pub start: &'static (dyn Fn(Setup) -> Box<dyn Method> + Sync),
}

/// How a method's requests reach a site.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Route {
    /// Through our proxy, under our address rules.
    Proxied,
    /// By itself, under its own guard against private addresses.
    Own,
    /// Through the named third party, which learns every URL.
    Hosted(&'static str),
}

/// The tools that it takes to read a page from start to end.
#[derive(Debug)]
pub(crate) struct Controls {
    pub work: Work,
    /// Takes `url`, unless the work is `Api`.
    pub open: &'static str,
    /// Takes `n`, the number of a link.
    pub follow: Option<&'static str>,
    /// For a method that shows a page a view at a time.
    pub read_on: Option<ReadOn>,
}

/// What a method's tools can do.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Work {
    Reading,
    /// Reading, clicking and filling in forms.
    Forms,
    /// Clicking and typing by screenshots, with no text of the page.
    Sight,
    /// The admin's API, and no pages.
    Api,
}

#[derive(Debug)]
pub(crate) struct ReadOn {
    pub tool: &'static str,
    /// Whether a view says that the page goes on.
    pub has_more: fn(&str) -> bool,
    /// The content comes in views. Otherwise it comes at once, and only the rest is read on.
    pub is_first_view: bool,
}

impl Controls {
    pub(crate) const fn open(tool: &'static str) -> Self {
        Self { work: Work::Reading, open: tool, follow: None, read_on: None }
    }

    const fn doing(self, work: Work) -> Self {
        Self { work, ..self }
    }
}

/// What a method is started with.
#[derive(Clone)]
pub(crate) struct Setup {
    pub policy: Arc<Policy>,
    /// The most that a call may download, or a tool print.
    pub max_bytes: usize,
    /// The most that the memory of the tools may grow during a call.
    pub max_memory_mb: u64,
    pub deadline: Duration,
    /// Offer tools that run arbitrary code or touch files.
    pub unsafe_tools: bool,
    /// The back office that `admin-api` works on.
    pub admin_url: Option<url::Url>,
    /// To be notified when the method's tools have changed.
    pub tools_changed: Arc<Notify>,
}

impl Setup {
    pub(crate) fn new(policy: Arc<Policy>) -> Self {
        let deadline = Duration::from_secs(60);
        Self {
            policy,
            max_bytes: DEFAULT_MAX_BYTES,
            max_memory_mb: DEFAULT_MAX_MEMORY_MB,
            deadline,
            unsafe_tools: false,
            admin_url: None,
            tools_changed: Arc::default(),
        }
    }

    /// For a tool that is an MCP server itself.
    pub(crate) fn connector(&self) -> Connector {
        let (max_bytes, tools_changed) = (self.max_bytes, self.tools_changed.clone());
        Connector { max_bytes, tools_changed, ..Connector::default() }
    }
}

impl Spec {
    pub(crate) fn installed(&self) -> Result<(), Failure> {
        self.needs.iter().try_for_each(Need::find)
    }

    /// Whether the tool calls a model, whose spend we cannot see.
    pub(crate) fn runs_own_model(&self) -> bool {
        custom::defined().with_model.contains(&self.name)
    }

    fn is_called(&self, name: &str) -> bool {
        self.name == name || self.aliases.contains(&name)
    }

    /// Whether it is a way of reading pages, and so among the defaults for that.
    pub(crate) fn reads(&self) -> bool {
        matches!(self.controls.work, Work::Reading | Work::Forms)
    }

    /// The name of our own tool for further parts of this method's long outputs.
    pub(crate) fn paging_tool(&self) -> String {
        format!("{}_next_part", self.name.replace('-', "_"))
    }

    pub(crate) fn all_variables(&self) -> impl Iterator<Item = &'static str> {
        self.needs.iter().flat_map(Need::variables).chain(self.variables.iter().copied())
    }
}

/// The built-in methods, then the user's own.
pub(crate) fn all() -> impl Iterator<Item = &'static Spec> {
    ALL.iter().copied().chain(&custom::defined().specs)
}

/// Looks methods up by name or alias, each once, in the order given.
pub(crate) fn select(names: &[String]) -> anyhow::Result<Vec<&'static Spec>> {
    let mut selected: Vec<&Spec> = Vec::new();
    for name in names.iter().map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty())
    {
        let unknown = || crate::config::unknown("method", &name, all().map(|spec| spec.name));
        let spec = all().find(|spec| spec.is_called(&name)).ok_or_else(unknown)?;
        if selected.iter().all(|other| other.name != spec.name) {
            selected.push(spec);
        }
    }
    Ok(selected)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skills_are_of_like_length_and_name_their_tools() {
        for (spec, skill) in ALL.iter().filter_map(|spec| Some((spec, spec.skill?))) {
            let words = skill.split_whitespace().count();
            assert!((130..=170).contains(&words), "{} has {words} words", spec.name);
            assert!(skill.contains(&format!("name: browse-{}\n", spec.name)));
            assert!(skill.contains(spec.controls.open), "{}", spec.name);
            assert!(skill.contains(&spec.paging_tool()), "{}", spec.name);
        }
    }
}
