//! Web pages as they are served: their charset, their tree, and their words and links.

pub mod charset;
pub mod dom;
mod text;

pub use text::{is_markup, read, selected_text, visible_text};

/// The address that a `<meta>` refresh sends a browser on to within five seconds, as it is written.
pub fn refresh_target(source: &str) -> Option<&str> {
    let refresh = regex::regex!(r#"(?i)<meta [^>]*content=["']?[0-5]; ?url=['"]?([^\s"'>]+)"#);
    Some(refresh.captures(source)?.get(1)?.as_str())
}

/// A page, or a tool's output for one, without its markup.
#[derive(Debug, Default, PartialEq)]
pub struct PageText {
    pub title: Option<String>,
    /// The words that a reader would see, without the title.
    pub text: String,
    pub links: Vec<PageLink>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PageLink {
    pub text: String,
    pub target: LinkTarget,
}

#[derive(Debug, Clone, PartialEq)]
pub enum LinkTarget {
    /// Possibly relative to the page.
    Url(String),
    Number(u32),
    /// A footnote whose address has not arrived yet.
    Pending,
}
