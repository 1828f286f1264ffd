//! Marks for markup that changes what a text says: without them, 2^10 would read as 210.

use dom_query::{Element, NodeRef, local_name};
use regex::{Regex, regex};

use super::element::attribute;
use super::facts::has_price;

/// What is written before and after an element's text, if it has any.
#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    /// Joins it to what came before.
    pub operator: &'static str,
    pub around: [&'static str; 2],
}

impl Marks {
    /// `before` is the text of its block so far.
    pub(super) fn of(node: &NodeRef, element: &Element, before: &str) -> Self {
        let tag = &*element.name.local;
        match tag {
            "del" | "s" | "strike" => Self { operator: "", around: ["~~"; 2] },
            "span" | "sup" if is_cents(node, element, before) => {
                Self { operator: ".", ..Self::default() }
            }
            "span" if is_struck(element, before) => Self { operator: "", around: ["~~"; 2] },
            "rt" => Self { operator: "", around: ["(", ")"] },
            "sup" if is_exponent(node) => Self { operator: "^", ..Self::default() },
            "mi" | "mn" | "mo" | "mrow" | "msqrt" | "mfrac" | "msup" | "msub" => {
                Self::in_formula(node, tag)
            }
            _ => Self::default(),
        }
    }

    fn in_formula(node: &NodeRef, tag: &str) -> Self {
        let parent = node.parent().and_then(|parent| parent.node_name()).unwrap_or_default();
        let operator = match &*parent {
            "mfrac" => "/",
            "msup" => "^",
            "msub" => "_",
            _ => "",
        };
        let around = match tag {
            "msqrt" => ["√(", ")"],
            "mrow" | "mfrac" if !operator.is_empty() => ["(", ")"],
            _ => ["", ""],
        };
        Self { operator: node.prev_element_sibling().map_or("", |_| operator), around }
    }
}

/// The last few bytes of a text.
fn end_of(text: &str) -> &str {
    &text[text.floor_char_boundary(text.len().saturating_sub(16))..]
}

fn is_named(element: &Element, pattern: &Regex) -> bool {
    let values = [local_name!("class"), local_name!("style")].map(|name| attribute(element, name));
    values.into_iter().flatten().any(|value| pattern.is_match(value))
}

/// Shops strike a former price through with a style sheet. Unmarked, it would pass for the price.
/// A "regular" price is the former one only where it follows another.
fn is_struck(element: &Element, before: &str) -> bool {
    let struck = regex!(
        r"(?i-u)(^| |decoration:)line-through|strikethrough|(old|was)[_-]?price|price[_-]*(old|was)\b"
    );
    is_named(element, struck)
        || is_named(element, regex!("regular-price|compare")) && has_price(end_of(before))
}

/// Two small digits after a whole price: `$14` and `99`.
fn is_cents(node: &NodeRef, element: &Element, before: &str) -> bool {
    before.ends_with(|c: char| c.is_ascii_digit())
        && (&*element.name.local == "sup" || is_named(element, regex!("cents|fraction|decimal")))
        && regex!(r"\p{Sc} ?[0-9,]+$").is_match(end_of(before))
        && regex!("^[0-9]{2}$").is_match(node.immediate_text().trim())
}

/// As opposed to the "st" of "1st", a trade mark, or a link to a footnote.
fn is_exponent(node: &NodeRef) -> bool {
    let text = node.immediate_text();
    let text = text.trim();
    text.starts_with(|c: char| c.is_ascii_digit() || "-−+".contains(c))
        || text.len() == 1 && text.starts_with(char::is_lowercase)
}
