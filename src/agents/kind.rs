//! The agents that `run` can put to work.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, VariantArray};

use super::Agent;
use super::anthropic::Anthropic;
use super::browser_use::BrowserUse;
use super::claude::Claude;
use super::codex::Codex;
use crate::methods::{ClientTool, Mode};
use crate::text::Named;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, VariantArray, EnumMessage)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum AgentKind {
    /// No model and no cost: follows each task's route through the real tools
    Scripted,
    /// Claude Code, as `claude -p`
    Claude,
    /// Codex, as `codex exec`
    Codex,
    /// A plain tool loop on the Messages API
    Anthropic,
    /// browser-use's own agent and browser; its methods are browser-use and browser-use-vision
    BrowserUse,
}

impl Named for AgentKind {}

impl AgentKind {
    /// `None` for the scripted agent, which takes a script and not a prompt.
    pub(crate) fn driver(self, model: Option<String>) -> Result<Option<Box<dyn Agent>>> {
        match self {
            AgentKind::Scripted => Ok(None),
            AgentKind::Claude => Ok(Some(Box::new(Claude::new(model)?))),
            AgentKind::Codex => Ok(Some(Box::new(Codex::new(model)?))),
            AgentKind::Anthropic => Ok(Some(Box::new(Anthropic::new(model)?))),
            AgentKind::BrowserUse => Ok(Some(Box::new(BrowserUse::new(model)?))),
        }
    }

    /// Which of the registry's methods the agent can be given.
    pub(crate) fn modes(self) -> &'static [Mode] {
        match self {
            AgentKind::BrowserUse => &[Mode::OwnBrowser],
            AgentKind::Claude | AgentKind::Codex => &[Mode::Serve, Mode::Client],
            AgentKind::Scripted | AgentKind::Anthropic => &[Mode::Serve],
        }
    }

    /// For an agent that has tools of its own: whether this is one of them.
    pub(crate) fn has(self, tool: ClientTool) -> bool {
        self == AgentKind::Claude || !matches!(tool, ClientTool::Fetch)
    }
}
