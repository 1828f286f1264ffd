//! Agent tasks, and reading them from a task file.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use regex::{Regex, regex};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use super::expect_from::Lookup;
use crate::bench::saved;
use crate::bench::task_source::{pick_suite, read_source};
use base::config::Words;
use base::expect::Fact;
use base::text::fingerprint;
use base::{address, config};
use results::{TaskRecord, TaskSource};
use site::admin::Interface;
use site::admin::cases::{Case, CaseKind};

const BUILT_IN: &str = include_str!("../../../agent-tasks.json");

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
        TaskRecord::new(&self.id, self.fingerprint(), self)
    }

    /// Changes with anything that could change a trial, but not with the order of keys.
    pub(crate) fn fingerprint(&self) -> String {
        let file = self.path.as_ref().and(self.file.as_ref()).map(|file| file.to_string_lossy());
        let start = self.url.as_deref().or(file.as_deref());
        let essence =
            (start, &self.goal, self.max_turns, &self.expect, &self.expect_from, &self.route);
        let work = (&self.folder, &self.commit, &self.prepare, &self.check);
        let bytes = match (&self.case, work) {
            (Some(case), _) => serde_json::to_vec(&(essence, &**case)),
            (None, (None, None, None, None)) => serde_json::to_vec(&essence),
            (None, work) => serde_json::to_vec(&(essence, work)),
        };
        fingerprint(&bytes.expect("a task is plain data"))
    }

    fn parse(value: Value, folder: &Path, facts: &BTreeMap<String, String>) -> Result<Self> {
        let mut task: Task = config::record(value)?;
        if task.on_practice_site() || task.url.as_ref().is_some_and(|url| url.starts_with("{{")) {
            let mut value = serde_json::to_value(&task)?;
            fill(&mut value, facts)?;
            task = serde_json::from_value(value)?;
        }
        match (&task.url, &task.file) {
            (Some(_), _) if task.on_practice_site() => {}
            (Some(url), _) => task.url = Some(address::parse(url).context("url")?.into()),
            (None, Some(file)) => task.path = Some(saved::find(file, folder)?),
            (None, None) => ensure!(task.route.is_empty(), "a `route` needs a `url` to start at"),
        }
        task.find_folder(folder)?;
        if task.url.is_some() && task.file.is_some() {
            tracing::warn!("the task `{}` has a `url`, so its `file` is not used", task.id);
        }
        ensure!(
            !task.id.is_empty() && !task.id.contains(','),
            "an id must not be empty or hold a comma"
        );
        ensure!(
            task.admin_case.is_none() || task.url.as_deref() == Some(Interface::Ui.entrance()),
            "the url of an admin task is {}",
            Interface::Ui.entrance()
        );
        ensure!(!task.goal.is_empty(), "the goal is empty");
        task.tier =
            task.tier.map(|tier| tier.trim().to_lowercase()).filter(|tier| !tier.is_empty());
        task.expect_from.iter().try_for_each(Lookup::check).context("expect_from")?;
        for hop in &task.route {
            match hop {
                Hop::Text(text) => ensure!(!text.is_empty(), "route: a link's text is empty"),
                Hop::Pattern { pattern } => drop(Regex::new(pattern).context("route")?),
            }
        }
        Ok(task)
    }

    fn find_folder(&mut self, here: &Path) -> Result<()> {
        self.here = std::path::absolute(here.join("."))?;
        for (key, words) in [("prepare", &self.prepare), ("check", &self.check)] {
            let is_empty =
                matches!(words.as_ref().map(Words::split), Some(Ok(it)) if it.is_empty());
            ensure!(!is_empty, "`{key}` is empty");
        }
        let Some(folder) = &self.folder else {
            let slip =
                self.unknown.keys().find_map(|key| config::misspelling(key, &["folder".into()]));
            let slip = slip.map(|slip| format!("; {slip}")).unwrap_or_default();
            ensure!(
                self.commit.is_none() && self.prepare.is_none(),
                "`commit` and `prepare` need a `folder`{slip}"
            );
            return Ok(());
        };
        let in_home =
            folder.strip_prefix("~").ok().and_then(|it| Some(std::env::home_dir()?.join(it)));
        let path = in_home.unwrap_or_else(|| here.join(folder));
        let found = dunce::canonicalize(&path).ok().filter(|it| it.is_dir());
        self.original =
            Some(found.with_context(|| format!("there is no folder {}", path.display()))?);
        Ok(())
    }
}

/// Reads and checks every task, with `{{name}}` filled in from the practice site's facts.
pub(super) fn load(
    source: &TaskSource,
    wants: &[&str],
    facts: &BTreeMap<String, String>,
) -> Result<Vec<Task>> {
    let (name, text, suite) = read_source(source, "agent-tasks.json", BUILT_IN)?;
    let folder = name.parent().unwrap_or(Path::new(""));
    let tasks = parse_file(&text, folder, facts).with_context(|| name.display().to_string())?;
    pick_suite(tasks, suite, wants, |task| (&task.id, task.suite.as_deref()))
}

fn parse_file(text: &str, folder: &Path, facts: &BTreeMap<String, String>) -> Result<Vec<Task>> {
    let values = config::parse_list(text)?;
    ensure!(!values.is_empty(), "there are no tasks");
    let mut ids = HashSet::new();
    let parse = |(value, number): (Value, usize)| {
        let id = value.get("id").map(|id| format!(" ({id})")).unwrap_or_default();
        let task =
            Task::parse(value, folder, facts).with_context(|| format!("task {number}{id}"))?;
        ensure!(ids.insert(task.id.clone()), "task {number}: the id `{}` is taken", task.id);
        Ok(task)
    };
    values.into_iter().zip(1..).map(parse).collect()
}

fn fill(value: &mut Value, facts: &BTreeMap<String, String>) -> Result<()> {
    let blanks = regex!(r"\{\{\s*([\w.-]+)\s*\}\}");
    match value {
        Value::String(text) => {
            while let Some(blank) = blanks.captures(text) {
                let unknown =
                    || config::unknown("fact", &blank[1], facts.keys().map(String::as_str));
                *text = text.replace(&blank[0], facts.get(&blank[1]).ok_or_else(unknown)?);
            }
            Ok(())
        }
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill(item, facts)),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| fill(field, facts)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Vec<Task>, String> {
        let facts = BTreeMap::from([("news.top".to_owned(), "Otters".to_owned())]);
        parse_file(text, Path::new(""), &facts).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn a_loosely_written_task_equals_the_clean_one() {
        let clean =
            r#"[{"id":"7","url":"https://a.example/","goal":"g","maxTurns":3,"expect":["12"]}]"#;
        let loose = "// mine\r\n[{Goal:' g ', ID: 7, \"URL\":'a.example', max_turns:'3', expect:12, route:null, owner:'x',},]";
        let (clean, loose) = (&parse(clean).unwrap()[0], &parse(loose).unwrap()[0]);
        assert_eq!((&clean.id, clean.fingerprint()), (&loose.id, loose.fingerprint()));
        assert_eq!(loose.unknown["owner"], "x");
    }

    #[test]
    fn facts_are_filled_in_only_on_the_practice_site() {
        let tasks = parse(r#"[{id:"a",url:"/n",goal:"g",expect:"{{news.top}}"},{id:"b",url:"a.example",goal:"{{x}}"}]"#).unwrap();
        assert_eq!(tasks[0].expect, [Fact::Words("Otters".into())]);
        assert_eq!(tasks[1].goal, "{{x}}");
    }

    #[test]
    fn errors_name_the_place_and_the_cause() {
        for (text, message) in [
            (
                r#"[{"id":"a","url":"/","gaol":"g"}]"#,
                "task 1 (\"a\"): missing field `goal`; the key `gaol` is not used; did you mean `goal`?",
            ),
            (r#"[{"id":"a","url":"file:///x","goal":"g"}]"#, "url: only http and https"),
            (
                r#"[{"id":"a","url":"/","goal":"g","maxTurns":0}]"#,
                "maxTurns: expected a whole number",
            ),
            (r#"[{"id":"a","url":"/","goal":"{{news.tpo}}"}]"#, "did you mean `news.top`?"),
            (
                r#"[{"id":"a","url":"/","goal":"g"},{"id":"a","url":"/","goal":"g"}]"#,
                "task 2: the id `a` is taken",
            ),
            ("[\n{\"id\" 1}]", "line 2"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.contains(message), "{error}");
        }
    }
}
