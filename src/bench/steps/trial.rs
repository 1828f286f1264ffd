//! One trial: a new site, server and browser, the steps, and the verdict.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::sleep;

use super::Steps;
use super::check::{Expect, PageState};
use crate::bench::Runner;
use crate::bench::client::{MeteredClient, ServerFailed};
use crate::bench::practice::ServedSite;
use crate::bench::script::{PlayedCall, Player};
use base::files::Version;
use base::ledger::Misses;
use net::{AllowedHost, Policy};
use results::LONGEST_SECONDS;
use results::steps::{Cost, StepCall, StepRow, StepsOutcome, StepsTrial};
use server::methods::browser::{Action, Printed, Step};
use server::methods::{Spec, Work};
use site::Site;
use site::forms::Forms;

/// How long the page and the site may take to reach the expected state after the last step.
const SETTLING: Duration = Duration::from_secs(2);
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

/// The linked files, by their names in the results folder.
type Files = Vec<(String, String)>;

/// Fails only for an error of our own; a tool's is in the row.
pub(super) async fn run(
    run: &Steps<'_>,
    method: &Spec,
    number: u32,
    runner: &Runner<'_>,
) -> Result<StepsTrial> {
    let mut row = skipped_row(run, method, number);
    if let Err(missing) = method.installed() {
        row.reason = Some(missing.to_string());
        return Ok(row);
    }
    let forms = Forms::default();
    let router = forms.router().fallback_service(Site::new(run.seed).router());
    let site = ServedSite::serve(router, 0).await?;
    let (mut steps, mut hosts) = (run.scenario.steps.clone(), Vec::new());
    for step in &mut steps {
        if let Action::Open { url } = &mut step.action {
            let located = site.locate(url)?;
            hosts.extend(AllowedHost::of(&located));
            *url = located.into();
        }
    }
    let policy =
        runner.policy(hosts, run.settings.allowed_only || run.scenario.is_on_practice_site());
    let policy = Policy { own_sites: Vec::from_iter(site.own_host()), ..policy };
    // We keep the time ourselves, since a batch gets that of all its steps. Memory has no limit.
    let deadline = run.settings.step_timeout_s * (steps.len() + 1) as f64;
    let server = runner
        .server(method, &policy, run.settings.tokenizer)?
        .args(["--call-timeout", &deadline.min(LONGEST_SECONDS).to_string()])
        .args(["--max-memory", &u64::MAX.to_string()]);
    let client = MeteredClient::start(method, &server).await?;
    let mut player = Player::new(&client, Duration::from_secs_f64(run.settings.step_timeout_s));
    let verdict = play(&mut player, &steps, method, &run.scenario.expect, &forms).await;
    // Only now, or the first step would not have to start the tool.
    row.definitions = player.definitions(run.settings.tokenizer).await;
    let Player { calls, misses, miss, .. } = player;
    client.shut_down().await;
    row.misses = misses;
    let files = fill_in(&mut row, calls, run);
    let miss = miss.as_deref().or(row.misses.excuse());
    (row.outcome, row.reason) = match verdict {
        Err(error) if error.is::<ServerFailed>() => return Err(error),
        Err(_) if miss.is_some() => {
            (StepsOutcome::Invalid, miss.map(|miss| run.scenario.secrets.hide(miss)))
        }
        Err(_) if let Err(failure) = method.starts().await => {
            (StepsOutcome::Invalid, Some(format!("{} cannot start: {failure}", method.name)))
        }
        Err(fault) => {
            // Cut only after hiding: half a secret would not be recognised.
            let reason = run.scenario.secrets.hide(&format!("{fault:#}"));
            (StepsOutcome::Wrong, Some(format!("{reason:.600}")))
        }
        Ok(()) if run.scenario.expect.describe().is_empty() => {
            (StepsOutcome::Ungraded, Some("the scenario has no `expect`".to_owned()))
        }
        Ok(()) => (StepsOutcome::Correct, None),
    };
    for (name, content) in files {
        std::fs::create_dir_all(runner.folder.path().join(&name).with_file_name(""))?;
        runner.folder.save(&name, content)?;
    }
    Ok(row)
}

fn skipped_row(run: &Steps, method: &Spec, trial: u32) -> StepsTrial {
    let steps = run.scenario.steps.iter().zip(1..).map(|(step, number)| StepRow {
        step: number,
        action: step.action.verb().to_owned(),
        before: Vec::new(),
        call: StepCall::default(),
    });
    StepsTrial {
        v: Version,
        method: method.name.to_owned(),
        trial,
        outcome: StepsOutcome::Skipped,
        reason: None,
        tokenizer: run.settings.tokenizer,
        misses: Misses::default(),
        definitions: None,
        cost: Cost::default(),
        steps: steps.collect(),
        batch: None,
    }
}

/// Stops at the first fault, which is the reason why the trial is wrong.
async fn play(
    player: &mut Player<'_>,
    steps: &[Step],
    method: &Spec,
    expect: &Expect,
    forms: &Forms,
) -> Result<()> {
    // The page can only be looked at before it is closed.
    let closes_later = expect.needs_page() && steps[steps.len() - 1].action == Action::Close;
    let before = steps.len() - usize::from(closes_later);
    if method.work == Work::Batch {
        player.take_as_batch(&steps[..before]).await?;
    } else {
        for index in 0..before {
            player.take(steps, index).await?;
        }
    }
    judge(player, expect, forms).await?;
    if closes_later { player.take(steps, before).await } else { Ok(()) }
}

async fn judge(player: &mut Player<'_>, expect: &Expect, forms: &Forms) -> Result<()> {
    let started = Instant::now();
    loop {
        let is_last = started.elapsed() > SETTLING;
        let page = if expect.needs_page() {
            let json = player.value(&PageState::script(&expect.selectors())).await;
            json.and_then(|json| Ok(serde_json::from_str(&json)?))
        } else {
            Ok(PageState::default())
        };
        let verdict = page.and_then(|page| expect.judge(&page, &forms.recorded()));
        if verdict.is_ok() || is_last {
            return verdict;
        }
        sleep(BETWEEN_LOOKS).await;
    }
}

/// Puts each call with its step. A step's last call is its own, and any others led up to it.
fn fill_in(row: &mut StepsTrial, calls: Vec<PlayedCall>, run: &Steps) -> Files {
    let mut files = Files::new();
    for PlayedCall { step, printed, ms } in calls {
        let mut call = printed.as_ref().map(|printed| measure(printed, run)).unwrap_or_default();
        call.cost.ms = Some(ms);
        row.cost.add(call.cost);
        let stem = format!("linked/{}.{}/{:02}.", row.method, row.trial, step.unwrap_or(0) + 1);
        for file in printed.iter().flat_map(|printed| &printed.linked) {
            let number = 1 + files.iter().filter(|(name, _)| name.starts_with(&stem)).count();
            call.linked.push(format!("{stem}{number}.{}", file.kind));
            files.extend(
                call.linked
                    .last()
                    .map(|name| (name.clone(), run.scenario.secrets.hide(&file.text))),
            );
        }
        match step.map(|index| &mut row.steps[index]) {
            Some(step) => {
                let earlier = std::mem::replace(&mut step.call, call);
                step.before.extend(earlier.cost.ms.is_some().then_some(earlier));
            }
            None => row.batch = Some(call),
        }
    }
    files
}

/// Counts the output with its secrets, and keeps it without them.
fn measure(printed: &Printed, run: &Steps) -> StepCall {
    let mut call = StepCall::default();
    let (tokenizer, secrets) = (run.settings.tokenizer, &run.scenario.secrets);
    let size = |texts: &[&str]| {
        let bytes = texts.iter().map(|text| text.len() as u64).sum();
        (Some(bytes), Some(texts.iter().map(|text| tokenizer.count(text)).sum()))
    };
    let stderr = printed.stderr.as_deref().unwrap_or_default();
    (call.cost.bytes, call.cost.tokens) = size(&[&printed.stdout, stderr]);
    call.command = Some(secrets.hide(&printed.command));
    call.stdout = Some(secrets.hide(&printed.stdout));
    call.stderr = printed.stderr.as_deref().map(|text| secrets.hide(text));
    (call.exit_code, call.is_error) = (printed.exit_code, Some(printed.is_error));
    let linked = Vec::from_iter(printed.linked.iter().map(|file| file.text.as_str()));
    (call.cost.linked_bytes, call.cost.linked_tokens) = size(&linked);
    call
}
