//! `run.json`: what ran, in enough detail to tell two runs apart and to redo a part of one.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::folder::BenchmarkKind;
use super::row::Key;
use super::task::{Task, TaskSource};
use crate::agents::AgentKind;
use crate::files::Version;
use crate::methods::{Route, Spec};
use crate::text::{Named, fingerprint, redact};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub v: Version,
    #[serde(default)]
    pub kind: BenchmarkKind,
    /// Our own version.
    pub version: String,
    pub started: Timestamp,
    pub agent_version: Option<String>,
    #[serde(flatten)]
    pub settings: RunSettings,
    pub methods: Vec<MethodRecord>,
    pub tasks: Vec<TaskRecord>,
    /// The trials that more than one of the folders merged into this one had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub duplicates: Vec<String>,
}

/// The conditions that all of a run's trials share.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunSettings {
    pub agent: AgentKind,
    /// As asked for; rows have the model that ran.
    pub model: Option<String>,
    pub seed: u64,
    pub trials: u32,
    pub max_turns: u32,
    pub timeout_s: f64,
    pub source: TaskSource,
    pub site_url: Option<String>,
    #[serde(default)]
    pub allow_hosts: Vec<String>,
    pub pause_s: Option<f64>,
    pub max_cost_usd: Option<f64>,
    pub shard: Option<Shard>,
}

/// The `index`th of `of` equal shares of a run, from 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shard {
    index: usize,
    of: usize,
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(index, of)| index.parse().ok().zip(of.parse().ok()));
        let (index, of) = numbers
            .filter(|(index, of)| (1..=*of).contains(index))
            .ok_or("expected I/N with I from 1 to N, such as 2/4")?;
        Ok(Self { index, of })
    }
}

impl std::fmt::Display for Shard {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}/{}", self.index, self.of)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct MethodRecord {
    pub name: String,
    pub invocation: String,
    pub departures: String,
    /// Who is sent the URLs, if anyone is.
    pub third_party: Option<String>,
    /// The tool calls a model of its own, whose spend is in none of our figures.
    #[serde(default)]
    pub own_model: bool,
    /// Each program's version, or null where it is missing or tells none.
    pub versions: BTreeMap<String, Option<String>>,
    pub skill_hash: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TaskRecord {
    pub id: String,
    pub hash: String,
    /// The rest of the task as it was run, with secrets taken out of its URLs.
    #[serde(flatten)]
    pub task: serde_json::Map<String, serde_json::Value>,
}

impl MethodRecord {
    pub(crate) async fn of_all(specs: &[&Spec]) -> Vec<Self> {
        futures::future::join_all(specs.iter().map(|spec| Self::of(spec))).await
    }

    pub(crate) async fn of(spec: &Spec) -> Self {
        let versions = spec
            .needs
            .iter()
            .map(async |program| (program.name().to_owned(), program.version().await));
        Self {
            name: spec.name.to_owned(),
            invocation: spec.invocation.to_owned(),
            departures: spec.departures.to_owned(),
            third_party: if let Route::Hosted(party) = &spec.route {
                Some(party.to_owned())
            } else {
                None
            },
            own_model: spec.own_model,
            versions: futures::future::join_all(versions).await.into_iter().collect(),
            skill_hash: spec.skill.as_ref().map(|skill| fingerprint(skill.as_bytes())),
        }
    }

    /// Whether a program told one version here and another there.
    fn differs_from(&self, other: &Self) -> bool {
        let theirs = |program| other.versions.get(program).and_then(Option::as_ref);
        let mut pairs =
            self.versions.iter().filter_map(|(program, ours)| ours.as_ref().zip(theirs(program)));
        pairs.any(|(ours, theirs)| ours != theirs)
    }

    /// "lynx 2.9.0", and so on for each program.
    pub(crate) fn programs(&self) -> String {
        let named = |(program, version): (&String, &Option<String>)| {
            format!("{program} {}", version.as_deref().unwrap_or("of unknown version"))
        };
        self.versions.iter().map(named).collect::<Vec<_>>().join(", ")
    }
}

impl TaskRecord {
    pub(crate) fn of(task: &Task) -> Result<Self> {
        let mut fields: serde_json::Map<_, _> =
            serde_json::from_str(&redact(&serde_json::to_string(task)?))?;
        fields.retain(|key, _| key != "id" && key != "hash");
        Ok(Self { id: task.id.clone(), hash: task.fingerprint(), task: fields })
    }
}

impl Manifest {
    pub(crate) async fn new(
        settings: RunSettings,
        agent_version: Option<String>,
        tasks: &[Task],
        methods: &[&Spec],
    ) -> Result<Self> {
        Ok(Self {
            v: Version,
            kind: BenchmarkKind::Run,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            started: Timestamp::now(),
            agent_version,
            settings: RunSettings {
                site_url: settings.site_url.as_deref().map(redact),
                ..settings
            },
            methods: MethodRecord::of_all(methods).await,
            tasks: tasks.iter().map(TaskRecord::of).collect::<Result<_>>()?,
            duplicates: Vec::new(),
        })
    }

    /// Every trial of the run, or of its shard. They are shuffled within each round, so that a run
    /// that ends early has tried everything equally often, and no method keeps to one machine.
    pub(crate) fn plan(&self) -> Vec<Key<'_>> {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(self.settings.seed);
        let round = |trial| {
            let methods =
                |task| self.methods.iter().map(move |method| (task, method.name.as_str(), trial));
            let mut keys: Vec<Key> =
                self.tasks.iter().map(|task| task.id.as_str()).flat_map(methods).collect();
            // Shards must agree, in whatever order each was given the methods.
            keys.sort_unstable();
            keys.shuffle(&mut random);
            keys
        };
        let Shard { index, of } = self.settings.shard.unwrap_or(Shard { index: 1, of: 1 });
        (1..=self.settings.trials).flat_map(round).skip(index - 1).step_by(of).collect()
    }

    /// Takes in a redo or another shard. Rows under different conditions must not end up in one table.
    pub(crate) fn absorb(&mut self, redo: Manifest) -> Result<()> {
        let (old, new) = (&self.settings, &redo.settings);
        let model = |settings: &RunSettings| {
            settings.model.clone().unwrap_or_else(|| "at its default".into())
        };
        for (flag, old, new) in [
            ("--agent", old.agent.name().to_owned(), new.agent.name().to_owned()),
            ("--model", model(old), model(new)),
            ("--seed", old.seed.to_string(), new.seed.to_string()),
            ("--timeout", old.timeout_s.to_string(), new.timeout_s.to_string()),
            ("--max-turns", old.max_turns.to_string(), new.max_turns.to_string()),
        ] {
            ensure!(
                old == new,
                "it was run with {flag} {old}, not {new}; match that, or choose another --out"
            );
        }
        self.settings = RunSettings { trials: old.trials.max(new.trials), ..redo.settings };
        // An agent updates itself overnight; that should not strand a run, but it is recorded.
        if let Some((old, new)) = self
            .agent_version
            .as_mut()
            .zip(redo.agent_version)
            .filter(|(old, new)| !old.contains(new))
        {
            *old += &format!(" and {new}");
        }
        for task in redo.tasks {
            match self.tasks.iter().find(|old| old.id == task.id) {
                Some(old) => ensure!(
                    old.hash == task.hash,
                    "the task `{}` has changed since; choose another --out",
                    task.id
                ),
                None => self.tasks.push(task),
            }
        }
        for method in redo.methods {
            match self.methods.iter_mut().find(|old| old.name == method.name) {
                Some(old)
                    if old.invocation != method.invocation
                        || old.skill_hash != method.skill_hash =>
                {
                    anyhow::bail!(
                        "{} had another command or skill; choose another --out",
                        method.name
                    )
                }
                Some(old) if old.differs_from(&method) => {
                    anyhow::bail!("{} has changed version since; choose another --out", method.name)
                }
                // A program may have been missing on one side.
                Some(old) => {
                    old.versions.extend(method.versions.into_iter().filter(|(_, v)| v.is_some()))
                }
                None => self.methods.push(method),
            }
        }
        Ok(())
    }
}
