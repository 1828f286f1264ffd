//! The files of a run of set-ups, and `usage --experiment`. tests/peers/setups has the real clients.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::Home;

const TASK: &str = r#"[{"id": "a", "folder": "shop", "goal": "Mend it.", "check": "true"}]"#;
const RUN: &str = "run --setups setups.toml --tasks tasks.json";

fn with(setups: &str, tasks: &str) -> Home {
    let home = Home::bare();
    for (name, text) in [("setups.toml", setups), ("tasks.json", tasks), ("shop/a.txt", "a")] {
        home.write(name, text);
    }
    home
}

#[test]
fn a_dry_run_counts_the_trials_and_needs_no_client() {
    let home = with("[setups.z]\n[setups.b]\nremove = 'a.txt'\n[setups.a]\ntools = []", TASK);
    assert!(home.notes(&format!("{RUN} --trials 4 --dry-run")).contains("12 trials would run"));
    assert!(home.notes(&format!("{RUN} --setup z,a --dry-run")).contains("2 trials would run"));
    assert!(home.fail(RUN).contains("needs --agent claude or --agent codex"));
    assert!(home.fail("run --tasks tasks.json").contains("pass --setups FILE"));
    assert!(home.fail(&format!("{RUN} --setup zz")).contains("did you mean `z`?"));
    assert!(!home.path("results").exists());
}

#[test]
fn a_mistake_in_a_set_up_is_named() {
    for (lines, cause) in [
        ("fiels = {}", "did you mean `files`?"),
        ("files = { 'CLAUDE.md' = 'gone.md' }", "gone.md"),
        ("files.CLAUDE.md = 'tasks.json'", "write a name that has a dot in quotes"),
        ("files = { '../CLAUDE.md' = 'tasks.json' }", "not a path within the task's folder"),
        ("remove = '/etc'", "not a path within the task's folder"),
        ("remove = '.'", "not the whole folder"),
        ("mcp.a = { comand = 'node' }", "did you mean `command`?"),
        (
            "mcp.a = { command = 'node', url = 'http://127.0.0.1:1' }",
            "either a `command`, or a `url`",
        ),
        ("env.KEY = '${NO_SUCH}'", "env.KEY: NO_SUCH is not set"),
        ("env.KEY = sk-12345", "line 2"),
    ] {
        let said = with(&format!("[setups.x]\n{lines}"), TASK).fail(&format!("{RUN} --dry-run"));
        assert!(
            said.contains(cause) && said.contains("setups.toml") && !said.contains("sk-"),
            "{said}"
        );
    }
}

#[test]
fn a_mistake_in_a_task_is_an_error_and_not_a_warning() {
    for (from, to, cause) in [
        (r#""check""#, r#""chek""#, "did you mean `check`?"),
        (r#""check""#, r#""verify""#, "the key `verify` is not used"),
        (r#""folder""#, r#""foldr""#, "did you mean `folder`?"),
        (r#""folder": "shop""#, r#""commit": "main""#, "need a `folder`"),
        (r#""shop""#, r#""shpo""#, "there is no folder"),
        (r#""true""#, "[]", "`check` is empty"),
    ] {
        let said = with("[setups.x]", &TASK.replace(from, to)).fail(&format!("{RUN} --dry-run"));
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn a_check_grades_a_method_too() {
    let task = |id, check| json!({"id": id, "url": "/news/", "goal": "Look.", "check": check});
    let home = with(
        "",
        &json!([task("a", "test -f tasks.json"), task("b", "echo no; exit 1")]).to_string(),
    );
    home.succeed("run --tasks tasks.json --method raw-fetch --out out");
    let mut rows = home.lines("out/trials.jsonl");
    rows.sort_by_key(|row| row["task"].to_string());
    assert_eq!(
        [&rows[0]["outcome"], &rows[1]["reason"]],
        ["correct", "the check exited with 1: no"]
    );
}

/// A session that begins with `/clear`, carries a server that it never calls, and runs tests.
fn session(folder: &str) -> String {
    let tool =
        json!({"name": "mcp__wiki__find", "description": "word ".repeat(9000), "input_schema": {}});
    let user = |text: &str| json!({"type": "user", "message": {"content": text}});
    let response = |id: &str, command: &str| {
        let call =
            json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}});
        let usage = json!({"input_tokens": 12_000, "output_tokens": 50});
        json!({"type": "assistant", "message": {"id": id, "model": "claude-opus-5-6", "content": [call], "usage": usage}})
    };
    let rows = [
        user("<command-name>/clear</command-name>"),
        user("<system-reminder>Be good.</system-reminder>Mend the \"cart\".\nThanks"),
        json!({"type": "api-request-shape", "shape": {"system": "Be good.", "tools": [tool]}}),
        response("a", &format!("cd {folder} && cargo test cart 2>&1 | tail")),
        user("Now the rest."),
        response("b", "cargo test"),
    ];
    let line = |mut row: Value| {
        (row["sessionId"], row["cwd"], row["timestamp"]) =
            ("one".into(), folder.into(), "2026-12-01T10:00:00Z".into());
        format!("{row}\n")
    };
    rows.map(line).concat()
}

#[test]
fn an_experiment_is_private_has_no_keys_and_replaces_nothing() {
    let home = with("", "").with("WIKI_KEY", "given-later");
    let folder = home.path("shop").display().to_string();
    home.write(".claude/projects/-shop/one.jsonl", session(&folder));
    let server = json!({"command": "wiki", "args": ["--all"], "env": {"WIKI_KEY": "sk-the-key"}});
    home.write(".claude.json", json!({"mcpServers": {"wiki": server}}).to_string());

    let said = home.succeed("usage --experiment trial");
    assert!(
        said.contains("Give a `commit` to every task") && said.contains("--model claude-opus-5-6"),
        "{said}"
    );
    let tasks: Value = serde_json::from_str(&home.read("trial/tasks.json")).unwrap();
    let check = "cargo test cart || exit 1";
    assert_eq!(
        tasks,
        json!([{"id": "one", "goal": "Mend the \"cart\".\nThanks", "folder": folder, "check": check}])
    );
    let setups = home.read("trial/setups.toml");
    assert!(
        setups.contains(r#"mcp.wiki.command = ["wiki", "--all"]"#)
            && setups.contains("model = \"claude-sonnet"),
        "{setups}"
    );
    home.assert_no_file_holds("trial", "sk-the-key");
    let mode = |name| home.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["trial", "trial/tasks.json", "trial/setups.toml"].map(mode), [0o700, 0o600, 0o600]);

    home.succeed("run --setups trial/setups.toml --tasks trial/tasks.json --dry-run");
    assert!(home.fail("usage --experiment trial").contains("exists; name another folder"));
    assert!(home.fail("usage --experiment other --project nowhere").contains("no session passes"));
}
