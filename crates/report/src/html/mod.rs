//! A document as one self-contained HTML page. The template escapes every string.

mod geometry;
mod growth;

use std::collections::HashSet;

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Value, context, escape_formatter};

use super::document::{Document, DocumentPart, Link, PanelId, Table};
use super::excerpt::Excerpt;
use base::text::inert;

/// A browser would labour under a longer table.
const MOST_ROWS: usize = 3000;

/// A name that does not end in `.html` is included without escaping.
const TEMPLATES: [(&str, &str); 7] = [
    ("report.html", include_str!("report.html")),
    ("panel.html", include_str!("panel.html")),
    ("parts.html", include_str!("parts.html")),
    ("style.css", include_str!("style.css")),
    ("page.js.txt", include_str!("page.js")),
    ("sort.js.txt", include_str!("sort.js")),
    ("zoom.js.txt", include_str!("zoom.js")),
];

pub fn render(document: &Document) -> Result<String> {
    let mut templates = minijinja::Environment::new();
    templates.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() => escape_formatter(out, state, &inert(text).into()),
        _ => escape_formatter(out, state, value),
    });
    for (name, source) in TEMPLATES {
        templates.add_template(name, source)?;
    }
    let panels = document.all_blocks().filter_map(|block| match block {
        DocumentPart::Panel(id, content) => Some((id, content)),
        _ => None,
    });
    let page = Page { panels: panels.clone().map(|(id, _)| id).collect() };
    // One at a time, since what the template is given takes far more memory than what it writes.
    let (template, mut drawn) = (templates.get_template("panel.html")?, String::new());
    for (id, content) in panels {
        let (id, title, blocks) = (id.to_string(), &content.title, page.blocks(content));
        drawn += &template.render(context! { id, title, blocks })?;
    }
    let (blocks, panels) = (page.blocks(document), Value::from_safe_string(drawn));
    let report = templates.get_template("report.html")?;
    Ok(report.render(context! { title => &document.title, blocks, panels })?)
}

/// A report may link to a panel without knowing whether there was room for it.
struct Page<'a> {
    panels: HashSet<&'a PanelId>,
}

impl Page<'_> {
    fn blocks(&self, document: &Document) -> Value {
        document.all_blocks().filter_map(|block| self.draw(block)).collect()
    }

    /// What the template needs of a block. `None` for a chart with nothing in it.
    fn draw(&self, block: &DocumentPart) -> Option<Value> {
        Some(match block {
            DocumentPart::Heading(heading) => context! { heading },
            DocumentPart::Paragraph(text) => context! { kind => "paragraph", text },
            DocumentPart::List(items) => context! { kind => "list", items => Serde(items) },
            DocumentPart::Table(table) => self.table(table),
            DocumentPart::Details(_) | DocumentPart::Panel(..) => return None,
            DocumentPart::Bars(bars) => geometry::bars(bars),
            DocumentPart::Changes(changes) => geometry::changes(changes),
            DocumentPart::Cards(cards) => context! { kind => "cards", cards => Serde(cards) },
            DocumentPart::Days(days) => geometry::days(days)?,
            DocumentPart::Breakdown(bill) => {
                let (heading, json) =
                    ("From the bill down to a call", serde_json::to_string(bill).ok()?);
                context! { kind => "breakdown", heading, json }
            }
            DocumentPart::Scatter(scatter) => geometry::scatter(scatter)?,
            DocumentPart::Excerpts { excerpts, side_by_side } => {
                let excerpts = Value::from_iter(excerpts.iter().map(|it| self.excerpt(it)));
                context! { kind => "excerpts", excerpts, side_by_side }
            }
            DocumentPart::Growth { pictures, .. } if pictures.is_empty() => return None,
            DocumentPart::Growth { heading, pictures } => {
                let pictures: Value = pictures.iter().map(growth::draw).collect();
                context! { kind => "growth", heading, pictures }
            }
        })
    }

    fn href(&self, link: &Link) -> Option<String> {
        match link {
            Link::Panel(id) => self.panels.contains(id).then(|| format!("#{id}")),
            Link::File(address) => Some(address.clone()),
        }
    }

    fn table(&self, Table { columns, rows, has_total, .. }: &Table) -> Value {
        let row = |at: usize| {
            let href = |column: usize| self.href(columns[column].links.get(at)?.as_ref()?);
            Vec::from_iter(rows[at].iter().enumerate().map(|(column, text)| (text, href(column))))
        };
        let count = rows.len() - usize::from(*has_total);
        context! {
            kind => "table",
            columns => Serde(columns),
            rows => Serde(Vec::from_iter((0..count).take(MOST_ROWS).map(row))),
            total => Serde(Vec::from_iter((count..rows.len()).map(row))),
            left_out => count.saturating_sub(MOST_ROWS),
        }
    }

    /// Every string is made one line, so an excerpt goes in line by line.
    fn excerpt(&self, Excerpt { title, note, text, file }: &Excerpt) -> Value {
        let line = |line| (str::len(line) - line.trim_start_matches([' ', '\t']).len(), line);
        let lines = Serde(Vec::from_iter(text.lines().map(line)));
        context! { title, note, lines, href => file.as_ref().and_then(|file| self.href(file)) }
    }
}
