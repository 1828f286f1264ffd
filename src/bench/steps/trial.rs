//! One trial: a new site, server and browser, the steps, and the verdict.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::Steps;
use super::check::PageState;
use crate::bench::Runner;
use results::steps::{Cost, StepCall, StepRow, StepsOutcome, StepsTrial};

use crate::bench::client::{MeteredClient, MeteredReply, ServerFailed};
use crate::bench::practice::ServedSite;
use base::files::Version;
use base::ledger::{Misses, millis};
use base::text::squeeze;
use net::{AllowedHost, Policy};
use results::LONGEST_SECONDS;
use server::methods::browser::steps::{self, EVALUATE, Expression, TAKE, TOOL_ERROR};
use server::methods::browser::{Action, Printed, Step};
use server::methods::{Spec, Work};
use site::Site;
use site::forms::Forms;

/// How long the page and the site may take to reach the expected state after the last step.
const SETTLING: Duration = Duration::from_secs(2);
/// How long `until` waits: as long as agent-browser's `wait` does in a batch.
const UNTIL: Duration = Duration::from_secs(25);
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

struct ScenarioTrial<'a> {
    run: &'a Steps<'a>,

    /// With the addresses of this trial's site.
    steps: Vec<Step>,
    step_timeout: Duration,
    forms: Forms,
    client: MeteredClient,
    row: StepsTrial,
    /// The linked files, by their names in the results folder.
    files: Vec<(String, String)>,
    /// The error for the first page that was not in the recording.
    miss: Option<String>,
}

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
    let step_timeout = Duration::from_secs_f64(run.settings.step_timeout_s);
    let mut trial = ScenarioTrial {
        run,
        step_timeout,
        steps,
        forms,
        client,
        row,
        files: Vec::new(),
        miss: None,
    };
    let verdict = trial.play().await;
    trial.client.shut_down().await;
    let mut row = trial.row;
    let miss = trial.miss.as_deref().or(row.misses.excuse());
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
    for (name, content) in trial.files {
        std::fs::create_dir_all(runner.folder.path().join(&name).with_file_name(""))?;
        runner.folder.save(&name, content)?;
    }
    Ok(row)
}

fn skipped_row(run: &Steps, method: &Spec, trial: u32) -> StepsTrial {
    let steps = run.scenario.steps.iter().zip(1..).map(|(step, number)| StepRow {
        step: number,
        action: step.action.verb().to_owned(),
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
        cost: Cost::default(),
        steps: steps.collect(),
        batch: None,
    }
}

impl ScenarioTrial<'_> {
    /// Stops at the first fault, which is the reason why the trial is wrong.
    async fn play(&mut self) -> Result<()> {
        let all = self.steps.len();
        let needs_page = self.run.scenario.expect.needs_page();
        // The page can only be looked at before it is closed.
        let closes_later = needs_page && self.steps[all - 1].action == Action::Close;
        let before = all - usize::from(closes_later);
        if self.client.spec.work == Work::Batch {
            self.take(0..before, true).await.context("the batch")?;
        } else {
            for index in 0..before {
                self.take_one(index).await?;
            }
        }
        self.judge(needs_page).await?;
        if closes_later { self.take_one(before).await } else { Ok(()) }
    }

    async fn take_one(&mut self, index: usize) -> Result<()> {
        let Step { action, until } = self.steps[index].clone();
        let place = || format!("step {} ({})", index + 1, action.verb());
        self.take(index..index + 1, false).await.with_context(place)?;
        let Some(text) = until else { return Ok(()) };
        self.wait_for(&text).await.with_context(place)
    }

    /// Takes these steps in one measured call.
    async fn take(&mut self, range: Range<usize>, batched: bool) -> Result<()> {
        let (index, steps) = (range.start, self.steps[range].to_vec());
        let limit = self.step_timeout.saturating_mul(steps.len() as u32);
        let started = Instant::now();
        let reply = timeout(limit, self.client.whole(TAKE, json!(steps::Steps { steps }))).await;
        let reply =
            reply.unwrap_or_else(|_| Err(anyhow!("no answer in {limit:?} (--step-timeout)")));
        let printed = reply.as_ref().ok().and_then(|reply| reply.printed.as_ref());
        let mut call = printed.map(|printed| self.measure(printed, index)).unwrap_or_default();
        call.cost.ms =
            Some(reply.as_ref().map_or(millis(started.elapsed()), |reply| reply.call.ms));
        self.row.cost.add(call.cost);
        if batched {
            self.row.batch = Some(call);
        } else {
            self.row.steps[index].call = call;
        }
        let reply = reply?;
        self.note_misses(&reply);
        match (reply.call.reason, reply.printed) {
            (Some(reason), Some(printed)) if reason == TOOL_ERROR => {
                bail!("{}", printed.error_summary())
            }
            (Some(reason), _) => bail!(reason),
            (None, _) => Ok(()),
        }
    }

    fn note_misses(&mut self, MeteredReply { call, .. }: &MeteredReply) {
        self.row.misses += call.metrics.misses;
        if self.miss.is_none() && call.metrics.misses.pages > 0 {
            self.miss.clone_from(&call.reason);
        }
    }

    /// Counts the output with its secrets, and keeps it without them.
    fn measure(&mut self, printed: &Printed, index: usize) -> StepCall {
        let mut call = StepCall::default();
        let (tokenizer, secrets) = (self.run.settings.tokenizer, &self.run.scenario.secrets);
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

        let files = &printed.linked;
        let texts: Vec<&str> = files.iter().map(|file| file.text.as_str()).collect();
        (call.cost.linked_bytes, call.cost.linked_tokens) = size(&texts);
        for (file, number) in files.iter().zip(1..) {
            let StepsTrial { method, trial, .. } = &self.row;
            let name = format!("linked/{method}.{trial}/{:02}.{number}.{}", index + 1, file.kind);
            call.linked.push(name.clone());
            self.files.push((name, secrets.hide(&file.text)));
        }
        call
    }

    /// Not measured: between two calls an agent needs no wait, since it takes longer to think.
    async fn wait_for(&mut self, text: &str) -> Result<()> {
        let (started, limit) = (Instant::now(), UNTIL.min(self.step_timeout));
        // A look fails while one page gives way to the next.
        while !self.look(&[]).await.is_ok_and(|page| squeeze(&page.text).contains(&squeeze(text))) {
            if started.elapsed() > limit {
                bail!("the page did not show `{text}` within {limit:?}");
            }
            sleep(BETWEEN_LOOKS).await;
        }
        Ok(())
    }

    async fn judge(&mut self, needs_page: bool) -> Result<()> {
        let (expect, started) = (&self.run.scenario.expect, Instant::now());
        loop {
            let is_last = started.elapsed() > SETTLING;
            let page = if needs_page {
                self.look(&expect.selectors()).await
            } else {
                Ok(PageState::default())
            };
            let verdict = page.and_then(|page| expect.judge(&page, &self.forms.recorded()));
            if verdict.is_ok() || is_last {
                return verdict;
            }
            sleep(BETWEEN_LOOKS).await;
        }
    }

    async fn look(&mut self, selectors: &[&str]) -> Result<PageState> {
        let expression = json!(Expression { expression: PageState::script(selectors) });
        let look = async {
            let reply =
                timeout(self.step_timeout, self.client.call(EVALUATE, expression)).await??;
            self.note_misses(&reply);
            let value = reply.printed.context(reply.text)?;
            ensure!(!value.is_error, value.stdout);
            Ok(serde_json::from_str(&value.stdout)?)
        };
        look.await.context("the page's state cannot be read")
    }
}
