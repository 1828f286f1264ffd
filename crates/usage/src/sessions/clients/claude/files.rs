//! Which of Claude Code's files belong to one session. The subagents of `<id>.jsonl` are below
//! `<id>/subagents`; older versions put them beside it, as `agent-*.jsonl`.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use serde::Deserialize;

use super::TranscriptReader;
use crate::sessions::lines::{self, LineReader, first_lines, stem};
use crate::sessions::{
    Arguments, Catalog, FirstTask, Listing, Session, SessionFile, SessionSource,
};
use base::files::{read_text, user_folder};

/// How the name of a subagent's file begins.
const AGENT_FILE: &str = "agent-";
/// How many rows at the start of a file are searched for a time.
const FIRST_ROWS: usize = 32;
/// The default of `cleanupPeriodDays`.
const KEPT_DAYS: u32 = 30;

pub(super) struct Transcripts;

impl SessionSource for Transcripts {
    fn folders(&self) -> Result<Vec<PathBuf>> {
        let homes =
            [".claude", ".config/claude"].map(|name| user_folder("CLAUDE_CONFIG_DIR", name));
        homes.into_iter().map(|home| Ok(home?.join("projects"))).collect()
    }

    fn retention(&self) -> Option<SignedDuration> {
        let days = || {
            let file = user_folder("CLAUDE_CONFIG_DIR", ".claude").ok()?.join("settings.json");
            let settings = base::config::parse_json(&read_text(&file).ok()?).ok()?;
            u32::try_from(settings["cleanupPeriodDays"].as_u64()?).ok()
        };
        Some(SignedDuration::from_hours(24 * i64::from(days().unwrap_or(KEPT_DAYS))))
    }

    /// Its rows have had too many shapes to tell by one. Another file just gives no session.
    fn recognises(&self, _: &Path) -> bool {
        true
    }

    fn is_last_resort(&self) -> bool {
        true
    }

    fn list(&self, files: Vec<SessionFile>) -> Vec<Result<Listing>> {
        let heads: Vec<FirstRow> = files.par_iter().map(|file| FirstRow::of(&file.path)).collect();
        let mains = main_files(files.iter().map(|file| &file.path).zip(&heads));
        let mut files = Vec::from_iter(itertools::izip!(files, heads, mains));
        files.sort_by_key(|(file, _, main)| file.path != *main);
        let mut sessions = BTreeMap::<PathBuf, Listing>::new();
        for (mut file, head, main) in files {
            if file.path != main {
                let named = stem(&file.path).and_then(|name| name.strip_prefix(AGENT_FILE));
                file.subagent = head.agent_id.or(named.map(Into::into));
            }
            match sessions.get_mut(&main) {
                Some(listing) => listing.add(file),
                None => {
                    _ = sessions
                        .insert(main, Listing { began: head.timestamp, ..Listing::of(file) })
                }
            }
        }
        sessions.into_values().map(Ok).collect()
    }

    fn companions(&self, file: &Path) -> Vec<PathBuf> {
        subagents_of(file)
    }

    fn load(&self, listing: &Listing, _: &Catalog, show: Arguments) -> Result<Session> {
        Ok(lines::load(listing, TranscriptReader::new(show)))
    }

    fn first_task(&self, listing: &Listing) -> Option<FirstTask> {
        super::first_task::read(listing.path())
    }

    fn line_reader(
        &self,
        _: &Listing,
        _: &Catalog,
        show: Arguments,
    ) -> Option<Box<dyn LineReader>> {
        Some(Box::new(TranscriptReader::new(show)))
    }
}

impl TranscriptReader {
    /// The rows that come next are of this file of a running session.
    pub fn turn_to_file(&mut self, file: &Path) {
        self.subagent = stem(file).filter(|_| is_named_agent(file)).map(str::to_owned);
        let id = self.subagent.as_ref().and_then(|name| name.strip_prefix(AGENT_FILE));
        self.filed_agents.extend(id.map(Into::into));
    }
}

impl LineReader for TranscriptReader {
    fn turn_to(&mut self, listing: &Listing, index: usize) {
        if index == 0 {
            self.filed_agents = listing.files.iter().filter_map(|it| it.subagent.clone()).collect();
        }
        let SessionFile { path, subagent, .. } = &listing.files[index];
        self.subagent = subagent.as_ref().and(stem(path)).map(str::to_owned);
    }

    fn line(&mut self, line: &str) {
        self.read(line);
    }

    fn session(&mut self) -> &mut Session {
        &mut self.session
    }
}

/// What the first row with a time says of its file.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FirstRow {
    timestamp: Option<Timestamp>,
    agent_id: Option<String>,
    session_id: Option<String>,
    #[serde(default)]
    is_sidechain: bool,
}

impl FirstRow {
    fn of(file: &Path) -> Self {
        let mut heads =
            first_lines(file, FIRST_ROWS).filter_map(|row| serde_json::from_str::<Self>(&row).ok());
        heads.find(|head| head.timestamp.is_some()).unwrap_or_default()
    }

    fn is_subagent(&self, file: &Path) -> bool {
        is_named_agent(file) || (self.is_sidechain && self.agent_id.is_some())
    }
}

/// For each file, that of its session: itself, or its parent's, which may be missing.
fn main_files<'a>(
    files: impl Iterator<Item = (&'a PathBuf, &'a FirstRow)> + Clone,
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

    let main_file = |(file, head): (&PathBuf, &FirstRow)| {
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
fn subagents_of(file: &Path) -> Vec<PathBuf> {
    let folder = file.with_extension("").join("subagents");
    let mut found = Vec::from_iter(folder.is_dir().then_some(folder));
    if !is_named_agent(file) {
        let own_id = FirstRow::of(file).session_id;
        let is_own = |id: String| Some(id.as_str()) == stem(file) || Some(id) == own_id;
        let siblings = file.parent().and_then(|folder| folder.read_dir().ok());
        let siblings = siblings.into_iter().flatten().flatten().map(|entry| entry.path());
        let agents = siblings.filter(|sibling| is_named_agent(sibling));
        found.extend(agents.filter(|agent| FirstRow::of(agent).session_id.is_some_and(is_own)));
    }
    found
}

fn is_named_agent(file: &Path) -> bool {
    stem(file).is_some_and(|name| name.starts_with(AGENT_FILE))
}
