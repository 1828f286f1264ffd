//! Git, as we run it on our own copies: with none of the user's hooks, and under our own name.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use sys::{Command, Program, apt_or_brew};

static GIT: Program = Program {
    names: &["git"],
    variable: "GIT_BIN",
    install: apt_or_brew("apt install git", "brew install git"),
};

const SETTINGS: [&str; 8] = [
    "commit.gpgsign=false",
    "core.autocrlf=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "gc.auto=0",
    "maintenance.auto=false",
    "user.email=agent-bench@localhost",
    "user.name=agent-bench",
];
const MOST_OUTPUT: usize = 256 << 20;

pub(crate) struct Git {
    folder: PathBuf,
    /// Where the repository is, if not in the folder.
    repository: Option<PathBuf>,
}

impl Git {
    pub(crate) fn at(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), repository: None }
    }

    /// For a folder that an agent could write to. Its own `.git` may name programs for git to run.
    pub(super) fn beside(folder: &Path, repository: PathBuf) -> Self {
        Self { folder: folder.to_owned(), repository: Some(repository) }
    }

    pub(crate) fn installed() -> Result<Command> {
        Ok(GIT.find()?)
    }

    /// Gives its output, trimmed.
    pub(crate) async fn run(&self, args: &[impl AsRef<OsStr>]) -> Result<String> {
        self.feed(args, &[]).await
    }

    pub(super) async fn feed(&self, args: &[impl AsRef<OsStr>], input: &[u8]) -> Result<String> {
        let mut command =
            Self::installed()?.scrubbed().dir(&self.folder).env("GIT_LFS_SKIP_SMUDGE", "1");
        if let Some(repository) = &self.repository {
            command = command.env("GIT_DIR", repository).env("GIT_WORK_TREE", &self.folder);
        }
        let command = command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(args);
        let output = command.output(input, MOST_OUTPUT).await?;
        ensure!(
            output.status.success(),
            "git {} failed ({})",
            args[0].as_ref().display(),
            output.failure()
        );
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    pub(super) async fn init(&self) -> Result<()> {
        self.run(&["init", "--quiet", "--template=", "--initial-branch=main"]).await.map(drop)
    }

    /// Puts all that is not ignored into the index. What git cannot take, such as a repository
    /// without a commit, is left out.
    pub(super) async fn add_all(&self) {
        if let Err(error) = self.run(&["add", "--all", "--ignore-errors"]).await {
            tracing::debug!("{error}");
        }
    }

    /// Makes the repository, takes the folder's files into it, and gives the id of their tree.
    pub(super) async fn record(&self) -> Result<String> {
        self.init().await?;
        self.add_all().await;
        self.run(&["write-tree"]).await
    }

    /// Has git overlook changes to these files, so that the agent neither sees nor undoes them.
    pub(super) async fn overlook(&self, paths: &[&Path]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let list = ["--literal-pathspecs", "ls-files", "-z", "--"].map(Path::new);
        let tracked = self.run(&[&list, paths].concat()).await?;
        self.feed(&["update-index", "--skip-worktree", "-z", "--stdin"], tracked.as_bytes())
            .await?;
        let file = self.folder.join(".git/info/exclude");
        let pattern = |path: &&Path| {
            format!(
                "/{}\n",
                regex::regex!(r"[\[*?\\]").replace_all(&path.to_string_lossy(), r"\$0")
            )
        };
        let patterns =
            base::files::read_if_present(&file)? + &String::from_iter(paths.iter().map(pattern));
        base::files::replace_private(&file, patterns.as_bytes())
    }
}
