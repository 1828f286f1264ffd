//! One trial of a set-up: a fresh copy, the agent's work in it, and what that left.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::git::Git;
use super::{Rehearsed, Setup, Setups};
use crate::agents::setup::SetupJob;
use crate::agents::{Ending, Workspace};
use crate::bench::trials::attempt::{Conditions, invalid, ledger_lines};
use crate::bench::trials::{billing, grading};
use base::expect::Fact;
use base::ledger::{LedgerLine, millis};
use results::trials::{SetupFigures, Trial};

impl Setups<'_> {
    pub(in crate::bench::trials) async fn run(
        &self,
        conditions: &Conditions<'_>,
        row: &mut Trial,
        evidence: &Path,
        expected: Result<Vec<Fact>>,
    ) -> Result<Ending> {
        let (task, setup) = (conditions.task, self.named(&conditions.method.name));
        let agent = conditions
            .agent
            .and_then(|it| it.for_setups())
            .context("this agent takes no set-up")?;
        let workspace = self.copy(task).await?;
        let copy = workspace.working();
        setup.edits.apply(&copy, false).await?;
        let own_copy = task.original.as_ref().map(|_| copy.as_path());
        let ready = async {
            conditions.unless_stopped(task.run_prepare(&copy, conditions.limits.time)).await?;
            conditions.start_app(own_copy, evidence).await
        };
        let app = match ready.await {
            Ok(app) => app,
            Err(error) => return Ok(invalid(row, error)),
        };
        let diff = Diff::begin(&workspace).await?;

        let job = SetupJob {
            terms: conditions.terms(conditions.url, evidence),
            change: &setup.change,
            workspace: &workspace,
            original: task.original.clone(),
            hidden: self.hidden_in(&workspace, task),
            app_port: task.port,
            rehearsal: None,
        };
        let started = Instant::now();
        let attempt = agent.work(&job).await?;
        row.ms = Some(millis(started.elapsed()));

        let lines = ledger_lines(evidence)?;
        if let Some(Ok(rehearsed)) = self.rehearsed.get(&(task.start(), &setup.spec.name)) {
            let used = used(setup, rehearsed, &lines, evidence);
            let (opening, files) = (rehearsed.opening, self.snapshots[&task.source()].id.clone());
            row.setup = Some(SetupFigures { costs: Vec::new(), opening, files, used });
        }
        billing::fill_in(row, &lines, attempt.bill.as_ref(), &conditions.prices);
        // The trial has been paid for, and is worth keeping without it.
        if let Err(error) = diff.save(&evidence.join("changes.diff")).await {
            tracing::warn!("the agent's changes were not saved: {error:#}");
        }
        let expected = conditions.expected_afterwards(expected, attempt.answer.as_deref()).await;
        (row.outcome, row.reason) = grading::grade_answer(&attempt, &expected, conditions);
        row.limit = grading::limit(&attempt.ending);
        (row.answer, row.expected) = (attempt.answer, expected.unwrap_or_default());
        conditions.check(row, &attempt.ending, own_copy, app, evidence).await?;
        Ok(attempt.ending)
    }
}

/// The state of a working copy before the agent began, in a repository beyond the agent's reach.
struct Diff {
    git: Git,
    before: String,
}

impl Diff {
    async fn begin(workspace: &Workspace) -> Result<Self> {
        let git = Git::beside(&workspace.working(), workspace.root().join("before"));
        Ok(Self { before: git.record().await?, git })
    }

    async fn save(self, file: &Path) -> Result<()> {
        self.git.add_all().await;
        let plain =
            ["--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/"];
        let output = format!("--output={}", file.display());
        self.git
            .run(&[&["diff", "--cached", &output][..], &plain, &[&self.before]].concat())
            .await
            .map(drop)
    }
}

/// A server was used if its ledger has a call. A skill or a document was, if the client's own record
/// of the conversation holds its text.
fn used(
    setup: &Setup,
    rehearsed: &Rehearsed,
    lines: &[LedgerLine],
    evidence: &Path,
) -> BTreeMap<String, bool> {
    let servers = setup.change.servers.keys().map(|server| {
        let was_called = lines.iter().any(|line| line.method == *server && line.call().is_some());
        (format!("the server {server}"), was_called)
    });
    let files = std::fs::read_dir(evidence).into_iter().flatten().flatten();
    let records = Vec::from_iter(files.flat_map(|file| std::fs::read(file.path())));
    let mut used = BTreeMap::from_iter(servers);
    for (name, phrase) in &rehearsed.on_demand {
        *used.entry(name.clone()).or_default() |= records.iter().any(|it| it.contains_str(phrase));
    }
    used
}
