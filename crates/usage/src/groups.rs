//! The bill in groups: of requests by time, model, project, session, agent or person, and of results by
//! command, file, host or page.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde::Serialize;
use strum::{EnumMessage, VariantArray};

use super::account::Account;
use super::tally::rank;
use crate::accounting::{Amount, Turn};
use crate::sessions::Subject;
use base::text::Named;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, VariantArray, EnumMessage,
)]
#[serde(rename_all = "lowercase")]
pub enum By {
    Day,
    Week,
    Month,
    Model,
    Project,
    Session,
    Agent,
    Person,
    Command,
    File,
    Host,
    Page,
}

impl Named for By {}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Group {
    pub name: String,
    /// The requests, or for a group of results the calls.
    pub count: u64,
    #[serde(flatten)]
    pub amount: Amount,
}

pub(super) struct Groups {
    zone: TimeZone,
    sums: BTreeMap<By, HashMap<String, Group>>,
}

impl By {
    /// Whether its groups hold tools' results, and not whole requests.
    pub fn is_of_results(self) -> bool {
        matches!(self, Self::Command | Self::File | Self::Host | Self::Page)
    }

    pub fn is_of_time(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month)
    }

    /// The groups of a call that was made in this project.
    pub(super) fn of_call(self, subject: &Subject, project: Option<&str>) -> Vec<String> {
        let in_project = |file: &String| file_in(project, file);
        let host = |url: &String| Some(url::Url::parse(url).ok()?.host_str()?.to_owned());
        match self {
            Self::Command => subject.command.iter().cloned().collect(),
            Self::File => subject.file.iter().map(in_project).collect(),
            Self::Host => subject.urls.iter().filter_map(host).collect(),
            Self::Page if !subject.sends => subject.urls.clone(),
            _ => Vec::new(),
        }
    }
}

/// A file's whole path. One from Windows may come with either slash, and is given backslashes,
/// whichever system reads the session.
fn file_in(project: Option<&str>, file: &str) -> String {
    let has_drive = |path: &str| matches!(path.as_bytes(), [_, b':', b'/' | b'\\', ..]);
    let is_whole = file.starts_with(['~', '/']) || has_drive(file);
    let path = match project.filter(|_| !is_whole) {
        Some(project) => {
            let file = file.trim_start_matches("./").trim_start_matches(".\\");
            format!("{}/{file}", project.trim_end_matches(['/', '\\']))
        }
        None => file.to_owned(),
    };
    if has_drive(&path) { path.replace('/', "\\") } else { path }
}

impl Groups {
    pub(super) fn new(groupings: &[By]) -> Self {
        let sums = groupings.iter().map(|by| (*by, HashMap::default())).collect();
        Self { zone: TimeZone::system(), sums }
    }

    pub(super) fn add(&mut self, account: &Account) {
        let (session, project) = (&account.row, account.row.project.as_deref());
        for (by, groups) in self.sums.iter_mut().filter(|(by, _)| !by.is_of_results()) {
            for request in &account.statement.requests {
                let Turn { at, model, unlisted, continues, .. } = request.turn;
                let name = match by {
                    By::Day | By::Week => at.map(|at| first_day(*by, at, &self.zone)),
                    By::Month => {
                        at.map(|at| self.zone.to_datetime(at).strftime("%Y-%m").to_string())
                    }
                    By::Person => session.person.clone().or(Some("none".into())),
                    By::Model => Some(model.clone()).filter(|model| !model.is_empty()),
                    By::Project => session.project.clone(),
                    By::Session => Some(session.id.clone()),
                    _ => Some(session.agent.agent().into()),
                };
                let group = groups.entry(name.unwrap_or("(unknown)".into())).or_default();
                group.count += u64::from(!unlisted && !continues);
                group.amount += request.amount;
            }
        }
        for call in account.calls() {
            self.add_call(&call.subject, project, call.failed, 1, Amount::default());
        }
        for result in &account.results {
            if let Some(call) = result.call {
                self.add_call(&call.subject, project, call.failed, 0, result.delivery.amount);
            }
        }
    }

    /// Adds so many calls and such a cost to a subject's groups. A command that fetched several
    /// pages has one result, which they share equally.
    pub(super) fn add_call(
        &mut self,
        subject: &Subject,
        project: Option<&str>,
        failed: bool,
        calls: u64,
        amount: Amount,
    ) {
        for (by, groups) in self.sums.iter_mut().filter(|(by, _)| !(failed && **by == By::Page)) {
            let names = by.of_call(subject, project);
            if !names.is_empty() {
                for (share, name) in amount.split(&vec![1; names.len()]).zip(names) {
                    let group = groups.entry(name).or_default();
                    group.count += calls;
                    group.amount += share;
                }
            }
        }
    }

    /// Days, weeks and months in order of time, and all others costliest first.
    pub(super) fn finish(self) -> BTreeMap<By, Vec<Group>> {
        let list = |(by, groups): (By, HashMap<_, _>)| {
            let mut list =
                Vec::from_iter(groups.into_iter().map(|(name, it)| Group { name, ..it }));
            list.sort_unstable_by(|a, b| a.name.cmp(&b.name));
            if !by.is_of_time() {
                list.sort_by_key(|group| rank(group.amount));
            }
            (by, list)
        };
        self.sums.into_iter().map(list).collect()
    }
}

/// The local date of a moment, or of the Monday of its week.
fn first_day(by: By, at: Timestamp, zone: &TimeZone) -> String {
    let day = zone.to_datetime(at).date();
    let since_monday = if by == By::Week { day.weekday().to_monday_zero_offset() } else { 0 };
    day.saturating_sub(since_monday.days()).to_string()
}

#[cfg(test)]
mod tests {
    use super::file_in;

    #[test]
    fn a_file_has_one_name_however_a_call_spells_it() {
        for file in ["src/a.rs", "./src/a.rs", "/app/src/a.rs"] {
            assert_eq!(file_in(Some("/app"), file), "/app/src/a.rs");
        }
        for file in ["src/a.rs", r".\src\a.rs", "C:/app/src/a.rs", r"C:\app\src\a.rs"] {
            assert_eq!(file_in(Some(r"C:\app"), file), r"C:\app\src\a.rs");
        }
    }
}
