//! A scenario: steps that any browser tool can take, and the state that they should leave.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use super::check::Expect;
use base::files::read_text;
use base::text::secrets::{Found, SecretKind};
use base::text::{Secrets, fingerprint};
use base::{address, config};
use results::steps::ScenarioRecord;
use server::methods::browser::{Action, Step};

const ACTIONS: [&str; 7] = ["open", "fill", "click", "select", "press", "snapshot", "close"];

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

/// A step, as it is written.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "ScenarioStep")]
struct WrittenStep {
    #[serde(deserialize_with = "config::text")]
    #[schemars(extend("enum" = ACTIONS))]
    action: String,
    /// For `open`. One that starts with `/` is on the practice site.
    #[serde(default, deserialize_with = "trimmed")]
    url: Option<String>,
    /// For `fill`, `click` and `select`: a CSS selector that matches one element.
    #[serde(default, deserialize_with = "trimmed")]
    selector: Option<String>,
    /// For `fill`: the text, exactly as it is to be typed.
    #[serde(default, deserialize_with = "exact")]
    text: Option<String>,
    /// For `fill`: the environment variable that holds the text, which is then secret.
    #[serde(default, deserialize_with = "trimmed")]
    env: Option<String>,
    /// For `fill`: keeps the text out of everything that is saved.
    #[serde(default, deserialize_with = "config::flag")]
    secret: bool,
    /// For `select`: the option's value.
    #[serde(default, deserialize_with = "exact")]
    value: Option<String>,
    /// For `press`: a key's name, such as `Enter`.
    #[serde(default, deserialize_with = "trimmed")]
    key: Option<String>,
    /// Text that the page must show before the next step is taken.
    #[serde(default, deserialize_with = "trimmed")]
    until: Option<String>,
    #[serde(flatten)]
    other: Map<String, Value>,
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
        let Some(path) = path else { return Self::parse(include_str!("default.json"), "") };
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::parse(&read_text(path)?, &stem).with_context(|| path.display().to_string())
    }

    fn parse(text: &str, default_name: &str) -> Result<Self> {
        let value = match config::parse_json(text)? {
            Value::Array(steps) => json!({ "steps": steps }),
            other => other,
        };
        let file: ScenarioFile = config::record(value)?;
        let count = file.steps.len();
        ensure!(count > 0, "there are no steps");
        let mut steps = Vec::new();
        for (value, number) in file.steps.into_iter().zip(1..) {
            let step = parse_step(value, number == 1, number == count);
            steps.push(step.with_context(|| format!("step {number}"))?);
        }
        let secrets = Secrets::new(steps.iter().filter_map(|step| step.action.secret()))?;
        let expect = file.expect.map(Expect::parse).transpose().context("expect")?;
        let name = file.name.unwrap_or_else(|| default_name.to_owned());
        let scenario = Self { name, steps, expect: expect.unwrap_or_default(), secrets };
        ensure!(
            scenario.expect.site.is_none() || scenario.is_on_practice_site(),
            "expect: `site` is the practice site's state, and no step opens a page of it"
        );
        Ok(scenario)
    }

    /// Also takes for a secret what is filled into a field with "password" in its selector, and
    /// gives all the secrets. The practice site's password is printed on its login page.
    pub(crate) fn hide_passwords(&mut self) -> Result<Vec<Found>> {
        let mut is_on_users_site = false;
        for step in &mut self.steps {
            is_on_users_site =
                step.action.url().map_or(is_on_users_site, |url| !url.starts_with('/'));
            if is_on_users_site && let Action::Fill { target, secret, .. } = &mut step.action {
                let mut names = target.split(|c: char| !c.is_alphanumeric());
                *secret |= names.any(|name| SecretKind::of(name, "") == Some(SecretKind::Password));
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

fn parse_step(value: Value, is_first: bool, is_last: bool) -> Result<Step> {
    let value = if value.is_string() { json!({ "action": value }) } else { value };

    let entry: WrittenStep = config::record(value)?;
    // Other keys are the user's own, but to pass over these would leak a text or skip a check.
    for key in entry.other.keys() {
        let is_like = |word| strsim::osa_distance(&key.to_lowercase(), word) <= 1;
        ensure!(!is_like("secret"), "the key `{key}` is not used; did you mean `secret`?");
        ensure!(
            !is_like("expect"),
            "`expect` belongs at the top level, beside `steps`; inside a step, use `until`"
        );
    }
    let action = entry.action()?;
    ensure!(!is_first || action.url().is_some(), "the first step must `open` a page");
    ensure!(is_last || action != Action::Close, "only the last step can be `close`");
    ensure!(
        action.secret().is_some() || !entry.secret && entry.env.is_none(),
        "only `fill` takes `secret` or `env`"
    );
    let until = entry.until.filter(|text| !text.is_empty());
    if let Some(text) = &until {
        ensure!(
            action != Action::Close,
            "a `close` step cannot have `until`, since no page is left to check"
        );
        ensure!(!text.starts_with('-'), "`until` cannot start with a dash; leave the dash out");
    }
    Ok(Step { action, until })
}

fn describe(step: &Step) -> String {
    let action = match &step.action {
        Action::Fill { target, secret: true, .. } => format!("fill {target} with a secret"),
        Action::Fill { target, text, .. } => format!("fill {target} with `{text}`"),
        Action::Select { target, value } => format!("select `{value}` in {target}"),
        other => other.words().join(" "),
    };
    step.until.as_ref().map(|text| format!("{action} until `{text}`")).unwrap_or(action)
}

impl WrittenStep {
    fn action(&self) -> Result<Action> {
        let name = self.action.to_lowercase();
        let needed = |key: &str, given: &Option<String>| {
            let given = given.clone().filter(|text| key == "value" || !text.is_empty());
            given.with_context(|| format!("`{name}` needs `{key}`"))
        };
        let selector = || needed("selector", &self.selector);
        let action = match name.as_str() {
            "open" | "goto" | "navigate" => {
                let url = needed("url", &self.url)?;
                if !url.starts_with('/') {
                    address::parse(&url).context("url")?;
                }
                Action::Open { url }
            }
            "fill" | "type" => Action::Fill {
                target: selector()?,
                text: self.typed()?,
                secret: self.secret || self.env.is_some(),
            },
            "click" => Action::Click { target: selector()? },
            "select" => {
                Action::Select { target: selector()?, value: needed("value", &self.value)? }
            }
            "press" => Action::Press { key: needed("key", &self.key)? },
            "snapshot" => Action::Snapshot,
            "close" => Action::Close,
            _ => return Err(config::unknown("action", &name, ACTIONS.into_iter())),
        };
        let has_nul = action.words().iter().any(|text| text.contains('\0'));
        ensure!(!has_nul, "no command line can carry a NUL character");
        Ok(action)
    }

    fn typed(&self) -> Result<String> {
        match (&self.text, &self.env) {
            (Some(text), None) => Ok(text.clone()),
            // The error of `var` would print a value that is not UTF-8.
            (None, Some(name)) => std::env::var(name)
                .ok()
                .filter(|text| !text.is_empty())
                .with_context(|| format!("the environment variable {name} is not set")),
            (Some(_), Some(_)) => bail!("give `text` or `env`, not both"),
            (None, None) => bail!("`fill` needs `text` or `env`"),
        }
    }
}

pub(super) fn trimmed<'de, D: Deserializer<'de>>(given: D) -> Result<Option<String>, D::Error> {
    config::text(given).map(Some)
}

/// A string with its spaces, or a whole number. `1.50` would be typed as `1.5`, so it needs quotes.
pub(super) fn exact<'de, D: Deserializer<'de>>(given: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(given)? {
        Value::String(text) => Ok(Some(text)),
        Value::Number(number) if !number.is_f64() => Ok(Some(number.to_string())),
        _ => Err(serde::de::Error::custom("expected text in quotes")),
    }
}
