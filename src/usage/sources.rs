//! Finding session files, and reading each with the reader of the program that wrote it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rayon::prelude::*;
use serde::Serialize;
use walkdir::WalkDir;

use super::lines::{each_line, open};
use super::subagents::{AGENT_FILE, Head, main_files, subagents_of};
use crate::files::user_folder;
use crate::sessions::{Arguments, Session, claude, codex};

/// The most forks of forks that are followed.
const GENERATIONS: usize = 64;
/// The length of a thread's id, which ends the name of its rollout.
const THREAD_ID: usize = 36;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Program {
    Claude,
    Codex,
}

/// A session's file, with those of its subagents.
#[derive(Debug)]
pub(super) struct Source {
    /// The session's own comes first, unless it is missing.
    pub files: Vec<PathBuf>,
    has_main: bool,
    /// The ids of the subagents whose files these are.
    agents: BTreeSet<String>,
    pub bytes: u64,
    /// The time of its first row that has one. Copying a file changes its own dates.
    pub began: Option<Timestamp>,
    created: SystemTime,
    pub modified: SystemTime,
}

#[derive(Debug, Default)]
pub(super) struct Sources {
    /// Oldest first, so that a session comes before its forks.
    pub list: Vec<Source>,
    /// What could not be looked at, and why.
    pub failures: Vec<String>,
    rollouts: HashMap<String, PathBuf>,
}

/// Where the two programs keep their sessions.
pub(crate) fn default_folders() -> Result<Vec<PathBuf>> {
    let claude = [".claude", ".config/claude"].map(|name| user_folder("CLAUDE_CONFIG_DIR", name));
    let mut folders =
        claude.into_iter().map(|home| Ok(home?.join("projects"))).collect::<Result<Vec<_>>>()?;
    folders.dedup();
    let codex = user_folder("CODEX_HOME", ".codex")?;
    Ok([folders, vec![codex.join("sessions"), codex.join("archived_sessions")]].concat())
}

impl Sources {
    pub(super) fn find(paths: &[PathBuf]) -> Result<Self> {
        let mut sources = Self::default();
        let mut files = BTreeMap::new();
        for path in paths {
            let root =
                path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
            let subagents = if root.is_file() { subagents_of(&root) } else { Vec::new() };
            let roots = [root.clone()].into_iter().chain(subagents);
            for entry in roots.flat_map(|root| WalkDir::new(root).follow_links(true)) {
                match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
                    Ok((facts, file))
                        if facts.is_file() && (file == root || stem(&file).is_some()) =>
                    {
                        files.insert(file, facts);
                    }
                    Ok(_) => {}
                    Err(error) => sources.failures.push(error.to_string()),
                }
            }
        }
        let heads: Vec<Head> = files.par_iter().map(|(file, _)| Head::of(file)).collect();
        let mains = main_files(files.keys().zip(&heads));
        let mut groups: BTreeMap<PathBuf, Source> = BTreeMap::new();
        for (((file, facts), head), main) in files.into_iter().zip(heads).zip(mains) {
            let modified = facts.modified()?;
            let created = facts.created().unwrap_or(modified).min(modified);
            let is_main = file == main;
            let source = groups.entry(main).or_insert(Source {
                files: Vec::new(),
                has_main: false,
                agents: BTreeSet::new(),
                bytes: 0,
                began: head.timestamp,
                created,
                modified,
            });
            source.bytes += facts.len();
            source.created = source.created.min(created);
            source.modified = source.modified.max(modified);
            if is_main {
                sources.rollouts.extend(thread_of(&file).map(|id| (id.to_owned(), file.clone())));
                (source.has_main, source.began) = (true, head.timestamp);
                source.files.insert(0, file);
            } else {
                let named = stem(&file).and_then(|name| name.strip_prefix(AGENT_FILE));
                source.agents.extend(head.agent_id.or(named.map(Into::into)));
                source.files.push(file);
            }
        }
        sources.list.extend(groups.into_values());
        sources.list.sort_by_key(|source| (source.began, source.created));
        Ok(sources)
    }

    /// Reads as far as it can; the error is what stopped it.
    pub(super) fn read(
        &self,
        source: &Source,
        arguments: Arguments,
    ) -> (Program, Session, io::Result<()>) {
        let file = &source.files[0];
        if opening(file).is_some() {
            let mut reader = codex::RolloutReader::default();
            reader.arguments = arguments;
            let read = self.read_rollout(&mut reader, file, u64::MAX, GENERATIONS);
            return (Program::Codex, reader.session, read);
        }
        let mut reader = claude::TranscriptReader::default();
        reader.arguments = arguments;
        reader.filed_agents.extend(source.agents.iter().cloned());
        let reads = source.files.iter().enumerate().map(|(index, file)| {
            let is_main = index == 0 && source.has_main;
            reader.subagent = if is_main { None } else { stem(file).map(str::to_owned) };
            each_line(file, u64::MAX, |line| reader.read(line))
        });
        let read = reads.reduce(Result::and).unwrap_or(Ok(()));
        (Program::Claude, reader.session, read)
    }

    /// Reads a rollout's first `bytes`, after the history that it was forked from.
    fn read_rollout(
        &self,
        reader: &mut codex::RolloutReader,
        file: &Path,
        bytes: u64,
        generations: usize,
    ) -> io::Result<()> {
        if let Some(base) = opening(file).flatten() {
            let parent = self.rollout(&base.thread_id, file).filter(|_| generations > 0);
            let read = parent.map(|parent| {
                self.read_rollout(reader, &parent, base.end_byte_offset, generations - 1)
            });
            reader.session.lacks_history |= !matches!(read, Some(Ok(())));
            reader.fork();
        }
        each_line(file, bytes, |line| reader.read(line))
    }

    /// A thread's rollout: among ours, or in the folder of sessions that holds `near`.
    fn rollout(&self, thread: &str, near: &Path) -> Option<PathBuf> {
        self.rollouts.get(thread).cloned().or_else(|| {
            let folder = near.ancestors().find(|folder| folder.ends_with("sessions"))?;
            let mut files =
                WalkDir::new(folder).into_iter().flatten().map(|entry| entry.into_path());
            files.find(|file| thread_of(file) == Some(thread))
        })
    }
}

/// The name of a session file, without its endings.
pub(super) fn stem(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.trim_end_matches(".zst").strip_suffix(".jsonl")
}

pub(super) fn thread_of(file: &Path) -> Option<&str> {
    let name = stem(file)?.strip_prefix("rollout-")?;
    name.get(name.len().checked_sub(THREAD_ID)?..)
}

/// What [`codex::recognise`] makes of a file, whose first line may be torn.
fn opening(file: &Path) -> Option<Option<codex::HistoryBase>> {
    let lines = BufReader::new(open(file).ok()?).lines();
    lines.take(2).find_map(|line| codex::recognise(&line.ok()?))
}
