//! A document as text for a terminal or a pipe.

use std::io::IsTerminal;

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, presets};
use itertools::Itertools;

use super::document::{Block, Document, Table};
use crate::text::inert;

/// Paragraphs wrap here even on a wider screen.
const READABLE: usize = 110;

pub(crate) fn render(document: &Document) -> String {
    let styled = std::io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let bold =
        |text: &str| if styled { format!("\x1b[1m{}\x1b[0m", inert(text)) } else { inert(text) };
    let width =
        comfy_table::Table::new().width().map_or(usize::MAX, |width| READABLE.min(width.into()));
    let wrap = |text: &str, first, rest| {
        textwrap::fill(
            &inert(text),
            textwrap::Options::new(width).initial_indent(first).subsequent_indent(rest),
        )
    };
    let (main, details) =
        document.blocks.split_at(document.details.unwrap_or(document.blocks.len()));
    let (opening, main) = main.split_at(
        main.iter().position(|block| matches!(block, Block::Heading(_))).unwrap_or(main.len()),
    );
    let blocks = opening.iter().chain(details).chain(main).filter_map(|block| {
        Some(match block {
            Block::Heading(text) => bold(text),
            Block::Paragraph(text) => wrap(text, "", ""),
            Block::List(items) => items.iter().map(|item| wrap(item, "- ", "  ")).join("\n"),
            Block::Table(content) => table(content),
            Block::Bars(bars) => bars.lines().join("\n"),
            Block::Scatter(_) | Block::Growth { .. } => return None,
        })
    });
    std::iter::once(bold(&document.title)).chain(blocks).join("\n\n") + "\n"
}

fn table(table: &Table) -> String {
    let mut drawn = comfy_table::Table::new();
    drawn.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    drawn.set_header(table.columns.iter().map(|column| inert(&column.title)));
    drawn.add_rows(
        table.rows.iter().take(table.terminal_rows).map(|row| row.iter().map(|cell| inert(cell))),
    );
    for (drawn, column) in drawn.column_iter_mut().zip(&table.columns) {
        drawn.set_padding((0, 1));
        if column.numeric {
            drawn.set_cell_alignment(CellAlignment::Right);
            drawn.set_constraint(ColumnConstraint::ContentWidth);
        }
    }
    match (drawn.trim_fmt(), table.rows.len().saturating_sub(table.terminal_rows)) {
        (drawn, 0) => drawn,
        (drawn, more) => format!("{drawn}\n… and {more} more rows, which the saved report has"),
    }
}
