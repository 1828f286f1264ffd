//! What one element does to the text within it, and its attributes.

use dom_query::{Element, LocalName, NodeRef, local_name};
use regex::regex;

/// A longer attribute is ignored: the parser may copy its element any number of times.
pub(super) const LONGEST_VALUE: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Unseen,
    /// Changes the look of letters, so it may stand inside a word.
    Style,
    Inline,
    Link,
    Break,
    Cell,
    PageBlock,
}

pub(super) fn attribute(element: &Element, name: LocalName) -> Option<&str> {
    element.attr_ref(name).filter(|value| value.len() <= LONGEST_VALUE)
}

pub(super) fn numeric(element: &Element, name: LocalName) -> Option<i64> {
    attribute(element, name)?.trim().parse().ok()
}

/// Where a `<meta>` sends the browser on to.
pub(super) fn refresh(element: &Element) -> Option<&str> {
    attribute(element, local_name!("http-equiv"))
        .filter(|it| it.eq_ignore_ascii_case("refresh"))?;
    let (_, address) = attribute(element, local_name!("content"))?.split_once('=')?;
    Some(address.trim_matches([' ', '\'', '"']))
}

/// A link that only marks its own place, such as the `¶` after a heading.
pub(super) fn is_permalink(link: &NodeRef, element: &Element, in_heading: bool) -> bool {
    const NODES_LOOKED_AT: usize = 16;
    if !attribute(element, local_name!("href")).is_some_and(|href| href.contains('#')) {
        return false;
    }
    let texts = link.descendants_it().take(NODES_LOOKED_AT).filter(NodeRef::is_text);
    let text: String = texts.map(|text| text.text().to_string()).collect();
    let label = [local_name!("aria-label"), local_name!("title")].map(|it| attribute(element, it));
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{200b}');
    let name =
        if text.is_empty() { label.into_iter().flatten().next().unwrap_or_default() } else { text };
    // In a sentence, or as a whole heading, "anchor" is a word like any other.
    let is_beside_title = in_heading && link.prev_sibling().or(link.next_sibling()).is_some();
    regex!("^([#¶🔗⚓]$|Section titled )").is_match(name)
        || (text.is_empty() || is_beside_title)
            && regex!(r"(?i)^(§|\W*(perma(nent )?link|anchor( link)?)\W*)$|^(perma(nent )?link(:| to| for)|(direct|copy) link to|link to this) ")
                .is_match(name)
}

pub(super) fn role(element: &Element) -> Role {
    match &*element.name.local {
        "script" | "style" | "svg" | "iframe" | "noembed" | "noframes" | "title" | "meta"
        | "link" | "base" | "img" | "source" | "input" | "video" | "audio" | "canvas"
        | "annotation" | "datalist" | "rp" => Role::Unseen,
        "a" if attribute(element, local_name!("href")).is_some() => Role::Link,
        "b" | "strong" | "i" | "em" | "u" | "s" | "mark" | "font" | "sub" | "wbr" | "ins"
        | "del" | "tt" | "big" | "strike" | "var" | "ruby" | "rb" | "rt" => Role::Style,
        "br" => Role::Break,
        "td" | "th" => Role::Cell,
        "address" | "article" | "aside" | "blockquote" | "body" | "caption" | "center" | "dd"
        | "details" | "dialog" | "div" | "dl" | "dt" | "fieldset" | "figcaption" | "figure"
        | "footer" | "form" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "header" | "hr"
        | "legend" | "li" | "main" | "menu" | "nav" | "noscript" | "ol" | "p" | "pre"
        | "section" | "select" | "summary" | "table" | "tbody" | "template" | "textarea"
        | "tfoot" | "thead" | "tr" | "ul" | "xmp" | "listing" | "plaintext" => Role::PageBlock,
        _ => Role::Inline,
    }
}
