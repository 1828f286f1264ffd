//! Which of Claude Code's files belong to one session. The subagents of `<id>.jsonl` are below
//! `<id>/subagents`; older versions put them beside it, as `agent-*.jsonl`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::TranscriptReader;
use crate::sessions::lines::{self, LineReader, first_lines, stem};
use crate::sessions::{
    Arguments, Catalog, FirstTask, Head, Listing, Session, SessionFile, SessionSource,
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
    fn recognise(&self, file: &Path, _: &str) -> Option<Head> {
        Some(head_of(file))
    }

    fn is_last_resort(&self) -> bool {
        true
    }

    fn list(&self, files: Vec<SessionFile>) -> Vec<Result<Listing>> {
        let mains = main_files(&files);
        let mut files = Vec::from_iter(files.into_iter().zip(mains));
        files.sort_by_key(|(file, main)| file.path.as_os_str() != main);
        let mut sessions = BTreeMap::<OsString, Listing>::new();
        for (file, main) in files {
            match sessions.get_mut(&main) {
                Some(listing) => listing.files.push(file),
                None => _ = sessions.insert(main, Listing { family: None, ..Listing::of(file) }),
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
        // A subagent's file that has no parent to be found is a session by itself.
        let is_below = |file: &Path| file.ancestors().any(|folder| folder.ends_with("subagents"));
        let subagent = |(place, file): (usize, &SessionFile)| {
            file.head.subagent.clone().filter(|_| place > 0 || is_below(&file.path))
        };
        if index == 0 {
            self.filed_agents = listing.files.iter().enumerate().filter_map(subagent).collect();
        }
        let file = &listing.files[index];
        self.subagent = subagent((index, file)).and(stem(&file.path)).map(str::to_owned);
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

fn head_of(file: &Path) -> Head {
    let mut rows = first_lines(file, FIRST_ROWS).filter_map(|row| serde_json::from_str(&row).ok());
    let row: FirstRow = rows.find(|row: &FirstRow| row.timestamp.is_some()).unwrap_or_default();
    let named = stem(file).and_then(|name| name.strip_prefix(AGENT_FILE)).map(str::to_owned);
    let stated = row.agent_id.filter(|_| row.is_sidechain || named.is_some());
    Head { began: row.timestamp, session: row.session_id, subagent: stated.or(named) }
}

/// For each file, that of its session: itself, or its parent's, which may be missing.
fn main_files(files: &[SessionFile]) -> Vec<OsString> {
    // By folder and id. A resumed session may begin with another's rows, so a file's name comes
    // before what it holds. A file that was renamed has only the latter.
    let sessions = || files.iter().filter(|file| file.head.subagent.is_none());
    let by_rows = sessions().map(|file| (&file.path, file.head.session.as_deref()));
    let by_name = sessions().map(|file| (&file.path, stem(&file.path)));
    let parents: HashMap<_, _> = by_rows
        .chain(by_name)
        .filter_map(|(file, id)| Some(((file.parent(), id?), file)))
        .collect();

    let parent = |SessionFile { path, head, .. }: &SessionFile| {
        head.subagent.as_ref()?;
        let folder = path.ancestors().find(|folder| folder.ends_with("subagents"));
        let below = folder.and_then(Path::parent).map(|it| it.with_added_extension("jsonl"));
        below.or_else(|| Some((*parents.get(&(path.parent(), head.session.as_deref()?))?).clone()))
    };
    files.iter().map(|file| parent(file).unwrap_or_else(|| file.path.clone()).into()).collect()
}

/// The folder and the files that hold the subagents of one session's file.
fn subagents_of(file: &Path) -> Vec<PathBuf> {
    let folder = file.with_extension("").join("subagents");
    let mut found = Vec::from_iter(folder.is_dir().then_some(folder));
    if !is_named_agent(file) {
        let own_id = head_of(file).session;
        let is_own = |id: String| Some(id.as_str()) == stem(file) || Some(id) == own_id;
        let siblings = file.parent().and_then(|folder| folder.read_dir().ok());
        let siblings = siblings.into_iter().flatten().flatten().map(|entry| entry.path());
        let agents = siblings.filter(|sibling| is_named_agent(sibling));
        found.extend(agents.filter(|agent| head_of(agent).session.is_some_and(is_own)));
    }
    found
}

fn is_named_agent(file: &Path) -> bool {
    stem(file).is_some_and(|name| name.starts_with(AGENT_FILE))
}
