//! A function for each kind of finding.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::SavingBasis::{self, Ceiling, Measured};
use super::Test;
use super::evidence::{Evidence, Spent};
use super::probes::{LARGE, LIMITS, Probe, RequestScope};
use crate::accounting::{Change, Effect};
use crate::query::ConfiguredServers;
use crate::sessions::clients::Action;
use crate::sessions::{Client, MissCause};
use base::text::{money, plural, short_count, shortened};
use base::tokens::Lifetime;

/// The mildest size to compact at is advised that saves this much of what the best one does.
const ENOUGH_OF_BEST: f64 = 2.0 / 3.0;
/// The most characters of a name in a sentence.
const LONGEST_NAME: usize = 24;

/// Each kind of finding that the evidence bears out.
pub(super) fn apply(
    client: &Client,
    seen: &Evidence,
    configured: Option<ConfiguredServers>,
) -> impl Iterator<Item = (&'static str, Draft)> + use<> {
    let drafts = [
        ("cache-misses", cache_misses(client, seen)),
        ("cache-lifetime", cache_lifetime(client, seen)),
        ("long-contexts", long_contexts(client, seen)),
        ("large-results", large_results(client, seen)),
        ("fixed-prompt", fixed_prompt(client, seen)),
        ("unused-servers", unused_servers(client, seen, configured)),
        ("thinking", thinking(client, seen)),
        ("subagents", subagents(client, seen)),
        ("model", model(client, seen)),
    ];
    drafts.into_iter().filter_map(|(kind, draft)| Some((kind, draft?)))
}

pub(super) struct Draft {
    pub title: &'static str,
    pub usd: f64,
    pub basis: SavingBasis,
    pub evidence: String,
    pub action: Step,
}

/// What to do, and how to try it first.
pub(super) struct Step {
    pub advice: String,
    pub test: Test,
}

impl Step {
    fn of(action: Action, value: impl ToString + Copy) -> Self {
        let test = action.setup.map_or(Test::None, |lines| Test::Lines(filled(lines, value)));
        Self { advice: filled(action.advice, value), test }
    }
}

/// The dollars were paid, but only a change of habit would save them, and not all of them.
fn cache_misses(client: &Client, seen: &Evidence) -> Option<Draft> {
    let (cause, most) = costliest(&seen.misses).next()?;
    let Spent { count, usd } = sum(&seen.misses);
    let action = match cause {
        MissCause::Idle => client.advice.actions.idle_misses,
        MissCause::Model | MissCause::Tools | MissCause::System => {
            client.advice.actions.changed_misses
        }
        MissCause::History | MissCause::Unknown => client.advice.actions.other_misses,
    };
    let evidence = format!(
        "{} paid again for tokens that had been cached. Misses {} cost {}.",
        plural(count, "request"),
        cause.explained(),
        money(most.usd)
    );
    let action = Step { advice: action.into(), test: Test::None };
    Some(Draft { title: "Cache misses", usd, basis: Ceiling, evidence, action })
}

fn cache_lifetime(client: &Client, seen: &Evidence) -> Option<Draft> {
    let saving = |lifetime| seen.effect(Change::Cache(lifetime), RequestScope::Main).saving_usd;
    let (lifetime, title, evidence) = if saving(Lifetime::Hour) > saving(Lifetime::FiveMinutes) {
        let evidence = "Caching for an hour would cost less than the misses that it prevents.";
        (Lifetime::Hour, "A cache that expires too soon", evidence)
    } else {
        let evidence = "Caching for an hour cost more than the misses that it prevented.";
        (Lifetime::FiveMinutes, "A cache that lasts too long", evidence)
    };
    let action = Step::of(client.advice.actions.lifetime?, lifetime);
    Some(Draft { title, usd: saving(lifetime), basis: Measured, evidence: evidence.into(), action })
}

fn long_contexts(client: &Client, seen: &Evidence) -> Option<Draft> {
    let effects = LIMITS.map(|limit| seen.effect(Change::Compact(limit), RequestScope::All));
    let best = effects.iter().map(|effect| effect.saving_usd).fold(0.0, f64::max);
    let chosen = effects.iter().position(|effect| effect.saving_usd > best * ENOUGH_OF_BEST)?;
    let (limit, long, effect) = (LIMITS[chosen], seen.long[chosen], effects[chosen]);
    let early = match client.compaction.early_by {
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
        action: Step::of(client.advice.actions.compact, limit + client.compaction.early_by),
    })
}

/// For the one limit that would save most.
fn large_results(client: &Client, seen: &Evidence) -> Option<Draft> {
    let saving = |tools| seen.effect(Change::CapOf(tools, LARGE), RequestScope::All).saving_usd;
    let limits =
        client.advice.actions.cap.iter().map(|&(tools, action)| (saving(tools), tools, action));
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
        action: Step::of(action, ""),
    })
}

fn fixed_prompt(client: &Client, seen: &Evidence) -> Option<Draft> {
    let fresh = client.advice.fresh_opening?;
    let effect = seen.effect(Change::Opening(fresh), RequestScope::Main);
    Some(Draft {
        title: "A large fixed prompt",
        usd: effect.saving_usd,
        basis: Ceiling,
        evidence: format!(
            "{} had a larger fixed prompt than a fresh installation sends (about {} tokens).",
            plural(effect.requests as usize, "request"),
            short_count(fresh)
        ),
        action: Step {
            advice: client.advice.actions.fixed_prompt.into(),
            test: Test::Instructions,
        },
    })
}

fn unused_servers(
    client: &Client,
    seen: &Evidence,
    configured: Option<ConfiguredServers>,
) -> Option<Draft> {
    let mut unused = BTreeMap::new();
    for (Probe(change, _), effect) in &seen.effects {
        if let Change::Without(server) = change
            && !seen.called_servers.contains(server)
            && effect.requests > 0
        {
            unused.insert(server.clone(), Spent { count: 1, usd: effect.saving_usd });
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
        title: "Servers that are never called",
        usd,
        basis: Measured,
        evidence: format!(
            "The definitions of {} were sent and never used: {}.",
            plural(count, "MCP server"),
            leaders(&unused)
        ),
        action: Step { advice, test: Test::Servers(unused.into_keys().collect()) },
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

fn thinking(client: &Client, seen: &Evidence) -> Option<Draft> {
    let (written, sent_back) = (seen.thinking_written, seen.thinking_sent_back);
    Some(Draft {
        title: "Thinking",
        usd: written + sent_back,
        basis: Ceiling,
        evidence: format!(
            "Thinking at more than low effort cost {} to generate and {} to resend in later \
             requests. A lower effort saves part of that.",
            money(written),
            money(sent_back)
        ),
        action: Step::of(client.advice.actions.thinking, ""),
    })
}

fn subagents(client: &Client, seen: &Evidence) -> Option<Draft> {
    let cheaper = client.advice.cheaper_model;
    let effect = seen.effect(Change::Model(cheaper.into()), RequestScope::Subagents);
    Some(Draft {
        title: "Subagents on costly models",
        usd: effect.saving_usd,
        basis: Ceiling,
        evidence: format!(
            "Subagents cost {} in {}. The saving is from doing the same work on {cheaper}{}.",
            money(seen.subagents.usd),
            plural(seen.subagents.count, "request"),
            but_for_too_long(effect)
        ),
        action: Step::of(client.advice.actions.subagent_model, cheaper),
    })
}

fn model(client: &Client, seen: &Evidence) -> Option<Draft> {
    let cheaper = client.advice.cheaper_model;
    let effect = seen.effect(Change::Model(cheaper.into()), RequestScope::Main);
    Some(Draft {
        title: "Costly models",
        usd: effect.saving_usd,
        basis: Ceiling,
        evidence: format!(
            "The most was spent on {}. The saving is from doing the same work on {cheaper}{}.",
            leaders(&seen.models),
            but_for_too_long(effect)
        ),
        action: Step::of(client.advice.actions.model, cheaper),
    })
}

fn but_for_too_long(effect: Effect) -> String {
    match effect.too_long as usize {
        0 => String::new(),
        count => format!(", except {} too long for it", plural(count, "request")),
    }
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
    const WINDOW: f64 = 1_048_576.0;
    let value = value.to_string();
    let share =
        value.parse().map_or(String::new(), |tokens: f64| format!("{:.3}", tokens / WINDOW));
    let length = if value == Lifetime::Hour.to_string() { "long" } else { "short" };
    action.replace("{share}", &share).replace("{length}", length).replace("{}", &value)
}
