//! The scripted agent's way through a task's `actions`. It reads a snapshot wherever a model would
//! need one to act, so its calls are a floor for that tool.

use std::time::Duration;

use anyhow::Result;
use url::Url;

use super::scripted::{DeadEnd, find_facts};
use super::task::Task;
use crate::bench::client::{MeteredClient, ServerFailed};
use crate::bench::script::{Blind, Player};
use base::expect::Fact;
use base::ledger::Misses;
use base::tokens::Tokenizer;
use results::MethodRecord;
use server::methods::Registry;
use server::methods::browser::{Action, Step};

/// Longer than our server gives a call, so that its own error is the one that is told.
const STEP_TIMEOUT: Duration = Duration::from_secs(90);

/// What a trial's ledger does not have.
#[derive(Default)]
pub(super) struct Unrecorded {
    pub definitions: Option<u64>,
    pub misses: Misses,
    /// Each call, and what the tool printed.
    pub log: String,
}

/// Gives the facts as its answer, if any are expected and the last page shows them.
pub(super) async fn take(
    client: &MeteredClient,
    start: &Url,
    steps: &[Step],
    facts: &[Fact],
    unrecorded: &mut Unrecorded,
) -> Result<Option<String>> {
    let mut player = Player::new(client, STEP_TIMEOUT).reading_the_page();
    let played = play(&mut player, start, steps, !facts.is_empty()).await;
    unrecorded.definitions = player.definitions(Tokenizer::O200k).await;
    unrecorded.misses = player.misses;
    let printed = player.calls.iter().flat_map(|call| &call.printed);
    unrecorded.log =
        printed.map(|it| format!("> {}\n{}\n\n", it.command, it.all().trim_end())).collect();
    let page = match played {
        Err(error) if !error.is::<ServerFailed>() && !error.is::<Blind>() => {
            Err(DeadEnd(format!("{error:#}")))?
        }
        played => played?,
    };
    let absent = || DeadEnd("the expected facts were not on the last page".into());
    let answer =
        page.map(|page| find_facts(facts, client.spec.format, &page, false).ok_or_else(absent));
    Ok(answer.transpose()?)
}

/// Gives a snapshot of the last page, if it `reads` that.
async fn play(
    player: &mut Player<'_>,
    start: &Url,
    steps: &[Step],
    reads: bool,
) -> Result<Option<String>> {
    // The browser stays open until the page has saved its state, and is then ended for nothing.
    let mut steps = Vec::from_iter(steps.iter().filter(|it| it.action != Action::Close).cloned());
    for step in &mut steps {
        if let Action::Open { url } = &mut step.action {
            *url = if url.starts_with('/') { start.join(url)? } else { base::address::parse(url)? }
                .into();
        }
    }
    if steps.first().is_none_or(|first| first.action.url().is_none()) {
        player.open(start).await?;
    }
    for index in 0..steps.len() {
        player.take(&steps, index).await?;
    }
    player.settle().await;
    if reads { player.snapshot().await.map(Some) } else { Ok(None) }
}

/// Corrects a run's record of its methods, which is of the tools that our server gives to an agent.
pub(crate) fn describe(methods: &mut [MethodRecord], tasks: &[Task], registry: &Registry) {
    let with_actions = tasks.iter().filter(|task| !task.steps.is_empty()).count();
    for record in methods.iter_mut().filter(|_| with_actions > 0) {
        let Some(taker) = registry.step_taker(&record.name) else { continue };
        let own =
            format!("a task's actions were taken as `{}`; {}", taker.invocation, taker.departures);
        record.departures = match with_actions == tasks.len() {
            true => own,
            false => format!("{}; but {own}", record.departures),
        };
    }
}
