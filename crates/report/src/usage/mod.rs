//! What `usage` prints. The report opens with one screen that says what to change (`screen.rs`), and
//! goes on to tables (`tables.rs`) and notes (`notes.rs`).

mod figures;
mod groups;
mod limits;
mod lists;
mod notes;
mod panels;
mod periods;
mod pictures;
mod running;
mod screen;
mod tables;
mod waste;
mod what_if;

use super::document::Document;
use figures::Figures;
use usage::sessions::Client;
use usage::summary::Summary;
use usage::{By, NO_GROUP, Query};

pub use lists::{page_list, table};
pub use notes::{Detail, notes, unread_files};
pub use running::{brief, status_line, watched};

/// The report is laid out for a terminal of this width.
const WIDTH: usize = 80;
/// Its first screen has no more lines than this.
const HEIGHT: usize = 40;
/// The groupings that the report needs in its summary.
pub const GROUPINGS: [By; 4] = [By::Session, By::Command, By::File, By::Host];

/// What a report is drawn from.
#[derive(Clone, Copy)]
pub struct Report<'a> {
    pub summary: &'a Summary,
    pub query: &'a Query,
    /// Fold no small rows.
    pub all: bool,
}

impl Report<'_> {
    /// For a terminal. A question about groups, changes or limits gets its answer alone.
    pub fn document(self) -> Document {
        let Summary { groups, what_if, limits, .. } = self.summary;
        if groups.is_some() || limits.is_some() || !what_if.is_empty() {
            let detail = if self.all { Detail::All } else { Detail::Essential };
            return self.framed(detail, |out| {
                self.what_if(out);
                self.asked_groups(out);
                self.limits(out);
                self.explain_fullest(out);
            });
        }
        self.framed(Detail::All, |out| {
            self.first_screen(out);
            self.periods(out);
            self.tables(out);
        })
    }

    /// With pictures and panels, which need the summary's timelines, days, branches and breakdown.
    pub fn illustrated(self) -> Document {
        self.framed(Detail::All, |out| {
            self.first_screen(out);
            self.periods(out);
            self.what_if(out);
            self.asked_groups(out);
            self.pictures(out);
            self.branches(out);
            self.limits(out);
            self.tables(out);
            self.panels(out);
        })
    }

    fn asked_groups(self, out: &mut Document) {
        self.summary.groups.iter().for_each(|groups| self.groups(groups, &self.query.by, out));
    }

    fn branches(self, out: &mut Document) {
        let branches = self.summary.grouped(By::Branch);
        if self.query.by != [By::Branch] && branches.iter().any(|it| it.name != NO_GROUP) {
            self.groups(branches, &[By::Branch], out);
        }
    }

    fn framed(self, detail: Detail, body: impl FnOnce(&mut Document)) -> Document {
        let mut out = Document { width: Some(WIDTH), ..Document::new(self.title()) };
        if self.summary.sessions.is_empty() {
            let clients = Client::any_with_sessions();
            out.paragraph(format!(
                "No session of {clients} was found, or none passes the filters."
            ));
            self.hits(&mut out);
            self.periods(&mut out);
            self.limits(&mut out);
        } else {
            out.paragraph(self.lead());
            body(&mut out);
        }
        out.list(Some("Notes").filter(|_| detail == Detail::All), notes(self.summary, detail));
        out
    }

    fn figures(self) -> Figures {
        Figures::of(self.summary)
    }
}
