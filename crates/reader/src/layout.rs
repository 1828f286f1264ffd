//! A page as blocks of text, with a note of the elements that hold each.

use std::ops::Range;

use dom_query::Document;
use foldhash::{HashMap, HashSet};

use super::block::{BlockKind, PageBlock, words};
use super::cues::{self, Cues};
use super::metadata::Metadata;
use super::walker;

/// A longer line in bold is a sentence that is stressed.
const LONGEST_LABEL: usize = 80;

#[derive(Default)]
pub struct Layout {
    pub metadata: Metadata,
    pub blocks: Vec<PageBlock>,
    /// For each block, the innermost container that holds it.
    pub homes: Vec<usize>,
    /// A parent comes before its children. The first is the document, and its own parent.
    pub containers: Vec<Container>,
    /// The words of all the containers' names, as keys.
    pub names: Vec<u64>,
    /// The block at which each fragment points.
    pub anchors: HashMap<String, usize>,
}

/// An element, as the blocks that lie wholly within it.
#[derive(Default)]
pub struct Container {
    pub parent: usize,
    pub blocks: Range<usize>,
    /// The block that was being written when it opened.
    pub opened_in: usize,
    pub cues: Cues,
    /// Its part of the layout's names.
    pub names: Range<usize>,
    /// The pictures and the form fields that it holds directly.
    pub pictures: u16,
    pub fields: u16,
    /// Equal for elements with the same tag and first class.
    pub shape: u64,
}

impl Layout {
    pub fn of(document: &Document) -> Self {
        let mut layout = walker::walk(document);
        layout.reveal();
        layout.mark_labels();
        layout
    }

    /// A hidden element with most of the page's text is the page, waiting for a script to show it.
    fn reveal(&mut self) {
        let mut before = vec![0];
        self.blocks
            .iter()
            .for_each(|block| before.push(before[before.len() - 1] + block.text.len()));
        for Container { blocks, cues, .. } in &mut self.containers {
            if 2 * (before[blocks.end] - before[blocks.start]) > before[self.blocks.len()] {
                cues.unhide();
            }
        }
    }

    fn mark_labels(&mut self) {
        let tags = ["strong", "b", "caption", "summary"].map(|tag| !cues::key(tag));
        for Container { blocks, names, .. } in &self.containers[1..] {
            if blocks.len() == 1 && tags.contains(&self.names[names.start]) {
                let block = &mut self.blocks[blocks.start];
                block.is_label = block.kind == BlockKind::Text
                    && block.text.len() <= LONGEST_LABEL
                    && block.text.starts_with(char::is_alphanumeric)
                    && !block.text.ends_with(['.', '!']);
            }
        }
    }

    /// The top-level heading that shares the most words with the title.
    pub(super) fn heading(&self) -> Option<usize> {
        let title: HashSet<&str> = words(&self.metadata.title).collect();
        let shared =
            |at: &usize| words(&self.blocks[*at].text).filter(|w| title.contains(w)).count();
        let headings =
            (0..self.blocks.len()).filter(|at| self.blocks[*at].kind == BlockKind::Heading(1));
        headings.rev().max_by_key(shared)
    }

    /// For each block, whether any container that holds it has a cue, and at most so many blocks.
    pub(super) fn cued(&self, kind: usize, most_blocks: usize) -> Vec<bool> {
        let mut cued = vec![false];
        for container in &self.containers[1..] {
            let is_cued = container.cues.has(kind) && container.blocks.len() <= most_blocks;
            cued.push(cued[container.parent] || is_cued);
        }
        self.homes.iter().map(|home| cued[*home]).collect()
    }

    /// The containers that hold a block, from the inside out, without the document.
    pub(super) fn around(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(self.homes[block]), |at| Some(self.containers[*at].parent))
            .take_while(|at| *at != 0)
    }
}
