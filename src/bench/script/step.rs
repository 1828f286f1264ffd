//! One step, as a scenario or a task's `actions` has it written.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use base::text::secrets::SecretKind;
use base::{address, config};
use server::methods::browser::{Action, Awaited, Detail, Step};

/// In a task that has an app, stands for the port that a trial gets.
pub(crate) const PORT: &str = "{port}";
/// About one screen.
const USUAL_SCROLL: i32 = 600;

/// A step, as it is written.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "ScenarioStep")]
pub(crate) struct WrittenStep {
    #[serde(deserialize_with = "config::text")]
    #[schemars(extend("enum" = Action::VERBS))]
    action: String,
    /// For `open`. One that starts with `/` is on the task's site, or else on the practice site.
    #[serde(default, deserialize_with = "trimmed")]
    url: Option<String>,
    /// A CSS selector that matches one element.
    #[serde(default, deserialize_with = "trimmed")]
    selector: Option<String>,
    /// For `fill` and `dialog`: the text, exactly as it is to be typed. For `wait`: what to wait for.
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
    /// For `upload`: a path, relative to this file.
    #[serde(default, deserialize_with = "trimmed")]
    file: Option<String>,
    /// For `scroll` with no `selector`: how far down, or up if it is negative.
    #[serde(default, deserialize_with = "trimmed")]
    #[schemars(with = "Option<i32>")]
    pixels: Option<String>,
    /// For `wait`: a fixed time.
    #[serde(default, deserialize_with = "trimmed")]
    #[schemars(with = "Option<f64>")]
    seconds: Option<String>,
    /// For `dialog`: false dismisses it.
    #[serde(default = "yes", deserialize_with = "config::flag")]
    accept: bool,
    /// For `check`: false clears the box, as `uncheck` does.
    #[serde(default = "yes", deserialize_with = "config::flag")]
    checked: bool,
    /// Text that the page must show before the next step is taken.
    #[serde(default, deserialize_with = "trimmed")]
    until: Option<String>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

fn yes() -> bool {
    true
}

/// Reads and checks a list of steps. `folder` is that of the file which has them.
pub(crate) fn parse(values: &[Value], folder: &Path) -> Result<Vec<Step>> {
    let mut steps: Vec<Step> = Vec::new();
    for (value, number) in values.iter().zip(1..) {
        let step = parse_one(value, folder, number == values.len())
            .with_context(|| format!("step {number}"))?;
        let is_dialog = matches!(step.action, Action::Dialog { .. });
        ensure!(
            !is_dialog || steps.last().is_none_or(|it| it.until.is_none()),
            "step {number}: no page can be read behind a dialog, so move `until` from the step before to this one"
        );
        steps.push(step);
    }
    Ok(steps)
}

fn parse_one(value: &Value, folder: &Path, is_last: bool) -> Result<Step> {
    let value = if value.is_string() { json!({ "action": value }) } else { value.clone() };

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
    let action = entry.action(folder)?;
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

pub(crate) fn check_address(url: &str) -> Result<()> {
    address::parse(&url.replace(PORT, "1")).map(drop).context("url")
}

/// Also takes for a secret what is filled into a field with "password" in its selector.
pub(crate) fn hide_password(step: &mut Step) {
    if let Action::Fill { target, secret, .. } = &mut step.action {
        let mut names = target.split(|c: char| !c.is_alphanumeric());
        *secret |= names.any(|name| SecretKind::of(name, "") == Some(SecretKind::Password));
    }
}

pub(crate) fn describe(step: &Step) -> String {
    let action = match &step.action {
        Action::Fill { target, secret: true, .. } => format!("fill {target} with a secret"),
        Action::Fill { target, text, .. } => format!("fill {target} with `{text}`"),
        Action::Select { target, value } => format!("select `{value}` in {target}"),
        Action::Upload { target, file } => {
            format!("upload {} in {target}", file.file_name().unwrap_or_default().display())
        }
        other => other.words().join(" "),
    };
    step.until.as_ref().map(|text| format!("{action} until `{text}`")).unwrap_or(action)
}

impl WrittenStep {
    fn action(&self, folder: &Path) -> Result<Action> {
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
                    check_address(&url)?;
                }
                Action::Open { url }
            }
            "fill" | "type" => Action::Fill {
                target: selector()?,
                text: self.typed()?,
                secret: self.secret || self.env.is_some(),
            },
            "click" => Action::Click { target: selector()? },
            "hover" => Action::Hover { target: selector()? },
            "check" | "uncheck" => {
                Action::Check { target: selector()?, checked: name == "check" && self.checked }
            }
            "upload" => {
                let file = std::path::absolute(folder.join(needed("file", &self.file)?))?;
                ensure!(file.is_file(), "there is no file {}", file.display());
                Action::Upload { target: selector()?, file }
            }
            "scroll" => match (&self.selector, &self.pixels) {
                (Some(_), Some(_)) => bail!("give `selector` or `pixels`, not both"),
                (Some(_), None) => Action::ScrollTo { target: selector()? },
                (None, Some(pixels)) => {
                    let whole = pixels.trim_end_matches(".0").parse().ok();
                    Action::ScrollBy { pixels: whole.context("pixels: expected a whole number")? }
                }
                (None, None) => Action::ScrollBy { pixels: USUAL_SCROLL },
            },
            "wait" => Action::Wait(self.awaited()?),
            "dialog" => Action::Dialog {
                accept: self.accept,
                text: self.text.clone().filter(|_| self.accept),
            },
            "select" => {
                Action::Select { target: selector()?, value: needed("value", &self.value)? }
            }
            "press" => Action::Press { key: needed("key", &self.key)? },
            "snapshot" => Action::Snapshot(Detail::Usual),
            "close" => Action::Close,
            _ => return Err(config::unknown("action", &name, Action::VERBS.into_iter())),
        };
        let has_nul = action.words().iter().any(|text| text.contains('\0'));
        ensure!(!has_nul, "no command line can carry a NUL character");
        Ok(action)
    }

    fn awaited(&self) -> Result<Awaited> {
        let longest = Awaited::LONGEST.as_secs_f64();
        Ok(match (&self.text, &self.selector, &self.seconds) {
            (Some(text), None, None) if text.starts_with('-') => {
                bail!("`text` cannot start with a dash; leave the dash out")
            }
            (Some(text), None, None) if !text.trim().is_empty() => Awaited::Text(text.clone()),
            (None, Some(selector), None) if !selector.is_empty() => {
                Awaited::Element(selector.clone())
            }
            (None, None, Some(seconds)) => {
                let seconds =
                    seconds.parse::<f64>().ok().filter(|it| (0.001..=longest).contains(it));
                let seconds = seconds.with_context(|| {
                    format!("seconds: expected a number above 0, up to {longest}")
                })?;
                Awaited::Milliseconds((seconds * 1000.0).round() as u32)
            }
            _ => bail!("`wait` needs one of `text`, `selector` and `seconds`"),
        })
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

pub(crate) fn trimmed<'de, D: Deserializer<'de>>(given: D) -> Result<Option<String>, D::Error> {
    config::text(given).map(Some)
}

/// A string with its spaces, or a whole number. `1.50` would be typed as `1.5`, so it needs quotes.
pub(crate) fn exact<'de, D: Deserializer<'de>>(given: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(given)? {
        Value::String(text) => Ok(Some(text)),
        Value::Number(number) if !number.is_f64() => Ok(Some(number.to_string())),
        _ => Err(serde::de::Error::custom("expected text in quotes")),
    }
}
