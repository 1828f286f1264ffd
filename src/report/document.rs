//! A report before it is given a form. All its strings are plain text; each renderer escapes them.

use serde::Serialize;

use super::charts::{Bars, Growth, Scatter};

#[derive(Debug, Default)]
pub(crate) struct Document {
    pub title: String,
    pub blocks: Vec<Block>,
    /// Where the long tables begin. A terminal prints them early, so that the summary stays in view.
    pub details: Option<usize>,
}

#[derive(Debug)]
pub(crate) enum Block {
    Heading(String),
    Paragraph(String),
    List(Vec<String>),
    Table(Table),
    Bars(Bars),
    /// Drawn in HTML only, as is the next.
    Scatter(Scatter),
    Growth {
        heading: String,
        pictures: Vec<Growth>,
    },
}

#[derive(Debug, Default)]
pub(crate) struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
    /// The most rows that are worth a terminal's space.
    pub terminal_rows: usize,
}

#[derive(Debug, Serialize)]
pub(crate) struct Column {
    pub title: String,
    pub numeric: bool,
}

impl Document {
    pub(crate) fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    pub(crate) fn begin_details(&mut self) {
        self.details = Some(self.blocks.len());
    }

    pub(crate) fn heading(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Heading(text.into()));
    }

    pub(crate) fn paragraph(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Paragraph(text.into()));
    }

    pub(crate) fn list(&mut self, items: Vec<String>) {
        self.blocks.push(Block::List(items));
    }

    pub(crate) fn table(&mut self, table: Table) {
        self.blocks.push(Block::Table(table));
    }

    pub(crate) fn bars(&mut self, bars: Bars) {
        self.blocks.push(Block::Bars(bars));
    }
}

impl Table {
    pub(crate) fn shown_in_terminal(self, terminal_rows: usize) -> Self {
        Self { terminal_rows, ..self }
    }

    /// An empty table with a row for each of `items`, to which columns are then added.
    pub(crate) fn of<T>(items: &[T]) -> TableBuilder<'_, T> {
        TableBuilder {
            items,
            table: Table {
                columns: Vec::new(),
                rows: vec![Vec::new(); items.len()],
                terminal_rows: 200,
            },
        }
    }
}

pub(crate) struct TableBuilder<'a, T> {
    items: &'a [T],
    table: Table,
}

impl<T> TableBuilder<'_, T> {
    pub(crate) fn text(self, title: &str, cell: impl Fn(&T) -> String) -> Self {
        self.column(title, false, cell)
    }

    pub(crate) fn number(self, title: &str, cell: impl Fn(&T) -> String) -> Self {
        self.column(title, true, cell)
    }

    pub(crate) fn when(self, condition: bool, add: impl FnOnce(Self) -> Self) -> Self {
        if condition { add(self) } else { self }
    }

    pub(crate) fn build(self) -> Table {
        self.table
    }

    fn column(mut self, title: &str, numeric: bool, cell: impl Fn(&T) -> String) -> Self {
        self.table.columns.push(Column { title: title.to_owned(), numeric });
        self.table.rows.iter_mut().zip(self.items).for_each(|(row, item)| row.push(cell(item)));
        self
    }
}
