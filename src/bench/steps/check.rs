//! Judging a trial by the state of the page and of the site, never by what a tool printed.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::bench::script::step::{exact, trimmed};
use base::config;
use base::expect::{Fact, Haystack};
use server::methods::browser::code;
use site::forms::Recorded;

/// The state after the last step before `close`. A key that is not known is an error, since it
/// would be a check that is never made.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Expect {
    /// A part of the page's address.
    #[serde(deserialize_with = "trimmed")]
    url: Option<String>,
    /// Facts in the page's visible text.
    #[serde(deserialize_with = "config::list")]
    #[schemars(with = "Value")]
    text: Vec<Fact>,
    /// Fields' values, by CSS selector.
    #[schemars(with = "BTreeMap<String, String>")]
    values: BTreeMap<String, Exact>,
    /// Whether boxes are ticked, by CSS selector.
    #[schemars(with = "BTreeMap<String, bool>")]
    checked: BTreeMap<String, Flag>,
    /// What the practice site's server has recorded.
    #[serde(deserialize_with = "site")]
    pub site: Option<SiteState>,
}

#[derive(Deserialize)]
struct Exact(#[serde(deserialize_with = "exact")] Option<String>);

#[derive(Deserialize)]
struct Flag(#[serde(deserialize_with = "config::flag")] bool);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SiteState {
    /// Who is logged in.
    #[serde(deserialize_with = "exact")]
    user: Option<String>,
    /// The value that is selected in the dropdown.
    #[serde(deserialize_with = "exact")]
    option: Option<String>,
    /// All the boxes that are ticked, numbered from 1.
    #[serde(deserialize_with = "boxes")]
    ticked: Option<Vec<u32>>,
}

/// What `page.js` reports.
#[derive(Default, Deserialize)]
pub(super) struct PageState {
    url: String,
    text: String,
    fields: BTreeMap<String, Field>,
}

#[derive(Deserialize)]
struct Field {
    value: Option<String>,
    checked: Option<bool>,
}

/// One expectation, and what was found in its place.
struct Check {
    claim: String,
    holds: bool,
    found: Option<Value>,
}

impl PageState {
    /// The JavaScript expression that gives a `PageState` as JSON.
    pub(super) fn script(selectors: &[&str]) -> String {
        format!("{}({})", code(include_str!("page.js")), json!(selectors))
    }
}

impl Expect {
    pub(super) fn parse(value: Value) -> Result<Self> {
        // As in a task file, a bare text or list stands for facts.
        let value = if value.is_object() { value } else { json!({ "text": value }) };
        let expect: Self = config::record(value)?;
        ensure!(expect.url.as_deref() != Some(""), "`url` is empty, so any page would pass");
        Ok(expect)
    }

    pub(super) fn needs_page(&self) -> bool {
        self.url.is_some() || !self.text.is_empty() || !self.selectors().is_empty()
    }

    pub(super) fn selectors(&self) -> Vec<&str> {
        self.values.keys().chain(self.checked.keys()).map(String::as_str).collect()
    }

    pub(super) fn describe(&self) -> Vec<String> {
        let checks = self.checks(&PageState::default(), &Recorded::default());
        checks.into_iter().map(|check| check.claim).collect()
    }

    /// Fails with every expectation that does not hold.
    pub(super) fn judge(&self, page: &PageState, site: &Recorded) -> Result<()> {
        let describe = |Check { claim, found, .. }| match found {
            None => format!("expected {claim}"),
            Some(Value::Null) => format!("expected {claim}, found none"),
            Some(found) => format!("expected {claim}, found {found}"),
        };
        let unmet =
            self.checks(page, site).into_iter().filter(|it| !it.holds).map(describe).join("; ");
        ensure!(unmet.is_empty(), unmet);
        Ok(())
    }

    fn checks(&self, page: &PageState, site: &Recorded) -> Vec<Check> {
        let mut checks = Vec::new();
        if let Some(part) = &self.url {
            let claim = format!("the address to hold {}", json!(part));
            let holds = page.url.contains(part);
            checks.push(Check { claim, holds, found: Some(json!(page.url)) });
        }
        let text = Haystack::new(&page.text);
        for fact in &self.text {
            let claim = format!("the page to show {}", json!(fact));
            checks.push(Check { claim, holds: text.find(fact).is_some(), found: None });
        }
        let mut equal = |subject: &str, expected: Value, found: Value| {
            if !expected.is_null() {
                let claim = format!("{subject} to be {expected}");
                checks.push(Check { claim, holds: expected == found, found: Some(found) });
            }
        };
        for (selector, Exact(value)) in &self.values {
            let found = page.fields.get(selector).map(|field| &field.value);
            equal(&format!("the value of {selector}"), json!(value), json!(found));
        }
        for (selector, Flag(checked)) in &self.checked {
            let found = page.fields.get(selector).map(|field| field.checked);
            equal(&format!("the tick of {selector}"), json!(checked), json!(found));
        }
        if let Some(SiteState { user, option, ticked }) = &self.site {
            equal("the site's logged-in user", json!(user), json!(site.user));
            equal("the site's selected option", json!(option), json!(site.option));
            equal("the site's ticked boxes", json!(ticked), json!(site.ticked));
        }
        checks
    }
}

fn site<'de, D: Deserializer<'de>>(given: D) -> Result<Option<SiteState>, D::Error> {
    let state = config::record(Value::deserialize(given)?);
    state.map(Some).map_err(D::Error::custom)
}

fn boxes<'de, D: Deserializer<'de>>(given: D) -> Result<Option<Vec<u32>>, D::Error> {
    let number = |value: Value| config::count(value)?.context("expected a box's number");
    let numbers: Result<Vec<u32>> = config::list(given)?.into_iter().map(number).collect();
    let mut numbers = numbers.map_err(D::Error::custom)?;
    numbers.sort_unstable();
    Ok(Some(numbers))
}
