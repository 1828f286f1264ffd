//! The names that a record gives to work and to text: whose it is, and what it was done for.

use compact_str::CompactString;
use itertools::Itertools;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AdditionKind, Session};
use base::tokens::is_default;

/// The kind of a subagent whose files do not name one.
const UNNAMED: &str = "(unnamed)";

/// What a request was made for.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")] #[schemars(with = "Option<String>")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Labels {
    pub branch: Option<CompactString>,
    pub skill: Option<CompactString>,
    /// The kind of subagent that made it.
    pub subagent: Option<CompactString>,
    /// Other sessions have a say in this, so it is only filled in for a query that asks.
    #[serde_with(skip_apply)]
    #[serde(skip)]
    pub pr: Option<CompactString>,
}

/// A session's first mention of a pull request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PullRequest {
    /// As `owner/name`.
    pub repo: String,
    pub number: u64,
    /// The index of the request that it follows.
    pub request: usize,
}

/// Where a text comes from that the client adds by itself.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Hook {
        /// As the client has it, such as `PostToolUse:Bash`.
        event: String,
        /// The name of its script or program.
        command: Option<String>,
    },
    /// A file of instructions, such as a CLAUDE.md, by its path.
    Memory(String),
    /// The list of the skills that the model may use.
    Skills,
}

/// What the provider said of one of a plan's limits.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Quota {
    /// `None` if it was not said, as for a limit on spending.
    pub window_minutes: Option<u64>,
    /// Which of several limits it is, where that is not the plan's usual one.
    pub pool: Option<String>,
    pub used_percent: Option<f64>,
    /// A request was refused for it.
    pub refused: bool,
    #[schemars(with = "Option<String>")]
    pub resets_at: Option<Timestamp>,
    /// When this was first said, and when last.
    #[schemars(with = "Option<(String, String)>")]
    pub said: Option<(Timestamp, Timestamp)>,
}

impl Session {
    /// The last percentage of each limit.
    pub(crate) fn latest_quotas(&self) -> Vec<Quota> {
        let readings = self.quotas.iter().rev().filter(|it| it.used_percent.is_some());
        let latest = readings.unique_by(|it| (&it.pool, it.window_minutes));
        latest.sorted_by_key(|it| it.window_minutes).cloned().collect()
    }

    /// Gives every request of a subagent a kind, and no other request one. A thread that begins with
    /// its parent's prompt is the client's own, and no subagent.
    pub(crate) fn name_subagents(&mut self) {
        let mut branches = foldhash::HashSet::default();
        for request in &mut self.requests {
            if request.added.iter().any(|it| matches!(it.kind, AdditionKind::Branch { .. })) {
                branches.insert(request.thread.clone());
            }
            let by_subagent = self.is_subagent
                || (request.thread.is_some() && !branches.contains(&request.thread));
            let kind = request.labels.subagent.take().unwrap_or(CompactString::const_new(UNNAMED));
            request.labels.subagent = by_subagent.then_some(kind);
        }
    }
}

impl PullRequest {
    pub(crate) fn name(&self) -> String {
        format!("{}#{}", self.repo, self.number)
    }
}

impl Origin {
    /// A hook that fires for several tools is still one hook, which one change removes.
    pub fn whole(&self) -> Self {
        match self {
            Self::Hook { event, command: command @ Some(_) } => {
                let event = event.split(':').next().unwrap_or_default().into();
                Self::Hook { event, command: command.clone() }
            }
            other => other.clone(),
        }
    }

    /// Whether a user who wrote `text` means it.
    pub fn is_called(&self, text: &str) -> bool {
        let has = |it: &Self| it.name().to_lowercase().contains(&text.to_lowercase());
        has(self) || has(&self.whole())
    }

    pub fn name(&self) -> String {
        match self {
            Self::Hook { event, command: Some(command) } => format!("{event} ({command})"),
            Self::Hook { event: name, .. } | Self::Memory(name) => name.clone(),
            Self::Skills => "the list of skills".into(),
        }
    }
}

impl Quota {
    pub(crate) fn is_hit(&self) -> bool {
        self.refused || self.used_percent >= Some(100.0)
    }

    /// Adds it to a session's list. Most say what the last one of their limit did.
    pub(super) fn add_to(self, all: &mut Vec<Self>) {
        let limit = |it: &Self| (it.window_minutes, it.pool.clone());
        let last = all.iter_mut().rev().take(4).find(|it| limit(it) == limit(&self));
        match last {
            Some(last) if *last == (Self { said: last.said, ..self.clone() }) => {
                last.said = last.said.zip(self.said).map(|((first, _), (_, now))| (first, now));
            }
            _ => all.push(self),
        }
    }
}
