//! Reading what a tool returned: its words and its links, whatever notation the tool uses.

use crate::html::{self, PageText};

mod snapshot;
mod text;
mod trees;

pub use snapshot::{SnapshotNode, snapshot_nodes};

/// How a method writes a page down.
#[derive(Debug, Clone, Copy, PartialEq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// HTML if it looks so, and else Markdown.
    Any,
    /// The body as the server sent it: HTML, JSON or plain text.
    Source,
    Markdown,
    /// Text with `[n]` before each link, and the addresses listed at the end.
    Footnotes,
    /// A line per block, `[n] text`, where the tool follows a link by its number.
    Numbered,
    /// Our reader's: Markdown with `[text](n)` for a link, where the tool follows it by number.
    Reader,
    /// An accessibility tree.
    Snapshot,
    /// Chrome DevTools' accessibility tree, with a `uid=` before each node.
    Uids,
    /// agent-browser's accessibility tree, where a link is followed by the number in its `ref`.
    Refs,
    /// browser-use's state: text, with `[n]<tag />` before whatever can be operated.
    Indexed,
    /// Words alone.
    Plain,
}

impl Format {
    /// Reads an output, or the start of one.
    pub fn read(self, output: &str) -> PageText {
        match self {
            Format::Source | Format::Any if html::is_markup(output) => html::read(output),
            Format::Source | Format::Plain => {
                PageText { text: output.to_owned(), ..PageText::default() }
            }
            Format::Markdown | Format::Any => text::markdown(output),
            Format::Footnotes => text::footnotes(output),
            Format::Reader => text::reader(output),
            Format::Numbered => text::numbered(output),
            Format::Snapshot => text::snapshot(output),
            Format::Uids => trees::uids(output),
            Format::Refs => trees::refs(output),
            Format::Indexed => trees::indexed(output),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use base::text::squeeze;

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn any_output_can_be_read(output in r#"(<a href=|[\[\]()<>'"\\:#\n é-]|- link |/url: |References|uid=1_2 link | url=|ref=e|\[1\]|99999999999|1\. ){0,40}"#) {
            for format in [Format::Source, Format::Markdown, Format::Footnotes, Format::Numbered, Format::Reader, Format::Snapshot, Format::Uids, Format::Refs, Format::Indexed] {
                let page = format.read(&output);
                prop_assert!(page.links.iter().all(|link| link.text == squeeze(&link.text)));
            }
        }
    }
}
