//! Bodies that are data: JSON and feeds.

use html5gum::{Token, Tokenizer};
use regex::{Captures, regex};

use super::block::{BlockKind, PageBlock};
use crate::html;
use base::text::squeeze;

/// A block of JSON ends after the first record past the one, or the first value past the other.
const JSON_LINE: (usize, usize) = (60, 400);

/// The same JSON without its spacing, about a record to a line. Numbers stay as they were written.
pub(super) fn json(source: &str) -> Option<Vec<PageBlock>> {
    serde_json::from_str::<serde::de::IgnoredAny>(source).ok()?;
    let (mut blocks, mut line) = (Vec::new(), String::new());
    let (mut quoted, mut escaped) = (false, false);
    for c in source.chars() {
        if quoted || !c.is_whitespace() {
            line.push(c);
        }
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        let least = if line.ends_with("},") { JSON_LINE.0 } else { JSON_LINE.1 };
        if c == ',' && !quoted && line.len() >= least {
            blocks.push(PageBlock::new(BlockKind::Text, std::mem::take(&mut line)));
        }
    }
    blocks.push(PageBlock::new(BlockKind::Text, line));
    Some(blocks)
}

/// The feed itself, or one of its entries.
#[derive(Default)]
struct FeedEntry {
    title: String,
    link: String,
    /// Its dates and authors.
    byline: Vec<String>,
    texts: Vec<String>,
}

/// An RSS or Atom feed: each entry as a linked heading, a byline and its text.
///
/// The `feed-rs` crate is too strict for feeds as sites write them: it refuses a whole feed for one
/// bare `&`, drops a date that has no time, and moves others to UTC, and so to another day.
pub(super) fn feed(source: &str) -> Option<Vec<PageBlock>> {
    let root = regex!(r"(?s)\A\s*(?:<[?!][^>]*>\s*)*<(?:rss|feed|rdf:RDF)[\s>]");
    let cdata = regex!(r"(?s)<!\[CDATA\[(.*?)\]\]>");

    root.find(source)?;
    let escaped = |data: &Captures| html_escape::encode_text(&data[1]).into_owned();
    let source = cdata.replace_all(source, escaped);
    let string = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let (mut blocks, mut entry, mut level) = (Vec::new(), FeedEntry::default(), 1);
    // The field that is being read, and its text so far.
    let mut field: Option<(String, String)> = None;
    for token in Tokenizer::new(source.as_ref()).flatten() {
        match (token, &mut field) {
            (Token::String(more), Some((_, text))) => *text += &string(&more),
            (Token::EndTag(tag), Some((name, text))) if *tag.name == name.as_bytes() => {
                entry.set(name, text);
                field = None;
            }
            (_, Some((_, text))) => text.push(' '),
            (Token::StartTag(tag), None) => {
                let attribute = |name: &str| tag.attributes.get(name.as_bytes()).map(|v| string(v));
                match (string(&tag.name).as_str(), attribute("href")) {
                    ("item" | "entry", _) => {
                        std::mem::take(&mut entry).write(level, &mut blocks);
                        level = 2;
                    }
                    ("link", Some(href)) if attribute("rel").is_none_or(|r| r == "alternate") => {
                        entry.link = href;
                    }
                    (name, None) if !tag.self_closing && FeedEntry::FIELDS.contains(&name) => {
                        field = Some((name.to_owned(), String::new()));
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
    entry.write(level, &mut blocks);
    Some(blocks)
}

impl FeedEntry {
    #[rustfmt::skip]
    const FIELDS: &[&str] = &[
        "title", "link",
        "description", "subtitle", "summary", "content", "content:encoded", "media:description",
        "pubdate", "published", "updated", "dc:date", "name", "dc:creator",
    ];

    fn set(&mut self, name: &str, text: &str) {
        match name {
            "title" if self.title.is_empty() => self.title = squeeze(text),
            "link" if self.link.is_empty() => self.link = squeeze(text),
            "title" | "link" => {}
            "pubdate" | "published" | "updated" | "dc:date" | "name" | "dc:creator" => {
                self.byline.push(squeeze(text));
            }
            _ => self.texts.push(squeeze(&html::read(text).text)),
        }
    }

    fn write(mut self, level: u8, blocks: &mut Vec<PageBlock>) {
        let title = if self.title.is_empty() { &self.link } else { &self.title };
        self.byline.dedup();
        self.texts.dedup();
        let texts = [self.byline.join(", ")].into_iter().chain(self.texts);
        let all = [PageBlock::link(BlockKind::Heading(level), title, &self.link)].into_iter();
        let all = all.chain(texts.map(|text| PageBlock::new(BlockKind::Text, text)));
        blocks.extend(all.filter(|block| !block.text.is_empty()));
    }
}
