//! What `compare` takes from a row of any benchmark.

use std::collections::BTreeMap;

use base::text::Named;
use base::tokens::Tokenizer;
use results::calls::{CallsSettings, MeasuredCall};
use results::pages::{PagesSettings, View};
use results::steps::{StepsOutcome, StepsSettings, StepsTrial};
use results::trials::{Grade, RunSettings, Trial};
use results::{Row, Settings};

#[derive(Default)]
pub(super) struct Sample {
    pub outcome: &'static str,
    /// Whether it says anything of its method.
    pub has_result: bool,
    /// Its tokens are not those of the reply that was asked for, so a gate cannot pass on them.
    pub is_unmeasured: bool,
    /// `None` if there was nothing to grade it by.
    pub is_solved: Option<bool>,
    pub agent: Option<String>,
    pub model: Option<String>,
    /// `None` where no model took part.
    pub billed: Option<f64>,
    pub returned: f64,
    pub tokenizer: Option<Tokenizer>,
    pub coverage: Option<f64>,
    pub definitions: Option<f64>,
}

impl Sample {
    /// It was solved, or had nothing to be graded by.
    pub(super) fn has_worked(&self) -> bool {
        self.has_result && self.is_solved != Some(false)
    }
}

pub(super) trait Comparable: Settings {
    fn sample(row: &Self::Row) -> Sample;

    /// Drops what [`Self::sample`] does not need, and what would fill the memory.
    fn trim(_: &mut Self::Row) {}

    /// The name and the version of what was put to the test beside the methods.
    fn subject(&self) -> Option<(&'static str, String)> {
        None
    }

    /// The tokenizer and the tokens of each tool's definition, where no row has them.
    fn definitions(&self) -> Option<(Tokenizer, BTreeMap<String, u64>)> {
        None
    }
}

impl Comparable for RunSettings {
    fn sample(row: &Trial) -> Sample {
        Sample {
            outcome: row.outcome.name(),
            has_result: row.has_result(),
            is_unmeasured: false,
            is_solved: (row.outcome != Grade::Ungraded).then_some(row.outcome == Grade::Correct),
            agent: Some(row.agent.clone()),
            model: row.model.clone(),
            billed: row.usage.map(|usage| usage.total() as f64),
            returned: row.returned() as f64,
            tokenizer: row.tokenizer,
            coverage: None,
            definitions: row.definitions.map(|tokens| tokens as f64),
        }
    }

    fn trim(row: &mut Trial) {
        row.timeline = None;
    }

    fn subject(&self) -> Option<(&'static str, String)> {
        let version = self.agent_version.as_deref().unwrap_or_default();
        Some(("agent", format!("{} {version}", self.agent.name())))
    }
}

impl Comparable for PagesSettings {
    fn sample(row: &View) -> Sample {
        Sample {
            outcome: row.outcome.name(),
            has_result: row.has_result(),
            is_solved: Some(row.is_ok()),
            returned: row.tokens.unwrap_or(0) as f64,
            tokenizer: row.tokenizer,
            coverage: row.coverage,
            definitions: row.definitions.map(|tokens| tokens as f64),
            ..Sample::default()
        }
    }
}

impl Comparable for StepsSettings {
    fn sample(row: &StepsTrial) -> Sample {
        Sample {
            outcome: row.outcome.name(),
            has_result: row.has_result(),
            is_solved: (row.outcome != StepsOutcome::Ungraded)
                .then_some(row.outcome == StepsOutcome::Correct),
            returned: row.cost.tokens.unwrap_or(0) as f64,
            tokenizer: Some(row.tokenizer),
            ..Sample::default()
        }
    }

    fn subject(&self) -> Option<(&'static str, String)> {
        Some(("scenario", self.scenario.hash.clone()))
    }
}

impl Comparable for CallsSettings {
    fn sample(row: &MeasuredCall) -> Sample {
        Sample {
            outcome: row.outcome.name(),
            has_result: true,
            is_unmeasured: row.has_failed(),
            is_solved: Some(row.is_ok()),
            returned: row.tokens.unwrap_or(0) as f64,
            tokenizer: Some(row.tokenizer),
            ..Sample::default()
        }
    }

    fn subject(&self) -> Option<(&'static str, String)> {
        Some(("server", self.server_version.clone()?))
    }

    fn definitions(&self) -> Option<(Tokenizer, BTreeMap<String, u64>)> {
        Some((self.tokenizer, self.definitions.clone()))
    }
}
