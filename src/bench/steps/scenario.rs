//! A scenario: steps that any browser tool can take, and the state that they should leave.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::check::Expect;
use crate::bench::script::step::{self, WrittenStep, describe, trimmed};
use base::config;
use base::files::read_text;
use base::text::secrets::Found;
use base::text::{Secrets, fingerprint};
use results::steps::ScenarioRecord;
use server::methods::browser::Step;

/// A scenario file.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Scenario")]
pub(crate) struct ScenarioFile {
    /// Its name in the report; by default the file's.
    #[serde(default, deserialize_with = "trimmed")]
    name: Option<String>,
    #[serde(deserialize_with = "config::list")]
    #[schemars(with = "Vec<WrittenStep>")]
    steps: Vec<Value>,
    #[serde(default)]
    #[schemars(with = "Option<Expect>")]
    expect: Option<Value>,
}

pub(crate) struct Scenario {
    name: String,
    pub(super) steps: Vec<Step>,
    pub(super) expect: Expect,
    pub(super) secrets: Secrets,
}

impl Scenario {
    /// Reads and checks a file, or else the built-in scenario.
    pub(crate) fn load(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else {
            return Self::parse(include_str!("default.json"), Path::new(""));
        };
        Self::parse(&read_text(path)?, path).with_context(|| path.display().to_string())
    }

    fn parse(text: &str, path: &Path) -> Result<Self> {
        let value = match config::parse_json(text)? {
            Value::Array(steps) => json!({ "steps": steps }),
            other => other,
        };
        let file: ScenarioFile = config::record(value)?;
        let steps = step::parse(&file.steps, path.parent().unwrap_or(path))?;
        let first = steps.first().context("there are no steps")?;
        ensure!(first.action.url().is_some(), "step 1: the first step must `open` a page");
        let secrets = Secrets::new(steps.iter().filter_map(|step| step.action.secret()))?;
        let expect = file.expect.map(Expect::parse).transpose().context("expect")?;
        let name =
            file.name.unwrap_or_else(|| path.file_stem().unwrap_or_default().display().to_string());
        let scenario = Self { name, steps, expect: expect.unwrap_or_default(), secrets };
        ensure!(
            scenario.expect.site.is_none() || scenario.is_on_practice_site(),
            "expect: `site` is the practice site's state, and no step opens a page of it"
        );
        Ok(scenario)
    }

    /// Takes passwords for secrets too, and gives all the secrets.
    /// The practice site's password is printed on its login page.
    pub(crate) fn hide_passwords(&mut self) -> Result<Vec<Found>> {
        let mut is_on_users_site = false;
        for step in &mut self.steps {
            is_on_users_site =
                step.action.url().map_or(is_on_users_site, |url| !url.starts_with('/'));
            if is_on_users_site {
                step::hide_password(step);
            }
        }
        let texts = || self.steps.iter().filter_map(|step| step.action.secret());
        self.secrets = Secrets::new(texts())?;
        Ok(texts().map(Found::password).collect())
    }

    pub(super) fn is_on_practice_site(&self) -> bool {
        self.steps.iter().filter_map(|step| step.action.url()).any(|url| url.starts_with('/'))
    }

    pub(crate) fn record(&self) -> ScenarioRecord {
        let hide = |text: String| self.secrets.hide(&text);
        let steps: Vec<String> = self.steps.iter().map(describe).map(hide).collect();
        let expect: Vec<String> = self.expect.describe().into_iter().map(hide).collect();
        let hash = fingerprint(json!([steps, expect]).to_string().as_bytes());
        ScenarioRecord { name: hide(self.name.clone()), hash, steps, expect }
    }
}
