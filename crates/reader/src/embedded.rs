//! The content of a page whose text is left to scripts, from the data that it carries for them.
//!
//! That data also holds menus, settings, translations and other pages' texts. So only one object is
//! taken, or one list of posts, and only if something says that it is this page's: it is named as
//! the page is, or it is stored under a name such as `article`. Otherwise the page must be rendered.

use html_escape::encode_text;
use regex::regex;
use serde_json::{Map, Value};

use super::block::words;
use super::flight;
use super::metadata::Metadata;
use super::page::agree;

/// With fewer words than this, a record is a teaser or a label.
const LEAST_WORDS: usize = 25;
/// A text with more words than this is a paragraph, and a shorter one the value of a field.
const VALUE_WORDS: usize = 8;
const MOST_DOCUMENTS: usize = 2000;

type Record = Map<String, Value>;

/// The record that holds the page's content, written as HTML.
pub(super) fn content(metadata: &Metadata, heading: Option<&str>) -> Option<String> {
    let linked = metadata.linked_data.iter().filter_map(|text| first_value(text));
    let scripts = metadata.scripts.iter().flat_map(|script| values_in(script));
    let all = linked.chain(in_attribute(&metadata.payload)).chain(scripts);
    let streamed = streamed(metadata);
    let documents = Vec::from_iter(all.take(MOST_DOCUMENTS));
    let mut best = (0, None);
    for document in documents.iter().chain(&streamed) {
        choose(document, "", &[&metadata.title, heading.unwrap_or_default()], &mut best);
    }
    let mut html = format!("<title>{}</title>", encode_text(&metadata.title));
    match best.1? {
        Value::Array(posts) => {
            posts.iter().filter_map(Value::as_object).for_each(|it| write_post(it, &mut html))
        }
        record => write_record(record.as_object()?, 1, &mut html),
    }
    Some(html)
}

/// The article that React would draw from its stream, written as HTML.
pub(super) fn components(metadata: &Metadata) -> Option<String> {
    let article = flight::article(&streamed(metadata), LEAST_WORDS)?;
    Some(format!("<title>{}</title>{article}", encode_text(&metadata.title)))
}

fn streamed(metadata: &Metadata) -> Vec<Value> {
    flight::values(metadata.scripts.iter().map(|script| &**script))
}

/// The JSON in an attribute, whose values may be JSON once more, as strings.
fn in_attribute(payload: &str) -> Vec<Value> {
    let Some(Value::Object(fields)) = first_value(payload) else { return Vec::new() };
    let unquoted = |(key, value): (String, Value)| {
        (key, value.as_str().and_then(first_value).unwrap_or(value))
    };
    vec![Value::Object(fields.into_iter().map(unquoted).collect())]
}

/// The JSON that a text starts with.
fn first_value(text: &str) -> Option<Value> {
    serde_json::Deserializer::from_str(text).into_iter().next()?.ok()
}

/// A script that is JSON, or the JSON that it assigns, as in `window.__STATE__ = {…}`.
fn values_in(script: &str) -> Vec<Value> {
    const MOST_ASSIGNMENTS: usize = 8;
    if script.trim_start().starts_with(['{', '[']) {
        return Vec::from_iter(first_value(script));
    }
    let assignments = regex!(r#"=\s*(?:JSON\.parse\(\s*(")|([{\[])\s*["{])"#).captures_iter(script);
    let assigned = |found: regex::Captures| match first_value(
        &script[found.get(1).or(found.get(2))?.start()..],
    )? {
        Value::String(quoted) => first_value(&quoted),
        value => Some(value),
    };
    assignments.take(MOST_ASSIGNMENTS).filter_map(assigned).collect()
}

/// Keeps in `best` the record or the list with the most content so far, and that amount. `key` is
/// what the value is stored under: nothing for a whole document, and `[]` for an entry of a list.
fn choose<'a>(value: &'a Value, key: &str, names: &[&str], best: &mut (usize, Option<&'a Value>)) {
    let worth = match value {
        Value::Array(items) => {
            items.iter().for_each(|item| choose(item, "[]", names, best));
            // Records with titles of their own are other pages, and no thread.
            let posts =
                items.iter().filter_map(Value::as_object).filter(|it| !it.contains_key("title"));
            let is_thread = matches!(key, "posts" | "answers");
            if is_thread { posts.map(|post| body_words(post, is_body)).sum() } else { 0 }
        }
        Value::Object(record) => {
            let is_page = |own: &str| names.iter().any(|name| !name.is_empty() && agree(own, name));
            let is_named_so = heading(record).is_some_and(is_page);
            // An article's description is a teaser. A product's is all that there is.
            let is_product = is_named_so && record.contains_key("offers");
            let count =
                body_words(record, |key| is_body(key) || is_product && key == "description");
            let has_body = count >= LEAST_WORDS;
            let inner = record
                .iter()
                .filter(|(key, _)| !(is_beside_content(key) || has_body && is_body(key)));
            inner.for_each(|(key, inner)| choose(inner, key, names, best));
            match has_body {
                true if is_named_so => 10 * count,
                true if is_subject(key) || record.contains_key("articleBody") => count,
                _ => 0,
            }
        }
        _ => 0,
    };
    if worth >= LEAST_WORDS && worth > best.0 {
        *best = (worth, Some(value));
    }
}

fn is_subject(key: &str) -> bool {
    regex!(r"(?i)^((current|blog|news)_?)?(article|post|story|entry|recipe|doc|document|page|pageProps|data|)$").is_match(key)
}

fn body_words(record: &Record, is_body: impl Fn(&str) -> bool) -> usize {
    record.iter().filter(|(key, _)| is_body(key)).map(|(_, body)| prose_words(body)).sum()
}

fn heading(record: &Record) -> Option<&str> {
    ["headline", "title", "heading", "name"].iter().find_map(|key| record.get(*key)?.as_str())
}

fn is_body(key: &str) -> bool {
    regex!(r"(?i)^_?((article|post|raw|full)_?)?(body|content|text|html|markdown|cooked|paragraphs|blocks|sections|recipeInstructions)(_?(html|text))?$")
        .is_match(key)
}

fn is_beside_content(key: &str) -> bool {
    regex!(r"(?i)i18n|translat|locale|^messages$|dictionar|consent|cookie|legal|footer|^nav|menu|related|recommend|^seo$|config|error|modal|banner|comment")
        .is_match(key)
}

/// Fields that only a program has a use for.
fn is_technical(key: &str) -> bool {
    regex!(r"^[@_]|(^|_)(id|url|slug|type|key|image|logo|class|style|tag)s?$|(Id|Url|URL|Type|Key|Image)s?$|^className$|^(href|src|marks|width|height)$")
        .is_match(key)
}

fn prose_words(value: &Value) -> usize {
    match value {
        Value::String(text) if is_prose(text) => words(&crate::html::read(text).text).count(),
        Value::Array(items) => items.iter().map(prose_words).sum(),
        Value::Object(record) => {
            let fields =
                record.iter().filter(|(key, _)| !is_beside_content(key) && !is_technical(key));
            fields.map(|(_, value)| prose_words(value)).sum()
        }
        _ => 0,
    }
}

/// As opposed to an address, a token, a style sheet or code.
fn is_prose(text: &str) -> bool {
    let is_spaced = text.contains(' ') || text.contains(base::text::is_unspaced);
    let braces = text.matches(['{', '}']).count();
    is_spaced && 100 * braces < text.len() && words(text).nth(VALUE_WORDS).is_some()
}

fn write_record(record: &Record, level: usize, html: &mut String) {
    let name = heading(record);
    if let Some(name) = name {
        *html += &format!("<h{level}>{}</h{level}>", encode_text(name));
    }
    let fields = record.iter().filter(|(key, _)| !is_technical(key) && !is_beside_content(key));
    for (key, value) in fields.filter(|(_, value)| name.is_none() || value.as_str() != name) {
        write_field(key, value, level, html);
    }
}

/// A post has dozens of counters and flags, so only its byline is kept with its text.
fn write_post(post: &Record, html: &mut String) {
    let is_byline = |key: &str| regex!(r"(?i)^(username|author|date|created_?at)$").is_match(key);
    for (key, value) in post.iter().filter(|(key, _)| is_body(key) || is_byline(key)) {
        write_field(key, value, 2, html);
    }
    *html += "<p>---</p>";
}

fn write_field(key: &str, value: &Value, level: usize, html: &mut String) {
    let labelled = |value: &str| format!("<p>{}: {}</p>", encode_text(key), encode_text(value));
    match value {
        Value::String(text) if text.is_empty() => {}
        Value::String(text) if regex!(r"</(p|div|li|h\d|a|b|em|strong)>|<br").is_match(text) => {
            *html += &format!("<div>{text}</div>");
        }
        Value::String(text) if is_body(key) || is_prose(text) => {
            *html += &format!("<div style='white-space:pre-line'>{}</div>", encode_text(text));
        }
        Value::String(text) => *html += &labelled(text),
        Value::Number(number) => *html += &labelled(&number.to_string()),
        // Rich text comes as the pieces of a paragraph, cut wherever their style changes.
        Value::Array(items)
            if key == "children" && items.iter().all(|it| it["text"].is_string()) =>
        {
            let text: String = items.iter().filter_map(|piece| piece["text"].as_str()).collect();
            *html += &format!("<p>{}</p>", encode_text(&text));
        }
        Value::Array(items) => items.iter().for_each(|item| write_field(key, item, level, html)),
        // An author or an offer is no section. On one line, a price stays with its name.
        Value::Object(inner) if prose_words(value) == 0 && !is_body(key) && key != "children" => {
            *html += &labelled(&in_one_line(inner));
        }
        Value::Object(inner) => write_record(inner, 6.min(level + 1), html),
        Value::Bool(yes) => *html += &labelled(&yes.to_string()),
        Value::Null => {}
    }
}

fn in_one_line(record: &Record) -> String {
    let field = |(key, value): (&String, &Value)| match value {
        Value::String(text) => format!("{key} {}", text.trim_start_matches("https://schema.org/")),
        Value::Object(inner) => format!("{key} ({})", in_one_line(inner)),
        other => format!("{key} {other}"),
    };
    Vec::from_iter(record.iter().filter(|(key, _)| !is_technical(key)).map(field)).join(", ")
}
