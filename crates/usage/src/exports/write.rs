//! Writing the sessions that a query counts as an export.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::{ExportLine, ExportedCharge};
use crate::accounting::{Prices, Timeline, Turn};
use crate::sessions::{Request, Session, Subject, first_lines, server_of};
use crate::sieve::Sieve;
use crate::summary::Skipped;
use crate::{HistoryNews, Query};
use base::files::Draft;

pub struct Exported {
    pub sessions: usize,
    pub requests: usize,
    pub people: BTreeSet<String>,
    pub skipped: Skipped,
    pub history: HistoryNews,
}

impl Query {
    /// Replaces `file` in one step, unless it may be the only copy of what the new one lacks.
    /// A session that is from an export keeps its person.
    pub fn export(&self, file: &Path, person: &str, prices: &Prices) -> Result<Exported> {
        let is_replacing = file.metadata().is_ok_and(|it| it.len() > 0);
        let ((draft, exported), history) = self.answer(|query, records| {
            Draft::write(file, |out| {
                let (mut names, mut people, mut requests) =
                    (HashSet::default(), BTreeSet::new(), 0);
                let leavings = Sieve::run(query, records, |sessions| {
                    sessions.iter().try_for_each(|session| query.ensure_can_divide(session))?;
                    let line = |session| line(std::mem::take(session), query, person, prices);
                    let lines: Vec<_> = sessions.into_par_iter().filter_map(line).collect();
                    let texts: Vec<_> = lines.par_iter().map(serde_json::to_string).collect();
                    for (line, text) in lines.iter().zip(texts) {
                        names.insert(line.record.name().to_owned());
                        people.extend(line.record.person.clone());
                        requests += line.record.completed().count();
                        writeln!(out, "{}", text?)?;
                    }
                    Ok(())
                })?;
                let (sessions, skipped) = (names.len(), leavings.skipped);
                Ok(Exported {
                    sessions,
                    requests,
                    people,
                    skipped,
                    history: HistoryNews::default(),
                })
            })
        })?;
        if is_replacing {
            let kept = format!("{} is left as it is", file.display());
            ensure!(exported.sessions > 0, "no session passes the filters, so {kept}");
            if let Some(other) = first_person(file).filter(|it| !exported.people.contains(it)) {
                bail!("it has the sessions of {other}, so {kept}; choose another name");
            }
            if let Some(failure) = &history.failure {
                bail!("{failure} The export may lack sessions, so {kept}; choose another name");
            }
        }
        draft.persist()?;
        Ok(Exported { history, ..exported })
    }
}

fn first_person(export: &Path) -> Option<String> {
    let line = first_lines(export, 1).next()?;
    serde_json::from_str::<ExportLine>(&line).ok()?.record.person
}

/// `None` for a session of which nothing is counted.
fn line(mut record: Session, query: &Query, person: &str, prices: &Prices) -> Option<ExportLine> {
    record.requests.iter_mut().filter(|request| !query.wants(request)).for_each(Request::exclude);
    record.drop_excluded_links();
    record.quotas.retain(|quota| query.period.meets(quota.said));
    record.person.get_or_insert_with(|| person.into());
    record.id = Some(record.name().into());
    // Its totals have had those of its ancestors taken out, and that must not happen twice.
    record.lineage = None;
    remove_words(&mut record);
    let charges = charges(&record, prices);
    let is_counted = record.completed().next().is_some() || query.wants_whole_sessions();
    // A session may have been refused before its first request.
    (is_counted && !charges.is_empty() || record.quotas.iter().any(|it| it.refused))
        .then(|| ExportLine { agent_bench_export: Default::default(), charges, record })
}

/// A report on one's own machine shows titles and searches, which are in a conversation's words.
/// What stays are programs, paths, and addresses up to where words may begin.
fn remove_words(record: &mut Session) {
    (record.title, record.failure, record.file) = (None, None, String::new());
    for request in &mut record.requests {
        for call in &mut request.calls {
            for url in &mut call.subject.urls {
                url.truncate(url.find(['?', '#', '%', '+']).unwrap_or(url.len()));
            }
            // A server's tool may mean anything by a path.
            call.subject.file.take_if(|_| server_of(&call.name).is_some());
            let Subject { command, file, urls, .. } = &call.subject;
            call.argument = command.as_ref().or(file.as_ref()).or(urls.first()).cloned();
        }
    }
}

fn charges(record: &Session, prices: &Prices) -> Vec<ExportedCharge> {
    let mut alike = HashMap::<_, u32>::default();
    let charge = |turn: &Turn| {
        // A request has the same id, time and prompt in a fork. One that only the client's totals
        // hold has no id, and its size is worked out anew as its session grows.
        let (owner, prompt) = match &turn.id {
            Some(id) if !turn.unlisted => (id.as_str(), turn.charge.prompt()),
            _ => (record.name(), 0),
        };
        let key =
            format!("{owner} {prompt} {:?} {}", turn.at.map(|at| at.as_millisecond()), turn.model);
        let number = alike.entry(key.clone()).and_modify(|number| *number += 1).or_default();
        (!turn.inherited && !turn.excluded).then(|| ExportedCharge {
            key: format!("{:016x}", xxh3_64(format!("{key} {number}").as_bytes())),
            session_requests: record.requests.len(),
            at: turn.at,
            model: turn.model.clone(),
            usage: turn.charge.usage,
            cost_usd: turn.cost(prices),
        })
    };
    Timeline::of(record).turns.iter().filter_map(charge).collect()
}
