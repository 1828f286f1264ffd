//! A method as `run.json` records it.

use std::collections::BTreeMap;

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use crate::methods::{Need, Route, Spec};
use crate::text::fingerprint;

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

impl MethodRecord {
    pub(crate) async fn of(spec: &Spec) -> Self {
        let version = async |need: &Need| (need.name().to_owned(), need.version().await);
        let third_party =
            if let Route::Hosted(name) = &spec.route { Some(name.clone()) } else { None };
        Self {
            name: spec.name.to_owned(),
            invocation: spec.invocation.to_owned(),
            departures: spec.departures.to_owned(),
            third_party,
            own_model: spec.own_model,
            versions: join_all(spec.needs.iter().map(version)).await.into_iter().collect(),
            skill_hash: spec.skill.as_ref().map(|skill| fingerprint(skill.as_bytes())),
        }
    }

    /// Whether a program told one version here and another there.
    pub(super) fn differs_from(&self, other: &Self) -> bool {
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
