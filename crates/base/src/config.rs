//! Settings as people type them, and errors that say where and why.

use anyhow::{Context, Result, anyhow, bail};
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// Parses JSON, with comments and trailing commas allowed.
pub fn parse_json(text: &str) -> Result<Value> {
    if text.trim().is_empty() {
        bail!("the file is empty");
    }
    jsonc_parser::parse_to_serde_value(text, &Default::default())
        .map_err(|error| anyhow!("not JSON: {error}"))
}

/// Parses a JSON list. A lone object stands for a list of one.
pub fn parse_list(text: &str) -> Result<Vec<Value>> {
    match parse_json(text)? {
        Value::Array(values) => Ok(values),
        Value::Object(fields) if fields.len() > 1 => Ok(vec![Value::Object(fields)]),
        _ => bail!("expected a list in square brackets"),
    }
}

/// Reads an object as a `T`. The keys that `T`'s schema names may be in any case and have any
/// separators. Other keys stay as they are; one that looks like a misspelling gets a warning.
pub fn record<T: DeserializeOwned + JsonSchema>(value: Value) -> Result<T> {
    let known = keys_of::<T>();
    let Value::Object(given) = value else {
        bail!("expected an object in braces, found {:.40}", value.to_string())
    };
    let mut object = serde_json::Map::new();
    let mut hints = Vec::new();
    for (key, value) in given {
        let proper = known.iter().find(|known| bare(known) == bare(&key));
        hints.extend(misspelling(&key, &known).filter(|_| proper.is_none()));
        let key = proper.cloned().unwrap_or(key);
        if !value.is_null() && object.insert(key.clone(), value).is_some() {
            bail!("`{key}` is given twice");
        }
    }
    let parsed = serde_path_to_error::deserialize(Value::Object(object));
    let parsed = parsed.map_err(|error| {
        anyhow!("{}", [vec![error.to_string()], hints.clone()].concat().join("; "))
    })?;
    hints.iter().for_each(|hint| tracing::warn!("{hint}"));
    Ok(parsed)
}

/// The keys that `T`'s schema names.
pub fn keys_of<T: JsonSchema>() -> Vec<String> {
    let schema = T::json_schema(&mut SchemaGenerator::default());
    let properties = schema.get("properties").and_then(Value::as_object);
    properties.into_iter().flatten().map(|(key, _)| key.clone()).collect()
}

/// What to say of a key that looks meant for a `known` one.
pub fn misspelling(key: &str, known: &[String]) -> Option<String> {
    let is_near = |known: &&String| {
        let (known, key) = (bare(known), bare(key));
        let inflected =
            key.strip_prefix(&known).is_some_and(|ending| ["s", "ed", "ation"].contains(&ending));
        inflected
            || key.len() > 2 && strsim::osa_distance(&known, &key) <= 1 + usize::from(key.len() > 6)
    };
    // It is a word of its own, though close to `commit`.
    let near = known.iter().find(is_near).filter(|_| bare(key) != "comment")?;
    Some(format!("the key `{key}` is not used; did you mean `{near}`?"))
}

fn bare(key: &str) -> String {
    key.to_lowercase().replace(['_', '-', ' '], "")
}

/// A command as people write one.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a command, as a text or a list of texts")]
pub enum Words {
    Line(String),
    List(Vec<String>),
}

impl Words {
    /// A line is split as a shell would split it.
    pub fn split(&self) -> Result<Vec<String>> {
        match self {
            Self::Line(line) => shlex::split(line).context("a quote in the command is not closed"),
            Self::List(list) => Ok(list.clone()),
        }
    }
}

/// A string, or a number taken as one, without the space around it.
pub fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Number(number) => Ok(number.to_string()),
        other => Err(D::Error::custom(format!("expected text, found {other}"))),
    }
}

/// A whole number above zero, which may be written as a string or as `12.0`.
pub fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    let text = text(deserializer)?;
    let whole = text.strip_suffix(".0").unwrap_or(&text).parse().ok().filter(|count| *count > 0);
    whole
        .map(Some)
        .ok_or_else(|| D::Error::custom(format!("expected a whole number above 0, found `{text}`")))
}

/// True or false, which may be written as a string, as yes or no, or as 1 or 0.
pub fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    let value = Value::deserialize(deserializer)?;
    match value.to_string().trim_matches('"').trim().to_lowercase().as_str() {
        "true" | "yes" | "1" => Ok(true),
        "false" | "no" | "0" | "" => Ok(false),
        _ => Err(D::Error::custom(format!("expected true or false, found {value}"))),
    }
}

/// The schema of what [`list`] reads.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub enum OneOrMore<T> {
    One(T),
    More(Vec<T>),
}

/// A list, or a single item that stands for a list of one.
pub fn list<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    let items = match Value::deserialize(deserializer)? {
        Value::Array(items) => items,
        single => vec![single],
    };
    items.into_iter().map(|item| T::deserialize(item).map_err(D::Error::custom)).collect()
}

/// The error for a name that is not among `known`, with the nearest one or else all of them.
pub fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> anyhow::Error {
    let known: Vec<&str> = known.collect();
    let likeness = |other: &&str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(near) if likeness(near) > 0.8 => {
            anyhow!("there is no {kind} `{name}`; did you mean `{near}`?")
        }
        _ => anyhow!("there is no {kind} `{name}`; choose from {}", known.join(", ")),
    }
}
