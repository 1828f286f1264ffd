//! The finish of the command line, and the files that we publish.

use std::io::Read;
use std::path::Path;
use std::process::Stdio;

use crate::support::Home;

#[test]
fn every_command_has_an_example_and_a_completion() {
    let home = Home::bare();
    let (help, completions) = (home.succeed("--help"), home.succeed("completions bash"));
    let listed = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap().lines();
    let commands: Vec<&str> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert!(commands.len() > 10, "{commands:?}");
    for command in commands {
        assert!(
            home.succeed(&format!("{command} --help"))
                .split("Example")
                .nth(1)
                .is_some_and(|examples| examples.contains(&format!("agent-bench {command}"))),
            "{command}"
        );
        assert!(completions.contains(command));
    }
}

#[test]
fn the_help_the_crate_and_the_readme_open_with_one_sentence() {
    let sentence = Some(env!("CARGO_PKG_DESCRIPTION"));
    assert_eq!(include_str!("../../README.md").lines().nth(2), sentence);
    let help = Home::bare().succeed("--help");
    assert_eq!(help.split("\n\n").next().map(|it| it.replace('\n', " ")).as_deref(), sentence);
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = std::fs::read_dir(root.join("docs")).unwrap().map(|page| page.unwrap().path());
    let others = ["README.md", "CHANGELOG.md", "results/README.md"].map(|name| root.join(name));
    let anchor = |heading: &str| {
        regex::regex!(r"^#+ |[^\w -]").replace_all(heading, "").to_lowercase().replace(' ', "-")
    };
    for page in pages.chain(others).filter(|page| page.extension() == Some("md".as_ref())) {
        let text = std::fs::read_to_string(&page).unwrap();
        let prose = regex::regex!(r"(?s)```.*?```|`[^`]*`").replace_all(&text, "");
        for link in regex::regex!(r"\]\(([^):#]*)(?:#([^)]+))?\)").captures_iter(&prose) {
            let target =
                if link[1].is_empty() { page.clone() } else { page.with_file_name(&link[1]) };
            let has = |name: regex::Match| {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == name.as_str())
            };
            assert!(target.exists() && link.get(2).is_none_or(has), "{page:?}: {}", &link[0]);
        }
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let home = Home::bare();
    let mut child = home
        .command("run --method raw-fetch --trials 2000 --dry-run")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    assert!(child.wait().unwrap().success());
}

/// `UPDATE=1 cargo test --test cli release` writes them again.
#[test]
fn the_published_schemas_are_the_binarys() {
    let home = Home::bare();
    for name in crate::support::SCHEMAS {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("docs/schemas/{name}.json"));
        let schema = home.succeed(&format!("schema {name}"));
        if std::env::var_os("UPDATE").is_some() {
            std::fs::write(&path, &schema).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).unwrap() == schema,
            "{} is out of date",
            path.display()
        );
    }
}

/// These rows were written in format version 1, and must stay readable.
#[test]
fn the_manuals_tables_are_drawn_from_the_kept_rows() {
    let home = Home::bare();
    for name in ["wcxb-text", "wcxb-sample", "webarena-floors"] {
        home.succeed(&format!(
            "report '{}/results/{name}' --out {name}",
            env!("CARGO_MANIFEST_DIR")
        ));
        let report = home.read(&format!("{name}/report.md"));
        let table = report.split("\n\n").find(|block| block.starts_with('|')).unwrap();
        let page = include_str!("../../docs/tool-comparison.md");
        assert!(page.contains(table), "run scripts/update-readme");
    }
    let readme = include_str!("../../README.md").split("<!-- wcxb-text -->\n").nth(1).unwrap();
    let short = Vec::from_iter(readme.lines().take_while(|line| line.starts_with('|')));
    let report = home.read("wcxb-text/report.md");
    let rows = report.lines().filter(|line| line.matches('|').count() == 9);
    let rows = rows.map(|row| Vec::from_iter(row.split('|')));
    let rows =
        Vec::from_iter(rows.map(|cells| format!("|{}|{}|{}|", cells[1], cells[3], cells[6])));
    assert!(
        short.len() > 4 && short.iter().all(|row| rows.iter().any(|it| it == row)),
        "{short:?}"
    );
}
