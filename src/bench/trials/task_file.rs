//! Reading and checking a task file.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use regex::{Regex, regex};
use serde_json::{Value, json};

use super::expect_from::Lookup;
use super::task::{Hop, Task};
use crate::bench::saved;
use crate::bench::script::step::{self, PORT};
use crate::bench::task_source::{pick_suite, read_source};
use base::config::Words;
use base::{address, config};
use results::TaskSource;
use site::admin::Interface;

const BUILT_IN: &str = include_str!("../../../agent-tasks.json");
const APP: &str = "http://127.0.0.1:{port}";

impl Task {
    fn parse(value: Value, folder: &Path, facts: &BTreeMap<String, String>) -> Result<Self> {
        let mut task: Task = config::record(value)?;
        task.find_app()?;
        if task.on_practice_site() || task.url.as_ref().is_some_and(|url| url.starts_with("{{")) {
            let mut value = serde_json::to_value(&task)?;
            fill(&mut value, facts)?;
            task = serde_json::from_value(value)?;
        }
        match (&task.url, &task.file) {
            (Some(_), _) if task.on_practice_site() => {}
            (Some(url), _) if task.serve.is_some() => step::check_address(url)?,
            (Some(url), _) => task.url = Some(address::parse(url).context("url")?.into()),
            (None, Some(file)) => task.path = Some(saved::find(file, folder)?),
            (None, None) => ensure!(task.route.is_empty(), "a `route` needs a `url` to start at"),
        }
        task.find_folder(folder)?;
        task.read_actions(folder).context("actions")?;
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

    /// Gives a task with an app of its own an address in that app.
    fn find_app(&mut self) -> Result<()> {
        let has_port = |value: Value| value.to_string().contains(PORT);
        if self.serve.is_none() {
            let slip = self.slip_for("serve");
            ensure!(
                !has_port(json!([self.url, self.check, self.actions])),
                "{PORT} needs a `serve` that starts the app{slip}"
            );
            return Ok(());
        }
        ensure!(
            has_port(json!(self.serve)),
            "`serve` must tell the app its port, as in `--port {PORT}` or `PORT={PORT} npm start`"
        );
        ensure!(
            self.file.is_none() && self.admin_case.is_none(),
            "a task with `serve` cannot have `file` or `adminCase`"
        );
        ensure!(
            !has_port(json!(self.expect_from)),
            "`expect_from` is looked up before the app starts; use `check`"
        );
        let url = self.url.get_or_insert("/".into());
        if url.starts_with('/') {
            url.insert_str(0, APP);
        }
        ensure!(
            url.contains(PORT),
            "with `serve`, the url must be a path or have {PORT}, as in {APP}/"
        );
        Ok(())
    }

    /// For an error about a key that is missing: a note on one that may be meant as it.
    fn slip_for(&self, missing: &str) -> String {
        let slip = self.unknown.keys().find_map(|key| config::misspelling(key, &[missing.into()]));
        slip.map(|slip| format!("; {slip}")).unwrap_or_default()
    }

    fn read_actions(&mut self, folder: &Path) -> Result<()> {
        if self.actions.is_empty() {
            return Ok(());
        }
        ensure!(self.url.is_some() || self.path.is_some(), "they need a `url` to start at");
        ensure!(
            self.route.is_empty() && self.admin_case.is_none(),
            "a task with these cannot have `route` or `adminCase`"
        );
        self.steps = step::parse(&self.actions, folder)?;
        self.steps.iter_mut().for_each(step::hide_password);
        self.actions = self.steps.iter().map(|it| step::describe(it).into()).collect();
        Ok(())
    }

    fn find_folder(&mut self, here: &Path) -> Result<()> {
        self.here = std::path::absolute(here.join("."))?;
        for (key, words) in [("prepare", &self.prepare), ("check", &self.check)] {
            let is_empty =
                matches!(words.as_ref().map(Words::split), Some(Ok(it)) if it.is_empty());
            ensure!(!is_empty, "`{key}` is empty");
        }
        let Some(folder) = &self.folder else {
            let slip = self.slip_for("folder");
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
    use base::expect::Fact;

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
