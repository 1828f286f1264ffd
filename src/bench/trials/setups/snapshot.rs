//! A task's folder, taken once when a run starts, so that every trial begins from the same files.
//!
//! The user's `.git` is never copied: in a worktree it points to data that other folders share, and
//! it holds later commits, which may be the solution. The snapshot gets a repository of its own, with
//! no remote, and only the history that led to its commit.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tokio::task::spawn_blocking;
use walkdir::{DirEntry, WalkDir};

use super::git::Git;
use sys::scratch;

const MOST_BYTES: u64 = 2 << 30;
const MOST_FILES: usize = 300_000;
/// Enough of the history for an agent to read the log.
const DEPTH: &str = "--depth=100";

pub(super) struct Snapshot {
    folder: TempDir,
    /// Changes with any file that git does not ignore.
    pub id: String,
}

impl Snapshot {
    /// Without a folder it is an empty repository. `hidden` is left out.
    pub(super) async fn take(
        original: Option<&Path>,
        commit: Option<&str>,
        hidden: &[PathBuf],
    ) -> Result<Self> {
        Git::installed()?;
        let folder = scratch::folder()?;
        let (path, git) = (folder.path(), Git::at(folder.path()));
        git.init().await?;
        let mut has_history = false;
        if let Some(original) = original {
            has_history = match commit {
                Some(commit) => check_out(original, commit, path).await?,
                None => copy_as_it_is(original, path).await?,
            };
            let inside = hidden.iter().filter_map(|it| it.strip_prefix(original).ok());
            let inside =
                Vec::from_iter(inside.filter(|it| path.join(it).exists() && it.parent().is_some()));
            inside.iter().try_for_each(|it| remove(&path.join(it)))?;
            git.overlook(&inside).await?;
            mend_links(path, original)?;
        }
        if !has_history {
            git.add_all().await;
            git.run(&["commit", "--quiet", "--allow-empty", "--message=Start"]).await?;
        }
        let aside = scratch::folder()?;
        let id = Git::beside(path, aside.path().into()).record().await?;
        Ok(Self { folder, id })
    }

    pub(super) async fn copy_to(&self, folder: &Path) -> Result<()> {
        let (from, to) = (self.folder.path().to_owned(), folder.to_owned());
        spawn_blocking(move || copy(&from, WalkDir::new(&from).into_iter(), &to)).await?
    }
}

/// Tells whether the snapshot has the folder's history. A part of a repository gets none.
async fn check_out(original: &Path, commit: &str, snapshot: &Path) -> Result<bool> {
    let (source, git) = (Git::at(original), Git::at(snapshot));
    let part = source.run(&["rev-parse", "--show-prefix"]).await;
    let part =
        part.with_context(|| format!("`commit` needs a git repository at {}", original.display()))?;
    let id = resolve(&source, commit).await;
    let id = id.with_context(|| format!("{} has no commit `{commit}`", original.display()))?;
    fetch(&source, &id, &git).await?;
    if part.is_empty() {
        return git.run(&["reset", "--quiet", "--hard", &id]).await.map(|_| true);
    }
    let read = git.run(&["read-tree", "-u", "--reset", &format!("{id}:{part}")]).await;
    read.with_context(|| format!("the commit `{commit}` has no folder {part}"))?;
    remove(&snapshot.join(".git"))?;
    git.init().await.map(|()| false)
}

/// As [`check_out`]. Ignored files come too, since a project's tests may need them.
async fn copy_as_it_is(original: &Path, snapshot: &Path) -> Result<bool> {
    let (from, to) = (original.to_owned(), dunce::canonicalize(snapshot)?);
    spawn_blocking(move || {
        // Our own temporary folders may lie in the user's.
        let is_wanted =
            |it: &DirEntry| it.depth() == 0 || !(is_left_out(it) || Some(it.path()) == to.parent());
        let entries = || WalkDir::new(&from).into_iter().filter_entry(is_wanted);
        ensure_small(&from, entries())?;
        copy(&from, entries(), &to)
    })
    .await??;
    let (source, git) = (Git::at(original), Git::at(snapshot));
    let head = if original.join(".git").exists() { resolve(&source, "HEAD").await } else { None };
    let Some(id) = head else { return Ok(false) };
    fetch(&source, &id, &git).await?;
    git.run(&["reset", "--quiet", "--mixed", &id]).await.map(|_| true)
}

async fn resolve(source: &Git, commit: &str) -> Option<String> {
    source
        .run(&["rev-parse", "--verify", "--end-of-options", &format!("{commit}^{{commit}}")])
        .await
        .ok()
}

async fn fetch(source: &Git, id: &str, into: &Git) -> Result<()> {
    let repository = source.run(&["rev-parse", "--absolute-git-dir"]).await?;
    let fetch = async |depth| {
        into.run(&[
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            depth,
            &repository,
            id,
        ])
        .await
    };
    // A partial clone lacks the files of its earlier commits.
    if fetch(DEPTH).await.is_err() {
        let lacking = || {
            format!(
                "cannot take the commit {id}; a partial clone has only those that were checked out"
            )
        };
        fetch("--depth=1").await.with_context(lacking)?;
    }
    Ok(())
}

/// Git's data; a build's cache or a virtual environment, which holds the path of the user's folder;
/// and the results of a run, which hold solutions.
fn is_left_out(entry: &DirEntry) -> bool {
    let has = |name| entry.path().join(name).exists();
    entry.file_name() == ".git"
        || entry.file_type().is_dir()
            && (has("CACHEDIR.TAG") || has("pyvenv.cfg") || has("run.json") && has("evidence"))
}

fn ensure_small(
    folder: &Path,
    entries: impl Iterator<Item = Result<DirEntry, walkdir::Error>>,
) -> Result<()> {
    let mut bytes = 0;
    for (count, entry) in entries.enumerate() {
        bytes += entry?.metadata()?.len();
        ensure!(
            bytes <= MOST_BYTES && count < MOST_FILES,
            "{} has more than 2 GiB or 300,000 files, which is too much to copy for each trial; \
             give a `commit`, which takes only the files that git tracks",
            folder.display()
        );
    }
    Ok(())
}

/// Links stay links. Sockets and pipes are left out.
fn copy(
    from: &Path,
    entries: impl Iterator<Item = Result<DirEntry, walkdir::Error>>,
    to: &Path,
) -> Result<()> {
    for entry in entries {
        let entry = entry?;
        let (source, kind) = (entry.path(), entry.file_type());
        let target = to.join(source.strip_prefix(from)?);
        let copied = match () {
            () if kind.is_dir() => std::fs::create_dir_all(target),
            () if kind.is_symlink() => source.read_link().and_then(|it| sys::symlink(it, target)),
            () if kind.is_file() => std::fs::copy(source, target).map(drop),
            () => Ok(()),
        };
        copied.with_context(|| format!("cannot copy {}", source.display()))?;
    }
    Ok(())
}

/// A link into the user's folder must lead into the copy, or a write would go through it. One that
/// leads out of the folder must still arrive.
fn mend_links(snapshot: &Path, original: &Path) -> Result<()> {
    for link in WalkDir::new(snapshot).into_iter().flatten().filter(DirEntry::path_is_symlink) {
        let (link, depth) = (link.path(), link.depth());
        let (written, place) = (link.read_link()?, original.join(link.strip_prefix(snapshot)?));
        // What it leads to need not exist yet.
        let target = place.with_file_name("").join(&written);
        let real = target
            .ancestors()
            .find_map(|it| Some(dunce::canonicalize(it).ok()?.join(target.strip_prefix(it).ok()?)));
        let Some(real) = real.map(|it| it.components().collect::<PathBuf>()) else { continue };
        let is_within = written.is_relative()
            && written.components().take_while(|it| it.as_os_str() == "..").count() < depth;
        if !is_within {
            let up = PathBuf::from_iter(std::iter::repeat_n("..", depth - 1));
            let target =
                real.strip_prefix(original).map_or(real.clone(), |it| up.join(".").join(it));
            std::fs::remove_file(link)?;
            sys::symlink(target, link)?;
        }
    }
    Ok(())
}

/// A file, a link or a folder.
pub(super) fn remove(path: &Path) -> std::io::Result<()> {
    if path.symlink_metadata()?.is_dir() {
        std::fs::remove_dir_all(path)
    } else {
        std::fs::remove_file(path)
    }
}

/// What a copy of this folder will lack that its user may count on.
pub(super) fn gaps(original: &Path, has_prepare: bool) -> Vec<String> {
    let root = original.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(original);
    let above = original.ancestors().skip(1).filter(|folder| folder.starts_with(root));
    let mut notes = above
        .flat_map(|it| ["CLAUDE.md", "AGENTS.md"].map(|name| it.join(name)))
        .filter(|it| it.exists());
    let notes = notes.next().map(|file| {
        format!("{} lies above the task's folder, so no trial has it; to test with it, give {} as the `folder`", file.display(), root.display())
    });
    let mut entries = original.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let environment = entries.find(|it| !has_prepare && it.join("pyvenv.cfg").exists()).map(|folder| {
        format!("{} is not copied, since it would run the code in your own folder; if the task needs it, make it in `prepare`", folder.display())
    });
    notes.into_iter().chain(environment).collect()
}
