//! Passages, the units that views are made of, and how they are written down.

use std::ops::Range;

use regex::regex;
use url::Url;

use super::block::{BlockKind, Link, PageBlock};
use super::links::Links;

/// A longer block is cut, so that a view can always be filled to within this of its budget.
const PASSAGE_BYTES: usize = 400;
const PASSAGE_LINKS: usize = 12;
/// What `[](123)` adds to a link's text.
const LINK_BYTES: usize = 7;

/// A block, or a part of a long one.
#[derive(Debug, Clone)]
pub(super) struct Passage {
    pub block: usize,
    pub span: Range<usize>,
}

/// The links of a block that reach into a part of it.
pub(super) fn links_in<'a>(block: &'a PageBlock, span: &Range<usize>) -> &'a [Link] {
    let links = &block.links[block.links.partition_point(|link| link.span.end <= span.start)..];
    &links[..links.partition_point(|link| link.span.start < span.end)]
}

/// Cuts after a line, a sentence or a word, and not inside a link of any usual length.
pub(super) fn passages(at: usize, block: &PageBlock) -> impl Iterator<Item = Passage> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = &block.text[start..];
        let room = &rest[..rest.floor_char_boundary(PASSAGE_BYTES)];
        let after = |mark: &&str| Some(room.rfind(mark)? + mark.len()).filter(|end| *end > 60);
        let is_last = room.len() == rest.len();
        let cut = if is_last { None } else { ["\n", ". ", "。", " ", ","].iter().find_map(after) };
        let mut end = start + cut.unwrap_or(room.len());
        let links = links_in(block, &(start..end));
        let cut_link = links.get(PASSAGE_LINKS).or(links.last().filter(|link| link.span.end > end));
        if let Some(link) = cut_link.filter(|link| link.span.start > start) {
            end = link.span.start;
        }
        let span = std::mem::replace(&mut start, end)..end;
        (!span.is_empty()).then_some(Passage { block: at, span })
    })
}

impl Passage {
    pub(super) fn text<'a>(&self, blocks: &'a [PageBlock]) -> &'a str {
        &blocks[self.block].text[self.span.clone()]
    }

    /// About how long it is when written.
    pub(super) fn bytes(&self, blocks: &[PageBlock]) -> usize {
        let block = &blocks[self.block];
        let marks = match block.kind {
            BlockKind::Heading(level) => usize::from(level) + 2,
            BlockKind::Code => 9,
            _ => block.prefix.len() + 1,
        };
        self.span.len() + marks + LINK_BYTES * links_in(block, &self.span).len()
    }
}

/// The page's address, and the one that its links are relative to.
pub(super) struct Addresses {
    pub page: Url,
    pub base: Url,
}

impl Addresses {
    /// Where a link leads, if that is another page.
    pub(super) fn resolve(&self, href: &str) -> Option<Url> {
        if href.is_empty() || href.starts_with('#') {
            return None;
        }
        let url = self.base.join(href).ok()?;
        let page = ..url::Position::AfterQuery;
        let is_here = url.fragment().is_some() && url[page] == self.page[page];
        (matches!(url.scheme(), "http" | "https") && !is_here).then_some(url)
    }
}

/// Writes a run of one block's text as Markdown, with `[text](number)` for a link if `numbering`.
pub(super) fn write(
    block: &PageBlock,
    span: Range<usize>,
    mut numbering: Option<(&Addresses, &mut Links)>,
) -> String {
    if block.kind == BlockKind::Code {
        let code = block.text[span].trim_start_matches('\n').trim_end();
        let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(3.max(longest + 1));
        return format!("{fence}\n{code}\n{fence}\n");
    }
    let mut line = match block.kind {
        BlockKind::Heading(level) => "#".repeat(level.into()) + " ",
        _ if span.start == 0 => block.prefix.clone(),
        _ => String::new(),
    };
    let mut done = span.start;
    for link in links_in(block, &span) {
        let Some((addresses, links)) = &mut numbering else { break };
        let Some(url) = addresses.resolve(&link.href) else { continue };
        let (start, end) = (link.span.start.max(span.start), link.span.end.min(span.end));
        let text = block.text[start..end].replace('\n', " ").replace('[', "(").replace(']', ")");
        line += &format!("{}[{text}]({})", inert(&block.text[done..start]), links.number(url));
        done = end;
    }
    line += &inert(&block.text[done..span.end]);
    format!("{}\n", line.trim_end_matches(' '))
}

/// Keeps a page's own text from passing for a numbered link or for a view's last line.
fn inert(text: &str) -> std::borrow::Cow<'_, str> {
    let ours = regex!(r"(\])(\(\d+\))|(\[more|\[at|\[note)(:)|(\[end of page)(\])");
    ours.replace_all(text, r"$1$3$5\$2$4$6")
}
