//! React's server components, as Next.js sends them in calls of `self.__next_f.push`.
//!
//! The calls' strings join into one stream of rows. A row is `ID:JSON` and a newline, or a long text
//! as `ID:TLENGTH,TEXT` with nothing after it. A string such as `"$1a"` or `"$L1a"` stands for the row
//! with that id, and an element is `["$", TAG, KEY, PROPERTIES]`.

use std::collections::{BTreeMap, BTreeSet};

use html_escape::{encode_double_quoted_attribute, encode_text};
use regex::regex;
use serde_json::Value;

use super::block::words;

/// How deep a value may lie, with the rows that it refers to put in place.
const MOST_DEPTH: usize = 400;
/// The values may come to so many times the size of the stream.
const MOST_COPIES: usize = 4;
/// Properties that hold what is shown when there is no page to show.
const STAND_INS: [&str; 7] =
    ["notFound", "forbidden", "unauthorized", "error", "loading", "fallback", "template"];

/// The rows that no other refers to, with the rows that they refer to put in place.
pub(super) fn values<'a>(scripts: impl Iterator<Item = &'a str>) -> Vec<Value> {
    let piece = |script: &str| {
        let call = script.split_once("__next_f.push(")?.1;
        let pushed = serde_json::Deserializer::from_str(call).into_iter::<(u8, String)>().next()?;
        pushed.ok().filter(|(kind, _)| *kind == 1).map(|(_, piece)| piece)
    };
    let stream = String::from_iter(scripts.filter_map(piece));
    let references = regex!(r#""\$[L@]?([0-9a-f]+)""#).captures_iter(&stream);
    let referred = BTreeSet::from_iter(references.filter_map(|found| hex(&found[1])));
    let (rows, mut room) = (rows(&stream), MOST_COPIES * stream.len());
    let value = |(_, (row, _)): (_, &Row)| {
        let mut value = row.clone();
        resolve(&mut value, &rows, &mut room, 0);
        value
    };
    rows.iter().filter(|(id, _)| !referred.contains(id)).map(value).collect()
}

/// A value, and its bytes in the stream.
type Row = (Value, usize);

fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}

fn rows(mut stream: &str) -> BTreeMap<u64, Row> {
    let mut rows = BTreeMap::new();
    while let Some(head) = regex!(r"^([0-9a-f]*):(?:T([0-9a-f]+),)?").captures(stream) {
        let rest = &stream[head[0].len()..];
        let text;
        let value = match head.get(2).and_then(|length| hex(length.as_str())) {
            Some(length) => {
                (text, stream) = rest.split_at(rest.floor_char_boundary(length as usize));
                // As a string of JSON would have it.
                Some(if text.starts_with('$') { format!("${text}").into() } else { text.into() })
            }
            None => {
                (text, stream) = rest.split_once('\n').unwrap_or((rest, ""));
                serde_json::from_str(text).ok()
            }
        };
        rows.extend(hex(&head[1]).zip(value.map(|value| (value, text.len()))));
    }
    rows
}

/// `room` is the bytes that may still be copied, since rows may refer to one another without end.
fn resolve(value: &mut Value, rows: &BTreeMap<u64, Row>, room: &mut usize, depth: usize) {
    match value {
        _ if depth > MOST_DEPTH => *value = Value::Null,
        Value::String(text) if text.starts_with("$$") => drop(text.remove(0)),
        // A date, and a large number.
        Value::String(text) if text.starts_with("$D") || text.starts_with("$n") => {
            drop(text.drain(..2))
        }
        Value::String(text) if text.len() > 1 && text.starts_with('$') => {
            let row = hex(text.trim_start_matches(['$', 'L', '@'])).and_then(|id| rows.get(&id));
            let (row, bytes) = row.filter(|(_, bytes)| *bytes < *room).cloned().unwrap_or_default();
            (*value, *room) = (row, *room - bytes);
            resolve(value, rows, room, depth + 1);
        }
        Value::Array(items) => items.iter_mut().for_each(|it| resolve(it, rows, room, depth + 1)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|it| resolve(it, rows, room, depth + 1))
        }
        _ => {}
    }
}

/// The elements among these values as HTML, if they make an article: a title, and paragraphs with
/// at least so many words. Every page has the elements of the site's frame.
pub(super) fn article(values: &[Value], least_words: usize) -> Option<String> {
    let mut html = String::new();
    values.iter().for_each(|value| write(value, false, &mut html));
    let page = crate::html::dom::parse(&html).ok()?;
    let has_text = words(&page.select("p").text()).nth(least_words).is_some();
    (has_text && page.select("article, h1").exists()).then_some(html)
}

/// A string is text only among an element's children. Elsewhere it is a route's name, or a setting.
fn write(value: &Value, is_child: bool, html: &mut String) {
    match value {
        Value::String(text) if is_child => *html += &encode_text(text),
        Value::Number(number) if is_child => *html += &number.to_string(),
        Value::Array(items) => match items.as_slice() {
            [mark, tag, _, properties @ Value::Object(_), ..] if mark == "$" => {
                write_element(tag, properties, html)
            }
            _ => items.iter().for_each(|item| write(item, is_child, html)),
        },
        Value::Object(fields) => {
            let shown = fields.iter().filter(|(name, _)| !STAND_INS.contains(&name.as_str()));
            shown.for_each(|(_, field)| write(field, false, html));
        }
        _ => {}
    }
}

/// A component that only the browser can draw has no tag. It is taken to show its children.
fn write_element(tag: &Value, properties: &Value, html: &mut String) {
    let href = properties["href"].as_str();
    let tag = tag.as_str().filter(|tag| regex!("^[a-z][a-z0-9]*$").is_match(tag));
    let tag = match tag.or(href.map(|_| "a")).unwrap_or("span") {
        "nav" | "footer" | "aside" | "head" | "title" | "script" | "style" | "svg" => return,
        "html" | "body" => "div",
        tag => tag,
    };
    let href = href.map(|href| format!(r#" href="{}""#, encode_double_quoted_attribute(href)));
    *html += &format!("<{tag}{}>", href.unwrap_or_default());
    *html += properties["dangerouslySetInnerHTML"]["__html"].as_str().unwrap_or_default();
    write(&properties["children"], true, html);
    if tag != "br" {
        *html += &format!("</{tag}>");
    }
}
