//! Two results folders of any kind, read and paired up.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use itertools::Itertools;

use super::sample::{Comparable, Sample};
use crate::stats::mean;
use base::tokens::Tokenizer;
use results::calls::CallsSettings;
use results::pages::PagesSettings;
use results::steps::StepsSettings;
use results::trials::RunSettings;
use results::{BenchmarkKind, Folder, Manifest, Results, Row, Slot};

pub(super) struct Side {
    /// The attempts that count, by method and task.
    cells: BTreeMap<(String, String), Vec<Sample>>,
    /// The methods and tasks that the folder should have rows for. A shard promises none.
    planned: BTreeSet<(String, String)>,
    /// The trials that never ran or that do not count, each with why.
    pub lacking: Vec<String>,
    task_hashes: BTreeMap<String, String>,
    /// All that makes up the conditions, by name.
    pub versions: BTreeMap<String, String>,
    /// See [`Comparable::definitions`].
    pub definitions: Option<(Tokenizer, BTreeMap<String, u64>)>,
}

/// One method on one task, in A and in B.
pub(super) struct Change<'a> {
    pub method: &'a str,
    task: &'a str,
    sides: [&'a [Sample]; 2],
    has_model: bool,
}

impl Side {
    pub(super) fn read(folder: &Folder) -> Result<Self> {
        match folder.required_kind()? {
            BenchmarkKind::Run => Self::read_as::<RunSettings>(folder),
            BenchmarkKind::Pages => Self::read_as::<PagesSettings>(folder),
            BenchmarkKind::Steps => Self::read_as::<StepsSettings>(folder),
            BenchmarkKind::Calls => Self::read_as::<CallsSettings>(folder),
        }
    }

    fn read_as<S: Comparable>(folder: &Folder) -> Result<Self> {
        let results = Results::<S>::read_trimmed(folder, S::trim)?;
        let manifest = &results.manifest;
        let cell = |slot: Slot| (slot.method.to_owned(), slot.task.to_owned());
        let planned = if manifest.shard.is_some() { Vec::new() } else { manifest.plan() };
        let hashes = manifest.tasks.iter().map(|task| (task.id.clone(), task.hash.clone()));
        let gaps = results.gaps().into_iter().filter(|_| manifest.shard.is_none());
        let invalid = results.counted().into_iter().filter(|row| row.is_invalid());
        let lacking = (gaps.map(|slot| format!("{slot} did not run"))).chain(
            invalid.map(|row| format!("{}: {}", row.slot(), row.reason().unwrap_or("invalid"))),
        );
        let mut side = Self {
            lacking: lacking.collect(),
            cells: BTreeMap::new(),
            planned: planned.into_iter().map(cell).collect(),
            task_hashes: hashes.collect(),
            versions: versions(manifest),
            definitions: manifest.settings.definitions(),
        };
        for row in results.counted() {
            side.cells.entry(cell(row.slot())).or_default().push(S::sample(row));
        }
        side.versions.insert("model".into(), side.names(|row| row.model.as_deref()));
        Ok(side)
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = &Sample> {
        self.cells.values().flatten().filter(|row| row.has_result)
    }

    fn rows_of<'a>(&'a self, method: &str) -> impl Iterator<Item = &'a Sample> {
        self.cells.iter().filter(move |((own, _), _)| own == method).flat_map(|(_, rows)| rows)
    }

    pub(super) fn has_worked(&self, method: &str) -> bool {
        self.rows_of(method).any(Sample::has_worked)
    }

    /// The calls that failed.
    pub(super) fn unmeasured(&self) -> impl Iterator<Item = String> {
        let failed = self.cells.iter().filter(|(_, rows)| rows.iter().any(|row| row.is_unmeasured));
        failed.map(|((_, task), _)| format!("{task} failed"))
    }

    pub(super) fn has_only_failures(&self) -> bool {
        self.rows().next().is_some() && !self.rows().any(Sample::has_worked)
    }

    /// The methods that were tried and never worked, each with its outcomes. One that a site
    /// blocked has at least started.
    pub(super) fn failing_methods(&self) -> impl Iterator<Item = (&str, String)> {
        self.cells.keys().map(|(method, _)| method.as_str()).dedup().filter_map(|method| {
            let outcomes =
                self.rows_of(method).map(|row| row.outcome).filter(|it| *it != "skipped");
            let outcomes = Vec::from_iter(outcomes.sorted().dedup());
            let started = self.has_worked(method) || outcomes.contains(&"blocked");
            (!started && !outcomes.is_empty()).then(|| (method, outcomes.join(", ")))
        })
    }

    pub(super) fn has_model(&self) -> bool {
        self.rows().any(|row| row.billed.is_some())
    }

    pub(super) fn names(&self, name: fn(&Sample) -> Option<&str>) -> String {
        self.rows().filter_map(name).sorted().dedup().join(", ")
    }
}

fn versions<S: Comparable>(manifest: &Manifest<S>) -> BTreeMap<String, String> {
    let mut versions = BTreeMap::from([("agent-bench".into(), manifest.version.clone())]);
    versions.extend(manifest.settings.subject().map(|(what, version)| (what.into(), version)));
    versions.extend(manifest.replay.as_ref().map(|it| ("recording".into(), it.short_hash())));
    for method in &manifest.methods {
        let named = |what| format!("{}: {what}", method.name);
        versions.insert(named("version"), method.programs());
        versions.insert(named("invocation"), method.invocation.clone());
        versions.extend(
            method.skill_hash.as_ref().map(|hash| (named("skill"), format!("skill {hash}"))),
        );
    }
    versions
}

impl Change<'_> {
    pub(super) fn mean(&self, figure: impl Fn(&Sample) -> Option<f64>) -> [Option<f64>; 2] {
        self.sides
            .each_ref()
            .map(|rows| mean(rows.iter().filter(|row| row.has_result).filter_map(&figure)))
    }

    /// Billed where a model took part, and else returned. One mean never mixes the two.
    pub(super) fn tokens(&self) -> [Option<f64>; 2] {
        self.mean(|row| if self.has_model { row.billed } else { Some(row.returned) })
    }

    /// Always solved before and not always now, or solved at all before and never now.
    pub(super) fn is_lost(&self) -> bool {
        match self.mean(|row| row.is_solved.map(f64::from)) {
            [_, None] if self.sides[1].iter().any(|row| row.is_solved.is_none()) => false,
            [Some(1.0), Some(now)] => now < 1.0,
            [Some(before), now] => before > 0.0 && now.unwrap_or(0.0) == 0.0,
            _ => false,
        }
    }

    pub(super) fn has_worked(&self) -> bool {
        self.sides.iter().all(|rows| rows.iter().any(Sample::has_worked))
    }

    /// Never solved before, and solved now.
    pub(super) fn is_fixed(&self) -> bool {
        matches!(self.mean(|row| Some(f64::from(row.is_solved == Some(true)))), [Some(0.0), Some(now)] if now > 0.0)
    }

    pub(super) fn outcomes(&self, side: usize) -> String {
        if self.sides[side].is_empty() {
            return "did not run".into();
        }
        self.sides[side].iter().map(|row| row.outcome).sorted().dedup().join(", ")
    }

    pub(super) fn name(&self) -> String {
        if self.task.is_empty() {
            self.method.into()
        } else {
            format!("{} on {}", self.method, self.task)
        }
    }
}

/// The cells that both sides have for the same version of a task, and a line for each other one.
pub(super) fn pair<'a>(a: &'a Side, b: &'a Side) -> (Vec<Change<'a>>, Vec<String>) {
    let has_model = a.has_model() || b.has_model();
    let (mut changes, mut left_out) = (Vec::new(), Vec::new());
    for key @ (method, task) in BTreeSet::from_iter(a.cells.keys().chain(b.cells.keys())) {
        let sides = [a, b].map(|side| side.cells.get(key).map_or(&[][..], Vec::as_slice));
        let change = Change { method, task, sides, has_model };
        match change.sides.each_ref().map(|rows| rows.is_empty()) {
            [true, _] => left_out.push(format!("{}: only in B", change.name())),
            [_, true] if !b.planned.contains(key) => {
                left_out.push(format!("{}: only in A", change.name()))
            }
            _ if a.task_hashes.get(task) != b.task_hashes.get(task) => {
                left_out.push(format!("{}: the task has changed", change.name()))
            }
            _ if change.sides.into_iter().flatten().any(|row| row.has_result) => {
                changes.push(change)
            }
            _ => left_out.push(format!("{}: skipped in both", change.name())),
        }
    }
    (changes, left_out)
}
