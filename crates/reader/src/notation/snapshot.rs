//! Accessibility snapshots, as Playwright and agent-browser write them: a node on each line, such
//! as `- link "Next" [ref=e12]` or `- textbox "Name": typed text`, indented under its parent.

use regex::{Captures, regex};

#[derive(Debug, Clone)]
pub struct SnapshotNode {
    pub depth: usize,
    /// Playwright also writes a node's properties as its children, with roles such as `/url`.
    pub role: String,
    pub name: String,
    /// What the tool calls the element, such as `e12`.
    pub reference: Option<String>,
    pub value: String,
}

pub fn snapshot_nodes(snapshot: &str) -> impl Iterator<Item = SnapshotNode> {
    let node_pattern = regex!(
        r#"^( *)- ('?)(/?[\w-]+)(?: "((?:[^"\\]|\\.)*)")?((?: \[[^\]]*\])*[^:]*)(?:: ?(.*))?$"#
    );
    let reference = regex!(r"\bref=(\w+)");
    snapshot.lines().filter_map(|line| node_pattern.captures(line)).map(|node| {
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
            reference: reference.captures(attributes).map(|found| found[1].to_owned()),
            value: quoted.map_or(value.to_owned(), unescape),
        }
    })
}

/// An escaped line break or control character becomes a space.
fn unescape(text: &str) -> String {
    let escapes = regex!(r"\\(?:[nrt]|u\{\w+\}|(.))");
    let plain = |escape: &Captures| escape.get(1).map_or(" ", |plain| plain.as_str()).to_owned();
    escapes.replace_all(text, plain).into_owned()
}
