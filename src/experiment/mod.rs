//! `usage --experiment`: a set-ups file from a project's findings, and draft tasks from its sessions.

mod setups;
mod tasks;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use strum::VariantArray;

use crate::attach::ClientKind;
use base::files::replace_private;
use base::text::plural;
use report::document::Document;
use usage::Query;
use usage::accounting::{Change, Plan, Prices};
use usage::summary::SessionRow;

const SETUPS: &str = "setups.toml";
const TASKS: &str = "tasks.json";

/// Writes the two files into `folder`, and says what to do with them.
pub(crate) async fn write(folder: &Path, query: Query, prices: &Prices) -> Result<Document> {
    let files = [SETUPS, TASKS].map(|name| folder.join(name));
    for file in &files {
        ensure!(file.symlink_metadata().is_err(), "{} exists; name another folder", file.display());
    }
    let query = Query { findings: usize::MAX, previous: None, groupings: Vec::new(), ..query };
    let all = query.summary(prices)?.sessions;
    let (project, client) = choose(&all, &std::path::absolute(folder)?, query.project.as_deref())?;
    let (agent, place) = (client.entry(), project.display().to_string());
    let cheaper = agent.advice.cheaper_model;
    let plans = vec![Plan(vec![Change::Model(cheaper.into())])];
    let summary =
        Query { project: Some(place.clone()), agent: Some(agent.id.into()), plans, ..query }
            .summary(prices)?;

    let drafts = tasks::draft(&summary.sessions).await;
    ensure!(
        !drafts.is_empty(),
        "no session in {place} has a first prompt to make a task of; choose another with --project"
    );
    let setups = setups::SetupsDraft::of(&summary, client, &project);
    let tasks = serde_json::to_string_pretty(&drafts)? + "\n";
    for (file, text) in files.iter().zip([&setups.text, &tasks]) {
        replace_private(&std::path::absolute(file)?, text.as_bytes())?;
    }

    let mut out = Document::new(format!("agent-bench experiment: {place}, with {}", agent.name));
    out.paragraph(format!(
        "Wrote {} to {}, and {} to {}. Nothing has been run or spent.",
        plural(setups.count, "set-up"),
        files[0].display(),
        plural(drafts.len(), "draft task"),
        files[1].display()
    ));
    out.list(
        Some("Review before you run it"),
        [tasks::to_review(&drafts), setups.to_review].concat(),
    );
    let model = summary.models.iter().max_by(|a, b| a.amount.usd.total_cmp(&b.amount.usd));
    let [setups, tasks] = files.map(|file| file.display().to_string());
    let run = ["agent-bench", "run", "--agent", agent.id, "--setups", &setups, "--tasks", &tasks];
    let run = run.into_iter().chain(model.iter().flat_map(|model| ["--model", &model.name]));
    out.heading("Then");
    out.paragraph(format!("{} --dry-run", shlex::try_join(run)?));
    out.paragraph("That lists the trials. To run them, put --max-cost USD in place of --dry-run.");
    Ok(out)
}

/// The project that `--project` names, or else the one that `folder` lies in, or else the costliest
/// that is on this machine. With it goes the client that cost most there.
fn choose(
    sessions: &[SessionRow],
    folder: &Path,
    named: Option<&str>,
) -> Result<(PathBuf, ClientKind)> {
    let place = |session: &SessionRow| {
        let client =
            ClientKind::VARIANTS.iter().position(|it| it.entry().id == session.agent.id)?;
        let project =
            named.filter(|it| Path::new(it).is_absolute()).or(session.project.as_deref())?;
        Some(((PathBuf::from(project), client), (session.amount.usd, session.amount.billed)))
    };
    let costs = sessions
        .iter()
        .filter_map(place)
        .into_grouping_map()
        .reduce(|a, _, b| (a.0 + b.0, a.1 + b.1));
    let rank = |((project, _), cost): &((PathBuf, usize), (f64, u64))| {
        let holds_folder =
            folder.starts_with(project) && std::env::home_dir().as_ref() != Some(project);
        (holds_folder.then(|| project.components().count()), project.is_dir(), *cost)
    };
    let ranked = costs.into_iter().sorted_by_key(|(place, _)| place.clone());
    let best =
        ranked.max_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(std::cmp::Ordering::Equal));
    let ((project, client), _) = best.context(
        "no session passes the filters, of those of Claude Code and Codex that an experiment needs",
    )?;
    Ok((project, ClientKind::VARIANTS[client]))
}
