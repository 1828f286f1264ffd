//! A page as a row of blocks: paragraphs, headings, list items, table rows and code.

use std::ops::Range;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum BlockKind {
    #[default]
    Text,
    Heading(u8),
    Item,
    Row,
    Code,
}

#[derive(Debug, Clone, Default)]
pub struct PageBlock {
    pub kind: BlockKind,
    /// What its line starts with: quotation marks, indentation, a bullet.
    pub prefix: String,
    pub text: String,
    /// A short line in bold, or a caption: it does a heading's work without being one.
    pub is_label: bool,
    /// In order, and not overlapping.
    pub links: Vec<Link>,
    pub cells: Cells,
}

/// How the text of a table's row divides into cells.
#[derive(Debug, Clone, Default)]
pub struct Cells {
    /// Equal for the rows of one table.
    pub table: usize,
    /// Where each `| ` that ends a cell stands. The text may have other bars.
    pub bars: Vec<usize>,
}

#[derive(Debug, Clone)]
pub struct Link {
    /// Its place in the block's text.
    pub span: Range<usize>,
    pub href: String,
}

impl PageBlock {
    pub(super) fn new(kind: BlockKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), ..Self::default() }
    }

    /// A block that is one link.
    pub(super) fn link(kind: BlockKind, text: &str, href: &str) -> Self {
        let links = vec![Link { span: 0..text.len(), href: href.to_owned() }];
        Self { links, ..Self::new(kind, text) }
    }
}

/// The words of a text. In a script without spaces, each character stands for one.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|c: char| !c.is_alphanumeric());
    runs.flat_map(|run| run.split_inclusive(base::text::is_unspaced))
}
