//! One trial: put an agent on a task with one method, join its bill to the ledger, and grade it.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use futures::future::OptionFuture;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::admin::{self, TrialShop};
use super::client::server_command;
use super::expect_from;
use super::row::{self, Grade, Limit, Trial};
use super::scripted::{self, RouteScript};
use super::task::Task;
use crate::accounting::{Prices, Statement, Timeline};
use crate::agents::{Agent, Assignment, Attempt, Bill, Ending, Limits, OpenedPage, SERVER_NAME};
use crate::expect::{Fact, Haystack};
use crate::meter::Outcome;
use crate::meter::ledger::{LedgerLine, Purpose, millis};
use crate::methods::{Registry, Spec};
use crate::net::Policy;
use crate::tokens::Usage;

const INSTRUCTIONS: &str = include_str!("instructions.md");

pub(super) struct Conditions<'a> {
    pub task: &'a Task,
    pub url: Url,
    pub method: &'a Spec,
    pub registry: &'a Registry,
    /// `None` for the scripted agent.
    pub agent: Option<&'a dyn Agent>,
    pub policy: Policy,
    pub limits: Limits,
    pub prices: Arc<Prices>,
}

impl Conditions<'_> {
    /// Runs the trial and fills in its row. Gives the reason if no further trial can work.
    pub(super) async fn run(
        &self,
        row: &mut Trial,
        evidence: &Path,
        stop: &CancellationToken,
    ) -> Result<Option<String>> {
        let evidence = std::path::absolute(evidence)?;
        let ledger = evidence.join("ledger.jsonl");
        let skill = self.method.skill.as_deref().unwrap_or_default();
        let without_header =
            skill.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"));
        let skill = without_header.map_or(skill, |(_, body)| body);
        let trial_shop = self.task.case.as_ref().map(|case| TrialShop::open(case, self.method));
        let trial_shop = match OptionFuture::from(trial_shop).await.transpose() {
            Ok(trial_shop) => trial_shop,
            Err(error) => {
                row.outcome = Grade::Invalid;
                row.reason = Some(format!("the trial's admin was not ready: {error:#}"));
                return Ok(None);
            }
        };
        let (url, instructions, policy) = match &trial_shop {
            Some(shop) => (&shop.url, admin::INSTRUCTIONS, shop.policy()),
            None => (&self.url, INSTRUCTIONS, self.policy.clone()),
        };
        let admin_url = trial_shop.iter().flat_map(|shop| ["--admin-url", shop.url.as_str()]);
        let server = server_command(self.registry, self.method, &policy, &ledger)?.args(admin_url);
        let assignment = Assignment {
            prompt: format!("Start at {url}\n\n{}", self.task.goal),
            instructions: format!("{instructions}{skill}"),
            server,
            server_variables: self
                .method
                .all_variables()
                .chain(crate::net::VARIABLES.iter().copied())
                .map(str::to_owned)
                .collect(),
            method: self.method.clone(),
            policy,
            limits: self.limits,
            prices: self.prices.clone(),
            evidence,
            stop: stop.clone(),
        };

        let mut expected = self.expected().await;
        let started = Instant::now();
        let (attempt, dead_end) = match self.agent {
            Some(agent) => {
                let failed = |error| Attempt {
                    ending: Ending::Fatal(format!("{error:#}")),
                    answer: None,
                    bill: None,
                };
                (agent.attempt(&assignment).await.unwrap_or_else(failed), None)
            }
            None if let Some(trial_shop) = &trial_shop => trial_shop.script(&assignment).await,
            None => {
                let facts = expected.as_deref().unwrap_or_default();
                let script =
                    RouteScript { method: self.method, url, route: &self.task.route, facts };
                scripted::attempt(&script, &assignment).await
            }
        };
        row.ms = Some(millis(started.elapsed()));
        // A live answer may have changed during the trial; the one before and the one after are right.
        let answer = Haystack::new(attempt.answer.as_deref().unwrap_or_default());
        let right = |expected: &Result<Vec<Fact>>| {
            expected.as_ref().is_ok_and(|facts| answer.holds_all(facts))
        };
        if !right(&expected) && attempt.answer.is_some() && !stop.is_cancelled() {
            let after = self.expected().await;
            if right(&after) || expected.is_err() {
                expected = after;
            }
        }

        let lines: Vec<LedgerLine> =
            if ledger.exists() { crate::files::read_lines(&ledger)? } else { Vec::new() };
        merge(row, attempt.bill.as_ref(), &lines);
        if let Some(bill) = &attempt.bill {
            attribute(row, bill.timeline.clone(), &self.prices);
        }
        if self.agent.is_none() {
            row.floor = Some(row::floor(&row.calls));
        }
        row.limit = limit(&attempt.ending);
        let (grade, reason) = grade(&attempt, &expected, &lines, self);
        (row.outcome, row.reason) =
            (grade, dead_end.clone().filter(|_| grade == Grade::Wrong).or(reason));
        if let Some(trial_shop) = &trial_shop {
            trial_shop.grade(row, &attempt.ending, dead_end);
        }
        row.answer = attempt.answer;
        row.expected = expected.unwrap_or_default();
        Ok(if let Ending::Fatal(reason) = attempt.ending { Some(reason) } else { None })
    }

    async fn expected(&self) -> Result<Vec<Fact>> {
        let looked_up = expect_from::resolve(&self.task.expect_from).await?;
        Ok(self.task.expect.iter().cloned().chain(looked_up).collect())
    }
}

/// Joins the model's calls to the ledger's by id, in the model's order.
fn merge(row: &mut Trial, bill: Option<&Bill>, lines: &[LedgerLine]) {
    let metered = |line: &LedgerLine| {
        let call = line.call()?;
        Some(row::TrialCall {
            id: call.id.clone(),
            tool: call.tool.clone(),
            outcome: Some(call.outcome),
            status: call.status,
            purpose: Some(call.purpose),
            ms: Some(call.ms),
            returned: Some(line.tokens),
            ..row::TrialCall::default()
        })
    };
    let mut unjoined: Vec<row::TrialCall> = lines.iter().filter_map(metered).collect();
    for made in bill.iter().flat_map(|bill| &bill.calls) {
        row.calls.push(match unjoined.iter().position(|call| call.id == made.id) {
            Some(index) => unjoined.remove(index),
            None => row::TrialCall {
                id: made.id.clone(),
                tool: made.tool.clone(),
                ..row::TrialCall::default()
            },
        });
    }
    row.calls.extend(unjoined);
    let sent = lines.iter().filter_map(|line| line.call()?.metrics.http_requests);
    row.http_requests = sent.reduce(|sum, requests| sum + requests);
    row.tokenizer = lines.last().map(|line| line.tokenizer);
    row.definitions = lines.iter().rfind(|line| line.call().is_none()).map(|line| line.tokens);

    let Some(bill) = bill else { return };
    let mut usage = Usage::default();
    for model in bill.models.values() {
        usage.input += model.usage.input;
        usage.cache_read += model.usage.cache_read;
        usage.cache_write += model.usage.cache_write;
        usage.output += model.usage.output;
    }
    row.usage = Some(usage);
    row.model = bill.model.clone().or(row.model.take());
    row.models = bill.models.clone();
    row.requests = Some(bill.requests);
    row.cost_usd = bill.models.values().try_fold(0.0, |sum, model| Some(sum + model.cost_usd?));
    row.reported_cost_usd = bill.reported_cost_usd;
    row.incomplete = bill.incomplete;
    // No request is free: the provider sent no usage.
    if bill.requests > 0 && usage.total() == 0 {
        (row.usage, row.cost_usd) = (None, None);
    }
    row.pages = bill.pages.clone();
}

/// Says what the tokens were for, down to each call.
fn attribute(row: &mut Trial, mut timeline: Timeline, prices: &Prices) {
    if let Some(tokens) = row.definitions {
        timeline.name_definitions(SERVER_NAME, tokens);
    }
    let statement = Statement::of(&timeline, prices, |_| true);
    let deliveries = statement.deliveries();
    for call in &mut row.calls {
        let Some(delivery) = deliveries.get(call.id.as_str()) else { continue };
        (call.delivered, call.billed) = (delivery.delivered, Some(delivery.amount.billed));
        call.cost_usd = delivery.amount.cost_usd();
        (call.cut, call.estimated) = (Some(delivery.cut), Some(delivery.estimated));
    }
    row.parts = row.pages.is_none().then(|| statement.parts());
    row.cold_cost_usd = row.cost_usd.and(timeline.cold_cost(prices));
    row.timeline = Some(timeline);
}

fn limit(ending: &Ending) -> Option<Limit> {
    match ending {
        Ending::TurnLimit => Some(Limit::Turns),
        Ending::TimeLimit => Some(Limit::Time),
        Ending::SpendingLimit => Some(Limit::Spending),
        _ => None,
    }
}

fn grade(
    attempt: &Attempt,
    expected: &Result<Vec<Fact>>,
    lines: &[LedgerLine],
    conditions: &Conditions,
) -> (Grade, Option<String>) {
    let because = |grade, reason: &str| (grade, Some(reason.to_owned()));
    let limits = &conditions.limits;
    match &attempt.ending {
        Ending::Finished => {}
        Ending::Unanswered(reason) => return because(Grade::Wrong, reason),
        Ending::TurnLimit => {
            return because(Grade::Limit, &format!("no answer within {} turns", limits.turns));
        }
        Ending::TimeLimit => {
            return because(
                Grade::Limit,
                &format!("no answer within {} s", limits.time.as_secs_f64()),
            );
        }
        Ending::SpendingLimit => {
            return because(Grade::Limit, "the run's spending cap was reached");
        }
        Ending::Stopped => return because(Grade::Invalid, "the run was stopped"),
        Ending::Invalid(reason) | Ending::Fatal(reason) => return because(Grade::Invalid, reason),
    }

    let pages =
        lines.iter().filter_map(LedgerLine::call).filter(|call| call.purpose == Purpose::Page);
    let own = attempt.bill.iter().flat_map(|bill| bill.pages.clone()).flatten();
    let opened: Vec<OpenedPage> = pages.clone().map(OpenedPage::from).chain(own).collect();
    let first = |outcome| opened.iter().find(|page| page.outcome == outcome);
    let read = first(Outcome::Ok).is_some();
    // The way to the answer ended at a wall, so a right answer is one from memory.
    let loaded = opened.iter().filter(|page| page.outcome == Outcome::Ok).count();
    let walled = opened.last().is_some_and(|page| page.outcome == Outcome::Blocked)
        && loaded <= conditions.task.route.len();
    let facts = expected.as_deref().unwrap_or_default();
    let answer = Haystack::new(attempt.answer.as_deref().unwrap_or_default());
    let right = !facts.is_empty() && answer.holds_all(facts);
    if right && read && !walled {
        return (Grade::Correct, None);
    }
    if let Some(call) = pages.clone().next_back().filter(|call| call.metrics.account_fault) {
        return (Grade::Invalid, call.reason.clone());
    }
    if !read {
        if let Some(page) = first(Outcome::Blocked) {
            return (Grade::Blocked, page.reason.clone());
        }
        let at_task_host =
            |url: &str| Url::parse(url).is_ok_and(|url| url.origin() == conditions.url.origin());
        if let Some(call) =
            first(Outcome::Refused).filter(|call| call.url.as_deref().is_some_and(at_task_host))
        {
            return (Grade::Skipped, call.reason.clone());
        }
    }
    match expected {
        Err(error) => because(Grade::Ungraded, &format!("expect_from failed: {error:#}")),
        Ok(facts) if facts.is_empty() => because(Grade::Ungraded, "the task has no `expect`"),
        Ok(_) if read && walled => because(Grade::Wrong, "the site blocked the way to the answer"),
        Ok(_) if read => because(Grade::Wrong, "the answer lacks an expected fact"),
        Ok(_) => {
            let why = opened
                .iter()
                .find_map(|page| page.reason.as_deref())
                .unwrap_or("no page was opened");
            because(Grade::Wrong, &format!("no content was read: {why}"))
        }
    }
}
