//! The tools as a model is told of them. Their calls are read by [`super::request`].
#![expect(dead_code, reason = "the types only give the schemas")]

use rmcp::model::Tool;
use schemars::JsonSchema;

use crate::methods::tools::Number;
use crate::methods::{Open, define};
use reader::Style;

#[derive(JsonSchema)]
struct Ask {
    url: String,
    question: Option<String>,
}

#[derive(JsonSchema)]
struct Follow {
    n: usize,
    question: Option<String>,
}

#[derive(JsonSchema)]
struct Find {
    query: String,
    page: Option<String>,
}

#[derive(JsonSchema)]
struct More {
    section: Option<String>,
    page: Option<String>,
}

pub(super) fn tools(style: Style) -> Vec<Tool> {
    match style {
        Style::Paged => vec![
            define::<Ask>(
                "reader_open",
                "Read a web page or PDF. Pass your question to get what answers it.",
            ),
            define::<Follow>("reader_follow", "Open a link shown as [text](n)."),
            define::<Find>(
                "reader_find",
                "Search the last page, or `page` (URL). A link's text gives its URL.",
            ),
            define::<More>("reader_more", "Read on, or read a section."),
        ],
        Style::Whole => vec![
            define::<Open>("reader_full_open", "Read all the main content of a web page or PDF."),
            define::<More>("reader_full_more", "Read on: the links, then the other text."),
            define::<Number>("reader_full_follow", "Open a link shown as [text](n)."),
        ],
    }
}
