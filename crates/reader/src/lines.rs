//! Line breaks that carry meaning outside `<pre>`: those of a poem, an address or a code listing.

use dom_query::{Element, NodeRef, local_name};
use foldhash::HashMap;
use regex::regex;

use super::element::attribute;

/// What becomes of the line breaks in an element's text.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum Lines {
    #[default]
    Flowing,
    Kept,
    /// Kept, with the spaces that they start with.
    Indented,
}

impl Lines {
    /// From a value of the `white-space` property.
    fn named(value: &str) -> Option<Self> {
        match value {
            "pre-line" => Some(Self::Kept),
            "pre" | "pre-wrap" | "break-spaces" => Some(Self::Indented),
            _ => None,
        }
    }

    fn declared(style: &str) -> Option<Self> {
        Self::named(&regex!(r"white-space\s*:\s*([a-z-]+)").captures(style)?[1])
    }
}

/// The rules of the page's own `<style>` elements that keep lines. A rule is taken to hold for any
/// element that fits the last name in its selector: a needless line break does no harm.
#[derive(Default)]
pub(super) struct LineRules {
    tags: HashMap<String, Lines>,
    /// Classes and ids.
    names: HashMap<String, Lines>,
}

impl LineRules {
    pub(super) fn add(&mut self, sheet: &str) {
        let mut done = 0;
        for found in regex!(r"white-space\s*:\s*(?:pre|break-spaces)[a-z-]*").find_iter(sheet) {
            let before = &sheet[std::mem::replace(&mut done, found.end())..found.start()];
            let Some(((head, _), lines)) =
                before.rsplit_once('{').zip(Lines::declared(found.as_str()))
            else {
                continue;
            };
            for selector in head.rsplit(['{', '}']).take(1).flat_map(|list| list.split(',')) {
                let last = selector.trim().rsplit([' ', '>', '+', '~']).next().unwrap_or_default();
                match last.rsplit_once(['.', '#']) {
                    Some((_, name)) => self.names.insert(name.to_owned(), lines),
                    // `.note p` says nothing of the page's other paragraphs.
                    None if last == selector.trim() => self.tags.insert(last.to_owned(), lines),
                    None => None,
                };
            }
        }
    }

    /// What an element's style, its utility classes or the rules say, if anything.
    pub(super) fn of(&self, element: &Element) -> Option<Lines> {
        let names = [local_name!("class"), local_name!("id")].map(|name| attribute(element, name));
        let mut names = names.into_iter().flatten().flat_map(str::split_ascii_whitespace);
        let by_name = |name: &str| match name.strip_prefix("whitespace-") {
            Some(value) => Lines::named(value),
            None => self.names.get(name).copied(),
        };
        attribute(element, local_name!("style"))
            .and_then(Lines::declared)
            .or_else(|| names.find_map(by_name))
            .or_else(|| self.tags.get(&*element.name.local).copied())
    }
}

/// Code of several lines is a listing, even where the style sheet that says so is another file.
pub(super) fn is_listing(node: &NodeRef, tag: &str) -> bool {
    const NODES_LOOKED_AT: usize = 64;
    if tag != "code" {
        return false;
    }
    let texts = node.descendants_it().take(NODES_LOOKED_AT).filter(NodeRef::is_text);
    let start: String = texts.map(|text| text.text().to_string()).collect();
    // Inline code, too, is broken once where its paragraph's source was wrapped.
    let has_text = |side: Option<NodeRef>| {
        side.is_some_and(|side| side.is_text() && !side.text().trim().is_empty())
    };
    let is_in_sentence = has_text(node.prev_sibling()) || has_text(node.next_sibling());
    start.trim().matches('\n').count() > usize::from(is_in_sentence)
}

/// Whether an element that is inline by its tag has a line of its own.
pub(super) fn stands_alone(element: &Element, in_code: bool) -> bool {
    let has = |name, test: fn(&str) -> bool| attribute(element, name).is_some_and(test);
    has(local_name!("style"), |style| regex!(r"display\s*:\s*block").is_match(style))
        || in_code
            && has(local_name!("class"), |class| regex!(r"(^|[ -])line( |$)").is_match(class))
}
