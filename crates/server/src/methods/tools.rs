//! The tools that we define ourselves, and the shape of a method that has only one.

use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::{Failure, Method, Reply};
use base::address;

/// A read-only tool that takes an `A`. The model pays for a definition on every request, so the
/// schema is stripped to what it needs.
pub(crate) fn define<A: JsonSchema>(name: impl Into<String>, description: &str) -> Tool {
    let mut schema = schemars::schema_for!(A).as_object().cloned().unwrap_or_default();
    schema.retain(|key, _| !matches!(key.as_str(), "$schema" | "title" | "description"));
    let properties = schema.entry("properties").or_insert(Value::Object(JsonObject::new()));
    for property in properties.as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
        let Some(property) = property.as_object_mut() else { continue };
        property.retain(|key, _| !matches!(key.as_str(), "format" | "minimum"));
        if let Some(Value::Array(types)) = property.get("type") {
            // An optional argument is left out; it need not be nullable too.
            property["type"] = types[0].clone();
        }
        if let Some(Value::Array(choices)) = property.get_mut("enum") {
            choices.retain(|choice| !choice.is_null());
        }
    }
    let hints = ToolAnnotations::new().read_only(true).open_world(true);
    Tool::new(name.into(), description.to_owned(), schema).with_annotations(hints)
}

/// A tool that may change something.
pub(super) fn define_action<A: JsonSchema>(name: &str, description: &str) -> Tool {
    let hints = ToolAnnotations::new().read_only(false).open_world(true);
    define::<A>(name, description).with_annotations(hints)
}

/// Clients do not check arguments against the schema, so we do. `"7"` for `7` is clear enough, and
/// so is the reverse.
pub(crate) fn arguments<A: DeserializeOwned>(given: JsonObject) -> Result<A, Failure> {
    let (mut given, mut retyped) = (Value::Object(given), Vec::new());
    loop {
        let error = match serde_path_to_error::deserialize(&given) {
            Ok(arguments) => return Ok(arguments),
            Err(error) => error,
        };
        let name = error.path().to_string();
        let other = match &given[&name] {
            Value::String(text) => text.parse::<Value>().ok(),
            Value::Number(number) => Some(number.to_string().into()),
            _ => None,
        };
        match other.filter(|_| !retyped.contains(&name)) {
            Some(other) => given[&name] = other,
            None => return Err(Failure::bad_arguments(error)),
        }
        retyped.push(name);
    }
}

/// A call of a tool as a model would write it, such as `oc_do {"n": 1}`, and what it may add.
pub(super) fn example(tool: &Tool) -> String {
    let part = |name: &str| tool.input_schema.get(name).unwrap_or(&Value::Null);
    let is_needed =
        |name: &str| part("required").as_array().is_some_and(|all| all.contains(&name.into()));
    let properties = part("properties").as_object().into_iter().flatten();
    let (needed, optional): (Vec<_>, Vec<_>) = properties.partition(|(name, _)| is_needed(name));
    let argument = |(name, schema): (&String, &Value)| {
        let value = match schema["type"].as_str() {
            _ if name == "url" => json!("https://example.com/"),
            _ if schema["enum"].is_array() => schema["enum"][0].clone(),
            Some("integer" | "number") => json!(1),
            Some("boolean") => json!(true),
            Some("array") => json!([]),
            Some("object") => json!({}),
            _ => json!("…"),
        };
        format!("\"{name}\": {value}")
    };
    let call = format!("{} {{{}}}", tool.name, needed.into_iter().map(argument).join(", "));
    match optional.into_iter().map(argument).join(", ").as_str() {
        "" => call,
        optional => format!("{call}, which may also have {optional}"),
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Open {
    pub url: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Number {
    pub n: u32,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Search {
    pub query: String,
}

#[derive(JsonSchema)]
pub(crate) struct Nothing {}

/// In the place of a method that our server does not serve: see [`super::Spec::not_served`].
pub(super) struct NoTools;

#[async_trait]
impl Method for NoTools {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        Ok(Vec::new())
    }

    async fn call(&self, tool: &str, _: JsonObject) -> Result<Reply, Failure> {
        Err(Failure::error(format!("there is no tool {tool}")))
    }
}

/// A method whose one tool turns a URL into text: see [`super::Spec::opener`].
pub(super) struct OneTool<S, O> {
    pub tool: Tool,
    pub state: Arc<S>,
    pub open: O,
}

#[async_trait]
impl<S: Send + Sync, O, F> Method for OneTool<S, O>
where
    O: Fn(Arc<S>, Url) -> F + Send + Sync,
    F: Future<Output = Result<Reply, Failure>> + Send,
{
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        Ok(vec![self.tool.clone()])
    }

    async fn call(&self, _: &str, given: JsonObject) -> Result<Reply, Failure> {
        (self.open)(self.state.clone(), address::parse(&arguments::<Open>(given)?.url)?).await
    }
}
