//! A report before it is given a form. All its strings are plain text; each renderer escapes them.

use serde::Serialize;

use super::charts::{Bar, Bars, Branch, Changes, Days, Growth, Point, Scatter};
use super::excerpt::Excerpt;
use super::figures::Show;
use base::text::fingerprint;

#[derive(Debug, Default)]
pub struct Document {
    pub title: String,
    pub blocks: Vec<DocumentPart>,
    /// The width that its text is laid out for, even on a wider screen or in a pipe.
    pub width: Option<usize>,
}

#[derive(Debug)]
pub enum DocumentPart {
    Heading(String),
    Paragraph(String),
    List(Vec<String>),
    Table(Table),
    Bars(Bars),
    Cards(Vec<Card>),
    /// What only the files hold, unless the user asks for it.
    Details(Vec<DocumentPart>),
    /// Drawn in HTML only, as are the rest.
    Scatter(Scatter),
    Changes(Changes),
    Days(Days),
    Breakdown(Branch),
    Growth {
        heading: String,
        pictures: Vec<Growth>,
    },
    Excerpts {
        excerpts: Vec<Excerpt>,
        side_by_side: bool,
    },
    /// The evidence for a figure, which opens over the report when a link to it is followed.
    Panel(PanelId, Document),
}

/// Made of what a panel is about, so that a link to it can be written before it is.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, derive_more::Display)]
pub struct PanelId(String);

impl PanelId {
    pub(crate) fn of(kind: &str, name: &str) -> Self {
        Self(format!("{kind}-{}", fingerprint(name.as_bytes())))
    }
}

/// Where a cell leads, in HTML.
#[derive(Debug, Clone)]
pub enum Link {
    Panel(PanelId),
    /// An address relative to the report.
    File(String),
}

impl From<PanelId> for Link {
    fn from(id: PanelId) -> Self {
        Self::Panel(id)
    }
}

/// A piece of advice.
#[derive(Debug, Serialize)]
pub struct Card {
    pub title: String,
    /// A few short ones, to be lined up with those of the other cards.
    pub figures: [String; 3],
    pub evidence: String,
    pub action: String,
}

#[derive(Debug, Default)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
    /// The most rows that are worth a terminal's space.
    pub terminal_rows: usize,
    /// Its last row is a total, which sorting leaves in place.
    pub has_total: bool,
}

#[derive(Debug, Serialize)]
pub struct Column {
    pub title: String,
    pub numeric: bool,
    /// A terminal may cut its cells, so that the table fits.
    #[serde(skip)]
    pub cut: Option<Cut>,
    /// For each row, if any has one.
    #[serde(skip)]
    pub links: Vec<Option<Link>>,
}

/// Where a long cell loses its characters.
#[derive(Debug, Clone, Copy)]
pub enum Cut {
    End,
    /// So that a path keeps the name of its file.
    Middle,
}

impl Document {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// Keeps what `write` adds out of the terminal.
    pub fn details(&mut self, write: impl FnOnce(&mut Self)) {
        let mut details = Self::default();
        write(&mut details);
        self.blocks.push(DocumentPart::Details(details.unfolded().blocks));
    }

    pub(crate) fn panel(&mut self, id: PanelId, title: String, write: impl FnOnce(&mut Self)) {
        let mut panel = Self::new(title);
        write(&mut panel);
        self.blocks.push(DocumentPart::Panel(id, panel));
    }

    /// With the details as blocks like any other.
    pub fn unfolded(self) -> Self {
        let unfold =
            |block| if let DocumentPart::Details(blocks) = block { blocks } else { vec![block] };
        Self { blocks: self.blocks.into_iter().flat_map(unfold).collect(), ..self }
    }

    /// Every block, those of the details too.
    pub(super) fn all_blocks(&self) -> impl Iterator<Item = &DocumentPart> + Clone {
        self.blocks.iter().flat_map(|block| match block {
            DocumentPart::Details(blocks) => blocks,
            block => std::slice::from_ref(block),
        })
    }

    pub fn heading(&mut self, text: impl Into<String>) {
        self.blocks.push(DocumentPart::Heading(text.into()));
    }

    pub fn paragraph(&mut self, text: impl Into<String>) {
        self.blocks.push(DocumentPart::Paragraph(text.into()));
    }

    /// An empty list is left out, with its heading.
    pub fn list(&mut self, heading: Option<&str>, items: Vec<String>) {
        if !items.is_empty() {
            self.blocks.extend(heading.map(|text| DocumentPart::Heading(text.into())));
            self.blocks.push(DocumentPart::List(items));
        }
    }

    /// As [`Self::list`], cut to what is read at a glance.
    pub(crate) fn short_list(&mut self, heading: &str, mut items: Vec<String>) {
        const MOST: usize = 10;
        if items.len() > MOST {
            let more = items.split_off(MOST - 1).len();
            items.push(format!("and {more} more"));
        }
        self.list(Some(heading), items);
    }

    /// A table without rows is left out.
    pub fn table<T>(&mut self, TableBuilder { table, .. }: TableBuilder<T>) {
        self.blocks.extend((!table.rows.is_empty()).then_some(DocumentPart::Table(table)));
    }

    /// A table under its heading, unless it has no rows.
    pub fn section<T>(&mut self, heading: impl Into<String>, table: TableBuilder<T>) {
        if !table.items.is_empty() {
            self.heading(heading);
            self.table(table);
        }
    }

    pub(crate) fn bars(&mut self, legend: &[&'static str], bars: Vec<Bar>) {
        self.bars_of(super::figures::tokens, legend, bars);
    }

    /// `show` prints the size of a segment.
    pub(crate) fn bars_of(&mut self, show: Show, legend: &[&'static str], bars: Vec<Bar>) {
        if !bars.is_empty() {
            self.blocks.push(DocumentPart::Bars(Bars { legend: legend.into(), show, bars }));
        }
    }

    /// `show` prints a cost.
    pub(crate) fn scatter(
        &mut self,
        cost: &str,
        share: &'static str,
        show: Show,
        points: impl Iterator<Item = Point>,
    ) {
        let (cost, points) = (cost.to_owned(), points.collect());
        self.blocks.push(DocumentPart::Scatter(Scatter { cost, share, show, points }));
    }
}

impl Table {
    /// An empty table with a row for each of `items`, to which columns are then added.
    pub fn of<T>(items: &[T]) -> TableBuilder<'_, T> {
        let rows = vec![Vec::new(); items.len()];
        TableBuilder { items, table: Table { rows, terminal_rows: 200, ..Table::default() } }
    }
}

pub struct TableBuilder<'a, T> {
    items: &'a [T],
    pub table: Table,
}

impl<'a, T> TableBuilder<'a, T> {
    pub fn text<C: ToString>(self, title: &str, cell: impl Fn(&'a T) -> C) -> Self {
        self.column(title, false, cell)
    }

    pub fn number<C: ToString>(self, title: &str, cell: impl Fn(&'a T) -> C) -> Self {
        self.column(title, true, cell)
    }

    /// Lets a terminal cut the cells of the last column.
    pub fn cut(mut self, cut: impl Into<Option<Cut>>) -> Self {
        let cut = cut.into();
        self.table.columns.last_mut().into_iter().for_each(|column| column.cut = cut);
        self
    }

    /// Makes links of the cells of the last column.
    pub(crate) fn linked<L: Into<Link>>(mut self, link: impl Fn(&'a T) -> Option<L>) -> Self {
        if let Some(column) = self.table.columns.last_mut() {
            column.links = self.items.iter().map(|item| link(item).map(Into::into)).collect();
        }
        self
    }

    pub(crate) fn with_total(mut self) -> Self {
        self.table.has_total = true;
        self
    }

    /// Has a terminal show every row.
    pub fn whole(mut self) -> Self {
        self.table.terminal_rows = usize::MAX;
        self
    }

    /// Takes the last column out again unless `condition` holds.
    pub(crate) fn only_if(mut self, condition: bool) -> Self {
        if !condition {
            self.table.columns.pop();
            self.table.rows.iter_mut().for_each(|row| _ = row.pop());
        }
        self
    }

    fn column<C: ToString>(
        mut self,
        title: &str,
        numeric: bool,
        cell: impl Fn(&'a T) -> C,
    ) -> Self {
        self.table.columns.push(Column {
            title: title.to_owned(),
            numeric,
            cut: None,
            links: Vec::new(),
        });
        let rows = self.table.rows.iter_mut().zip(self.items);
        rows.for_each(|(row, item)| row.push(cell(item).to_string()));
        self
    }
}
