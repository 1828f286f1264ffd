//! A document as Markdown.

use super::document::{Block, Document, Table};
use crate::text::inert;

pub(super) fn render(document: &Document) -> String {
    let blocks = document.blocks.iter().filter_map(|block| {
        Some(match block {
            Block::Heading(text) => format!("## {}", escape(text)),
            Block::Paragraph(text) => escape(text),
            Block::List(items) => items
                .iter()
                .map(|item| format!("- {}", escape(item)))
                .collect::<Vec<_>>()
                .join("\n"),
            Block::Table(content) => table(content),
            Block::Bars(bars) => {
                format!("```text\n{}\n```", bars.lines().join("\n").replace('`', "'"))
            }
            Block::Scatter(_) | Block::Growth { .. } => return None,
        })
    });
    let title = format!("# {}", escape(&document.title));
    std::iter::once(title).chain(blocks).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let header = line(table.columns.iter().map(|column| escape(&column.title)).collect());
    let rule = line(
        table
            .columns
            .iter()
            .map(|column| if column.numeric { "--:" } else { "---" }.into())
            .collect(),
    );
    let rows = table.rows.iter().map(|row| line(row.iter().map(|cell| escape(cell)).collect()));
    [header, rule].into_iter().chain(rows).collect::<Vec<_>>().join("\n")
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
