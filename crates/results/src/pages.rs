//! What `pages` stores: its settings, and a row of `views.jsonl` for each view.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BenchmarkKind, Row, Settings, Slot, TaskSource, TypedUrl};
use base::files::Version;
use base::ledger::{Misses, Outcome};
use base::text::Named;
use base::tokens::{ImageFormula, Tokenizer};

/// A folder from the first release has only the first three.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct PagesSettings {
    pub repeats: u32,
    pub tokenizer: Tokenizer,
    /// Screenshots are priced by the vendors' earlier formulas.
    pub older_image_formula: bool,
    /// The pages that the command line named.
    pub urls: Vec<TypedUrl>,
    pub source: TaskSource,
    pub site_url: Option<TypedUrl>,
    pub pause_s: f64,
    pub no_outputs: bool,
}

impl Default for PagesSettings {
    fn default() -> Self {
        Self {
            repeats: 1,
            tokenizer: Tokenizer::O200k,
            older_image_formula: false,
            urls: Vec::new(),
            source: TaskSource::default(),
            site_url: None,
            pause_s: 1.0,
            no_outputs: false,
        }
    }
}

impl Settings for PagesSettings {
    const KIND: BenchmarkKind = BenchmarkKind::Pages;
    type Row = View;

    fn trials(&self) -> u32 {
        self.repeats
    }

    fn conditions(&self) -> Vec<(&'static str, String)> {
        vec![
            ("--tokenizer", self.tokenizer.name().into()),
            ("--older-image-formula", if self.older_image_formula { "on" } else { "off" }.into()),
        ]
    }

    fn check(&self) -> anyhow::Result<()> {
        super::check_seconds("pause_s", self.pause_s, true)
    }

    fn carry_over(&mut self, earlier: &Self) {
        self.repeats = self.repeats.max(earlier.repeats);
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct View {
    pub v: Version,
    pub task: String,
    pub method: String,
    /// From 1.
    pub repeat: u32,
    pub outcome: ViewOutcome,
    pub reason: Option<String>,
    /// An `error` of a tool that could not open even a blank page of ours. It is not counted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub never_started: bool,
    pub status: Option<u16>,
    /// Of the whole output, however many parts it was served in.
    pub tokens: Option<u64>,
    pub tokenizer: Option<Tokenizer>,
    /// Set for a screenshot, whose tokens are a floor: an agent would scroll and look again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_formula: Option<ImageFormula>,
    pub bytes: Option<u64>,
    pub parts: Option<usize>,
    /// The tokens of the page's source, fetched plainly.
    pub raw_tokens: Option<u64>,
    /// From 0 to 1.
    pub coverage: Option<f64>,
    pub coverage_of: Option<CoverageBasis>,
    /// For a method that shows a first view.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_end: Option<ToEnd>,
    pub ms: Option<f64>,
    pub fetch_ms: Option<f64>,
    pub process_ms: Option<f64>,
    /// On the first view of a server: starting it and its tools, which is not in `ms`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cold_ms: Option<f64>,
    /// The tool had to start again during this view, so `ms` is not a warm time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restarted: bool,
    pub wire_bytes: Option<u64>,
    /// Under `--replay`: what was asked for, and is not in the recording.
    #[serde(default, skip_serializing_if = "Misses::is_none")]
    pub misses: Misses,
    pub memory_mb: Option<f64>,
    pub definitions: Option<u64>,
    /// Always null: we call no model to view a page.
    pub model: Option<String>,
    /// The saved text, relative to the results folder.
    pub output: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ViewOutcome {
    #[default]
    Skipped,
    #[serde(untagged)]
    Viewed(Outcome),
}

/// What coverage is a share of.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CoverageBasis {
    Content,
    Expect,
    /// No gold text: menus and footers count as much as the content does.
    VisibleText,
}

/// All that it takes to read a page to its end, the first view included.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ToEnd {
    pub calls: usize,
    pub tokens: u64,
    pub coverage: Option<f64>,
}

impl Row for View {
    fn slot(&self) -> Slot<'_> {
        Slot { task: &self.task, method: &self.method, trial: self.repeat }
    }

    fn has_result(&self) -> bool {
        self.outcome != ViewOutcome::Skipped && !self.never_started
    }

    fn is_invalid(&self) -> bool {
        self.never_started
    }

    fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    fn misses(&self) -> Misses {
        self.misses
    }

    fn files(&mut self) -> Vec<&mut String> {
        Vec::from_iter(&mut self.output)
    }
}

impl View {
    pub fn is_ok(&self) -> bool {
        self.outcome == ViewOutcome::Viewed(Outcome::Ok)
    }
}

impl ViewOutcome {
    pub fn name(self) -> &'static str {
        match self {
            ViewOutcome::Skipped => "skipped",
            ViewOutcome::Viewed(outcome) => outcome.name(),
        }
    }
}
