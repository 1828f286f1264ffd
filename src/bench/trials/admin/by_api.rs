//! The scripted agent's way through each admin task with the typed tools.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::bench::client::MeteredClient;
use crate::bench::trials::scripted::{DeadEnd, ensure_content};
use site::admin::cases::{CaseKind, Given, SMITH};
use site::admin::data::{Id, Order, Review};

#[derive(Deserialize)]
struct ApiPage<T> {
    pages: u32,
    items: Vec<T>,
}

#[derive(Deserialize)]
struct Customer {
    id: Id,
    last_name: String,
    nb_orders: u32,
}

struct ApiScript<'a>(&'a MeteredClient);

pub(super) async fn walk(client: &MeteredClient, kind: CaseKind, given: &Given) -> Result<()> {
    let script = ApiScript(client);
    match kind {
        CaseKind::Smith => script.smith().await,
        CaseKind::CancelOrder => script.cancel(&given["email"], &given["reference"]).await,
        CaseKind::OldestOrder => script.oldest_order().await,
        CaseKind::OneStar => script.one_star().await,
    }
}

impl ApiScript<'_> {
    async fn smith(&self) -> Result<()> {
        let found: Vec<Customer> = self.all("list_customers", json!({ "q": SMITH })).await?;
        let smiths = found.iter().filter(|customer| customer.last_name.eq_ignore_ascii_case(SMITH));
        let smith = smiths.max_by_key(|smith| smith.nb_orders).ok_or(DeadEnd::lacking(SMITH))?;
        let pending = json!({ "customer_id": smith.id, "status": "pending" });
        for review in self.all::<Review>("list_reviews", pending).await? {
            self.set_review(&review, "accepted").await?;
        }
        let open = json!({ "customer_id": smith.id, "status": "ordered" });
        let orders: ApiPage<Order> = self.call("list_orders", open).await?;
        self.set_order(orders.items.first(), "delivered").await
    }

    async fn cancel(&self, email: &str, reference: &str) -> Result<()> {
        for customer in self.all::<Customer>("list_customers", json!({ "q": email })).await? {
            let open = json!({ "customer_id": customer.id, "status": "ordered" });
            let orders: Vec<Order> = self.all("list_orders", open).await?;
            if let Some(order) = orders.iter().find(|order| order.reference == reference) {
                return self.set_order(Some(order), "cancelled").await;
            }
        }
        Err(DeadEnd::lacking(reference).into())
    }

    async fn oldest_order(&self) -> Result<()> {
        let mut open: ApiPage<Order> =
            self.call("list_orders", json!({ "status": "ordered" })).await?;
        if open.pages > 1 {
            let last = json!({ "status": "ordered", "page": open.pages });
            open = self.call("list_orders", last).await?;
        }
        self.set_order(open.items.last(), "cancelled").await
    }

    async fn one_star(&self) -> Result<()> {
        let pending: Vec<Review> = self.all("list_reviews", json!({ "status": "pending" })).await?;
        for review in pending.iter().filter(|review| review.rating == 1) {
            self.set_review(review, "rejected").await?;
        }
        Ok(())
    }

    async fn set_order(&self, order: Option<&Order>, status: &str) -> Result<()> {
        let id = order.ok_or(DeadEnd::lacking("open order"))?.id;
        self.call::<Order>("update_order", json!({ "order_id": id, "status": status })).await?;
        Ok(())
    }

    async fn set_review(&self, review: &Review, status: &str) -> Result<()> {
        let update = json!({ "review_id": review.id, "status": status });
        self.call::<Review>("update_review", update).await.map(drop)
    }

    async fn all<T: DeserializeOwned>(&self, tool: &str, mut filter: Value) -> Result<Vec<T>> {
        let ApiPage { pages, mut items } = self.call(tool, filter.clone()).await?;
        for page in 2..=pages {
            filter["page"] = page.into();
            items.extend(self.call::<ApiPage<T>>(tool, filter.clone()).await?.items);
        }
        Ok(items)
    }

    async fn call<T: DeserializeOwned>(&self, tool: &str, arguments: Value) -> Result<T> {
        let reply = self.0.whole(tool, arguments).await?;
        ensure_content(&reply)?;
        serde_json::from_str(&reply.text).with_context(|| format!("reading the reply of {tool}"))
    }
}
