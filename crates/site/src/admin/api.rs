//! The shop as a JSON API.

use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;

use super::data::Id;
use super::resources::{CustomerRow, OrderRow, Problem, RecordPage, Resource, ReviewRow, View};
use super::{Interface, Shop, openapi};

pub(super) const ROOT: &str = "/admin/api";

pub(super) fn routes() -> Router<Shop> {
    Router::new()
        .route(Interface::Api.entrance(), get(async || Json(openapi::description())))
        .merge(resource::<CustomerRow>())
        .merge(resource::<OrderRow>())
        .merge(resource::<ReviewRow>())
}

fn resource<R: Resource>() -> Router<Shop> {
    Router::new()
        .route(&format!("{ROOT}/{}", R::NAME), get(list::<R>))
        .route(&format!("{ROOT}/{}/{{id}}", R::NAME), get(show::<R>).patch(edit::<R>))
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

async fn list<R: Resource>(
    State(shop): State<Shop>,
    filter: Result<Query<R::Filter>, QueryRejection>,
    view: Result<Query<View>, QueryRejection>,
) -> Result<Json<RecordPage<R>>, Problem> {
    R::list(&shop.data(), &filter?.0, &view?.0).map(Json)
}

async fn show<R: Resource>(
    State(shop): State<Shop>,
    id: Result<Path<Id>, PathRejection>,
) -> Result<Json<R>, Problem> {
    R::show(&shop.data(), id?.0).map(Json)
}

async fn edit<R: Resource>(
    State(shop): State<Shop>,
    id: Result<Path<Id>, PathRejection>,
    edit: Result<Json<R::Edit>, JsonRejection>,
) -> Result<Json<R>, Problem> {
    R::edit(&mut shop.data(), id?.0, edit?.0).map(Json)
}
