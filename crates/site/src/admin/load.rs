//! Reading a data set from a file, as people and their tools save one.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::data::{Customer, Data, Id, Item, Order, Product, Review};
use base::config;

#[derive(Deserialize, JsonSchema)]
struct Tables {
    customers: Vec<Value>,
    products: Vec<Value>,
    orders: Vec<Value>,
    reviews: Vec<Value>,
}

pub(super) fn parse(text: &str) -> Result<Data> {
    let tables: Tables = config::record(config::parse_json(text)?)?;
    let customers = table("customers", tables.customers, |it: &Customer| Ok(it.id))?;
    let products = table("products", tables.products, |it: &Product| Ok(it.id))?;
    let orders = table("orders", tables.orders, |order: &Order| {
        exists("customer", order.customer_id, &customers)?;
        order.basket.iter().try_for_each(|item| exists("product", item.product_id, &products))?;
        Ok(order.id)
    })?;
    let reviews = table("reviews", tables.reviews, |review: &Review| {
        exists("customer", review.customer_id, &customers)?;
        exists("product", review.product_id, &products)?;
        ensure!((1..=5).contains(&review.rating), "rating: {} is not from 1 to 5", review.rating);
        Ok(review.id)
    })?;
    Ok(Data { customers, products, orders, reviews })
}

/// `admit` checks a record and gives its id.
fn table<T: DeserializeOwned + JsonSchema>(
    name: &str,
    values: Vec<Value>,

    admit: impl Fn(&T) -> Result<Id>,
) -> Result<BTreeMap<Id, T>> {
    let mut records = BTreeMap::new();
    for (value, number) in values.into_iter().zip(1..) {
        let id = value.get("id").map(|id| format!(" (id {id})")).unwrap_or_default();
        let added = config::record(value).and_then(|record| {
            ensure!(records.insert(admit(&record)?, record).is_none(), "the id is taken");
            Ok(())
        });
        added.with_context(|| format!("{name}, record {number}{id}"))?;
    }
    Ok(records)
}

fn exists<T>(kind: &str, id: Id, table: &BTreeMap<Id, T>) -> Result<()> {
    ensure!(table.contains_key(&id), "{kind}_id: there is no {kind} {id}");
    Ok(())
}

/// Reads a string or a number with `parse`, and says what was `expected` if that fails.
fn scalar<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T, D::Error> {
    let text = match Value::deserialize(deserializer)? {
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    };
    parse(&text).ok_or_else(|| D::Error::custom(format!("expected {expected}, found `{text:.40}`")))
}

pub(super) fn whole<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    scalar(deserializer, "a whole number", |text| {
        text.strip_suffix(".0").unwrap_or(text).parse().ok()
    })
}

pub(super) fn amount<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    scalar(deserializer, "an amount such as 12.50", |text| {
        text.parse().ok().filter(|amount: &f64| amount.is_finite())
    })
}

/// A time without an offset is taken as UTC.
pub(super) fn date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Timestamp, D::Error> {
    scalar(deserializer, "a date such as 2026-03-21T21:57:47Z", |text| {
        let civil = || TimeZone::UTC.to_timestamp(text.parse().ok()?).ok();
        text.parse().ok().or_else(civil)
    })
}

/// One of an enum's names, in any case.
pub(super) fn word<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    T::deserialize(config::text(deserializer)?.to_lowercase().into_deserializer())
}

pub(super) fn basket<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Item>, D::Error> {
    let item = |value| config::record(value).map_err(D::Error::custom);
    config::list(deserializer)?.into_iter().map(item).collect()
}
