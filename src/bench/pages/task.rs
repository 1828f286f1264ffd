//! Page tasks, from a task file or a plain list of URLs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use serde_with::skip_serializing_none;
use url::Url;

use super::url_list;
use crate::bench::saved;
use crate::bench::task_source::{pick_suite, read_source};
use base::expect::Fact;
use base::text::{fingerprint, redact};
use base::{address, config};
use results::{TaskRecord, TaskSource, TypedUrl};

const BUILT_IN: &str = include_str!("../../../tasks.json");

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct PageTask {
    #[serde(default, deserialize_with = "config::text")]
    pub id: String,
    pub suite: Option<String>,
    pub url: Option<String>,
    /// A saved page, as the task file names it.
    pub file: Option<PathBuf>,
    pub goal: Option<String>,
    #[serde(default, deserialize_with = "config::list", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "config::OneOrMore<Fact>")]
    pub expect: Vec<Fact>,
    /// The gold text.
    pub content: Option<String>,
    /// Picks the gold text out of the page's source.
    pub content_selector: Option<String>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
    /// Where `file` is.
    #[serde(skip)]
    pub path: Option<PathBuf>,
}

impl PageTask {
    /// Without the page's text, so that a results folder can be published.
    pub(crate) fn record(&self) -> Result<TaskRecord> {
        let essence = (&self.url, &self.file, &self.expect, &self.content, &self.content_selector);
        let mut record =
            TaskRecord::new(&self.id, fingerprint(&serde_json::to_vec(&essence)?), self)?;
        record.task.retain(|key, value| key != "content" && key != "expect" && !value.is_array());
        Ok(record)
    }

    fn parse(value: Value, folder: &Path) -> Result<Self> {
        let value = if value.is_string() { json!({ "url": value }) } else { value };
        let mut task: PageTask = config::record(value)?;
        task.content.take_if(|content| content.trim().is_empty());
        task.content_selector.take_if(|selector| selector.trim().is_empty());
        let name = match (&mut task.url, &task.file) {
            (Some(url), None) => {
                *url = if url.trim().starts_with('/') {
                    url.trim().into()
                } else {
                    address::parse(url).context("url")?.into()
                };
                let name = redact(url);
                let short = name
                    .split_once("://")
                    .map_or(name.as_str(), |(_, rest)| rest.trim_end_matches('/'));
                // Two addresses may differ only in what was taken out.
                if name.contains("REDACTED") {
                    format!("{short} {:.4}", fingerprint(url.as_bytes()))
                } else {
                    short.to_owned()
                }
            }
            (None, Some(file)) => {
                task.path = Some(saved::find(file, folder)?);
                file.display().to_string()
            }
            _ => bail!("give either a `url` or a `file`"),
        };
        if task.id.is_empty() {
            task.id = name;
        }
        if let Some(selector) = &task.content_selector {
            ensure!(
                dom_query::Matcher::new(selector).is_ok(),
                "content_selector: `{selector}` is not a CSS selector"
            );
        }
        Ok(task)
    }
}

/// The pages named on the command line, then those of the task file; with neither, the built-in ones.
pub(crate) fn load(
    urls: &[TypedUrl],
    source: &TaskSource,
    wants: &[&str],
) -> Result<Vec<PageTask>> {
    let given = urls.iter().map(|TypedUrl(url)| {
        // A saved page may stand in for a URL.
        let task = if Path::new(url).is_file() { json!({ "file": url }) } else { json!(url) };
        PageTask::parse(task, Path::new("")).with_context(|| redact(url))
    });
    let mut tasks = given.collect::<Result<Vec<_>>>()?;
    if urls.is_empty() || *source != TaskSource::default() {
        let (name, text, suite) = read_source(source, "tasks.json", BUILT_IN)?;
        let listed = parse_file(&text, name.parent().unwrap_or(Path::new("")))
            .with_context(|| name.display().to_string())?;
        tasks.extend(pick_suite(listed, suite, wants, |task| (&task.id, task.suite.as_deref()))?);
    }
    if let Some(task) = tasks.iter().duplicates_by(|task| &task.id).next() {
        bail!("`{}` is listed twice; to view a page several times, use --repeats", task.id);
    }
    Ok(tasks)
}

/// The pages of a replayed archive.
pub(crate) fn of_archive(pages: &[Url]) -> Result<Vec<PageTask>> {
    ensure!(!pages.is_empty(), "the recording has no HTML page; name the URLs to view");
    let parse = |url: &Url| PageTask::parse(json!(url), Path::new(""));
    let mut tasks: Vec<PageTask> = pages.iter().map(parse).try_collect()?;
    // An id leaves out the scheme and the last slash, which may be all that two addresses differ in.
    let uses = tasks.iter().counts_by(|task| task.id.clone());
    for (task, url) in tasks.iter_mut().zip(pages).filter(|(task, _)| uses[&task.id] > 1) {
        task.id = format!("{} {:.4}", task.id, fingerprint(url.as_str().as_bytes()));
    }
    Ok(tasks)
}

fn parse_file(text: &str, folder: &Path) -> Result<Vec<PageTask>> {
    let lines = || text.split(['\n', '\r']).map(str::trim);
    let is_json = lines().any(|line| line.starts_with(['[', '{']));
    let places: Vec<(String, Value)> = if is_json {
        let values = config::parse_list(text)?.into_iter().zip(1..);
        values.map(|(value, number)| (format!("task {number}"), value)).collect()
    } else {
        let urls = url_list::addresses(text).into_iter();
        urls.map(|(number, url)| (format!("line {number}"), json!(url))).collect()
    };
    ensure!(!places.is_empty(), "there are no pages");
    places.into_iter().map(|(place, value)| PageTask::parse(value, folder).context(place)).collect()
}
