//! Findings about what a client adds to prompts by itself: hooks, memory files, lists and definitions.

use std::collections::BTreeMap;

use super::SavingBasis::Measured;
use super::Test;
use super::draft::{Draft, Step, costliest, file_name, filled, leaders, short, sum};
use super::evidence::{Evidence, Spent};
use super::probes::{Probe, RequestScope};
use crate::accounting::Change;
use crate::query::ConfiguredServers;
use crate::sessions::{Client, Origin};
use base::text::{money, plural, short_count};

pub(super) fn drafts(seen: &Evidence, configured: Option<ConfiguredServers>) -> Vec<Draft> {
    texts(seen).chain(fixed_prompt(seen)).chain(unused_servers(seen, configured)).collect()
}

/// One for each hook, each memory file, and the list of skills.
fn texts(seen: &Evidence) -> impl Iterator<Item = Draft> {
    let actions = &seen.client.advice.actions;
    seen.probes.iter().filter_map(|(Probe(change, _), probed)| {
        let Change::Trim(origin, most) = change else { return None };
        let (Spent { count, usd }, tokens) = *seen.added.get(origin)?;
        let times = if count == 1 { "once".into() } else { plural(count, "time") };
        let (name, cost) = (origin.name(), money(usd));
        let (size, most) = (short_count(tokens / count.max(1) as u64), short_count(*most));
        let (kind, title, evidence, action) = match origin {
            Origin::Hook { event, .. } => (
                "hook",
                format!("A {} hook", short(event)),
                format!("{name} added about {size} tokens {times}, and later requests sent them again."),
                Step::of(actions.hook, &name),
            ),
            Origin::Memory(path) => (
                "memory",
                format!("A large {}", short(file_name(path))),
                format!("It has about {size} tokens, was loaded {times}, and cost {cost}."),
                Step::instruction(format!("Cut {path} to {most} tokens, and move the rest into skills.")),
            ),
            Origin::Skills => (
                "skill-list",
                "A long list of skills".into(),
                format!("It has about {size} tokens, was loaded {times}, and cost {cost}. The saving is from cutting it to {most}."),
                Step::habit(actions.skill_list),
            ),
        };
        let (subject, usd) = (Some(name), probed.effect.saving_usd);
        Some(Draft { kind, subject, title, usd, evidence, action, ..Draft::default() })
    })
}

/// For the one project that would save most, since each has its own instructions and servers.
fn fixed_prompt(seen: &Evidence) -> Option<Draft> {
    let fresh = seen.client.advice.fresh_opening?;
    let probed = seen.probed(Change::Opening(fresh), RequestScope::Main)?;
    let (project, saved) = costliest(&probed.projects).next()?;
    Some(Draft {
        kind: "fixed-prompt",
        subject: Some(project.clone()),
        title: "A large fixed prompt".into(),
        usd: saved.usd,
        // The files do not say how much of it is the user's, and an older client's own was larger.
        least_usd: Some(0.0),
        evidence: format!(
            "In {}, {} began with up to {} tokens of system prompt and tools. A new installation sends about {}.",
            short(file_name(project)),
            plural(saved.count, "session"),
            short_count(*seen.openings.get(project)?),
            short_count(fresh)
        ),
        action: Step::instruction(seen.client.advice.actions.fixed_prompt.into()),
        ..Draft::default()
    })
}

fn unused_servers(seen: &Evidence, configured: Option<ConfiguredServers>) -> Option<Draft> {
    let (client, mut unused) = (*seen.client, BTreeMap::new());
    for (Probe(change, _), probed) in &seen.probes {
        if let Change::Without(server) = change
            && !seen.called_servers.contains(server)
        {
            unused.insert(server.clone(), Spent { count: 1, usd: probed.effect.saving_usd });
        }
    }
    let configured = configured.filter(|_| !unused.is_empty()).and_then(|read| read(client));
    let configured = configured.as_deref();
    // The saving is that of them all, so each has its step.
    let steps = costliest(&unused).filter_map(|(server, _)| removal(client, server, configured));
    let advice =
        steps.reduce(|all, step| format!("{all} ; {}", step.trim_start_matches("Run: ")))?;
    let Spent { count, usd } = sum(&unused);
    Some(Draft {
        kind: "unused-servers",
        title: "Servers that are never called".into(),
        usd,
        basis: Measured,
        evidence: format!(
            "The definitions of {} were sent and never used: {}.",
            plural(count, "MCP server"),
            leaders(&unused)
        ),
        action: Step { advice, test: Test::Servers(unused.into_keys().collect()) },
        ..Draft::default()
    })
}

/// How to be rid of a server. A session has only the name in its tools' names, where a client has
/// put `_` for the characters that it does not allow.
fn removal(client: &Client, server: &str, configured: Option<&[String]>) -> Option<String> {
    let actions = &client.advice.actions;
    let names = configured.into_iter().flatten().filter(|it| Change::is_same_server(it, server));
    let known = names.min_by_key(|name| *name != server);
    let brought = actions
        .disable_server
        .iter()
        .find_map(|(start, action)| Some(filled(action, server.strip_prefix(start)?)));
    let is_doubtful = configured.is_some() || server.contains('_');
    match (known, brought, &actions.find_server) {
        (None, Some(action), _) => Some(action),
        (None, None, Some(action)) if is_doubtful => Some(filled(action, server)),
        _ => Some(filled(
            actions.remove_server,
            shlex::try_quote(known.map_or(server, |it| it)).ok()?,
        )),
    }
}
