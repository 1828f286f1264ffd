//! What `steps` stores: its settings, and a row of `steps.jsonl` for each trial.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BenchmarkKind, Row, Settings, Slot};
use base::files::Version;
use base::ledger::Misses;
use base::text::Named;
use base::tokens::Tokenizer;

/// A folder from the first release has only the first three.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct StepsSettings {
    pub trials: u32,
    pub tokenizer: Tokenizer,
    pub scenario: ScenarioRecord,
    /// `None` for the built-in scenario.
    pub scenario_file: Option<PathBuf>,
    pub allowed_only: bool,
    pub step_timeout_s: f64,
}

/// A scenario as `run.json` keeps it: without its secrets.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ScenarioRecord {
    pub name: String,
    pub hash: String,
    pub steps: Vec<String>,
    /// What is checked, in words.
    pub expect: Vec<String>,
}

impl Default for StepsSettings {
    fn default() -> Self {
        Self {
            trials: 3,
            tokenizer: Tokenizer::O200k,
            scenario: ScenarioRecord::default(),
            scenario_file: None,
            allowed_only: false,
            step_timeout_s: 60.0,
        }
    }
}

impl Settings for StepsSettings {
    const KIND: BenchmarkKind = BenchmarkKind::Steps;
    type Row = StepsTrial;

    fn trials(&self) -> u32 {
        self.trials
    }

    fn conditions(&self) -> Vec<(&'static str, String)> {
        vec![
            ("--tokenizer", self.tokenizer.name().into()),
            ("a --scenario whose hash is", self.scenario.hash.clone()),
        ]
    }

    fn check(&self) -> anyhow::Result<()> {
        super::check_seconds("step_timeout_s", self.step_timeout_s, false)
    }

    fn carry_over(&mut self, earlier: &Self) {
        self.trials = self.trials.max(earlier.trials);
    }
}

impl Row for StepsTrial {
    fn slot(&self) -> Slot<'_> {
        Slot { task: "", method: &self.method, trial: self.trial }
    }

    fn has_result(&self) -> bool {
        !matches!(self.outcome, StepsOutcome::Skipped | StepsOutcome::Invalid)
    }

    fn is_invalid(&self) -> bool {
        self.outcome == StepsOutcome::Invalid
    }

    fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    fn misses(&self) -> Misses {
        self.misses
    }

    fn files(&mut self) -> Vec<&mut String> {
        let calls = self
            .steps
            .iter_mut()
            .flat_map(|step| step.before.iter_mut().chain([&mut step.call]))
            .chain(&mut self.batch);
        calls.flat_map(|call| &mut call.linked).collect()
    }
}

/// One method's trial of a scenario.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "StepsRow")]
pub struct StepsTrial {
    pub v: Version,
    pub method: String,
    pub trial: u32,
    pub outcome: StepsOutcome,
    pub reason: Option<String>,
    pub tokenizer: Tokenizer,
    /// Under `--replay`: what was asked for, and is not in the recording.
    #[serde(default, skip_serializing_if = "Misses::is_none")]
    pub misses: Misses,
    /// The tokens that teach a model the tool: an MCP server's definitions, or a program's skill.
    #[serde(default)]
    pub definitions: Option<u64>,
    /// The sums over the steps and the batch.
    #[serde(flatten)]
    pub cost: Cost,
    /// Every step of the scenario. One that was not reached, or ran in the batch, has only nulls.
    pub steps: Vec<StepRow>,
    /// The one process that took many steps.
    pub batch: Option<StepCall>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "StepsOutcome")]
pub enum StepsOutcome {
    Correct,
    Wrong,
    /// No step failed, but the scenario expects nothing.
    Ungraded,
    /// Its tool cannot start, or it failed after going to a page that is not in the replayed recording.
    Invalid,
    Skipped,
}

impl Named for StepsOutcome {}

impl StepsTrial {
    /// In the order in which they were made.
    pub fn calls(&self) -> impl Iterator<Item = &StepCall> {
        self.batch.iter().chain(self.steps.iter().flat_map(StepRow::calls))
    }
}

impl StepRow {
    pub fn calls(&self) -> impl Iterator<Item = &StepCall> {
        self.before.iter().chain([&self.call]).filter(|call| call.cost.ms.is_some())
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct StepRow {
    /// From 1.
    pub step: usize,
    pub action: String,
    /// The calls that the tool needed first: a snapshot to find the element, or a click to open a
    /// file chooser.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<StepCall>,
    #[serde(flatten)]
    pub call: StepCall,
}

/// A process, or a call of an MCP tool. Its texts are saved without secrets, and counted with them.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "StepsCall")]
pub struct StepCall {
    /// The arguments, the commands of a batch, or the MCP tool with its arguments.
    pub command: Option<String>,
    /// For an MCP tool, the text of its reply.
    pub stdout: Option<String>,
    pub stderr: Option<String>,
    /// Null for an MCP tool, and for a process that a signal ended.
    pub exit_code: Option<i32>,
    /// Whether the tool itself reported a failure.
    pub is_error: Option<bool>,
    #[serde(flatten)]
    pub cost: Cost,
    /// Copies of the files that the output links to, relative to the results folder.
    pub linked: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    /// Of stdout and stderr.
    pub bytes: Option<u64>,
    pub tokens: Option<u64>,
    /// Of the files that the output links to.
    pub linked_bytes: Option<u64>,
    pub linked_tokens: Option<u64>,
    pub ms: Option<f64>,
}

impl Cost {
    /// Adds what was measured. A figure stays null until one of its parts is known.
    pub fn add(&mut self, part: Cost) {
        fn sum<T: std::ops::Add<Output = T>>(a: Option<T>, b: Option<T>) -> Option<T> {
            a.into_iter().chain(b).reduce(T::add)
        }
        self.bytes = sum(self.bytes, part.bytes);
        self.tokens = sum(self.tokens, part.tokens);
        self.linked_bytes = sum(self.linked_bytes, part.linked_bytes);
        self.linked_tokens = sum(self.linked_tokens, part.linked_tokens);
        self.ms = sum(self.ms, part.ms).map(|ms| (ms * 10.0).round() / 10.0);
    }
}
