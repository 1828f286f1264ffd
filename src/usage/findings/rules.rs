//! A function for each kind of finding.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Footing::{self, Ceiling, Measured};
use super::client::Client;
use super::evidence::{Evidence, Spent};
use super::probes::{LARGE, LIMITS, Probe, Reach};
use crate::accounting::{Change, Lifetime};
use crate::sessions::MissCause;
use crate::text::{money, plural, short_count, shortened};

/// The mildest size to compact at is advised that saves this much of what the best one does.
const ENOUGH_OF_BEST: f64 = 2.0 / 3.0;
/// The most characters of a name in a sentence.
const LONGEST_NAME: usize = 24;

type Rule = fn(&'static Client, &Evidence) -> Option<Draft>;

pub(super) const ALL: [(&str, Rule); 9] = [
    ("cache-misses", cache_misses),
    ("cache-lifetime", cache_lifetime),
    ("long-contexts", long_contexts),
    ("large-results", large_results),
    ("fixed-prompt", fixed_prompt),
    ("unused-servers", unused_servers),
    ("thinking", thinking),
    ("subagents", subagents),
    ("model", model),
];

pub(super) struct Draft {
    pub title: &'static str,
    pub usd: f64,
    pub basis: Footing,
    pub evidence: String,
    pub action: String,
}

/// The dollars were paid, but only a change of habit would save them, and not all of them.
fn cache_misses(client: &Client, seen: &Evidence) -> Option<Draft> {
    let (cause, most) = costliest(&seen.misses).next()?;
    let Spent { count, usd } = sum(&seen.misses);
    let action = match cause {
        MissCause::Idle => &client.actions.idle_misses,
        MissCause::Model | MissCause::Tools | MissCause::System => &client.actions.changed_misses,
        MissCause::History | MissCause::Unknown => &client.actions.other_misses,
    };
    let evidence = format!(
        "{} paid again for tokens that had been cached. Misses {} cost {}.",
        plural(count, "request"),
        cause.explained(),
        money(most.usd)
    );
    Some(Draft { title: "Cache misses", usd, basis: Ceiling, evidence, action: action.clone() })
}

fn cache_lifetime(client: &Client, seen: &Evidence) -> Option<Draft> {
    let saving = |lifetime| seen.effect(Change::Cache(lifetime), Reach::Main).saving_usd;
    let (lifetime, title, evidence) = if saving(Lifetime::Hour) > saving(Lifetime::FiveMinutes) {
        let evidence = "Caching for an hour would cost less than the misses that it prevents.";
        (Lifetime::Hour, "A cache that expires too soon", evidence)
    } else {
        let evidence = "Caching for an hour cost more than the misses that it prevented.";
        (Lifetime::FiveMinutes, "A cache that lasts too long", evidence)
    };
    let action = filled(client.actions.lifetime.as_ref()?, lifetime);
    Some(Draft { title, usd: saving(lifetime), basis: Measured, evidence: evidence.into(), action })
}

fn long_contexts(client: &Client, seen: &Evidence) -> Option<Draft> {
    let effects = LIMITS.map(|limit| seen.effect(Change::Compact(limit), Reach::All));
    let best = effects.iter().map(|effect| effect.saving_usd).fold(0.0, f64::max);
    let chosen = effects.iter().position(|effect| effect.saving_usd > best * ENOUGH_OF_BEST)?;
    let (limit, long, effect) = (LIMITS[chosen], seen.long[chosen], effects[chosen]);
    let early = match client.compacts_early_by {
        0 => String::new(),
        tokens => format!(
            " {} compacts {} tokens before the configured limit.",
            client.name,
            short_count(tokens)
        ),
    };
    Some(Draft {
        title: "Long contexts",
        usd: effect.saving_usd,
        basis: Ceiling,
        evidence: format!(
            "{} of over {} tokens cost {}. The saving is net of the cost of {}.{early}",
            plural(long.count, "request"),
            short_count(limit),
            money(long.usd),
            plural(effect.compactions as usize, "compaction"),
        ),
        action: filled(&client.actions.compact, limit + client.compacts_early_by),
    })
}

/// For the one limit that would save most.
fn large_results(client: &'static Client, seen: &Evidence) -> Option<Draft> {
    let saving = |tools| seen.effect(Change::CapOf(tools, LARGE), Reach::All).saving_usd;
    let limits = client.actions.cap.iter().map(|(tools, action)| (saving(tools), tools, action));
    let (usd, tools, action) = limits.max_by(|a, b| a.0.total_cmp(&b.0))?;
    let mut sources = BTreeMap::<_, Spent>::new();
    for ((_, source), spent) in seen.large.iter().filter(|it| Change::is_among(&it.0.0, tools)) {
        *sources.entry(source.clone()).or_default() += *spent;
    }
    let all = sum(&sources);
    Some(Draft {
        title: "Large results",
        usd,
        basis: Ceiling,
        evidence: format!(
            "{} of over {} tokens cost {}, led by {}. The saving is from cutting them to that size.",
            plural(all.count, "result"),
            short_count(LARGE),
            money(all.usd),
            leaders(&sources)
        ),
        action: action.clone(),
    })
}

fn fixed_prompt(client: &Client, seen: &Evidence) -> Option<Draft> {
    let effect = seen.effect(Change::Opening(client.fresh_opening), Reach::Main);
    Some(Draft {
        title: "A large fixed prompt",
        usd: effect.saving_usd,
        basis: Ceiling,
        evidence: format!(
            "{} had a larger fixed prompt than a fresh installation sends (about {} tokens).",
            plural(effect.requests as usize, "request"),
            short_count(client.fresh_opening)
        ),
        action: client.actions.fixed_prompt.clone(),
    })
}

fn unused_servers(client: &Client, seen: &Evidence) -> Option<Draft> {
    let mut unused = BTreeMap::new();
    for (Probe(change, _), effect) in &seen.effects {
        if let Change::Without(server) = change
            && !seen.called_servers.contains(server)
            && effect.requests > 0
        {
            unused.insert(server.clone(), Spent { count: 1, usd: effect.saving_usd });
        }
    }
    let (worst, _) = costliest(&unused).next()?;
    let Spent { count, usd } = sum(&unused);
    Some(Draft {
        title: "Servers that are never called",
        usd,
        basis: Measured,
        evidence: format!(
            "The definitions of {} were sent and never used: {}.",
            plural(count, "MCP server"),
            leaders(&unused)
        ),
        action: filled(&client.actions.remove_server, shlex::try_quote(worst).ok()?),
    })
}

fn thinking(client: &Client, seen: &Evidence) -> Option<Draft> {
    let (written, sent_back) = (seen.thinking_written, seen.thinking_sent_back);
    Some(Draft {
        title: "Thinking",
        usd: written + sent_back,
        basis: Ceiling,
        evidence: format!(
            "Thinking cost {} to generate and {} to resend in later requests. A lower reasoning \
             effort saves part of that.",
            money(written),
            money(sent_back)
        ),
        action: client.actions.thinking.clone(),
    })
}

fn subagents(client: &Client, seen: &Evidence) -> Option<Draft> {
    let cheaper = &client.cheaper_model;
    let effect = seen.effect(Change::Model(cheaper.clone()), Reach::Subagents);
    Some(Draft {
        title: "Subagents on costly models",
        usd: effect.saving_usd,
        basis: Ceiling,
        evidence: format!(
            "Subagents cost {} in {}. The saving is from doing the same work on {cheaper}.",
            money(seen.subagents.usd),
            plural(seen.subagents.count, "request")
        ),
        action: filled(&client.actions.subagent_model, cheaper),
    })
}

fn model(client: &Client, seen: &Evidence) -> Option<Draft> {
    let cheaper = &client.cheaper_model;
    Some(Draft {
        title: "Costly models",
        usd: seen.effect(Change::Model(cheaper.clone()), Reach::Main).saving_usd,
        basis: Ceiling,
        evidence: format!(
            "The most was spent on {}. The saving is from doing the same work on {cheaper}.",
            leaders(&seen.models)
        ),
        action: filled(&client.actions.model, cheaper),
    })
}

fn costliest<K>(all: &BTreeMap<K, Spent>) -> impl Iterator<Item = (&K, &Spent)> {
    all.iter().sorted_by(|a, b| b.1.usd.total_cmp(&a.1.usd))
}

fn sum<K>(all: &BTreeMap<K, Spent>) -> Spent {
    let mut sum = Spent::default();
    all.values().for_each(|spent| sum += *spent);
    sum
}

/// "git diff ($9.10) and sed ($4.00)".
fn leaders(all: &BTreeMap<String, Spent>) -> String {
    let named = |(name, spent): (&String, &Spent)| {
        format!("{} ({})", shortened(name, LONGEST_NAME), money(spent.usd))
    };
    costliest(all).filter(|(_, spent)| spent.usd > 0.0).take(2).map(named).join(" and ")
}

fn filled(action: &str, value: impl ToString) -> String {
    action.replace("{}", &value.to_string())
}
