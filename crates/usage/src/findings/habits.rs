//! Findings about what the agent does: wasted requests, and routine work on a costly model.

use std::collections::BTreeMap;

use super::draft::{Draft, Step, leaders, short, sum};
use super::evidence::{Evidence, Spent};
use super::probes::{Probe, RequestScope};
use crate::WasteKind;
use base::text::{Named, money, plural};

/// Fewer wasted requests than this are chance, and no habit.
const HABIT: usize = 3;
/// A kind of subagent does routine work if it never edited, and this share of its calls read or searched.
const MOSTLY: f64 = 0.8;

pub(super) fn drafts(seen: &Evidence) -> Vec<Draft> {
    let failed =
        seen.waste.get(&WasteKind::Failed).into_iter().flatten().filter(|it| !is_check(it.0));
    let failed = failed.map(|(name, spent)| (name, spent, false));
    let refused = seen.refused.iter().map(|(name, spent)| (name, spent, true));
    let fruitless = failed
        .chain(refused)
        .filter(|(name, spent, _)| spent.count >= HABIT && !name.starts_with('('));
    let fruitless =
        fruitless.map(|(name, spent, is_refused)| failing(seen, name, *spent, is_refused));
    let needless = seen.waste.iter().filter_map(|(kind, sources)| needless(seen, *kind, sources));
    routine_subagents(seen).chain(needless).chain(fruitless).collect()
}

/// Whether a command is run to learn if it fails. That it does is then no fault of the agent's.
fn is_check(command: &str) -> bool {
    regex::regex!(
        r"(?-u)test|spec|check|lint|build|clippy|vet|jest|\b(tsc|mypy|ruff|make|just|mise|mix|npm run)\b"
    )
    .is_match(command)
}

/// One instruction covers all the commands and tools of such a kind.
fn needless(seen: &Evidence, kind: WasteKind, sources: &BTreeMap<String, Spent>) -> Option<Draft> {
    let (title, deed, rule) = match kind {
        WasteKind::Failed => return None,
        WasteKind::Repeated => (
            "Repeated calls",
            "fetched an identical result again",
            "Do not fetch again what is still in the conversation.",
        ),
        WasteKind::Polling => (
            "Polling",
            "waited for something to end",
            "Wait in one call with a long timeout. Do not poll.",
        ),
        WasteKind::Bookkeeping => (
            "Turns for a to-do list",
            "updated the to-do list",
            "Update the to-do list only together with other calls.",
        ),
    };
    let (Spent { count, usd }, file) = (sum(sources), seen.client.advice.actions.memory_file);
    (count >= HABIT).then(|| Draft {
        kind: kind.name(),
        title: title.into(),
        usd,
        evidence: format!("{} only {deed}, led by {}.", plural(count, "request"), leaders(sources)),
        action: Step::instruction(format!(r#"Add to {file}: "{rule}""#)),
        ..Draft::default()
    })
}

/// Each command or tool has its own cause, and so its own finding.
fn failing(seen: &Evidence, name: &str, spent: Spent, is_refused: bool) -> Draft {
    let file = seen.client.advice.actions.memory_file;
    let (kind, title, cause, action) = match is_refused {
        true => (
            "refused",
            "Refusals",
            "was not allowed",
            format!("Say in {file} what to use in place of {name}, unless you mean to allow it."),
        ),
        false => (
            "failed",
            "Failures",
            "failed",
            format!("Mend what makes {name} fail, or say in {file} how to use it."),
        ),
    };
    Draft {
        kind,
        subject: Some(name.into()),
        title: format!("{title} of {}", short(name)),
        usd: spent.usd,
        evidence: format!(
            "{} came to nothing because {name} {cause}.",
            plural(spent.count, "request")
        ),
        action: Step::instruction(action),
        ..Draft::default()
    }
}

/// A review or a plan only reads too, but its worth is in the model's judgement.
fn routine_subagents(seen: &Evidence) -> impl Iterator<Item = Draft> {
    let (cheaper, action) =
        (seen.client.advice.cheaper_model, seen.client.advice.actions.subagent_model);
    seen.probes.iter().filter_map(move |(Probe(_, scope), probed)| {
        let RequestScope::Subagent(kind) = scope else { return None };
        let work = seen.subagents.get(kind)?;
        let needs_judgement = regex::regex!(r"(?i-u)^\(|review|plan|architect|audit|secur|guardian").is_match(kind);
        let is_routine = work.edits == 0 && work.lookups as f64 >= MOSTLY * work.calls.max(1) as f64;
        let step = Step::of(action, cheaper);
        (is_routine && !needs_judgement).then(|| Draft {
            kind: "subagents",
            subject: Some(kind.clone()),
            title: format!("Costly {} subagents", short(kind)),
            usd: probed.effect.saving_usd,
            evidence: format!(
                "They cost {}, edited nothing, and read or searched in {} of {}. The saving is from {cheaper}.",
                money(work.usd),
                work.lookups,
                plural(work.calls, "call")
            ),
            action: Step { advice: step.advice.replace("{kind}", kind), ..step },
            ..Draft::default()
        })
    })
}
