//! Draft tasks: what the user asked in earlier sessions, on the code as it was then.

use std::cmp::Reverse;
use std::path::Path;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::bench::trials::setups::git::Git;
use usage::sessions::{FirstTask, relative};
use usage::summary::SessionRow;

const MOST_TASKS: usize = 8;
/// So many of the latest sessions are read again for their text.
const MOST_READ: usize = 60;

#[skip_serializing_none]
#[derive(Serialize)]
pub(super) struct Draft {
    id: String,
    goal: String,
    folder: String,
    commit: Option<String>,
    check: Option<String>,
}

/// The latest sessions that ran tests, and then the latest others.
pub(super) async fn draft(sessions: &[SessionRow]) -> Vec<Draft> {
    let read = |session: &'_ SessionRow| {
        let (task, folder) =
            (FirstTask::of(session.file.as_ref()).ok()??, session.project.clone()?);
        // A test runner has many ways to fail, and only 1 counts as wrong.
        let check = task.test_command(&folder).map(|command| format!("{command} || exit 1"));
        let goal = relative(&task.prompt, &folder);
        Some((
            Draft { id: session.id.replace(',', "-"), goal, folder, commit: None, check },
            task,
            session.first,
        ))
    };
    let latest = sessions.iter().sorted_by_key(|session| Reverse(session.first));
    let found =
        latest.filter_map(read).take(MOST_READ).sorted_by_key(|(draft, ..)| draft.check.is_none());
    let found =
        found.unique_by(|(draft, ..)| draft.goal.clone()).unique_by(|(draft, ..)| draft.id.clone());
    let mut drafts = Vec::new();
    for (draft, task, began) in found.take(MOST_TASKS) {
        let commit = commit_then(&Git::at(draft.folder.as_ref()), &task, began).await;
        drafts.push(Draft { commit, ..draft });
    }
    // The start of an id finds its session, as with `usage --session`.
    let short = |draft: &Draft| String::from_iter(draft.id.chars().take(13));
    if drafts.iter().map(short).all_unique() {
        drafts.iter_mut().for_each(|draft| draft.id = short(draft));
    }
    drafts
}

/// The commit that the session names, or else the one that was checked out when it began: by the
/// repository's reflog if that goes back so far, and otherwise by the dates on its branch.
async fn commit_then(git: &Git, task: &FirstTask, began: Option<Timestamp>) -> Option<String> {
    if task.commit.is_some() {
        return task.commit.clone();
    }
    let began = began?.as_second();
    let moves = git
        .run(&["log", "--walk-reflogs", "--date=unix", "--format=%H %gd"])
        .await
        .unwrap_or_default();
    let moves = regex::regex!(r"(?m)^(\w+) .*\{(\d+)\}$").captures_iter(&moves);
    if let Some(last) = moves.into_iter().find(|it| it[2].parse().is_ok_and(|at: i64| at <= began))
    {
        return Some(last[1].into());
    }
    let before = format!("--before={began} +0000");
    for branch in task.branch.as_deref().into_iter().chain(["HEAD"]) {
        match git
            .run(&["rev-list", "-1", "--first-parent", &before, "--end-of-options", branch, "--"])
            .await
        {
            Ok(commit) if !commit.is_empty() => return Some(commit),
            _ => {}
        }
    }
    None
}

pub(super) fn to_review(drafts: &[Draft]) -> Vec<String> {
    let about = |lacks: fn(&Draft) -> bool, what: &str| {
        let ids = Vec::from_iter(drafts.iter().filter(|it| lacks(it)).map(|it| it.id.as_str()));
        let whose = if ids.len() == drafts.len() { "every task".into() } else { ids.join(", ") };
        (!ids.is_empty()).then(|| what.replace("{}", &whose))
    };
    let has_check = drafts.iter().any(|draft| draft.check.is_some());
    let notes = [
        Some("Each goal is a first prompt of yours, word for word. Drop those that need what you said later, or the network, and take out any secret.".into()),
        has_check.then(|| "Each check is a test command that the session ran. Old tests often pass before any work is done, so make each fail until its task is solved.".into()),
        about(|it| it.check.is_none(), "Give a `check` to {}: the session ran no tests that we know."),
        about(|it| !Path::new(&it.folder).is_dir(), "Correct the `folder` of {}: it is not on this machine."),
        about(|it| it.commit.is_none(), "Give a `commit` to {}, or the work may be there already."),
        drafts.iter().any(|it| it.commit.is_some()).then(|| "A commit has no uncommitted or ignored files. Add a `prepare`, such as \"npm ci\", for what the tests need.".into()),
    ];
    notes.into_iter().flatten().collect()
}
