//! The methods that use a tool of the agent's own client: WebFetch, a web search, or a shell with
//! one command-line tool in it. No server of ours takes part; `agents/client_tool` watches them.

use url::Url;

use super::browser::BrowserEnv;
use super::{Failure, Mode, Route, Spec, Work, agent_browser, curl, lynx, oc, playwright_cli};
use base::address::is_private_host;
use base::method_names::{SHELL_SUFFIX, WEB_FETCH, WEB_SEARCH};
use sys::{Command, Program};

#[derive(Clone, Copy)]
pub enum ClientTool {
    Fetch,
    Search,
    Shell(ShellTool),
}

#[derive(Clone, Copy)]
pub struct ShellTool {
    pub program: &'static Program<'static>,
    /// `None` for a program that runs inside the client's sandbox.
    pub unsandboxed: Option<UnsandboxedProgram>,
}

/// A program that the sandbox would break: each command gets a sandbox of its own, which no
/// browser outlives, and oc cannot use the sandbox's proxy. We run it outside for the shell, and so
/// allow only the commands and flags that read and operate pages. Both are lists of words.
#[derive(Clone, Copy)]
pub struct UnsandboxedProgram {
    pub verbs: &'static str,
    pub flags: &'static str,
    /// Makes the command for these arguments. `None` for oc, which has no browser.
    pub browser: Option<BrowserCommand>,
}

type BrowserCommand = fn(&BrowserEnv, &[String]) -> Result<Command, Failure>;

impl ClientTool {
    /// Why it cannot be sent to a page, where that is known without spending anything.
    pub fn cannot_open(self, page: &Url) -> Option<&'static str> {
        let has_dot = page.host_str().is_some_and(|host| host.contains('.'));
        match self {
            Self::Search if is_private_host(page) => Some("a search cannot reach a private host"),
            Self::Fetch if !has_dot => {
                Some("WebFetch refuses a host without a dot; for localhost, write 127.0.0.1")
            }
            Self::Fetch if !page.username().is_empty() => {
                Some("WebFetch refuses an address with a login in it; use --header")
            }
            _ => None,
        }
    }
}

pub(super) fn web_fetch() -> Spec {
    Spec {
        aliases: &["web-fetch"],
        invocation: "claude --tools WebFetch, whose own model request for each page is in its cost"
            .into(),
        departures: "our proxy opens its HTTPS to see each page, so sites see the proxy's TLS client",
        client_tool: Some(ClientTool::Fetch),
        ..Spec::not_served(WEB_FETCH, Mode::Client)
    }
}

pub(super) fn web_search() -> Spec {
    Spec {
        aliases: &["web-search"],
        invocation: "claude --tools WebSearch, or Codex with web_search = \"live\"; the fee for each search is in its cost".into(),
        route: Route::Hosted("the model's provider".into()),
        client_tool: Some(ClientTool::Search),
        ..Spec::not_served(WEB_SEARCH, Mode::Client)
    }
}

pub(super) fn shells() -> [Spec; 5] {
    let inside = |program| ShellTool { program, unsandboxed: None };
    let unsandboxed = |program, verbs, flags, browser| ShellTool {
        program,
        unsandboxed: Some(UnsandboxedProgram { verbs, flags, browser }),
    };
    let oc = unsandboxed(
        &oc::OC,
        "open raw do read next find help",
        "--budget --json --html -v --",
        None,
    );
    let playwright = unsandboxed(
        &playwright_cli::PLAYWRIGHT_CLI,
        "open close goto go-back go-forward reload snapshot find eval click dblclick hover type \
         fill select check uncheck press mousewheel dialog-accept dialog-dismiss tab-list tab-new \
         tab-select tab-close",
        "--raw --json --depth --regex --submit --",
        Some(playwright_cli::command),
    );
    let agent_browser = unsandboxed(
        &agent_browser::AGENT_BROWSER,
        "open close back forward reload snapshot get is find eval wait click dblclick hover focus \
         type fill select check uncheck press scroll scrollintoview dialog tab",
        "--json -i --interactive -c --compact -d --depth -s --selector -u --urls --text --load \
         --url --name --exact",
        Some(agent_browser::command),
    );
    [
        shell(curl::spec(), inside(&curl::CURL)),
        shell(lynx::spec(), inside(&lynx::LYNX)),
        shell(oc::spec(), oc),
        shell(playwright_cli::spec(), playwright),
        shell(agent_browser::spec(), agent_browser),
    ]
}

fn shell(twin: Spec, tool: ShellTool) -> Spec {
    let (work, departures) = match tool.unsandboxed {
        None => (
            Work::Reading,
            "our proxy opens its HTTPS to see each page, so sites see the proxy's TLS client",
        ),
        Some(UnsandboxedProgram { browser: None, .. }) => {
            (Work::Reading, "it runs outside the sandbox, with private state")
        }
        Some(_) => (
            Work::Forms,
            "it runs outside the sandbox, with only the commands that read and operate pages; our proxy opens its HTTPS to see each page, so sites see the proxy's TLS client",
        ),
    };
    Spec {
        invocation: format!("{} in the client's shell, as the model writes it", twin.name),
        departures,
        work,
        route: twin.route,
        needs: twin.needs,
        client_tool: Some(ClientTool::Shell(tool)),
        ..Spec::not_served(&format!("{}{SHELL_SUFFIX}", twin.name), Mode::Client)
    }
}
