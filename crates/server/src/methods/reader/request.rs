//! What a call of the reader asks for. Models mix up the four tools' arguments, so a tool that lacks
//! its own takes another's.

use rmcp::model::JsonObject;
use serde_json::Value;

use crate::methods::Failure;

pub(super) struct Request {
    /// `None` for the page that was used last.
    pub target: Option<Target>,
    /// Whether the page is fetched even if it is open.
    pub fetches: bool,
    pub wanted: Wanted,
}

pub(super) enum Target {
    Link(usize),
    /// An address, a path on the last page's site, or a part of an open page's address.
    Named(String),
}

/// What is to be shown of a page.
pub(super) enum Wanted {
    /// Its start, or what follows the last view.
    Next,
    Answer(String),
    Matches(String),
    Section(String),
}

impl Request {
    pub(super) fn of(tool: &str, given: &JsonObject) -> Result<Self, Failure> {
        // Models often send an empty string for an argument that they mean to leave out.
        let text = |names: &[&str]| {
            let texts = names.iter().filter_map(|name| given.get(*name)?.as_str()).map(str::trim);
            texts.map(str::to_owned).find(|text| !text.is_empty())
        };
        let named = |name: String| Target::Named(name.trim_matches(['<', '>', '"', '`']).into());
        let (question, section) = (text(&["question", "query", "q"]), text(&["section"]));
        let lacks = |what| Failure::bad_arguments(format!("the call has no {what}"));
        let looking =
            |wanted| Ok(Self { target: text(&["page", "url"]).map(named), fetches: false, wanted });
        match tool.rsplit('_').next() {
            Some("find") => {
                looking(Wanted::Matches(question.or(section).ok_or_else(|| lacks("query"))?))
            }
            Some("more") => {
                // In a PDF, each page is a section.
                let numbers =
                    ["section", "page"].iter().filter_map(|name| given.get(*name)?.as_u64());
                let section = section.or(numbers.map(|number| format!("page {number}")).next());
                looking(
                    section
                        .map(Wanted::Section)
                        .or(question.map(Wanted::Matches))
                        .unwrap_or(Wanted::Next),
                )
            }
            verb => {
                let typed = text(&["url", "link", "page"]);
                let typed =
                    typed.map(|it| link_number(&it.as_str().into()).unwrap_or_else(|| named(it)));
                let numbered = given.get("n").and_then(link_number);
                let (target, own) = match verb {
                    Some("follow") => (numbered.or(typed), "number of a link"),
                    _ => (typed.or(numbered), "url"),
                };
                let wanted = question.map(Wanted::Answer).or(section.map(Wanted::Section));
                let target = Some(target.ok_or_else(|| lacks(own))?);
                Ok(Self { target, fetches: true, wanted: wanted.unwrap_or(Wanted::Next) })
            }
        }
    }
}

/// `7`, `"7"`, `"(7)"` or `"[text](7)"`.
fn link_number(given: &Value) -> Option<Target> {
    let typed = given.as_str().map_or_else(|| given.to_string(), str::to_owned);
    let number = regex::regex!(r"^(?:\[.*\]\(|[(\[])?(\d+)(?:\.0)?[)\]]?$").captures(&typed)?;
    number[1].parse().ok().map(Target::Link)
}
