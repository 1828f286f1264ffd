//! Finding session files, and reading each with the reader of the program that wrote it.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::files::user_folder;
use crate::sessions::{Arguments, Session, claude, codex};

const BUFFER: usize = 128 << 10;
/// How many rows at the start of a file are searched for a time.
const FIRST_ROWS: usize = 32;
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
    pub files: Vec<PathBuf>,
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
        let mut groups: BTreeMap<PathBuf, Source> = BTreeMap::new();
        for path in paths {
            let root =
                path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
            let subagents = Some(root.with_extension("").join("subagents"))
                .filter(|f| root.is_file() && f.is_dir());
            for entry in [Some(root.clone()), subagents]
                .into_iter()
                .flatten()
                .flat_map(|root| WalkDir::new(root).follow_links(true))
            {
                let found = entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path())));
                match found {
                    Ok((facts, file))
                        if facts.is_file() && (file == root || stem(&file).is_some()) =>
                    {
                        let modified = facts.modified()?;
                        let created = facts.created().unwrap_or(modified).min(modified);
                        let empty =
                            Source { files: Vec::new(), bytes: 0, began: None, created, modified };
                        let source = groups.entry(main_file(&file)).or_insert(empty);
                        source.bytes += facts.len();
                        source.created = source.created.min(created);
                        source.modified = source.modified.max(modified);
                        source.files.push(file);
                    }
                    Ok(_) => {}
                    Err(error) => sources.failures.push(error.to_string()),
                }
            }
        }
        for mut source in groups.into_values() {
            source.files.sort_by_cached_key(|file| (*file != main_file(file), file.clone()));
            source.files.dedup();
            let file = &source.files[0];
            sources.rollouts.extend(thread_of(file).map(|id| (id.to_owned(), file.clone())));
            sources.list.push(source);
        }
        sources.list.par_iter_mut().for_each(|source| source.began = began(&source.files[0]));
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
            let mut reader = codex::Reader::default();
            reader.arguments = arguments;
            let read = self.read_rollout(&mut reader, file, u64::MAX, GENERATIONS);
            return (Program::Codex, reader.session, read);
        }
        let mut reader = claude::Reader::default();
        reader.arguments = arguments;
        let reads = source.files.iter().map(|file| {
            reader.subagent = stem(file).filter(|_| *file != main_file(file)).map(str::to_owned);
            each_line(file, u64::MAX, |line| reader.read(line))
        });
        let read = reads.reduce(Result::and).unwrap_or(Ok(()));
        (Program::Claude, reader.session, read)
    }

    /// Reads a rollout's first `bytes`, after the history that it was forked from.
    fn read_rollout(
        &self,
        reader: &mut codex::Reader,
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
fn stem(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.trim_end_matches(".zst").strip_suffix(".jsonl")
}

pub(super) fn thread_of(file: &Path) -> Option<&str> {
    let name = stem(file)?.strip_prefix("rollout-")?;
    name.get(name.len().checked_sub(THREAD_ID)?..)
}

/// Claude Code keeps the subagents of `<id>.jsonl` below `<id>/subagents`.
fn main_file(file: &Path) -> PathBuf {
    let folder =
        file.ancestors().find(|folder| folder.ends_with("subagents")).and_then(Path::parent);
    let is_agent = stem(file).is_some_and(|name| name.starts_with("agent-"));
    folder.filter(|_| is_agent).map_or(file.into(), |folder| folder.with_added_extension("jsonl"))
}

/// What [`codex::recognise`] makes of a file, whose first line may be torn.
fn opening(file: &Path) -> Option<Option<codex::HistoryBase>> {
    let lines = BufReader::new(open(file).ok()?).lines();
    lines.take(2).find_map(|line| codex::recognise(&line.ok()?))
}

fn began(file: &Path) -> Option<Timestamp> {
    #[derive(Deserialize)]
    struct Dated {
        timestamp: Timestamp,
    }
    let lines = BufReader::new(open(file).ok()?).lines().take(FIRST_ROWS);
    lines
        .map_while(Result::ok)
        .find_map(|line| Some(serde_json::from_str::<Dated>(&line).ok()?.timestamp))
}

fn open(file: &Path) -> io::Result<Box<dyn Read>> {
    let plain = File::open(file)?;
    if file.extension() == Some("zst".as_ref()) {
        Ok(Box::new(zstd::Decoder::new(plain)?))
    } else {
        Ok(Box::new(plain))
    }
}

/// Gives the lines of a file's first `bytes`. Only a line that crosses the buffer's end is copied.
pub(super) fn each_line(file: &Path, bytes: u64, mut each: impl FnMut(&str)) -> io::Result<()> {
    let mut give = |line: &[u8]| match simdutf8::basic::from_utf8(line) {
        Ok(line) => each(line.trim_start_matches('\u{feff}')),
        Err(_) => each(&String::from_utf8_lossy(line)),
    };
    let mut input = BufReader::with_capacity(BUFFER, open(file)?.take(bytes));
    let mut begun = Vec::new();
    loop {
        let buffer = input.fill_buf()?;
        if buffer.is_empty() {
            give(&begun);
            return Ok(());
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', buffer) {
            if begun.is_empty() {
                give(&buffer[start..end]);
            } else {
                begun.extend_from_slice(&buffer[start..end]);
                give(&begun);
                begun.clear();
            }
            start = end + 1;
        }
        begun.extend_from_slice(&buffer[start..]);
        let length = buffer.len();
        input.consume(length);
    }
}
