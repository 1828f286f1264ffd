//! One attempt: put an agent on a task with one method, and fill in the row from what happened.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use futures::future::OptionFuture;
use url::Url;

use super::actions::{self, Unrecorded};
use super::admin::{self, TrialShop};
use super::app::App;
use super::scripted::{self, RouteScript};
use super::setups::Setups;
use super::task::Task;
use super::{billing, evidence, expect_from, grading, replies};
use crate::agents::{Agent, Assignment, Attempt, Ending, Limits, Terms};
use crate::bench::Runner;
use base::expect::{Fact, Haystack};
use base::ledger::{LedgerLine, millis};
use base::text::Secrets;
use net::Policy;
use results::trials::{Grade, Trial, floor};
use server::methods::{self, Mode, Reply, Setup, Spec};
use sys::scratch;
use usage::accounting::Prices;

const LEDGER: &str = "ledger.jsonl";
const FOR_A_QUESTION: &str = include_str!("question.md");
const FOR_A_JOB: &str = include_str!("job.md");

pub(super) struct Conditions<'a> {
    pub task: &'a Task,
    /// `None` for a task that is left to a search.
    pub url: Option<&'a Url>,
    pub method: &'a Spec,
    /// `None` for the scripted agent.
    pub agent: Option<&'a dyn Agent>,
    /// Set if the method is one of these.
    pub setups: Option<&'a Setups<'a>>,
    pub policy: Policy,
    /// Those of the task.
    pub secrets: Secrets,
    pub limits: Limits,
    pub prices: Arc<Prices>,
    pub runner: &'a Runner<'a>,
}

impl Conditions<'_> {
    /// Makes the attempt, with a new folder for its evidence, and tells how it ended.
    pub(super) async fn attempt(
        &self,
        row: &mut Trial,
        expected: Result<Vec<Fact>>,
    ) -> Result<Ending> {
        let folder = self.runner.folder;
        let name = folder.evidence(&format!("{}--{}--{}", row.method, row.trial, row.task))?;
        let path = std::path::absolute(folder.path().join(&name))?;
        (row.evidence, row.at) = (Some(name), Some(jiff::Timestamp::now()));
        let typed = Secrets::new(self.task.typed_secrets())?;
        let secrets = [&self.secrets, &typed, &self.method.secrets];
        // The agent repeats what it is told, so with secrets it writes elsewhere and a masked copy is kept.
        let has_secrets = secrets.iter().any(|known| !known.is_empty());
        let unmasked = has_secrets.then(scratch::folder).transpose()?;
        let written = unmasked.as_ref().map_or(path.as_path(), |folder| folder.path());
        let ending = self.run(row, written, expected).await?;
        replies::keep(&row.calls, written);
        if has_secrets {
            evidence::copy_masked(written, &path, &secrets)?;
        }
        secrets.iter().try_for_each(|secrets| row.hide(secrets))?;
        Ok(ending)
    }

    async fn run(
        &self,
        row: &mut Trial,
        evidence: &Path,
        expected: Result<Vec<Fact>>,
    ) -> Result<Ending> {
        if let Some(setups) = self.setups {
            return setups.run(self, row, evidence, expected).await;
        }
        let shop = self.task.case.as_ref().map(|case| TrialShop::open(case, self.method));
        let shop = match OptionFuture::from(shop).await.transpose() {
            Ok(shop) => shop,
            Err(error) => {
                return Ok(invalid(row, error.context("the trial's admin was not ready")));
            }
        };
        let app = match self.start_app(None, evidence).await {
            Ok(app) => app,
            Err(error) => return Ok(invalid(row, error)),
        };
        let assignment = self.assignment(shop.as_ref(), evidence)?;
        let started = Instant::now();
        let (facts, mut unrecorded) =
            (expected.as_deref().unwrap_or_default(), Unrecorded::default());
        let (attempt, dead_end) =
            self.work(&assignment, shop.as_ref(), facts, &mut unrecorded).await;
        row.ms = Some(millis(started.elapsed()));
        let expected = self.expected_afterwards(expected, attempt.answer.as_deref()).await;

        let lines = ledger_lines(evidence)?;
        billing::fill_in(row, &lines, attempt.bill.as_ref(), &self.prices);
        row.floor = self.agent.is_none().then(|| floor(&row.calls));
        row.limit = grading::limit(&attempt.ending);
        (row.outcome, row.reason) = if self.method.mode == Mode::Steps {
            (row.definitions, row.misses) = (unrecorded.definitions, unrecorded.misses);
            std::fs::write(evidence.join("calls.txt"), unrecorded.log)?;
            grading::grade_answer(&attempt, &expected, self)
        } else {
            grading::grade(&attempt, &expected, &lines, self)
        };
        (row.answer, row.expected) = (attempt.answer, expected.unwrap_or_default());
        self.check(row, &attempt.ending, None, app, evidence).await?;
        if let Some(shop) = &shop {
            shop.grade(row, &attempt.ending, dead_end);
        } else if let Some(why) = dead_end.filter(|_| {
            row.outcome == Grade::Wrong
                || self.method.mode == Mode::Steps && row.outcome == Grade::Ungraded
        }) {
            (row.outcome, row.reason) = (Grade::Wrong, Some(why));
        }
        if let Some(reason) = &mut row.reason
            && row.outcome == Grade::Wrong
            && self.agent.is_none()
            && self.task.is_left_undone_by_a_script()
        {
            reason.insert_str(0, "the task has no `actions`, so the script did nothing, and ");
        }
        grading::excuse_miss(row, &lines);
        Ok(attempt.ending)
    }

    /// Does what the agent is not billed or timed for, unless the user stops the run.
    pub(super) async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.runner.stop.run_until_cancelled(work).await.context(grading::STOPPED)?
    }

    pub(super) async fn start_app(
        &self,
        copy: Option<&Path>,
        evidence: &Path,
    ) -> Result<Option<App>> {
        self.unless_stopped(App::start(self.task, copy, self.limits.time, evidence)).await
    }

    /// Has the task's `check` grade the trial, and then stops its app.
    pub(super) async fn check(
        &self,
        row: &mut Trial,
        ending: &Ending,
        copy: Option<&Path>,
        app: Option<App>,
        evidence: &Path,
    ) -> Result<()> {
        // In a copy, the agent may have broken it, and is then to blame.
        let is_down = async |app: &Option<App>| match app {
            Some(app) if copy.is_none() => !app.is_listening().await,
            _ => false,
        };
        let was_down = is_down(&app).await;
        let is_open =
            *ending == Ending::Finished && matches!(row.outcome, Grade::Correct | Grade::Ungraded);
        // A job that is done is done, whatever the agent says, and even if it then ran out of turns.
        if is_open || self.task.is_graded_by_state() && row.is_graded() {
            let answer = row.answer.as_deref().unwrap_or_default();
            match self.unless_stopped(self.task.run_check(copy, answer, self.limits.time)).await {
                Ok(None) => {}
                Ok(Some(ran)) => {
                    std::fs::write(evidence.join("check.txt"), &ran.output)?;
                    // Without an app, all that it can be given is the agent's files or answer.
                    let grade = ran.grade(copy.is_some() || app.is_none());
                    // An earlier failure says more than the check's.
                    if is_open || grade.0 != Grade::Wrong {
                        ((row.outcome, row.reason), row.limit) = (grade, None);
                    }
                }
                Err(error) => drop(invalid(row, error.context("the check could not run"))),
            }
        }
        let is_lost = was_down || row.outcome != Grade::Correct && is_down(&app).await;
        let Some(app) = app else { return Ok(()) };
        let last_words = app.stop(evidence).await?;
        if is_lost {
            invalid(row, anyhow!("the app stopped during the trial{last_words}"));
        }
        Ok(())
    }

    pub(super) fn terms(&self, url: Option<&Url>, evidence: &Path) -> Terms {
        let start = url.map(|url| format!("Start at {url}\n\n")).unwrap_or_default();
        Terms {
            prompt: start + &self.task.goal,
            start: url.cloned(),
            gateway: self.runner.gateway.clone(),
            limits: self.limits.clone(),
            prices: self.prices.clone(),
            evidence: evidence.to_owned(),
            ledger: evidence.join(LEDGER),
            stop: self.runner.stop.clone(),
        }
    }

    fn assignment(&self, shop: Option<&TrialShop>, evidence: &Path) -> Result<Assignment> {
        let skill = self.method.skill.as_deref().unwrap_or_default();
        let without_header =
            skill.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"));
        let skill = without_header.map_or(skill, |(_, body)| body);
        let (url, instructions, policy) = match shop {
            Some(shop) => (Some(&shop.url), admin::INSTRUCTIONS, shop.policy()),
            None if self.task.is_graded_by_state() => (self.url, FOR_A_JOB, self.policy.clone()),
            None => (self.url, FOR_A_QUESTION, self.policy.clone()),
        };
        let terms = self.terms(url, evidence);
        let server = self.runner.server_with_ledger(self.method, &policy, &terms.ledger)?;
        // An answer that changes is graded against the live one, so no service may give an old copy.
        let server = server.args((!self.task.expect_from.is_empty()).then_some("--no-cache"));
        let variables = self.method.all_variables().chain(net::VARIABLES.iter().copied());
        Ok(Assignment {
            terms,
            instructions: format!("{instructions}{skill}"),
            server: server.args(shop.iter().flat_map(|shop| ["--admin-url", shop.url.as_str()])),
            server_variables: variables.map(str::to_owned).collect(),
            method: self.method.clone(),
            policy,
        })
    }

    /// What the agent did. The scripted one also says why it has no answer, if it has none.
    async fn work(
        &self,
        assignment: &Assignment,
        shop: Option<&TrialShop>,
        facts: &[Fact],
        unrecorded: &mut Unrecorded,
    ) -> (Attempt, Option<String>) {
        match (self.agent, shop) {
            (Some(agent), _) => {
                let failed = |error| Attempt {
                    ending: Ending::Fatal(format!("{error:#}")),
                    answer: None,
                    bill: None,
                };
                (agent.attempt(assignment).await.unwrap_or_else(failed), None)
            }
            (None, Some(shop)) => shop.script(assignment).await,
            (None, None) => {
                let url = self.url.expect("a script cannot search, so such a task is skipped");
                if !self.task.steps.is_empty() {
                    let take = async |client: &_| {
                        actions::take(client, url, &self.task.steps, facts, unrecorded).await
                    };
                    return scripted::attempt(assignment, take).await;
                }
                let (method, route) = (self.method, &self.task.route);
                let setup = Setup::new(self.policy.clone(), self.runner.gateway.clone());
                let script = RouteScript { method, url, route, facts, setup };
                scripted::attempt(assignment, async |client| script.walk(client).await).await
            }
        }
    }

    /// Whether this is a replay that cannot show any method the task's first page.
    pub(super) async fn starts_at_a_miss(&self) -> bool {
        let gateway = &self.runner.gateway;
        let Some(url) = self.url.filter(|_| gateway.is_replay()) else { return false };
        let setup = Setup::new(self.policy.clone(), gateway.clone());
        let reply = methods::get(&setup, url.clone()).await.unwrap_or_else(Reply::from);
        reply.metrics.misses.pages > 0
    }

    pub(super) async fn expected(&self) -> Result<Vec<Fact>> {
        let looked_up = expect_from::resolve(&self.task.expect_from, &self.runner.gateway).await?;
        Ok(self.task.expect.iter().cloned().chain(looked_up).collect())
    }

    /// A live answer may have changed during the trial. The one before and the one after are right.
    pub(super) async fn expected_afterwards(
        &self,
        before: Result<Vec<Fact>>,
        answer: Option<&str>,
    ) -> Result<Vec<Fact>> {
        let Some(answer) = answer.map(Haystack::new) else { return before };
        let is_met = |expected: &Result<Vec<Fact>>| {
            expected.as_ref().is_ok_and(|facts| answer.holds_all(facts))
        };
        if is_met(&before) || self.runner.stop.is_cancelled() {
            return before;
        }
        let after = self.expected().await;
        if is_met(&after) || before.is_err() { after } else { before }
    }
}

/// Ends a trial whose conditions did not hold.
pub(super) fn invalid(row: &mut Trial, cause: anyhow::Error) -> Ending {
    let reason = format!("{cause:#}");
    (row.outcome, row.reason, row.limit) = (Grade::Invalid, Some(reason.clone()), None);
    Ending::Invalid(reason)
}

pub(super) fn ledger_lines(evidence: &Path) -> Result<Vec<LedgerLine>> {
    let ledger = evidence.join(LEDGER);
    if ledger.exists() { base::files::read_lines(&ledger) } else { Ok(Vec::new()) }
}
