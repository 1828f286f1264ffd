//! A document as one self-contained HTML page. The template escapes every string.

mod geometry;

use anyhow::Result;
use minijinja::value::Serde;
use serde::Serialize;

use super::document::{Block, Column, Document};
use crate::text::inert;

/// A browser would labour under a longer table; report.md has them all.
const MOST_ROWS: usize = 3000;

#[derive(Serialize)]
struct HtmlReport<'a> {
    title: String,
    blocks: Vec<Drawn<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Drawn<'a> {
    Heading { text: String },
    Paragraph { text: String },
    List { items: Vec<String> },
    Table { columns: &'a [Column], rows: Vec<Vec<String>>, left_out: usize },
    Bars(geometry::Bars),
    Scatter(geometry::Scatter),
    Growth { heading: &'a str, pictures: Vec<geometry::Growth> },
}

pub(crate) fn render(document: &Document) -> Result<String> {
    let page = HtmlReport {
        title: inert(&document.title),
        blocks: document.blocks.iter().filter_map(draw).collect(),
    };
    let mut templates = minijinja::Environment::new();
    templates.add_template("style.css", include_str!("style.css"))?;
    templates.add_template("sort.js.txt", include_str!("sort.js"))?;
    templates.add_template("report.html", include_str!("report.html"))?;
    Ok(templates.get_template("report.html")?.render(Serde(&page))?)
}

fn draw(block: &Block) -> Option<Drawn<'_>> {
    let texts = |texts: &Vec<String>| texts.iter().map(|text| inert(text)).collect();
    Some(match block {
        Block::Heading(text) => Drawn::Heading { text: inert(text) },
        Block::Paragraph(text) => Drawn::Paragraph { text: inert(text) },
        Block::List(items) => Drawn::List { items: texts(items) },
        Block::Table(table) => Drawn::Table {
            columns: &table.columns,
            rows: table.rows.iter().take(MOST_ROWS).map(texts).collect(),
            left_out: table.rows.len().saturating_sub(MOST_ROWS),
        },
        Block::Bars(bars) => Drawn::Bars(geometry::bars(bars)),
        Block::Scatter(scatter) => Drawn::Scatter(geometry::scatter(scatter)?),
        Block::Growth { pictures, .. } if pictures.is_empty() => return None,
        Block::Growth { heading, pictures } => {
            Drawn::Growth { heading, pictures: pictures.iter().map(geometry::growth).collect() }
        }
    })
}
