//! A results folder: `run.json`, rows, evidence and the report.

use std::fs::{File, TryLockError};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use base::files::{self, Appender, Output, read_text};
use base::text::Named;

const MANIFEST: &str = "run.json";

/// Where folders go when `--out` names none.
const RESULTS: &str = "results";

/// The command that made a folder.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum BenchmarkKind {
    #[default]
    Run,
    Pages,
    Steps,
    Calls,
}

impl Named for BenchmarkKind {}

impl BenchmarkKind {
    /// The file of its rows.
    pub fn rows(self) -> &'static str {
        match self {
            BenchmarkKind::Run => "trials.jsonl",
            BenchmarkKind::Pages => "views.jsonl",
            BenchmarkKind::Steps => "steps.jsonl",
            BenchmarkKind::Calls => "calls.jsonl",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Folder(PathBuf);

/// The right to write to a folder, for as long as it is held.
pub struct Claim(#[expect(dead_code, reason = "held for its lock")] File);

impl Folder {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// A path under `results/` that is not yet taken.
    pub fn fresh(label: &str) -> Self {
        let stem = format!("{}-{label}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
        let names =
            std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
        let mut paths = names.map(|name| Path::new(RESULTS).join(name));
        Self(paths.find(|path| !path.exists()).expect("endless names"))
    }

    /// The folder under `results/` that was run last, by one command or by any.
    pub fn latest(kind: Option<BenchmarkKind>) -> Result<Self> {
        let folders =
            std::fs::read_dir(RESULTS).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_wanted = |path: &PathBuf| {
            kind.is_none() || Self::at(path).kind().is_ok_and(|found| found == kind)
        };
        let dated = folders
            .filter(is_wanted)
            .filter_map(|path| Some((path.join(MANIFEST).metadata().ok()?.modified().ok()?, path)));
        Ok(Self(dated.max().context("there is no run under results/; name a results folder")?.1))
    }

    /// The ledger of a benchmark whose servers all write to one.
    pub fn ledger(&self) -> std::io::Result<PathBuf> {
        std::path::absolute(self.0.join("ledger.jsonl"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Creates the folder if need be, and keeps other runs out of it. Fails for a folder in which
    /// a file of the user's has a name that we need.
    pub fn claim(&self) -> Result<Claim> {
        if !self.manifest_path().exists() {
            Output::HtmlReport.ensure_may_write(&self.0.join("report.html"))?;
            Output::MarkdownReport.ensure_may_write(&self.0.join("report.md"))?;
            Output::Ledger.ensure_may_write(&self.ledger()?)?;
        }
        let handle = std::fs::create_dir_all(&self.0).and_then(|()| File::open(&self.0));
        let handle = handle.with_context(|| format!("cannot create {}", self.0.display()))?;
        match handle.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another run is writing to {}; choose another --out", self.0.display())
            }
            // Some network file systems have no locks; that is no reason not to run.
            _ => Ok(Claim(handle)),
        }
    }

    /// `None` if nothing has been run into this folder.
    pub fn kind(&self) -> Result<Option<BenchmarkKind>> {
        #[derive(Deserialize)]
        struct Head {
            #[serde(default)]
            kind: BenchmarkKind,
        }
        Ok(self.manifest::<Head>()?.map(|head| head.kind))
    }

    pub fn required_kind(&self) -> Result<BenchmarkKind> {
        self.required_manifest::<serde::de::IgnoredAny>()?;
        Ok(self.kind()?.unwrap_or_default())
    }

    pub fn is(&self, other: &Folder) -> bool {
        self.0
            .canonicalize()
            .is_ok_and(|path| other.0.canonicalize().is_ok_and(|other| path == other))
    }

    pub(super) fn manifest_path(&self) -> PathBuf {
        self.0.join(MANIFEST)
    }

    /// Fails for a folder that has rows and no `run.json`, which alone says how they were made.
    fn manifest<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let path = self.manifest_path();
        if path.exists() {
            let parsed = files::parse_stored(read_text(&path)?.as_bytes());
            return parsed.map(Some).with_context(|| path.display().to_string());
        }
        let mut files = BenchmarkKind::VARIANTS.iter().map(|kind| self.0.join(kind.rows()));
        match files.find(|rows| rows.metadata().is_ok_and(|it| it.len() > 0)) {
            None => Ok(None),
            Some(rows) => bail!(
                "{} has no {MANIFEST} beside it, so its seed and settings are not known; put that \
                 back, or choose another folder",
                rows.display()
            ),
        }
    }

    pub(super) fn required_manifest<T: DeserializeOwned>(&self) -> Result<T> {
        self.manifest()?.with_context(|| {
            format!("{} is not a results folder: it has no {MANIFEST}", self.0.display())
        })
    }

    pub fn save_manifest(&self, manifest: &impl Serialize) -> Result<()> {
        self.save(MANIFEST, serde_json::to_string_pretty(manifest)? + "\n")
    }

    pub fn save(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        base::files::replace(&self.0.join(name), content.as_ref())
    }

    pub fn each_row<T: Serialize + DeserializeOwned>(
        &self,
        kind: BenchmarkKind,
        each: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let path = self.0.join(kind.rows());
        if path.exists() { files::each_line(&path, each) } else { Ok(()) }
    }

    pub fn appender(&self, kind: BenchmarkKind) -> Result<Appender> {
        Appender::open(&self.0.join(kind.rows()))
    }

    /// Where a file or folder is that a row names. A results folder may come from elsewhere, and must
    /// not lead us to other files.
    pub fn own_file(&self, name: &str) -> Option<PathBuf> {
        let is_plain = Path::new(name).components().all(|it| matches!(it, Component::Normal(_)));
        let is_ours = ["evidence/", "outputs/", "linked/"].iter().any(|it| name.starts_with(it));
        let (root, path) = (self.0.canonicalize().ok()?, self.0.join(name));
        (is_plain && is_ours && path.canonicalize().ok()?.starts_with(root)).then_some(path)
    }

    /// Makes a new folder for one trial's evidence, and gives its path relative to this one.
    pub fn evidence(&self, label: &str) -> Result<String> {
        let label = file_name(label);
        std::fs::create_dir_all(self.0.join("evidence"))?;
        // A killed run leaves evidence with no row; that is kept too.
        for name in (1..).map(|number| format!("evidence/{label}.{number}")) {
            match std::fs::create_dir(self.0.join(&name)) {
                Ok(()) => return Ok(name),
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
                Err(error) => {
                    return Err(error)
                        .with_context(|| format!("cannot write to {}", self.0.display()));
                }
            }
        }
        unreachable!("endless names")
    }

    /// The names that [`Self::evidence`] has given.
    pub fn all_evidence(&self) -> impl Iterator<Item = String> {
        let entries = std::fs::read_dir(self.0.join("evidence")).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.map(|entry| format!("evidence/{}", entry.file_name().display()))
    }
}

/// A text as a harmless part of a file's name.
pub fn file_name(text: &str) -> String {
    text.chars()
        .take(120)
        .map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' })
        .collect()
}
