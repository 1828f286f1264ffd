//! Editing a JSON file, leaving every other byte as it is.

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;

use super::Edit;

pub(super) fn read(text: &str) -> Result<Value> {
    Ok(parse(text)?.to_serde_value().unwrap_or_default())
}

pub(super) fn edit<'a>(text: &str, edits: impl Iterator<Item = &'a Edit>) -> Result<String> {
    let root = parse(text)?;
    for edit in edits {
        let (key, parents) = edit.path.split_last().expect("a path has a key");
        let top = root.object_value_or_create();
        let object =
            parents.iter().fold(top, |object, parent| object?.object_value_or_create(parent));
        let object = object.with_context(|| format!("`{}` is not an object", parents.join(".")))?;
        match (object.get(key), edit.value.as_ref().map(convert)) {
            (Some(property), Some(value)) => property.set_value(value),
            (Some(property), None) => property.remove(),
            (None, Some(value)) => drop(object.append(key, value)),
            (None, None) => {}
        }
    }
    Ok(root.to_string())
}

fn parse(text: &str) -> Result<CstRootNode> {
    Ok(CstRootNode::parse(text, &ParseOptions::default())?)
}

fn convert(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(convert).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, value)| (key.clone(), convert(value))).collect(),
        ),
    }
}
