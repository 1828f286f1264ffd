//! What `run` stores: its settings, and a row of `trials.jsonl` for each attempt.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, VariantArray};

use super::{BenchmarkKind, Row, Settings, Slot, TaskSource, TypedUrl, check_seconds};
use base::expect::{Difference, Fact};
use base::files::Version;
use base::ledger::{LedgerCall, Misses, Outcome, Purpose};
use base::text::{Named, Secrets};
use base::tokens::{Tokenizer, Usage};
use usage::accounting::{CostPart, Parts, Timeline};
use usage::sessions::CallKey;

/// The tier that is shown apart and not ranked.
pub const CAPABILITY: &str = "capability";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, VariantArray, EnumMessage)]
#[serde(rename_all = "kebab-case")]
pub enum AgentKind {
    /// No model and no cost: follows each task's route through the real tools
    Scripted,
    /// Claude Code, as `claude -p`
    Claude,
    /// Codex, as `codex exec`
    Codex,
    /// A plain tool loop on the Messages API
    Anthropic,
    /// browser-use's own agent and browser; its methods are browser-use and browser-use-vision
    BrowserUse,
}

impl Named for AgentKind {}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunSettings {
    pub agent: AgentKind,
    pub agent_version: Option<String>,
    /// As asked for; rows have the model that ran.
    pub model: Option<String>,
    pub trials: u32,
    pub max_turns: u32,
    pub timeout_s: f64,
    pub source: TaskSource,
    pub site_url: Option<TypedUrl>,
    pub pause_s: Option<f64>,
    pub max_cost_usd: Option<f64>,
    /// For a scripted run's modelled cost: the tokens of context, and the model whose prices apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priced_as: Option<String>,
    /// Set if the run's methods are set-ups.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setups: Option<SetupSource>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetupSource {
    pub file: PathBuf,
    /// In the file's order. The first of them that the run has is its baseline.
    pub names: Vec<String>,
}

impl Default for RunSettings {
    fn default() -> Self {
        Self {
            agent: AgentKind::Scripted,
            agent_version: None,
            model: None,
            trials: 1,
            max_turns: 12,
            timeout_s: 600.0,
            source: TaskSource::default(),
            site_url: None,
            pause_s: None,
            max_cost_usd: None,
            context: None,
            priced_as: None,
            setups: None,
        }
    }
}

impl Settings for RunSettings {
    const KIND: BenchmarkKind = BenchmarkKind::Run;
    type Row = Trial;

    fn trials(&self) -> u32 {
        self.trials
    }

    fn conditions(&self) -> Vec<(&'static str, String)> {
        vec![
            ("--agent", self.agent.name().into()),
            ("--setups", if self.setups.is_some() { "on" } else { "off" }.into()),
            ("--model", self.model.as_deref().unwrap_or("at its default").into()),
            ("--timeout", self.timeout_s.to_string()),
            ("--max-turns", self.max_turns.to_string()),
        ]
    }

    fn is_private(&self) -> bool {
        self.setups.is_some()
    }

    fn check(&self) -> Result<()> {
        ensure!(self.max_turns > 0, "max_turns: expected a whole number from 1, found 0");
        if let Some(cap) = self.max_cost_usd {
            ensure!(cap > 0.0, "max_cost_usd: expected an amount above 0, found {cap}");
        }
        ensure!(
            self.context < Some(u32::MAX.into()),
            "context: the value is larger than any model's context window"
        );
        check_seconds("timeout_s", self.timeout_s, false)?;
        check_seconds("pause_s", self.pause_s.unwrap_or(0.0), true)
    }

    fn carry_over(&mut self, earlier: &Self) {
        self.trials = self.trials.max(earlier.trials);
        // An agent updates itself overnight; that should not strand a run, but it is recorded.
        self.agent_version = match (&earlier.agent_version, &self.agent_version) {
            (Some(old), Some(new)) if !old.contains(new) => Some(format!("{old} and {new}")),
            (old, _) => old.clone(),
        };
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    pub v: Version,
    pub task: String,
    pub task_hash: Option<String>,
    pub tier: Option<String>,
    pub method: String,
    pub agent: String,
    pub model: Option<String>,
    /// From 1.
    pub trial: u32,
    /// From 1. A redo appends the next attempt, which supersedes this one.
    #[serde(default)]
    pub attempt: u32,
    #[schemars(with = "Option<String>")]
    pub at: Option<Timestamp>,
    pub outcome: Grade,
    pub reason: Option<String>,
    /// Which limit ended a `limit` trial.
    pub limit: Option<Limit>,
    /// It was skipped because it could not have been graded, and `--resume` tries it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ungradable: bool,
    pub answer: Option<String>,
    #[serde(default)]
    pub expected: Vec<Fact>,
    /// For an admin task: where the shop's records are not as they should be.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub difference: Vec<Difference>,
    pub requests: Option<u32>,
    /// What `admin-api` sent to the API.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http_requests: Option<u32>,
    /// Under `--replay`: what was asked for, and is not in the recording.
    #[serde(default, skip_serializing_if = "Misses::is_none")]
    pub misses: Misses,
    pub ms: Option<f64>,
    /// Other trials could run at the same time, and may have slowed this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub side_by_side: bool,
    /// The agent had a shell, and its client's sandbox could not be had.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsandboxed: bool,
    pub cost_usd: Option<f64>,
    /// The cost had no earlier trial warmed the provider's cache.
    pub cold_cost_usd: Option<f64>,
    /// What the agent's own program printed, as a cross-check.
    pub reported_cost_usd: Option<f64>,
    /// For the scripted agent. A report works it out, for the context that it is asked about.
    #[serde(skip)]
    pub modelled_usd: Option<f64>,
    pub usage: Option<Usage>,
    /// The tokens of the first request's prompt: all that the condition costs before any call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_prompt: Option<u64>,
    #[serde(default)]
    pub models: BTreeMap<String, ModelBill>,
    /// A request was cut off, so the provider may have charged more than `usage`.
    #[serde(default)]
    pub incomplete: bool,
    /// The tokenizer of `definitions` and of each call's `returned`.
    pub tokenizer: Option<Tokenizer>,
    /// We lack the model's tokenizer, so those are estimates, scaled to the provider's counts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub calibrated: bool,
    /// The tokens of the method's tool definitions, which every request carries.
    pub definitions: Option<u64>,
    /// For the scripted agent: the fewest tokens that a model would be billed for these results.
    pub floor: Option<u64>,
    #[serde(default)]
    pub calls: Vec<TrialCall>,
    /// From an agent with its own browser, which makes no calls that we could meter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pages: Option<Vec<OpenedPage>>,
    /// What the tokens of `usage` were for.
    pub parts: Option<Parts>,
    /// Only the trial of a set-up has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<SetupFigures>,
    pub timeline: Option<Timeline>,
    /// The folder of raw evidence, relative to the results folder.
    pub evidence: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SetupFigures {
    /// What `cold_cost_usd` was for.
    pub costs: Vec<CostPart>,
    pub opening: Opening,
    /// The id that git gives to the task's files, before the set-up's change.
    pub files: String,
    /// Each server, skill and document that the set-up adds, and whether the agent used it.
    pub used: BTreeMap<String, bool>,
}

/// The estimated tokens of a first request. They only weigh its two parts against each other.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Opening {
    pub definitions: u64,
    pub instructions: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    Correct,
    Wrong,
    Blocked,
    Limit,
    Ungraded,
    Invalid,
    #[default]
    Skipped,
}

impl Named for Grade {}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Limit {
    Turns,
    Time,
    Spending,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct TrialCall {
    #[serde(rename = "id")]
    #[schemars(with = "String")]
    pub key: CallKey,
    pub tool: String,
    /// The page that it reached, without login or query.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// `None`, like the other fields of the ledger, for a call that never reached our server.
    pub outcome: Option<Outcome>,
    pub status: Option<u16>,
    pub purpose: Option<Purpose>,
    pub ms: Option<f64>,
    pub returned: Option<u64>,
    /// `None`, like the fields below, for a result that no billed request carried.
    pub delivered: Option<u64>,
    pub billed: Option<u64>,
    pub cost_usd: Option<f64>,
    pub cut: Option<bool>,
    /// Its tokens are an estimate, as when it arrived with other things.
    pub estimated: Option<bool>,
}

/// A page that was opened, and whether it had content.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OpenedPage {
    pub url: Option<String>,
    pub status: Option<u16>,
    pub outcome: Outcome,
    pub reason: Option<String>,
}

impl From<&LedgerCall> for OpenedPage {
    fn from(call: &LedgerCall) -> Self {
        let (url, reason) = (call.url.clone(), call.reason.clone());
        Self { url, status: call.status, outcome: call.outcome, reason }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelBill {
    pub usage: Usage,
    /// `None` for a model with no known price.
    pub cost_usd: Option<f64>,
}

impl Row for Trial {
    fn slot(&self) -> Slot<'_> {
        Slot { task: &self.task, method: &self.method, trial: self.trial }
    }

    fn task_hash(&self) -> Option<&str> {
        self.task_hash.as_deref()
    }

    fn has_result(&self) -> bool {
        self.is_graded() || self.outcome == Grade::Ungraded
    }

    fn is_finished(&self) -> bool {
        !self.is_invalid() && self.limit != Some(Limit::Spending) && !self.ungradable
    }

    fn is_invalid(&self) -> bool {
        self.outcome == Grade::Invalid
    }

    fn spoilt_by(self, reason: String) -> Option<Self> {
        let (outcome, reason) = (Grade::Invalid, Some(reason));
        self.requests.is_some().then_some(Self { outcome, reason, limit: None, ..self })
    }

    fn set_attempt(&mut self, attempt: u32) {
        self.attempt = attempt;
    }

    fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    fn misses(&self) -> Misses {
        self.misses
    }

    fn files(&mut self) -> Vec<&mut String> {
        Vec::from_iter(&mut self.evidence)
    }
}

impl Trial {
    /// Masks all that a page, a tool, a model or the task had a say in. The rest are our own words,
    /// which must stay what they are even if a secret spells one of them.
    pub fn hide(&mut self, secrets: &Secrets) -> Result<()> {
        secrets.hide_in(&mut self.expected)?;
        let pages =
            self.pages.iter_mut().flatten().flat_map(|page| [&mut page.url, &mut page.reason]);
        let turns = self.timeline.iter_mut().flat_map(|timeline| &mut timeline.turns);
        let arguments = turns.flat_map(|turn| &mut turn.calls).map(|call| &mut call.argument);
        let arguments = arguments.chain(self.calls.iter_mut().map(|call| &mut call.url));
        let texts = [&mut self.answer, &mut self.reason].into_iter().chain(pages).chain(arguments);
        texts.flatten().for_each(|text| *text = secrets.hide(text));
        self.difference.iter_mut().try_for_each(|it| secrets.hide_in(&mut it.found))
    }

    pub fn returned(&self) -> u64 {
        self.calls.iter().filter_map(|call| call.returned).sum()
    }

    /// How many calls it made, without the scripts that Codex's code mode puts around them.
    pub fn tool_calls(&self) -> usize {
        self.calls.iter().filter(|call| call.tool != "exec" || call.outcome.is_some()).count()
    }

    /// Its results never passed us, as those of a search that the provider runs.
    pub fn has_unseen_results(&self) -> bool {
        let is_unseen = |call: &TrialCall| call.outcome.is_some() && call.returned.is_none();
        self.calls.iter().any(is_unseen)
    }

    /// A figure about the calls, unless the agent's work did not pass our meter.
    pub fn metered(&self, figure: u64) -> Option<f64> {
        self.pages.is_none().then_some(figure as f64)
    }

    /// Whether the trial counts for or against its method. One that the run's spending cap cut
    /// short says nothing of the method.
    pub fn is_graded(&self) -> bool {
        matches!(self.outcome, Grade::Correct | Grade::Wrong | Grade::Blocked | Grade::Limit)
            && self.limit != Some(Limit::Spending)
    }
}

/// The file among a trial's evidence that has what a call returned. Calls are numbered from 1.
pub fn reply_file(number: usize) -> String {
    format!("call-{number}.txt")
}

/// Each result is carried by the request after it and by every later one, up to the answer.
pub fn floor(calls: &[TrialCall]) -> u64 {
    calls.iter().rev().zip(1..).map(|(call, requests)| call.returned.unwrap_or(0) * requests).sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn the_floor_is_the_sum_of_the_growing_prompts(sizes in prop::collection::vec(0..50_000u64, 0..20)) {
            let calls: Vec<_> = sizes.iter().map(|size| TrialCall { returned: Some(*size), ..TrialCall::default() }).collect();
            let prompts: u64 = (1..=sizes.len()).map(|end| sizes[..end].iter().sum::<u64>()).sum();
            prop_assert_eq!(floor(&calls), prompts);
        }
    }
}
