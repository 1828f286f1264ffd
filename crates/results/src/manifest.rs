//! `run.json`: what ran, in enough detail to tell two runs apart and to redo a part of one.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use derive_more::Display;
use jiff::Timestamp;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize, Serializer};

use super::{BenchmarkKind, Folder, MethodRecord, Recording, Settings, Slot};
use base::files::Version;
use base::text::{REDACTED, redact, redact_record, with_commas};

/// The plan of a run is held in memory.
const MOST_TRIALS: usize = 10_000_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest<S> {
    pub v: Version,
    #[serde(default)]
    pub kind: BenchmarkKind,
    /// Our own version.
    pub version: String,
    pub started: Timestamp,
    /// Of the trials' order and of the practice site.
    pub seed: u64,
    pub shard: Option<Shard>,
    #[serde(default)]
    pub allow_hosts: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<Recording>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Recording>,
    /// The proxy had cookies or headers to add. Nothing of them is kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub logged_in: bool,
    /// The reader was kept from rendering pages.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_render: bool,
    #[serde(flatten)]
    pub settings: S,
    pub methods: Vec<MethodRecord>,
    /// `steps` has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<TaskRecord>,
    /// The trials that more than one of the folders merged into this one had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub duplicates: Vec<String>,
}

/// The `index`th of `of` equal shares of a run, from 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, Display)]
#[display("{index}/{of}")]
pub struct Shard {
    index: usize,
    of: usize,
}

impl Shard {
    fn is_valid(&self) -> bool {
        (1..=self.of).contains(&self.index)
    }
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(index, of)| index.parse().ok().zip(of.parse().ok()));
        let shard = numbers.map(|(index, of)| Self { index, of });
        shard.filter(Self::is_valid).ok_or("expected I/N with I from 1 to N, such as 2/4")
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TaskRecord {
    pub id: String,
    pub hash: String,
    /// The rest of the task as it was run, without its secrets.
    #[serde(flatten)]
    pub task: serde_json::Map<String, serde_json::Value>,
}

/// Where a run's tasks come from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskSource {
    /// `None` for the built-in file.
    pub file: Option<PathBuf>,
    pub suite: Option<String>,
    /// The admin's records, where they are not generated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub admin_data: Option<PathBuf>,
}

/// An address as the user typed it. It is stored without its login and its keys.
#[derive(Debug, Clone, Deserialize)]
pub struct TypedUrl(pub String);

impl Serialize for TypedUrl {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        redact(&self.0).serialize(serializer)
    }
}

impl TaskRecord {
    pub fn new(id: &str, hash: String, task: &impl Serialize) -> Result<Self> {
        let mut task: serde_json::Map<_, _> = serde_json::from_value(redact_record(task)?)?;
        task.retain(|key, _| key != "id" && key != "hash");
        Ok(Self { id: id.to_owned(), hash, task })
    }
}

impl<S: Settings> Manifest<S> {
    pub fn read(folder: &Folder) -> Result<Self> {
        // Alone first, since serde cannot name the field of a fault in what is flattened.
        folder.required_manifest::<S>()?;
        let manifest: Self = folder.required_manifest()?;
        manifest.check().with_context(|| folder.manifest_path().display().to_string())?;
        Ok(manifest)
    }

    /// Fails on a value that no command line could have given.
    pub fn check(&self) -> Result<()> {
        if let Some(shard) = self.shard {
            ensure!(
                shard.is_valid(),
                "shard: {shard} is not valid; its index must be from 1 to `of`"
            );
        }
        let trials = self.settings.trials();
        ensure!(trials > 0, "the number of trials is 0");
        let all = self.task_ids().count().saturating_mul(self.methods.len());
        ensure!(
            all.saturating_mul(trials as usize) <= MOST_TRIALS,
            "the run has more than {} trials",
            with_commas(MOST_TRIALS as u64)
        );
        self.settings.check()
    }

    pub fn task_ids(&self) -> impl Iterator<Item = &str> {
        let scenario = (S::KIND == BenchmarkKind::Steps).then_some("");
        self.tasks.iter().map(|task| task.id.as_str()).chain(scenario)
    }

    /// Every trial of the run, or of its shard. They are shuffled within each round, so that a run
    /// that ends early has tried everything equally often, and no method keeps to one machine.
    pub fn plan(&self) -> Vec<Slot<'_>> {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(self.seed);
        let round = |trial| {
            let methods = |task| {
                self.methods.iter().map(move |method| Slot { task, method: &method.name, trial })
            };
            let mut slots: Vec<Slot> = self.task_ids().flat_map(methods).collect();
            // Shards must agree, in whatever order each was given the methods.
            slots.sort_unstable();
            slots.shuffle(&mut random);
            slots
        };
        let Shard { index, of } = self.shard.unwrap_or(Shard { index: 1, of: 1 });
        (1..=self.settings.trials()).flat_map(round).skip(index - 1).step_by(of).collect()
    }

    /// Takes in a redo or another shard. Rows under different conditions must not end up in one table.
    pub fn absorb(&mut self, mut other: Self) -> Result<()> {
        let conditions = |run: &Self| {
            run.settings.conditions().into_iter().chain([
                ("--seed", run.seed.to_string()),
                ("--replay", run.replay.as_ref().map_or("off".into(), Recording::short_hash)),
                ("--cookies or --header", if run.logged_in { "on" } else { "off" }.into()),
                ("--no-render", if run.no_render { "on" } else { "off" }.into()),
            ])
        };
        for ((flag, old), (_, new)) in conditions(self).zip(conditions(&other)) {
            ensure!(old == new, "it was run with {flag} {old}, not {new}");
        }
        other.settings.carry_over(&self.settings);
        (self.settings, self.allow_hosts) = (other.settings, other.allow_hosts);
        (self.record, self.replay) = (other.record.or(self.record.take()), other.replay);
        for task in other.tasks {
            match self.tasks.iter().find(|old| old.id == task.id) {
                Some(old) => {
                    ensure!(old.hash == task.hash, "the task `{}` has changed since", task.id)
                }
                None => self.tasks.push(task),
            }
        }
        other.methods.into_iter().try_for_each(|method| self.absorb_method(method))
    }

    fn absorb_method(&mut self, new: MethodRecord) -> Result<()> {
        let Some(old) = self.methods.iter_mut().find(|old| old.name == new.name) else {
            self.methods.push(new);
            return Ok(());
        };
        // Only an agent reads a skill.
        let same_skill = old.skill_hash == new.skill_hash || S::KIND != BenchmarkKind::Run;
        ensure!(
            is_same_command(&old.invocation, &new.invocation) && same_skill,
            "{} was run with another command, skill or set-up",
            new.name
        );
        old.invocation.clone_from(&new.invocation);
        ensure!(!old.differs_from(&new), "{} has changed version since", new.name);
        // A program may have been missing on one side.
        old.versions.extend(new.versions.into_iter().filter(|(_, version)| version.is_some()));
        Ok(())
    }
}

/// An earlier release may have masked other words of the same command. So a mask matches any one
/// word, or the value of a header, which may have several.
fn is_same_command(old: &str, new: &str) -> bool {
    let fits = |masked: &str, other: &str| {
        let pattern =
            regex::escape(masked).replace(&format!(": {REDACTED}"), r": \S+( [^-\s]\S*)*");
        let pattern = format!("^{}$", pattern.replace(REDACTED, r"\S+"));
        regex::Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(other))
    };
    old == new || fits(old, new) || fits(new, old)
}
