//! What is asked of the sessions: which to count, and what to work out.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;

use super::{By, NO_GROUP, Period, Survey};
use crate::accounting::{Change, Plan, Turn};
use crate::sessions::{
    Arguments, Client, ClientRef, Labels, Origin, Outline, Request, Session, server_of,
};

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
    /// For a person, a repository and so on, the groups that count. With a hook or a memory file,
    /// only its text does.
    pub filters: BTreeMap<By, Vec<String>>,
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
    pub plans: Vec<Plan>,
    /// The one or two fields that the summary's `groups` are by.
    pub by: Vec<By>,
    /// More groupings, each by itself.
    pub groupings: Vec<By>,
    /// Work out what filled each window of a plan's limits.
    pub limits: bool,
    pub timelines: Timelines,
    /// Keep the calls of each command, file and host, and the sessions and tools of each group.
    pub breakdown: bool,
    pub arguments: Arguments,
    /// Filled in when the query is answered.
    pub survey: Arc<Survey>,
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

impl Query {
    pub(super) fn matches(&self, session: &Outline) -> bool {
        let in_project = |wanted: &String| {
            session.project.as_ref().is_some_and(|project| match Path::new(wanted) {
                folder if folder.is_absolute() => Path::new(project).starts_with(folder),
                _ => project.contains(wanted),
            })
        };
        let repo = || {
            self.survey.repositories.name_of(session.project.as_deref(), session.repo.as_deref())
        };
        self.session.as_ref().is_none_or(|start| session.name.starts_with(start))
            && self.has_holder(session.client, session.person.as_deref())
            && self.project.as_ref().is_none_or(in_project)
            && (!self.filters.contains_key(&By::Repo) || self.has(By::Repo, repo().as_deref()))
    }

    pub(super) fn has_holder(&self, client: ClientRef, person: Option<&str>) -> bool {
        self.agent.as_ref().is_none_or(|wanted| wanted == client.agent())
            && self.has(By::Person, person)
    }

    /// A group is also known by the end of its name: `app` for `team/app`, `65` for `team/app#65`.
    fn has(&self, by: By, name: Option<&str>) -> bool {
        let name = name.unwrap_or(NO_GROUP);
        let is_named = |wanted: &String| match by {
            By::Branch => name == wanted,
            _ => {
                let ends = name.match_indices(['/', '#', ':']).map(|(at, _)| &name[at + 1..]);
                ends.chain([name])
                    .any(|it| it.eq_ignore_ascii_case(wanted.trim_start_matches(['/', '#'])))
            }
        };
        self.filters.get(&by).is_none_or(|wanted| wanted.iter().any(is_named))
    }

    fn has_labels(&self, labels: &Labels) -> bool {
        self.filters.keys().all(|by| by.label(labels).is_none_or(|name| self.has(*by, name)))
    }

    /// Whether only some of the text in each prompt counts.
    pub fn is_narrowed(&self) -> bool {
        !self.tools.is_empty() || self.filters.keys().any(|by| by.is_of_added_text())
    }

    pub(super) fn has_origin(&self, origin: &Origin) -> bool {
        let wanted = By::of_origin(origin).and_then(|by| self.filters.get(&by));
        wanted.is_some_and(|names| names.iter().any(|name| origin.is_called(name)))
    }

    /// Whether a session passes the filters that take or leave it whole.
    pub(super) fn selects(&self, session: &Outline) -> bool {
        !session.is_empty && self.matches(session) && (self.trials || !session.is_trial())
    }

    /// False only if nothing of the session can be counted, in any period.
    pub(super) fn may_count(&self, session: &Outline) -> bool {
        let windows = self.survey.windows.iter().map(|window| window.period);
        let mut periods = [self.period].into_iter().chain(self.previous).chain(windows);
        self.selects(session) && periods.any(|period| period.meets(session.span))
    }

    /// Completes the labels that a record's requests are chosen and grouped by.
    pub(super) fn label(&self, session: &mut Session) {
        session.name_subagents();
        self.survey.repositories.label(session);
    }

    /// Whether a session would be counted, and has anything to count.
    pub(super) fn shows(&self, session: &mut Session) -> bool {
        self.label(session);
        self.selects(&session.outline()) && session.completed().any(|it| self.wants(it))
    }

    pub(super) fn wants(&self, request: &Request) -> bool {
        self.period.covers(request.at)
            && self.has_model(&request.model)
            && self.has_labels(&request.labels)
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

    /// Whether it chooses by no more than a period, an agent and a person.
    pub(super) fn takes_all_sessions(&self) -> bool {
        let is_open = self.session.is_none() && self.project.is_none() && self.models.is_empty();
        is_open && self.filters.keys().all(|by| *by == By::Person)
    }

    /// Whether the filters leave a session all its requests.
    pub(super) fn wants_whole_sessions(&self) -> bool {
        self.period.meets(None) && self.takes_any_request()
    }

    /// Whether it chooses a session's requests by nothing but their time.
    pub(super) fn takes_any_request(&self) -> bool {
        let divides = |by: &By| by.label(&Labels::default()).is_some();
        self.models.is_empty() && !self.filters.keys().any(divides)
    }

    pub(super) fn counts(&self, turn: &Turn) -> bool {
        !(turn.inherited || turn.excluded)
            && self.period.covers(turn.at)
            && self.has_model(&turn.model)
            && self.has_labels(&turn.labels)
    }

    pub(super) fn has_tool(&self, tool: &str) -> bool {
        !self.is_narrowed() || self.tools.iter().any(|wanted| Self::names(wanted, tool))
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
