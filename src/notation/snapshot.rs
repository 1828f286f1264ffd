//! Accessibility snapshots, as Playwright and agent-browser write them: a node on each line, such
//! as `- link "Next" [ref=e12]` or `- textbox "Name": typed text`, indented under its parent.

use std::sync::LazyLock;

use regex::{Captures, Regex};

#[derive(Debug, Clone)]
pub(crate) struct SnapshotNode {
    pub depth: usize,
    /// Playwright also writes a node's properties as its children, with roles such as `/url`.
    pub role: String,
    pub name: String,
    /// What the tool calls the element, such as `e12`.
    pub reference: Option<String>,
    pub value: String,
}

pub(crate) fn snapshot_nodes(snapshot: &str) -> impl Iterator<Item = SnapshotNode> {
    pattern!(
        NODE,
        r#"^( *)- ('?)(/?[\w-]+)(?: "((?:[^"\\]|\\.)*)")?((?: \[[^\]]*\])*[^:]*)(?:: ?(.*))?$"#
    );
    pattern!(REFERENCE, r"\bref=(\w+)");
    snapshot.lines().filter_map(|line| NODE.captures(line)).map(|node| {
        let [indent, quote, role, name, attributes, value] =
            [1, 2, 3, 4, 5, 6].map(|index| node.get(index).map_or("", |part| part.as_str()));
        let quoted = value.strip_prefix('"').and_then(|value| value.strip_suffix('"'));
        SnapshotNode {
            depth: indent.len(),
            role: role.to_owned(),
            // YAML puts a key that has a colon in single quotes, and doubles those inside.
            name: if quote.is_empty() {
                unescape(name)
            } else {
                unescape(&name.replace("''", "'"))
            },
            reference: REFERENCE.captures(attributes).map(|found| found[1].to_owned()),
            value: quoted.map_or(value.to_owned(), unescape),
        }
    })
}

/// An escaped line break or control character becomes a space.
fn unescape(text: &str) -> String {
    pattern!(ESCAPE, r"\\(?:[nrt]|u\{\w+\}|(.))");
    let plain = |escape: &Captures| escape.get(1).map_or(" ", |plain| plain.as_str()).to_owned();
    ESCAPE.replace_all(text, plain).into_owned()
}
