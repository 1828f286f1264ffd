//! `admin-api`: typed tools for the JSON API of the practice site's back office.

use async_trait::async_trait;
use reqwest::RequestBuilder;
use rmcp::model::{JsonObject, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::tools::define_action;
use super::{Failure, Method, Reply, Setup, Spec, Work, arguments, define, fetch};
use crate::meter::Verdict;
use base::ledger::Outcome;
use reader::notation::Format;
use site::admin::data::{Id, OrderStatus, ReviewStatus};

pub(super) fn spec() -> Spec {
    Spec {
        invocation: "one GET or PATCH of the admin's JSON API for each call".into(),
        work: Work::Api,
        open: "list_customers".into(),
        ..Spec::new("admin-api", Format::Source, AdminApi)
    }
}

struct AdminApi(Setup);

// An unknown argument is an error: a misspelt filter would otherwise list everybody's records.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CustomerSearch {
    q: Option<String>,
    page: Option<u32>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Filter<Status> {
    customer_id: Option<Id>,
    status: Option<Status>,
    page: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OrderUpdate {
    order_id: Id,
    status: OrderStatus,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReviewUpdate {
    review_id: Id,
    status: ReviewStatus,
}

#[async_trait]
impl Method for AdminApi {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        self.base()?;
        Ok(vec![
            define::<CustomerSearch>(
                "list_customers",
                "List customers whose name or email holds q.",
            ),
            define::<Filter<OrderStatus>>("list_orders", "List orders, newest first."),
            define_action::<OrderUpdate>("update_order", "Set an order's status."),
            define::<Filter<ReviewStatus>>("list_reviews", "List reviews, newest first."),
            define_action::<ReviewUpdate>("update_review", "Set a review's status."),
        ])
    }

    async fn call(&self, tool: &str, given: JsonObject) -> Result<Reply, Failure> {
        let base = self.base()?;
        let at = |path: &str| format!("{}/api/{path}", base.as_str().trim_end_matches('/'));
        fetch::proxied(&self.0, |proxy| async move {
            let client = self.0.gateway.client().proxy(reqwest::Proxy::all(proxy)?).build()?;
            let update =
                |path: String, status| client.patch(at(&path)).json(&json!({ "status": status }));
            let request = match tool {
                "list_customers" => {
                    client.get(at("customers")).query(&arguments::<CustomerSearch>(given)?)
                }
                "list_orders" => {
                    client.get(at("orders")).query(&arguments::<Filter<OrderStatus>>(given)?)
                }
                "list_reviews" => {
                    client.get(at("reviews")).query(&arguments::<Filter<ReviewStatus>>(given)?)
                }
                "update_order" => {
                    let OrderUpdate { order_id, status } = arguments(given)?;
                    update(format!("orders/{order_id}"), json!(status))
                }
                _ => {
                    let ReviewUpdate { review_id, status } = arguments(given)?;
                    update(format!("reviews/{review_id}"), json!(status))
                }
            };
            self.send(request).await
        })
        .await
    }
}

impl AdminApi {
    fn base(&self) -> Result<&Url, Failure> {
        let advice = "admin-api needs --admin-url, the /admin/ address of `agent-bench site`";
        self.0.admin_url.as_ref().ok_or_else(|| Failure::error(advice))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Reply, Failure> {
        let response = request.send().await?;
        let (status, url) = (response.status(), response.url().to_string());
        let body = fetch::body(response, self.0.max_bytes).await?;
        let mut reply = Reply {
            text: String::from_utf8_lossy(&body).into_owned(),
            verdict: (!status.is_success())
                .then(|| Verdict::new(Outcome::Error, format!("HTTP {}", status.as_u16()))),
            status: Some(status.as_u16()),
            url: Some(url),
            ..Reply::default()
        };
        reply.metrics.http_requests = Some(1);
        Ok(reply)
    }
}
