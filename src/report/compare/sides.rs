//! Two results folders of any kind, read and paired up.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Deserialize;

use crate::bench::folder::Folder;
use crate::bench::manifest::MethodRecord;
use crate::report::stats::mean;
use crate::tokens::Usage;

/// What the rows of `run`, `pages` and `steps` have in common.
#[derive(Deserialize)]
pub(super) struct Row {
    /// A scenario's rows have none.
    #[serde(default)]
    task: String,
    method: String,
    #[serde(alias = "repeat")]
    trial: u32,
    outcome: String,
    limit: Option<String>,
    model: Option<String>,
    usage: Option<Usage>,
    tokens: Option<f64>,
    pub tokenizer: Option<String>,
    pub coverage: Option<f64>,
    pub definitions: Option<f64>,
    #[serde(default)]
    calls: Vec<Returned>,
}

#[derive(Deserialize)]
struct Returned {
    returned: Option<f64>,
}

/// What their `run.json` files have in common.
#[derive(Deserialize)]
struct Head {
    version: String,
    agent: Option<String>,
    agent_version: Option<String>,
    shard: Option<serde::de::IgnoredAny>,
    #[serde(default)]
    methods: Vec<MethodRecord>,
    #[serde(default)]
    tasks: Vec<TaskHead>,
}

#[derive(Deserialize)]
struct TaskHead {
    id: String,
    hash: String,
}

pub(super) struct Side {
    head: Head,
    /// The last attempt at each trial, by method and task.
    cells: BTreeMap<(String, String), BTreeMap<u32, Row>>,
}

/// One method on one task, in A and in B.
pub(super) struct Change<'a> {
    pub method: &'a str,
    task: &'a str,
    sides: [Vec<&'a Row>; 2],
    has_model: bool,
}

impl Row {
    fn is_solved(&self) -> bool {
        matches!(self.outcome.as_str(), "correct" | "ok")
    }

    /// Whether the row says anything of its method.
    fn counts(&self) -> bool {
        !matches!(self.outcome.as_str(), "skipped" | "invalid")
            && self.limit.as_deref() != Some("spending")
    }

    /// Billed where a model took part, and else returned. One mean never mixes the two.
    fn tokens(&self, has_model: bool) -> Option<f64> {
        let returned = || self.calls.iter().filter_map(|call| call.returned).sum();
        if has_model {
            self.usage.map(|usage| usage.total() as f64)
        } else {
            Some(self.tokens.unwrap_or_else(returned))
        }
    }
}

impl Side {
    pub(super) fn read(folder: &Folder) -> Result<Self> {
        let mut cells: BTreeMap<_, BTreeMap<u32, Row>> = BTreeMap::new();
        folder.each_row(folder.required_kind()?.rows(), |row: Row| {
            let trials = cells.entry((row.method.clone(), row.task.clone())).or_default();
            if row.counts() || !trials.get(&row.trial).is_some_and(Row::counts) {
                trials.insert(row.trial, row);
            }
            Ok(())
        })?;
        Ok(Self { head: folder.required_manifest()?, cells })
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = &Row> {
        self.cells.values().flat_map(BTreeMap::values).filter(|row| row.counts())
    }

    fn planned(&self, method: &str, task: &str) -> bool {
        let Head { methods, tasks, shard, .. } = &self.head;
        shard.is_none()
            && methods.iter().any(|known| known.name == method)
            && (task.is_empty() || tasks.iter().any(|known| known.id == task))
    }

    pub(super) fn has_model(&self) -> bool {
        self.rows().any(|row| row.usage.is_some())
    }

    pub(super) fn names(&self, name: fn(&Row) -> Option<&str>) -> String {
        Vec::from_iter(BTreeSet::from_iter(self.rows().filter_map(name))).join(", ")
    }

    /// All that makes up the conditions, by name.
    pub(super) fn versions(&self) -> BTreeMap<String, String> {
        let Head { version, agent, agent_version, methods, .. } = &self.head;
        let mut versions = BTreeMap::from([
            ("agent-bench".into(), version.clone()),
            ("model".into(), self.names(|row| row.model.as_deref())),
        ]);
        versions.extend(agent.as_ref().map(|agent| {
            ("agent".into(), format!("{agent} {}", agent_version.as_deref().unwrap_or_default()))
        }));
        for method in methods {
            let skill = method.skill_hash.as_ref().map(|hash| format!("skill {hash}"));
            let parts = [Some(method.programs()), Some(method.invocation.clone()), skill];
            versions.extend(
                ["version", "invocation", "skill"]
                    .iter()
                    .zip(parts)
                    .filter_map(|(what, value)| Some((format!("{}: {what}", method.name), value?))),
            );
        }
        versions
    }
}

impl Change<'_> {
    pub(super) fn mean(&self, figure: impl Fn(&Row) -> Option<f64>) -> [Option<f64>; 2] {
        self.sides
            .each_ref()
            .map(|rows| mean(rows.iter().filter(|row| row.counts()).filter_map(|row| figure(row))))
    }

    pub(super) fn tokens(&self) -> [Option<f64>; 2] {
        self.mean(|row| row.tokens(self.has_model))
    }

    /// Always solved before and not always now, or solved at all before and never now.
    pub(super) fn is_lost(&self) -> bool {
        let is_graded = |row: &Row| row.outcome != "ungraded";
        match self.mean(|row| is_graded(row).then(|| f64::from(row.is_solved()))) {
            [_, None] if !self.sides[1].iter().all(|row| is_graded(row)) => false,
            [Some(1.0), Some(now)] => now < 1.0,
            [Some(before), now] => before > 0.0 && now.unwrap_or(0.0) == 0.0,
            _ => false,
        }
    }

    /// Never solved before, and solved now.
    pub(super) fn is_mended(&self) -> bool {
        matches!(self.mean(|row| Some(f64::from(row.is_solved()))), [Some(0.0), Some(now)] if now > 0.0)
    }

    pub(super) fn outcomes(&self, side: usize) -> String {
        if self.sides[side].is_empty() {
            return "did not run".into();
        }
        Vec::from_iter(BTreeSet::from_iter(self.sides[side].iter().map(|row| row.outcome.as_str())))
            .join(", ")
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
    let hashes = [a, b]
        .map(|side| BTreeMap::from_iter(side.head.tasks.iter().map(|task| (&task.id, &task.hash))));
    let has_model = a.has_model() || b.has_model();
    let (mut changes, mut left_out) = (Vec::new(), Vec::new());
    for key @ (method, task) in BTreeSet::from_iter(a.cells.keys().chain(b.cells.keys())) {
        let sides = [a, b].map(|side| {
            side.cells.get(key).into_iter().flat_map(BTreeMap::values).collect::<Vec<_>>()
        });
        let change = Change { method, task, sides, has_model };
        match change.sides.each_ref().map(|rows| rows.is_empty()) {
            [true, _] => left_out.push(format!("{}: only in B", change.name())),
            [_, true] if !b.planned(method, task) => {
                left_out.push(format!("{}: only in A", change.name()))
            }
            _ if hashes[0].get(task) != hashes[1].get(task) => {
                left_out.push(format!("{}: the task has changed", change.name()))
            }
            _ if change.sides.iter().flatten().any(|row| row.counts()) => changes.push(change),
            _ => {}
        }
    }
    (changes, left_out)
}
