//! The list of calls to make, and reading it from a file.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use base::config;
use base::expect::Fact;
use base::files::read_text;
use base::text::fingerprint;
use results::TaskRecord;

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct CallTask {
    /// The tool's name, if none is given.
    #[serde(default, deserialize_with = "config::text")]
    pub id: String,
    #[serde(deserialize_with = "config::text")]
    pub tool: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
    /// What the reply must hold.
    #[serde(default, deserialize_with = "config::list")]
    #[schemars(with = "config::OneOrMore<Fact>")]
    pub expect: Vec<Fact>,
    /// The call is meant to fail: the server must answer it with an error.
    #[serde(default, deserialize_with = "config::flag")]
    pub expect_error: bool,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl CallTask {
    /// Without the arguments, any of which may be a secret.
    pub(crate) fn record(&self) -> Result<TaskRecord> {
        let essence = [json!(self.tool), json!(self.arguments), json!(self.expect)];
        let mut essence: Value =
            essence.into_iter().chain(self.expect_error.then_some(json!("error"))).collect();
        essence.sort_all_objects();
        let hash = fingerprint(essence.to_string().as_bytes());
        TaskRecord::new(&self.id, hash, &json!({ "tool": self.tool }))
    }

    fn parse(value: Value) -> Result<Self> {
        let mut task: Self = config::record(value)?;
        ensure!(!task.tool.is_empty(), "the tool is empty");
        let stray = task.unknown.iter().find(|(_, value)| value.is_object());
        if let Some((key, _)) = stray.filter(|_| task.arguments.is_empty()) {
            bail!("the key `{key}` is not used; did you mean `arguments`?");
        }
        if task.id.is_empty() {
            task.id = task.tool.clone();
        }
        Ok(task)
    }
}

pub(crate) fn load(file: &Path) -> Result<Vec<CallTask>> {
    parse_file(&read_text(file)?).with_context(|| file.display().to_string())
}

fn parse_file(text: &str) -> Result<Vec<CallTask>> {
    let parse = |(value, number)| CallTask::parse(value).with_context(|| format!("call {number}"));
    let tasks: Vec<_> = config::parse_list(text)?.into_iter().zip(1..).map(parse).try_collect()?;
    if let Some(task) = tasks.iter().duplicates_by(|task| &task.id).next() {
        bail!("two calls are named `{}`; give each an `id` of its own", task.id);
    }
    Ok(tasks)
}
