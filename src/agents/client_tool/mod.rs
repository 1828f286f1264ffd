//! A trial with a tool of the agent's own client, which no server of ours can meter.
//!
//! The agent's monitor tells us of each call as it ends, and the proxy of each page that passed.
//! [`ToolWatch::record`] joins the two into the ledger line that our server would have written, so
//! that grading and billing are the same for every method.

mod evasion;
mod relay;
mod shell;
mod visits;
mod web;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use url::Url;

use super::workspace::Workspace;
use super::{Assignment, Bill, Ending};
use base::files::Appender;
use base::ledger::{LedgerCall, Metrics, Misses, Outcome, Purpose, millis};
use base::text::shortened;
use net::{Policy, Proxy};
use reader::notation::Format;
use relay::Relay;
use results::trials::OpenedPage;
use server::meter::{Meter, Verdict};
use server::methods::browser::BrowserEnv;
use server::methods::{ClientTool, Setup, is_block_page};
use sys::Command;
use visits::{Visit, Visits};

pub(super) use shell::{Confinement, Shell, quoted};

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
    /// Every page of every call, in order. The ledger has only one for each call.
    opened: Vec<OpenedPage>,
    /// By call: the outcome of those whose results we never see, and so have no ledger line.
    unmetered: HashMap<String, Outcome>,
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
        let unsandboxed = if let ClientTool::Shell(tool) = tool { tool.unsandboxed } else { None };
        let browser = match unsandboxed.and_then(|unsandboxed| unsandboxed.browser) {
            Some(_) => Some(Arc::new(BrowserEnv::new(&setup).await?)),
            None => None,
        };
        let route = match browser.clone() {
            Some(browser) => ToolRoute::Browser(browser),
            None => ToolRoute::Proxy(setup.proxy(setup.max_bytes * ALLOWANCE).await?),
        };
        let mut visits = Visits::default();
        visits.runs_scripts = browser.is_some();
        let relay =
            unsandboxed.map(|it| Relay::start(it, browser, &setup, workspace)).transpose()?;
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
            opened: Vec::new(),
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
        let other_program = self.collect_visits();
        let visits = match self.tool {
            _ if call.denied => Vec::new(),
            ClientTool::Fetch => vec![web::fetched(&call, &mut self.visits)],
            ClientTool::Search => vec![web::searched(&call)],
            ClientTool::Shell(_) => self.visits.take_for(&call.subject),
        };
        let line = ledger_call(&call, &visits);
        if !visits.is_empty() && line.outcome == Outcome::Ok {
            self.unread_start = None;
        }
        let ending = other_program
            .map(|program| Ending::Invalid(format!("the agent fetched with {program}")))
            .or_else(|| self.broken_shell(&call, !visits.is_empty()))
            .or_else(|| self.refusal(visits.last()?));
        self.opened.extend(visits.iter().map(OpenedPage::from));
        match &call.result {
            Some(text) => self.ledger.append(&self.meter.call(&self.method, line, &[text], &[]))?,
            None => _ = self.unmetered.insert(call.id, line.outcome),
        }
        Ok(ending)
    }

    /// Adds what only we know of the trial.
    pub(super) fn finish(mut self, bill: &mut Bill) {
        for call in &mut bill.calls {
            call.unmetered = self.unmetered.remove(call.key.id());
        }
        if self.shell.is_some() {
            // Those that a command fetched beside the ones that it named.
            self.opened.extend(self.visits.take_for("").iter().map(OpenedPage::from));
        }
        bill.watched = Some(self.opened);
        bill.unsandboxed = self.shell.is_some_and(|shell| shell.confinement == Confinement::None);
    }

    /// Takes what the proxies and the relay have seen. Names another program, if one has fetched.
    fn collect_visits(&mut self) -> Option<String> {
        let traffic = self.route.proxy().take_traffic();
        let own = self.shell.as_ref().map(|shell| shell.program);
        let mut other = own.and_then(|own| evasion::other_program(own, &traffic.pages));
        self.visits.add_traffic(traffic);
        for reply in self.relay.iter().flat_map(Relay::take_told) {
            self.visits.add(Visit::of_reply(reply, Format::Numbered));
        }
        let shell = self.shell.as_ref()?;
        let traffic = shell.other_proxy.take_traffic();
        let mut has_fetched = other.is_some();
        if evasion::are_own(shell.program, &traffic.pages) {
            self.visits.add_traffic(traffic);
        } else if traffic.has_received() {
            (has_fetched, other) = (true, evasion::other_program(shell.program, &traffic.pages));
        }
        let name = other.map(|name| format!(", {name}")).unwrap_or_default();
        has_fetched.then(|| format!("another program{name}"))
    }

    fn broken_shell(&self, call: &EndedCall, was_seen: bool) -> Option<Ending> {
        let (shell, output) = (self.shell.as_ref()?, call.result.as_deref()?);
        if call.failed && output.starts_with("bwrap: ") {
            let cause = shortened(output, 200);
            return Some(Ending::Skipped(format!(
                "the client's sandbox does not work here: {cause}"
            )));
        }
        let can_evade = shell.confinement != Confinement::FilesAndNetwork && !call.denied;
        (can_evade && evasion::drops_proxy(&call.subject, was_seen))
            .then(|| Ending::Invalid("the agent fetched without the proxy".into()))
    }

    /// A tool that will not open the task's own site cannot be judged by the task.
    fn refusal(&self, visit: &Visit) -> Option<Ending> {
        let is_at_start = visit.asked.as_ref()?.origin() == self.unread_start.as_ref()?.origin();
        let reason = visit.verdict.reason.clone()?;
        (is_at_start && visit.verdict.outcome == Outcome::Refused)
            .then_some(Ending::Skipped(reason))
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

/// A call with several pages is told by the last that had content, or else by the last failure.
fn ledger_call(call: &EndedCall, visits: &[Visit]) -> LedgerCall {
    let best = visits.iter().max_by_key(|visit| visit.verdict.outcome == Outcome::Ok);
    let Verdict { outcome, reason } = match best {
        Some(visit) => visit.verdict.clone(),
        None if call.denied => Verdict::new(Outcome::Refused, "the client denied the command"),
        None if call.failed => Verdict::new(Outcome::Error, "the command failed"),
        None => Verdict::OK,
    };
    let mut misses = Misses::default();
    visits.iter().for_each(|visit| misses += visit.misses);
    LedgerCall {
        id: call.id.clone(),
        tool: call.tool.clone(),
        url: best.and_then(|visit| OpenedPage::from(visit).url),
        outcome,
        reason,
        status: best.and_then(|visit| visit.status),
        ms: millis(call.time),
        purpose: if best.is_some() { Purpose::Page } else { Purpose::Other },
        part: None,
        images: None,
        metrics: Metrics { misses, ..Metrics::default() },
    }
}
