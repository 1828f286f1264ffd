//! Bodies that are text already: plain text, Markdown and the pages of a PDF.

use regex::regex;

use super::block::{Block, BlockKind, Link};
use base::text::squeeze;

/// Shorter paragraphs of plain text share a block.
const PARAGRAPH: usize = 100;

/// The text as it is. A line like Markdown's headings makes a section, if a blank one is above it.
pub(super) fn text(source: &str) -> Vec<Block> {
    sections(source, false)
}

fn sections(source: &str, is_markdown: bool) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    let (mut after_blank, mut fenced) = (true, false);
    for line in source.lines() {
        fenced ^= line.starts_with("```");
        let level = line.bytes().take_while(|byte| *byte == b'#').count();
        let is_heading = (after_blank || is_markdown) && !fenced && (1..=6).contains(&level);
        let heading = line[level..].strip_prefix(' ').filter(|text| is_heading && !text.is_empty());
        let open = blocks.last_mut().filter(|last| last.kind == BlockKind::Text);
        match (heading, open) {
            (Some(text), _) => blocks.push(Block::new(BlockKind::Heading(level as u8), text)),
            (_, Some(last)) if !after_blank || line.is_empty() || last.text.len() < PARAGRAPH => {
                last.text.extend(["\n", line]);
            }
            _ if line.is_empty() => {}
            _ => blocks.push(Block::new(BlockKind::Text, line)),
        }
        after_blank = line.is_empty();
    }
    blocks
}

/// As [`text`], but its links get numbers, and a picture is known by its description.
pub(super) fn markdown(source: &str) -> Vec<Block> {
    let pictures = regex!(r"!\[([^\[\]]*)\]\([^()]*\)");
    let code_or_link = regex!(
        r#"(?m)(?<fence>^\s*```)|`[^`\n]+`|!\[(?<alt>[^\[\]]*)\]\([^()]*\)|\[(?<label>(?:[^\[\]]|!\[[^\[\]]*\]\([^()]*\))+)\]\((?<href>(?:[^()\s]|\([^()\s]*\))+)(?: "[^"]*")?\)"#
    );
    let (mut blocks, mut fenced) = (sections(source, true), false);
    for block in &mut blocks {
        let (marked, mut done) = (std::mem::take(&mut block.text), 0);
        for found in code_or_link.captures_iter(&marked) {
            fenced ^= found.name("fence").is_some();
            let Some(label) = found.name("label").or(found.name("alt")).filter(|_| !fenced) else {
                continue;
            };
            let whole = found.get_match().range();
            block.text += &marked[std::mem::replace(&mut done, whole.end)..whole.start];
            let start = block.text.len();
            block.text += &pictures.replace_all(label.as_str(), "$1");
            let (span, href) = (start..block.text.len(), found.name("href"));
            let href = href.filter(|_| !span.is_empty()).map(|href| href.as_str().to_owned());
            block.links.extend(href.map(|href| Link { span, href }));
        }
        block.text += &marked[done..];
    }
    blocks
}

/// Each page is a section, so that an answer can be cited and a page asked for.
pub(super) fn pdf(title: Option<&str>, pages: &[Option<String>]) -> Vec<Block> {
    let title = title.map(squeeze).filter(|title| !title.is_empty());
    let mut blocks = Vec::from_iter(title.map(|title| Block::new(BlockKind::Heading(1), title)));
    for (at, page) in pages.iter().enumerate() {
        blocks.push(Block::new(BlockKind::Heading(2), format!("Page {}", at + 1)));
        let page = match page.as_deref().map(str::trim) {
            None => "(This page could not be read.)",
            Some("") => "(This page has no text. It may be a scan.)",
            Some(page) => page,
        };
        let lines: Vec<String> = page.lines().map(squeeze).collect();
        let paragraphs = lines.split(String::is_empty).filter(|lines| !lines.is_empty());
        blocks.extend(paragraphs.map(|lines| Block::new(BlockKind::Text, lines.join("\n"))));
    }
    blocks
}
