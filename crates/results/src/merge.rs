//! Merging the folders of one run's shards into a full results folder.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::calls::CallsSettings;
use super::pages::PagesSettings;
use super::steps::StepsSettings;
use super::trials::RunSettings;
use super::{BenchmarkKind, Folder, Manifest, Row, Settings};
use base::files::{self, Appender};
use base::text::fingerprint;

/// Every row is kept. A trial that several folders have becomes several attempts, in the order of
/// the folders.
pub fn merge(folders: &[Folder], out: &Folder) -> Result<()> {
    let kind = folders[0].required_kind()?;
    for folder in folders {
        ensure!(folder.required_kind()? == kind, "the folders were made by different commands");
    }
    match kind {
        BenchmarkKind::Run => merge_as::<RunSettings>(folders, out),
        BenchmarkKind::Pages => merge_as::<PagesSettings>(folders, out),
        BenchmarkKind::Steps => merge_as::<StepsSettings>(folders, out),
        BenchmarkKind::Calls => merge_as::<CallsSettings>(folders, out),
    }
}

fn merge_as<S: Settings>(folders: &[Folder], out: &Folder) -> Result<()> {
    let mut manifest = Manifest::<S>::read(&folders[0])?;
    for folder in &folders[1..] {
        let context = || {
            format!("cannot merge {} with {}", folder.path().display(), folders[0].path().display())
        };
        manifest.absorb(Manifest::read(folder)?).with_context(context)?;
    }
    let path = out.path().join(S::KIND.rows());
    ensure!(
        out.kind()?.is_none() && !path.exists(),
        "{} already holds a run; choose another --out",
        out.path().display()
    );

    let mut rows = BufWriter::new(tempfile::NamedTempFile::new_in(out.path())?);
    // For each trial: how many attempts it has, and the folder of its first.
    let mut trials: HashMap<String, (u32, usize)> = HashMap::new();
    let (mut seen, mut duplicates) = (HashSet::new(), BTreeSet::new());
    for (place, folder) in folders.iter().enumerate() {
        folder.each_row(S::KIND, |stored: Box<RawValue>| {
            let mut row: S::Row = files::parse_row(stored.get().as_bytes())?;
            let stored: Value = serde_json::from_str(stored.get())?;
            let name = row.slot().to_string();
            let (attempts, first) = trials.entry(name.clone()).or_insert((0, place));
            if *first != place {
                duplicates.insert(name.clone());
            }
            // The very same row in a copy of a folder was paid for only once.
            if !seen.insert((name, fingerprint(stored.to_string().as_bytes()))) {
                return Ok(());
            }
            let before = json!(row);
            *attempts += 1;
            row.set_attempt(*attempts);
            for file in row.files() {
                *file = copy(file, folder, out)?;
            }
            serde_json::to_writer(&mut rows, &with_changes(stored, &before, json!(row)))?;
            Ok(rows.write_all(b"\n")?)
        })?;
    }
    rows.into_inner().map_err(|error| error.into_error())?.persist(path)?;
    merge_ledgers(folders, out)?;
    manifest.shard = None;
    manifest.duplicates.extend(duplicates);
    out.save_manifest(&manifest)
}

/// A row as it was stored, with the fields that we changed. So it keeps those that a later version
/// of agent-bench wrote, and that this one does not know.
fn with_changes(mut stored: Value, before: &Value, after: Value) -> Value {
    for (key, value) in after.as_object().into_iter().flatten() {
        if before[key] != *value {
            stored[key] = value.clone();
        }
    }
    stored
}

fn merge_ledgers(folders: &[Folder], out: &Folder) -> Result<()> {
    let mut seen = HashSet::new();
    for ledger in folders.iter().flat_map(Folder::ledger).filter(|ledger| ledger.is_file()) {
        let merged = Appender::open(&out.ledger()?)?;
        files::each_line(&ledger, |line: Value| {
            if seen.insert(fingerprint(line.to_string().as_bytes())) {
                merged.append(&line)
            } else {
                Ok(())
            }
        })?;
    }
    Ok(())
}

/// Copies what a row names, and gives the name of the copy: the same, unless that is taken.
fn copy(name: &str, from: &Folder, to: &Folder) -> Result<String> {
    let Some(source) = from.own_file(name) else { return Ok(name.to_owned()) };
    let path = Path::new(name);
    let extension = path.extension().unwrap_or_default().display();
    let numbered = (2..).map(|number| path.with_extension(format!("{number}.{extension}")));
    let mut names = std::iter::once(path.to_owned()).chain(numbered);
    let free = names.find(|name| !to.path().join(name).exists()).expect("endless names");
    let target = to.path().join(&free);
    std::fs::create_dir_all(target.with_file_name(""))?;
    copy_tree(&source, &target)?;
    // A view's screenshot lies beside its text.
    if source.with_extension("png").exists() {
        copy_tree(&source.with_extension("png"), &target.with_extension("png"))?;
    }
    Ok(free.display().to_string())
}

/// Copies a file, or a folder with all that is in it. It follows no links.
fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from).follow_root_links(false) {
        let entry = entry?;
        let copy = if entry.depth() == 0 {
            to.to_owned()
        } else {
            to.join(entry.path().strip_prefix(from)?)
        };
        if entry.file_type().is_dir() {
            std::fs::create_dir_all(copy)?;
        } else if entry.file_type().is_file() {
            std::fs::copy(entry.path(), &copy)
                .with_context(|| format!("cannot write {}", copy.display()))?;
        }
    }
    Ok(())
}
