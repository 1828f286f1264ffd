//! A table as CSV that a spreadsheet shows and never runs.

use super::document::Table;
use base::text::inert;

pub fn render(table: &Table) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let header = table.columns.iter().map(|column| column.title.clone()).collect();
    for row in std::iter::once(&header).chain(&table.rows) {
        writer.write_record(row.iter().map(|text| cell(text))).expect("rows are of one length");
    }
    String::from_utf8_lossy(&writer.into_inner().expect("memory takes any write")).into_owned()
}

/// A leading apostrophe makes text of what would be taken for a formula.
pub(super) fn cell(text: &str) -> String {
    let text = inert(text);
    let is_formula = text.starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}") } else { text }
}
