//! What the compiler cannot hold of the layers in docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_manual_names_every_crate_and_what_it_uses() {
    let rows = Regex::new(r"(?m)^\| `(\w+)` \|.*\| ([a-z, ]*)\|$").unwrap();
    let names = |list: &str| {
        BTreeSet::from_iter(list.split([',', ' ']).filter(|it| !it.is_empty()).map(str::to_owned))
    };
    let rows = rows.captures_iter(include_str!("../../docs/architecture.md"));
    let told = BTreeMap::from_iter(rows.map(|row| (row[1].to_owned(), names(&row[2]))));

    let folders = Path::new(ROOT).join("crates").read_dir().unwrap().map(|it| it.unwrap().path());
    let crates = BTreeMap::from_iter(folders.map(|folder| {
        let manifest = std::fs::read_to_string(folder.join("Cargo.toml")).unwrap();
        let manifest: toml::Table = toml::from_str(&manifest).unwrap();
        let used = manifest["dependencies"].as_table().unwrap().keys();
        let ours = used.filter(|name| *name != "base" && folder.with_file_name(name).is_dir());
        (folder.file_name().unwrap().display().to_string(), ours.cloned().collect())
    }));
    assert_eq!(told, crates);
}

#[test]
fn sessions_and_stored_rows_need_nothing_that_runs() {
    let mut tree = Command::new(env!("CARGO"));
    tree.args(
        "tree --frozen --edges normal --prefix none --package agent-bench-results".split(' '),
    );
    let output = tree.current_dir(ROOT).output().unwrap();
    let used = String::from_utf8(output.stdout).unwrap();
    assert!(used.contains("agent-bench-usage"), "{}", String::from_utf8_lossy(&output.stderr));
    let heavy = Regex::new(r"(?m)^\S*(tokio|tls|html|hyper|rmcp)").unwrap();
    assert_eq!(heavy.find(&used).map(|found| found.as_str()), None);
}
