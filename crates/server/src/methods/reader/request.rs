//! What a call of the reader asks for. Models mix up the four tools' arguments, so every tool takes
//! them all, under any of their names.

use rmcp::model::JsonObject;
use serde_json::Value;

/// How a call names a page.
pub(super) enum Target {
    Link(usize),
    /// An address, a path on the last page's site, or a part of an open page's address.
    Named(String),
}

pub(super) struct Request {
    pub target: Option<Target>,
    pub question: Option<String>,
    pub section: Option<String>,
}

impl From<&JsonObject> for Request {
    fn from(given: &JsonObject) -> Self {
        // Models often send an empty string for an argument that they mean to leave out.
        let text = |name: &&str| match given.get(*name)? {
            Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        let first_of = |names: &[&str]| names.iter().find_map(text);
        let target = |typed: String| match link_number(&typed) {
            Some(number) => Target::Link(number),
            None => Target::Named(typed.trim_matches(['<', '>', '"', '\'', '`']).to_owned()),
        };
        // A number for `page` is no link's. It is a page of a PDF, where each is a section.
        let (page, of_pdf) = match text(&"page") {
            Some(page) if page.parse::<u32>().is_ok() => (None, Some(format!("page {page}"))),
            page => (page, None),
        };
        Self {
            target: first_of(&["n", "url", "link"]).or(page).map(target),
            question: first_of(&["question", "query", "q"]),
            section: text(&"section").or(of_pdf),
        }
    }
}

/// `7`, `(7)` or `[text](7)`.
fn link_number(typed: &str) -> Option<usize> {
    regex::regex!(r"^(?:\[.*\]\(|[(\[])?(\d+)(?:\.0)?[)\]]?$").captures(typed)?[1].parse().ok()
}
