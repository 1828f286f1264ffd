//! Taking steps with one browser tool, in as many calls as that tool needs.
//!
//! A step names its element by a CSS selector, which a model would not know. A player that
//! [reads the page](Player::reading_the_page) therefore does what the tools' manuals tell a model to do:
//!
//! 1. It takes a snapshot, unless the last one is still good: since then it has only set fields, and
//!    the element was there already.
//! 2. If the element has no reference in that, it takes the tool's fuller snapshot, and keeps to that
//!    kind from then on.
//! 3. It acts on the reference. Failing one, it gives the selector to a tool that takes one.
//!
//! Those calls are counted. Our own questions to the page, by which we learn what is needed, are not.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{sleep, timeout};
use url::Url;

use crate::bench::client::{MeteredClient, MeteredReply};
use base::ledger::{Misses, millis};
use base::text::squeeze;
use base::tokens::Tokenizer;
use server::methods::browser::steps::{ASK, BATCH, Question, TOOL_ERROR, Take};
use server::methods::browser::{Action, Awaited, Detail, Habits, Printed, Step, code};

/// How long an element may take to appear: as long as Playwright waits for one.
const APPEARING: Duration = Duration::from_secs(5);
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

pub(crate) struct Player<'a> {
    client: &'a MeteredClient,
    habits: Habits,
    step_timeout: Duration,
    reads_page: bool,
    /// That of the last snapshot, unless an action since may have made another page of it.
    shown: Option<Detail>,
    /// That of the snapshots which it asks for.
    detail: Detail,
    /// See [`Habits::stalls_on_dialog`].
    is_stalled: bool,
    /// The index of the step at hand, or `None` in a batch.
    step: Option<usize>,
    pub calls: Vec<PlayedCall>,
    pub misses: Misses,
    /// The error for the first page that was not in the recording.
    pub miss: Option<String>,
}

pub(crate) struct PlayedCall {
    /// The index of the step that it was for, or `None` for a batch.
    pub step: Option<usize>,
    /// `None` if the tool gave no answer.
    pub printed: Option<Printed>,
    pub ms: f64,
}

/// What `watch.js` knows of a selector's element.
#[derive(Deserialize)]
struct Sighting {
    matches: usize,
    /// It was visible when the last snapshot was taken.
    was_shown: bool,
    /// A click at its centre would hit it.
    is_in_view: bool,
    /// For a field that is hidden: the selector of its label.
    label: Option<String>,
}

/// Our own look at the page failed, as on a selector that is not CSS. That says nothing of the tool.
#[derive(Debug, derive_more::Display)]
#[display("agent-bench could not look for `{_0}`, which must be plain CSS")]
pub(crate) struct Blind(String);

impl<'a> Player<'a> {
    /// One that knows the selectors, and takes a snapshot only for a tool that cannot use them.
    pub(crate) fn new(client: &'a MeteredClient, step_timeout: Duration) -> Self {
        let habits = client.spec.habits;
        Self {
            client,
            habits,
            step_timeout,
            reads_page: !habits.takes_selectors,
            shown: None,
            detail: habits.snapshots[0],
            is_stalled: false,
            step: None,
            calls: Vec::new(),
            misses: Misses::default(),
            miss: None,
        }
    }

    pub(crate) fn reading_the_page(self) -> Self {
        Self { reads_page: true, ..self }
    }

    /// Takes the step at `index`. What follows it decides how.
    pub(crate) async fn take(&mut self, steps: &[Step], index: usize) -> Result<()> {
        let Step { action, until } = &steps[index];
        let next = steps.get(index + 1).map(|step| step.action.clone());
        self.step = Some(index);
        let taken = async {
            self.act(action.clone(), next).await?;
            let Some(text) = until else { return Ok(()) };
            self.wait_for(text).await
        };
        taken.await.with_context(|| format!("step {} ({})", index + 1, action.verb()))
    }

    pub(crate) async fn take_as_batch(&mut self, steps: &[Step]) -> Result<()> {
        self.step = None;
        self.call(BATCH, Take { steps: steps.to_vec(), with_snapshot: false })
            .await
            .map(drop)
            .context("the batch")
    }

    async fn act(&mut self, mut action: Action, mut next: Option<Action>) -> Result<()> {
        let (habits, was_stalled) = (self.habits, std::mem::take(&mut self.is_stalled));
        match action {
            Action::Close if !habits.can_close => return Ok(()),
            // It was an alert, which the tool has accepted.
            Action::Dialog { .. } if habits.stalls_on_dialog && !was_stalled => return Ok(()),
            _ => {}
        }
        let points =
            matches!(action, Action::Click { .. } | Action::Hover { .. } | Action::Check { .. });
        // A file input is often hidden, and these tools can then reach it only by its label.
        if let Action::Upload { target, .. } = &mut action
            && (habits.uploads_after_click || !habits.takes_selectors)
            && let Ok(Sighting { label: Some(label), .. }) = self.sight(target).await
        {
            *target = label;
        }
        if let Some(target) = action.target().filter(|_| self.reads_page) {
            let sighting = self.sight(target).await?;
            *target = self.reference(target, &sighting).await?;
            if points && !habits.scrolls_by_itself && !sighting.is_in_view {
                self.once(Action::ScrollTo { target: target.clone() }, false).await?;
            }
        }
        if let (Action::Upload { target, .. }, true) = (&action, habits.uploads_after_click) {
            self.once(Action::Click { target: target.clone() }, false).await?;
        }

        self.shown.take_if(|_| !action.sets_a_field());
        let looks_next = self.reads_page && next.as_mut().and_then(Action::target).is_some();
        let opens_dialog = matches!(next, Some(Action::Dialog { .. }));
        let done = self.once(action, looks_next).await;
        self.is_stalled = opens_dialog
            && habits.stalls_on_dialog
            && done.as_ref().is_err_and(|error| error.to_string().contains("timed out"));
        if self.is_stalled { Ok(()) } else { done.map(drop) }
    }

    /// Waits for the page to stand still, with one element that matches.
    async fn sight(&mut self, selector: &str) -> Result<Sighting> {
        let started = Instant::now();
        loop {
            let answer = self.watch(&format!("find({})", json!(selector))).await;
            let sighting = answer.and_then(|json| Ok(serde_json::from_str::<Sighting>(&json)?));
            // A look also fails while one page gives way to the next.
            if sighting.as_ref().is_ok_and(|it| it.matches == 1) || started.elapsed() > APPEARING {
                let sighting = sighting.with_context(|| Blind(selector.to_owned()))?;
                ensure!(sighting.matches == 1, "{} elements match `{selector}`", sighting.matches);
                return Ok(sighting);
            }
            sleep(BETWEEN_LOOKS).await;
        }
    }

    async fn reference(&mut self, selector: &str, sighting: &Sighting) -> Result<String> {
        self.shown.take_if(|_| !sighting.was_shown);
        let fullest = self.habits.snapshots[self.habits.snapshots.len() - 1];
        loop {
            if self.shown.is_none() {
                self.once(Action::Snapshot(self.detail), false).await?;
            }
            let reference = self
                .ask(Question::Reference(selector.to_owned()))
                .await
                .with_context(|| Blind(selector.to_owned()))?;
            if !reference.is_empty() {
                return Ok(reference);
            }
            if self.shown.is_none_or(|shown| shown == fullest) {
                break;
            }
            (self.shown, self.detail) = (None, fullest);
        }
        ensure!(self.habits.takes_selectors, "no snapshot shows the element `{selector}`");
        Ok(selector.to_owned())
    }

    /// Makes one counted call, and gives its text.
    async fn once(&mut self, action: Action, with_snapshot: bool) -> Result<String> {
        let asked = if let Action::Snapshot(detail) = action { Some(detail) } else { None };
        let text =
            self.call(action.verb(), Take { steps: vec![action.into()], with_snapshot }).await?;
        let printed = self.calls.last().and_then(|call| call.printed.as_ref());
        let added = printed.filter(|it| it.has_snapshot).map(|_| Detail::Usual);
        if let Some(detail) = asked.or(added).filter(|_| self.reads_page) {
            self.shown = self.watch("note()").await.ok().map(|_| detail);
        }
        Ok(text)
    }

    async fn call(&mut self, tool: &str, take: Take) -> Result<String> {
        let limit = self.step_timeout.saturating_mul(take.steps.len() as u32);
        let started = Instant::now();
        let reply = timeout(limit, self.client.whole(tool, json!(take))).await;
        let mut reply =
            reply.unwrap_or_else(|_| Err(anyhow!("no answer in {limit:?} (--step-timeout)")));
        let ms = reply.as_ref().map_or(millis(started.elapsed()), |reply| reply.call.ms);
        let printed = reply.as_mut().ok().and_then(|reply| reply.printed.take());
        let summary = printed.as_ref().map(|printed| printed.error_summary().to_owned());
        self.calls.push(PlayedCall { step: self.step, printed, ms });
        let reply = reply?;
        self.note_misses(&reply);
        match (reply.call.reason, summary) {
            (Some(reason), Some(summary)) if reason == TOOL_ERROR => bail!(summary),
            (Some(reason), _) => bail!(reason),
            (None, _) => Ok(reply.text),
        }
    }

    /// Opens the page that the steps begin on.
    pub(crate) async fn open(&mut self, url: &Url) -> Result<()> {
        self.once(Action::Open { url: url.to_string() }, false)
            .await
            .map(drop)
            .context("the first page")
    }

    /// The tool's usual snapshot, which is counted.
    pub(crate) async fn snapshot(&mut self) -> Result<String> {
        self.once(Action::Snapshot(Detail::Usual), false).await
    }

    /// Gives the page time to save what the last step did. If it goes to another page, that loads.
    pub(crate) async fn settle(&mut self) {
        if self.watch("settle(500)").await.is_err() {
            let _ = self.watch("settle(500)").await;
        }
    }

    /// Not measured: between two calls an agent needs no wait, since it takes longer to think.
    async fn wait_for(&mut self, text: &str) -> Result<()> {
        let (started, limit) = (Instant::now(), Awaited::LONGEST.min(self.step_timeout));
        let shows = |page: String| squeeze(&page).contains(&squeeze(text));
        while !self.value("document.body.innerText").await.is_ok_and(shows) {
            ensure!(started.elapsed() <= limit, "the page did not show `{text}` within {limit:?}");
            sleep(BETWEEN_LOOKS).await;
        }
        Ok(())
    }

    /// The tokens of what teaches a model this tool. `None` if they cannot be had.
    pub(crate) async fn definitions(&mut self, tokenizer: Tokenizer) -> Option<u64> {
        Some(tokenizer.count(&self.ask(Question::Definitions {}).await.ok()?))
    }

    /// Of a JavaScript expression that gives a string.
    pub(crate) async fn value(&mut self, expression: &str) -> Result<String> {
        self.ask(Question::Value(expression.to_owned())).await
    }

    async fn watch(&mut self, call: &str) -> Result<String> {
        self.value(&format!("{}.{call}", code(include_str!("watch.js")))).await
    }

    async fn ask(&mut self, question: Question) -> Result<String> {
        let reply = timeout(self.step_timeout, self.client.call(ASK, json!(question))).await;
        let reply = reply.context("the page's state cannot be read")??;
        self.note_misses(&reply);
        let answer = reply.printed.context(reply.text)?;
        ensure!(!answer.is_error, "the page's state cannot be read: {}", answer.stdout);
        Ok(answer.stdout)
    }

    fn note_misses(&mut self, MeteredReply { call, .. }: &MeteredReply) {
        self.misses += call.metrics.misses;
        if self.miss.is_none() && call.metrics.misses.pages > 0 {
            self.miss.clone_from(&call.reason);
        }
    }
}
