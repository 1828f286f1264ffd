//! Finding elements and table cells in an accessibility snapshot.

use reader::notation::SnapshotNode;

/// A page, or one element of it with all that is inside.
#[derive(Clone, Copy)]
pub(super) struct Screen<'a>(pub &'a [SnapshotNode]);

impl<'a> Screen<'a> {
    /// The first element with this role whose name passes.
    pub(super) fn find(self, role: &str, named: impl Fn(&str) -> bool) -> Option<&'a SnapshotNode> {
        self.0.iter().find(|element| element.role == role && named(&element.name))
    }

    /// The rows of the page's table, without its head.
    pub(super) fn rows(self) -> impl Iterator<Item = Screen<'a>> {
        self.each("row").filter(|row| row.each("cell").next().is_some())
    }

    /// The text of a row's cell under the given heading.
    pub(super) fn cell(self, row: Screen<'a>, heading: &str) -> Option<&'a str> {
        let column = self.each("columnheader").position(|head| head.text() == Some(heading))?;
        row.each("cell").nth(column)?.text()
    }

    fn text(self) -> Option<&'a str> {
        self.0.iter().map(|element| element.name.as_str()).find(|name| !name.is_empty())
    }

    fn each(self, role: &'static str) -> impl Iterator<Item = Screen<'a>> {
        let starts = self.0.iter().enumerate().filter(move |(_, element)| element.role == role);
        starts.map(move |(start, outer)| {
            let inside = self.0[start + 1..].iter().take_while(|inner| inner.depth > outer.depth);
            Screen(&self.0[start..=start + inside.count()])
        })
    }
}
