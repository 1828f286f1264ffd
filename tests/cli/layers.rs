//! The source keeps to the layers that docs/architecture.md gives it.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

/// The modules of the architecture's table, from the top.
fn layers() -> Vec<&'static str> {
    let rows = Regex::new(r"(?m)^\| `([a-z]+)(/|\.rs)` \|").unwrap();
    let page = include_str!("../../docs/architecture.md");
    rows.captures_iter(page).map(|row| row.get(1).unwrap().as_str()).collect()
}

struct Source {
    path: String,
    module: String,
    /// Without comments, which may point anywhere.
    code: String,
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |file: std::path::PathBuf| {
        let path = file.strip_prefix(&root).unwrap().display().to_string();
        let text = std::fs::read_to_string(&file).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        let module = path.split(['/', '.']).next().unwrap().to_owned();
        Source { path, module, code: Vec::from_iter(code).join("\n") }
    };
    files
        .filter(|file| file.extension().is_some_and(|extension| extension == "rs"))
        .map(read)
        .filter(|source| !["lib", "main"].contains(&source.module.as_str()))
        .collect()
}

#[test]
fn the_table_names_every_module() {
    let modules = BTreeSet::from_iter(sources().into_iter().map(|source| source.module));
    assert_eq!(modules, layers().into_iter().map(str::to_owned).collect());
}

#[test]
fn a_module_imports_only_from_those_above_it() {
    let (layers, import) = (layers(), Regex::new(r"\bcrate::(\w*)").unwrap());
    let mut imports = 0;
    for Source { path, module, code } in sources() {
        let own = layers.iter().position(|name| *name == module).unwrap();
        for found in import.captures_iter(&code) {
            // `seeded` is a helper of the unit tests. `crate::{..}` would hide its modules, and fails.
            let target = &found[1];
            let is_allowed = layers[..=own].contains(&target) || target == "seeded";
            assert!(is_allowed, "{path} imports `{target}`, which is not above `{module}`");
            assert!((&*module, target) != ("report", "bench"), "{path} needs more than saved rows");
            imports += 1;
        }
    }
    assert!(imports > 500, "only {imports} imports were seen");
}

#[test]
fn the_command_line_and_the_platform_each_stay_in_their_module() {
    let sources = sources();
    for (owner, pattern) in [
        ("cli", r"\bclap(_complete)?::"),
        ("sys", r"\b(nix|libc)::|\bstd::os::|\bUnix(Stream|Listener)\b|\btarget_os\b"),
    ] {
        let pattern = Regex::new(pattern).unwrap();
        let users = sources.iter().filter(|source| pattern.is_match(&source.code));
        let modules = BTreeSet::from_iter(users.map(|source| source.module.as_str()));
        assert_eq!(modules, BTreeSet::from([owner]), "{pattern}");
    }
}
