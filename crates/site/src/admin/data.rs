//! The shop's records, with the field names of the public Posters Galore data set.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::load::{amount, basket, date, whole, word};
use base::config::{flag, text};

pub type Id = u32;

/// Every id that a record refers to exists.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Data {
    pub customers: BTreeMap<Id, Customer>,
    pub products: BTreeMap<Id, Product>,
    pub orders: BTreeMap<Id, Order>,
    pub reviews: BTreeMap<Id, Review>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Customer {
    #[serde(deserialize_with = "whole")]
    pub id: Id,
    #[serde(deserialize_with = "text")]
    pub first_name: String,
    #[serde(deserialize_with = "text")]
    pub last_name: String,
    #[serde(deserialize_with = "text")]
    pub email: String,
    #[serde(default, deserialize_with = "text")]
    pub city: String,
    #[serde(default, deserialize_with = "flag")]
    pub has_newsletter: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Product {
    #[serde(deserialize_with = "whole")]
    pub id: Id,
    /// The poster's title.
    #[serde(deserialize_with = "text")]
    pub reference: String,
    #[serde(deserialize_with = "amount")]
    pub price: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Order {
    #[serde(deserialize_with = "whole")]
    pub id: Id,
    #[serde(deserialize_with = "text")]
    pub reference: String,
    #[serde(deserialize_with = "date")]
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub date: Timestamp,
    #[serde(deserialize_with = "whole")]
    pub customer_id: Id,
    #[serde(default, deserialize_with = "basket")]
    pub basket: Vec<Item>,
    #[serde(deserialize_with = "amount")]
    pub total: f64,
    #[serde(deserialize_with = "word")]
    pub status: OrderStatus,
    #[serde(default, deserialize_with = "flag")]
    pub returned: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Item {
    #[serde(deserialize_with = "whole")]
    pub product_id: Id,
    #[serde(deserialize_with = "whole")]
    pub quantity: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    #[serde(deserialize_with = "whole")]
    pub id: Id,
    #[serde(deserialize_with = "date")]
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub date: Timestamp,
    #[serde(deserialize_with = "whole")]
    pub customer_id: Id,
    #[serde(deserialize_with = "whole")]
    pub product_id: Id,
    /// Stars, from 1 to 5.
    #[serde(deserialize_with = "whole")]
    pub rating: u32,
    #[serde(default, deserialize_with = "text")]
    pub comment: String,
    #[serde(deserialize_with = "word")]
    pub status: ReviewStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum OrderStatus {
    Ordered,
    Delivered,
    Cancelled,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum ReviewStatus {
    Pending,
    Accepted,
    Rejected,
}

impl Customer {
    pub fn name(&self) -> String {
        format!("{} {}", self.first_name, self.last_name)
    }
}

impl Data {
    pub(crate) fn open_orders(&self) -> impl Iterator<Item = &Order> {
        self.orders.values().filter(|order| order.status == OrderStatus::Ordered)
    }

    pub(crate) fn pending_reviews(&self) -> impl Iterator<Item = &Review> {
        self.reviews.values().filter(|review| review.status == ReviewStatus::Pending)
    }
}
