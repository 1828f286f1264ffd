//! What each kind of agent is driven by, and which methods it can be given.

use anyhow::Result;

use super::Agent;
use super::anthropic::Anthropic;
use super::browser_use::BrowserUse;
use super::claude::Claude;
use super::codex::Codex;
use results::trials::AgentKind;
use server::methods::{ClientTool, Mode};

/// `None` for the scripted agent, which takes a script and not a prompt.
pub(crate) fn driver(kind: AgentKind, model: Option<String>) -> Result<Option<Box<dyn Agent>>> {
    match kind {
        AgentKind::Scripted => Ok(None),
        AgentKind::Claude => Ok(Some(Box::new(Claude::new(model)?))),
        AgentKind::Codex => Ok(Some(Box::new(Codex::new(model)?))),
        AgentKind::Anthropic => Ok(Some(Box::new(Anthropic::new(model)?))),
        AgentKind::BrowserUse => Ok(Some(Box::new(BrowserUse::new(model)?))),
    }
}

/// Which of the registry's methods an agent can be given.
pub(crate) fn modes_for(kind: AgentKind) -> &'static [Mode] {
    match kind {
        AgentKind::BrowserUse => &[Mode::OwnBrowser],
        AgentKind::Claude | AgentKind::Codex => &[Mode::Serve, Mode::Client],
        AgentKind::Scripted | AgentKind::Anthropic => &[Mode::Serve],
    }
}

/// Whether a tool is among an agent's own.
pub(crate) fn has_tool(kind: AgentKind, tool: ClientTool) -> bool {
    match kind {
        AgentKind::Claude => true,
        AgentKind::Codex => !matches!(tool, ClientTool::Fetch),
        AgentKind::Scripted | AgentKind::Anthropic | AgentKind::BrowserUse => false,
    }
}
