//! A trial with a tool of the agent's own client, which no server of ours can meter.
//!
//! The agent's monitor tells us of each call as it ends, and the proxy of each page that passed.
//! [`ToolWatch::record`] joins the two into the ledger line that our server would have written, so
//! that grading and billing are the same for every method.

mod evasion;
mod relay;
mod shell;
mod visits;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use regex::regex;
use url::Url;

use super::workspace::Workspace;
use super::{Assignment, Ending, OpenedPage};
use crate::meter::ledger::{LedgerCall, Metrics, Purpose, millis};
use crate::meter::{Meter, Outcome, Verdict};
use crate::methods::browser::BrowserEnv;
use crate::methods::{ClientTool, Failure, Reply, Setup, is_block_page};
use crate::net::{Policy, Proxy, address};
use crate::notation::Format;
use crate::sys::{Appender, Command};
use crate::text::shortened;
use relay::Relay;
use visits::{Visit, Visits, urls_in};

pub(super) use shell::{Shell, quoted};

/// The client's own requests to its model pass the same proxy, and a command may fetch many pages.
const ALLOWANCE: usize = 4;

/// A call of the client's tool, as the client reported it.
#[derive(Debug, Default)]
pub(super) struct EndedCall {
    pub id: String,
    pub tool: String,
    /// Its URL, its query or its command.
    pub subject: String,
    /// `None` where the provider gives it straight to the model.
    pub result: Option<String>,
    pub failed: bool,
    /// The client did not run it.
    pub denied: bool,
    /// The page's HTTP status, by the tool's own account.
    pub status: Option<u16>,
    pub time: Duration,
}

pub(super) struct ToolWatch {
    pub tool: ClientTool,
    /// For a `-shell` method.
    pub shell: Option<Shell>,
    route: ToolRoute,
    relay: Option<Relay>,
    setup: Setup,
    visits: Visits,
    method: String,
    meter: Meter,
    ledger: Appender,
    /// Where the task starts, until some page has been read.
    unread_start: Option<Url>,
    /// By call: what came of those whose results we never see, and so have no ledger line.
    pub unmetered: HashMap<String, OpenedPage>,
}

/// Where the tool's traffic passes.
enum ToolRoute {
    Proxy(Proxy),
    Browser(Arc<BrowserEnv>),
}

impl ToolWatch {
    /// `None` for a method that our server serves. `client` is the program's name, and `model_urls`
    /// are the addresses of its API that our environment does not give.
    pub(super) async fn start(
        assignment: &Assignment,
        workspace: &Workspace,
        client: &str,
        model_urls: &[String],
    ) -> Result<Option<Self>> {
        let Some(tool) = assignment.method.client_tool else { return Ok(None) };
        let mut policy = Policy { is_watched: true, ..assignment.policy.clone() };
        if let ClientTool::Fetch = tool {
            policy = policy.for_web_fetch(model_urls);
        }
        let setup = Setup::new(policy, assignment.gateway.able_to_open(is_block_page)?);
        let outside = if let ClientTool::Shell(tool) = tool { tool.outside } else { None };
        let browser = match outside.and_then(|outside| outside.browser) {
            Some(_) => Some(Arc::new(BrowserEnv::new(&setup).await?)),
            None => None,
        };
        let route = match browser.clone() {
            Some(browser) => ToolRoute::Browser(browser),
            None => ToolRoute::Proxy(setup.proxy(setup.max_bytes * ALLOWANCE).await?),
        };
        let mut visits = Visits::default();
        visits.runs_scripts = browser.is_some();
        let relay = outside.map(|it| Relay::start(it, browser, &setup, workspace)).transpose()?;
        let shell = match (tool, &relay) {
            (ClientTool::Shell(tool), Some(Relay { script, requests, .. })) => {
                Some(Shell::new(tool, script, Some(requests), &setup, workspace).await?)
            }
            (ClientTool::Shell(tool), None) => {
                let script = shell::script_inside(tool, route.proxy())?;
                Some(Shell::new(tool, &script, None, &setup, workspace).await?)
            }
            _ => None,
        };
        Ok(Some(Self {
            tool,
            shell,
            route,
            relay,
            setup,
            visits,
            method: assignment.method.name.clone(),
            meter: Meter::for_client(Some(client.to_owned())),
            ledger: Appender::open(&assignment.ledger)?,
            unread_start: assignment.start.clone(),
            unmetered: HashMap::new(),
        }))
    }

    pub(super) fn proxy(&self) -> &Proxy {
        self.route.proxy()
    }

    /// Sends all of a client's traffic through the proxy.
    pub(super) fn proxying(&self, command: Command) -> Command {
        let names = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
        let command = names.iter().fold(command, |it, name| it.env(name, self.proxy().url()));
        let command = command.env_remove("no_proxy").env_remove("NO_PROXY");
        self.setup.gateway.trusted_by(command, &self.setup.policy)
    }

    /// Writes a call's line. Gives an ending if the trial is not worth another request.
    pub(super) fn record(&mut self, call: EndedCall) -> Result<Option<Ending>> {
        self.visits.add_traffic(self.route.proxy().take_traffic());
        for reply in self.relay.iter().flat_map(Relay::take_told) {
            self.visits.add(Visit::told(reply, Format::Numbered));
        }
        let visit = match self.tool {
            _ if call.denied => None,
            ClientTool::Fetch => Some(self.fetched(&call)),
            ClientTool::Search => Some(searched(&call)),
            ClientTool::Shell(_) => self.visits.take(&urls_in(&call.subject), true),
        };
        let ending = self.broken_condition(&call).or_else(|| self.refusal(visit.as_ref()?));
        let line = ledger_call(&call, visit);
        if line.purpose == Purpose::Page && line.outcome == Outcome::Ok {
            self.unread_start = None;
        }
        match &call.result {
            Some(text) => self.ledger.append(&self.meter.call(&self.method, line, &[text], &[]))?,
            None => _ = self.unmetered.insert(call.id, OpenedPage::from(&line)),
        }
        Ok(ending)
    }

    fn fetched(&mut self, call: &EndedCall) -> Visit {
        let url = Url::parse(&call.subject).ok();
        let said = call.result.as_deref().unwrap_or_default();
        let is_refusal =
            regex!(r"^(Unable to verify if domain|Claude Code is unable to fetch|WebFetch cannot)");
        let failure = match (self.visits.take(url.as_slice(), false), &url) {
            (Some(Visit { status: None, verdict, misses, .. }), Some(url))
                if url.scheme() == "http" && misses.is_none() =>
            {
                let reason = verdict.reason.unwrap_or_default();
                Failure::refused(format!("WebFetch turns http into https: {reason}"))
            }
            (Some(visit), _) if !(call.failed && visit.verdict == Verdict::OK) => return visit,
            _ if call.failed && is_refusal.is_match(said) => {
                let sentence = shortened(said.split(". ").next().unwrap_or_default(), 200);
                let is_check = sentence.contains("verify");
                let advice = if is_check {
                    "; its setting skipWebFetchPreflight drops that check"
                } else {
                    ""
                };
                Failure::refused(format!("Claude Code refused the address ({sentence}){advice}"))
            }
            _ if call.failed => Failure::error("WebFetch reported an error"),
            // It had the page from its cache, or from a host that the proxy never opens.
            _ => {
                let verdict = call.status.is_none_or(|it| it < 300).then_some(Verdict::OK);
                let page = Reply {
                    verdict,
                    url: url.map(Into::into),
                    ..Reply::page(String::new(), call.status)
                };
                return Visit::told(page, Format::Source);
            }
        };
        Visit::failed(failure, url.as_ref())
    }

    /// A tool that will not open the task's own site cannot be judged by the task.
    fn refusal(&self, visit: &Visit) -> Option<Ending> {
        let is_at_start = visit.asked.as_ref()?.origin() == self.unread_start.as_ref()?.origin();
        let reason = visit.verdict.reason.clone()?;
        (is_at_start && visit.verdict.outcome == Outcome::Refused)
            .then_some(Ending::Skipped(reason))
    }

    fn broken_condition(&self, call: &EndedCall) -> Option<Ending> {
        let (shell, output) = (self.shell.as_ref()?, call.result.as_deref()?);
        if call.failed && output.starts_with("bwrap: ") {
            let cause = shortened(output, 200);
            return Some(Ending::Skipped(format!(
                "the client's sandbox does not work here: {cause}"
            )));
        }
        let others = shell.other_proxy.take_traffic();
        let evasion = evasion::find(shell.program, &call.subject, output);
        let evasion = evasion.filter(|_| !call.denied && !call.failed);
        let has_fetched = others.bytes > 0 || !others.pages.is_empty();
        let fetch = || format!("the agent fetched with another program than {}", shell.program);
        // What our proxy turned away was merely denied, whatever the command says.
        let evasion = evasion.filter(|_| has_fetched || others.failures.is_empty());
        evasion.or_else(|| has_fetched.then(fetch)).map(Ending::Invalid)
    }
}

impl ToolRoute {
    fn proxy(&self) -> &Proxy {
        match self {
            Self::Proxy(proxy) => proxy,
            Self::Browser(browser) => &browser.proxy,
        }
    }
}

/// What a search finds stands for a page that was read.
fn searched(call: &EndedCall) -> Visit {
    let verdict =
        if call.failed { Verdict::new(Outcome::Error, "the search failed") } else { Verdict::OK };
    Visit::told(Reply { verdict: Some(verdict), ..Reply::default() }, Format::Source)
}

fn ledger_call(call: &EndedCall, visit: Option<Visit>) -> LedgerCall {
    let Verdict { outcome, reason } = match &visit {
        Some(visit) => visit.verdict.clone(),
        None if call.denied => Verdict::new(Outcome::Refused, "the client denied the command"),
        None if call.failed => Verdict::new(Outcome::Error, "the command failed"),
        None => Verdict::OK,
    };
    let misses = visit.as_ref().map(|visit| visit.misses).unwrap_or_default();
    LedgerCall {
        id: call.id.clone(),
        tool: call.tool.clone(),
        url: visit.as_ref().and_then(|visit| address::for_ledger(visit.url.as_ref()?)),
        outcome,
        reason,
        status: visit.as_ref().and_then(|visit| visit.status),
        ms: millis(call.time),
        purpose: if visit.is_some() { Purpose::Page } else { Purpose::Other },
        part: None,
        images: None,
        metrics: Metrics { misses, ..Metrics::default() },
    }
}
