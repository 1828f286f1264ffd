//! What each admin task asks for, and the end state that follows from the data.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::data::{Data, Id, OrderStatus, ReviewStatus};

pub const SMITH: &str = "Smith";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CaseKind {
    Smith,
    CancelOrder,
    OldestOrder,
    OneStar,
}

/// What a goal names as `{name}`: all that an agent is told of the data.
pub type Given = BTreeMap<&'static str, String>;

/// An admin task on one data set.
#[derive(Debug, Serialize)]
pub struct Case {
    pub kind: CaseKind,
    pub given: Given,
    pub start: Data,
    pub end: Data,
}

impl Case {
    /// Fails where the data leaves the task with no answer, or with two.
    pub fn new(kind: CaseKind, data: &Data) -> Result<Self> {
        let mut case = Self { kind, given: Given::new(), start: data.clone(), end: data.clone() };
        match kind {
            CaseKind::Smith => case.smith(data),
            CaseKind::CancelOrder => case.cancel_order(data),
            CaseKind::OldestOrder => case.oldest_order(data),
            CaseKind::OneStar => case.one_star(data),
        }?;
        Ok(case)
    }

    fn smith(&mut self, data: &Data) -> Result<()> {
        let orders = |id| data.orders.values().filter(|order| order.customer_id == id).count();
        let smiths = data.customers.values().filter(|it| it.last_name.eq_ignore_ascii_case(SMITH));
        let smith = only_greatest(smiths.map(|smith| (orders(smith.id), smith.id)))
            .context("no single customer named Smith has the most orders")?;
        let open = data.open_orders().filter(|order| order.customer_id == smith);
        let order = only_greatest(open.map(|order| (order.date, order.id)))
            .with_context(|| format!("customer {smith} has no single newest open order"))?;
        self.set_order(order, OrderStatus::Delivered);
        for review in data.pending_reviews().filter(|review| review.customer_id == smith) {
            self.set_review(review.id, ReviewStatus::Accepted);
        }
        Ok(())
    }

    /// Takes an order whose customer has other open ones, and is not in the first task.
    fn cancel_order(&mut self, data: &Data) -> Result<()> {
        let open_of = |id| data.open_orders().filter(|order| order.customer_id == id).count();
        let order = data.open_orders().max_by_key(|order| {
            (data.customers[&order.customer_id].last_name != SMITH, open_of(order.customer_id))
        });
        let order = order.context("no order is in status `ordered`")?;
        let alike = data.orders.values().filter(|other| other.reference == order.reference);
        ensure!(alike.count() == 1, "several orders have the reference {}", order.reference);
        let customer = &data.customers[&order.customer_id];
        self.given = Given::from([
            ("customer", customer.name()),
            ("email", customer.email.clone()),
            ("reference", order.reference.clone()),
        ]);
        self.set_order(order.id, OrderStatus::Cancelled);
        Ok(())
    }

    fn oldest_order(&mut self, data: &Data) -> Result<()> {
        let ages = data.open_orders().map(|order| (std::cmp::Reverse(order.date), order.id));
        let order = only_greatest(ages).context("no single open order is the oldest")?;
        self.set_order(order, OrderStatus::Cancelled);
        Ok(())
    }

    fn one_star(&mut self, data: &Data) -> Result<()> {
        for review in data.pending_reviews().filter(|review| review.rating == 1) {
            self.set_review(review.id, ReviewStatus::Rejected);
        }
        ensure!(self.end != self.start, "no pending review has one star");
        Ok(())
    }

    fn set_order(&mut self, id: Id, status: OrderStatus) {
        self.end.orders.entry(id).and_modify(|order| order.status = status);
    }

    fn set_review(&mut self, id: Id, status: ReviewStatus) {
        self.end.reviews.entry(id).and_modify(|review| review.status = status);
    }
}

fn only_greatest<K: Ord>(ranked: impl Iterator<Item = (K, Id)>) -> Result<Id> {
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort();
    match &ranked[..] {
        [] => bail!("there is none"),
        [.., (second, a), (first, b)] if first == second => bail!("ids {a} and {b} tie"),
        [.., (_, id)] => Ok(*id),
    }
}
