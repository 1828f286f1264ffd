//! The agents that `run` can put to work.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::Agent;
use super::anthropic::Anthropic;
use super::browser_use::BrowserUse;
use super::claude::Claude;
use super::codex::Codex;
use crate::methods::Spec;
use crate::methods::browser_use::{SIGHTED, UNSIGHTED};

#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, IntoStaticStr, VariantArray, EnumMessage,
)]
#[strum(serialize_all = "kebab-case")]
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

    /// For an agent that brings its own browser: those of its conditions that are named, or else
    /// all. `None` for an agent that takes its methods from our server.
    pub(crate) fn own_methods(self, names: &[String]) -> Result<Option<Vec<&'static Spec>>> {
        let own = [&UNSIGHTED, &SIGHTED];
        let names = names.iter().map(|name| name.trim().to_lowercase());
        let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
        let is_own = |name: &&String| own.iter().any(|spec| spec.name == *name);
        if self != AgentKind::BrowserUse {
            return match names.iter().find(is_own) {
                Some(name) => bail!("{name} runs only with --agent browser-use"),
                None => Ok(None),
            };
        }
        if let Some(name) = names.iter().find(|name| !is_own(name)) {
            bail!(
                "browser-use brings its own browser, so its methods are {} and {}, not `{name}`",
                UNSIGHTED.name,
                SIGHTED.name
            );
        }
        let chosen = |spec: &&Spec| names.is_empty() || names.iter().any(|name| name == spec.name);
        Ok(Some(own.into_iter().filter(chosen).collect()))
    }
}
