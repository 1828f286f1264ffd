//! What a benchmark leaves behind: a folder with a manifest and a row for each attempt.
//!
//! The benchmarks differ only in their [`Settings`] and their [`Row`]. Which trials a
//! run has, which attempt counts and how shards are merged is the same for all.

pub mod calls;
mod folder;
mod grid;
mod manifest;
mod merge;
mod method;
pub mod pages;
mod recording;
pub mod steps;
pub mod trials;

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;

use base::ledger::Misses;

pub use folder::{BenchmarkKind, Claim, Folder, file_name};
pub use grid::{Cells, Grid};
pub use manifest::{Manifest, Shard, TaskRecord, TaskSource, TypedUrl};
pub use merge::merge;
pub use method::MethodRecord;
pub use recording::Recording;

/// About three years. A longer wait would overflow the clock's arithmetic.
pub const LONGEST_SECONDS: f64 = 1e8;

/// The part of `run.json` that is one benchmark's own.
pub trait Settings: Clone + Serialize + DeserializeOwned {
    const KIND: BenchmarkKind;
    type Row: Row;

    /// How often each method takes each task.
    fn trials(&self) -> u32;

    /// The flags that must have the same value for two runs' rows to share a table.
    fn conditions(&self) -> Vec<(&'static str, String)>;

    /// Whether its evidence is for the user's eyes only.
    fn is_private(&self) -> bool {
        false
    }

    /// Fails on a value that the command line would have refused.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Keeps what still holds of the run that this one adds to.
    fn carry_over(&mut self, earlier: &Self);
}

/// One attempt at a trial.
pub trait Row: Serialize + DeserializeOwned {
    fn slot(&self) -> Slot<'_>;

    /// Two versions of a task are two tasks.
    fn task_hash(&self) -> Option<&str> {
        None
    }

    /// Whether the attempt says anything of its method, if only what it cost.
    fn has_result(&self) -> bool;

    /// Whether it was tried, and something other than its method's output made it come to nothing.
    fn is_invalid(&self) -> bool {
        false
    }

    fn reason(&self) -> Option<&str>;

    /// False for an attempt that `--resume` makes again.
    fn is_finished(&self) -> bool {
        true
    }

    /// What is kept of an attempt during which agent-bench itself failed: nothing, if it was free.
    fn spoilt_by(self, _reason: String) -> Option<Self> {
        None
    }

    /// What the attempt asked for in a replay, and did not get.
    fn misses(&self) -> Misses;

    /// Tells the row which attempt at its trial it is, from 1, if it records that.
    fn set_attempt(&mut self, _: u32) {}

    /// The files and folders that it names, relative to the results folder.
    fn files(&mut self) -> Vec<&mut String>;
}

/// One trial of a run: what all the attempts at it have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot<'a> {
    /// Empty in `steps`, whose one task is its scenario.
    pub task: &'a str,
    pub method: &'a str,
    /// From 1.
    pub trial: u32,
}

impl std::fmt::Display for Slot<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if !self.task.is_empty() {
            write!(f, "{} with ", self.task)?;
        }
        write!(f, "{}, trial {}", self.method, self.trial)
    }
}

/// A folder, read.
pub struct Results<S: Settings> {
    pub manifest: Manifest<S>,
    /// Every attempt, in the order in which they ended.
    pub rows: Vec<S::Row>,
}

impl<S: Settings> Results<S> {
    pub fn read(folder: &Folder) -> Result<Self> {
        Self::read_trimmed(folder, |_| {})
    }

    /// As [`Self::read`], but `trim` may drop from each row what would only fill the memory.
    pub fn read_trimmed(folder: &Folder, mut trim: impl FnMut(&mut S::Row)) -> Result<Self> {
        let (manifest, mut rows) = (Manifest::read(folder)?, Vec::new());
        folder.each_row(S::KIND, |mut row| {
            trim(&mut row);
            rows.push(row);
            Ok(())
        })?;
        Ok(Self { manifest, rows })
    }

    /// The attempt that counts for each trial, in order of task, method and trial. It is the last
    /// one, except that a redo which came to nothing does not erase a result.
    pub fn counted(&self) -> Vec<&S::Row> {
        let mut counted = BTreeMap::new();
        for row in &self.rows {
            let kept = counted.entry((row.slot(), row.task_hash())).or_insert(row);
            if row.has_result() || !kept.has_result() {
                *kept = row;
            }
        }
        counted.into_values().collect()
    }

    /// Fails if the run measured nothing, or a method that was tried measured nothing.
    pub fn ensure_measured(&self) -> Result<()> {
        let counted = self.counted();
        let by_method = counted.iter().copied().into_group_map_by(|row| row.slot().method);
        for (method, rows) in by_method.iter().sorted_by_key(|(method, _)| **method) {
            let invalid = rows.iter().find(|row| row.is_invalid());
            if let Some(row) = invalid.filter(|_| !rows.iter().any(|row| row.has_result())) {
                bail!("nothing was measured for {method}: {}", row.reason().unwrap_or("invalid"));
            }
        }
        // A shard may have drawn only trials that are skipped, and `calls` may have no call.
        let may_be_empty =
            self.manifest.shard.is_some() || self.manifest.task_ids().next().is_none();
        let why = counted.iter().find_map(|row| row.reason()).unwrap_or("the run has no rows");
        ensure!(
            may_be_empty || counted.iter().any(|row| row.has_result()),
            "nothing was measured: {why}"
        );
        Ok(())
    }

    /// The planned trials that have no row.
    pub fn gaps(&self) -> Vec<Slot<'_>> {
        let attempted: HashSet<Slot> = self.rows.iter().map(Row::slot).collect();
        self.manifest.plan().into_iter().filter(|slot| !attempted.contains(slot)).collect()
    }
}

/// Fails unless a stored number of seconds is one that the command line takes.
fn check_seconds(field: &str, seconds: f64, may_be_zero: bool) -> Result<()> {
    let is_valid = (0.0..=LONGEST_SECONDS).contains(&seconds) && (may_be_zero || seconds > 0.0);
    ensure!(is_valid, "{field}: {seconds} is not a valid number of seconds");
    Ok(())
}
