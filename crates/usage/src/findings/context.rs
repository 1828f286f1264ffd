//! Findings about long prompts and the cache.

use std::collections::BTreeMap;

use super::SavingBasis::Measured;
use super::draft::{Draft, Step, leaders, short, sum};
use super::evidence::{Evidence, Probed, Spent};
use super::probes::{BEFORE_PAUSES, LARGE, LIMITS, RequestScope};
use crate::accounting::Change;
use crate::sessions::MissCause;
use base::text::{Named, money, plural, short_count};
use base::tokens::Lifetime;

/// A size to compact at is enough if, at worst, it saves this much of what the best one does.
const ENOUGH_OF_BEST: f64 = 2.0 / 3.0;

pub(super) fn drafts(seen: &Evidence) -> Vec<Draft> {
    let single = [pauses(seen), cache_lifetime(seen), long_contexts(seen)];
    single.into_iter().flatten().chain(broken_caches(seen)).chain(large_results(seen)).collect()
}

/// A session, for the user to recognise their own habit by.
fn where_most(probed: &Probed) -> String {
    format!("“{}” would save most.", short(&probed.best_session.1))
}

/// Only a long conversation is worth a summary, so this saves less than all such misses cost.
fn pauses(seen: &Evidence) -> Option<Draft> {
    let probed = seen.probed(Change::CompactBeforePauses(BEFORE_PAUSES), RequestScope::Main)?;
    let Spent { count, usd } = seen.long_pauses;
    Some(Draft {
        kind: "cache-misses",
        subject: Some(MissCause::Idle.name().into()),
        title: "Cache misses after breaks".into(),
        usd: probed.effect.saving_usd,
        least_usd: Some(probed.effect.least_usd),
        evidence: format!(
            "After {}, a context of over {} tokens had left the cache, which cost {}. {}",
            plural(count, "break"),
            short_count(BEFORE_PAUSES),
            money(usd),
            where_most(probed)
        ),
        action: Step::habit(seen.client.advice.actions.idle_misses),
        ..Draft::default()
    })
}

/// One for each cause that is the user's doing.
fn broken_caches(seen: &Evidence) -> impl Iterator<Item = Draft> {
    let actions = &seen.client.advice.actions;
    seen.misses.iter().filter_map(|(cause, sessions)| {
        let (title, action) = match cause {
            MissCause::Model => ("Changes of model", actions.model_misses),
            MissCause::Tools => ("Changes of tools", actions.tool_misses),
            MissCause::Settings => (
                "Changes of effort or mode",
                "Choose the effort and the mode at the start of a session.",
            ),
            _ => return None,
        };
        let Spent { count, usd } = sum(sessions);
        Some(Draft {
            kind: "cache-misses",
            subject: Some(cause.name().into()),
            title: title.into(),
            usd,
            evidence: format!(
                "{} missed a warm cache {}, in {}.",
                plural(count, "request"),
                cause.explained(),
                leaders(sessions)
            ),
            action: Step::habit(action),
            ..Draft::default()
        })
    })
}

fn cache_lifetime(seen: &Evidence) -> Option<Draft> {
    let probed =
        |lifetime| Some((lifetime, seen.probed(Change::Cache(lifetime), RequestScope::Main)?));
    let both = [Lifetime::Hour, Lifetime::FiveMinutes].into_iter().filter_map(probed);
    let (lifetime, probed) =
        both.max_by(|a, b| a.1.effect.saving_usd.total_cmp(&b.1.effect.saving_usd))?;
    let (title, verdict) = match lifetime {
        Lifetime::Hour => {
            ("A cache that expires too soon", "would cost less than the misses that it prevents")
        }
        _ => ("A cache that lasts too long", "cost more than the misses that it prevented"),
    };
    Some(Draft {
        kind: "cache-lifetime",
        title: title.into(),
        usd: probed.effect.saving_usd,
        basis: Measured,
        evidence: format!(
            "Outside subagents, caching for an hour {verdict}, most of all in “{}”.",
            short(&probed.best_session.1)
        ),
        action: Step::of(seen.client.advice.actions.lifetime?, lifetime),
        ..Draft::default()
    })
}

/// Each compaction may cost the work something, so this is at the mildest size that is enough.
fn long_contexts(seen: &Evidence) -> Option<Draft> {
    let probed = |(limit, long)| {
        Some((limit, long, seen.probed(Change::Compact(limit), RequestScope::All)?))
    };
    let all = LIMITS
        .into_iter()
        .zip(seen.long)
        .filter_map(probed)
        .filter(|it| it.2.effect.saving_usd > 0.0);
    let best = all.clone().map(|it| it.2.effect.least_usd).reduce(f64::max)?;
    let is_enough = |least: f64| least >= best.min(best * ENOUGH_OF_BEST);
    let (limit, long, probed) = all.into_iter().find(|it| is_enough(it.2.effect.least_usd))?;
    let early = match seen.client.compaction.early_by {
        0 => String::new(),
        tokens => format!(" Compaction starts {} below the setting.", short_count(tokens)),
    };
    Some(Draft {
        kind: "long-contexts",
        title: "Long contexts".into(),
        usd: probed.effect.saving_usd,
        least_usd: Some(probed.effect.least_usd),
        evidence: format!(
            "{} of over {} tokens cost {}. {}{early}",
            plural(long.count, "request"),
            short_count(limit),
            money(long.usd),
            where_most(probed),
        ),
        action: Step::of(
            seen.client.advice.actions.compact,
            limit + seen.client.compaction.early_by,
        ),
        ..Draft::default()
    })
}

/// One for each of the client's limits.
fn large_results(seen: &Evidence) -> impl Iterator<Item = Draft> {
    seen.client.advice.actions.cap.iter().filter_map(|&(tools, action)| {
        let effect = seen.probed(Change::CapOf(tools, LARGE), RequestScope::All)?.effect;
        let mut sources = BTreeMap::<_, Spent>::new();
        for ((_, source), spent) in seen.large.iter().filter(|it| Change::is_among(&it.0.0, tools))
        {
            *sources.entry(source.clone()).or_default() += *spent;
        }
        let (all, which) = (sum(&sources), tools.replace("mcp__*", "MCP").replace('*', "tool"));
        Some(Draft {
            kind: "large-results",
            title: format!("Large {which} results"),
            subject: Some(which),
            usd: effect.saving_usd,
            least_usd: Some(effect.least_usd),
            evidence: format!(
                "{} of over {} tokens cost {}, led by {}. If the agent pages through what is cut, it is a loss.",
                plural(all.count, "result"),
                short_count(LARGE),
                money(all.usd),
                leaders(&sources)
            ),
            action: Step::of(action, ""),
            ..Draft::default()
        })
    })
}
