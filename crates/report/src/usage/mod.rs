//! What `usage` prints. The report opens with one screen that says what to change (`screen.rs`), and
//! goes on to tables (`tables.rs`) and notes (`notes.rs`).

mod answers;
mod figures;
mod notes;
mod pictures;
mod running;
mod screen;
mod tables;

use super::document::Document;
use figures::Figures;
use usage::sessions::Client;
use usage::summary::Summary;
use usage::{By, Query};

pub use answers::{page_list, table};
pub use notes::{notes, unread_files};
pub use running::{brief, status_line, watched};

/// The report is laid out for a terminal of this width.
const WIDTH: usize = 80;
/// The groupings that the report needs in its summary.
pub const GROUPINGS: [By; 4] = [By::Session, By::Command, By::File, By::Host];

/// What a report is drawn from.
#[derive(Clone, Copy)]
pub struct Report<'a> {
    pub summary: &'a Summary,
    pub query: &'a Query,
    pub by: Option<By>,
    /// Fold no small rows.
    pub all: bool,
}

impl Report<'_> {
    /// For a terminal. A question about groups or changes gets its answer alone.
    pub fn document(self) -> Document {
        self.framed(|out| {
            if self.by.is_none() && self.summary.what_if.is_empty() {
                self.bars_and_findings(out);
                self.periods(out);
                self.tables(out);
            } else {
                self.answers(out);
            }
        })
    }

    /// With pictures, which need the summary's timelines, its days and its breakdown.
    pub fn illustrated(self) -> Document {
        self.framed(|out| {
            self.bars_and_findings(out);
            self.periods(out);
            self.answers(out);
            self.pictures(out);
            self.tables(out);
        })
    }

    fn framed(self, body: impl FnOnce(&mut Document)) -> Document {
        let mut out = Document { width: Some(WIDTH), ..Document::new(self.title()) };
        if self.summary.sessions.is_empty() {
            let clients = Client::any_with_sessions();
            out.paragraph(format!(
                "No session of {clients} was found, or none passes the filters."
            ));
            self.periods(&mut out);
        } else {
            out.paragraph(self.lead());
            body(&mut out);
        }
        out.list(Some("Notes"), notes(self.summary));
        out
    }

    fn figures(self) -> Figures {
        Figures::of(self.summary)
    }
}
