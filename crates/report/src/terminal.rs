//! A document as text for a terminal or a pipe.

use std::io::IsTerminal;

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, presets};
use itertools::Itertools;
use textwrap::core::display_width;

use super::document::{Card, Cut, Document, DocumentPart, Table};
use base::text::inert;

/// Paragraphs wrap here even on a wider screen.
const READABLE: usize = 110;
/// No cell is cut to less than this.
const NARROWEST: usize = 14;

pub fn render(document: &Document) -> String {
    let styled = std::io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let bold =
        |text: &str| if styled { format!("\x1b[1m{}\x1b[0m", inert(text)) } else { inert(text) };
    let screen = comfy_table::Table::new().width().map(usize::from);
    let limits = [screen.map(|screen| screen.min(READABLE)), document.width];
    let width = limits.into_iter().flatten().min().unwrap_or(usize::MAX);
    let wrap = |text: &str, first, rest| {
        let options = textwrap::Options::new(width).initial_indent(first).subsequent_indent(rest);
        // A model's id or a path must stay in one piece, to be copied.
        let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::fill(&inert(text), options.break_words(false))
    };
    let card = |(card, number): (&Card, u32)| {
        let [usd, share, basis] = &card.figures;
        let figures = format!("{usd} {share:>6} {basis:8}");
        let title = inert(&format!("{number}. {}", card.title));
        let room = width.saturating_sub(display_width(figures.trim_end()) + 1).max(NARROWEST);
        let title =
            if display_width(&title) > room { shorter(&title, room, Cut::End) } else { title };
        let gap =
            width.min(READABLE).saturating_sub(display_width(&title) + display_width(&figures));
        let head = format!("{} {}{}", bold(&title), " ".repeat(gap.max(1) - 1), figures.trim_end());
        [head, wrap(&card.evidence, "   ", "   "), wrap(&card.action, "   → ", "     ")].join("\n")
    };
    let blocks = document.blocks.iter().filter_map(|block| {
        Some(match block {
            DocumentPart::Heading(text) => bold(text),
            DocumentPart::Paragraph(text) => wrap(text, "", ""),
            DocumentPart::List(items) => items.iter().map(|item| wrap(item, "- ", "  ")).join("\n"),
            DocumentPart::Table(content) => table(content, screen.or(document.width)),
            DocumentPart::Cards(cards) => cards.iter().zip(1..).map(card).join("\n"),
            DocumentPart::Bars(bars) => bars.lines().join("\n"),
            DocumentPart::Details(_)
            | DocumentPart::Scatter(_)
            | DocumentPart::Changes(_)
            | DocumentPart::Excerpts { .. }
            | DocumentPart::Panel(..)
            | DocumentPart::Days(_)
            | DocumentPart::Breakdown(_)
            | DocumentPart::Growth { .. } => {
                return None;
            }
        })
    });
    std::iter::once(bold(&document.title)).chain(blocks).join("\n\n") + "\n"
}

fn table(table: &Table, width: Option<usize>) -> String {
    let rows = table.rows.iter().take(table.terminal_rows);
    let mut rows = Vec::from_iter(rows.map(|row| Vec::from_iter(row.iter().map(|it| inert(it)))));
    fit(table, &mut rows, width.unwrap_or(usize::MAX));
    let mut drawn = comfy_table::Table::new();
    drawn.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    drawn.set_header(table.columns.iter().map(|column| inert(&column.title)));
    drawn.add_rows(rows);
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

/// Cuts the cells that may be cut, in the widest such column first, until the rows fit `width`.
fn fit(table: &Table, rows: &mut [Vec<String>], width: usize) {
    let columns = || table.columns.iter().enumerate();
    let mut widths = Vec::from_iter(columns().map(|(index, column)| {
        let cells = rows.iter().map(|row| &row[index]).chain([&column.title]);
        cells.map(|cell| display_width(cell).min(width)).max().unwrap_or(0)
    }));
    while widths.iter().sum::<usize>() + widths.len() > width {
        let elastic =
            columns().filter(|(index, it)| it.cut.is_some() && widths[*index] > NARROWEST);
        let Some((widest, _)) = elastic.max_by_key(|(index, _)| widths[*index]) else { break };
        widths[widest] -= 1;
    }
    for row in rows {
        for ((cell, column), width) in row.iter_mut().zip(&table.columns).zip(&widths) {
            if let Some(cut) = column.cut.filter(|_| display_width(cell) > *width) {
                *cell = shorter(cell, *width, cut);
            }
        }
    }
}

fn shorter(text: &str, width: usize, cut: Cut) -> String {
    /// As many of these characters as take up no more than `room`.
    fn within(chars: impl Iterator<Item = char>, room: usize) -> Vec<char> {
        let mut used = 0;
        let fits = |c: &char| {
            used += display_width(c.encode_utf8(&mut [0; 4]));
            used <= room
        };
        chars.take_while(fits).collect()
    }
    let room = width - 1;
    let name = text.rfind(['/', '\\']).map_or(0, |slash| display_width(&text[slash..]));
    let end = match cut {
        Cut::End => 0,
        Cut::Middle => name.clamp(room * 2 / 3, room),
    };
    let (head, tail) = (within(text.chars(), room - end), within(text.chars().rev(), end));
    head.into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
}
