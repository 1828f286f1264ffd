//! Findings about what the agent does: wasted requests, and routine work on a costly model.

use std::collections::BTreeMap;

use super::draft::{Draft, Step, costliest, leaders, short, sum};
use super::evidence::{Evidence, Spent};
use super::probes::{Probe, RequestScope};
use crate::WasteKind;
use base::text::{money, plural};

/// Fewer wasted requests than this are chance, and no habit.
const HABIT: usize = 3;
/// A kind of subagent does routine work if it never edited, and this share of its calls read or searched.
const MOSTLY: f64 = 0.8;

pub(super) fn drafts(seen: &Evidence) -> Vec<Draft> {
    let of_kind = |kind| seen.waste.get(&kind).filter(|sources| sum(sources).count >= HABIT);
    let mut drafts = Vec::from_iter(routine_subagents(seen));
    drafts.extend(of_kind(WasteKind::Bookkeeping).map(|it| bookkeeping(seen, it)));
    drafts.extend(of_kind(WasteKind::Repeated).map(|it| repeats(seen, it)));
    drafts.extend(of_kind(WasteKind::Polling).map(|it| polling(seen, it)));
    drafts.extend(
        each(seen.waste.get(&WasteKind::Failed))
            .filter(|it| !is_check(it.0))
            .map(|it| failing(seen, it)),
    );
    drafts.extend(each(Some(&seen.refused)).map(|it| refused(seen, it)));
    drafts
}

/// The commands or tools that are a habit by themselves.
fn each(sources: Option<&BTreeMap<String, Spent>>) -> impl Iterator<Item = (&String, &Spent)> {
    let all = sources.into_iter().flat_map(costliest);
    all.filter(|(name, spent)| spent.count >= HABIT && !name.starts_with('('))
}

/// Whether a command is run to learn if it fails. That it does is then no fault of the agent's.
fn is_check(command: &str) -> bool {
    regex::regex!(
        r"(?-u)test|spec|check|lint|build|clippy|vet|jest|\b(tsc|mypy|ruff|make|just|mise|mix|npm run)\b"
    )
    .is_match(command)
}

fn bookkeeping(seen: &Evidence, tools: &BTreeMap<String, Spent>) -> Draft {
    let (Spent { count, usd }, file) = (sum(tools), seen.client.advice.actions.memory_file);
    Draft {
        kind: "bookkeeping",
        title: "Turns for a to-do list".into(),
        usd,
        evidence: format!(
            "{} did nothing but update it, with {}.",
            plural(count, "request"),
            leaders(tools)
        ),
        action: Step::instruction(format!(
            r#"Add to {file}: "Update the to-do list only together with other calls.""#
        )),
        ..Draft::default()
    }
}

fn repeats(seen: &Evidence, sources: &BTreeMap<String, Spent>) -> Draft {
    let (Spent { count, usd }, file) = (sum(sources), seen.client.advice.actions.memory_file);
    Draft {
        kind: "repeated",
        title: "Repeated calls".into(),
        usd,
        evidence: format!(
            "{} only fetched an identical result again, led by {}.",
            plural(count, "request"),
            leaders(sources)
        ),
        action: Step::instruction(format!(
            r#"Add to {file}: "Do not fetch again what is still in the conversation.""#
        )),
        ..Draft::default()
    }
}

fn polling(seen: &Evidence, sources: &BTreeMap<String, Spent>) -> Draft {
    let (Spent { count, usd }, file) = (sum(sources), seen.client.advice.actions.memory_file);
    Draft {
        kind: "polling",
        title: "Polling".into(),
        usd,
        evidence: format!(
            "{} only waited for something to end, led by {}.",
            plural(count, "request"),
            leaders(sources)
        ),
        action: Step::instruction(format!(
            r#"Add to {file}: "Wait in one call with a long timeout. Do not poll.""#
        )),
        ..Draft::default()
    }
}

fn failing(seen: &Evidence, (name, spent): (&String, &Spent)) -> Draft {
    let file = seen.client.advice.actions.memory_file;
    Draft {
        kind: "failed",
        subject: Some(name.clone()),
        title: format!("Failures of {}", short(name)),
        usd: spent.usd,
        evidence: format!(
            "{} came to nothing because {name} failed.",
            plural(spent.count, "request")
        ),
        action: Step::instruction(format!(
            "Mend what makes {name} fail, or say in {file} how to use it."
        )),
        ..Draft::default()
    }
}

fn refused(seen: &Evidence, (name, spent): (&String, &Spent)) -> Draft {
    let file = seen.client.advice.actions.memory_file;
    Draft {
        kind: "refused",
        subject: Some(name.clone()),
        title: format!("Refusals of {}", short(name)),
        usd: spent.usd,
        evidence: format!(
            "{} came to nothing because {name} was not allowed.",
            plural(spent.count, "request")
        ),
        action: Step::instruction(format!(
            "Say in {file} what to use in place of {name}, unless you mean to allow it."
        )),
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
