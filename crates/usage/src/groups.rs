//! The bill in groups. Whole requests are grouped by when, by whom and what for they were made, and
//! add up to the bill. Text is grouped by where it came from: results by their command, file, host or
//! page, and the client's additions by their hook or memory file.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde::Serialize;
use strum::{EnumMessage, VariantArray};

use super::account::{self, Account, CallResult};
use super::tally::rank;
use crate::accounting::{Amount, CountedTurn, Prices, Statement, Turn};
use crate::sessions::{Labels, Origin, Subject};
use crate::{Contents, Query};
use base::text::Named;

/// The group of the requests that have no branch, no skill and so on.
pub const NO_GROUP: &str = "none";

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
    Repo,
    Branch,
    Pr,
    Skill,
    Subagent,
    Command,
    File,
    Host,
    Page,
    Hook,
    Memory,
}

impl Named for By {}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Group {
    /// Of a group by two fields, both its names with ` / ` between them.
    pub name: String,
    /// Those two names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// The requests, the calls, or how often a text was added.
    pub count: u64,
    /// The prompts that the user wrote, in a group of requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompts: Option<u64>,
    #[serde(flatten)]
    pub amount: Amount,
}

pub(super) struct Groups<'a> {
    query: &'a Query,
    zone: TimeZone,
    /// Each of the query's groupings, and last its `by` if it has one.
    groupings: Vec<Grouping>,
    pub contents: BTreeMap<(By, String), Contents>,
}

struct Grouping {
    fields: Vec<By>,
    /// By a name for each field.
    sums: HashMap<Vec<String>, Group>,
}

impl By {
    /// Whether its groups hold tools' results.
    pub fn is_of_results(self) -> bool {
        matches!(self, Self::Command | Self::File | Self::Host | Self::Page)
    }

    pub fn is_of_added_text(self) -> bool {
        matches!(self, Self::Hook | Self::Memory)
    }

    pub fn is_of_requests(self) -> bool {
        !self.is_of_results() && !self.is_of_added_text()
    }

    pub fn is_of_time(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month)
    }

    /// `None` if it is no field of the labels.
    pub(super) fn label(self, labels: &Labels) -> Option<Option<&str>> {
        let label = match self {
            Self::Branch => &labels.branch,
            Self::Pr => &labels.pr,
            Self::Skill => &labels.skill,
            Self::Subagent => &labels.subagent,
            _ => return None,
        };
        Some(label.as_deref())
    }

    /// Whether two requests of one session are sure to be in the same group.
    fn is_alike(self, a: &Turn, b: &Turn) -> bool {
        match self {
            Self::Model => a.model == b.model,
            _ => !self.is_of_time() && self.label(&a.labels) == self.label(&b.labels),
        }
    }

    pub(super) fn of_origin(origin: &Origin) -> Option<Self> {
        match origin {
            Origin::Hook { .. } => Some(Self::Hook),
            Origin::Memory(_) => Some(Self::Memory),
            Origin::Skills => None,
        }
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

impl<'a> Groups<'a> {
    pub(super) fn new(query: &'a Query) -> Self {
        let fields = query.groupings.iter().map(|by| vec![*by]).chain([query.by.clone()]);
        let fields = fields.filter(|fields| !fields.is_empty());
        let groupings = fields.map(|fields| Grouping { fields, sums: HashMap::default() });
        Self {
            query,
            zone: TimeZone::system(),
            groupings: groupings.collect(),
            contents: BTreeMap::new(),
        }
    }

    pub(super) fn add(&mut self, account: &Account, prices: &Prices) {
        let (query, session, zone) = (self.query, &account.row, &self.zone);
        let name = |by: By, turn: &Turn| {
            let name = match by {
                By::Day | By::Week => turn.at.map(|at| first_day(by, at, zone)),
                By::Month => turn.at.map(|at| zone.to_datetime(at).strftime("%Y-%m").to_string()),
                By::Model => Some(turn.model.clone()).filter(|model| !model.is_empty()),
                By::Project => session.project.clone(),
                By::Session => Some(session.id.clone()),
                By::Agent => Some(session.agent.agent().into()),
                By::Person => return session.person.clone().unwrap_or(NO_GROUP.into()),
                By::Repo => return account.repo.clone().unwrap_or(NO_GROUP.into()),
                _ => return by.label(&turn.labels).flatten().unwrap_or(NO_GROUP).into(),
            };
            name.unwrap_or("(unknown)".into())
        };
        let (project, requests) = (session.project.as_deref(), &account.statement.requests);
        // A text is billed in many requests, so each group of those needs its own statement.
        let each_group = |by: By, take: &mut dyn FnMut(String, &Statement)| {
            let alike = requests.chunk_by(|a, b| by.is_alike(a.turn, b.turn));
            let names = Vec::from_iter(alike.map(|it| name(by, it[0].turn)).unique());
            if let [only] = &names[..] {
                return take(only.clone(), &account.statement);
            }
            for wanted in names {
                let is_asked =
                    |turn: &Turn| query.counts(turn) && (!query.is_narrowed() || turn.has_any());
                let counts = |turn: &Turn| is_asked(turn) && name(by, turn) == wanted;
                let statement = Statement::of(account.timeline, prices, counts);
                take(wanted, &statement);
            }
        };
        let single =
            self.groupings.iter().filter_map(|it| it.fields.iter().copied().exactly_one().ok());
        for by in single.filter(|by| query.breakdown && by.is_of_requests()).sorted().dedup() {
            each_group(by, &mut |name, statement| {
                self.contents.entry((by, name)).or_default().add(
                    account,
                    statement,
                    !query.is_narrowed(),
                );
            });
        }
        for grouping in &mut self.groupings {
            if grouping.fields.iter().all(|by| by.is_of_requests()) {
                // Most requests are in the groups of the one before.
                let is_alike = |a: &CountedTurn, b: &CountedTurn| {
                    grouping.fields.iter().all(|by| by.is_alike(a.turn, b.turn))
                };
                for alike in requests.chunk_by(is_alike) {
                    let names = grouping.fields.iter().map(|by| name(*by, alike[0].turn));
                    let group = grouping.sums.entry(names.collect()).or_default();
                    for CountedTurn { turn, amount, .. } in alike {
                        group.count += u64::from(!turn.unlisted && !turn.continues);
                        *group.prompts.get_or_insert(0) += turn.prompts;
                        group.amount += *amount;
                    }
                }
            } else if let Some(&by) = grouping.fields.iter().find(|by| by.is_of_requests()) {
                each_group(by, &mut |name, statement| {
                    let results = account::results(account.timeline, statement);
                    grouping.add_texts(statement, &results, project, &name);
                });
            } else {
                grouping.add_texts(&account.statement, &account.results, project, "");
            }
        }
    }

    /// For a call whose subject only a ledger knows.
    pub(super) fn add_call(&mut self, subject: &Subject, failed: bool, amount: Amount) {
        for grouping in
            self.groupings.iter_mut().filter(|it| it.fields.iter().all(|by| by.is_of_results()))
        {
            grouping.add_call((subject, failed), None, "", 1, amount);
        }
    }

    /// The groups of the query's `by`, and its other groupings.
    pub(super) fn finish(mut self) -> (Option<Vec<Group>>, BTreeMap<By, Vec<Group>>) {
        let asked = self.groupings.pop_if(|_| !self.query.by.is_empty()).map(Grouping::list);
        (asked, self.groupings.into_iter().map(|it| (it.fields[0], it.list())).collect())
    }
}

impl Grouping {
    /// `of_requests` is the name for a field that is of requests, if it has one.
    fn add_texts(
        &mut self,
        statement: &Statement,
        results: &[CallResult],
        project: Option<&str>,
        of_requests: &str,
    ) {
        if let Some(&wanted) = self.fields.iter().find(|by| by.is_of_added_text()) {
            for (origin, item) in
                statement.additions().filter(|it| By::of_origin(it.0) == Some(wanted))
            {
                let name = |by: &By| if *by == wanted { origin.name() } else { of_requests.into() };
                let group = self.sums.entry(self.fields.iter().map(name).collect()).or_default();
                group.count += u64::from(item.is_new);
                group.amount += item.amount();
            }
            return;
        }
        for call in statement.requests.iter().flat_map(|request| &request.turn.calls) {
            self.add_call((&call.subject, call.failed), project, of_requests, 1, Amount::default());
        }
        for (call, result) in results.iter().filter_map(|result| Some((result.call?, result))) {
            self.add_call(
                (&call.subject, call.failed),
                project,
                of_requests,
                0,
                result.delivery.amount,
            );
        }
    }

    /// Adds so many calls and such a cost to a subject's groups. A command that fetched several
    /// pages has one result, which they share equally.
    fn add_call(
        &mut self,
        (subject, failed): (&Subject, bool),
        project: Option<&str>,
        of_requests: &str,
        calls: u64,
        amount: Amount,
    ) {
        let names = |by: &By| match by {
            By::Page if failed => Vec::new(),
            _ if by.is_of_results() => by.of_call(subject, project),
            _ => vec![of_requests.into()],
        };
        let firsts = names(&self.fields[0]);
        let seconds = self.fields.get(1).map(names);
        let count = firsts.len() * seconds.as_ref().map_or(1, Vec::len);
        let mut shares = (count > 1).then(|| amount.split(&vec![1; count]));
        let mut add = |key: Vec<String>| {
            let group = self.sums.entry(key).or_default();
            group.count += calls;
            group.amount += shares.as_mut().and_then(Iterator::next).unwrap_or(amount);
        };
        match seconds {
            None => firsts.into_iter().for_each(|name| add(vec![name])),
            Some(seconds) => {
                firsts.into_iter().cartesian_product(seconds).for_each(|(a, b)| add(vec![a, b]))
            }
        }
    }

    /// By the first field and then the second: times in their order, and all else costliest first.
    fn list(self) -> Vec<Group> {
        let mut list =
            Vec::from_iter(self.sums.into_iter().sorted_unstable_by(|a, b| a.0.cmp(&b.0)));
        let mut firsts = HashMap::<String, Amount>::default();
        list.iter()
            .for_each(|(names, it)| *firsts.entry(names[0].clone()).or_default() += it.amount);
        let place = |index: usize, amount| {
            self.fields.get(index).filter(|by| !by.is_of_time()).map(|_| rank(amount))
        };
        list.sort_by_cached_key(|(names, it)| {
            (place(0, firsts[&names[0]]), names[0].clone(), place(1, it.amount))
        });
        let group = |(names, group): (Vec<String>, _)| Group {
            name: names.join(" / "),
            names: if names.len() > 1 { names } else { Vec::new() },
            ..group
        };
        list.into_iter().map(group).collect()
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
