//! The tools that we define ourselves, and the shape of a method that has only one.

use std::sync::Arc;

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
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

/// Clients do not check arguments against the schema, so we do.
pub(crate) fn arguments<A: DeserializeOwned>(given: JsonObject) -> Result<A, Failure> {
    serde_path_to_error::deserialize(Value::Object(given))
        .map_err(|error| Failure::error(format!("bad arguments: {error}")))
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
