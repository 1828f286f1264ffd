//! Bodies that are text already: plain text, Markdown and the pages of a PDF.

use super::block::{BlockKind, Link, PageBlock};
use crate::markdown::{Pictures, without_links};
use base::text::squeeze;

/// Shorter paragraphs of plain text share a block.
const PARAGRAPH: usize = 100;

/// The text as it is. A line like Markdown's headings makes a section, if a blank one is above it.
pub(super) fn text(source: &str) -> Vec<PageBlock> {
    sections(source, &[], false)
}

/// `links` are in order, by their places in the `source`.
fn sections(source: &str, links: &[Link], is_markdown: bool) -> Vec<PageBlock> {
    let mut blocks: Vec<PageBlock> = Vec::new();
    let (mut after_blank, mut fenced) = (true, false);
    let (mut links, mut next_line) = (links.iter().peekable(), 0);
    for ended in source.split_inclusive('\n') {
        let line = ended.lines().next().unwrap_or_default();
        let end = next_line + line.len();
        next_line += ended.len();
        fenced ^= line.starts_with("```");
        let level = line.bytes().take_while(|byte| *byte == b'#').count();
        let is_heading = (after_blank || is_markdown) && !fenced && (1..=6).contains(&level);
        let heading = line[level..].strip_prefix(' ').filter(|text| is_heading && !text.is_empty());
        let open = blocks.last_mut().filter(|last| last.kind == BlockKind::Text);
        match (heading, open) {
            (Some(text), _) => blocks.push(PageBlock::new(BlockKind::Heading(level as u8), text)),
            (_, Some(last)) if !after_blank || line.is_empty() || last.text.len() < PARAGRAPH => {
                last.text.extend(["\n", line]);
            }
            _ if line.is_empty() => {}
            _ => blocks.push(PageBlock::new(BlockKind::Text, line)),
        }
        after_blank = line.is_empty();
        // The line now ends the last block.
        while let Some(Link { span, href }) = links.next_if(|link| link.span.start < end) {
            let Some(block) = blocks.last_mut() else { continue };
            let shown = heading.unwrap_or(line).len();
            let place = |at: usize| block.text.len() - end.saturating_sub(at).min(shown);
            let span = place(span.start)..place(span.end);
            block.links.extend((!span.is_empty()).then(|| Link { span, href: href.clone() }));
        }
    }
    blocks
}

/// As [`text`], but its links get numbers, and a picture is known by its description.
pub(super) fn markdown(source: &str) -> Vec<PageBlock> {
    let (text, links) = without_links(source, Pictures::Description);
    sections(&text, &links, true)
}

/// Each page is a section, so that an answer can be cited and a page asked for.
pub(super) fn pdf(title: Option<&str>, pages: &[Option<String>]) -> Vec<PageBlock> {
    let title = title.map(squeeze).filter(|title| !title.is_empty());
    let mut blocks =
        Vec::from_iter(title.map(|title| PageBlock::new(BlockKind::Heading(1), title)));
    for (at, page) in pages.iter().enumerate() {
        blocks.push(PageBlock::new(BlockKind::Heading(2), format!("Page {}", at + 1)));
        let page = match page.as_deref().map(str::trim) {
            None => "(This page could not be read.)",
            Some("") => "(This page has no text. It may be a scan.)",
            Some(page) => page,
        };
        let lines: Vec<String> = page.lines().map(squeeze).collect();
        let paragraphs = lines.split(String::is_empty).filter(|lines| !lines.is_empty());
        blocks.extend(paragraphs.map(|lines| PageBlock::new(BlockKind::Text, lines.join("\n"))));
    }
    blocks
}
