//! A document as one self-contained HTML page. The template escapes every string.

mod geometry;
mod growth;

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Value, context, escape_formatter};

use super::document::{Document, DocumentPart, Table};
use base::text::inert;

/// A browser would labour under a longer table; report.md has them all.
const MOST_ROWS: usize = 3000;

pub fn render(document: &Document) -> Result<String> {
    let mut templates = minijinja::Environment::new();
    templates.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() => escape_formatter(out, state, &inert(text).into()),
        _ => escape_formatter(out, state, value),
    });
    templates.add_template("style.css", include_str!("style.css"))?;
    templates.add_template("sort.js.txt", include_str!("sort.js"))?;
    templates.add_template("zoom.js.txt", include_str!("zoom.js"))?;
    templates.add_template("report.html", include_str!("report.html"))?;
    let blocks: Value = document.all_blocks().filter_map(draw).collect();
    Ok(templates
        .get_template("report.html")?
        .render(context! { title => &document.title, blocks })?)
}

/// What the template needs of a block. `None` for a chart with nothing in it.
fn draw(block: &DocumentPart) -> Option<Value> {
    Some(match block {
        DocumentPart::Heading(text) => context! { kind => "heading", text },
        DocumentPart::Paragraph(text) => context! { kind => "paragraph", text },
        DocumentPart::List(items) => context! { kind => "list", items => Serde(items) },
        DocumentPart::Table(Table { columns, rows, .. }) => {
            let (rows, rest) = rows.split_at(rows.len().min(MOST_ROWS));
            let left_out = rest.len();
            context! { kind => "table", columns => Serde(columns), rows => Serde(rows), left_out }
        }
        DocumentPart::Details(_) => return None,
        DocumentPart::Bars(bars) => geometry::bars(bars),
        DocumentPart::Cards(cards) => context! { kind => "cards", cards => Serde(cards) },
        DocumentPart::Days(days) => geometry::days(days)?,
        DocumentPart::Breakdown(bill) => {
            context! { kind => "breakdown", json => serde_json::to_string(bill).ok()? }
        }
        DocumentPart::Scatter(scatter) => geometry::scatter(scatter)?,
        DocumentPart::Growth { pictures, .. } if pictures.is_empty() => return None,
        DocumentPart::Growth { heading, pictures } => {
            let pictures: Value = pictures.iter().map(growth::draw).collect();
            context! { kind => "growth", heading, pictures }
        }
    })
}
