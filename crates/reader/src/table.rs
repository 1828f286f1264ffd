//! Telling a table of data from one that lays out a page, and keeping cells in their columns.

use dom_query::{NodeData, NodeRef};
use foldhash::HashSet;
use itertools::Itertools;
use regex::regex;

use super::block::{BlockKind, PageBlock};

/// A row with more nodes or text than this lays out a page, and holds no data.
const ROW_NODES: usize = 600;
const ROW_BYTES: usize = 1500;
const WIDEST_CELL: i64 = 20;
/// Beyond this column, a cell is taken to span no rows.
const COLUMNS: usize = 32;
const BAR: &str = "| ";

/// A place in a table.
#[derive(Default)]
pub(super) struct TableLayout {
    row: i64,
    /// Where the row's last cell starts, and where it ends.
    cell: (usize, usize),
    /// For each column, the first row that no cell from above reaches into.
    free_from: [i64; COLUMNS],
}

impl TableLayout {
    /// Moves to the next row, and tells whether that holds data.
    pub(super) fn begin_row(&mut self, row: &NodeRef) -> bool {
        (self.row, self.cell) = (self.row + 1, (0, 0));
        let is_spanned = self.free_from.iter().any(|free| *free > self.row);
        (is_spanned || row.element_children().len() > 1) && is_plain(row)
    }

    /// Places a cell, and gives how many borders lie between the last one's start and its own.
    pub(super) fn place(&mut self, [columns, rows]: [i64; 2]) -> usize {
        let (last, end) = self.cell;
        let start =
            end + self.free_from.iter().skip(end).take_while(|free| **free > self.row).count();
        let width = columns.clamp(1, WIDEST_CELL) as usize;
        let spanned = self.free_from.iter_mut().skip(start).take(width);
        spanned.for_each(|free| *free = self.row.saturating_add(rows));
        self.cell = (start, start + width);
        start - last
    }
}

fn is_plain(row: &NodeRef) -> bool {
    let mut bytes = 0;
    row.descendants_it().enumerate().all(|(index, node)| {
        let is_plain = node.query_or(true, |node| match &node.data {
            NodeData::Text { contents } => {
                bytes += contents.trim().len();
                true
            }
            NodeData::Element(element) => !matches!(&*element.name.local, "table" | "pre"),
            _ => true,
        });
        is_plain && index < ROW_NODES && bytes < ROW_BYTES
    })
}

/// The texts of a row's cells. Any other block is one cell.
pub(super) fn cells(row: &PageBlock) -> impl Iterator<Item = &str> {
    let starts = std::iter::once(0).chain(row.cells.bars.iter().map(|bar| bar + BAR.len()));
    let ends = row.cells.bars.iter().copied().chain([row.text.len()]);
    starts.zip(ends).map(|(start, end)| row.text[start..end].trim())
}

/// Takes out the columns that no row fills. They held a picture, or only made room.
pub(super) fn drop_empty_columns(blocks: &mut [PageBlock]) {
    let mut filled = HashSet::default();
    for row in blocks.iter().filter(|block| block.kind == BlockKind::Row) {
        let columns = cells(row).positions(|cell| !cell.is_empty());
        filled.extend(columns.map(|column| (row.cells.table, column)));
    }
    for row in blocks {
        let table = row.cells.table;
        drop_bars(row, |column| !filled.contains(&(table, column)));
    }
}

/// For a row that only lays out a list: takes out the bars after empty cells, and after a rank.
pub(super) fn drop_layout(row: &mut PageBlock) {
    let is_layout = Vec::from_iter(cells(row).map(|it| regex!(r"^(\d+\.)?$").is_match(it)));
    drop_bars(row, |column| is_layout[column]);
}

/// Takes out the bars that end these columns.
fn drop_bars(row: &mut PageBlock, is_dropped: impl Fn(usize) -> bool) {
    for column in (0..row.cells.bars.len()).rev().filter(|column| is_dropped(*column)) {
        let bar = row.cells.bars.remove(column);
        row.text.drain(bar..bar + BAR.len());
        let ends = row.links.iter_mut().flat_map(|it| [&mut it.span.start, &mut it.span.end]);
        ends.chain(&mut row.cells.bars).filter(|at| **at > bar).for_each(|at| *at -= BAR.len());
    }
}
