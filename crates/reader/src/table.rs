//! Telling a table of data from one that lays out a page, and keeping cells in their columns.

use dom_query::{NodeData, NodeRef};

/// A row with more nodes or text than this lays out a page, and holds no data.
const ROW_NODES: usize = 600;
const ROW_BYTES: usize = 1500;
const WIDEST_CELL: i64 = 20;
/// Beyond this column, a cell is taken to span no rows.
const COLUMNS: usize = 32;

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
