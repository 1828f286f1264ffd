//! What a page says of itself, outside its text.

use dom_query::{Element, NodeRef, local_name};
use html5ever::tendril::StrTendril;

use super::element::{LONGEST_VALUE, attribute};
use base::text::squeeze;

#[derive(Default)]
pub struct Metadata {
    pub title: String,
    pub description: String,
    /// Its `og:type`, such as `article` or `product`.
    pub kind: String,
    pub base: Option<String>,
    /// The text of each JSON-LD script.
    pub linked_data: Vec<StrTendril>,
    /// The text of each other script, which may hold the data that the page is built from.
    pub scripts: Vec<StrTendril>,
    /// The longest JSON in an attribute, which is where some frameworks put that data.
    pub payload: String,
}

impl Metadata {
    pub(super) fn note(&mut self, node: &NodeRef, element: &Element) {
        let value = |name| attribute(element, name).unwrap_or_default();
        let is_payload = |value: &str| value.len() > LONGEST_VALUE && value.starts_with("{\"");
        let mut payloads = element.attrs.iter().filter(|it| is_payload(&it.value));
        if let Some(payload) = payloads.next().filter(|it| it.value.len() > self.payload.len()) {
            self.payload = payload.value.to_string();
        }
        match &*element.name.local {
            "title" if self.title.is_empty() => self.title = squeeze(&node.text()),
            "base" if self.base.is_none() => {
                self.base = attribute(element, local_name!("href")).map(str::to_owned);
            }
            "meta" if value(local_name!("name")) == "description" => {
                self.description = value(local_name!("content")).into();
            }
            "meta" if value(local_name!("property")) == "og:type" => {
                self.kind = value(local_name!("content")).into();
            }
            "script" if value(local_name!("type")) == "application/ld+json" => {
                self.linked_data.push(node.text());
            }
            "script" => self.scripts.push(node.text()),
            _ => {}
        }
    }
}
