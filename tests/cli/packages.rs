//! Running from a package's folder, and the files that the packages are made of.

use std::process::Output;

use serde_json::Value;

use crate::support::Home;

const COPY: &str = ".agent-bench/bin/agent-bench";

/// Installs our binary in a folder of the home, and gives a way to run it from there.
fn install<'a>(home: &'a Home, folder: &str) -> impl Fn(&str) -> String + use<'a> {
    let binary = home.path(folder).join("agent-bench");
    std::fs::create_dir_all(home.path(folder)).unwrap();
    // A file that this process had open for writing could not be run while other tests fork.
    let mut copy = std::process::Command::new("cp");
    assert!(copy.arg(env!("CARGO_BIN_EXE_agent-bench")).arg(&binary).status().unwrap().success());
    move |arguments| {
        let output = home.program(binary.to_str().unwrap(), arguments).output().unwrap();
        assert!(output.status.success(), "{arguments}: {output:?}");
        let Output { stdout, stderr, .. } = output;
        String::from_utf8([stdout, stderr].concat()).unwrap()
    }
}

#[test]
fn settings_written_from_a_package_outlast_it() {
    for (package, folder) in [("venv", "venv/bin"), ("node_modules", "node_modules/a/binaries/b")] {
        let home = Home::bare();
        home.write("venv/pyvenv.cfg", "");
        home.write(".claude.json", r#"{"mcpServers": {"mine": {"command": "true"}}}"#);
        let packaged = install(&home, folder);
        assert!(packaged("attach claude --print").contains(COPY) && !home.path(COPY).exists());
        assert!(packaged("attach claude --wrap").contains("Copied agent-bench"));
        std::fs::remove_dir_all(home.path(package)).unwrap();

        let settings: Value = serde_json::from_str(&home.read(".claude.json")).unwrap();
        for server in ["agent-bench", "mine"] {
            let command = settings["mcpServers"][server]["command"].as_str().unwrap();
            assert!(home.program(command, "--version").output().unwrap().status.success());
        }
    }
}

#[test]
fn the_copy_is_renewed_after_an_upgrade_and_goes_with_the_last_client() {
    let home = Home::bare();
    let packaged = install(&home, "node_modules/a");
    packaged("attach claude");
    assert!(!packaged("attach codex").contains("Copied") && !packaged("doctor").contains("build"));

    home.write(COPY, "an earlier build");
    assert!(packaged("doctor").contains("another build"));
    assert!(packaged("attach claude").contains("Copied") && !packaged("doctor").contains("build"));

    packaged("attach claude --remove");
    assert!(home.path(COPY).exists());
    packaged("attach codex --remove");
    assert!(!home.path(COPY).exists());
}

#[test]
fn the_copy_stays_while_the_settings_in_another_folder_name_it() {
    let home = Home::bare();
    let packaged = install(&home, "node_modules/a");
    let mut other =
        home.program(home.path("node_modules/a/agent-bench").to_str().unwrap(), "attach claude");
    assert!(other.env("CLAUDE_CONFIG_DIR", home.path("work")).output().unwrap().status.success());
    packaged("attach claude");
    packaged("attach claude --remove");
    assert!(home.path(COPY).exists());
}

/// Claude Code installs a plugin by copying its folder, so that has to hold the skill itself.
#[test]
fn the_plugin_has_the_readers_skill_and_the_crates_version() {
    assert_eq!(
        include_str!("../../packaging/claude-plugin/skills/browse-reader/SKILL.md"),
        include_str!("../../skills/browse-reader/SKILL.md")
    );
    let manifest = include_str!("../../packaging/claude-plugin/.claude-plugin/plugin.json");
    let manifest: Value = serde_json::from_str(manifest).unwrap();
    assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
}
