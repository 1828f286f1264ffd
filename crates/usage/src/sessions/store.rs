//! Finding the session files on a machine, and reading each in the format that it has.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use walkdir::{Metadata, WalkDir};

use super::{Arguments, Session, claude, codex, each_line};

/// A file belongs to the first that recognises it.
pub const FORMATS: [&dyn SessionFormat; 2] = [&codex::Rollouts, &claude::Transcripts];

/// How one agent's program keeps its sessions.
pub trait SessionFormat: Sync {
    /// The program's name, as `--agent` takes it.
    fn agent(&self) -> &'static str;

    /// Where it keeps them.
    fn folders(&self) -> Result<Vec<PathBuf>>;

    /// How long it keeps a session, if it deletes old ones.
    fn retention(&self) -> Option<SignedDuration> {
        None
    }

    fn recognises(&self, file: &Path) -> bool;

    /// For each of its files, the session that the file belongs to.
    fn identify(&self, files: &[&PathBuf]) -> Vec<Identity>;

    /// The other files and folders of a session whose own file was named.
    fn companions(&self, _file: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// A reader that is ready for the first line of these files.
    fn reader(
        &self,
        files: &SessionFiles,
        store: &Store,
        show: Arguments,
    ) -> Box<dyn SessionReader>;
}

/// Builds a session from the lines of its files.
pub trait SessionReader {
    /// The lines that come next are of the file with this index.
    fn turn_to(&mut self, _files: &SessionFiles, _index: usize) {}

    fn line(&mut self, line: &str);

    fn session(&mut self) -> &mut Session;
}

/// What a look at the start of a file tells.
pub struct Identity {
    /// The session's own file: this one, or for a subagent's its parent's, which may be missing.
    pub main: PathBuf,
    /// The id by which other files refer to this one.
    pub id: Option<String>,
    /// The id of the session, where each of its subagents is read as a session of its own.
    pub shared_id: Option<String>,
    /// The time of its first row that has one. Copying a file changes its own dates.
    pub began: Option<Timestamp>,
}

/// A session's file, with those of its subagents.
#[derive(Clone)]
pub struct SessionFiles {
    pub format: &'static dyn SessionFormat,
    /// The session's own comes first, unless it is missing.
    pub files: Vec<PathBuf>,
    pub(super) has_main: bool,
    /// Of the subagents whose files these are.
    pub(super) subagent_ids: Vec<String>,
    /// See [`Identity::shared_id`].
    pub shared_id: Option<String>,
    pub bytes: u64,
    pub began: Option<Timestamp>,
    created: SystemTime,
    pub modified: SystemTime,
}

#[derive(Default)]
pub struct Store {
    /// Oldest first, so that a session comes before its forks.
    pub sessions: Vec<SessionFiles>,
    /// What could not be looked at, and why.
    pub failures: Vec<String>,
    /// The sessions' own files, by [`Identity::id`].
    pub by_id: HashMap<String, PathBuf>,
}

/// The folders of all programs.
pub fn usual_folders() -> Result<Vec<PathBuf>> {
    let folders = FORMATS.iter().map(|format| format.folders()).collect::<Result<Vec<_>>>()?;
    Ok(folders.concat())
}

/// Those of them that exist.
pub fn default_folders() -> Result<Vec<PathBuf>> {
    Ok(usual_folders()?.into_iter().filter(|folder| folder.exists()).collect())
}

impl SessionFiles {
    /// Reads as far as it can; the error is what stopped it.
    pub fn read(&self, store: &Store, show: Arguments) -> (Session, io::Result<()>) {
        let mut reader = self.format.reader(self, store, show);
        let reads = self.files.iter().enumerate().map(|(index, file)| {
            reader.turn_to(self, index);
            each_line(file, u64::MAX, |line| reader.line(line))
        });
        let read = reads.fold(Ok(()), Result::and);
        (std::mem::take(reader.session()), read)
    }
}

impl Store {
    /// The files that [`Self::find`] would look into, with their lengths. Empty ones are left out.
    pub(crate) fn lengths(paths: &[PathBuf]) -> Result<BTreeMap<PathBuf, u64>> {
        let files = Self::default().search(paths)?.into_iter();
        Ok(files.map(|(file, facts)| (file, facts.len())).filter(|(_, bytes)| *bytes > 0).collect())
    }

    /// `paths` are session files, and folders to search.
    pub fn find(paths: &[PathBuf]) -> Result<Self> {
        let mut store = Self::default();
        let mut unclaimed = Vec::from_iter(store.search(paths)?);
        for format in FORMATS {
            let own: Vec<_>;
            (own, unclaimed) =
                unclaimed.into_par_iter().partition(|(file, _)| format.recognises(file));
            store.add(format, own)?;
        }
        store.sessions.sort_by_key(|session| (session.began, session.created));
        Ok(store)
    }

    fn search(&mut self, paths: &[PathBuf]) -> Result<BTreeMap<PathBuf, Metadata>> {
        let mut files = BTreeMap::new();
        for path in paths {
            let root = dunce::canonicalize(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            let mut roots = vec![root.clone()];
            if root.is_file() {
                roots.extend(FORMATS.iter().flat_map(|format| format.companions(&root)));
            }
            for entry in roots.iter().flat_map(|root| WalkDir::new(root).follow_links(true)) {
                match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
                    Ok((facts, file))
                        if facts.is_file() && (file == root || stem(&file).is_some()) =>
                    {
                        files.insert(file, facts);
                    }
                    Ok(_) => {}
                    Err(error) => self.failures.push(error.to_string()),
                }
            }
        }
        Ok(files)
    }

    /// Groups the files of one format into sessions.
    fn add(
        &mut self,
        format: &'static dyn SessionFormat,
        files: Vec<(PathBuf, Metadata)>,
    ) -> Result<()> {
        let identities = format.identify(&Vec::from_iter(files.iter().map(|(file, _)| file)));
        let mut sessions = BTreeMap::new();
        for ((file, facts), Identity { main, id, shared_id, began }) in
            files.into_iter().zip(identities)
        {
            let modified = facts.modified()?;
            let created = facts.created().unwrap_or(modified).min(modified);
            let is_main = file == main;
            let session = sessions.entry(main).or_insert(SessionFiles {
                format,
                files: Vec::new(),
                has_main: false,
                subagent_ids: Vec::new(),
                shared_id,
                bytes: 0,
                began,
                created,
                modified,
            });
            session.bytes += facts.len();
            session.created = session.created.min(created);
            session.modified = session.modified.max(modified);
            if is_main {
                self.by_id.extend(id.map(|id| (id, file.clone())));
                (session.has_main, session.began) = (true, began);
                session.files.insert(0, file);
            } else {
                session.subagent_ids.extend(id);
                session.files.push(file);
            }
        }
        self.sessions.extend(sessions.into_values());
        Ok(())
    }
}

/// The name of a session file, without its endings.
pub(super) fn stem(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.trim_end_matches(".zst").strip_suffix(".jsonl")
}
