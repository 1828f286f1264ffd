//! An agent task.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use regex::regex;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use super::app::Place;
use super::expect_from::Lookup;
use crate::bench::script::step::{PORT, WrittenStep};
use base::config::{self, Words};
use base::expect::Fact;
use base::text::{Secrets, fingerprint};
use results::TaskRecord;
use server::methods::browser::{Action, Awaited, Step};
use site::admin::cases::{Case, CaseKind};

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Task {
    #[serde(deserialize_with = "config::text")]
    pub id: String,
    pub suite: Option<String>,
    pub tier: Option<String>,
    /// Absolute, or a path on the practice site. A task with no `url`, `file` or `folder` is for
    /// the methods that can search, and for set-ups.
    #[serde(default, deserialize_with = "some_text")]
    pub url: Option<String>,
    /// A saved page, relative to the task file.
    pub file: Option<PathBuf>,
    /// Where `file` is.
    #[serde(skip)]
    pub path: Option<PathBuf>,
    /// Each trial of a set-up works in a copy of this folder, which is relative to the task file.
    pub folder: Option<PathBuf>,
    /// Where `folder` is.
    #[serde(skip)]
    pub original: Option<PathBuf>,
    /// The copy is of this commit, and not of the folder as it is now.
    #[serde(default, deserialize_with = "some_text")]
    pub commit: Option<String>,
    /// Runs in the copy before the agent starts. `{here}` is the task file's folder.
    pub prepare: Option<Words>,
    /// Serves the task's site for one trial. `{port}` in it, and in the other keys, is a free port.
    pub serve: Option<Words>,
    /// In a trial's own copy of such a task: that port, and the `TMPDIR` of its commands.
    #[serde(skip)]
    pub port: Option<u16>,
    #[serde(skip)]
    pub temporary: Option<PathBuf>,
    /// Runs afterwards, with the answer in AGENT_BENCH_ANSWER. Exit 0 is correct, and 1 is wrong.
    pub check: Option<Words>,
    /// The task file's folder.
    #[serde(skip)]
    pub here: PathBuf,
    #[serde(deserialize_with = "config::text")]
    pub goal: String,
    #[serde(rename = "maxTurns", default, deserialize_with = "config::count")]
    pub max_turns: Option<u32>,
    #[serde(default, deserialize_with = "config::list", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "config::OneOrMore<Fact>")]
    pub expect: Vec<Fact>,
    #[serde(default, deserialize_with = "config::list", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "config::OneOrMore<Lookup>")]
    pub expect_from: Vec<Lookup>,
    #[serde(default, deserialize_with = "config::list", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "config::OneOrMore<Hop>")]
    pub route: Vec<Hop>,
    /// The steps that the scripted agent takes in a browser, where a `route` will not do.
    #[serde(default, deserialize_with = "config::list", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<WrittenStep>")]
    pub actions: Vec<Value>,
    /// Those, read. `actions` then has only a description of each, without its secrets.
    #[serde(skip)]
    pub steps: Vec<Step>,
    /// Makes this an admin task, and names the change that it must leave.
    #[serde(rename = "adminCase")]
    pub admin_case: Option<CaseKind>,
    /// That case on the run's data, once that has been loaded.
    #[serde(skip)]
    pub case: Option<Arc<Case>>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

fn some_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    config::text(deserializer).map(Some)
}

/// A link for the scripted agent to follow.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a link's text, or {\"pattern\": REGEX}")]
pub(crate) enum Hop {
    Text(#[serde(deserialize_with = "config::text")] String),
    Pattern { pattern: String },
}

impl Task {
    pub(crate) fn on_practice_site(&self) -> bool {
        self.url.as_ref().is_some_and(|url| url.starts_with('/'))
    }

    /// The task as one trial has it.
    pub(super) fn at(&self, place: &Place) -> Self {
        let (port, temporary) = (Some(place.port), Some(place.folder.path().to_owned()));
        let trial = Self { port, temporary, ..self.clone() };
        let mut task = trial.clone();
        let in_steps = task.steps.iter_mut().flat_map(|Step { action, until }| {
            let own = match action {
                Action::Open { url: text }
                | Action::Fill { text, .. }
                | Action::Wait(Awaited::Text(text)) => Some(text),
                _ => None,
            };
            own.into_iter().chain(until)
        });
        for text in in_steps.chain(&mut task.url).chain([&mut task.goal]) {
            *text = trial.with_port(text);
        }
        task
    }

    pub(super) fn with_port(&self, text: &str) -> String {
        self.port.map_or_else(|| text.to_owned(), |port| text.replace(PORT, &port.to_string()))
    }

    /// What its steps type in secret. The goal and the check may repeat it.
    pub(crate) fn typed_secrets(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| step.action.secret())
    }

    /// Whether it is a job in an app, which the app's state alone grades.
    pub(super) fn is_graded_by_state(&self) -> bool {
        self.serve.is_some()
            && self.check.is_some()
            && self.expect.is_empty()
            && self.expect_from.is_empty()
    }

    pub(crate) fn is_left_undone_by_a_script(&self) -> bool {
        self.is_graded_by_state() && self.steps.is_empty() && self.route.is_empty()
    }

    /// Whether we serve its pages ourselves, unless the practice site is published elsewhere.
    pub(crate) fn is_local(&self) -> bool {
        self.on_practice_site() || self.path.is_some()
    }

    pub(crate) fn can_be_graded(&self) -> bool {
        !self.expect.is_empty()
            || !self.expect_from.is_empty()
            || self.case.is_some()
            || self.check.is_some()
    }

    /// Fails on a key that looks like a slip, where a trial costs too much to find that out by it.
    pub(super) fn ensure_no_slip(&self) -> Result<()> {
        let known = config::keys_of::<Self>();
        for key in self.unknown.keys() {
            if let Some(slip) = config::misspelling(key, &known) {
                bail!(slip);
            }
            ensure!(
                self.can_be_graded(),
                "it has no `check` and no `expect`, and the key `{key}` is not used"
            );
        }
        Ok(())
    }

    /// The key, such as `expected` or `answer`, under which a task that cannot be graded seems to
    /// have its right answer.
    pub(super) fn misnamed_expect(&self) -> Option<&str> {
        let is_meant = |key: &&String| regex!("(?i)exp[ec]{1,2}t|except|answer").is_match(key);
        self.unknown.keys().find(is_meant).filter(|_| !self.can_be_graded()).map(String::as_str)
    }

    pub(crate) fn record(&self) -> Result<TaskRecord> {
        let mut record = TaskRecord::new(&self.id, self.fingerprint(), self)?;
        Secrets::new(self.typed_secrets())?.hide_in(&mut record.task)?;
        Ok(record)
    }

    /// Changes with anything that could change a trial, but not with the order of keys.
    pub(crate) fn fingerprint(&self) -> String {
        let file = self.path.as_ref().and(self.file.as_ref()).map(|file| file.to_string_lossy());
        let start = self.url.as_deref().or(file.as_deref());
        let essence =
            (start, &self.goal, self.max_turns, &self.expect, &self.expect_from, &self.route);
        let work = (&self.folder, &self.commit, &self.prepare, &self.check);
        let app = (&self.serve, &self.actions);
        let bytes = match (&self.case, work) {
            _ if app != (&None, &Vec::new()) => serde_json::to_vec(&(essence, work, app)),
            (Some(case), _) => serde_json::to_vec(&(essence, &**case)),
            (None, (None, None, None, None)) => serde_json::to_vec(&essence),
            (None, work) => serde_json::to_vec(&(essence, work)),
        };
        fingerprint(&bytes.expect("a task is plain data"))
    }
}
