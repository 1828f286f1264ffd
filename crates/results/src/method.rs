//! A method as `run.json` records it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MethodRecord {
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

impl MethodRecord {
    /// Whether a program told one version here and another there.
    pub(super) fn differs_from(&self, other: &Self) -> bool {
        let theirs = |program| other.versions.get(program).and_then(Option::as_ref);
        let mut pairs =
            self.versions.iter().filter_map(|(program, ours)| ours.as_ref().zip(theirs(program)));
        pairs.any(|(ours, theirs)| ours != theirs)
    }

    /// "lynx 2.9.0", and so on for each program.
    pub fn programs(&self) -> String {
        let named = |(program, version): (&String, &Option<String>)| {
            format!("{program} {}", version.as_deref().unwrap_or("of unknown version"))
        };
        self.versions.iter().map(named).collect::<Vec<_>>().join(", ")
    }
}
