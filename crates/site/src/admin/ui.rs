//! The shop as pages and forms. They are rendered here, so the UI needs no API.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::LazyLock;

use axum::extract::rejection::{FormRejection, PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};

use super::data::{Data, Id};
use super::resources::{
    CustomerRow, OrderFilter, OrderRow, PAGE_SIZE, Problem, Resource, ReviewFilter, ReviewRow, View,
};
use super::{Interface, Shop};

macro_rules! templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("templates/", $name, ".html")))),*] };
}

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut env = crate::page::escaping_environment();
    env.set_auto_escape_callback(|_| minijinja::AutoEscape::Html);
    let shared = templates!("layout", "parts", "list", "dashboard", "problem");
    let records = templates!("customers", "customer", "orders", "order", "reviews", "review");
    for (name, source) in shared.into_iter().chain(records) {
        env.add_template(name, source).expect("the templates are well formed");
    }
    env.add_filter("money", |amount: f64| format!("${amount:.2}"));
    env.add_filter("minute", |date: &str| format!("{:.16}", date.replace('T', " ")));
    env
});

/// A page's query, as it came.
type Parameters = BTreeMap<String, String>;

pub(super) fn routes() -> Router<Shop> {
    let style = ([(header::CONTENT_TYPE, "text/css")], include_str!("templates/style.css"));
    Router::new()
        .route("/admin", get(Redirect::permanent(Interface::Ui.entrance())))
        .route(Interface::Ui.entrance(), get(dashboard))
        .route("/admin/style.css", get(style))
        .merge(resource::<CustomerRow>())
        .merge(resource::<OrderRow>())
        .merge(resource::<ReviewRow>())
}

fn resource<R: Resource>() -> Router<Shop> {
    Router::new()
        .route(&format!("/admin/{}", R::NAME), get(list::<R>))
        .route(&format!("/admin/{}/{{id}}", R::NAME), get(show::<R>).post(save::<R>))
        .route(&format!("/admin/{}/{{id}}/in-list", R::NAME), post(save_in_list::<R>))
}

struct ErrorPage(Problem);

impl<P: Into<Problem>> From<P> for ErrorPage {
    fn from(problem: P) -> Self {
        Self(problem.into())
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        let Problem(status, message) = self.0;
        render(status, "problem", context! { message, section => "", saved => false })
    }
}

fn render(status: StatusCode, template: &str, context: Value) -> Response {
    match TEMPLATES.get_template(template).and_then(|template| template.render(context)) {
        Ok(html) => (status, Html(html)).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")).into_response(),
    }
}

/// The query with one parameter set, or removed if `value` is empty.
fn query_with(parameters: &Parameters, name: &str, value: &str) -> String {
    let kept = parameters.iter().filter(|(key, _)| *key != name && *key != "saved");
    let pairs = kept.map(|(key, value)| (key.as_str(), value.as_str())).chain([(name, value)]);
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(pairs.filter(|(_, value)| !value.is_empty())).finish()
}

async fn dashboard(State(shop): State<Shop>) -> Response {
    let data = shop.data();
    let page = context! {
        section => "",
        saved => false,
        customers => data.customers.len(),
        orders => data.orders.len(),
        open_orders => data.open_orders().count(),
        pending_reviews => data.pending_reviews().count(),
    };
    render(StatusCode::OK, "dashboard", page)
}

async fn list<R: Resource>(
    State(shop): State<Shop>,
    Query(parameters): Query<Parameters>,
    filter: Result<Query<R::Filter>, QueryRejection>,
    view: Result<Query<View>, QueryRejection>,
) -> Result<Response, ErrorPage> {
    let (data, Query(filter), Query(view)) = (shop.data(), filter?, view?);
    let sort = view.sort.clone().unwrap_or(R::DEFAULT_SORT.into());
    let mut list = R::list(&data, &filter, &view)?;
    // An edit may have emptied the last page.
    if list.page > list.pages {
        list = R::list(&data, &filter, &View { page: NonZeroUsize::new(list.pages), ..view })?;
    }
    let owner = parameters.get("customer_id").and_then(|id| data.customers.get(&id.parse().ok()?));
    let mut unpaged = parameters.clone();
    unpaged.remove("page");
    let link = move |name: &str, value: Value| {
        let query = query_with(&unpaged, name, &value.to_string());
        format!("/admin/{}?{query}", R::NAME).trim_end_matches('?').to_owned()
    };
    let page = context! {
        section => R::NAME,
        saved => parameters.contains_key("saved"),
        first => (list.page - 1) * PAGE_SIZE + 1,
        list => Serde(&list),
        owner => Serde(owner),
        sort,
        link => Value::from_function(link),
        query => query_with(&parameters, "saved", ""),
        parameters => Serde(&parameters),
    };
    Ok(render(StatusCode::OK, R::NAME, page))
}

async fn show<R: Resource>(
    State(shop): State<Shop>,
    Query(parameters): Query<Parameters>,
    id: Result<Path<Id>, PathRejection>,
) -> Result<Response, ErrorPage> {
    let (data, Path(id)) = (shop.data(), id?);
    let page = context! {
        section => R::NAME,
        saved => parameters.contains_key("saved"),
        record => Serde(R::show(&data, id)?),
        related => related::<R>(&data, id)?,
    };
    Ok(render(StatusCode::OK, R::NAME.trim_end_matches('s'), page))
}

/// What a detail page shows beside its record.
fn related<R: Resource>(data: &Data, id: Id) -> Result<Value, Problem> {
    let (customer_id, view) = (Some(id), View::default());
    Ok(match R::NAME {
        CustomerRow::NAME => {
            let orders = OrderFilter { customer_id, ..OrderFilter::default() };
            let reviews = ReviewFilter { customer_id, ..ReviewFilter::default() };
            context! {
                orders => Serde(OrderRow::list(data, &orders, &view)?),
                reviews => Serde(ReviewRow::list(data, &reviews, &view)?),
            }
        }
        OrderRow::NAME => context! { products => Serde(&data.products) },
        _ => context! {},
    })
}

async fn save<R: Resource>(
    State(shop): State<Shop>,
    id: Result<Path<Id>, PathRejection>,
    edit: Result<Form<R::Edit>, FormRejection>,
) -> Result<Redirect, ErrorPage> {
    let saved = R::edit(&mut shop.data(), id?.0, edit?.0)?;
    Ok(Redirect::to(&format!("/admin/{}/{}?saved=1", R::NAME, saved.id())))
}

/// Saves from a button in a row, and goes back to the list that the query describes.
async fn save_in_list<R: Resource>(
    State(shop): State<Shop>,
    Query(parameters): Query<Parameters>,
    id: Result<Path<Id>, PathRejection>,
    edit: Result<Form<R::Edit>, FormRejection>,
) -> Result<Redirect, ErrorPage> {
    R::edit(&mut shop.data(), id?.0, edit?.0)?;
    Ok(Redirect::to(&format!("/admin/{}?{}", R::NAME, query_with(&parameters, "saved", "1"))))
}
