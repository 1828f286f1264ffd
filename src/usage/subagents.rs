//! Which of Claude Code's files belong to one session. The subagents of `<id>.jsonl` are below
//! `<id>/subagents`; older versions put them beside it, as `agent-*.jsonl`.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;

use super::lines::open;
use super::sources::stem;

/// How the name of a subagent's file begins.
pub(super) const AGENT_FILE: &str = "agent-";
/// How many rows at the start of a file are searched for a time.
const FIRST_ROWS: usize = 32;

/// What the first row with a time says of its file.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Head {
    pub timestamp: Option<Timestamp>,
    pub agent_id: Option<String>,
    session_id: Option<String>,
    #[serde(default)]
    is_sidechain: bool,
}

impl Head {
    pub(super) fn of(file: &Path) -> Self {
        let lines = open(file).into_iter().flat_map(|file| BufReader::new(file).lines());
        let rows = lines.take(FIRST_ROWS).map_while(Result::ok);
        let mut heads = rows.filter_map(|row| serde_json::from_str::<Self>(&row).ok());
        heads.find(|head| head.timestamp.is_some()).unwrap_or_default()
    }

    fn is_subagent(&self, file: &Path) -> bool {
        is_named_agent(file) || (self.is_sidechain && self.agent_id.is_some())
    }
}

/// For each file, that of its session: itself, or its parent's, which may be missing.
pub(super) fn main_files<'a>(
    files: impl Iterator<Item = (&'a PathBuf, &'a Head)> + Clone,
) -> Vec<PathBuf> {
    // By folder and id. A resumed session may begin with another's rows, so a file's name comes
    // before what it holds. A file that was renamed has only the latter.
    let sessions = files.clone().filter(|(file, head)| !head.is_subagent(file));
    let by_rows = sessions.clone().map(|(file, head)| (file, head.session_id.as_deref()));
    let by_name = sessions.map(|(file, _)| (file, stem(file)));
    let parents: HashMap<_, _> = by_rows
        .chain(by_name)
        .filter_map(|(file, id)| Some(((file.parent(), id?), file)))
        .collect();

    let main_file = |(file, head): (&PathBuf, &Head)| {
        let folder = file.ancestors().find(|folder| folder.ends_with("subagents"));
        let below = folder.and_then(Path::parent).map(|it| it.with_added_extension("jsonl"));
        let beside =
            || Some((*parents.get(&(file.parent(), head.session_id.as_deref()?))?).clone());
        let parent = if head.is_subagent(file) { below.or_else(beside) } else { None };
        parent.unwrap_or_else(|| file.clone())
    };
    files.map(main_file).collect()
}

/// The folder and the files that hold the subagents of one session's file.
pub(super) fn subagents_of(file: &Path) -> Vec<PathBuf> {
    let folder = file.with_extension("").join("subagents");
    let mut found = Vec::from_iter(folder.is_dir().then_some(folder));
    if !is_named_agent(file) {
        let own_id = Head::of(file).session_id;
        let is_own = |id: String| Some(id.as_str()) == stem(file) || Some(id) == own_id;
        let siblings = file.parent().and_then(|folder| folder.read_dir().ok());
        let siblings = siblings.into_iter().flatten().flatten().map(|entry| entry.path());
        let agents = siblings.filter(|sibling| is_named_agent(sibling));
        found.extend(agents.filter(|agent| Head::of(agent).session_id.is_some_and(is_own)));
    }
    found
}

fn is_named_agent(file: &Path) -> bool {
    stem(file).is_some_and(|name| name.starts_with(AGENT_FILE))
}
