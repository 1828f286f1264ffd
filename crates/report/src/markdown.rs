//! A document as Markdown.

use itertools::Itertools;

use super::document::{Document, DocumentPart, Table};
use base::text::inert;

pub(super) fn render(document: &Document) -> String {
    let blocks = document.all_blocks().filter_map(|block| {
        Some(match block {
            DocumentPart::Heading(text) => format!("## {}", escape(text)),
            DocumentPart::Paragraph(text) => escape(text),
            DocumentPart::List(items) => {
                items.iter().map(|item| format!("- {}", escape(item))).join("\n")
            }
            DocumentPart::Table(content) => table(content),
            DocumentPart::Bars(bars) => {
                format!("```text\n{}\n```", bars.lines().join("\n").replace('`', "'"))
            }
            DocumentPart::Cards(_)
            | DocumentPart::Details(_)
            | DocumentPart::Scatter(_)
            | DocumentPart::Changes(_)
            | DocumentPart::Excerpts { .. }
            | DocumentPart::Panel(..)
            | DocumentPart::Days(_)
            | DocumentPart::Breakdown(_)
            | DocumentPart::Growth { .. } => return None,
        })
    });
    let title = format!("# {}", escape(&document.title));
    std::iter::once(title).chain(blocks).join("\n\n") + "\n"
}

fn table(table: &Table) -> String {
    let header = table.columns.iter().map(|column| escape(&column.title)).join(" | ");
    let rule = table.columns.iter().map(|it| if it.numeric { "--:" } else { "---" }).join(" | ");
    let rows = table.rows.iter().map(|row| row.iter().map(|cell| escape(cell)).join(" | "));
    [header, rule].into_iter().chain(rows).map(|cells| format!("| {cells} |")).join("\n")
}

fn escape(text: &str) -> String {
    let text: Vec<char> = inert(text).chars().collect();
    let word_at = |index: Option<usize>| {
        index.and_then(|index| text.get(index)).is_some_and(|c| c.is_alphanumeric())
    };
    let mut escaped = String::new();
    for (index, c) in text.iter().enumerate() {
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // Inside a word, an underscore is only an underscore.
            '_' if word_at(index.checked_sub(1)) && word_at(Some(index + 1)) => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' => escaped.extend(['\\', *c]),
            '#' | '-' | '+' if index == 0 => escaped.extend(['\\', *c]),
            _ => escaped.push(*c),
        }
    }
    escaped
}
