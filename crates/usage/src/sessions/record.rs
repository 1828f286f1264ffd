//! The session record: what every source makes of its client's files, and all that accounting sees.
//!
//! It holds sizes, counts, times, ids and the labels that a report shows, and no other text of a
//! conversation. Serde saves and loads it whole.
//! A field at its default is left out, so a new field needs no new version.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{As, Same, Seq, apply};

use super::{CallKey, Checkpoint, ClientRef, Labels, Origin, PullRequest, Quota, Size, ToolCall};
use base::files::Version;
use base::text::Named;
use base::tokens::{Charge, is_default};

#[apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Session {
    #[serde_with(skip_apply)]
    pub v: Version,
    #[serde_with(skip_apply)]
    #[schemars(with = "String")]
    pub client: ClientRef,
    /// Whose it is, in an export.
    pub person: Option<String>,
    /// The file that it was read from, or the first of them.
    pub file: String,
    /// When it began, by its own account.
    #[schemars(with = "Option<String>")]
    pub began: Option<Timestamp>,
    /// The program's id of the session, which its subagents share.
    pub id: Option<String>,
    /// The folder that the agent worked in.
    pub project: Option<String>,
    /// Its repository: `owner/name`, or the folder of one that has no remote.
    pub repo: Option<String>,
    pub pull_requests: Vec<PullRequest>,
    /// A source gives it as it was written. Loading then takes out what may be a secret.
    pub title: Option<String>,
    pub requests: Vec<Request>,
    /// What was added after the last request began; the next one will carry it.
    pub pending: Vec<Addition>,
    /// The program's own totals, which cover requests that it does not list.
    pub checkpoints: Vec<Checkpoint>,
    /// What each thread was told of its tools, as far as the file shows it.
    #[serde(with = "As::<Seq<(Same, Same)>>")]
    #[schemars(with = "Vec<(Option<String>, Definitions)>")]
    pub definitions: BTreeMap<Option<String>, Definitions>,
    /// How much of its plan's limits the account has used, each time that the provider said
    /// something new.
    pub quotas: Vec<Quota>,
    /// The whole of it is a subagent of another session.
    pub is_subagent: bool,
    /// What a session and its forks have in common.
    pub lineage: Option<u64>,
    /// Where each file is one thread of a family: this thread, then those that it descends from.
    pub threads: Vec<String>,
    /// Read from a program's output, which repeats its transcript with less in it.
    pub is_stream: bool,
    /// The session goes on from a history that could not be found.
    pub lacks_history: bool,
    /// Other responses may have the same ids, here or elsewhere, so a copy must have the same time too.
    pub reuses_ids: bool,
    /// Lines that could not be read.
    pub unreadable: u64,
    /// Rows of a type that we do not know.
    pub unknown: u64,
    /// Its file looks like a session, and gave no request.
    pub is_unread: bool,
    /// What stopped the reading before the end.
    pub failure: Option<String>,
}

/// The sizes of what a fixed prompt is made of. They only weigh its parts against each other.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Definitions {
    /// Of the system prompt's own text.
    pub system: u64,
    pub tools: BTreeMap<String, u64>,
}

/// Why a request could not read from the cache what the one before it had left there.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum MissCause {
    /// The cache expired during a pause.
    Idle,
    /// Each model has a cache of its own.
    Model,
    /// The tools' definitions changed.
    Tools,
    /// The system prompt changed.
    System,
    /// The effort, the speed, the thinking or the permission mode changed.
    Settings,
    /// A skill was loaded, which may bring its own tools and settings.
    Skill,
    /// The session was resumed, so that the client built its prompt anew.
    Resume,
    /// An earlier message was changed or dropped.
    History,
    /// More was added at once than the provider looks back over for a cached prompt.
    Lookback,
    /// The provider had the conversation only as it was some requests earlier.
    Lag,
    Unknown,
}

impl Named for MissCause {}

impl MissCause {
    /// To follow "a miss".
    pub fn explained(self) -> &'static str {
        match self {
            Self::Idle => "after a pause",
            Self::Model => "after a change of model",
            Self::Tools => "after the tools changed",
            Self::System => "after the system prompt changed",
            Self::Settings => "after a change of effort or mode",
            Self::Skill => "after a skill was loaded",
            Self::Resume => "after the session was resumed",
            Self::History => "after earlier messages changed",
            Self::Lookback => "after very many calls at once",
            Self::Lag => "while the provider's cache lagged",
            Self::Unknown => "for no known cause",
        }
    }
}

/// One model request and its response.
#[apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    /// The provider's id of the response.
    pub id: Option<String>,
    /// The provider's id of the request.
    pub request_id: Option<String>,
    #[schemars(with = "Option<String>")]
    pub at: Option<Timestamp>,
    pub model: String,
    /// The subagent that made it, where one file holds several conversations.
    pub thread: Option<String>,
    pub labels: Labels,
    /// How many prompts that the user wrote it was the first to carry.
    pub prompts: u64,
    pub charge: Charge,
    /// Where a model ran several times for it. `charge` then sums only the main ones.
    pub iterations: Vec<Iteration>,
    /// The part of the output that was reasoning.
    pub reasoning: u64,
    /// The stored size of that reasoning, in the form that is sent back.
    pub reasoning_bytes: u64,
    /// The text and the calls of the response, where the reader needs their size.
    pub written: Size,
    /// About how many tokens of the response were prose.
    pub prose: u64,
    /// The reasoning that is stored as text, in an unfinished response.
    pub thinking: Size,
    /// Its rows were written before the response had ended, so its output count may be too low.
    pub unfinished: bool,
    /// The model requests that its calls made, which only the program's totals hold.
    pub unlisted_requests: u64,
    /// What the provider says, or the file shows, has changed since the request before.
    pub changed: Option<MissCause>,
    /// What happened before it that can break a cache, though it does not always.
    pub suspected: Option<MissCause>,
    /// Its response is the summary for a compaction.
    pub summarizes: bool,
    /// A request with the same id and counts is another one, unless it is in one of the session's `threads`.
    pub has_lookalikes: bool,
    /// Whether the provider's final usage was seen. Until then `charge` is partial.
    pub complete: bool,
    /// Made and paid for in the session that this one was forked from.
    pub inherited: bool,
    /// It was forgotten, or not chosen for an export. It is kept for what later requests carried of it.
    pub excluded: bool,
    /// What joined the prompt since the request before, apart from the model's own output.
    pub added: Vec<Addition>,
    pub calls: Vec<ToolCall>,
}

/// One run of a model within a request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Iteration {
    pub model: String,
    #[serde(flatten)]
    pub charge: Charge,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// It writes the response.
    Main,
    /// It writes a summary of the conversation, which the next iteration goes on from.
    Compaction,
    /// An advisor, or a model that declined and was replaced by another.
    Side,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Addition {
    pub kind: AdditionKind,
    pub size: Size,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Box<Origin>>,
}

/// What an addition to a prompt is.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AdditionKind {
    /// The system prompt and the program's own tools.
    System,
    Definitions {
        server: String,
    },
    User,
    /// Notes and reminders from the agent's program.
    Client,
    Result {
        #[schemars(with = "String")]
        call: CallKey,
        cut: bool,
    },
    /// The history was replaced by a summary.
    Compaction {
        /// The request that wrote the summary is among those listed.
        listed: bool,
        /// The last response and its results were set aside, and follow the summary.
        keeps_last: bool,
    },
    Summary,
    /// The results of these calls were taken out of the history.
    Cleared {
        #[schemars(with = "Vec<String>")]
        calls: Vec<CallKey>,
    },
    /// The user went back to the response of the request with this index, or to the very start.
    Rewind {
        to: Option<usize>,
    },
    /// This thread begins with its parent's whole prompt, for one task such as a summary.
    Branch {
        compacts: bool,
    },
}

impl Request {
    /// Whether it is a part of its session's bill.
    pub(crate) fn counts(&self) -> bool {
        self.complete && !self.inherited && !self.excluded
    }

    /// Each run of a model for it, with the model's name.
    pub(crate) fn runs(&self) -> impl Iterator<Item = (&str, Charge, Role)> {
        let only = self.iterations.is_empty().then_some((&*self.model, self.charge, Role::Main));
        self.iterations.iter().map(|it| (&*it.model, it.charge, it.role)).chain(only)
    }

    /// Whether its output count is the few tokens that had arrived when the row was written. Some
    /// unfinished rows do have the true count, which is near the size of what they hold.
    pub fn has_placeholder(&self) -> bool {
        // Reasoning may be stored only in encrypted form, with far fewer bytes to a token than this.
        let reasoning = self.thinking.weight().max(self.reasoning_bytes / 16);
        let stored = self.written.weight() + reasoning;
        self.unfinished && self.charge.usage.output < stored * 4 / 5
    }
}

impl AdditionKind {
    pub(super) fn sized(self, size: Size) -> Addition {
        Addition { kind: self, size, origin: None }
    }

    pub(super) fn brought_by(self, origin: Option<Origin>, size: Size) -> Addition {
        Addition { kind: self, size, origin: origin.map(Box::new) }
    }

    /// Whether the conversation goes on without some of what it had.
    pub(super) fn is_loss(&self) -> bool {
        matches!(self, Self::Compaction { .. } | Self::Cleared { .. } | Self::Rewind { .. })
    }
}

impl Session {
    pub(super) fn of(client: ClientRef) -> Self {
        Self { client, ..Self::default() }
    }

    /// Its id. A session that states none goes by the name of its file.
    pub(crate) fn name(&self) -> &str {
        let of_file = || Path::new(&self.file).file_stem()?.to_str();
        self.id.as_deref().or_else(of_file).unwrap_or_default()
    }

    /// The session's own requests that were billed.
    pub fn completed(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|request| request.counts())
    }

    /// All that was charged, with its model.
    pub fn charges(&self) -> Vec<(&str, Charge)> {
        let unlisted = self.unlisted().into_iter().map(|sum| (sum.model, sum.charge));
        let runs = self.completed().flat_map(Request::runs);
        runs.map(|(model, charge, _)| (model, charge)).chain(unlisted).collect()
    }

    /// Whether the last response is complete and one of its calls has no result yet.
    pub fn awaits_tools(&self) -> bool {
        let answered = |call: &ToolCall| self.pending.iter().any(|a| a.call() == Some(&call.key));
        self.requests.last().is_some_and(|last| last.complete && !last.calls.iter().all(answered))
    }
}

impl Addition {
    /// The call whose result this is.
    pub fn call(&self) -> Option<&CallKey> {
        if let AdditionKind::Result { call, .. } = &self.kind { Some(call) } else { None }
    }
}
