//! The API's OpenAPI description, made from the types that its handlers take and give.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::api::ROOT;
use super::resources::{CustomerRow, OrderRow, PAGE_SIZE, RecordPage, Resource, ReviewRow, View};

pub(super) fn description() -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    settings.definitions_path = "/components/schemas".into();
    let mut schemas = settings.into_generator();
    let paths = [
        paths::<CustomerRow>(&mut schemas),
        paths::<OrderRow>(&mut schemas),
        paths::<ReviewRow>(&mut schemas),
    ];
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Poster shop admin", "version": env!("CARGO_PKG_VERSION") },
        "servers": [{ "url": ROOT }],
        "paths": Map::from_iter(paths.into_iter().flatten()),
        "components": { "schemas": schemas.take_definitions(true) },
    })
}

fn paths<R: Resource>(schemas: &mut SchemaGenerator) -> [(String, Value); 2] {
    let (many, one) = (R::NAME, R::NAME.trim_end_matches('s'));
    let sorts: Vec<&str> = R::SORTS.iter().map(|(name, _)| *name).collect();
    let list = json!({ "get": {
        "operationId": format!("list_{many}"),
        "description": format!(
            "{PAGE_SIZE} to a page. Sorts: {}; the default is {}.", sorts.join(", "), R::DEFAULT_SORT
        ),
        "parameters": ([parameters::<R::Filter>(), parameters::<View>()].concat()),
        "responses": responses(schemas.subschema_for::<RecordPage<R>>()),
    }});
    let record = json!({
        "parameters": [{ "name": "id", "in": "path", "required": true, "schema": { "type": "integer" } }],
        "get": {
            "operationId": format!("get_{one}"),
            "responses": responses(schemas.subschema_for::<R>()),
        },
        "patch": {
            "operationId": format!("update_{one}"),
            "requestBody": { "required": true, "content": content(schemas.subschema_for::<R::Edit>()) },
            "responses": responses(schemas.subschema_for::<R>()),
        },
    });
    [(format!("/{many}"), list), (format!("/{many}/{{id}}"), record)]
}

fn parameters<T: JsonSchema>() -> Vec<Value> {
    let schema = schemars::schema_for!(T);
    let fields = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    fields.map(|(name, schema)| json!({ "name": name, "in": "query", "schema": schema })).collect()
}

fn responses(success: Schema) -> Value {
    let error = schemars::json_schema!({ "type": "object", "properties": { "error": { "type": "string" } } });
    json!({
        "200": { "description": "Success", "content": content(success) },
        "4XX": { "description": "A bad request, or no such record", "content": content(error) },
    })
}

fn content(schema: Schema) -> Value {
    json!({ "application/json": { "schema": schema } })
}
