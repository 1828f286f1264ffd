//! What is asked of the sessions: which to count, and what to work out.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::By;
use crate::accounting::{Change, Turn};
use crate::sessions::{Arguments, Client, Outline, Request, Session, server_of};

/// Gives the MCP servers in a client's settings, if it has any settings on this machine.
pub type ConfiguredServers = fn(&Client) -> Option<Vec<String>>;

#[derive(Debug, Clone, Default)]
pub struct Query {
    /// Session files, and folders to search.
    pub paths: Vec<PathBuf>,
    /// The file of the history, which then holds what was once in those folders too.
    pub history: Option<PathBuf>,
    pub ledgers: Vec<PathBuf>,
    /// The start of a session's id.
    pub session: Option<String>,
    pub latest: bool,
    /// A folder, or a part of a folder's name.
    pub project: Option<String>,
    pub agent: Option<String>,
    /// Parts of models' names. If there are any, only those models' requests count.
    pub models: Vec<String>,
    /// Tools or servers. If there are any, only their results count.
    pub tools: Vec<String>,
    pub period: Period,
    /// A period to set beside that one.
    pub previous: Option<Period>,
    /// For each agent that deletes old sessions, how long it keeps them.
    pub retention: BTreeMap<&'static str, SignedDuration>,
    /// Called only if a finding needs it, since a settings file can have megabytes.
    pub configured_servers: Option<ConfiguredServers>,
    pub trials: bool,
    /// How many single calls to list.
    pub top: usize,
    /// How many findings to give.
    pub findings: usize,
    pub changes: Vec<Change>,
    pub groupings: Vec<By>,
    pub timelines: Timelines,
    /// Keep the costliest calls of each command, file and host.
    pub breakdown: bool,
    pub arguments: Arguments,
}

/// Which sessions keep their timeline in the summary.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Timelines {
    #[default]
    None,
    /// As many as [`Query::top`].
    Costliest,
    All,
}

#[derive(Debug, Clone, Copy, Default, serde::Serialize)]
pub struct Period {
    pub since: Option<Timestamp>,
    /// The first moment that is not counted.
    pub before: Option<Timestamp>,
}

impl Period {
    pub(super) fn covers(self, at: Option<Timestamp>) -> bool {
        self.since.is_none_or(|since| at.is_some_and(|at| at >= since))
            && self.before.is_none_or(|before| at.is_some_and(|at| at < before))
    }

    fn meets(self, span: Option<(Timestamp, Timestamp)>) -> bool {
        self.since.is_none_or(|since| span.is_some_and(|(_, last)| last >= since))
            && self.before.is_none_or(|before| span.is_some_and(|(first, _)| first < before))
    }

    /// The period of the same length that ends where this one begins.
    pub fn previous(self, now: Timestamp) -> Option<Self> {
        let since = self.since?;
        let length = self.before.map_or(now, |before| before.min(now)).duration_since(since);
        let start = since.checked_sub(length).ok().filter(|start| *start < since)?;
        Some(Self { since: Some(start), before: Some(since) })
    }
}

impl Query {
    pub(super) fn matches(&self, session: &Outline) -> bool {
        let in_project = |wanted: &String| {
            session.project.as_ref().is_some_and(|project| match Path::new(wanted) {
                folder if folder.is_absolute() => Path::new(project).starts_with(folder),
                _ => project.contains(wanted),
            })
        };
        self.session.as_ref().is_none_or(|start| session.name.starts_with(start))
            && self.agent.as_ref().is_none_or(|wanted| wanted == session.client.agent())
            && self.project.as_ref().is_none_or(in_project)
    }

    /// Whether a session passes the filters that take or leave it whole.
    pub(super) fn selects(&self, session: &Outline) -> bool {
        !session.is_empty && self.matches(session) && (self.trials || !session.is_trial())
    }

    /// False only if nothing of the session can be counted, in either period.
    pub(super) fn may_count(&self, session: &Outline) -> bool {
        let mut periods = [self.period].into_iter().chain(self.previous);
        self.selects(session) && periods.any(|period| period.meets(session.span))
    }

    /// Whether a session would be counted, and has anything to count.
    pub(super) fn shows(&self, session: &Session) -> bool {
        self.selects(&session.outline()) && session.completed().any(|it| self.wants(it))
    }

    pub(super) fn wants(&self, request: &Request) -> bool {
        self.period.covers(request.at) && self.has_model(&request.model)
    }

    /// For an export or `--forget`, which take listed requests, and with each the unlisted ones of
    /// its time, whatever their model.
    pub(super) fn ensure_can_divide(&self, session: &Session) -> anyhow::Result<()> {
        if !self.models.is_empty() && !session.unlisted().is_empty() {
            anyhow::ensure!(
                session.charges().iter().map(|(model, _)| self.has_model(model)).all_equal(),
                "--model cannot divide session {}, of which some requests are known only as a sum; \
                 choose by --session, --project or a period",
                session.name()
            );
        }
        Ok(())
    }

    /// Whether the filters leave a session all its requests.
    pub(super) fn wants_whole_sessions(&self) -> bool {
        self.period.meets(None) && self.models.is_empty()
    }

    pub(super) fn counts(&self, turn: &Turn) -> bool {
        !(turn.inherited || turn.excluded)
            && self.period.covers(turn.at)
            && self.has_model(&turn.model)
    }

    pub(super) fn has_tool(&self, tool: &str) -> bool {
        self.tools.is_empty() || self.tools.iter().any(|wanted| Self::names(wanted, tool))
    }

    /// A tool of a server is also known by its own name, and by the server's.
    pub fn names(wanted: &str, tool: &str) -> bool {
        let own = tool.rsplit("__").next().unwrap_or(tool);
        let is_named = |name| Change::is_same_server(name, wanted.trim_start_matches("mcp__"));
        // Claude Code calls a plugin's server `plugin_<plugin>_<server>`.
        let plugin = |server| str::strip_prefix(server, "plugin_")?.split('_').next();
        let is_server = |server| is_named(server) || plugin(server).is_some_and(is_named);
        [tool, own].iter().any(|name| name.eq_ignore_ascii_case(wanted))
            || server_of(tool).is_some_and(is_server)
    }

    fn has_model(&self, model: &str) -> bool {
        let is_part = |part: &String| model.to_lowercase().contains(&part.to_lowercase());
        self.models.is_empty() || self.models.iter().any(is_part)
    }
}
